"""One call into the library: its context, its stream, and its arrays of any family."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._context import OWN_STREAM, Context, Plan, context_for
from ._families import NUMPY, Family, family_of, is_foreign
from ._library import c, warn
from ._view import FLOAT32, HOST, Shape, View

# A NumPy, PyTorch, CuPy or JAX array. Where none is given, as with a Reader or without `out`, it is NumPy's.
if TYPE_CHECKING:
    import typing_extensions

    Array = typing_extensions.TypeVar("Array", default=NDArray[Any])
else:
    Array = TypeVar("Array")

Fit = Callable[[View], View | None]
"""Gives a view as a C function takes it, or None if it needs a contiguous copy."""


def as_it_is(view: View) -> View:
    return view


def packed_on_gpu(view: View) -> View | None:
    return view if view.device == HOST or view.is_packed(len(view.shape)) else None


def floats_on_gpu(view: View) -> View | None:
    return packed_on_gpu(view) if view.device == HOST or view.type == FLOAT32 else None


def _as_frames(view: View) -> View | None:
    missing = max(0, 2 - len(view.shape))
    return view.laid_out((1,) * missing + view.shape, (0,) * missing + view.strides).batched(2)


def type_name(dtype: Any) -> str:
    """NumPy's name for a type of any library."""
    name = str(dtype)
    return name.removeprefix("torch.") if name.startswith("torch.") else np.dtype(dtype).name


def _type_of(array: Any, view: View | None) -> str:
    return (
        view.dtype if view else "float32" if is_foreign(array) else type_name(getattr(array, "dtype", "bool"))
    )


def _known(name: str) -> str:
    return name if name in c.tl_type.words else "float64" if name == "float128" else "float32"


def _repeats_itself(view: View) -> bool:
    return all(view.shape) and any(
        n > 1 and not step for n, step in zip(view.shape, view.strides, strict=True)
    )


class Call:
    """Give it every array, take views of them, call the library under `with`, and return `result()`.

    The result is like `first`. Without `device`, work goes to the GPU that holds an array, or else to "auto".
    """

    context: Context

    def __init__(
        self,
        first: Any,
        *others: Any,
        device: Any = None,
        threads: int = 0,
        memory: int = 0,
        host_only: bool = False,
    ) -> None:
        self._first, self._host_only, self.threads, self.memory = first, host_only, threads, memory
        self._gpu_family: Family | None = None
        self._stream, self._must_wait = OWN_STREAM, False
        self._views: list[View] = []  # queued kernels may read a temporary until the call ends
        self.place = "cpu" if host_only else "auto" if device is None else device
        for array in () if host_only else (first, *others):
            if array is not None and (gpu := (family := family_of(array)).device(array)) != HOST:
                self._gpu_family, self._stream = family, family.stream(gpu)
                self._must_wait = not family.knows_its_stream
                if device is None or device in ("auto", "cuda"):
                    self.place = gpu
                break

    def _view(self, family: Family, array: Any) -> View | None:
        if family is self._gpu_family or self._gpu_family is None or family.device(array) == HOST:
            return family.view(array, None)
        self._must_wait = True  # a second library, on a stream of its own
        return family.view(array, self._stream[0])

    def _copy(self, array: Any, fit: Fit, dtype: str) -> tuple[Any, View]:
        """A contiguous copy that fits: in `dtype`, or else in float32."""
        for candidate in (dtype, "float32"):
            copy = family_of(array).packed(array, candidate)
            view = self._view(family_of(copy), copy)
            if view and (view := fit(view)):
                return copy, view
        raise TypeError(f"an array of {array.dtype} does not suit this call")

    def input(self, array: Any, fit: Fit = as_it_is, copy_as: str | None = None) -> View:
        """A view of the array itself if that fits, and otherwise of a copy."""
        family = family_of(array)
        if self._host_only or family is NUMPY or (is_foreign(array) and family.device(array) == HOST):
            array, family = family.to_host(array), NUMPY
        whole = self._view(family, array)
        view = whole and fit(whole)
        if view is None:
            _, view = self._copy(array, fit, copy_as or _known(_type_of(array, whole)))
        self._views.append(view)
        return view

    def optional(self, array: Any, fit: Fit = as_it_is) -> View | None:
        return None if array is None else self.input(array, fit)

    def output(self, out: Any, shape: Shape, fit: Fit = packed_on_gpu, dtype: str | None = "float32") -> View:
        """A view of `out`, of a stand-in that starts with its values, or of a new array.

        Without `dtype`, the C function writes any type: that of `out`, or else float32.
        """
        self._out = self._target = out
        if out is not None:
            if is_foreign(out) and family_of(out).device(out) == HOST:
                self._target = family_of(out).to_host(out)
            view = self._given_output(self._target, shape, fit, dtype)
        else:
            family = NUMPY if self._host_only else family_of(self._first)
            self.destination = result = family.empty(self._first, shape, dtype or "float32")
            whole = self._view(family_of(result), result)
            if whole is None or fit(whole) is None:
                raise TypeError(f"this call cannot give {dtype} on that device")
            view = whole
        self._views.append(view)
        return view

    def output_from(self, array: Any, out: Any) -> View:
        """For a function of the host that works in place on frames: an output with the values of `array`."""
        values = family_of(array).to_host(array)
        view = self.output(out, values.shape, _as_frames)
        np.copyto(family_of(self.destination).to_host(self.destination), values, casting="unsafe")
        return _as_frames(view) or view

    def _given_output(self, out: Any, shape: Shape, fit: Fit, dtype: str | None) -> View:
        family = family_of(out)
        if not family.mutable or (family is NUMPY and not isinstance(out, np.ndarray)):
            raise TypeError(f"out is a {type(out).__name__}, which cannot be written in place")
        whole = self._view(family, out)
        found = whole.shape if whole else family.shape(out)
        if found != shape:
            raise ValueError(f"the shape of out is {found}, but the result's is {shape}")
        locked = (
            whole.read_only or _repeats_itself(whole)
            if whole
            else family is NUMPY and not out.flags.writeable
        )
        if locked:
            raise ValueError("out is read-only, a broadcast view, or gives only a copy of itself")
        self.destination, dtype = out, dtype or _known(_type_of(out, whole))
        if whole and whole.dtype == dtype and (whole.device == HOST or not self._host_only):
            if view := fit(whole):
                return view
        elif "float" in dtype and "float" not in _type_of(out, whole):
            raise TypeError(f"out holds {_type_of(out, whole)}, but the result is {dtype}")
        if is_foreign(out):
            raise TypeError(f"out is a {type(out).__name__} on a GPU, which this call cannot fill as it is")
        self.destination, view = self._copy(family.to_host(out) if self._host_only else out, fit, dtype)
        return view

    def waits(self) -> bool:
        """Whether the call will return only when its work is done."""
        return self._must_wait or any(view.device == HOST for view in self._views)

    def result(self) -> Any:
        out, result = self._target, self.destination
        if out is None:
            return family_of(self._first).from_host(self._first, result) if self._host_only else result
        family = family_of(out)
        if result is out:
            family.note_change(out)
        else:
            family.assign(out, family.from_host(out, result) if self._host_only else result)
        return self._out

    def __enter__(self) -> Context:
        if not hasattr(self, "context"):
            self.context = context_for(self.place, self.threads, self.memory)
        self._outer = self.context.enter(self._stream)
        return self.context

    def __exit__(self, *failure: Any) -> None:
        try:
            said = self.context.take_warnings()
            if self._must_wait:
                c.tl_context_wait(self.context)
        finally:
            self.context.leave(self._outer)
        for sentence in said if failure[0] is None else ():
            warn(sentence)


AnyPlan = TypeVar("AnyPlan", bound=Plan)


class Plans(Generic[AnyPlan]):
    """One plan for each device, made at its first use there. A forked child, or a copy, makes its own."""

    def __init__(self) -> None:
        self._made: dict[Any, AnyPlan] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Plans, ()

    def all(self) -> set[AnyPlan]:
        return set(self._made.values())

    def get(self, call: Call, make: Callable[[Context], AnyPlan]) -> AnyPlan:
        """Also points `call` to the plan's context."""
        plan = self._made.get(call.place)
        if plan is None or plan.context.inherited:
            with call as context:
                usable = [old for old in self.all() if not old.context.inherited]
                plan = next((old for old in usable if old.context.info == context.info), None) or make(
                    context
                )
                self._made[call.place] = plan
        call.context = plan.context
        return plan
