"""A scan as a physics of DeepInverse."""

import functools
from typing import Any

import torch
from deepinv.physics import LinearPhysics
from torch import Tensor

from .. import torch as differentiable
from .._grid import Grid
from .._projector import Projector
from .._scan import Scan
from ..choices import Model


class Tomography(LinearPhysics):  # type: ignore[misc]  # DeepInverse has no types
    """Line integrals, with the shapes of deepinv.physics.TomographyWithAstra after (batch, channels).

    One slice and one row go from (y, x) to (views, columns), and all else from (z, y, x) to (rows, views,
    columns). `normalize` divides by the norm, which is then `operator_norm`. `keywords` are those of
    LinearPhysics, such as `noise_model` and `device`.
    """

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        model: Model = "auto",
        normalize: bool = False,
        device: torch.device | str = "cpu",
        **keywords: Any,
    ) -> None:
        projector = differentiable.Projector(scan, grid, model=model)
        super().__init__(img_size=(1, *projector.input_shape), device=device, **keywords)
        self.projector, self.normalize = projector, normalize
        norm = Projector(scan, projector.grid, model=model, device=str(device)).norm() if normalize else 1.0
        if not norm:
            raise ValueError("no ray meets the grid, so there is no norm to divide by")
        self.register_buffer("operator_norm", torch.tensor(norm, device=device))

    def _swapped(self, projections: Tensor) -> Tensor:
        return projections.swapaxes(-3, -2) if len(self.projector.output_shape) == 3 else projections

    def A(self, x: Tensor, **_: Any) -> Tensor:
        y: Tensor = self._swapped(self.projector(x)).contiguous() / self.operator_norm
        return y

    def A_adjoint(self, y: Tensor, **_: Any) -> Tensor:
        x: Tensor = self.projector.T(self._swapped(y)) / self.operator_norm
        return x

    @functools.cached_property
    def _fbp(self) -> differentiable.FBP:
        """Made on demand, since it takes fewer scans than a projector does."""
        return differentiable.FBP(self.projector.scan, self.projector.grid)

    def fbp(self, y: Tensor, **_: Any) -> Tensor:
        """Filtered back projection, which is FDK for a cone."""
        x: Tensor = self._fbp(self._swapped(y)) * self.operator_norm
        return x

    def A_dagger(self, y: Tensor, fbp: bool = False, **keywords: Any) -> Tensor:
        """By least squares, or with `fbp` by filtered back projection."""
        return self.fbp(y) if fbp else super().A_dagger(y, **keywords)
