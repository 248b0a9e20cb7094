"""TIGRE, whose calls allocate their own results."""

from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.fft
import tigre
from tigre.algorithms.art_family_algorithms import SIRT

from .problem import ITERATIONS, Floats, Problem, Route, Workload

VERSION = version("tigre")


def _geometry(w: Workload) -> tuple[Any, Floats]:
    geo = tigre.geometry()
    geo.mode = "cone" if w.cone else "parallel"
    reach = w.voxel * max(w.size)  # a parallel beam needs distances too, clear of the volume
    geo.DSO, geo.DSD = (w.source_to_axis, w.source_to_detector) if w.cone else (reach, 2 * reach)
    geo.nVoxel, geo.dVoxel = np.array(w.size[::-1]), np.full(3, w.voxel, float)
    geo.nDetector, geo.dDetector = np.array([w.rows, w.columns]), np.full(2, w.pixel, float)
    geo.sVoxel, geo.sDetector = geo.nVoxel * geo.dVoxel, geo.nDetector * geo.dDetector
    geo.offDetector = np.array([0, -w.axis_offset * w.pixel])
    geo.accuracy = 1  # voxels between the samples of its interpolated projector, which by default is slower
    return geo, np.radians(w.degrees - 90).astype(np.float32)


def fbp(problem: Problem) -> Iterator[Route]:
    """It filters with SciPy, on one thread unless told. Wang's weights are for a detector far off centre."""
    algorithm = tigre.algorithms.fdk if problem.workload.cone else tigre.algorithms.fbp
    call = partial(algorithm, problem.copy(problem.projections), *_geometry(problem.workload), dowang=False)
    with scipy.fft.set_workers(problem.threads):
        yield Route("fdk" if problem.workload.cone else "fbp", call)


def forward(problem: Problem) -> Iterator[Route]:
    volume = problem.copy(problem.volume)
    for model in ("Siddon", "interpolated"):
        yield Route(model, partial(tigre.Ax, volume, *_geometry(problem.workload), model))


def sirt(problem: Problem) -> Iterator[Route]:
    """Its iterates live on the host, and 20 take minutes. One is timed, without the making of its weights."""
    projections = problem.copy(problem.projections)
    solver = SIRT(projections, *_geometry(problem.workload), 1, noneg=False, verbose=False)

    def run() -> Any:
        solver.run_main_iter()
        return solver.getres()

    yield Route("SIRT", run, parts=ITERATIONS)
