"""Mathematical functions. As in TVM, a `dtype=` that the operands imply is accepted and unused."""

from __future__ import annotations

import builtins
import math
from typing import Any

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.expr import Expr, FloatImm, IntImm
from ...ir.numbers import arith
from ...ir.numbers.convert import LARGEST_FLOAT, as_prim, cast, const, integer_range, unify
from ...ir.numbers.scalar import And, Not, Select, Sub
from ...ir.tirx import ops
from ...ir.types import BOOL, FLOAT32, PrimType, prim_type

__all__ = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "ceil",
    "ceildiv",
    "clz",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "exp",
    "exp2",
    "exp10",
    "fabs",
    "floor",
    "floordiv",
    "floormod",
    "fma",
    "fmod",
    "hypot",
    "infinity",
    "isfinite",
    "isinf",
    "isnan",
    "ldexp",
    "log",
    "log1p",
    "log2",
    "log10",
    "max",
    "max_value",
    "min",
    "min_value",
    "nearbyint",
    "nextafter",
    "popcount",
    "pow",
    "round",
    "rsqrt",
    "shift_left",
    "shift_right",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
    "truncdiv",
    "truncmod",
]  # fmt: skip


_LARGEST_EXPONENT = 64


def acos(x: Any, *, dtype: object = None) -> Expr:
    """The inverse cosine."""
    return ops.ACOS(x)


def acosh(x: Any, *, dtype: object = None) -> Expr:
    """The inverse hyperbolic cosine."""
    return ops.ACOSH(x)


def asin(x: Any, *, dtype: object = None) -> Expr:
    """The inverse sine."""
    return ops.ASIN(x)


def asinh(x: Any, *, dtype: object = None) -> Expr:
    """The inverse hyperbolic sine."""
    return ops.ASINH(x)


def atan(x: Any, *, dtype: object = None) -> Expr:
    """The inverse tangent."""
    return ops.ATAN(x)


def atanh(x: Any, *, dtype: object = None) -> Expr:
    """The inverse hyperbolic tangent."""
    return ops.ATANH(x)


def cosh(x: Any, *, dtype: object = None) -> Expr:
    """The hyperbolic cosine."""
    return ops.COSH(x)


def sinh(x: Any, *, dtype: object = None) -> Expr:
    """The hyperbolic sine."""
    return ops.SINH(x)


def tanh(x: Any, *, dtype: object = None) -> Expr:
    """The hyperbolic tangent."""
    return ops.TANH(x)


def erf(x: Any, *, dtype: object = None) -> Expr:
    """The error function."""
    return ops.ERF(x)


def exp(x: Any, *, dtype: object = None) -> Expr:
    """`e ** x`."""
    return ops.EXP(x)


def exp2(x: Any, *, dtype: object = None) -> Expr:
    """`2 ** x`."""
    return ops.EXP2(x)


def exp10(x: Any, *, dtype: object = None) -> Expr:
    """`10 ** x`."""
    return ops.EXP10(x)


def log(x: Any, *, dtype: object = None) -> Expr:
    """The natural logarithm."""
    return ops.LOG(x)


def log2(x: Any, *, dtype: object = None) -> Expr:
    """The logarithm to base 2."""
    return ops.LOG2(x)


def log10(x: Any, *, dtype: object = None) -> Expr:
    """The logarithm to base 10."""
    return ops.LOG10(x)


def log1p(x: Any, *, dtype: object = None) -> Expr:
    """`log(1 + x)`, accurate near zero."""
    return ops.LOG1P(x)


def sqrt(x: Any, *, dtype: object = None) -> Expr:
    """The square root."""
    return ops.SQRT(x)


def rsqrt(x: Any, *, dtype: object = None) -> Expr:
    """`1 / sqrt(x)`."""
    return ops.RSQRT(x)


def sigmoid(x: Any, *, dtype: object = None) -> Expr:
    """`1 / (1 + exp(-x))`."""
    return ops.SIGMOID(x)


def popcount(x: Any, *, dtype: object = None) -> Expr:
    """The number of bits that are set."""
    return ops.POPCOUNT(x)


def clz(x: Any, *, dtype: object = None) -> Expr:
    """The number of zero bits before the highest one, as an int32."""
    return ops.CLZ(as_prim(x))


def _angle(x: Any) -> Expr:
    value = as_prim(x)
    if not value.ty.is_float:
        raise _needs("a float", x).help('convert it: `T.Cast("float32", x)`')
    return value


def _needs(kind: str, x: Any) -> DiagnosticError:
    return error("bad-operand", f"expected {kind}, found {as_prim(x).ty}").about(x)


def sin(x: Any, *, dtype: object = None) -> Expr:
    """The sine of an angle in radians."""
    return ops.SIN(_angle(x))


def cos(x: Any, *, dtype: object = None) -> Expr:
    """The cosine of an angle in radians."""
    return ops.COS(_angle(x))


def tan(x: Any, *, dtype: object = None) -> Expr:
    """The tangent of an angle in radians."""
    return ops.TAN(_angle(x))


def _of_float(op: ops.Intrinsic, x: Any) -> Expr:
    """`op`, which leaves an integer as it is. A constant is folded."""
    value = as_prim(x)
    if isinstance(value, FloatImm) and op.meaning is not None:
        return FloatImm(op.meaning(value.value), value.ty)
    return op(value) if value.ty.is_float else value


def floor(x: Any, *, dtype: object = None) -> Expr:
    """Round down."""
    return _of_float(ops.FLOOR, x)


def ceil(x: Any, *, dtype: object = None) -> Expr:
    """Round up."""
    return _of_float(ops.CEIL, x)


def trunc(x: Any, *, dtype: object = None) -> Expr:
    """Round towards zero."""
    return _of_float(ops.TRUNC, x)


def round(x: Any, *, dtype: object = None) -> Expr:
    """Round to the nearest whole number, and a tie to the even one."""
    return _of_float(ops.ROUND, x)


def nearbyint(x: Any, *, dtype: object = None) -> Expr:
    """The same rounding as `round`."""
    return _of_float(ops.NEARBYINT, x)


def abs(x: Any, *, dtype: object = None) -> Expr:
    """The magnitude of an integer or a float."""
    value = as_prim(x)
    if value.ty.kind != "int":
        return _of_float(ops.FABS, value)
    if isinstance(value, IntImm):
        return const(builtins.abs(value.value), value.ty)
    zero = const(0, value.ty)
    return Select(arith.greater_equal(value, zero), value, Sub(zero, value, value.ty), value.ty)


def isnan(x: Any, *, dtype: object = None) -> Expr:
    """Whether `x` is not a number."""
    value = as_prim(x)
    if isinstance(value, FloatImm) or not value.ty.is_float:
        answer = isinstance(value, FloatImm) and math.isnan(value.value)
        return const(answer, BOOL.with_lanes(value.ty.lanes))
    return ops.ISNAN(
        value if value.ty.bits >= 32 else cast(value, FLOAT32.with_lanes(value.ty.lanes))
    )


def _not(value: Expr) -> Expr:
    return const(not value.value, BOOL) if isinstance(value, IntImm) else Not(value, value.ty)


def _both(a: Expr, b: Expr) -> Expr:
    return (b if a.value else a) if isinstance(a, IntImm) else And(a, b, a.ty)


def isinf(x: Any, *, dtype: object = None) -> Expr:
    """Whether `x` is an infinity of either sign."""
    value = as_prim(x)
    if not value.ty.is_float:
        return const(False, BOOL.with_lanes(value.ty.lanes))
    return _both(arith.equal(abs(value), const(math.inf, value.ty)), _not(isnan(value)))


def isfinite(x: Any, *, dtype: object = None) -> Expr:
    """Whether `x` is neither an infinity nor NaN."""
    return _both(_not(isinf(x)), _not(isnan(x)))


def atan2(x1: Any, x2: Any, *, dtype: object = None) -> Expr:
    """The angle of the point `(x2, x1)`."""
    return ops.ATAN2(as_prim(x1), as_prim(x2))


def copysign(x1: Any, x2: Any, *, dtype: object = None) -> Expr:
    """`x1` with the sign of `x2`."""
    return ops.COPYSIGN(as_prim(x1), as_prim(x2))


def hypot(x1: Any, x2: Any, *, dtype: object = None) -> Expr:
    """`sqrt(x1 * x1 + x2 * x2)`."""
    return ops.HYPOT(as_prim(x1), as_prim(x2))


def ldexp(x1: Any, x2: Any, *, dtype: object = None) -> Expr:
    """`x1 * 2 ** x2`."""
    return ops.LDEXP(as_prim(x1), as_prim(x2))


def nextafter(x1: Any, x2: Any, *, dtype: object = None) -> Expr:
    """The float next to `x1` in the direction of `x2`."""
    return ops.NEXTAFTER(as_prim(x1), as_prim(x2))


def fmod(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """The remainder of two floats, with the sign of `x`."""
    return ops.FMOD(as_prim(x), as_prim(y))


def fma(x: Any, y: Any, z: Any, *, dtype: object = None) -> Expr:
    """`x * y + z`, rounded once."""
    return ops.FMA(as_prim(x), as_prim(y), as_prim(z))


def pow(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """`x ** y` for floats."""
    base, exponent = unify(x, y)
    if not base.ty.is_float:
        raise _needs("a float", x).help("`**` raises an integer to a constant power")
    return ops.POW(base, exponent)


def _power(x: Any, y: Any) -> Expr:
    base, exponent = as_prim(x), as_prim(y)
    if base.ty.is_float or exponent.ty.is_float:
        return pow(base, exponent)
    if not isinstance(exponent, IntImm) or not 0 <= exponent.value <= _LARGEST_EXPONENT:
        message = f"the power of an integer must be a constant from 0 to {_LARGEST_EXPONENT}"
        raise error("bad-operand", message).about(y).help("cast to a float; `1 << n` is `2 ** n`")
    result = const(1, base.ty) if exponent.value == 0 else base
    for _ in range(exponent.value - 1):
        result = arith.multiply(result, base)
    return result


def _integers(a: Any, b: Any) -> tuple[Any, Any]:
    for operand in (a, b):
        if as_prim(operand).ty.is_float:
            raise _needs("an integer", operand)
    return a, b


def min(a: Any, b: Any, *, dtype: object = None) -> Expr:
    """The smaller of two values."""
    return arith.minimum(a, b)


def max(a: Any, b: Any, *, dtype: object = None) -> Expr:
    """The larger of two values."""
    return arith.maximum(a, b)


def floordiv(a: Any, b: Any, *, dtype: object = None) -> Expr:
    """`a // b`: rounded down."""
    return arith.floordiv(a, b)


def floormod(a: Any, b: Any, *, dtype: object = None) -> Expr:
    """`a % b`: it has the sign of `b`."""
    return arith.floormod(a, b)


def truncdiv(a: Any, b: Any, *, dtype: object = None) -> Expr:
    """The quotient of integers, rounded towards zero."""
    return arith.divide(*_integers(a, b))


def truncmod(a: Any, b: Any, *, dtype: object = None) -> Expr:
    """The remainder of `truncdiv`, which has the sign of `a`."""
    return arith.truncmod(a, b)


def ceildiv(lhs: Any, rhs: Any, *, dtype: object = None) -> Expr:
    """The quotient, rounded up, of an integer and a positive one."""
    return arith.floordiv(arith.subtract(arith.add(*_integers(lhs, rhs)), 1), rhs)


def bitwise_and(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """`x & y`."""
    return arith.bitwise_and(x, y)


def bitwise_or(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """`x | y`."""
    return arith.bitwise_or(x, y)


def bitwise_xor(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """`x ^ y`."""
    return arith.bitwise_xor(x, y)


def shift_left(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """`x << y`."""
    return arith.shift_left(x, y)


def shift_right(x: Any, y: Any, *, dtype: object = None) -> Expr:
    """`x >> y`."""
    return arith.shift_right(x, y)


def bitwise_not(x: Any, *, dtype: object = None) -> Expr:
    """`~x`."""
    return arith.bitwise_not(x)


def _limits(dtype: Any) -> tuple[float, float, PrimType]:
    ty = prim_type(dtype)
    if not ty.is_float:
        return *integer_range(ty.element), ty
    name = ty.element.dtype
    return 0 if name.endswith(("fnuz", "fnu")) else -LARGEST_FLOAT[name], LARGEST_FLOAT[name], ty


def min_value(dtype: Any) -> Expr:
    """The lowest finite value of a dtype."""
    lowest, _, ty = _limits(dtype)
    return const(lowest, ty)


def max_value(dtype: Any) -> Expr:
    """The highest finite value of a dtype."""
    _, highest, ty = _limits(dtype)
    return const(highest, ty)


def infinity(dtype: Any) -> Expr:
    """Positive infinity."""
    ty = prim_type(dtype)
    if not ty.is_float:
        raise error("bad-operand", f"{ty} has no infinity").about(dtype).help("use `T.max_value`")
    return const(math.inf, ty)


fabs = abs
PrimType.operators.update({"abs": abs, "**": _power})
