"""Reads batches of images between their samples, with gradients for the images and the positions."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ..choices import Boundary, Coordinates, Interpolation
from ._operator import check_real, floats, floats_beside, typed_for
from ._sampler_batches import DISPLACEMENT, PYTORCH, How, is_nearest
from ._sampler_operators import read

_READ_AS_THEY_ARE = torch.float32, torch.float16, torch.bfloat16
_Mode = Literal["bilinear", "nearest", "bicubic"]
_Padding = Literal["zeros", "border", "reflection"]
_MODES: dict[_Mode, str] = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}
_PADDINGS: dict[_Padding, str] = {"zeros": "constant", "border": "clamp", "reflection": "reflect"}


def _images(image: Tensor, how: How) -> Tensor:
    """Integers are read by nearest as they are, since float32 cannot hold them all."""
    check_real(image, "image")
    if not 3 <= image.ndim <= 5:
        raise ValueError(
            f"the shape of the image is {tuple(image.shape)}, but must be (batch, channels) and 1 to 3 more"
        )
    if image.dtype in _READ_AS_THEY_ARE:
        return image
    if is_nearest(how) and not image.is_floating_point():
        return image.to(torch.uint8) if image.dtype == torch.bool else image
    return floats(image, "image")


def _typed_for(image: Tensor, values: Tensor) -> Tensor:
    return (
        values.to(image.dtype)
        if image.dtype == torch.bool and values.dtype == torch.uint8
        else typed_for(image, values)
    )


def _vectors(vectors: Tensor, images: Tensor, name: str) -> Tensor:
    check_real(vectors, name)
    dimensions = images.ndim - 2
    if vectors.ndim < 2 or vectors.shape[-1] != dimensions:
        raise ValueError(
            f"the shape of the {name} is {tuple(vectors.shape)}, but for an image of {tuple(images.shape)}, "
            f"whose first axes are a batch and channels, it must be (batch, ..., {dimensions})"
        )
    if vectors.dtype == images.dtype and vectors.is_floating_point() and vectors.device == images.device:
        return vectors
    return floats_beside(vectors, images)


def _matrices(matrix: Tensor, images: Tensor, axes: int) -> Tensor:
    wanted = images.ndim - 2, axes + 1
    check_real(matrix, "matrix")
    if matrix.ndim > 3 or matrix.shape[-2:] != wanted:
        raise ValueError(
            f"the shape of the matrix is {tuple(matrix.shape)}, but must be {wanted}, or a batch of those"
        )
    matrix = floats_beside(matrix, matrix if matrix.is_cpu else images)
    return matrix if matrix.ndim == 3 else matrix[None]


def _check_batches(*tensors: Tensor | None) -> None:
    counts = [given.shape[0] for given in tensors if given is not None]
    several = [count for count in counts if count != 1]
    if any(count != several[0] for count in several):
        raise ValueError(f"the image and its positions have batches of {counts}: each must be the same, or 1")


def _read_points(image: Tensor, given: Tensor, name: str, how: How) -> Tensor:
    images = _images(image, how)
    points = _vectors(given, images, name)
    if points.shape[0] != images.shape[0]:
        _check_batches(images, points)
    if 3 <= points.ndim <= 5:
        return _typed_for(image, read(images, points, None, (), *how))
    batch, *shape, dimensions = points.shape
    values = read(images, points.reshape(batch, math.prod(shape), dimensions), None, (), *how)
    return _typed_for(image, values.view(*values.shape[:2], *shape))


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: _Mode = "bilinear",
    padding_mode: _Padding = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """torch.nn.functional.grid_sample, with "bicubic" for volumes too, and derivatives of every order."""
    for name, word, known in ("mode", mode, _MODES), ("padding_mode", padding_mode, _PADDINGS):
        if word not in known:
            raise ValueError(f"{name} is {word!r}, but must be one of {', '.join(known)}")
    boundary = "mirror" if align_corners and padding_mode == "reflection" else _PADDINGS[padding_mode]
    coordinates = PYTORCH + ("aligned" if align_corners else "normalized")
    return _read_points(input, grid, "grid", (_MODES[mode], boundary, 0.0, coordinates, ""))


def sample(
    image: Tensor,
    points: Tensor,
    *,
    coordinates: Coordinates = "index",
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    fill: float = 0.0,
) -> Tensor:
    """Reads (batch, channels, z, y, x) at points of (batch, ..., 3), and gives (batch, channels, ...).

    An image may also have one or two dimensions, and either batch may be 1. Points are x first. In
    "normalized" coordinates, -1 and 1 are the image's outer faces, as in grid_sample.
    """
    if coordinates not in ("index", "normalized"):
        raise ValueError(f"coordinates is {coordinates!r}, but must be index or normalized")
    return _read_points(image, points, "points", (interpolation, boundary, float(fill), coordinates, ""))


def resample(
    image: Tensor,
    matrix: Tensor | None = None,
    *,
    shape: Sequence[int] | None = None,
    displacement: Tensor | None = None,
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    fill: float = 0.0,
) -> Tensor:
    """Output sample i of (batch, channels, z, y, x) is read at the index matrix @ (i, 1) + displacement[i].

    `matrix` is (3, 4) or (batch, 3, 4), and `displacement` is (batch, z, y, x, 3), both x first. A plane has
    2 x 3 and 2. `shape` leaves out the batch and channels; by default it is the displacement's, or else
    the image's.
    """
    how = interpolation, boundary, float(fill), DISPLACEMENT, ""
    images = _images(image, how)
    field = None if displacement is None else _vectors(displacement, images, "displacement")
    lengths = tuple(shape if shape is not None else images.shape[2:] if field is None else field.shape[1:-1])
    if not 1 <= len(lengths) <= 3 or (
        field is not None and shape is not None and field.shape[1:-1] != lengths
    ):
        raise ValueError(
            f"the output's shape is {lengths}, but must have 1 to 3 axes, and be the displacement's"
        )
    shape = () if shape is None else lengths
    matrices = None if matrix is None else _matrices(matrix, images, len(lengths))
    _check_batches(images, field, matrices)
    return _typed_for(image, read(images, field, matrices, shape, *how))
