"""Fragments of a Python expression, whose operands are printed later.

Wherever these functions take a value, it may be a node, a `Doc` or Python data. A string is data,
and so gets quotes: only templates and the names of functions are copied as they are.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from keyword import iskeyword
from typing import Any

ANY, LAMBDA, OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND = range(9)
SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM = range(9, 15)
PRECEDENCE = {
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
_PLAIN = (str, int, bool)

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


@lru_cache(1024)
def split(template: str) -> tuple[str, list[tuple[int, str]]]:
    """The text before the first `{}`, and for each the precedence it needs and the text after."""
    first, *texts = template.split("{}")
    return first, [(ATOM if text[:1] in (".", "[") else ANY, text) for text in texts]


def code(template: str, *values: object, precedence: int = ATOM) -> Doc:
    """`template` with a value in place of each `{}`."""
    if not values:
        return Doc([template], precedence)
    first, slots = split(template)
    parts: list[Part] = [first]
    for value, (lowest, text) in zip(values, slots, strict=True):
        parts += (value, lowest), text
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


def unless(value: object, default: object) -> Any:
    """`value` as a keyword argument of `call`, which leaves it out if it equals `default`."""
    if value is default:
        return _OMITTED
    if type(value) is type(default) and type(value) in _PLAIN:
        return _OMITTED if value == default else value
    plain = isinstance(default, (str, int, float)) and isinstance(value, (str, int, float))
    empty = isinstance(default, (tuple, dict)) and not default and isinstance(value, (tuple, dict))
    return _OMITTED if (plain and value == default) or (empty and not value) else value


@lru_cache(1024)
def is_keyword_argument(name: str) -> bool:
    """Whether `name=value` can be written in a call."""
    return name.isidentifier() and name.isascii() and not iskeyword(name)


def call(function: Any, /, *arguments: object, **keywords: object) -> Doc:
    """`function(a, b, key=c)`. `function` is a dotted name, or any other value."""
    parts: list[Part] = [f"{function}("] if isinstance(function, str) else [(function, ATOM), "("]
    opened = len(parts)
    for value in arguments:
        parts += (value, ANY), ", "
    for name, value in keywords.items():
        if value is _OMITTED:
            continue
        if is_keyword_argument(name):
            parts += f"{name}=", (value, ANY), ", "
        else:
            parts += "**", ({name: value}, ANY), ", "
    parts[max(len(parts) - 1, opened) :] = ")"
    return Doc(parts)


def subscript(base: object, indices: Iterable[Any]) -> Doc:
    """`base[i, j]`, or `base[()]` if there is no index."""
    parts = _listed("[", indices, "]")
    return Doc([(base, ATOM), *(parts if len(parts) > 2 else ["[()]"])])


def infix(left: object, symbol: str, right: object) -> Doc:
    """A binary operator of Python, with the parentheses that keep its operands apart."""
    level = PRECEDENCE[symbol]
    chains_left = level not in (COMPARISON, POWER)
    return Doc([(left, level + (not chains_left)), f" {symbol} ", (right, level + 1)], level)


def prefix(symbol: str, operand: object) -> Doc:
    """`not`, `-`, `+` or `~`."""
    level = NOT if symbol == "not" else UNARY
    return Doc(["not " if level == NOT else symbol, (operand, level + 1)], level)


def lambda_(parameters: Iterable[Any], body: object) -> Doc:
    parts = _listed("lambda ", parameters, ": ")
    return Doc([*(parts if len(parts) > 2 else ["lambda: "]), (body, ANY)], LAMBDA)
