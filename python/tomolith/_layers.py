"""Projectors as layers of a network, for tomolith.torch and tomolith.jax."""

from typing import Any

from . import _grid, _job
from ._context import Context, Plan
from ._grid import Grid
from ._library import c
from ._projector import Projector
from ._scan import Scan
from ._view import Shape


def check_ending(shape: Shape, ending: Shape, name: str, axes: str) -> None:
    if shape[-len(ending) :] != ending:
        raise ValueError(
            f"the shape of the {name} is {tuple(shape)}, but must end in {ending}, which is {axes}"
        )


class Side:
    """The volumes or the projections of a pair."""

    def __init__(self, name: str, axes: str, shape: Shape, dropped_axis: int | None) -> None:
        self.name, self.shape = name, shape
        kept = [axis for axis in range(3) if axis != dropped_axis]
        self.ending = tuple(shape[axis] for axis in kept)
        self.axes = ", ".join(axes.split()[axis] for axis in kept)

    def check(self, shape: Shape) -> None:
        check_ending(shape, self.ending, self.name, self.axes)


Direction = tuple[Projector, Side, Side]
"""What is applied, to which side, and which side that gives."""


def directions_of(forward: Projector) -> tuple[Direction, Direction]:
    """Forward, and the adjoint. One slice and one row are a problem in two dimensions."""
    planar = forward.scan.rows == 1 == forward.grid.size[2]
    volume = Side("volume", "z y x", forward.input_shape, 0 if planar else None)
    projections = Side("projections", "views rows columns", forward.output_shape, 1 if planar else None)
    return (forward, volume, projections), (forward.T, projections, volume)


class FilteredProjector(Projector):
    """Its adjoint is filtered back projection."""

    def __init__(self, scan: Scan, grid: Grid, filtering: dict[str, Any], threads: int) -> None:
        self._filtering = filtering
        self.warnings: list[str] = []
        super().__init__(scan, grid, device="cpu", threads=threads)

    def _make_plan(self, context: Context) -> Plan:
        plan, job = Plan(context, c.tl_projector_free), _job.create(self._filtering, "fbp")
        c.tl_projector_create_fbp(
            context, self.scan, _grid.to_c(self.grid), c.tl_job_fbp_options(job), plan.address, None
        )
        self.warnings = context.take_warnings()  # each module repeats them, though modules share this
        return plan
