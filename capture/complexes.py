"""Complex numbers, Python's and NumPy's, as pairs of floats."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import numpy as np

from ..ir.types import FLOAT64
from ..parser.capturing import OPERATORS
from ..runtime.core.nodes import Expr
from .builder import Builder
from .conversions import element
from .expressions import constant, every, is_finite, is_nan, op, pick
from .values import (
    COMPLEX_PARTS,
    NUMPY_KINDS,
    Complex,
    Method,
    as_complex,
    as_number,
    described,
    is_complex,
    number,
    refusal,
)

_FOLLOWS_C = sys.version_info >= (3, 14)
"""From then, a real operand has no imaginary part, and a product recovers infinities from NaNs."""
_NAMES = {"+": "add", "-": "sub", "*": "mul"}


def make(b: Builder, real: object = 0.0, imag: object = 0.0) -> Complex:
    return Complex(b.let(element(b, real, FLOAT64)), b.let(element(b, imag, FLOAT64)))


def converted(b: Builder, value: object, kind: type) -> Complex:
    """A real or a complex number as one of this kind."""
    parts = (_part(as_complex(value), x) for x in ("real", "imag")) if is_complex(value) else None
    real, imag = (b.let(element(b, x, COMPLEX_PARTS[kind])) for x in parts or (value, 0.0))
    return Complex(real, imag, kind)


def _part(z: Complex, name: str) -> Any:
    return number(float if z.kind is complex else NUMPY_KINDS[z.real.ty], getattr(z, name))


def attribute(b: Builder, value: object, name: str) -> Any:
    if name == "conjugate":
        return Method(partial(conjugate, b, as_complex(value)))
    if name not in ("real", "imag"):
        raise refusal(f"`.{name}` of a complex number")
    return _part(as_complex(value), name)


def magnitude(b: Builder, z: Complex) -> Any:
    result = b.let(op("hypot", z.real, z.imag))
    is_usual = op("or", is_finite(result), op("not", every(is_finite(z.real), is_finite(z.imag))))
    b.check(is_usual, "the magnitude is finite")
    return _part(Complex(result, result, z.kind), "real")


def _negated(x: Expr) -> Expr:
    return op("sub", constant(-0.0, x.ty), x)


def negative(b: Builder, z: Complex) -> Complex:
    return Complex(b.let(_negated(z.real)), b.let(_negated(z.imag)), z.kind)


def conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(z.real, b.let(_negated(z.imag)), z.kind)


def by_parts(name: str, b: Builder, x: Complex, y: Complex) -> Complex:
    return Complex(b.let(op(name, x.real, y.real)), b.let(op(name, x.imag, y.imag)), x.kind)


def _product(b: Builder, x: Complex, y: Complex) -> Complex:
    real = b.let(op("sub", op("mul", x.real, y.real), op("mul", x.imag, y.imag)))
    imag = b.let(op("add", op("mul", x.real, y.imag), op("mul", x.imag, y.real)))
    if _FOLLOWS_C and x.kind is complex:
        b.check(op("not", op("and", is_nan(real), is_nan(imag))), "the product is not NaN")
    return Complex(real, imag, x.kind)


def _square(b: Builder, z: Complex) -> Complex:
    """As each library's power does it."""
    square = _product(b, z, z)
    if z.kind is complex:
        square = _product(b, as_complex(1 + 0j), square)
        b.check(every(is_finite(square.real), is_finite(square.imag)), "the square is finite")
        return square
    is_zero = b.let(every(op("eq", z.real, 0), op("eq", z.imag, 0)))
    return _checked(b, Complex(square.real, b.let(pick(is_zero, 0, square.imag)), z.kind))


def _checked(b: Builder, z: Complex) -> Complex:
    if watched := b.host.watched():
        is_usual = every(is_finite(z.real), is_finite(z.imag))
        b.check(op("and", is_usual, "under" not in watched), "no float error")
    return z


def kind_of_result(symbol: str, left: object, right: object) -> type:
    def kinds(value: object) -> list[type]:
        return [as_complex(value).kind] if is_complex(value) else [*as_number(value).parts]

    try:
        found = {type(OPERATORS[symbol](x(1), y(1))) for x in kinds(left) for y in kinds(right)}
    except TypeError:
        found = set()
    if len(found) != 1:
        raise refusal(f"`{symbol}` on {described(left)} and {described(right)}")
    return found.pop()


def operator(b: Builder, symbol: str, left: Any, right: object) -> Any:
    """None if it is NumPy's, and takes one of its routines."""
    if symbol == "neg":
        return negative(b, left)
    if symbol == "**" and type(right) is int and right == 2:
        return _square(b, left)
    if symbol in ("/", "**") and kind_of_result(symbol, left, right) is not complex:
        return None
    if symbol not in _NAMES:
        raise refusal(f"`{symbol}` on a complex number")
    kind, name = kind_of_result(symbol, left, right), _NAMES[symbol]
    x, y = converted(b, left, kind), converted(b, right, kind)
    if kind is not complex or not _FOLLOWS_C or (is_complex(left) and is_complex(right)):
        result = _product(b, x, y) if symbol == "*" else by_parts(name, b, x, y)
        return _checked(b, result) if issubclass(kind, np.generic) else result
    if symbol == "*":
        imag = op("mul", x.imag, y.real) if is_complex(left) else op("mul", x.real, y.imag)
    else:
        imag = x.imag if is_complex(left) else y.imag if symbol == "+" else _negated(y.imag)
    return Complex(b.let(op(name, x.real, y.real)), b.let(imag))
