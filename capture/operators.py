"""Sends an operator to the rules for its operands."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..parser import NOTHING
from . import comparisons, complexes, iterators
from .arithmetic import binary, unary
from .arrays import products, selection, ufuncs
from .builder import Builder
from .conversions import index, truth
from .expressions import every, op, pick
from .values import Array, Shaped, described, is_complex, number, refusal


def apply(b: Builder, symbol: str, left: object, right: object) -> Any:
    """`right` is `NOTHING` for a unary operator."""
    operands = [left] if right is NOTHING else [left, right]
    if symbol == "not":
        return number(bool, op("not", truth(left)))
    if symbol == "[]":
        return _subscript(b, b.solid(left), right)
    if isinstance(right, comparisons.Member):
        return comparisons.is_member(b, left, [right])
    if symbol == "@":
        return products.matmul(b, left, right)
    if any(isinstance(operand, Shaped) for operand in operands):
        return ufuncs.operator(b, symbol, operands)
    if any(map(is_complex, operands)):
        result = complexes.operator(b, symbol, left, right)
        return result or ufuncs.call(b, ufuncs.OPERATORS[symbol], *operands)
    if right is NOTHING:
        return b.across(partial(unary, symbol), left)
    if symbol in ("==", "!="):
        return comparisons.equality(b, symbol, left, right)
    return b.across(partial(binary, symbol), left, right)


def in_place(b: Builder, symbol: str, left: Array, right: object, is_copy: bool) -> Any:
    """`left += right` and the like. If `left` is a copy that indexing made, it is left as it is."""
    if symbol == "@":
        raise refusal("`@=`")
    return ufuncs.operator(b, symbol, [left, right], left, writes=not is_copy)


def _subscript(b: Builder, owner: object, key: object) -> Any:
    if isinstance(owner, Array):
        return selection.load(b, owner, key)
    if type(owner) is not tuple or not owner:
        raise refusal(f"indexing {described(owner)}")
    given = b.let(index(b, key, "a bound"), "index")
    position = b.let(pick(op("lt", given, 0), op("add", given, len(owner)), given), "index")
    b.check(every(op("le", 0, position), op("lt", position, len(owner))), "the tuple has the index")
    return iterators.member(b, owner, position)
