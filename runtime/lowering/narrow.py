"""Floats and integers of under 16 and 8 bits, which the core does not have.

Each is kept in a byte, as ml_dtypes keeps it, and computed as a float32, an int8 or a uint8.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.types import FLOAT32, FLOAT64, INT32, INT64, NARROW_FLOATS, PrimType, prim_type
from ..core.builders import binary, bitcast, cast, choose, constant
from ..core.nodes import Expr, apply

_BYTE = prim_type("uint8")
CARRIERS = {
    **{prim_type(name): FLOAT32 for name in NARROW_FLOATS},
    **{
        prim_type(f"{kind}{bits}"): prim_type(f"{kind}8")
        for kind in ("int", "uint")
        for bits in (2, 4)
    },
}
_POWERS = prim_type("float8_e8m0fnu")
"""This type has only an exponent: no sign, no fraction and no zero."""


class _Format(NamedTuple):
    """`beyond` is what a number above `largest` becomes. A format may lack NaN and infinity."""

    fraction_bits: int
    least_exponent: int
    largest: float
    beyond: float
    nan: int | None
    sign: int

    @property
    def scale(self) -> float:
        """The ratio to the float32 that has the same bits of exponent and fraction."""
        return 2.0 ** (126 + self.least_exponent)

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction_bits)


@cache
def _format(ty: PrimType) -> _Format:
    import ml_dtypes
    import numpy as np

    dtype = numpy_dtype(ty)
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    beyond, nan = np.array([math.inf, math.nan], np.float32).astype(dtype)
    code = int(np.array(nan).view(np.uint8)) if math.isnan(nan) else None
    return _Format(
        int(info.nmant), int(info.minexp), float(info.max), float(beyond), code, 1 << ty.bits - 1
    )


def _int(value: int) -> Expr:
    return constant(value, INT32)


def _magnitude(term: Expr) -> Expr:
    return apply("fabs", term.ty, term)


def nearest(value: float, ty: PrimType) -> float:
    return float(numpy_dtype(ty).type(value)) if ty.is_float else value


def stored_type(ty: PrimType) -> PrimType:
    return _BYTE if ty in CARRIERS else ty


def rounded(term: Expr, ty: PrimType) -> Expr:
    """The value of `ty` nearest to a float, or an integer wrapped to it."""
    if not ty.is_float:
        return decoded(cast(term, _BYTE), ty)
    term = cast(term, FLOAT32)
    if ty is _POWERS:
        power = binary("shr", binary("add", bitcast(term, INT32), _int(1 << 22)), _int(23))
        valid = binary("lt", constant(0, FLOAT32), term)
        return decoded(cast(choose(valid, power, _int(255), "select"), _BYTE), ty)
    form, size = _format(ty), _magnitude(cast(term, FLOAT64))
    # Adding a number whose last bit is worth the type's own last bit rounds the rest away.
    power = binary("and", bitcast(size, INT64), constant(0x7FF << 52))
    power = binary("max", power, constant(1023 + form.least_exponent << 52))
    power = binary("min", power, constant(1023 + 128 << 52))
    large = bitcast(binary("add", power, constant(52 - form.fraction_bits << 52)), FLOAT64)
    near = cast(binary("sub", binary("add", size, large), large), FLOAT32)
    largest = constant(form.largest, FLOAT32)
    if form.nan is None:
        near = choose(binary("eq", term, term), binary("min", near, largest), constant(0, FLOAT32))
    else:
        near = choose(binary("lt", largest, near), constant(form.beyond, FLOAT32), near, "select")
    signed = apply("copysign", FLOAT32, near, term)
    # Where NaN has the code of negative zero, there is only one zero.
    return binary("add", signed, constant(0, FLOAT32)) if form.nan == form.sign else signed


def encoded(term: Expr, ty: PrimType) -> Expr:
    """The byte for a value that `ty` holds exactly."""
    if not ty.is_float:
        return binary("and", cast(term, _BYTE), constant((1 << ty.bits) - 1, _BYTE))
    if ty is _POWERS:
        return cast(binary("shr", bitcast(term, INT32), _int(23)), _BYTE)
    form, size = _format(ty), _magnitude(term)
    scaled = binary("mul", size, constant(1 / form.scale, FLOAT32))
    code = binary("shr", bitcast(scaled, INT32), _int(23 - form.fraction_bits))
    if math.isinf(form.beyond):
        code = binary("min", code, _int(form.infinity))
    sign = binary("and", binary("shr", bitcast(term, INT32), _int(31)), _int(form.sign))
    code = binary("or", code, sign)
    if form.nan is not None:
        code = choose(binary("eq", term, term), code, _int(form.nan), "select")
    return cast(code, _BYTE)


def decoded(byte: Expr, ty: PrimType) -> Expr:
    if not ty.is_float:
        wide = CARRIERS[ty]
        spare = constant(8 - ty.bits, wide)
        return binary("shr", binary("shl", cast(byte, wide), spare), spare)
    code, nan = cast(byte, INT32), constant(math.nan, FLOAT32)
    if ty is _POWERS:
        value = bitcast(binary("max", binary("shl", code, _int(23)), _int(1 << 22)), FLOAT32)
        return choose(binary("eq", code, _int(255)), nan, value, "select")
    form = _format(ty)
    size = binary("and", code, _int(form.sign - 1))
    value = bitcast(binary("shl", size, _int(23 - form.fraction_bits)), FLOAT32)
    value = binary("mul", value, constant(form.scale, FLOAT32))
    if math.isinf(form.beyond):
        special = choose(binary("eq", size, _int(form.infinity)), constant(math.inf, FLOAT32), nan)
        value = choose(binary("lt", size, _int(form.infinity)), value, special, "select")
    elif form.nan is not None:
        is_nan = binary("eq", code if form.nan == form.sign else size, _int(form.nan))
        value = choose(is_nan, nan, value, "select")
    sign = binary("shl", binary("and", code, _int(form.sign)), _int(32 - ty.bits))
    return bitcast(binary("or", bitcast(value, INT32), sign), FLOAT32)
