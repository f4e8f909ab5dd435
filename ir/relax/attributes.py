"""Python values as the attributes of a function or of a call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..convert import python_number
from ..data import NO_ATTRS, Attrs, Data
from ..diagnostics import error
from ..expr import describe
from ..node import Node
from .constants import const

_DEEPEST = 32


def plain_attrs(values: Any, depth: int = 0) -> Attrs:
    if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
        raise error("bad-attribute", "expected a dict whose keys are strings").about(values)
    return Attrs({key: _plain(item, depth) for key, item in values.items()}) if values else NO_ATTRS


def _plain(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, str | bool | Node | Data):
        return value
    if depth > _DEEPEST:
        raise error("too-deep", f"an attribute nests at most {_DEEPEST} deep")
    if isinstance(value, tuple | list):
        return tuple(_plain(item, depth + 1) for item in value)
    if isinstance(value, Mapping):
        return plain_attrs(value, depth + 1)
    if (number := python_number(value)) is not None:
        return number
    if hasattr(value, "__array__"):
        return const(value)
    raise error("bad-attribute", f"an attribute cannot be {describe(value)}").about(value)
