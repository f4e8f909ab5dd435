"""Converting a number to another type, as Python or NumPy does in each place that it happens."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..ir.numbers.convert import integer_range
from ..ir.types import BOOL, FLOAT64, INT64, PrimType
from ..runtime.core.nodes import Expr
from .builder import Builder
from .expressions import cast, constant, is_nonzero, known, op
from .float_errors import Operation
from .values import (
    NUMPY_KINDS,
    PYTHON_KINDS,
    Number,
    Scalar,
    described,
    is_constant,
    kind_name,
    refusal,
)

FITS = "the integer fits"


def only(value: Number) -> Any:
    """The expression of a number that has one kind."""
    (part,) = value.parts.values()
    return part


def truth(value: object) -> Expr:
    if not isinstance(value, Number):
        if not is_constant(value) and type(value) is not tuple:
            raise refusal(f"the truth of {described(value)}")
        return constant(bool(value), BOOL)
    result = constant(False, BOOL)
    for part in {id(part): part for part in value.parts.values() if part is not None}.values():
        kinds = [kind for kind, other in value.parts.items() if other is part]
        result = op("or", result, op("and", value.is_a(kinds), is_nonzero(part)))
    return result


def narrowed(b: Builder, x: Expr, ty: PrimType) -> Expr:
    """An integer in another integer type, which must have room for it."""
    (low, high), (least, most) = integer_range(ty), integer_range(x.ty)
    if least < low:
        b.check(op("le", low, x), FITS)
    if most > high:
        b.check(op("le", x, high), FITS)
    return cast(x, ty)


def in_range(x: Expr, ty: PrimType) -> Expr:
    """Whether a float64 truncates to a value of the integer type."""
    low, high = integer_range(ty)
    above = op("le", low, x) if low == -(1 << 63) else op("lt", low - 1, x)
    return op("and", above, op("lt", x, high + 1))


def truncated(b: Builder, value: Expr, ty: PrimType = INT64) -> Expr:
    """`int(value)` for a float, in an integer type that must have room for it."""
    x = b.let(cast(value, FLOAT64))
    surely = op("lt", op("fabs", x), 1 << 63) if ty is INT64 else in_range(x, ty)
    b.check(surely, FITS)
    return cast(x, ty, exact=True)


def _rounded(b: Builder, x: Expr, ty: PrimType) -> Expr:
    """A float in another float type. NumPy warns if it has no room there."""
    result = cast(x, ty)
    if ty.bits >= x.ty.bits or known(x) == 0 or 1e-30 < abs(known(x) or 0) < 1e30:
        return result
    return b.watch(Operation(result, (x,), carried=1, may_underflow=True))


def by_value(b: Builder, x: Scalar, ty: PrimType) -> Expr:
    """Convert as NumPy converts a Python number: an integer type must have room for it."""
    if ty.is_float and x.expr.ty.is_float:
        return _rounded(b, x.expr, ty)
    if not ty.is_integer or x.expr.ty is BOOL:
        return cast(cast(x.expr, FLOAT64) if ty.is_float else x.expr, ty)
    return truncated(b, x.expr, ty) if x.expr.ty.is_float else narrowed(b, x.expr, ty)


def converted(b: Builder, x: Scalar, ty: PrimType) -> Expr:
    """As by `np.int8(x)` and its like, and by the promotion of an operand."""
    # For a float that is out of range, the result depends on the processor and on NumPy's build.
    if x.kind in PYTHON_KINDS or x.expr.ty.is_float:
        return by_value(b, x, ty)
    return cast(x.expr, ty)


def _stored(ty: PrimType, b: Builder, x: Scalar) -> Scalar:
    # NumPy checks the range of its own scalars too, but only for the signed types.
    return Scalar(NUMPY_KINDS[ty], (by_value if ty.kind == "int" else converted)(b, x, ty))


def element(b: Builder, value: object, ty: PrimType) -> Expr:
    """As by `array[i] = value`."""
    return only(b.across(partial(_stored, ty), value))  # type: ignore[no-any-return]


def _index(role: str, b: Builder, x: Scalar) -> Scalar:
    if not x.expr.ty.is_integer and not (
        x.kind is bool and role in ("a bound", "a part of a slice")
    ):
        raise refusal(f"`{kind_name(x.kind)}` as {role}")
    if x.kind is np.uint64 and role == "a part of a slice":  # Python clamps these.
        return Scalar(int, cast(op("min", x.expr, (1 << 63) - 1), INT64))
    return Scalar(int, narrowed(b, x.expr, INT64) if x.kind is np.uint64 else cast(x.expr, INT64))


def index(b: Builder, value: object, role: str = "an index") -> Expr:
    """An int64. `role` is "an index", "an extent", "a bound" or "a part of a slice"."""
    if not isinstance(value, Number | int | np.number):
        raise refusal(f"{described(value)} as {role}")
    return only(b.across(partial(_index, role), value))  # type: ignore[no-any-return]
