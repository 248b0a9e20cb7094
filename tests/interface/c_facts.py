"""What a C program's source can rely on, read from debug information and the library's symbols."""

import ctypes
import os
import re
import subprocess
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile
from support import COMMAND, ROOT

LIBRARY = Path(os.environ.get("TOMOLITH_LIBRARY", COMMAND.with_name("libtomolith.so")))
INCLUDE = ROOT / "include"
COMPILER = os.environ.get("CC", "cc")


def attribute(entry, name):
    value = entry.attributes[f"DW_AT_{name}"].value
    return value.decode() if isinstance(value, bytes) else value


def target(entry):
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def lengths(array):
    return [
        attribute(axis, "count") if "DW_AT_count" in axis.attributes else attribute(axis, "upper_bound") + 1
        for axis in array.iter_children()
    ]


def spelling(kind):
    match kind and kind.tag.removeprefix("DW_TAG_"):
        case None:
            return "void"
        case "pointer_type":
            return spelling(target(kind)) + "*"
        case "const_type":
            return spelling(target(kind)) + " const"
        case "array_type":
            return spelling(target(kind)) + "".join(f"[{length}]" for length in lengths(kind))
        case "subroutine_type":
            parameters = (spelling(target(parameter)) for parameter in kind.iter_children())
            return f"{spelling(target(kind))} ({', '.join(parameters)})"
    return attribute(kind, "name")


def byte_count(kind):
    if kind.tag == "DW_TAG_pointer_type":
        return kind.cu["address_size"]
    if "DW_AT_byte_size" in kind.attributes:
        return attribute(kind, "byte_size")
    count = byte_count(target(kind))
    for length in lengths(kind) if kind.tag == "DW_TAG_array_type" else []:
        count *= length
    return count


def struct_facts(struct, defaults):
    """A struct that begins with its size starts from its defaults. Any other may be written in order."""
    name, fields = attribute(struct, "name"), list(struct.iter_children())
    is_sized = attribute(fields[0], "name") == "size" and spelling(target(fields[0])) == "size_t"
    if not is_sized:
        yield f"{name} has only {', '.join(attribute(field, 'name') for field in fields)}"
    for field in fields[is_sized:]:
        yield f"{name}.{attribute(field, 'name')} is {spelling(target(field))}"
        if defaults:
            value = defaults[attribute(field, "data_member_location") :][: byte_count(target(field))]
            yield f"{name}.{attribute(field, 'name')} starts as {value.hex() if any(value) else 0}"


def exported(library):
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return [symbol.name for symbol in symbols if isinstance(symbol["st_shndx"], int) and symbol.name]


def compile_probe(include, functions, initialisers):
    """A library that has a variable of each function's type, and gives out each struct's defaults."""
    lines = ["#include <tomolith/tomolith.h>"]
    lines += [f"__typeof__({name}) *type_of_{name};" for name in functions]
    lines += [f"void fill_{kind}({kind} *to) {{ *to = {name}(); }}" for kind, name in initialisers]
    flags = ["-shared", "-fPIC", "-g", "-fno-eliminate-unused-debug-types", f"-I{include}"]
    # A path that was loaded once is not read again.
    probe = Path(tempfile.mkdtemp(dir=Path.cwd())) / "probe.so"
    subprocess.run([COMPILER, *flags, "-xc", "-", "-o", probe], input="\n".join(lines), text=True, check=True)
    return probe


def default_bytes(probe, struct):
    fill = getattr(ctypes.CDLL(probe), f"fill_{attribute(struct, 'name')}", None)
    if not fill:
        return None
    memory = ctypes.create_string_buffer(byte_count(struct))
    fill(memory)
    return memory.raw


def entry_facts(entry, probe):
    name = attribute(entry, "name") if "DW_AT_name" in entry.attributes else ""
    if entry.tag == "DW_TAG_enumeration_type":
        for constant in entry.iter_children():
            # Journals and checkpoints hash these numbers, and Python knows the statuses by theirs.
            yield f"{attribute(constant, 'name')} is {name or 'int'} {attribute(constant, 'const_value')}"
    elif name.startswith("type_of_"):
        yield f"{name.removeprefix('type_of_')} is {spelling(target(target(entry)))}"
    elif name.startswith("tl_") and entry.tag == "DW_TAG_typedef":
        is_callback = target(entry).tag == "DW_TAG_pointer_type"
        yield f"{name} is {spelling(target(entry)) if is_callback else 'a type'}"
    elif name.startswith("tl_") and entry.tag == "DW_TAG_structure_type" and entry.has_children:
        yield from struct_facts(entry, default_bytes(probe, entry))


def c_facts(include=INCLUDE, library=LIBRARY):
    headers = {path.name: path.read_text() for path in include.glob("tomolith/*.h")}
    text = "".join(headers.values())
    yield from (f"tomolith/{name} is a header" for name in headers)
    yield from (f"{name} is {value}" for name, value in re.findall(r"#define (TL_UNSET) (.*)", text))
    inline = re.findall(r"static inline \w+ (\w+)\(", text)
    initialisers = re.findall(r"static inline (\w+) (\w+_defaults)\(", text)
    probe = compile_probe(include, exported(library) + inline, initialisers)
    with probe.open("rb") as file:
        for unit in ELFFile(file).get_dwarf_info().iter_CUs():
            for entry in unit.get_top_DIE().iter_children():
                yield from entry_facts(entry, probe)
