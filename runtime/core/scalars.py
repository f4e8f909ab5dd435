"""The core's operators on Python numbers, for folding constants and for the Python back end."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from ...ir.numbers.ieee import fma
from ...ir.types import PrimType

_FORMATS = {
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "bool": "?",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}
STRUCTS = {name: struct.Struct(f"={code}") for name, code in _FORMATS.items()}
"""How each type but bfloat16 is laid out in memory."""


def _rounder(name: str) -> Callable[[float], float]:
    pack, unpack = STRUCTS[name].pack, STRUCTS[name].unpack

    def rounded(value: float) -> float:
        try:
            return unpack(pack(value))[0]  # type: ignore[no-any-return]
        except OverflowError:
            return math.copysign(math.inf, value)

    return rounded


to_float16 = _rounder("float16")
to_float32 = _rounder("float32")


def bfloat16_bits(value: float) -> int:
    """Rounds to float32 and then to the nearest even bfloat16, as ml_dtypes and TVM do."""
    bits: int = STRUCTS["uint32"].unpack(STRUCTS["float32"].pack(to_float32(value)))[0]
    return bits >> 16 | 0x40 if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


def bfloat16_value(bits: int) -> float:
    return STRUCTS["float32"].unpack(STRUCTS["uint32"].pack(bits << 16))[0]  # type: ignore[no-any-return]


def to_bfloat16(value: float) -> float:
    return bfloat16_value(bfloat16_bits(value))


ROUNDERS = {"float16": to_float16, "bfloat16": to_bfloat16, "float32": to_float32}


def round_to(value: float, ty: PrimType) -> float:
    return ROUNDERS.get(ty.dtype, float)(value)


def integer_to_float32(value: int) -> float:
    """Rounds once. Going through a float64 would round a 64-bit integer twice."""
    spare = value.bit_length() - 53
    if spare > 0 and value & (1 << spare) - 1:
        value = (value >> spare | 1) << spare
    return to_float32(float(value))


def saturate(value: float, low: int, high: int) -> int:
    return int(value) if low < value < high else low if value <= low else high if value > 0 else 0


def bitcast(value: Any, source: str, target: str) -> Any:
    if source == "bfloat16":
        value, source = bfloat16_bits(value), "uint16"
    raw = STRUCTS[source].pack(value)
    if target == "bfloat16":
        return bfloat16_value(STRUCTS["uint16"].unpack(raw)[0])
    return STRUCTS[target].unpack(raw)[0]


def truncated_quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def truncated_remainder(a: int, b: int) -> int:
    return a - b * truncated_quotient(a, b)


def float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _total(function: Callable[..., float], twin: str) -> Callable[..., float]:
    """Where `math` raises, C gives an infinity or a NaN, and so does NumPy's `twin`."""

    def total(*values: float) -> float:
        try:
            return function(*values)
        except (OverflowError, ValueError):
            import numpy as np

            with np.errstate(all="ignore"):
                return float(getattr(np, twin)(*values))

    return total


def _integral(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(function(x), x) if -(2.0**52) < x < 2.0**52 else x


def _round_half_away(value: float) -> int:
    whole = math.trunc(value)
    return abs(whole) + (abs(value - whole) >= 0.5)


def next_float32(start: float, towards: float) -> float:
    if start != start or towards != towards or start == towards:
        return towards if start == start else start
    if start == 0:
        return math.copysign(2.0**-149, towards)
    step = 1 if (towards > start) == (start > 0) else -1
    return bitcast(bitcast(start, "float32", "int32") + step, "int32", "float32")  # type: ignore[no-any-return]


def fma_for_float32(x: float, y: float, z: float) -> float:
    """A float64 that rounds to float32 as the exact `x * y + z` of three float32s would."""
    product = x * y
    total = product + z
    if not math.isfinite(total) or bitcast(total, "float64", "int64") & 1:
        return total
    # An inexact sum moves to its odd neighbour, which is never a tie between two float32s.
    lost = math.fsum((product, z, -total))
    return math.nextafter(total, math.copysign(math.inf, lost)) if lost else total


_SAME_IN_NUMPY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "fmod", "hypot"),
    *("sin", "cos", "tan", "sinh", "cosh"),
)
_NEVER_RAISE = ("atan", "atan2", "asinh", "tanh", "erf", "fabs", "copysign", "nextafter")
MATH: dict[str, Callable[..., float]] = {
    **{name: _total(getattr(math, name), name) for name in _SAME_IN_NUMPY},
    **{f"a{n}": _total(getattr(math, f"a{n}"), f"arc{n}") for n in ("sin", "cos", "cosh", "tanh")},
    **{name: getattr(math, name) for name in _NEVER_RAISE},
    **{name: _integral(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
    "exp10": partial(_total(math.pow, "power"), 10.0),
    "fma": fma,
    "pow": _total(math.pow, "power"),
    "round": _integral(_round_half_away),
    "nearbyint": _integral(round),
}
"""C's functions on float64."""
