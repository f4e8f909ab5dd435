"""`exp`, `log`, `tanh` and `erf` with no calls, branches or tables, so that loops vectorise.

docs/llvm.md states their error bounds, and the tests hold them to it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .text import Value


class _Format(NamedTuple):
    integer: str
    fraction_bits: int
    bias: int
    ln2_high: float
    """The leading bits of ln 2: few enough that a product with any exponent is exact."""
    ln2_low: float
    exp_degree: int
    log_terms: int


_FORMATS = {
    "float": _Format("i32", 23, 127, 0xB172 / 2**16, 1.4286068203094173e-06, 7, 4),
    "double": _Format("i64", 52, 1023, 0xB17217F7 / 2**32, 1.9082149292705877e-10, 13, 10),
}


def exp(x: Value) -> Value:
    form = _FORMATS[x.element]
    vanishes = -math.ceil((form.bias + form.fraction_bits) * math.log(2))
    overflows = math.ceil((form.bias + 1) * math.log(2))
    x = _at_most(x.replaced(x.compare("olt", vanishes), vanishes), overflows)
    power, rest = _split_exp(x)
    # Two factors, since 2**power itself may be out of range when the result is not.
    half = power >> 1
    return (rest + 1) * _power_of_two(half, x) * _power_of_two(power - half, x)


def tanh(x: Value) -> Value:
    """`t / (t + 2)`, where `t = exp(2x) - 1` is found without cancellation."""
    size = _at_most(x.intrinsic("fabs"), 20)
    power, rest = _split_exp(size + size)
    scale = _power_of_two(power, x)
    grown = _fma(scale, rest, scale - 1)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def log(x: Value) -> Value:
    """For `x = 2**e * (1 + f)`, sums the series of `log(1 + f) = 2 atanh(f / (2 + f))`."""
    form = _FORMATS[x.element]
    subnormal = x.compare("olt", 2.0 ** (1 - form.bias))
    bits = x.replaced(subnormal, x * 2.0**form.fraction_bits).convert("bitcast", form.integer)
    power = (bits - x.like(math.sqrt(0.5)).convert("bitcast", form.integer)) >> form.fraction_bits
    f = (bits - (power << form.fraction_bits)).convert("bitcast", x.element) - 1
    e = power.convert("trunc", "i32").convert("sitofp", x.element)
    e = e.replaced(subnormal, e - form.fraction_bits)
    s = f / (f + 2)
    square, half_f_squared = s * s, f * f * 0.5
    series = _polynomial(square, [2 / (2 * k + 3) for k in range(form.log_terms)])
    small = _fma(s, _fma(series, square, half_f_squared), e * form.ln2_low)
    result = _fma(e, form.ln2_high, f - (half_f_squared - small))
    result = result.replaced(x.compare("olt", 0), math.nan)
    result = result.replaced(x.compare("oeq", 0), -math.inf)
    return result.replaced(x.compare("ueq", math.inf), x)


# Chebyshev fits: of erf(x) / x - 1 in x**2 on [0, 1], and of log(erfc(x)) in x - 1 on [1, 4].
_ERF_NEAR = (
    0.12837917, -0.37612626, 0.11283594, -0.026854211, 0.0051890872,
    -0.00080168643, 7.875875e-05,
)  # fmt: skip
_ERF_FAR = (
    -1.8496056, -2.638968, -0.84310085, -0.041590456, 0.01010486,
    -0.002081732, 0.00033638594, -3.8454647e-05, 2.639244e-06, -7.5826875e-08,
)  # fmt: skip


def erf(x: Value) -> Value:
    """For float32 only."""
    size = _at_most(x.intrinsic("fabs"), 4)
    near = _fma(size, _polynomial(size * size, _ERF_NEAR), size)
    power, rest = _split_exp(_polynomial(size - 1, _ERF_FAR))
    scale = _power_of_two(power, x)
    far = _fma(scale * -1, rest, x.like(1) - scale)
    return near.replaced(size.compare("oge", 1), far).intrinsic("copysign", x)


def _split_exp(x: Value) -> tuple[Value, Value]:
    """The integer `n` and the small `rest` for which `exp(x) = 2**n * (1 + rest)`."""
    form = _FORMATS[x.element]
    # Adding this leaves the nearest whole number in the sum's last bits.
    rounder = x.like(1.5 * 2.0**form.fraction_bits)
    shifted = _fma(x, 1 / math.log(2), rounder)
    whole = shifted - rounder
    r = _fma(whole, -form.ln2_low, _fma(whole, -form.ln2_high, x))
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, form.exp_degree + 1)])
    power = shifted.convert("bitcast", form.integer) - rounder.convert("bitcast", form.integer)
    return power, _fma(series, r * r, r)


def _power_of_two(power: Value, like: Value) -> Value:
    form = _FORMATS[like.element]
    return (power + form.bias << form.fraction_bits).convert("bitcast", like.element)


def _at_most(x: Value, limit: float) -> Value:
    """A NaN stays a NaN."""
    return x.replaced(x.compare("ogt", limit), limit)


def _fma(a: Value, b: Value | float, c: Value | float) -> Value:
    return a.intrinsic("fmuladd", b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _fma(total, x, coefficient)
    return total


INLINE: dict[tuple[str, str], Callable[[Value], Value]] = {
    **{(rule.__name__, element): rule for rule in (exp, log, tanh) for element in _FORMATS},
    ("erf", "float"): erf,
}
"""The rules, by the function's name and LLVM's name for its type."""
