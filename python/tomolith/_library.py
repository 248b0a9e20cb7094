"""Loads libtomolith. `c` has its functions, structs, enumerations and constants, by their names in C."""

import ctypes
import functools
import os
import sys
import warnings
from collections.abc import Callable
from ctypes import c_char, c_void_p
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ._headers import Headers, text

PathLike = str | os.PathLike[str]
UNSET = sys.float_info.max

_library = ctypes.CDLL(os.environ.get("TOMOLITH_LIBRARY", str(Path(__file__).parent / "lib/libtomolith.so")))
headers = Headers(_library)
Message = c_char * ctypes.sizeof(headers.structs["tl_error"])
_EXCEPTIONS = {1: ValueError, 2: OSError, 3: MemoryError, 4: RuntimeError, 5: InterruptedError}
_KEYWORDS = {
    "--force": "overwrite=True",
    "--resume": "resume=True",
    "--scan": "scan=",
    "--step": "step=",
    "--no-registration": "registration=False",
}


def exception(status: int, message: "ctypes.Array[c_char]") -> Exception:
    sentence = text(message.value)
    kind = FileExistsError if sentence.endswith("(--force)") else _EXCEPTIONS[status]
    for flag, keyword in _KEYWORDS.items():
        sentence = sentence.replace(f"({flag})", f"({keyword})")
    return kind(sentence)


class Function:
    """One that ends in a tl_error, which its caller leaves out. A failure raises its sentence."""

    def __init__(self, typed: Any) -> None:
        self._typed, self._untyped = typed, _library[typed.__name__]

    def __call__(self, *arguments: Any) -> None:
        message = Message()
        if status := self._typed(*arguments, message):
            raise exception(status, message)

    def bound(self, *arguments: Any) -> Callable[[], int]:
        """Converts the arguments once, with a Message as the last. The caller keeps them alive."""
        pairs = zip(self._typed.argtypes, arguments, strict=True)
        return functools.partial(self._untyped, *[kind.from_param(argument) for kind, argument in pairs])


def _function(name: str) -> Any:
    """Each runs without the GIL."""
    function = _library[name]
    function.restype, *function.argtypes = headers.signatures[name]
    return Function(function) if name in headers.can_fail else function


_functions = {name: _function(name) for name in headers.signatures if hasattr(_library, name)}
c: Any = SimpleNamespace(**headers.constants, **headers.choices, **headers.structs, **_functions)


class Handle:
    """Owns an opaque object, and stands for it among a function's arguments."""

    def __init__(self, free: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p()
        self._free, self._process = free, os.getpid()

    @property
    def address(self) -> Any:
        """For the function that makes the object."""
        return ctypes.byref(self._as_parameter_)

    @property
    def inherited(self) -> bool:
        return self._process != os.getpid()

    def free(self, process: Callable[[], int] = os.getpid) -> None:
        """A forked child leaves the object alone, since its files and GPU memory are the parent's."""
        pointer, self._as_parameter_ = self._as_parameter_, type(self._as_parameter_)()
        if pointer and self._process == process():
            self._free(pointer)

    __del__ = free


def _whole(encoded: bytes) -> bytes:
    if b"\0" in encoded:
        raise ValueError(f"{text(encoded)[:200]!r} has a null character")
    return encoded


def c_text(words: str | None) -> bytes | None:
    return None if words is None else _whole(words.encode())


def c_path(path: PathLike | None) -> bytes | None:
    return None if path is None else _whole(os.fsencode(path))


def warn(message: str) -> None:
    """Blames the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def open_path(function: Callable[..., None], path: PathLike, *arguments: Any) -> None:
    """Calls a function that reads `path`. The library has one status for all bad input, and Python more."""
    encoded = c_path(path)
    try:
        function(encoded, *arguments)
    except ValueError as error:
        if os.path.exists(path) or any(wildcard in os.fspath(path) for wildcard in ("*", "?", "##")):
            raise
        raise FileNotFoundError(*error.args) from None


version = text(c.tl_version())
