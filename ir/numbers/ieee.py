"""Python's `math` functions, returning infinities and NaN where those raise, as C's do."""

from __future__ import annotations

import math
from collections.abc import Callable


def total(function: Callable[..., float], overflow: float = math.inf) -> Callable[..., float]:
    """NaN outside the domain of `function`, and `overflow` where the result is too large."""

    def apply(*operands: float) -> float:
        try:
            return function(*operands)
        except OverflowError:
            return overflow
        except ValueError:
            return math.nan

    return apply


def logarithm(function: Callable[[float], float], pole: float = 0) -> Callable[[float], float]:
    return lambda x: function(x) if x > pole else -math.inf if x == pole else math.nan


def rounding(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(function(x), x) if math.isfinite(x) else x


def sinh(x: float) -> float:
    return math.copysign(total(math.sinh)(x), x)


def atanh(x: float) -> float:
    return x * math.inf if abs(x) == 1 else total(math.atanh)(x)


def rsqrt(x: float) -> float:
    return 1 / math.sqrt(x) if x > 0 else math.copysign(math.inf, x) if x == 0 else math.nan


def sigmoid(x: float) -> float:
    return 1 / (1 + total(math.exp)(-x))


def power(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0 and y != int(y):
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


def ldexp(x: float, exponent: float) -> float:
    return math.copysign(total(lambda: math.ldexp(x, int(exponent)))(), x)


def fma(x: float, y: float, z: float) -> float:
    """`x * y + z`, rounded once."""
    from fractions import Fraction

    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    return total(float, math.inf if exact > 0 else -math.inf)(exact) if exact else x * y + z
