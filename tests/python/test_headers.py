"""The binding's declarations against the C headers, by way of a compiler."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tomolith import _headers, _library, _view

INCLUDE = Path(__file__).resolve().parents[2] / "include"
COMPILER = os.environ.get("CXX", "c++")
pytestmark = pytest.mark.skipif(
    not (INCLUDE.is_dir() and shutil.which(COMPILER)), reason="it needs the headers"
)

PRELUDE = r"""
#include <tomolith/tomolith.h>
#include <cstdio>
#include <string>
#include <type_traits>
template <class T> std::string kind() {
    using namespace std;
    if constexpr (is_void_v<T>) return "void";
    else if constexpr (is_array_v<T>) return to_string(extent_v<T>) + " " + kind<remove_extent_t<T>>();
    else if constexpr (is_pointer_v<T>) return "pointer";
    else if constexpr (is_class_v<T>) return "struct" + to_string(sizeof(T));
    else return (is_floating_point_v<T> ? "real" : "integer") + to_string(sizeof(T));
}
template <class R, class... A> std::string signature(R (*)(A...)) {
    return (kind<R>() + ... + (", " + kind<A>()));
}
std::string bytes(const void *start, size_t count) {
    std::string text;
    for (size_t i = 0; i < count; i++) text += std::to_string(((const unsigned char *)start)[i]) + " ";
    return text;
}
#define SHOW(text) std::puts(std::string(text).c_str());
using std::to_string;
"""


def kind(c_type):
    if c_type is None:
        return "void"
    if issubclass(c_type, ctypes.Array):
        return f"{c_type._length_} {kind(c_type._type_)}"
    if issubclass(c_type, ctypes._Pointer | ctypes.c_void_p | ctypes.c_char_p):
        return "pointer"
    word = (
        "struct" if issubclass(c_type, ctypes.Structure) else "real" if c_type._type_ in "fd" else "integer"
    )
    return f"{word}{ctypes.sizeof(c_type)}"


def struct_facts(name, struct, text):
    yield f"to_string(sizeof({name}))", str(ctypes.sizeof(struct))
    for field, c_type in struct._fields_:
        offset = getattr(struct, field).offset
        yield f"to_string(offsetof({name}, {field}))", str(offset)
        yield f"kind<decltype({name}::{field})>()", kind(c_type)
        if issubclass(c_type, ctypes._Pointer):
            target = f"std::remove_cv_t<std::remove_pointer_t<decltype({name}::{field})>>"
            yield f"to_string(std::is_same_v<{target}, {c_type._type_.__name__}>)", "1"
        if issubclass(struct, _headers.Sized):
            defaults = re.search(rf"static inline {name} (\w+_defaults)", text)[1]
            ours = bytes(struct())[offset : offset + ctypes.sizeof(c_type)]
            theirs = f"[] {{ auto s = {defaults}(); return bytes(&s.{field}, sizeof s.{field}); }}()"
            yield theirs, "".join(f"{byte} " for byte in ours)


def header_text():
    return "".join(path.read_text() for path in INCLUDE.glob("tomolith/*.h"))


def facts():
    parsed = _library.headers
    for name, struct in parsed.structs.items():
        yield from struct_facts(name, struct, header_text())
    for name, types in parsed.signatures.items():
        yield f"signature(decltype(&{name}){{}})", ", ".join(map(kind, types))
    for name, number in parsed.constants.items():
        yield f"to_string({name})", str(number)
    yield "to_string(TL_UNSET)", f"{_library.UNSET:f}"


def test_layouts_defaults_signatures_and_constants_are_the_headers():
    expected = dict(facts())
    Path("facts.cpp").write_text(PRELUDE + "int main() {" + "".join(f"SHOW(({e}))\n" for e in expected) + "}")
    subprocess.run([COMPILER, "-std=c++17", f"-I{INCLUDE}", "facts.cpp", "-o", "facts"], check=True)
    lines = subprocess.check_output(["./facts"], text=True).splitlines()
    assert len(expected) > 400
    assert dict(zip(expected, lines, strict=True)) == expected


def test_each_word_of_an_enumeration_has_the_number_of_its_constant():
    for body, name in re.findall(r"typedef enum([^}]*)\} (\w+)", header_text()):
        constants, words = re.findall(r"(TL_\w+) = (\d+)", body), getattr(_library.c, name).words
        assert len(constants) == len(words)
        assert all(constant.endswith("_" + words[int(number)].upper()) for constant, number in constants)


def test_a_packed_view_is_a_tl_array():
    array = _view.View(4096, 3, 2, (5, 6, 7), (-42, 7, 1), None, False)._as_parameter_.contents
    assert (array.data, array.type, array.device, array.axes) == (4096, 3, 2, 3)
    assert (array.shape[:], array.strides[:]) == ([5, 6, 7, 0, 0, 0], [-42, 7, 1, 0, 0, 0])
