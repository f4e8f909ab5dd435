"""Keys for the values that a parse depends on. Two that are equal give the same IR."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ..ir.data import Data
from ..ir.equality import structural_equal
from ..ir.hashing import structural_hash
from ..ir.node import Node
from ..ir.site import is_own_module
from .helper_code import outer_names
from .languages import LANGUAGES, Members
from .scope import UNBOUND

CHANGEABLE = object()
"""The key of anything that can change, or can read what changes."""


class SameStructure:
    """A key for types, and tuples of them."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __hash__(self) -> int:
        return structural_hash(self._value)

    def __eq__(self, other: object) -> bool:
        return type(other) is SameStructure and structural_equal(self._value, other._value)


class _Same:
    """A key for one object, which it keeps alive."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Same and other._value is self._value


def key_of(value: Any, open_: tuple[int, ...] = ()) -> Hashable:
    """Tells apart values that Python calls equal but that build different IR, such as 1 and 1.0."""
    kind = type(value)
    if kind in (int, bool, str, bytes, type(None)):
        return kind.__name__, value
    if kind is float:
        return kind.__name__, repr(value)
    if id(value) in open_ or _is_fixed(value):
        return _Same(value)
    if kind is tuple:
        parts = value
    elif kind is FunctionType:
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        try:
            visible = {name: cell.cell_contents for name, cell in cells}
        except ValueError:  # A name of an enclosing function has no value yet.
            return CHANGEABLE
        names = outer_names(value.__code__)
        parts = [visible.get(name, value.__globals__.get(name)) for name in names]
        parts += [value.__defaults__, *(value.__kwdefaults__ or {}).values()]
    elif hasattr(kind, "outer_values"):
        parts = value.outer_values()
    else:
        return CHANGEABLE
    keys = [key_of(part, (*open_, id(value))) for part in parts]
    if any(key is CHANGEABLE for key in keys):
        return CHANGEABLE
    return tuple(keys) if kind is tuple else (_Same(value), *keys)


def _is_fixed(value: object) -> bool:
    """Whether it is part of a language, of IR, or of a library whose names nobody assigns."""
    if value is UNBOUND or isinstance(value, Members | Node | Data | Enum):
        return True
    if isinstance(value, ModuleType | FunctionType | type):
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
    elif isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType) and value.__self__.__name__ == "math"
    else:
        return is_own_module(type(value).__module__) and not hasattr(value, "closure")
    is_language = home != "__main__" and any(home == each for _, each in LANGUAGES.values())
    is_library = home in ("builtins", "functools", "itertools", "math", "operator", "numpy")
    return is_own_module(home) or is_library or (is_language and value is not sys.modules[home])
