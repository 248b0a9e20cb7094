"""What a Python program can rely on: public names, and how each can be called."""

import dataclasses
import dis
import inspect
import sys
import typing

OPERATORS = {"__enter__", "__eq__", "__getitem__", "__iter__", "__len__", "__matmul__", "__array__"}


def unpacked_keys(function, annotation):
    """The keys of `Unpack[Keys]`, which the package writes in quotes."""
    namespace = vars(sys.modules[function.__module__]) | {"Unpack": typing.Optional}
    keys = typing.get_args(eval(annotation, namespace))[0]
    return keys.__annotations__


def call_facts(name, function):
    parameters = list(inspect.signature(function).parameters.values())
    needed = []
    for place, parameter in enumerate(parameters):
        if parameter.kind == parameter.VAR_KEYWORD:
            if str(parameter.annotation).startswith("Unpack["):
                yield from (f"{name} takes {key}=" for key in unpacked_keys(function, parameter.annotation))
            else:
                yield f"{name} takes other keywords"
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            star = "*" if parameter.kind == parameter.VAR_POSITIONAL else ""
            yield f"{name} takes {star}{parameter.name} at {place}"
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield f"{name} takes {parameter.name}="
        if parameter.default is not parameter.empty:
            yield f"{name} has the default {parameter.name}={parameter.default!r}"
        elif parameter.kind != parameter.VAR_POSITIONAL:
            needed.append(parameter.name)
    yield f"{name} needs only ({', '.join(needed)})"


def set_by_initialiser(kind):
    steps = dis.get_instructions(inspect.unwrap(kind.__init__)) if inspect.isfunction(kind.__init__) else []
    return [step.argval for step in steps if step.opname == "STORE_ATTR"]


def class_facts(name, kind):
    package = kind.__module__.partition(".")[0]
    own = [base for base in kind.__mro__ if base.__module__.partition(".")[0] == package]
    fields = [field for base in own for field in (*inspect.get_annotations(base), *set_by_initialiser(base))]
    yield from (f"{name}.{field} is an attribute" for field in fields if not field.startswith("_"))
    if issubclass(kind, tuple):
        yield f"{name} unpacks as {', '.join(kind._fields)}"
        return
    generated = ("__eq__", "__hash__", "__repr__") if dataclasses.is_dataclass(kind) else ()
    for member in {member for base in own for member in vars(base)}.difference(fields, generated):
        value = getattr(kind, member)
        if member in OPERATORS:
            yield f"{name} has {member}"
        elif member.startswith("_") and member not in ("__init__", "__call__"):
            continue
        elif inspect.isroutine(value) and not inspect.ismethoddescriptor(value):
            yield from call_facts(f"{name}.{member}", value)
        else:
            yield f"{name}.{member} is an attribute"


def python_facts(module):
    for member in module.__all__:
        name, value = f"{module.__name__}.{member}", getattr(module, member)
        yield f"{name} is public"
        if inspect.isclass(value):
            yield from class_facts(name, value)
        elif callable(value):
            yield from call_facts(name, value)
