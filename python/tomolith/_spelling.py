"""Names the keyword that a mistyped one stands for."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def _keywords(function: Any) -> Iterator[str]:
    for parameter in inspect.signature(function).parameters.values():
        if unpacked := re.fullmatch(r"Unpack\[(\w+)\]", str(parameter.annotation)):
            yield from function.__globals__[unpacked[1]].__annotations__
        elif parameter.name != "self":
            yield parameter.name


def _nearest(name: str, known: list[str]) -> str | None:
    """Of those that are close, one that begins as it does, since it may be an abbreviation."""
    close = difflib.get_close_matches(name, known)
    return max(close, key=lambda each: each[:3] == name[:3], default=None)


def suggests_keywords(function: Function) -> Function:
    """Python does so itself only from 3.13, and never for the keywords of a TypedDict."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except TypeError as error:
            known = list(_keywords(function)) if "keyword" in str(error) else []
            for name in keywords:
                if name not in known and (nearest := _nearest(name, known)):
                    raise TypeError(f"there is no keyword {name}: did you mean {nearest}?") from None
            raise

    return cast(Function, call)
