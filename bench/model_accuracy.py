"""The default model's errors over those of `joseph`, on a head phantom whose projections are a closed form.

Usage: model_accuracy.py [VOXELS [SCAN...]]
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter

import tomolith as tl
from tomolith.choices import Method, Model

Values = NDArray[np.float32]
# From the voxels along a side, a pixel's size, and its rays along a side.
MakeScan = Callable[[int, float, int], tl.Scan]

VOXELS_IN_PIXELS = [0.5, 1.0, 2.5]
RAYS_IN_A_VOXEL = 4  # along each side, at least, for the mean over a pixel
MODELS: tuple[Model, ...] = ("auto", "joseph")


def turning(distance: float = 0, span: float = 1.2, **pose: Any) -> MakeScan:
    """The source's distance, if there is one, and the detector's span are in sides of the volume."""

    def make(voxels: int, pixel: float, rays: int) -> tl.Scan:
        side, views = round(span * voxels / pixel) * rays, 3 * voxels // 2 + 1
        degrees = np.arange(views) * 360 / views
        if not distance:
            return tl.Scan.parallel(degrees=degrees, columns=side, rows=side, pixel=pixel / rays, **pose)
        reach = distance * voxels
        return tl.Scan.cone(
            degrees=degrees,
            columns=side,
            rows=side,
            pixel=pixel / rays,
            source_to_axis=reach,
            source_to_detector=reach,
            **pose,
        )

    return make


def tomosynthesis(voxels: int, pixel: float, rays: int) -> tl.Scan:
    side, step = round(1.6 * voxels / pixel) * rays, pixel / rays
    sources = 5 * voxels * np.exp(1j * np.radians(np.linspace(-115, -65, 25)))
    vectors = [[at.real, at.imag, 0, 0, 0, 0, step, 0, 0, 0, 0, step] for at in sources]
    return tl.Scan.from_vectors(np.array(vectors), beam="cone", columns=side, rows=side)


SCANS: dict[str, MakeScan] = {
    "upright": turning(2),
    "rolled": turning(2, roll=2),
    "rolled-far": turning(4, roll=28),
    "sideways": turning(4, roll=80),
    "wide-cone": turning(1.05, span=1.9),
    "parallel-rolled": turning(roll=2),
    "laminography": turning(axis_tilt=30),
    "steep": turning(axis_tilt=50),
    "tomosynthesis": tomosynthesis,
}


def relative(values: Values, truth: Values) -> float:
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))


def errors(model: Model, scan: tl.Scan, grid: tl.Grid, data: Values, truth: Values) -> Iterator[float]:
    uniform = (truth > 0) & (maximum_filter(truth, 3) - minimum_filter(truth, 3) < 1e-3 * truth.max())

    def solve(method: Method, iterations: int) -> Values:
        found = tl.reconstruct(
            data,
            scan,
            grid,
            values="line_integrals",
            method=method,
            iterations=iterations,
            tolerance=0,
            model=model,
        )
        return np.asarray(found)

    yield relative(tl.Projector(scan, grid, model=model)(truth), data)
    yield relative(solve("cgls", 15), truth)
    yield relative(solve("tv", 50), truth)
    yield relative(solve("cgls", 40)[uniform], truth[uniform])


def compare(name: str, voxels: int, voxel_in_pixels: float) -> None:
    depth = 8 if name == "tomosynthesis" else 1
    grid = tl.Grid((voxels, voxels // depth, voxels), (1, depth, 1))
    head = tl.Phantom.named("shepp-logan", tl.Grid(1, 0.95 * voxels, (0.3, 0.2, 0.1)))
    rays = int(np.ceil(RAYS_IN_A_VOXEL / voxel_in_pixels))
    scan, fine = (SCANS[name](voxels, 1 / voxel_in_pixels, count) for count in (1, rays))
    data = head.project(fine).reshape(-1, scan.rows, rays, scan.columns, rays).mean(axis=(2, 4))
    ours, josephs = (np.array(list(errors(model, scan, grid, data, head.volume(grid)))) for model in MODELS)
    cells = [
        f"{ratio:.2f} of {100 * base:.1f}% |" for ratio, base in zip(ours / josephs, josephs, strict=True)
    ]
    print(f"| `{name}` | {voxel_in_pixels:g} | `{tl.Projector(scan, grid).model}` |", *cells, flush=True)


if __name__ == "__main__":
    print("| Scan | Voxel, in pixels | Model | Projection | CGLS, 15 | `tv` | CGLS, 40, where uniform |")
    for chosen in sys.argv[2:] or SCANS:
        for ratio in VOXELS_IN_PIXELS:
            compare(chosen, int(sys.argv[1]) if len(sys.argv) > 1 else 80, ratio)
