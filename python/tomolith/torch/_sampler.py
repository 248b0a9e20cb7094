"""Reads batches of images between their samples, with gradients for the images and the positions."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ._operator import check_real, floats, floats_beside, typed_for
from ._sampler_batches import DISPLACEMENT, How, holds_labels
from ._sampler_operators import read


def _images(image: Tensor, how: How) -> Tensor:
    if isinstance(image, Tensor) and holds_labels(image, how):
        images = image.to(torch.uint8) if image.dtype == torch.bool else image
    else:
        images = floats(image, "image")
    if not 3 <= images.ndim <= 5:
        raise ValueError(
            f"the shape of the image is {tuple(images.shape)}, but must be (batch, channels) and 1 to 3 more"
        )
    return images


def _typed_for(image: Tensor, values: Tensor) -> Tensor:
    return typed_for(image, values) if values.is_floating_point() else values.to(image.dtype)


def _vectors(vectors: Tensor, images: Tensor, name: str) -> Tensor:
    check_real(vectors, name)
    dimensions = images.ndim - 2
    if vectors.ndim < 2 or vectors.shape[-1] != dimensions:
        raise ValueError(
            f"the shape of the {name} is {tuple(vectors.shape)}, but for an image of {tuple(images.shape)}, "
            f"whose first axes are a batch and channels, it must be (batch, ..., {dimensions})"
        )
    return floats_beside(vectors, images)


def _read(
    images: Tensor,
    vectors: Tensor | None,
    matrices: Tensor | None,
    shape: Sequence[int],
    how: How,
) -> Tensor:
    """Broadcasts the batch."""
    batch = images.shape[0]
    if (vectors is None or vectors.shape[0] == batch) and (matrices is None or matrices.shape[0] == batch):
        return read(images, vectors, matrices, shape, *how)
    counts = [given.shape[0] for given in (images, vectors, matrices) if given is not None]
    several = [count for count in counts if count != 1]
    if any(count != several[0] for count in several):
        raise ValueError(f"the image and its positions have batches of {counts}: each must be the same, or 1")
    if all(count == 1 for count in counts[1:]):  # channels share their positions' work
        values = read(images.flatten(0, 1)[None], vectors, matrices, shape, *how)
        values = values.view(*images.shape[:2], *values.shape[2:])
    else:
        whole, *positions = (
            None if given is None else given.expand(several[0], *given.shape[1:])
            for given in (images, vectors, matrices)
        )
        values = read(whole, *positions, shape, *how)
    return values


def _read_points(images: Tensor, points: Tensor, how: How) -> Tensor:
    if 3 <= points.ndim <= 5:
        return _read(images, points, None, (), how)
    batch, *shape, dimensions = points.shape
    values = _read(images, points.reshape(batch, math.prod(shape), dimensions), None, (), how)
    return values.view(*values.shape[:2], *shape)


def sample(
    image: Tensor,
    points: Tensor,
    *,
    coordinates: str = "index",
    interpolation: str = "linear",
    boundary: str = "constant",
    fill: float = 0.0,
) -> Tensor:
    """Reads (batch, channels, z, y, x) at points of (batch, ..., 3), and gives (batch, channels, ...).

    An image may also have one or two dimensions, and either batch may be 1. Points are x first. In
    "normalized" coordinates, -1 and 1 are the image's outer faces, as in grid_sample.
    """
    how = interpolation, boundary, float(fill), coordinates
    if coordinates not in ("index", "normalized"):
        raise ValueError(f"coordinates is {coordinates!r}, but must be index or normalized")
    images = _images(image, how)
    return _typed_for(image, _read_points(images, _vectors(points, images, "points"), how))


def resample(
    image: Tensor,
    matrix: Tensor | None = None,
    *,
    shape: Sequence[int] | None = None,
    displacement: Tensor | None = None,
    interpolation: str = "linear",
    boundary: str = "constant",
    fill: float = 0.0,
) -> Tensor:
    """Output sample i of (batch, channels, z, y, x) is read at the index matrix @ (i, 1) + displacement[i].

    `matrix` is (3, 4) or (batch, 3, 4), and `displacement` is (batch, z, y, x, 3), both x first. A plane has
    2 x 3 and 2. `shape` leaves out the batch and channels; by default it is the displacement's, or else
    the image's.
    """
    how = interpolation, boundary, float(fill), DISPLACEMENT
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
    if matrix is None:
        return _typed_for(image, _read(images, field, None, shape, how))
    wanted = images.ndim - 2, len(lengths) + 1
    check_real(matrix, "matrix")
    if matrix.ndim > 3 or matrix.shape[-2:] != wanted:
        raise ValueError(
            f"the shape of the matrix is {tuple(matrix.shape)}, but must be {wanted}, or a batch of those"
        )
    matrix = floats_beside(matrix, matrix if matrix.is_cpu else images)
    if images.shape[0] == 1 and (field is None or field.shape[0] == 1) and matrix.ndim == 2:
        return _typed_for(image, read(images, field, matrix, shape, *how))
    return _typed_for(image, _read(images, field, matrix if matrix.ndim == 3 else matrix[None], shape, how))
