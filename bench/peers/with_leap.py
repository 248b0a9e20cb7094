"""LEAP, with its faster, voxel-driven back projector."""

from collections.abc import Iterator
from typing import Any

import leapctype
import numpy as np
import torch

from .problem import ITERATIONS, Floats, Problem, Route, Workload

VERSION = leapctype.tomographicModels().version()

RAM_LAK = 12


def _model(w: Workload) -> Any:
    model = leapctype.tomographicModels()
    model.print_warnings = False
    model.set_gpu(0)
    detector = w.rows, w.columns, w.pixel, w.pixel, (w.rows - 1) / 2, w.axis_column
    degrees = w.degrees.astype(np.float32)
    if w.cone:
        model.set_conebeam(w.views, *detector, degrees, w.source_to_axis, w.source_to_detector)
    else:
        model.set_parallelbeam(w.views, *detector, degrees)
    model.set_volume(*w.size, w.voxel, w.voxel)
    model.set_projector("VD")
    model.set_rampFilter(RAM_LAK)
    return model


def fbp(problem: Problem) -> Iterator[Route]:
    model = _model(problem.workload)
    projections, volume = problem.copy(problem.projections), problem.zeros(problem.volume.shape)
    yield Route("FBP", lambda: model.FBP(projections, volume))


def forward(problem: Problem) -> Iterator[Route]:
    model = _model(problem.workload)
    volume, projections = problem.copy(problem.volume), problem.zeros(problem.projections.shape)
    yield Route("project", lambda: model.project(projections, volume))


def sirt(problem: Problem) -> Iterator[Route]:
    """On tensors, so that the iterates stay on the GPU. Its SIRT is this call with a lower bound."""
    model = _model(problem.workload)
    projections, volume = problem.copy(problem.projections), problem.zeros(problem.volume.shape)

    def run() -> Floats:
        iterate = torch.zeros(volume.shape, device="cuda")
        measured = torch.from_numpy(projections).cuda()
        model.SART(measured, iterate, ITERATIONS, numSubsets=1, nonnegativityConstraint=False)
        torch.from_numpy(volume).copy_(iterate)
        return volume

    yield Route("SART", run)
