"""Matrices of 3 x 4, which place voxels in the world or take one image's indices to another's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._families import doubles
from ._library import PathLike, c, c_path, open_path

Matrix = NDArray[np.float64]


def to_c(matrix: Any) -> c.tl_affine:
    """Takes 3 x 4, 4 x 4 with a last row of 0 0 0 1, or 2 x 3 for a plane."""
    given = doubles(matrix)
    if given.shape == (2, 3):
        plane, given = given, np.eye(3, 4)
        given[:2, [0, 1, 3]] = plane
    is_square = given.shape == (4, 4) and math.dist(given[3].tolist(), (0, 0, 0, 1)) < 1e-5
    if given.shape != (3, 4) and not is_square:
        raise ValueError(f"a matrix is {given.shape}, but must be 3 x 4, 2 x 3, or 4 x 4 ending in 0 0 0 1")
    return c.tl_affine.from_buffer_copy(given[:3])


def optional(matrix: Any) -> c.tl_affine | None:
    return None if matrix is None else to_c(matrix)


def from_c(affine: c.tl_affine) -> Matrix:
    return np.array(affine.rows, np.float64)


def read_matrix(path: PathLike) -> Matrix:
    """3 x 4, from text, a .npy file or an ITK transform file."""
    affine = c.tl_affine()
    open_path(c.tl_affine_load, path, affine)
    return from_c(affine)


def write_matrix(path: PathLike, matrix: Any, *, overwrite: bool = False) -> None:
    """As an ITK transform file, whose name ends in .tfm or .txt."""
    c.tl_affine_save(c_path(path), to_c(matrix), overwrite)
