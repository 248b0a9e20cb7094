"""tomolith, with its defaults."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import tomolith as tl

from .problem import ITERATIONS, Problem, Route

VERSION = tl.__version__


def _reconstruction(problem: Problem, name: str = "reconstruct", **method: Any) -> Route:
    scan, grid = problem.workload.scan, problem.workload.grid
    projections, volume = problem.copy(problem.projections), problem.zeros(grid.shape)
    call = partial(tl.reconstruct, out=volume, device=problem.device, threads=problem.threads, **method)
    return Route(name, partial(call, projections, scan, grid))


def fbp(problem: Problem) -> Iterator[Route]:
    yield _reconstruction(problem)
    if not problem.workload.cone:
        yield _reconstruction(problem, "direct", backprojection="direct")


def forward(problem: Problem) -> Iterator[Route]:
    scan, grid = problem.workload.scan, problem.workload.grid
    volume, projections = problem.copy(problem.volume), problem.zeros(scan.shape)
    for model in ("distance", "joseph"):
        projector = tl.Projector(scan, grid, model=model, device=problem.device, threads=problem.threads)
        yield Route(model, partial(projector, volume, out=projections))


def sirt(problem: Problem) -> Iterator[Route]:
    yield _reconstruction(problem, method="sirt", iterations=ITERATIONS)
