"""Python's own spelling of numbers, strings and containers."""

from __future__ import annotations

import math
from types import EllipsisType, NoneType
from typing import Any

from .direct import Show, Text, Writer, listed
from .doc import UNARY, Doc

AS_THEY_ARE = frozenset({NoneType, bool, int})
"""The classes whose values an f-string writes as literals."""


def quoted(text: str) -> str:
    """A literal for any string, in double quotes."""
    if type(text) is str and text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    literal = repr(str(text))
    if literal[0] == '"':
        return literal
    pieces = literal[1:-1].split("\\\\")
    return '"' + "\\\\".join(p.replace("\\'", "'").replace('"', '\\"') for p in pieces) + '"'


def _integer(p: Any, value: int, show: Show) -> Text:
    text = repr(int(value))
    return (text, UNARY) if text[0] == "-" else text


def _float(p: Any, value: float, show: Show) -> Text:
    text = repr(float(value))
    if not math.isfinite(value):
        return f'float("{text}")'
    return (text, UNARY) if text[0] == "-" else text


def _tuple(p: Any, value: tuple[Any, ...], show: Show) -> str:
    return f"({listed(p, value, show)}{',' * (len(value) == 1)})"


def _dict(p: Any, value: dict[Any, Any], show: Show) -> str:
    items = []
    for key, item in value.items():
        written = quoted(key) if type(key) is str else show(p, key)
        items.append(f"{written}: {item if type(item) in AS_THEY_ARE else show(p, item)}")
    return "{" + ", ".join(items) + "}"


LITERALS: dict[type, Writer] = {
    str: lambda p, value, show: quoted(value),
    **dict.fromkeys((NoneType, bool, bytes), lambda p, value, show: repr(value)),
    EllipsisType: lambda p, value, show: "...",
    int: _integer,
    float: _float,
    tuple: _tuple,
    list: lambda p, value, show: f"[{listed(p, value, show)}]",
    dict: _dict,
    Doc: lambda p, doc, show: doc,
}
