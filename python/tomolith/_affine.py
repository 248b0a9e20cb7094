"""Matrices of 3 x 4, which place voxels in the world or take one image's indices to another's."""

import math
from ctypes import POINTER, c_char_p, c_double
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._families import doubles
from ._library import PathLike, Struct, declare, open_path

Matrix = NDArray[np.float64]


class CAffine(Struct):
    c_name = "tl_affine"
    _fields_ = (("rows", c_double * 4 * 3),)


_OneAffine = CAffine * 1
_load = declare("tl_affine_load", c_char_p, POINTER(CAffine))


def rows(matrix: Any) -> bytes:
    """Takes 3 x 4, 4 x 4 with a last row of 0 0 0 1, or 2 x 3 for a plane."""
    given = matrix if type(matrix) is np.ndarray and matrix.dtype == np.float64 else doubles(matrix)
    if given.shape == (3, 4):
        return given.tobytes()
    if given.shape == (4, 4) and math.dist(given[3].tolist(), (0, 0, 0, 1)) < 1e-5:
        return given[:3].tobytes()
    if given.shape != (2, 3):
        raise ValueError(f"a matrix is {given.shape}, but must be 3 x 4, 2 x 3, or 4 x 4 ending in 0 0 0 1")
    full = np.eye(3, 4)
    full[:2, [0, 1, 3]] = given
    return full.tobytes()


def to_c(matrix: Any) -> CAffine:
    return CAffine.from_buffer_copy(rows(matrix))


def pointer(matrix: Any) -> Any:
    """For a struct's field, which takes an array of one faster than a pointer."""
    return None if matrix is None else _OneAffine.from_buffer_copy(rows(matrix))


def from_c(affine: CAffine) -> Matrix:
    return np.array(affine.rows, np.float64)


def read_matrix(path: PathLike) -> Matrix:
    """3 x 4, from text, a .npy file or an ITK transform file."""
    affine = CAffine()
    open_path(_load, path, affine)
    return from_c(affine)
