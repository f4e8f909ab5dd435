"""The core's conversions on Python numbers, and the functions that differ for a float32."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...ir.numbers.ieee import STRUCTS, to_float16, to_float32
from ...ir.types import PrimType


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


@np.errstate(all="ignore")
def next_float32(start: float, towards: float) -> float:
    return float(np.nextafter(np.float32(start), np.float32(towards)))


def fma_for_float32(x: float, y: float, z: float) -> float:
    """A float64 that rounds to float32 as the exact `x * y + z` of three float32s would."""
    product = x * y
    total = product + z
    if not math.isfinite(total) or bitcast(total, "float64", "int64") & 1:
        return total
    # An inexact sum moves to its odd neighbour, which is never a tie between two float32s.
    lost = math.fsum((product, z, -total))
    return math.nextafter(total, math.copysign(math.inf, lost)) if lost else total
