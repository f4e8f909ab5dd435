"""What the parser may do by itself during capture: only what gives the same on every call."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any

from ..ir.site import current
from ..parser.capturing import OPERATORS, Policy
from .comparisons import equality, is_member, members
from .expressions import op
from .values import Array, described, is_constant, refusal

_LARGEST_EXPONENT = 4096


class Constants(Policy):
    def operator(self, symbol: str, *operands: Any) -> Any:
        left, right = operands[0], operands[-1]
        if symbol == "[]" and type(left) is tuple:
            bounds = (right.start, right.stop, right.step) if type(right) is slice else right
            if is_constant(bounds):
                return _dialect().fold(lambda: left[right])
        elif type(left) is tuple and type(right) is tuple:
            if symbol in ("+", "not"):
                return OPERATORS[symbol](*operands)
            if symbol in ("==", "!=") and not is_constant(operands):
                return equality(_dialect().b, symbol, left, right)
        if symbol == "in" and type(right) in (tuple, list, set) and not is_constant(operands):
            if is_constant((left, *right)):
                return left in right
            return is_member(_dialect().b, left, members(right))
        if symbol == "[]" and type(left) is type:
            raise refusal("indexing a class")
        for operand in operands:
            if not is_constant(operand):
                raise refusal(f"`{symbol}` on {described(operand)}")
        if symbol in ("**", "<<") and type(right) is int and right > _LARGEST_EXPONENT:
            raise refusal("an int of more than 64 bits")
        return _dialect().fold(lambda: OPERATORS[symbol](*operands))

    def iterate(self, iterable: object) -> Iterable[Any]:
        dialect = _dialect()
        target = dialect.evaluator.syntax
        if isinstance(target, ast.Compare):
            return members(iterable)
        iterable = dialect.b.solid(iterable)
        if type(iterable) in (tuple, list):
            return iterable  # type: ignore[no-any-return]
        names = target.elts if isinstance(target, ast.Tuple | ast.List) else None
        unpacks = names is not None and not any(isinstance(name, ast.Starred) for name in names)
        if not (unpacks and isinstance(iterable, Array) and iterable.shape):
            raise refusal(f"unpacking {described(iterable)}")
        count, extent = len(target.elts), iterable.shape[0]
        dialect.b.check(op("eq", extent, count), "there is a value for each name")
        return [dialect.operator("[]", iterable, position) for position in range(count)]

    def format(self, value: object, conversion: Callable[[Any], str] | None, spec: str) -> str:
        if not is_constant(value):
            raise refusal(f"formatting {described(value)}")
        return super().format(value, conversion, spec)

    def module(self, name: str) -> Any:
        raise refusal("`import`")


def _dialect() -> Any:
    cursor = current()
    return cursor and cursor.builder


CONSTANTS = Constants()
