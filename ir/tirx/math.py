"""The mathematical functions of `T.`, each with the declaration of its operator if it has one.

As in TVM, a `dtype=` that the operands imply is accepted and unused.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import Any, TypeVar

from ..display.diagnostics import DiagnosticError, error
from ..expr import Expr, FloatImm, IntImm
from ..numbers import arith
from ..numbers.convert import LARGEST_FLOAT, as_prim, cast, const, integer_range, unify
from ..numbers.ieee import C_FUNCTIONS
from ..numbers.scalar import NE, And, Mod, Not, Select, Sub
from ..types import BOOL, FLOAT32, FLOAT64, INT32, PrimType, prim_type
from .ops import Intrinsic, Meaning, Operands, ResultRule, type_of

# fmt: off
__all__ = [
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and", "bitwise_not",
    "bitwise_or", "bitwise_xor", "ceil", "ceildiv", "clz", "copysign", "cos", "cosh", "erf", "exp",
    "exp2", "exp10", "fabs", "floor", "floordiv", "floormod", "fma", "fmod", "hypot", "infinity",
    "isfinite", "isinf", "isnan", "ldexp", "log", "log1p", "log2", "log10", "max", "max_value",
    "min", "min_value", "nearbyint", "nextafter", "popcount", "pow", "round", "rsqrt", "shift_left",
    "shift_right", "sigmoid", "sin", "sinh", "sqrt", "tan", "tanh", "trunc", "truncdiv", "truncmod",
]
# fmt: on

_LARGEST_EXPONENT = 64
_Function = TypeVar("_Function", bound=Callable[..., Expr])
OPERATORS: dict[Callable[..., Expr], Intrinsic] = {}
"""The operator that each function declares."""


def _operator(
    meaning: Meaning, space: str = "tirx", result: PrimType | ResultRule | None = None, **more: Any
) -> Callable[[_Function], _Function]:
    """Declare a pure operator with the name and the operands of the function below.

    Its result has the first operand's type unless `result` says otherwise.
    """

    def declare(function: _Function) -> _Function:
        code, rule = function.__code__, result or type_of(0)
        name, operands = f"{space}.{code.co_name}", " ".join(code.co_varnames[: code.co_argcount])
        more.setdefault("widens", True)
        OPERATORS[function] = Intrinsic(name, operands, rule, "pure", meaning=meaning, **more)
        return function

    return declare


def _call(function: Callable[..., Expr], *operands: object) -> Expr:
    """A call of the operator that `function` declares."""
    op = OPERATORS[function]
    return op(*operands) if len(operands) == 1 else op(*map(as_prim, operands))


def _is_float(operands: Operands) -> bool:
    ty = operands[0].ty
    return isinstance(ty, PrimType) and ty.is_float


def _is_unknown_float(operands: Operands) -> bool:
    return _is_float(operands) and not isinstance(operands[0], FloatImm)


@_operator("acos")
def acos(x: object, *, dtype: object = None) -> Expr:
    """The inverse cosine."""
    return _call(acos, x)


@_operator("acosh")
def acosh(x: object, *, dtype: object = None) -> Expr:
    """The inverse hyperbolic cosine."""
    return _call(acosh, x)


@_operator("asin")
def asin(x: object, *, dtype: object = None) -> Expr:
    """The inverse sine."""
    return _call(asin, x)


@_operator("asinh")
def asinh(x: object, *, dtype: object = None) -> Expr:
    """The inverse hyperbolic sine."""
    return _call(asinh, x)


@_operator("atan")
def atan(x: object, *, dtype: object = None) -> Expr:
    """The inverse tangent."""
    return _call(atan, x)


@_operator("atanh")
def atanh(x: object, *, dtype: object = None) -> Expr:
    """The inverse hyperbolic tangent."""
    return _call(atanh, x)


@_operator("cosh")
def cosh(x: object, *, dtype: object = None) -> Expr:
    """The hyperbolic cosine."""
    return _call(cosh, x)


@_operator("sinh")
def sinh(x: object, *, dtype: object = None) -> Expr:
    """The hyperbolic sine."""
    return _call(sinh, x)


@_operator("tanh")
def tanh(x: object, *, dtype: object = None) -> Expr:
    """The hyperbolic tangent."""
    return _call(tanh, x)


@_operator("erf")
def erf(x: object, *, dtype: object = None) -> Expr:
    """The error function."""
    return _call(erf, x)


@_operator("exp")
def exp(x: object, *, dtype: object = None) -> Expr:
    """`e ** x`."""
    return _call(exp, x)


@_operator("exp2")
def exp2(x: object, *, dtype: object = None) -> Expr:
    """`2 ** x`."""
    return _call(exp2, x)


@_operator("exp10")
def exp10(x: object, *, dtype: object = None) -> Expr:
    """`10 ** x`."""
    return _call(exp10, x)


@_operator("log")
def log(x: object, *, dtype: object = None) -> Expr:
    """The natural logarithm."""
    return _call(log, x)


@_operator("log2", "prim")
def log2(x: object, *, dtype: object = None) -> Expr:
    """The logarithm to base 2."""
    return _call(log2, x)


@_operator("log10")
def log10(x: object, *, dtype: object = None) -> Expr:
    """The logarithm to base 10."""
    return _call(log10, x)


@_operator("log1p")
def log1p(x: object, *, dtype: object = None) -> Expr:
    """`log(1 + x)`, accurate near zero."""
    return _call(log1p, x)


@_operator("sqrt")
def sqrt(x: object, *, dtype: object = None) -> Expr:
    """The square root."""
    return _call(sqrt, x)


@_operator(lambda x: 1 / sqrt(x))
def rsqrt(x: object, *, dtype: object = None) -> Expr:
    """`1 / sqrt(x)`."""
    return _call(rsqrt, x)


@_operator(lambda x: 1 / (1 + exp(0 - x)))
def sigmoid(x: object, *, dtype: object = None) -> Expr:
    """`1 / (1 + exp(-x))`."""
    return _call(sigmoid, x)


def _integer_itself(ty: PrimType) -> PrimType:
    if not ty.is_integer:
        raise error("bad-operand", f"counting bits needs an integer, not {ty}")
    return ty


@_operator("popcount", works_in=_integer_itself, widens=False)
def popcount(x: object, *, dtype: object = None) -> Expr:
    """The number of bits that are set."""
    return _call(popcount, x)


@_operator("clz", "prim", INT32, works_in=_integer_itself, widens=False)
def clz(x: object, *, dtype: object = None) -> Expr:
    """The number of zero bits before the highest one, as an int32."""
    return _call(clz, as_prim(x))


def _angle(x: object) -> Expr:
    value = as_prim(x)
    if not value.ty.is_float:
        raise _needs("a float", x).help('convert it: `T.Cast("float32", x)`')
    return value


def _needs(kind: str, x: object) -> DiagnosticError:
    return error("bad-operand", f"expected {kind}, found {as_prim(x).ty}").about(x)


@_operator("sin", builds=_is_float)
def sin(x: object, *, dtype: object = None) -> Expr:
    """The sine of an angle in radians."""
    return _call(sin, _angle(x))


@_operator("cos", builds=_is_float)
def cos(x: object, *, dtype: object = None) -> Expr:
    """The cosine of an angle in radians."""
    return _call(cos, _angle(x))


@_operator("tan", builds=_is_float)
def tan(x: object, *, dtype: object = None) -> Expr:
    """The tangent of an angle in radians."""
    return _call(tan, _angle(x))


def _of_float(function: Callable[..., Expr], x: object) -> Expr:
    """Like `_call`, for an operator that leaves an integer as it is. A constant is folded."""
    value, op = as_prim(x), OPERATORS[function]
    if isinstance(value, FloatImm):
        return FloatImm(C_FUNCTIONS[str(op.meaning)](value.value), value.ty)
    return op(value) if value.ty.is_float else value


@_operator("floor", builds=_is_unknown_float)
def floor(x: object, *, dtype: object = None) -> Expr:
    """Round down."""
    return _of_float(floor, x)


@_operator("ceil", "prim", builds=_is_unknown_float)
def ceil(x: object, *, dtype: object = None) -> Expr:
    """Round up."""
    return _of_float(ceil, x)


@_operator("trunc", builds=_is_unknown_float)
def trunc(x: object, *, dtype: object = None) -> Expr:
    """Round towards zero."""
    return _of_float(trunc, x)


@_operator("nearbyint", builds=_is_unknown_float)
def round(x: object, *, dtype: object = None) -> Expr:
    """Round to the nearest whole number, and a tie to the even one."""
    return _of_float(round, x)


@_operator("nearbyint", builds=_is_unknown_float)
def nearbyint(x: object, *, dtype: object = None) -> Expr:
    """The same rounding as `round`."""
    return _of_float(nearbyint, x)


@_operator("fabs", builds=_is_unknown_float)
def fabs(x: object, *, dtype: object = None) -> Expr:
    """The magnitude of an integer or a float."""
    value = as_prim(x)
    if value.ty.kind != "int":
        return _of_float(fabs, value)
    if isinstance(value, IntImm):
        return const(builtins.abs(value.value), value.ty)
    zero = const(0, value.ty)
    return Select(arith.greater_equal(value, zero), value, Sub(zero, value, value.ty), value.ty)


@_operator(
    lambda x: NE(x, x, BOOL),
    widens=False,
    result=lambda args: BOOL.with_lanes(as_prim(args[0]).ty.lanes),
    builds=lambda args: _is_unknown_float(args) and args[0].ty.bits >= 32,
)
def isnan(x: object, *, dtype: object = None) -> Expr:
    """Whether `x` is not a number."""
    value = as_prim(x)
    if isinstance(value, FloatImm) or not value.ty.is_float:
        answer = isinstance(value, FloatImm) and math.isnan(value.value)
        return const(answer, BOOL.with_lanes(value.ty.lanes))
    return _call(
        isnan, value if value.ty.bits >= 32 else cast(value, FLOAT32.with_lanes(value.ty.lanes))
    )


def _not(value: Expr) -> Expr:
    return const(not value.value, BOOL) if isinstance(value, IntImm) else Not(value, value.ty)


def _both(a: Expr, b: Expr) -> Expr:
    return (b if a.value else a) if isinstance(a, IntImm) else And(a, b, a.ty)


def isinf(x: object, *, dtype: object = None) -> Expr:
    """Whether `x` is an infinity of either sign."""
    value = as_prim(x)
    if not value.ty.is_float:
        return const(False, BOOL.with_lanes(value.ty.lanes))
    return _both(arith.equal(fabs(value), const(math.inf, value.ty)), _not(isnan(value)))


def isfinite(x: object, *, dtype: object = None) -> Expr:
    """Whether `x` is neither an infinity nor NaN."""
    return _both(_not(isinf(x)), _not(isnan(x)))


# Only TVM's passes make these two. The functions above build what they mean.
Intrinsic("tirx.isinf", "x", meaning=isinf, written="")
Intrinsic("tirx.isfinite", "x", meaning=isfinite, written="")


@_operator("atan2")
def atan2(x1: object, x2: object, *, dtype: object = None) -> Expr:
    """The angle of the point `(x2, x1)`."""
    return _call(atan2, x1, x2)


@_operator("copysign")
def copysign(x1: object, x2: object, *, dtype: object = None) -> Expr:
    """`x1` with the sign of `x2`."""
    return _call(copysign, x1, x2)


@_operator("hypot")
def hypot(x1: object, x2: object, *, dtype: object = None) -> Expr:
    """`sqrt(x1 * x1 + x2 * x2)`."""
    return _call(hypot, x1, x2)


def _scaled(x: Expr, power: Expr) -> Expr:
    """In three steps, since `2 ** power` may overflow where the result does not."""
    power = max(min(power, 2200), -2200)
    third = trunc(power / 3)
    return arith.multiply(x * exp2(third) * exp2(third), exp2(power - (third + third)))


@_operator(_scaled, works_in=lambda ty: FLOAT64)
def ldexp(x1: object, x2: object, *, dtype: object = None) -> Expr:
    """`x1 * 2 ** x2`."""
    return _call(ldexp, x1, x2)


def _c_float_itself(ty: PrimType) -> PrimType:
    if ty is not FLOAT32 and ty is not FLOAT64:
        raise error("cannot-run", f"`tirx.nextafter` runs on float32 and float64, not on {ty}")
    return ty


@_operator("nextafter", works_in=_c_float_itself, widens=False)
def nextafter(x1: object, x2: object, *, dtype: object = None) -> Expr:
    """The float next to `x1` in the direction of `x2`."""
    return _call(nextafter, x1, x2)


@_operator(lambda x, y: Mod(x, y, x.ty))
def fmod(x: object, y: object, *, dtype: object = None) -> Expr:
    """The remainder of two floats, with the sign of `x`."""
    return _call(fmod, x, y)


# float16 goes by float64, since rounding to float32 first could land on a tie.
@_operator("fma", works_in=lambda ty: FLOAT32 if ty.dtype in ("float32", "bfloat16") else FLOAT64)
def fma(x: object, y: object, z: object, *, dtype: object = None) -> Expr:
    """`x * y + z`, rounded once."""
    return _call(fma, x, y, z)


@_operator("pow", builds=lambda args: args[0].ty is args[1].ty and str(args[0].ty)[:5] == "float")
def pow(x: object, y: object, *, dtype: object = None) -> Expr:
    """`x ** y` for floats."""
    base, exponent = unify(x, y)
    if not base.ty.is_float:
        raise _needs("a float", x).help("`**` raises an integer to a constant power")
    return _call(pow, base, exponent)


def _power(x: object, y: object) -> Expr:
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


def _integers(a: object, b: object) -> tuple[Any, Any]:
    for operand in (a, b):
        if as_prim(operand).ty.is_float:
            raise _needs("an integer", operand)
    return a, b


def min(a: object, b: object, *, dtype: object = None) -> Expr:
    """The smaller of two values."""
    return arith.minimum(a, b)


def max(a: object, b: object, *, dtype: object = None) -> Expr:
    """The larger of two values."""
    return arith.maximum(a, b)


def floordiv(a: object, b: object, *, dtype: object = None) -> Expr:
    """`a // b`: rounded down."""
    return arith.floordiv(a, b)


def floormod(a: object, b: object, *, dtype: object = None) -> Expr:
    """`a % b`: it has the sign of `b`."""
    return arith.floormod(a, b)


def truncdiv(a: object, b: object, *, dtype: object = None) -> Expr:
    """The quotient of integers, rounded towards zero."""
    return arith.divide(*_integers(a, b))


def truncmod(a: object, b: object, *, dtype: object = None) -> Expr:
    """The remainder of `truncdiv`, which has the sign of `a`."""
    return arith.truncmod(a, b)


def ceildiv(lhs: object, rhs: object, *, dtype: object = None) -> Expr:
    """The quotient, rounded up, of an integer and a positive one."""
    return arith.floordiv(arith.subtract(arith.add(*_integers(lhs, rhs)), 1), rhs)


def bitwise_and(x: object, y: object, *, dtype: object = None) -> Expr:
    """`x & y`."""
    return arith.bitwise_and(x, y)


def bitwise_or(x: object, y: object, *, dtype: object = None) -> Expr:
    """`x | y`."""
    return arith.bitwise_or(x, y)


def bitwise_xor(x: object, y: object, *, dtype: object = None) -> Expr:
    """`x ^ y`."""
    return arith.bitwise_xor(x, y)


def shift_left(x: object, y: object, *, dtype: object = None) -> Expr:
    """`x << y`."""
    return arith.shift_left(x, y)


def shift_right(x: object, y: object, *, dtype: object = None) -> Expr:
    """`x >> y`."""
    return arith.shift_right(x, y)


def bitwise_not(x: object, *, dtype: object = None) -> Expr:
    """`~x`."""
    return arith.bitwise_not(x)


def _limits(dtype: object) -> tuple[float, float, PrimType]:
    ty = prim_type(dtype)
    if not ty.is_float:
        return *integer_range(ty.element), ty
    name = ty.element.dtype
    return 0 if name.endswith(("fnuz", "fnu")) else -LARGEST_FLOAT[name], LARGEST_FLOAT[name], ty


def min_value(dtype: object) -> Expr:
    """The lowest finite value of a dtype."""
    lowest, _, ty = _limits(dtype)
    return const(lowest, ty)


def max_value(dtype: object) -> Expr:
    """The highest finite value of a dtype."""
    _, highest, ty = _limits(dtype)
    return const(highest, ty)


def infinity(dtype: object) -> Expr:
    """Positive infinity."""
    ty = prim_type(dtype)
    if not ty.is_float:
        raise error("bad-operand", f"{ty} has no infinity").about(dtype).help("use `T.max_value`")
    return const(math.inf, ty)


abs = fabs
PrimType.operators.update({"abs": abs, "**": _power})
