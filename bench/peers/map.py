"""Times the projector, its adjoint and FBP on the map's scans beside ASTRA, between arrays on the GPU.

It writes the figures as JSON, and prints them as a table. It needs PyTorch, and a GPU of 32 GiB.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import astra
import numpy as np
import torch

import tomolith as tl

from .map_table import Row, print_table

MOST_RUNS = 4
PATIENCE_SECONDS = 1.5


def load_scans(command: str, names: list[str]) -> dict[str, tuple[tl.Scan, tl.Grid]]:
    with tempfile.TemporaryDirectory() as folder:
        saving = subprocess.run(
            [command, "bench", "--map", *names, "--save-scans", folder], stdout=subprocess.PIPE, text=True
        )
        if saving.returncode:  # it has said why
            raise SystemExit(saving.returncode)
        return {
            Path(path).stem: (tl.Scan.load(path), tl.Grid.load(path)) for path in saving.stdout.splitlines()
        }


def seconds(call: Callable[[], object]) -> float:
    """The least of up to three runs, after one to warm up."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < MOST_RUNS and sum(times) < PATIENCE_SECONDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def astra_projector(scan: tl.Scan, grid: tl.Grid) -> Any:
    window = [side * n * step / 2 for n, step in zip(grid.size, grid.voxel, strict=True) for side in (-1, 1)]
    kind = "cone_vec" if scan.beam == "cone" else "parallel3d_vec"
    return astra.create_projector(
        "cuda3d",
        astra.create_proj_geom(kind, scan.rows, scan.columns, np.array(scan.vectors)),
        astra.create_vol_geom(grid.size[1], grid.size[0], grid.size[2], *window),
    )


def measure(scan: tl.Scan, grid: tl.Grid) -> Row:
    """`difference` is relative L2 between the forward projections, and shows that the rays are the same."""
    A, theirs = tl.Projector(scan, grid), astra_projector(scan, grid)
    x, y = torch.rand(grid.shape, device="cuda"), torch.rand(scan.shape, device="cuda")
    volume, projections = torch.empty_like(x), torch.empty_like(y)
    sinograms = y.new_empty(scan.rows, scan.shape[0], scan.columns)
    return {
        "forward": seconds(lambda: A(x, out=projections)),
        "adjoint": seconds(lambda: A.T(y, out=volume)),
        "fbp": seconds(lambda: tl.reconstruct(y, scan, grid, out=volume)),
        "astra_forward": seconds(lambda: astra.projector3d.direct_FP(theirs, x, out=sinograms)),
        "astra_back": seconds(lambda: astra.projector3d.direct_BP(theirs, sinograms, out=volume)),
        "difference": float(torch.dist(sinograms.swapaxes(0, 1), projections) / projections.norm()),
        "model": A.model,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.peers.map", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("scans", nargs="*", help="by default, all")
    parser.add_argument(
        "--command", default=os.environ.get("TOMOLITH", "tomolith"), help="which has the scans"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # some of these scans lack rays
    scans, rows = load_scans(options.command, options.scans), {}
    run = {"device": torch.cuda.get_device_name(), "tomolith": tl.__version__, "astra": astra.__version__}
    for name, (scan, grid) in scans.items():
        rows[name] = measure(scan, grid)
        torch.cuda.empty_cache()  # since both packages allocate outside it
        options.results.write_text(json.dumps({**run, "scans": rows}, indent=1) + "\n")
    print_table(rows)


if __name__ == "__main__":
    main()
