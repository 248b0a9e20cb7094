"""Reads batches of images between their samples, with derivatives by the images and the points."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..choices import Boundary, Coordinates, Interpolation
from ._primitive import real, typed_for
from ._sampler_calls import How
from ._sampler_primitives import read


def _read(images: jax.Array, points: jax.Array, how: How) -> Any:
    """Broadcasts the batch."""
    counts = len(images), len(points)
    if counts[0] == counts[1]:
        return read.bind(images, points, how=how)
    if counts[0] == 1:
        return jax.vmap(lambda each: read.bind(images, each[None], how=how)[0])(points)
    if counts[1] == 1:
        return jax.vmap(lambda each: read.bind(each[None], points, how=how)[0])(images)
    raise ValueError(f"the image and its points have batches of {list(counts)}: each must be the same, or 1")


@functools.partial(jax.jit, static_argnums=2)
def _sample(image: jax.Array, points: jax.Array, how: How) -> jax.Array:
    if not 3 <= image.ndim <= 5:
        raise ValueError(
            f"the shape of the image is {image.shape}, but must be (batch, channels) and 1 to 3 more"
        )
    if points.ndim < 2 or points.shape[-1] != image.ndim - 2:
        raise ValueError(
            f"the shape of the points is {points.shape}, but for an image of {image.shape}, whose first axes "
            f"are a batch and channels, it must be (batch, ..., {image.ndim - 2})"
        )
    if 0 in image.shape[2:]:
        raise ValueError(f"the shape of the image is {image.shape}, so it has no samples to read")
    batch, *lattice, dimensions = points.shape
    if not 1 <= len(lattice) <= 3:
        points = points.reshape(batch, math.prod(lattice), dimensions)
    points = points if points.dtype == np.float64 else points.astype(np.float32)
    values: jax.Array
    is_nearest = how.interpolation.lower() == "nearest"
    if is_nearest:
        points = jax.lax.stop_gradient(points)
    if is_nearest and not jnp.issubdtype(image.dtype, jnp.floating):
        values = _read(image.astype(np.uint8) if image.dtype == bool else image, points, how).astype(
            image.dtype
        )
    else:
        values = typed_for(image, _read(image.astype(np.float32), points, how))
    return values.reshape(*values.shape[:2], *lattice)


def sample(
    image: jax.typing.ArrayLike,
    points: jax.typing.ArrayLike,
    *,
    coordinates: Coordinates = "index",
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    fill: float = 0.0,
) -> jax.Array:
    """Reads (batch, channels, z, y, x) at points of (batch, ..., 3), and gives (batch, channels, ...).

    An image may also have one or two dimensions, and either batch may be 1. Points are x first. In
    "normalized" coordinates, -1 and 1 are the image's outer faces.
    """
    if coordinates not in ("index", "normalized"):
        raise ValueError(f"coordinates is {coordinates!r}, but must be index or normalized")
    how = How(interpolation, boundary, coordinates, float(fill))
    values: jax.Array = _sample(real(image, "image"), real(points, "points"), how)
    return values
