"""Expressions whose width no text states, because they are made of Python's numbers alone.

Such an expression is built in 32 bits, as in TVM. Where it meets a 64-bit value and 32 bits would
have lost something, it is built again in 64.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from ...ir.expr import Call, Expr, FloatImm, IntImm
from ...ir.numbers import scalar
from ...ir.numbers.convert import integer_range
from ...ir.tirx.ops import Intrinsic
from ...ir.traversal import post_order
from ...ir.types import INT32, PrimType

LARGEST_INT32 = integer_range(INT32)[1]
ARITHMETIC = (
    *(scalar.Add, scalar.Sub, scalar.Mul, scalar.Div, scalar.FloorDiv, scalar.FloorMod),
    *(scalar.Min, scalar.Max, scalar.LShift, scalar.RShift),
    *(scalar.BitwiseAnd, scalar.BitwiseOr, scalar.BitwiseXor),
)


def typed_operands(value: object) -> Sequence[Expr]:
    """The operands from which `value` takes its type. There are none if it has one of its own."""
    if isinstance(value, ARITHMETIC):
        return value.a, value.b
    if type(value) is scalar.Select:
        return value.true_value, value.false_value
    if type(value) is Call:
        if value.op is scalar.IF_THEN_ELSE:
            return value.args[1:]
        is_math = isinstance(value.op, Intrinsic) and value.op.widens
        if is_math and all(operand.ty is value.ty for operand in value.args):
            return value.args
    return ()


def with_operands(value: Any, operands: Sequence[Expr], ty: PrimType) -> Expr:
    """`value` with other `typed_operands`, whose type is `ty`."""
    if type(value) is Call:
        return value.replace(args=(*value.args[: -len(operands)], *operands), ty=ty)
    names = ("true_value", "false_value") if type(value) is scalar.Select else ("a", "b")
    return value.replace(**dict(zip(names, operands, strict=True)), ty=ty)  # type: ignore[no-any-return]


def arithmetic_of(value: Expr) -> Iterator[Expr]:
    """`value` and what it takes its type from, each once, operands first."""
    return post_order(value, typed_operands)


def magnitude(value: Expr, operands: Sequence[float]) -> float:
    """A bound on the size of an integer, from the bounds of its `typed_operands`."""
    kind = type(value)
    if isinstance(value, IntImm | FloatImm):
        return abs(value.value)
    if kind is scalar.Mul:
        return operands[0] * operands[1] if all(operands) else 0
    if kind is scalar.LShift:
        return operands[0] * 2.0 ** operands[1] if operands[1] < 64 else inf
    if kind in (scalar.FloorDiv, scalar.RShift):
        return operands[0]
    if kind is scalar.FloorMod:
        return operands[1]
    if kind in (scalar.Add, scalar.Sub, scalar.BitwiseOr, scalar.BitwiseXor):
        return sum(operands)
    return max(operands, default=inf)
