"""Filtered back projection, as the linear steps that the library factors it into."""

import ctypes
from ctypes import POINTER, c_double, c_int, c_int64, c_void_p

import numpy as np
import torch
from torch import Tensor

from .. import _grid, _reconstruct
from .._call import Call
from .._grid import CGrid, Grid
from .._library import Sized, declare, declare_plain
from .._scan import Scan, checked, copy_of
from .._view import CArray
from ._operator import check_ending, floats, typed_for
from ._projector import BackProjector

_ARRAYS = ("ray_weights", "fade", "response", "pixel_weights", "voxel_weights")


class _Factors(Sized):
    c_name = "tl_fbp_factors"
    _fields_ = (
        ("scan", c_void_p),
        *((name, CArray) for name in _ARRAYS),
        ("start", c_int64),
        ("kept", c_int64),
        ("weighting", c_int),
        ("covered_degrees", c_double),
    )


_create = declare(
    "tl_fbp_factors_create",
    c_void_p,
    c_void_p,
    POINTER(CGrid),
    POINTER(_reconstruct._Options),
    POINTER(_Factors),
)
_free = declare_plain("tl_fbp_factors_free", None, POINTER(_Factors))


def _bits_of(array: CArray) -> Tensor:
    """Floats that pose as integers, so that Module.half leaves them alone."""
    pointer = ctypes.cast(array.data, POINTER(ctypes.c_int32))
    return torch.tensor(np.ctypeslib.as_array(pointer, tuple(array.shape[: array.axes])))


class FBP(torch.nn.Module):
    """From line integrals to attenuation per millimetre, with the shapes of a BackProjector.

    The scan lies in one plane, with a flat, upright detector. Keywords are as for tomolith.reconstruct.
    """

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        filter: str = "ramp",
        cutoff: float = 1.0,
        padding: str = "edge",
    ) -> None:
        super().__init__()
        self.scan, self.grid = checked(scan), scan.fit_grid() if grid is None else grid
        options = _reconstruct._Options(**_reconstruct.filter_fields(filter, cutoff, padding))
        factors = _Factors()
        with Call(None, device="cpu", threads=torch.get_num_threads()) as context:
            _create(context, scan, _grid.to_c(self.grid), options, factors)
        try:
            self._back = BackProjector(copy_of(factors.scan), self.grid, model="distance")
            for name in _ARRAYS:
                self.register_buffer(f"_{name}", _bits_of(getattr(factors, name)), persistent=False)
            self._start, self._kept = factors.start, factors.kept
            _reconstruct.weighting_of(factors)
        finally:
            _free(factors)
        self.output_shape = self._back.output_shape
        self.input_shape = (*self._back.input_shape[:-1], scan.columns)

    def _factor(self, name: str, like: Tensor) -> Tensor:
        bits: Tensor = getattr(self, f"_{name}")
        return bits.view(torch.float32).to(like.device)

    def _filter(self, rows: Tensor) -> Tensor:
        fade, end = self._factor("fade", rows), self._start + rows.shape[-1]
        circle = torch.cat([rows[..., :1] * fade[: self._start], rows, rows[..., -1:] * fade[end:]], -1)
        if circle.numel():  # which the transforms require
            spectrum = torch.view_as_real(torch.fft.rfft(circle)) * self._factor("response", rows)[:, None]
            circle = torch.fft.irfft(torch.view_as_complex(spectrum))
        return circle[..., self._kept : self._kept + self._back.input_shape[-1]]

    def forward(self, projections: Tensor) -> Tensor:
        rows, axes = floats(projections, "projections"), len(self.input_shape)
        names = "views, columns" if axes == 2 else "views, rows, columns"
        check_ending(rows, self.input_shape, "projections", names)
        filtered = self._filter(rows * self._factor("ray_weights", rows).view(self.input_shape))
        pixel_weights = self._factor("pixel_weights", rows).view(-1, *self._back.input_shape)
        terms = self._back(filtered.unsqueeze(-axes - 1) * pixel_weights)
        voxel_weights = self._factor("voxel_weights", rows)
        volume = (terms * (voxel_weights if axes == 2 else voxel_weights[:, None])).sum(-axes - 1)
        return typed_for(projections, volume)
