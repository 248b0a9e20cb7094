"""Linear interpolation between whole arrays."""

from typing import Any

from numpy.typing import DTypeLike

from ._call import Array, Call, floats_on_gpu, packed_on_gpu, type_name
from ._families import shape_of, to_host
from ._library import c
from ._sampler import fit_values
from ._view import Shape, View


def _fit(view: View) -> View | None:
    return fit_values(view) and packed_on_gpu(view)


def _position(call: Call, at: Any) -> tuple[float, View | None]:
    if isinstance(at, (float, int)):
        return float(at), None
    return (0, call.input(at, floats_on_gpu, "float32")) if shape_of(at) else (float(to_host(at)), None)


def _or_list(view: View) -> View:
    """The library has no arrays without axes."""
    return view if view.shape else view.laid_out((1,), (1,))


def _output(call: Call, out: Any, shape: Shape, dtype: DTypeLike | None) -> View:
    return call.output(out, shape, _fit, None if out is not None or dtype is None else type_name(dtype))


def lerp(
    a: Array,
    b: Any,
    at: Any,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    device: Any = None,
    threads: int = 0,
) -> Array:
    """a + at * (b - a), which is exactly a at 0 and b at 1. `at` is a number, or an array of their shape.

    The result is float32, unless `dtype` or `out` has another type. `out` may be a or b.
    """
    call = Call(a, b, at, out, device=device, threads=threads)
    first, second = call.input(a, _fit), call.input(b, _fit)
    if first.type != second.type:
        first, second = call.input(a, floats_on_gpu, "float32"), call.input(b, floats_on_gpu, "float32")
    position, target = _position(call, at), _output(call, out, first.shape, dtype)
    if 0 in first.shape and second.shape == first.shape:
        return call.result()  # type: ignore[no-any-return]
    first, second, target = map(_or_list, (first, second, target))
    with call as context:
        c.tl_lerp(context, first, second, *position, target)
    return call.result()  # type: ignore[no-any-return]


def lerp_series(
    series: Array,
    at: Any,
    *,
    dtype: DTypeLike | None = None,
    out: Any = None,
    device: Any = None,
    threads: int = 0,
) -> Array:
    """The same along the first axis, whose item k lies at k. The end pairs extrapolate."""
    call = Call(series, at, out, device=device, threads=threads)
    items = call.input(series, _fit)
    position, target = _position(call, at), _output(call, out, items.shape[1:], dtype)
    with call as context:
        c.tl_lerp_series(context, items, *position, target)
    return call.result()  # type: ignore[no-any-return]
