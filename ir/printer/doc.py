"""Fragments of a Python expression, whose operands are printed later.

Wherever these functions take a value, it may be a node, a `Doc` or Python data. A string is data,
and so gets quotes: only templates and the names of functions are copied as they are.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from keyword import iskeyword
from typing import Any

ANY, LAMBDA, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND = range(9)
SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM = range(9, 15)
_PRECEDENCE = {
    symbol: level
    for level, symbols in {
        OR: "or",
        AND: "and",
        COMPARISON: "== != < <= > >=",
        BIT_OR: "|",
        BIT_XOR: "^",
        BIT_AND: "&",
        SHIFT: "<< >>",
        SUM: "+ -",
        PRODUCT: "* / // % @",
        POWER: "**",
    }.items()
    for symbol in symbols.split()
}
_OMITTED: Any = object()

Part = str | tuple[Any, int]
"""Text, or a value with the lowest precedence at which it needs no parentheses."""


class Doc:
    """An expression. `node` is set if it stands for a node other than the one being printed."""

    __slots__ = ("node", "parts", "precedence")

    def __init__(self, parts: list[Part], precedence: int = ATOM, node: object = None) -> None:
        self.parts = parts
        self.precedence = precedence
        self.node = node

    def standing_for(self, node: object) -> Doc:
        """The same text, which the map of ranges attributes to `node`."""
        return Doc(self.parts, self.precedence, node)


@cache
def _split(template: str) -> list[str]:
    return template.split("{}")


def code(template: str, *values: Any, precedence: int = ATOM) -> Doc:
    """`template` with a value in place of each `{}`."""
    if not values:
        return Doc([template], precedence)
    first, *texts = _split(template)
    parts: list[Part] = [first]
    for value, text in zip(values, texts, strict=True):
        parts += (value, ATOM if text[:1] in (".", "[") else ANY), text
    return Doc(parts, precedence)


def _listed(opening: str, values: Iterable[Any], closing: str) -> list[Part]:
    parts: list[Part] = [opening]
    for value in values:
        parts += (value, ANY), ", "
    if len(parts) > 1:
        parts.pop()
    parts.append(closing)
    return parts


def commas(values: Iterable[Any]) -> Doc:
    """`a, b, c`, with no brackets."""
    return Doc(_listed("", values, ""))


def unless(value: Any, default: Any) -> Any:
    """`value` as a keyword argument of `call`, which leaves it out if it equals `default`."""
    if value is default:
        return _OMITTED
    plain = isinstance(default, (str, int, float)) and isinstance(value, (str, int, float))
    empty = isinstance(default, (tuple, dict)) and not default and isinstance(value, (tuple, dict))
    return _OMITTED if (plain and value == default) or (empty and not value) else value


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Doc:
    """`function(a, b, key=c)`. `function` is a dotted name, or any other value."""
    for name, value in keywords.items():
        if value is not _OMITTED:
            usable = name.isidentifier() and name.isascii() and not iskeyword(name)
            parts: list[Part] = [f"{name}=", (value, ANY)]
            arguments += (Doc(parts) if usable else code("**{}", {name: value}),)
    if isinstance(function, str):
        return Doc(_listed(f"{function}(", arguments, ")"))
    return Doc([(function, ATOM), *_listed("(", arguments, ")")])


def subscript(base: Any, indices: Iterable[Any]) -> Doc:
    """`base[i, j]`, or `base[()]` if there is no index."""
    parts = _listed("[", indices, "]")
    return Doc([(base, ATOM), *(parts if len(parts) > 2 else ["[()]"])])


def infix(left: Any, symbol: str, right: Any) -> Doc:
    """A binary operator of Python, with the parentheses that keep its operands apart."""
    level = _PRECEDENCE[symbol]
    chains_left = level not in (COMPARISON, POWER)
    return Doc([(left, level + (not chains_left)), f" {symbol} ", (right, level + 1)], level)


def prefix(symbol: str, operand: Any) -> Doc:
    """`not`, `-`, `+` or `~`."""
    level = NOT if symbol == "not" else UNARY
    return Doc(["not " if level == NOT else symbol, (operand, level + 1)], level)


def lambda_(parameters: Iterable[Any], body: Any) -> Doc:
    parts = _listed("lambda ", parameters, ": ")
    return Doc([*(parts if len(parts) > 2 else ["lambda: "]), (body, ANY)], LAMBDA)


def quoted(text: str) -> str:
    """A literal for any string, in double quotes."""
    literal = repr(str(text))
    if literal[0] == '"':
        return literal
    pieces = literal[1:-1].split("\\\\")
    return '"' + "\\\\".join(p.replace("\\'", "'").replace('"', '\\"') for p in pieces) + '"'


def literal(value: Any) -> Doc | None:
    """Python's own spelling of a number, string or container; None for anything else."""
    if isinstance(value, str):
        return Doc([quoted(value)])
    if value is None or value is ... or isinstance(value, (bool, bytes)):
        return Doc(["..." if value is ... else repr(value)])
    if isinstance(value, float) and not math.isfinite(value):
        return Doc([f'float("{float(value)}")'])
    if isinstance(value, (int, float)):
        text = repr(float(value) if isinstance(value, float) else int(value))
        return Doc([text], UNARY if text[0] == "-" else ATOM)
    if isinstance(value, tuple):
        return Doc(_listed("(", value, ",)" if len(value) == 1 else ")"))
    if isinstance(value, list):
        return Doc(_listed("[", value, "]"))
    if isinstance(value, dict):
        return Doc(_listed("{", (code("{}: {}", *item) for item in value.items()), "}"))
    return None
