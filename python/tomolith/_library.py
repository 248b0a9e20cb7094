"""Loads libtomolith, and has the means to declare its structs, enumerations and functions.

tests/python/test_headers.py checks every declaration against the C headers.
"""

import ctypes
import functools
import os
import sys
import warnings
from collections.abc import Callable
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, ClassVar

PathLike = str | os.PathLike[str]
UNSET = sys.float_info.max
NewHandle = POINTER(c_void_p)

_library = ctypes.CDLL(os.environ.get("TOMOLITH_LIBRARY", str(Path(__file__).parent / "lib/libtomolith.so")))
Message = c_char * 1024
_EXCEPTIONS = {1: ValueError, 2: OSError, 3: MemoryError, 4: RuntimeError, 5: InterruptedError}
_KEYWORDS = {"--force": "overwrite=True", "--resume": "resume=True", "--scan": "scan="}

functions: list[Any] = []
choices: list["Choice"] = []


def declare_plain(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """A function that cannot fail. Like all the others, it runs without the GIL."""
    function = _library[name]
    function.restype, function.argtypes = result, parameters
    functions.append(function)
    return function


def exception(status: int, message: "ctypes.Array[c_char]") -> Exception:
    sentence = text(message.value)
    kind = FileExistsError if sentence.endswith("(--force)") else _EXCEPTIONS[status]
    for flag, keyword in _KEYWORDS.items():
        sentence = sentence.replace(f"({flag})", f"({keyword})")
    return kind(sentence)


class Function:
    """One that ends in a tl_error, which `parameters` leave out. A failure raises its sentence."""

    def __init__(self, name: str, *parameters: Any) -> None:
        self._typed: Any = declare_plain(name, c_int, *parameters, c_char_p)
        self._untyped = _library[name]

    def __call__(self, *arguments: Any) -> None:
        message = Message()
        if status := self._typed(*arguments, message):
            raise exception(status, message)

    def bound(self, *arguments: Any) -> Callable[[], int]:
        """Converts the arguments once, with a Message as the last. The caller keeps them alive."""
        pairs = zip(self._typed.argtypes, arguments, strict=True)
        return functools.partial(self._untyped, *[kind.from_param(argument) for kind, argument in pairs])


declare = Function


class Struct(ctypes.Structure):
    c_name: ClassVar[str]


class Sized(Struct):
    """A struct that starts with its size. `defaults` has what its _defaults() function does not zero."""

    defaults: ClassVar[dict[str, Any]] = {}
    _fields_: ClassVar[Any] = (("size", c_size_t),)

    def __init__(self, **fields: Any) -> None:
        """A field that is given as None keeps its default."""
        self.size = ctypes.sizeof(self)
        for name, value in (*self.defaults.items(), *fields.items()):
            try:
                if value is not None:
                    getattr(type(self), name).__set__(self, value)
            except TypeError as error:
                raise TypeError(f"{name} cannot be {value!r}: {error}") from None

    def as_dict(self) -> dict[str, Any]:
        return {field[0]: getattr(self, field[0]) for field in self._fields_}


class Choice:
    """An enumeration that counts from 0. Each word is its constant's name after `prefix`."""

    def __init__(self, what: str, prefix: str, words: str) -> None:
        self.what, self.prefix, self.words = what, prefix, words.split()
        self._numbers = {self._plain(word): number for number, word in enumerate(self.words)}
        choices.append(self)

    @staticmethod
    def _plain(word: str) -> str:
        return str(word).lower().replace("_", "-")

    def number(self, word: str) -> int:
        try:
            return self._numbers[self._plain(word)]
        except KeyError:
            raise ValueError(f"{self.what} is {word!r}, but must be one of {', '.join(self.words)}") from None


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


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="backslashreplace")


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


version = text(declare_plain("tl_version", c_char_p)())
