"""TomoPy on the CPU, from sinograms, which it then need not copy. Its first row of voxels is the highest."""

from collections.abc import Iterator

import numpy as np
import tomopy

import tomolith as tl

from .problem import Floats, Problem, Route

VERSION = tomopy.__version__


def _route(problem: Problem, name: str, algorithm: str, padding: int = 0, parts: int = 1) -> Route:
    w = problem.workload
    slices = problem.projections.swapaxes(0, 1)[: w.rows // parts]
    sinograms = problem.copy(np.pad(slices, ((0, 0), (0, 0), (padding, padding))))
    volume = problem.zeros((len(slices), *w.grid.shape[1:]))
    radians = np.radians(w.degrees)

    def run() -> Floats:
        tomopy.recon(
            sinograms,
            radians,
            center=w.axis_column + padding,
            sinogram_order=True,
            algorithm=algorithm,
            filter_name="ramlak",
            num_gridx=w.size[1],
            num_gridy=w.size[0],
            init_recon=volume,
            ncore=problem.threads,
        )
        return volume[:, ::-1]

    # gridrec puts the axis on a voxel, even where their number is even.
    return Route(name, run, parts, tl.Grid(w.size, w.voxel, (-w.voxel / 2, -w.voxel / 2, 0)))


def fbp(problem: Problem) -> Iterator[Route]:
    w = problem.workload
    if w.cone:
        return
    yield _route(problem, "gridrec", "gridrec")
    yield _route(problem, "padded", "gridrec", padding=w.columns // 2)
    yield _route(problem, "fbp", "fbp", parts=max(1, w.rows // problem.threads))  # a slice for each thread
