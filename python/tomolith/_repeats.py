"""A short way for a call whose arrays differ from an earlier one's only in their addresses.

Looking at arrays afresh, and converting a function's arguments, take longer than launching the kernels.
"""

import functools
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ._call import Call
from ._context import OWN_STREAM, Context, Stream
from ._families import family_of
from ._library import Function, Message, exception
from ._view import HOST, CArray, Shape, View

RESULT = -1
_MOST_KEPT = 64


class Repeat:
    """Calls of C functions, with every argument ready but for some arrays' addresses.

    Its results are of the library and the device of `like`.
    """

    def __init__(self, context: Context, like: Any, shape: Shape, dtype: str) -> None:
        self._context, self._family, self._message = context, family_of(like), Message()
        self._make, self._address = self._family.maker(like, shape, dtype), self._family.address
        on_host, stream = context.device == HOST, functools.partial(self._family.stream, context.device)
        self._stream: Callable[[], Stream] = (lambda: OWN_STREAM) if on_host else stream
        self._arrays: list[tuple[CArray, int, int]] = []
        self._steps: list[Callable[[], int]] = []
        self._arguments: list[Any] = []
        self.take_setting: Callable[[Any], object] | None = None

    def array(self, index: int, outline: View) -> Any:
        """A tl_array that lies `outline.data` bytes into the input `index`, or into the RESULT."""
        pointer = outline.pointer()
        self._arrays.append((pointer.contents, index, outline.data))
        return pointer

    def add(self, function: Function, *arguments: Any, first: bool = False) -> None:
        self._arguments.append(arguments)
        self._steps.insert(0 if first else len(self._steps), function.bound(*arguments, self._message))

    def __call__(self, inputs: Sequence[Any], out: Any = None, setting: Any = None) -> Any:
        context, result = self._context, self._make() if out is None else out
        addresses = (*map(self._address, inputs), self._address(result))
        with context.lock:
            outer, stream = context.stream, self._stream()
            context.depth += 1  # or a garbage collection could change the stream
            try:
                if stream[0] != context.stream[0]:
                    context.use(stream)
                for array, index, skip in self._arrays:
                    array.data = addresses[index] + skip
                if self.take_setting:
                    self.take_setting(setting)
                for step in self._steps:
                    if status := step():
                        raise exception(status, self._message)
            finally:
                context.depth -= 1
                if context.depth:  # inside another call's progress function
                    context.use(outer)
        if context.garbage:
            context.collect()
        if out is not None:
            self._family.note_change(out)
        return result


class Repeats(dict[Any, Repeat]):
    """Look up key_of(...), and after the long way, `keep` it. A forked child, or a copy, starts afresh."""

    def __init__(self) -> None:
        _living[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Repeats, ()

    def keep(self, key: Any, call: Call, views: Sequence[View], build: Callable[..., None]) -> None:
        """`views` are the inputs' and then the result's. `build` adds to a Repeat, given their tl_arrays."""
        if key and call.is_direct(views):
            result, (*inputs, output) = call.destination, views
            repeat = Repeat(call.context, result, tuple(result.shape), output.dtype)
            arrays = [repeat.array(index, view.outline()) for index, view in enumerate(inputs)]
            build(repeat, *arrays, repeat.array(RESULT, output.outline()))
            self.add(key, repeat)

    def add(self, key: Any, repeat: Repeat) -> None:
        if len(self) >= _MOST_KEPT:
            self.clear()
        self[key] = repeat


_living: "weakref.WeakValueDictionary[int, Repeats]" = weakref.WeakValueDictionary()


def _forget_all() -> None:
    for repeats in list(_living.values()):
        repeats.clear()


os.register_at_fork(after_in_child=_forget_all)


def key_of(inputs: Sequence[Any], out: Any, settings: Any) -> Any:
    """All that shapes a call but its addresses, or None for arrays that have no short way."""
    layout = family_of(inputs[0]).layout
    layouts = tuple(map(layout, inputs if out is None else (*inputs, out)))
    return None if None in layouts else (settings, layouts)
