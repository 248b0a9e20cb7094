"""Times the default projector, its adjoint and FBP on the kinds of scan that users have.

It needs a GPU of 32 GiB, PyTorch and SciPy, and times ASTRA too if that is installed. Arguments pick scans.
"""

import importlib
import importlib.util
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import tomolith as tl

Angles = NDArray[np.float64]


def turn(views: int, degrees: float = 360, start: float = 0) -> Angles:
    return np.linspace(start, start + degrees, views, endpoint=False)


def cone(
    degrees: Angles, columns: int, rows: int, pixel: Any, axis: float, detector: float, **more: Any
) -> tl.Scan:
    distances: dict[str, Any] = {"source_to_axis": axis, "source_to_detector": detector}
    return tl.Scan.cone(degrees=degrees, columns=columns, rows=rows, pixel=pixel, **distances, **more)


def parallel(degrees: Angles, columns: int, rows: int, **more: Any) -> tl.Scan:
    return tl.Scan.parallel(degrees=degrees, columns=columns, rows=rows, pixel=1.0, **more)


def wobbling(scan: tl.Scan, degrees: float) -> tl.Scan:
    """Each view is turned about the origin by a small, smooth rotation."""
    vectors = np.reshape(scan.vectors, (-1, 4, 3))
    phase = np.linspace(0, 9, len(vectors))[:, None] * [1, 1.7, 0.6] + [0, 1, 2]
    turns = Rotation.from_rotvec(degrees * np.sin(phase), degrees=True).as_matrix()
    turned = np.einsum("vij,vkj->vki", turns, vectors).reshape(-1, 12)
    return tl.Scan.from_vectors(turned, beam=scan.beam, columns=scan.columns, rows=scan.rows)


def tomosynthesis() -> tl.Scan:
    pixel, angles = 0.085, np.radians(np.linspace(-25, 25, 25))
    vectors = [[620 * np.sin(a), -620 * np.cos(a), 0, 0, 45, 0, pixel, 0, 0, 0, 0, pixel] for a in angles]
    return tl.Scan.from_vectors(np.array(vectors), beam="cone", columns=3584, rows=2816)


SCANS = {
    "cone-512": (cone(turn(720), 768, 768, 1.5, 1024, 1536), tl.Grid(512, 1.0)),
    "walnut": (cone(turn(1200), 768, 972, 0.1496, 66, 199), tl.Grid(501, 0.1)),
    "walnut-rolled": (cone(turn(1200), 768, 972, 0.1496, 66, 199, roll=0.3), tl.Grid(501, 0.1)),
    "lab-rolled": (cone(turn(1000), 1000, 500, 0.4, 150, 1000, roll=0.2), tl.Grid((1000, 1000, 500), 0.06)),
    "half-fan": (
        cone(turn(656), 1024, 768, 0.388, 1000, 1500, axis_column=130.0),
        tl.Grid((512, 512, 200), (0.9, 0.9, 1.0)),
    ),
    "c-arm": (wobbling(cone(turn(496, 200), 1248, 960, 0.32, 785, 1200), 0.2), tl.Grid(512, 0.5)),
    "helix": (
        cone(turn(1152 * 6, 360 * 6), 736, 64, (1.286, 1.095), 595, 1085.6, feed=38.0),
        tl.Grid((512, 512, 192), (0.7, 0.7, 1.0)),
    ),
    "tomosynthesis": (tomosynthesis(), tl.Grid((2400, 60, 1600), (0.1, 1.0, 0.1))),
    "laminography": (parallel(turn(900), 1024, 1024, axis_tilt=30.0), tl.Grid((1024, 1024, 128), 1.0)),
    "sparse": (cone(turn(45), 768, 768, 1.5, 1024, 1536), tl.Grid(512, 1.0)),
    "coarse-grid": (cone(turn(720), 768, 768, 1.5, 1024, 1536), tl.Grid(192, 512 / 192)),
    "fine-grid": (cone(turn(720), 256, 256, 4.5, 1024, 1536), tl.Grid(512, 1.0)),
    "wide-cone": (cone(turn(720), 768, 768, 2.0, 400, 800), tl.Grid(384, 1.0)),
    "tilt-series": (wobbling(parallel(turn(41, 123, -60), 1024, 1024), 1.0), tl.Grid((1024, 300, 1024), 1.0)),
    "parallel-rolled": (parallel(turn(900, 180), 1024, 256, roll=0.1), tl.Grid((1024, 1024, 256), 1.0)),
    "parallel-coarse": (parallel(turn(900, 180), 2048, 256), tl.Grid((1024, 1024, 128), 2.0)),
    "small-cone": (cone(turn(120), 160, 160, 1.5, 400, 600), tl.Grid(128, 1.0)),
}


def milliseconds(call: Callable[[], object]) -> float:
    """The least of up to three runs, after one to warm up."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 4 and sum(times) < 1.5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times[1:])


def with_tomolith(scan: tl.Scan, grid: tl.Grid) -> list[float]:
    A = tl.Projector(scan, grid)
    x, y = torch.rand(grid.shape, device="cuda"), torch.rand(scan.shape, device="cuda")
    volume, projections = torch.empty_like(x), torch.empty_like(y)
    return [
        milliseconds(lambda: A(x, out=projections)),
        milliseconds(lambda: A.T(y, out=volume)),
        milliseconds(lambda: tl.reconstruct(y, scan, grid, out=volume)),
    ]


def with_astra(scan: tl.Scan, grid: tl.Grid) -> list[float]:
    astra = importlib.import_module("astra")
    window = [side * n * step / 2 for n, step in zip(grid.size, grid.voxel, strict=True) for side in (-1, 1)]
    kind = "cone_vec" if scan.beam == "cone" else "parallel3d_vec"
    projector = astra.create_projector(
        "cuda3d",
        astra.create_proj_geom(kind, scan.rows, scan.columns, np.array(scan.vectors)),
        astra.create_vol_geom(grid.size[1], grid.size[0], grid.size[2], *window),
    )
    x, y = (
        torch.rand(grid.shape, device="cuda"),
        torch.empty(scan.rows, scan.shape[0], scan.columns, device="cuda"),
    )
    return [
        milliseconds(lambda: astra.projector3d.direct_FP(projector, x, out=y)),
        milliseconds(lambda: astra.projector3d.direct_BP(projector, y, out=x)),
    ]


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")  # some of these scans lack rays
    has_astra = importlib.util.find_spec("astra") is not None
    titles = ["forward", "adjoint", "FBP", *["ASTRA's FP", "ASTRA's BP"] * has_astra]
    print(f"{'milliseconds':16}" + "".join(f"{title:>12}" for title in titles))
    for name in names:
        times = with_tomolith(*SCANS[name]) + (with_astra(*SCANS[name]) if has_astra else [])
        print(f"{name:16}" + "".join(f"{each:12.1f}" for each in times), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SCANS))
