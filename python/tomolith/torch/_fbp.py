"""Filtered back projection, as a projector's adjoint."""

import torch
from torch import Tensor

from .. import _projector as plain
from .._grid import Grid
from .._layers import FilteredProjector
from .._library import warn
from .._scan import Scan, checked
from .._spelling import suggests_keywords
from ..choices import Filter, Padding
from ._operator import floats, typed_for
from ._projector import Pair, _project


class _FilteredPair(Pair):
    def _make_projector(self) -> plain.Projector:
        projector = FilteredProjector(self.scan, self.grid, self.options, torch.get_num_threads())
        self.warnings = projector.warnings
        return projector


class FBP(torch.nn.Module):
    """From line integrals to attenuation per millimetre, with the shapes of a BackProjector.

    It takes every scan that tomolith.reconstruct does, but a helix, with the same weights and keywords.
    As it is linear, its "edge" padding is that function's "fade". Its back projection is always the
    "direct" one, which has an exact adjoint.
    """

    @suggests_keywords
    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        filter: Filter = "ramp",
        cutoff: float = 1.0,
        padding: Padding = "edge",
    ) -> None:
        super().__init__()
        self.scan, self.grid = checked(scan), scan.fit_grid() if grid is None else grid
        filtering = {"filter": filter, "cutoff": cutoff, "padding": padding}
        self._pair = _FilteredPair.shared(scan, self.grid, filtering)
        self._key = self._pair.key
        for sentence in self._pair.warnings:
            warn(sentence)
        _, source, target = self._pair.directions[True]
        self.input_shape, self.output_shape = source.ending, target.ending

    def forward(self, projections: Tensor) -> Tensor:
        return typed_for(projections, _project(floats(projections, "projections"), self._key, True))
