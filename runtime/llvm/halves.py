"""float16 and bfloat16, which are held as their 16 bits.

The conversions are written out in line: LLVM's own call helper routines that a Python process
does not have, and a call would stop a loop from being vectorised.
"""

from __future__ import annotations

from .machine_code import host_features, host_triple
from .text import Value

_INFINITY = 0x7F800000
_REBIAS = 127 - 15


def has_float16_instructions() -> bool:
    return host_features().get("f16c", False) or host_triple().startswith(("aarch64", "arm64"))


def widen(bits: Value, dtype: str) -> Value:
    """The float32 that has the same value."""
    if dtype == "float16" and has_float16_instructions():
        return bits.convert("bitcast", "half").convert("fpext", "float")
    word = bits.convert("zext", "i32")
    if dtype == "bfloat16":
        return (word << 16).convert("bitcast", "float")
    shifted = (word & 0x7FFF) << 13
    # Multiplying corrects the exponent's bias, and normalises a subnormal on the way.
    finite = (shifted.convert("bitcast", "float") * 2.0**_REBIAS).convert("bitcast", "i32")
    magnitude = finite.replaced(shifted.compare("uge", 0x7C00 << 13), shifted | _INFINITY)
    return (magnitude | (word & 0x8000) << 16).convert("bitcast", "float")


def narrow(value: Value, dtype: str) -> Value:
    """The bits nearest to a float32 or float64, with ties to even."""
    if dtype == "bfloat16":  # As in TVM, a float64 is rounded to float32 first.
        single = value.convert("fptrunc", "float")
        word = single.convert("bitcast", "i32")
        rounded = _drop_bits(word, 16).replaced(single.compare("uno", 0), word >> 16 | 0x40)
        return rounded.convert("trunc", "i16")
    single = _round_to_odd(value) if value.element == "double" else value
    if has_float16_instructions():
        return single.convert("fptrunc", "half").convert("bitcast", "i16")
    size = single.intrinsic("fabs")
    word = size.convert("bitcast", "i32")
    # The last place of 0.5 is worth the smallest float16, so this addition does the rounding.
    subnormal = (size + 0.5).convert("bitcast", "i32") - (126 << 23)
    result = _drop_bits(word - (_REBIAS << 23), 13)
    result = result.replaced(size.compare("olt", 2.0**-14), subnormal)
    result = result.replaced(size.compare("oge", 2.0**16), 0x7C00)
    result = result.replaced(size.compare("uno", 0), word >> 13 & 0x3FF | 0x7E00)
    sign = single.convert("bitcast", "i32") >> 16 & 0x8000
    return (result | sign).convert("trunc", "i16")


def _drop_bits(word: Value, count: int) -> Value:
    return (word + ((1 << count - 1) - 1) + (word >> count & 1)) >> count


def _round_to_odd(value: Value) -> Value:
    """A float32 that rounds to float16 as the float64 `value` itself would."""
    nearest = value.convert("fptrunc", "float")
    size, rounded_size = value.intrinsic("fabs"), nearest.convert("fpext", "double")
    rounded_size = rounded_size.intrinsic("fabs")
    overshot = rounded_size.compare("ogt", size).convert("zext", "i32")
    inexact = rounded_size.compare("one", size).convert("zext", "i32")
    return (nearest.convert("bitcast", "i32") - overshot | inexact).convert("bitcast", "float")
