"""A short way for a call on a GPU whose arrays differ from an earlier one's only in their addresses.

Looking at arrays afresh takes longer than launching the kernels.
"""

import copy
import struct
from collections.abc import Callable, Sequence
from typing import Any

from ._call import Call
from ._context import generation
from ._families import family_of
from ._view import View

_MOST_KEPT = 64
_pack_address = struct.Struct("P").pack


def _without_address(view: View) -> bytes:
    return (View.from_param(view) or b"")[len(_pack_address(0)) :]


class Repeat:
    def __init__(self, call: Call, first: Any, views: Sequence[View], invoke: Callable[..., None]) -> None:
        self._family, self._context, self._invoke = family_of(first), call.context, invoke
        *self._inputs, self._output = map(_without_address, views)
        self._shape, self._dtype = call.result_layout()

    def __call__(self, inputs: Sequence[Any], out: Any, *more: Any) -> Any:
        """Gives `invoke` a tl_array for each input and for the result, and then `more`.

        The result is like the first of `inputs`. It may be there only for that.
        """
        family, context, arrays = self._family, self._context, []
        result = family.empty(inputs[0], self._shape, self._dtype) if out is None else out
        for array, rest in zip(inputs, self._inputs):  # noqa: B905
            arrays.append(_pack_address(family.address(array)) + rest)
        with context.lock:
            outer = context.stream
            context.depth += 1  # or a garbage collection could change the stream
            try:
                context.use(family.stream(context.device))
                self._invoke(*arrays, _pack_address(family.address(result)) + self._output, *more)
            finally:
                context.depth -= 1
            if context.depth:  # inside another call's progress function
                context.use(outer)
        if context.garbage:
            context.collect()
        if out is not None:
            family.note_change(out)
        return result

    def after(self, view: View, step: Callable[[bytes], None]) -> "Repeat":
        """With one more input in front, which goes to `step` before the call."""
        extended, invoke = copy.copy(self), self._invoke

        def both(array: bytes, *rest: Any) -> None:
            step(array)
            invoke(*rest)

        extended._inputs, extended._invoke = [_without_address(view), *self._inputs], both
        return extended


class Repeats(dict[Any, Repeat]):
    """Look up key_of(...), and after the long way, `keep` it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Repeats, ()

    def keep(
        self, key: Any, call: Call, first: Any, views: Sequence[View], invoke: Callable[..., None]
    ) -> None:
        """`views` are the inputs' and then the result's."""
        if key and call.is_direct(first, views):
            self.add(key, Repeat(call, first, views, invoke))

    def add(self, key: Any, repeat: Repeat) -> None:
        if len(self) >= _MOST_KEPT:
            self.clear()
        self[key] = repeat


def key_of(inputs: Sequence[Any], out: Any, settings: Any) -> Any:
    """All that shapes a call but its addresses, or None for arrays that have no short way."""
    family, key = family_of(inputs[0]), [settings, generation()]
    for array in inputs if out is None else (*inputs, out):
        if not (layout := family.layout(array)):
            return None
        key.append(layout)
    return tuple(key)
