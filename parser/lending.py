"""Which helpers must be given another system's values, because they would misjudge irloom's.

A node fails `isinstance` for that system's classes, and is not the same object as its variables.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ..ir.display.diagnostics import DiagnosticError
from ..ir.expr import Var
from ..ir.foreign import Load, adopt, system_of
from ..ir.site import is_own_module
from .helper_code import inspections, outer_names

_MOST_OBJECTS = 300


def home_of(value: Any) -> object:
    """The name of the module that defines a function or a class, or the class of another value."""
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or type(value).__module__


def system_needed_by(callee: Any, args: Sequence[Any]) -> Load | None:
    """The system whose classes or variables `callee` may test its arguments against."""
    if callee is isinstance and len(args) == 2:
        classes = getattr(args[1], "__args__", args[1])
        return _system_among(classes if type(classes) is tuple else [classes])
    reached = list(islice(_reached_from(callee), _MOST_OBJECTS))
    functions = [each for each in reached if type(each) is FunctionType]
    found = [inspections(function.__code__) for function in functions]
    if any(each.tests_classes for each in found) or any("registry" in vars(f) for f in functions):
        imported = (system_of(name) for each in found for name in each.imports)
        if system := _system_among(reached) or next(filter(None, imported), None):
            return system
    if any(each.compares for each in found):
        for value in reached:
            if system := system_of(type(value).__module__):
                with suppress(DiagnosticError):
                    if isinstance(adopt(value), Var):
                        return system
    return None


def _system_among(values: Iterable[Any]) -> Load | None:
    """The system of a class or a module. A module that stands for one of our languages has none."""
    for value in values:
        if isinstance(value, type | ModuleType) and (system := system_of(home_of(adopt(value)))):
            return system
    return None


def _reached_from(callee: object) -> Iterator[Any]:
    """The objects that a call can name, nearest first. Attributes are followed by their names."""
    pending: list[tuple[Any, frozenset[str]]] = [(callee, frozenset())]
    seen = set()
    for value, names in pending:
        kind = type(value)
        if (id(value), names) in seen or kind in (int, float, str, bool, type(None)):
            continue
        seen.add((id(value), names))
        parts: Iterable[Any]
        if kind is tuple or kind is list or kind is dict:
            parts = islice(value, _MOST_OBJECTS)
        elif kind is partial:
            parts = value.func, *value.args, *value.keywords.values()
        elif kind is MethodType:
            code = getattr(value.__func__, "__code__", None)
            names = inspections(code).names if code else names
            parts = value.__func__, value.__self__
        elif not _is_followed(value):
            parts = ()
            if kind is FunctionType:
                continue
        elif kind is FunctionType:
            names = inspections(value.__code__).names
            # The registry of a `functools.singledispatch` function.
            registry = vars(value).get("registry", {})
            parts = *registry, *_outer_values(value), *(value.__defaults__ or ())
        else:
            parts = _attributes(value, names)
        yield value
        pending += ((part, names) for part in parts)


def _is_followed(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else type(value).__module__
    if isinstance(value, type | FunctionType):
        home = str(value.__module__)
    package = home.partition(".")[0]
    is_library = package in sys.stdlib_module_names or package == "numpy" or system_of(home)
    return not (is_library or is_own_module(home))


def _outer_values(function: FunctionType) -> Iterator[Any]:
    yield from map(function.__globals__.get, outer_names(function.__code__))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The name has no value yet.
            yield cell.cell_contents


def _attributes(value: object, names: frozenset[str]) -> Iterator[Any]:
    """Read from the dictionaries, so that no property runs."""
    is_class = isinstance(value, type)
    owners = value.__mro__ if isinstance(value, type) else (value, *type(value).__mro__)
    for owner in owners:
        members = getattr(owner, "__dict__", {})
        for name in (*names, "__init__" if is_class else "__call__"):
            member: Any = members.get(name)
            if type(member) is FunctionType and owner is not value:
                yield MethodType(member, value)
            else:
                yield member.__func__ if type(member) in (staticmethod, classmethod) else member
