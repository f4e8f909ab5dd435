"""Python's complex numbers, as pairs of floats. NumPy's are not captured."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ..ir.expr import Expr
from ..ir.types import FLOAT64
from .builder import Builder
from .conversions import element
from .expressions import constant, is_finite, is_nan, op
from .values import PYTHON_KINDS, Complex, as_complex, as_number, described, number, refusal

_FOLLOWS_C = sys.version_info >= (3, 14)
"""From then, a real operand has no imaginary part, and a product recovers infinities from NaNs."""


def is_complex(value: object) -> bool:
    return type(value) in (Complex, complex)


def make(b: Builder, real: Any = 0.0, imag: Any = 0.0) -> Complex:
    return Complex(
        b.let(element(b, as_number(real), FLOAT64)), b.let(element(b, as_number(imag), FLOAT64))
    )


def attribute(value: Any, name: str) -> Any:
    if name not in ("real", "imag"):
        raise refusal(f"`.{name}` of a complex number")
    return number(float, getattr(as_complex(value), name))


def magnitude(b: Builder, z: Complex) -> Any:
    result = b.let(op("hypot", z.real, z.imag))
    finite = op("and", is_finite(z.real), is_finite(z.imag))
    b.check(
        op("or", is_finite(result), op("not", finite)), "OverflowError", "absolute value too large"
    )
    return number(float, result)


def _operand(b: Builder, value: Any, is_right: bool) -> Complex:
    if is_complex(value):
        return as_complex(value)
    # `np.float64` is a `float`, which Python takes if the complex number is asked first.
    if not as_number(value).parts.keys() <= {*PYTHON_KINDS, *[np.float64] * is_right}:
        raise refusal(f"arithmetic on a complex number and {described(value)}")
    return make(b, value)


def _product(b: Builder, x: Complex, y: Complex) -> Complex:
    real = b.let(op("sub", op("mul", x.real, y.real), op("mul", x.imag, y.imag)))
    imag = b.let(op("add", op("mul", x.real, y.imag), op("mul", x.imag, y.real)))
    if _FOLLOWS_C:
        b.check(op("not", op("and", is_nan(real), is_nan(imag))), "", "a complex product is NaN")
    return Complex(real, imag)


def _square(b: Builder, z: Complex) -> Complex:
    result = _product(b, as_complex(1 + 0j), _product(b, z, z))  # As Python's power does it.
    for part in (result.real, result.imag):
        b.check(op("ne", op("fabs", part), float("inf")), "OverflowError", "complex exponentiation")
    return result


def _negated(x: Expr) -> Expr:
    return op("sub", constant(-0.0, FLOAT64), x)


def operator(b: Builder, symbol: str, left: Any, right: Any) -> Any:
    if symbol == "neg":
        return Complex(b.let(_negated(left.real)), b.let(_negated(left.imag)))
    if symbol == "**" and type(right) is int and right == 2:
        return _square(b, left)
    if symbol not in ("+", "-", "*"):
        raise refusal(f"`{symbol}` on a complex number")
    x, y = _operand(b, left, False), _operand(b, right, True)
    name = {"+": "add", "-": "sub", "*": "mul"}[symbol]
    if not _FOLLOWS_C or (is_complex(left) and is_complex(right)):
        if symbol == "*":
            return _product(b, x, y)
        imag = op(name, x.imag, y.imag)
    elif symbol == "*":
        imag = op("mul", x.imag, y.real) if is_complex(left) else op("mul", x.real, y.imag)
    else:
        imag = x.imag if is_complex(left) else y.imag if symbol == "+" else _negated(y.imag)
    return Complex(b.let(op(name, x.real, y.real)), b.let(imag))
