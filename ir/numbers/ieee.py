"""C's arithmetic on Python numbers, for folding constants and for the Python back end.

Where Python's own raises, these give an infinity or a NaN.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

FORMATS = {
    "bool": "?",
    **dict(zip(("int8", "int16", "int32", "int64"), "bhiq", strict=True)),
    **dict(zip(("uint8", "uint16", "uint32", "uint64"), "BHIQ", strict=True)),
    **dict(zip(("float16", "float32", "float64"), "efd", strict=True)),
}
"""The code in `struct` for each dtype that has one. These are also NumPy's own dtypes."""
STRUCTS = {name: struct.Struct(f"={code}") for name, code in FORMATS.items()}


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


def float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def quotient(a: Any, b: Any) -> Any:
    """`a / b`. That of two integers is rounded towards zero."""
    if isinstance(a, float):
        return float_quotient(a, b)
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def remainder(a: int, b: int) -> Any:
    """What `quotient` leaves of two integers."""
    return a - b * quotient(a, b)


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


def fma(x: float, y: float, z: float) -> float:
    """`x * y + z`, rounded once."""
    from fractions import Fraction

    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    try:
        return float(exact) if exact else x * y + z
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


_SAME_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sqrt fmod hypot sin cos tan sinh cosh"
_NEVER_RAISE = "atan atan2 asinh tanh erf erfc cbrt fabs copysign nextafter"
C_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: _total(getattr(math, name), name) for name in _SAME_IN_NUMPY.split()},
    **{f"a{n}": _total(getattr(math, f"a{n}"), f"arc{n}") for n in ("sin", "cos", "cosh", "tanh")},
    **{name: getattr(math, name) for name in _NEVER_RAISE.split()},
    **{name: _integral(getattr(math, name)) for name in ("floor", "ceil", "trunc")},
    "exp10": partial(_total(math.pow, "power"), 10.0),
    "fma": fma,
    "pow": _total(math.pow, "power"),
    "nearbyint": _integral(round),
}
"""C's functions on float64. Each is also an operator of the core, which every back end runs."""
