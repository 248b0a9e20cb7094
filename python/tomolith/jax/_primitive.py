"""Makes JAX primitives of the library's functions, and passes XLA's buffers to them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _dlpack
from .._context import OWN_STREAM, Context
from .._families import DEFAULT_STREAM
from .._library import c
from .._view import HOST, Shape, View, packed_strides

Rule = Callable[..., Any]
Outline = tuple[Shape, Any]
"""An array's shape and type."""

define_jvp: Rule = ad.defjvp
define_linear: Rule = ad.deflinear2


def real(array: Any, name: str) -> jax.Array:
    given = jnp.asarray(array)
    if jnp.iscomplexobj(given):
        raise TypeError(f"the {name} must hold real numbers, not {given.dtype}")
    return given


def typed_for(given: jax.Array, result: jax.Array) -> jax.Array:
    return result.astype(given.dtype) if given.dtype == np.float64 else result


def packed_view(shape: Shape, dtype: Any, device: int, data: int = 0) -> View:
    """XLA gives a custom call contiguous arrays."""
    kind = c.tl_type.number(np.dtype(dtype).name)
    return View(data, kind, device, tuple(shape), packed_strides(shape), None, False)


def _view(buffer: Any) -> View:
    kind, number = buffer.__dlpack_device__()
    if kind in _dlpack.CUDA_DEVICES:
        return packed_view(buffer.shape, buffer.dtype, number, buffer.__cuda_array_interface__["data"][0])
    return packed_view(buffer.shape, buffer.dtype, HOST, np.asarray(buffer).ctypes.data)


def place_of(view: View) -> str | int:
    return "cpu" if view.device == HOST else view.device


@contextlib.contextmanager
def on_stream(context: Context, execution: Any) -> Iterator[None]:
    """Work is queued among XLA's own, so nothing waits."""
    stream = OWN_STREAM if context.device == HOST else (execution.stream or DEFAULT_STREAM, None)
    outer = context.enter(stream)
    try:
        yield
    finally:
        context.leave(outer)


def call_back(kernel: Rule, results: list[Outline], *inputs: jax.Array) -> jax.Array:
    """XLA will call kernel(execution, *inputs, *results) with views. Results after the first are scratch."""
    if 0 in results[0][0] or not all(array.size for array in inputs):
        return jnp.zeros(*results[0])

    def callback(execution: Any, outputs: list[Any], *buffers: Any) -> None:
        kernel(execution, *map(_view, (*buffers, *outputs)))

    wanted = [jax.core.ShapedArray(*each) for each in results]
    result: jax.Array = buffer_callback(callback, wanted)(*inputs)[0]
    return result


def define(name: str, result: Callable[..., Outline], run: Rule, vmap: Rule) -> Any:
    """Gives a Primitive. `result` gives its outline, and `run` its values, with the keyword `device` too.

    `vmap` is JAX's rule for batching. Each takes the primitive's parameters as keywords.
    """
    primitive: Any = Primitive(f"tomolith_{name}")

    def evaluate(*inputs: Any, **parameters: Any) -> Any:
        with jax.disable_jit(False):
            return jax.jit(functools.partial(primitive.bind, **parameters))(*inputs)

    primitive.def_impl(evaluate)
    primitive.def_abstract_eval(lambda *inputs, **how: jax.core.ShapedArray(*result(*inputs, **how)))
    for device in "cpu", "cuda":
        lowering = mlir.lower_fun(functools.partial(run, device=device), multiple_results=False)
        mlir.register_lowering(primitive, lowering, platform=device)
    batching.primitive_batchers[primitive] = vmap
    return primitive
