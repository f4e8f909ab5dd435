"""Where capture found each value, and the tests that say whether a later call finds the same."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from .values import COMPLEX_PARTS, TYPES, Source, Unset, fits, kind_name

MISSING: Any = type("Missing", (), {})()
_LONGEST_TEXT = 60


class Inlinable:
    """A wrapper that gives what its `__wrapped__` function would, and so stands for it."""

    __wrapped__: FunctionType

    def _in_python(self) -> Callable[..., Any]:
        """A Python function that does the same, for a recursive call."""
        return self.__wrapped__


_FIELDS = (MemberDescriptorType, type(vars(Source)["name"]))
"""How slots and the fields of a named tuple are read."""


def argument(name: str, position: int) -> Source:
    def pin(variant: Any, value: object) -> None:
        variant.require_same(position, value)

    return Source(name, position, lambda args: args[position], False, pin, position)


def fixed(name: str, value: object) -> Source:
    return Source(name, ("object", id(value)), lambda args: value, True)


def entry(name: str, mapping: dict[str, Any], key: str) -> Source:
    def pin(variant: Any, value: object) -> None:
        variant.require_item(mapping, key, value)

    return Source(name, (id(mapping), key), lambda args: mapping.get(key, MISSING), True, pin)


def field(name: str, owner: Source, attribute: str) -> Source:
    """An attribute of a function, a method or a cell, which runs no code of the user's."""

    def fetch(args: Sequence[Any]) -> Any:
        try:
            return getattr(owner.fetch(args), attribute)
        except (AttributeError, ValueError):  # An empty cell raises the second.
            return MISSING

    def pin(variant: Any, value: object) -> None:
        variant.require_attribute(owner.fetch(()), attribute, value)

    is_fixed = isinstance(owner.key, tuple) and owner.key[0] == "object"
    return Source(name, (owner.key, attribute), fetch, owner.static, pin if is_fixed else None)


def derived(name: str, owner: Source, find: Callable[[Any, Any], Any], detail: object) -> Source:
    key = owner.key, find, detail
    return Source(name, key, lambda args: find(owner.fetch(args), detail), owner.static)


def item(owner: Any, key: Any) -> Any:
    try:
        return owner[key]
    except (LookupError, TypeError):
        return MISSING


def plain_attribute(owner: Any, name: str) -> Any:
    """`owner.name`, unless finding it could run code of the user's."""
    cls = type(owner)
    lookup = cls.__getattribute__
    if getattr(lookup, "__objclass__", cls) not in (object, type, tuple, SimpleNamespace):
        return MISSING
    if isinstance(owner, type) and cls is not type:
        return MISSING
    classes = owner.__mro__ if cls is type else cls.__mro__
    found = next((vars(base)[name] for base in classes if name in vars(base)), MISSING)
    kind = type(found)
    if cls is not type:
        if kind in _FIELDS and not hasattr(cls, "__getattr__"):
            return getattr(owner, name, MISSING)
        if hasattr(kind, "__set__") or hasattr(kind, "__delete__"):
            return MISSING
        if cls.__dictoffset__ and name in vars(owner):
            return vars(owner)[name]
    if kind is staticmethod:
        return found.__func__
    if kind is classmethod and issubclass(type(found.__func__), FunctionType | Inlinable):
        return MethodType(found.__func__, owner if cls is type else cls)
    if kind is FunctionType or issubclass(kind, Inlinable):
        return found if cls is type else MethodType(found, owner)
    return MISSING if hasattr(kind, "__get__") else found


@dataclass(slots=True, eq=False)
class Guard:
    """Holds while `probe` gives `expected` for the source's value.

    `words(value)` completes a sentence about it. `aspect` is "value", "form", "extent", "access",
    "order", "overlap" or "relation". `sample` keeps a constant alive, and is otherwise None.
    """

    source: Source
    aspect: str
    probe: Callable[[Any], Any]
    expected: Any
    words: Callable[[Any], str]
    claim: str
    sample: Any = None

    def holds(self, args: Sequence[Any]) -> bool:
        return bool(self.probe(self.source.fetch(args)) == self.expected)

    def change(self, args: Sequence[Any]) -> str:
        now = self.words(self.source.fetch(args))
        return f"`{self.source.name}` was {self.claim}, and is now {now}"


def value_key(value: Any) -> Any:
    """Equal for constants of one type and value: 1, 1.0 and True differ, as do 0.0 and -0.0."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(value_key, value))
    if kind in COMPLEX_PARTS or (kind in TYPES and TYPES[kind].is_float):
        return kind, struct.pack("dd", value.real, value.imag)
    if kind in TYPES or kind in (str, bytes):
        return kind, value
    return id(value)


def shown(value: Any) -> str:
    if value is MISSING or value is Unset:
        return "undefined"
    if type(value) is CodeType:
        return f"the code of `{value.co_qualname}` at line {value.co_firstlineno}"
    if type(value) is ModuleType:
        return f"the module `{value.__name__}`"
    if type(value) is FunctionType:
        return f"the function `{value.__qualname__}` at line {value.__code__.co_firstlineno}"
    if callable(value) and isinstance(getattr(value, "__name__", None), str):
        return f"the {'class' if isinstance(value, type) else 'function'} `{value.__name__}`"
    if type(value) in (*TYPES, *COMPLEX_PARTS, str, bytes, type(None)) or isinstance(
        value, np.dtype
    ):
        text = repr(value) if fits(value) or type(value) is not int else "a very large int"
    elif type(value) is tuple:
        text = f"({', '.join(map(shown, value[:_LONGEST_TEXT]))})"
    else:
        return form_words(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."


def layout(array: Any) -> str:
    if array.flags.aligned and array.flags.c_contiguous:
        return "C-contiguous"
    whole = array.itemsize and all(stride % array.itemsize == 0 for stride in array.strides)
    return "strided" if whole and array.flags.aligned else "packed"


def axis_order(array: Any) -> tuple[int, ...] | None:
    """The axes from the longest stride down. None if the strides leave that in doubt."""
    steps = [abs(step) for step, n in zip(array.strides, array.shape, strict=True) if n > 1]
    if 0 in steps or len(set(steps)) < len(steps):
        return None
    return tuple(sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])))


def form(value: Any) -> Any:
    """All that decides how capture takes a value that is not a constant."""
    kind = type(value)
    if kind is np.ndarray:
        return kind, value.dtype.type, value.dtype.isnative, value.ndim, layout(value)
    if kind is np.uint64:
        return kind, has_top_bit(value)
    return kind, len(value) if kind is tuple else kind is int and fits(value)


def has_top_bit(value: object) -> bool:
    """A kernel takes no integer above those of an int64, so this one must be passed as signed."""
    return type(value) is np.uint64 and int(value) >= 1 << 63


def form_words(value: object) -> str:
    if type(value) is np.ndarray:
        return f"a {layout(value)} {value.dtype} array of rank {value.ndim}"
    if type(value) is tuple:
        return f"a tuple of {len(value)}"
    if value is MISSING or value is Unset:
        return "undefined"
    large = " and over 64 bits" * (type(value) is int and not fits(value))
    return f"of type {kind_name(type(value))}{large}{' and at least 2**63' * has_top_bit(value)}"


def _guard(
    aspect: str,
    probe: Callable[[Any], Any],
    words: Callable[[Any], str],
    source: Source,
    value: object,
) -> Guard:
    sample = value if aspect == "value" else None
    return Guard(source, aspect, probe, probe(value), words, words(value), sample)


same_value = partial(_guard, "value", value_key, shown)
same_form = partial(_guard, "form", form, form_words)
same_access = partial(
    _guard,
    "access",
    lambda array: array.flags.writeable,
    lambda array: "writable" if array.flags.writeable else "read-only",
)
same_order = partial(_guard, "order", axis_order, lambda x: f"in the axis order {axis_order(x)}")


def loosened(guard: Guard) -> Guard:
    """For an argument that is a string, a guard on its type alone."""
    if guard.source.static or type(guard.sample) not in (str, bytes):
        return guard
    return same_form(guard.source, guard.sample)


def same_shape(source: Source, array: object, pattern: Sequence[int | str]) -> Guard:
    """`pattern` has a name for each extent that may change."""
    axes = [axis for axis, extent in enumerate(pattern) if type(extent) is int]
    claim = f"of shape ({', '.join(map(str, pattern))}{',' * (len(pattern) == 1)})"

    def probe(value: Any) -> list[int]:
        return [value.shape[axis] for axis in axes]

    return Guard(source, "extent", probe, probe(array), lambda a: f"of shape {a.shape}", claim)


def relation(
    left: Source, right: Source, test: Callable[[Any, Any], bool], symbol: str, args: Sequence[Any]
) -> Guard:
    def fetch(args: Sequence[Any]) -> bool:
        return test(left.fetch(args), right.fetch(args))

    source = Source(f"{left.name} {symbol} {right.name}", (left.key, symbol, right.key), fetch)
    return _guard("relation", bool, str, source, fetch(args))
