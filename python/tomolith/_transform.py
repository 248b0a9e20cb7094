"""Transforms from ITK's files, which need not be affine."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _affine
from ._families import doubles
from ._library import Handle, PathLike, c, open_path


class Transform:
    """What an ITK transform file holds: affine maps, B-splines and displacement fields, one after another.

    As in ITK, it takes a point of the output to a point of the input, in LPS millimetres. `matrix` is the
    product of its affine steps, and `is_affine` says that it has no others.
    """

    def __init__(self, path: PathLike) -> None:
        self._path, self._handle = os.path.abspath(path), Handle(c.tl_transform_free)
        open_path(c.tl_transform_load, path, self._handle.address)
        matrix = c.tl_affine()
        self.is_affine: bool = c.tl_transform_matrix(self._handle, matrix)
        self.matrix = _affine.from_c(matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        return Transform, (self._path,)

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        """Where it takes points of (..., 3)."""
        moved = np.array(doubles(points), order="C")
        if moved.shape[-1:] != (3,):
            raise ValueError(f"the shape of the points is {moved.shape}, but must end in 3")
        c.tl_transform_points(self._handle, moved.ctypes.data, moved.size // 3)
        return moved
