"""Scalar arithmetic with all its corners defined, so that the back ends need not decide them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.numbers.convert import holds
from ...ir.site import Place
from ...ir.types import BOOL, FLOAT32, FLOAT64, INT32, INT64, PrimType
from ..core import builders
from ..core import nodes as core
from ..core.builders import binary, cast, choose, constant
from ..core.nodes import COMPARISONS, Const, Expr
from ..errors import failure
from . import narrow
from .context import BFLOAT16, BYTE, FLOAT16, Context, carrier


def by_lane(function: Callable[..., object], values: Sequence[Any], at: Place) -> Any:
    """Apply a function of scalars to each lane of vectors. A scalar goes to every lane."""
    lanes = 0
    for value in values:
        if type(value) is tuple and lanes in (0, len(value)):
            lanes = len(value)
        elif not isinstance(value, Expr):
            raise error("bad-operand", "expected numbers, or vectors of one length", at=at)
    if not lanes:
        return function(*values)
    columns = [value if type(value) is tuple else (value,) * lanes for value in values]
    return tuple(map(function, *columns))


def rounded(term: Expr, ty: PrimType) -> Expr:
    """The result of an operation in `ty`. Like TVM, bfloat16 arithmetic keeps float32's digits."""
    if ty in narrow.CARRIERS:
        return narrow.rounded(term, ty)
    return cast(cast(term, ty), FLOAT32) if ty is FLOAT16 else term


def convert(term: Expr, ty: PrimType) -> Expr:
    """A cast to `ty`, giving a value of its carrier."""
    if ty in narrow.CARRIERS:
        return narrow.rounded(term if ty.is_float else convert(term, INT32), ty)
    if ty is FLOAT16 or ty is BFLOAT16:
        wide = term if term.ty.is_float else cast(term, FLOAT64)
        return cast(cast(wide if ty is FLOAT16 else cast(wide, FLOAT32), ty), FLOAT32)
    if term.ty.is_float and ty.is_integer and ty.bits < 64:
        # Out of range, C leaves the result open. TVM and NumPy wrap what a wider integer holds.
        term = cast(term, INT32 if holds(INT32, ty) else INT64)
    return cast(term, ty)


def combine(context: Context, op: str, ty: PrimType, at: Place, a: Expr, b: Expr) -> Expr:
    """A binary operator on two values of type `ty`."""
    if a.ty is not b.ty or a.ty is not carrier(ty):
        raise error("dtype-mismatch", f"cannot combine {a.ty} with {b.ty} as {ty}", at=at)
    if ty.is_float:
        return binary(op, a, b) if op in COMPARISONS else rounded(_real(context, op, at, a, b), ty)
    if ty in narrow.CARRIERS:
        result = combine(context, op, carrier(ty), at, a, b)
        return result if op in COMPARISONS else narrow.rounded(result, ty)
    if ty is BOOL and op not in ("and", "or", "xor"):
        result = combine(context, op, BYTE, at, cast(a, BYTE), cast(b, BYTE))
        return result if op in COMPARISONS else cast(binary("and", result, constant(1, BYTE)), ty)
    if op in builders.DIVISIONS and not (type(b) is Const and b.value):
        b = context.keep(b)
        if context.checks:
            fail = failure(ZeroDivisionError, at, "integer division by zero")
            context.guard(binary("ne", b, constant(0, ty)), "the divisor is not zero", fail, at=at)
    elif op in ("shl", "shr"):
        return _shift(context, op, a, b)
    return binary(op, a, b)


def _real(context: Context, op: str, at: Place, a: Expr, b: Expr) -> Expr:
    if op in core.ARITHMETIC_OPS:
        return binary(op, a, b)
    if op not in ("floordiv", "floormod"):
        raise error("bad-operand", f"this operator needs integers, not {a.ty}", at=at)
    a, b = context.keep(a), context.keep(b)
    quotient = core.apply("floor", a.ty, binary("div", a, b))
    return quotient if op == "floordiv" else binary("sub", a, binary("mul", quotient, b))


def _shift(context: Context, op: str, value: Expr, count: Expr) -> Expr:
    """As in NumPy, a count that is negative or too large shifts every bit out."""
    ty = value.ty
    if type(count) is Const and 0 <= count.value < ty.bits:
        return binary(op, value, count)
    value, count = context.keep(value), context.keep(count)
    last, zero = constant(ty.bits - 1, ty), constant(0, ty)
    fits = choose(binary("le", zero, count), binary("le", count, last), builders.FALSE)
    emptied = binary(op, value, last) if op == "shr" and ty.kind == "int" else zero
    return choose(fits, binary(op, value, count), emptied)
