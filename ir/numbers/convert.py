"""Turning Python numbers into constants, and values of one dtype into another, as TVM does."""

from __future__ import annotations

import math
import operator
from typing import Any

from ..display.diagnostics import DiagnosticError, error
from ..expr import Call, Expr, FloatImm, IntImm, NamedInt, Var, describe
from ..foreign import adopt
from ..listener import listener
from ..types import BOOL, FLOAT32, FLOAT64, INT32, INT64, PrimType, prim_type
from .scalar import VSCALE, Broadcast, Cast, Mul, Ramp

LARGEST_FLOAT = {
    "float64": 1.7976931348623157e308,
    "float32": 3.4028234663852886e38,
    "float16": 65504.0,
    "bfloat16": 3.4028234663852886e38,  # What TVM gives as its `max_value`.
    "float8_e3m4": 31.0,
    "float8_e4m3": 448.0,
    "float8_e4m3b11fnuz": 30.0,
    "float8_e4m3fn": 448.0,
    "float8_e4m3fnuz": 448.0,
    "float8_e5m2": 57344.0,
    "float8_e5m2fnuz": 57344.0,
    "float8_e8m0fnu": 3.4028236692093846e38,
    "float6_e2m3fn": 7.5,
    "float6_e3m2fn": 28.0,
    "float4_e2m1fn": 6.0,
}
_PRECISION = {
    "float64": (53, -1073),
    "float32": (24, -125),
    "float16": (11, -13),
    "bfloat16": (8, -125),
}
"""Binary digits, and the lowest normal exponent as `math.frexp` counts it."""


def integer_range(ty: PrimType) -> tuple[int, int]:
    """The smallest and the largest value of an integer or boolean type."""
    if ty.kind == "int":
        return -(1 << ty.bits - 1), (1 << ty.bits - 1) - 1
    return 0, 1 if ty.kind == "bool" else (1 << ty.bits) - 1


def holds(wide: PrimType, narrow: PrimType) -> bool:
    """Whether every value of `narrow` is one of `wide`."""
    if wide is narrow or narrow.kind == "bool":
        return True
    if wide.is_float:
        if narrow.is_float:
            return wide.bits > narrow.bits and wide.dtype in _PRECISION
        return narrow.bits <= _PRECISION.get(wide.dtype, (0, 0))[0]
    (low, high), (least, most) = integer_range(wide), integer_range(narrow)
    return not narrow.is_float and low <= least and most <= high


def wrap(value: int, ty: PrimType) -> int:
    """`value` after wrapping around in an integer type."""
    low, high = integer_range(ty)
    return value if low <= value <= high else (value - low) % (high - low + 1) + low


def const(value: Any, ty: PrimType) -> Expr:
    """The number `value` as a constant of type `ty`, in which it must fit."""
    if ty.lanes != 1:
        return broadcast(const(value, ty.element), ty.lanes)
    if ty.is_float:
        if abs(value) > LARGEST_FLOAT[ty.dtype] and abs(value) != math.inf:
            raise _does_not_fit(value, ty)
        return FloatImm.unchecked(float(value), ty)
    if ty is BOOL:
        return IntImm(int(bool(value)), ty)
    if type(value) is not int:
        if not math.isfinite(value):
            raise _does_not_fit(value, ty)
        value = int(value)
    if not 0 <= value < 128 or ty.bits < 8:
        low, high = integer_range(ty)
        if not low <= value <= high or not ty.is_integer:
            raise _does_not_fit(value, ty)
    return IntImm.unchecked(value, ty)


def _does_not_fit(value: float, ty: PrimType) -> DiagnosticError:
    shown = "this number" if isinstance(value, int) and value.bit_length() > 200 else repr(value)
    return error("out-of-range", f"{shown} does not fit in {ty}").about(value)


def as_prim(value: Any) -> Expr:
    """`value` as a scalar or vector. Python numbers are int32 or float32 if they fit."""
    kind = type(value)
    if kind is int:
        if -0x80000000 <= value <= 0x7FFFFFFF:
            return IntImm.unchecked(value, INT32)
        return const(value, INT64 if value < 1 << 63 else prim_type("uint64"))
    if isinstance(value, Expr):
        if kind is NamedInt:
            return IntImm(value.value, value.ty)  # type: ignore[attr-defined]
        if type(value.ty) is PrimType:
            return value
    elif kind is bool:
        return IntImm(int(value), BOOL)
    elif kind is float:
        if LARGEST_FLOAT["float32"] < abs(value) < math.inf:
            return FloatImm(value, FLOAT64)
        constant = FloatImm.unchecked(value, FLOAT32)
        listener().on_literal(constant, value)
        return constant
    elif (number := python_number(value)) is not None:
        return as_prim(number)
    elif (adopted := adopt(value, fully=True)) is not value:
        return as_prim(adopted)
    if isinstance(value, Expr) and "number" in value.ty.operators:
        raise value.ty.operators["number"](value)
    problem = error("bad-operand", f"expected a number, found {_found(value)}").about(value)
    if value is None:
        problem.help("a Python function without a `return` gives `None`")
    raise problem


def _found(value: object) -> str:
    return value.ty.operators.kind if isinstance(value, Expr) else describe(value)


def python_number(value: object) -> int | float | None:
    """The plain number for an enum member, a NumPy scalar or the like; None for anything else."""
    if isinstance(value, int):
        return operator.index(value) + 0
    if isinstance(value, float):
        return float(value)
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        item = value.item()
        return item if isinstance(item, int | float) else None
    return None


def as_integer(value: object, role: str = "an index") -> Expr:
    """`value` as an integer expression. `role` says what it is for, in the error."""
    if type(value) is int and 0 <= value <= 0x7FFFFFFF:
        return IntImm.unchecked(value, INT32)
    if (type(value) is IntImm or type(value) is Var) and (value.ty is INT64 or value.ty is INT32):
        return value
    result = as_prim(value)
    if not result.ty.is_integer:
        problem = error("not-an-integer", f"{role} must be an integer, not {result.ty}")
        raise problem.about(value).help("`//` divides integers" if type(value) is float else None)
    return result


def lane_count(lanes: int) -> Expr:
    """The `lanes` field of a `Ramp` or a `Broadcast`."""
    if lanes > 0:
        return IntImm(lanes, INT32)
    return Mul(Call(VSCALE, (), INT32), IntImm(-lanes, INT32), INT32)


def broadcast(value: Expr, lanes: int) -> Expr:
    return Broadcast(value, lane_count(lanes), value.ty.with_lanes(lanes))


def cast(value: Expr, ty: PrimType) -> Expr:
    """`value` in the type `ty`. Constants are converted now, and scalars are broadcast."""
    if value.ty is ty:
        return value
    if value.ty.lanes == ty.lanes == 1:
        if isinstance(value, (IntImm, FloatImm)):
            return const(value.value, ty)
        return Cast.unchecked(value, ty)
    if value.ty.lanes == 1:
        return broadcast(cast(value, ty.element), ty.lanes)
    if value.ty.lanes != ty.lanes:
        raise error("lane-mismatch", f"cannot cast {value.ty} to {ty}").about(value)
    if isinstance(value, Broadcast):
        return Broadcast(cast(value.value, ty.element), value.lanes, ty)
    if isinstance(value, Ramp) and ty.is_integer:
        return Ramp(cast(value.base, ty.element), cast(value.stride, ty.element), value.lanes, ty)
    return Cast(value, ty)


def promote(value: Expr, ty: PrimType) -> Expr:
    """`cast`, where the text only implies it. A literal that meets 64 bits keeps its digits."""
    if value.ty is ty:
        return value
    if type(value) is FloatImm and (exact := listener().exact_value(value)) is not None:
        return const(exact if ty.element is FLOAT64 else value.value, ty)
    converted = cast(value, ty)
    if type(converted) is Cast:
        converted = listener().on_promoted(converted)
    elif type(value) is IntImm and ty is FLOAT32:
        listener().on_literal(converted, value.value)
    return converted


def is_exact(value: float, ty: PrimType) -> bool:
    """Whether the float type `ty` holds `value` with no rounding, short of its subnormals."""
    fraction, exponent = math.frexp(value)
    if not math.isfinite(value) or not value:
        return True
    digits, lowest = _PRECISION.get(ty.element.dtype, (1, 0))
    return math.ldexp(fraction, digits).is_integer() and exponent >= lowest


def _float_rank(ty: PrimType) -> tuple[int, int]:
    """IEEE formats win over bfloat16, which wins over the narrow formats."""
    standard = ty.dtype in ("float16", "float32", "float64")
    return (2 if standard else ty.is_float), ty.bits


def common_type(a: PrimType, b: PrimType) -> PrimType:
    """The type in which TVM combines values of two types."""
    if a.lanes != b.lanes and 1 not in (a.lanes, b.lanes):
        raise error("lane-mismatch", f"cannot combine {a} with {b}")
    if "void" in (a.kind, b.kind):
        raise error("bad-operand", "a call that returns nothing is used as a value")
    left, right = a.element, b.element
    if left.is_float or right.is_float:
        winner = max(right, left, key=_float_rank)
    else:
        winner = max(left, right, key=lambda ty: (ty.is_integer, ty.bits, ty.kind == "uint"))
    return winner.with_lanes(a.lanes if b.lanes == 1 else b.lanes)


def _may_be_below_zero(value: Expr) -> bool:
    if value.ty.kind != "int" or isinstance(value, IntImm):
        return value.ty.kind == "int" and int(value) < 0
    return type(value) is not Var or listener().may_be_negative(value)


def _with_own_width(value: object, other: Any) -> Expr:
    """Beside an element of an array, a NumPy integer has its own width. As a size, it has not."""
    is_wide = not isinstance(value, Expr) and getattr(value, "dtype", None) == "int64"
    if is_wide and hasattr(other, "indices") and other.ty.is_integer:
        return const(python_number(value), INT64)
    return as_prim(value)


def unify(a: object, b: object) -> tuple[Expr, Expr]:
    """Two operands, converted to their common type."""
    if isinstance(a, Expr) and type(a) is not NamedInt:  # Shortcuts for the commonest operands.
        ty = a.ty
        if type(b) is int:
            if (ty is INT32 or ty is INT64) and -0x80000000 <= b <= 0x7FFFFFFF:
                return a, IntImm.unchecked(b, ty)
        elif (
            isinstance(b, Expr) and b.ty is ty and type(ty) is PrimType and type(b) is not NamedInt
        ):
            return a, b
    a, b = _with_own_width(a, b), _with_own_width(b, a)
    if a.ty is b.ty:
        return a, b
    ty = common_type(a.ty, b.ty)
    if ty.kind == "uint" and ty.bits < 32 and (_may_be_below_zero(a) or _may_be_below_zero(b)):
        ty = prim_type(f"int{16 if ty.bits <= 8 else 32}").with_lanes(ty.lanes)  # The sign stays.
    return promote(a, ty), promote(b, ty)
