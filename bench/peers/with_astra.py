"""ASTRA, on linked arrays in its own order of axes, so that it copies nothing on the host."""

from collections.abc import Iterator
from typing import Any

import astra
import numpy as np

from .problem import ITERATIONS, Floats, Problem, Route, Workload

VERSION = astra.__version__


def _cone(w: Workload) -> tuple[Any, Any]:
    distances = w.source_to_axis, w.source_to_detector - w.source_to_axis
    scan = astra.create_proj_geom(
        "cone", w.pixel, w.pixel, w.rows, w.columns, np.radians(w.degrees), *distances
    )
    if w.axis_offset:
        scan = astra.geom_postalignment(scan, (-w.axis_offset, 0))
    x, y, z = w.size
    window = [side * length * w.voxel / 2 for length in w.size for side in (-1, 1)]
    return scan, astra.create_vol_geom(y, x, z, *window)


def _algorithm(name: str, data: Any, scan: Any, grid: Any, projections: Floats, volume: Floats) -> Any:
    settings = astra.astra_dict(name)
    settings["ProjectionDataId"] = data.link("-sino", scan, projections)
    settings["ReconstructionDataId"] = data.link("-vol", grid, volume)
    return astra.algorithm.create(settings)


def _reconstruction(problem: Problem, name: str, iterations: int = 1) -> Iterator[Route]:
    w = problem.workload
    projections, volume = problem.copy(problem.projections.swapaxes(0, 1)), problem.zeros(w.grid.shape)
    if w.cone:
        jobs = [_algorithm(name, astra.data3d, *_cone(w), projections, volume)]
    else:
        # Its first row is the highest, which turning the other way undoes.
        scan = astra.create_proj_geom("parallel", w.pixel, w.columns, -np.radians(w.degrees))
        window = [side * length * w.voxel / 2 for length in w.size[:2] for side in (-1, 1)]
        grid = astra.create_vol_geom(w.size[1], w.size[0], *window)
        slices = zip(projections, volume, strict=True)
        jobs = [_algorithm(name, astra.data2d, scan, grid, *pair) for pair in slices]

    def run() -> Floats:
        for job in jobs:
            astra.algorithm.run(job, iterations)
        return volume

    yield Route(name, run)
    astra.clear()


def fbp(problem: Problem) -> Iterator[Route]:
    return _reconstruction(problem, "FDK_CUDA" if problem.workload.cone else "FBP_CUDA")


def forward(problem: Problem) -> Iterator[Route]:
    w = problem.workload
    volume, projections = problem.copy(problem.volume), problem.zeros((w.rows, w.views, w.columns))
    projector = astra.create_projector("cuda3d", *_cone(w))

    def run() -> Floats:
        astra.projector3d.direct_FP(projector, volume, out=projections)
        return projections.swapaxes(0, 1)

    yield Route("direct_FP", run)
    astra.clear()


def sirt(problem: Problem) -> Iterator[Route]:
    return _reconstruction(problem, "SIRT3D_CUDA", ITERATIONS)
