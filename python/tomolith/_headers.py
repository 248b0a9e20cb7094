"""Makes ctypes declarations from the text of the C headers.

tests/python/test_headers.py holds them to what a compiler makes of the same headers.
"""

import ctypes
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

_SCALARS = {
    name: getattr(ctypes, "c_" + re.sub(r"(?<=\d)_t", "", name))
    for name in ("bool", "char", "int", "int32_t", "int64_t", "uint64_t", "size_t", "float", "double")
}


def several(given: Any, count: int, kind: Callable[[Any], Any], name: str) -> Any:
    """A tuple of `count` numbers, for all of which one number may stand."""
    numbers = [given] * count if np.ndim(given) == 0 else list(given)
    if len(numbers) != count:
        raise ValueError(f"{name} has {len(numbers)} numbers, but needs 1 or {count}")
    return tuple(kind(number) for number in numbers)


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="backslashreplace")


class Choice:
    """An enumeration that counts from 0. Each word is a constant's name, less what they all begin with."""

    def __init__(self, name: str, constants: list[str]) -> None:
        shared = [at for at in range(len(constants[0])) if len({each[: at + 1] for each in constants}) == 1]
        skipped = constants[0].rindex("_", 0, len(shared)) + 1
        self.name, self.words = name.removeprefix("tl_"), [each[skipped:].lower() for each in constants]

    def number(self, word: str) -> int:
        if (plain := str(word).lower().replace("-", "_")) not in self.words:
            raise ValueError(f"{self.name} is {word!r}, but must be one of {', '.join(self.words)}")
        return self.words.index(plain)


class Sized(ctypes.Structure):
    """A struct that starts with its size. A field that is left out, or None, has its default in C."""

    defaults: ClassVar[Any]
    kinds: ClassVar[dict[str, Any]]
    choices: ClassVar[dict[str, Choice]]

    def __new__(cls, **fields: Any) -> Any:
        return cls.from_buffer_copy(cls.defaults)

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            try:
                if value is not None:
                    setattr(self, name, self._converted(name, self.kinds[name], value))
            except TypeError as error:
                raise TypeError(f"{name} cannot be {value!r}: {error}") from None

    def _converted(self, name: str, kind: Any, value: Any) -> Any:
        """A choice takes its word, an array one number for all, and a pointer what a parameter would."""
        if name in self.choices:
            return self.choices[name].number(value)
        if issubclass(kind, ctypes.Array):
            usual = getattr(self, name)
            return several(value, len(usual), float if isinstance(usual[0], float) else operator.index, name)
        while (inner := getattr(value, "_as_parameter_", None)) is not None:
            value = inner
        return (
            ctypes.pointer(value)
            if isinstance(value, ctypes.Structure) and type(value) is not kind
            else value
        )

    def as_dict(self) -> dict[str, Any]:
        """With words for choices, text for strings and tuples for arrays."""
        fields = {name: getattr(self, name) for name in self.kinds if name != "size"}
        for name, value in fields.items():
            if name in self.choices:
                fields[name] = self.choices[name].words[value]
            elif isinstance(value, bytes) or self.kinds[name] is ctypes.c_char_p:
                fields[name] = text(value)
            elif isinstance(value, ctypes.Array):
                fields[name] = tuple(value)
        return fields


class Headers:
    """The `constants`, `choices`, `structs` and `signatures` of a library, each by its name in C."""

    def __init__(self, library: ctypes.CDLL) -> None:
        library.tl_header_text.restype = ctypes.c_char_p
        source = re.sub(r"(?s:/\*.*?\*/)|(?m:^#.*)|\bconst\b", "", text(library.tl_header_text()))
        source = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"**\1", source)  # a function's pointer is as any other
        self._library, self._callbacks = library, re.findall(r"typedef \w+ \*\*(\w+);", source)
        self._bodies = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", source, re.DOTALL))
        self.constants = {name: int(value) for name, value in re.findall(r"\b(TL_\w+) = (-?\d+)", source)}
        self.choices = {
            name: Choice(name, re.findall(r"TL_\w+", body))
            for name, body in re.findall(r"typedef enum (\w+) \{(.*?)\}", source, re.DOTALL)
        }
        self.structs: dict[str, Any] = {}
        for name in self._bodies:
            self._struct(name)
        self.signatures = {
            name: [
                self._parameter(each) for each in (result + name, *parameters.split(",")) if each != "void"
            ]
            for result, name, parameters in re.findall(r"TL_API ([^(]+?)(\w+)\(([^)]*)\)", source)
        }
        self.can_fail = re.findall(r"TL_API tl_status (\w+)", source)

    def _kind(self, base: str, stars: int) -> Any:
        if stars == 1 and base in ("char", "tl_error"):
            return ctypes.c_char_p
        if stars == 1 and base in self._bodies:
            return ctypes.POINTER(self._struct(base))
        if stars or base in self._callbacks:
            return ctypes.c_void_p
        if base in self._bodies:
            return self._struct(base)
        return None if base == "void" else _SCALARS["int" if base in self.choices else base]

    def _parameter(self, declaration: str) -> Any:
        return self._kind(re.findall(r"\w+", declaration)[0], declaration.count("*") + declaration.count("["))

    def _fields(self, body: str) -> Iterator[tuple[str, Any, str]]:
        for base, declarators in re.findall(r"(\w+)([^;]*);", body):
            for declarator in declarators.split(","):
                name, *lengths = re.findall(r"\w+", declarator)
                kind = self._kind(base, declarator.count("*"))
                for length in reversed(lengths):
                    kind *= self.constants.get(length) or int(length)
                yield name, kind, base

    def _struct(self, name: str) -> Any:
        if name in self.structs:
            return self.structs[name]
        fields = list(self._fields(self._bodies[name]))
        kinds, is_sized = {field: kind for field, kind, _ in fields}, fields[0][::2] == ("size", "size_t")
        made: Any = type(name, (Sized if is_sized else ctypes.Structure,), {"_fields_": list(kinds.items())})
        if is_sized:
            made.kinds, made.defaults = kinds, ctypes.create_string_buffer(ctypes.sizeof(made))
            made.choices = {field: self.choices[base] for field, _, base in fields if base in self.choices}
            self._library.tl_fill_defaults(name.encode(), made.defaults)
        return self.structs.setdefault(name, made)
