"""Values that belong to parsing and not to the program: `meta_var`, and attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from ..ir.data import Attrs, Data
from ..ir.display.diagnostics import error
from ..ir.expr import NamedInt, describe
from ..ir.foreign import adopt, system_of
from ..ir.node import Node
from ..ir.numbers.convert import as_prim, python_number
from ..ir.types import PrimType
from ..parser import Deferred

_Value = TypeVar("_Value")

_PLAIN = frozenset({bool, int, float, str, type(None)})


class MetaVar:
    """Marks a value that assignment binds as it is, making no variable in the program."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __iter__(self) -> Iterator[MetaVar]:
        if not isinstance(self.value, Iterable):
            raise error("bad-unpacking", f"{describe(self.value)} has no members").about(self)
        return map(MetaVar, self.value)


def meta_var(value: _Value) -> _Value:
    """`x = meta_var(value)` names `value` while parsing, to be substituted at each use."""
    return MetaVar(value)  # type: ignore[return-value]


def as_attrs(given: object) -> Attrs:
    """A dict of attributes or annotations, in the immutable form that nodes hold."""
    if not isinstance(given, (dict, Mapping)):
        raise error("bad-argument", f"expected a dict, found {describe(given)}").about(given)
    held = {}
    for key, value in given.items():
        if type(key) is not str:
            raise error("bad-argument", f"a key must be a string, not {describe(key)}").about(key)
        held[key] = value if type(value) in _PLAIN else as_attribute(value)
    return Attrs(held)


def as_attribute(value: object) -> Any:
    if type(value) in _PLAIN:
        return value
    value = adopt(value, fully=True)
    if isinstance(value, PrimType):  # It could be written only as its name.
        return value.dtype
    if isinstance(value, Node | Data):
        return as_prim(value) if isinstance(value, NamedInt) else value
    if isinstance(value, tuple | list):
        return tuple(map(as_attribute, value))
    if isinstance(value, Mapping):
        return as_attrs(value)
    if isinstance(value, MetaVar | Deferred):
        return as_attribute(value.value if isinstance(value, MetaVar) else value.resolve())
    if isinstance(value, str):
        return str.__str__(value)
    if (number := python_number(value)) is not None:
        return number
    if system_of(type(value).__module__):
        message = f"irloom does not support {describe(value)} as an attribute's value"
        raise error("not-implemented", message).about(value)
    problem = error("bad-argument", f"{describe(value)} cannot be an attribute's value")
    raise problem.about(value).help("use numbers, strings, expressions, and lists or dicts of them")


def as_text(value: object, role: str) -> str:
    if not isinstance(value, str):
        raise error("bad-argument", f"{role} must be a string, not {describe(value)}").about(value)
    return value
