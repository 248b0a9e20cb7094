"""The calls of _sampler_calls.py as primitives, with derivatives of every order.

A read's derivative by its points is a read of a higher order. The first one also has a primitive of its own,
so that its transpose is one pass.
"""

import functools
import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad

from . import _sampler_calls as calls
from ._primitive import Rule, define, define_jvp
from ._sampler_calls import How

# The first axes of each kind of array: the batch, the channels, and the first of the points' lattice.
_IMAGES, _POINTS, _VALUES = "bc", "bl", "bcl"


def _vmap(primitive: Any, kinds: tuple[str, ...], result: str, inputs: Any, axes: Any, **how: Any) -> Any:
    """Joins vmap's axis to one that only the mapped inputs need. So images are copied only if need be."""
    mapped = [(x, axis, kind) for x, axis, kind in zip(inputs, axes, kinds, strict=True) if axis is not None]
    size = mapped[0][0].shape[mapped[0][1]]
    shared = next(
        letter for letter in "lcb" if all(letter in kind for kind in (result, *(x[2] for x in mapped)))
    )
    joined, length = [], 0
    for array, axis, kind in zip(inputs, axes, kinds, strict=True):
        if (at := kind.find(shared)) >= 0:
            if axis is None:
                array, axis = jnp.broadcast_to(array, (size, *array.shape)), 0
            array = jnp.moveaxis(array, axis, at)
            length = array.shape[at + 1]
            array = jax.lax.collapse(array, at, at + 2)
        joined.append(array)
    found, at = primitive.bind(*joined, **how), result.index(shared)
    return found.reshape(*found.shape[:at], size, length, *found.shape[at + 1 :]), at


def _define(name: str, like: Rule, run: Rule, kinds: tuple[str, ...], result: str) -> Any:
    primitive: Any = define(
        name, like, run, lambda *given, **how: _vmap(primitive, kinds, result, *given, **how)
    )
    return primitive


def _total(terms: Iterable[jax.Array]) -> jax.Array:
    return functools.reduce(operator.add, terms)


def _linear(how: How) -> How:
    return replace(how, fill=0.0)


def _motions(steps: Any, how: How) -> list[tuple[jax.Array, How]]:
    """For each axis, how far the points move, and the read which that multiplies."""
    return [
        (steps[:, None, ..., axis].astype(np.float32), how.sloped(axis)) for axis in range(steps.shape[-1])
    ]


def _run_change(images: Any, points: Any, steps: Any, *, how: How, **device: str) -> jax.Array:
    return _total(motion * read.bind(images, points, how=sloped) for motion, sloped in _motions(steps, how))


read = _define("sample", calls.values_like, calls.read, (_IMAGES, _POINTS), _VALUES)
_adjoint = _define("sample_transpose", calls.images_like, calls.adjoint, (_VALUES, _POINTS), _IMAGES)
_change = _define("sample_change", calls.values_like, _run_change, (_IMAGES, _POINTS, _POINTS), _VALUES)
_by_points = _define(
    "sample_by_points", calls.points_like, calls.by_points, (_IMAGES, _POINTS, _VALUES), _POINTS
)

# Each rule takes one input's tangent, and then all the inputs.
define_jvp(
    read,
    lambda moved, images, points, how: read.bind(moved, points, how=_linear(how)),
    lambda steps, images, points, how: _change.bind(images, points, steps.astype(np.float32), how=how),
)
define_jvp(
    _adjoint,
    lambda moved, weights, points, **how: _adjoint.bind(moved, points, **how),
    lambda steps, weights, points, how, shape: _total(
        _adjoint.bind(motion * weights, points, how=sloped, shape=shape)
        for motion, sloped in _motions(steps, how)
    ),
)
define_jvp(
    _change,
    lambda moved, images, points, steps, how: _run_change(moved, points, steps, how=_linear(how)),
    lambda more, images, points, steps, how: _total(
        motion * _change.bind(images, points, more.astype(np.float32), how=sloped)
        for motion, sloped in _motions(steps, how)
    ),
    lambda moved, images, points, steps, how: _change.bind(images, points, moved, how=how),
)


def _by_points_by_images(moved: Any, images: Any, points: Any, weights: Any, *, how: How) -> jax.Array:
    """As reads, which can be transposed."""
    slopes = (read.bind(moved, points, how=_linear(how).sloped(axis)) for axis in range(points.shape[-1]))
    return jnp.stack([(weights * slope).sum(1) for slope in slopes], -1)


define_jvp(
    _by_points,
    _by_points_by_images,
    lambda steps, images, points, weights, how: _total(
        _by_points.bind(images, points, motion * weights, how=sloped)
        for motion, sloped in _motions(steps, how)
    ),
    lambda moved, images, points, weights, how: _by_points.bind(images, points, moved, how=how),
)


def _transposes(primitive: Any, linear: int, rule: Rule) -> None:
    """Of a primitive that is linear in one input. `rule` takes a cotangent, and then all the inputs."""

    def transpose(cotangent: Any, *inputs: Any, **how: Any) -> list[Any]:
        found = None if isinstance(cotangent, ad.Zero) else rule(cotangent, *inputs, **how)
        return [found if at == linear else None for at in range(len(inputs))]

    ad.primitive_transposes[primitive] = transpose


_transposes(
    read,
    0,
    lambda weights, images, points, how: _adjoint.bind(weights, points, how=how, shape=images.aval.shape[2:]),
)
_transposes(_adjoint, 0, lambda images, _, points, how, shape: read.bind(images, points, how=how))
_transposes(
    _change, 2, lambda weights, images, points, _, how: _by_points.bind(images, points, weights, how=how)
)
_transposes(_by_points, 2, lambda steps, images, points, _, how: _change.bind(images, points, steps, how=how))
