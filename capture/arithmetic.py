"""Operators on numbers. Python and NumPy are asked for each result's kind, with sample operands."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..ir.numbers.convert import integer_range
from ..ir.site import here
from ..ir.types import BOOL, FLOAT64, INT64, PrimType, prim_type
from ..parser.capturing import OPERATORS
from ..runtime.core import nodes as core
from ..runtime.core.builders import RING_OPS
from ..runtime.core.nodes import Expr
from .builder import Block, Builder
from .conversions import FITS, converted
from .expressions import cast, constant, every, is_finite, known, op, pick
from .float_errors import Operation
from .values import TYPES, Scalar, kind_name, number, refusal

COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "lt", ">=": "le"}
_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "&": "and", "|": "or", "^": "xor"}
_UINT64 = prim_type("uint64")
_EXACT = 1 << 53
"""A float64 holds every integer up to this."""
LONGEST_POWER = 8


@cache
def result_kind(function: Callable[..., Any], what: str, *kinds: type) -> type:
    """The kind that `function` gives for numbers of these kinds."""
    try:
        with np.errstate(all="ignore"):
            kind = type(function(*(kind(1) for kind in kinds)))
    except TypeError:
        kind = object
    if kind not in TYPES:
        raise refusal(f"`{what}` on {' and '.join(f'`{kind_name(kind)}`' for kind in kinds)}")
    return kind


def unary(symbol: str, b: Builder, x: Scalar) -> Scalar:
    """`symbol` is "neg", "pos", "~" or "abs"."""
    kind = result_kind(OPERATORS.get(symbol, abs), symbol, x.kind)
    ty = TYPES[kind]
    checked = kind is int or (ty.is_integer and "over" in b.host.watched())
    return Scalar(kind, signed(symbol, b, cast(x.expr, ty), checked))


def signed(symbol: str, b: Builder, x: Expr, checked: bool = False) -> Expr:
    if symbol == "~":
        return op("not", x) if x.ty is BOOL else op("xor", x, -1)
    if symbol == "pos" or (symbol == "abs" and x.ty.kind in ("bool", "uint")):
        return x
    if x.ty.is_float:
        return op("fabs", x) if symbol == "abs" else op("sub", -0.0, x)
    negated = _checked("sub", b, constant(0, x.ty), x) if checked else op("sub", 0, x)
    return op("max", x, negated) if symbol == "abs" else negated


def binary(symbol: str, b: Builder, x: Scalar, y: Scalar) -> Any:
    kind = result_kind(OPERATORS[symbol], symbol, x.kind, y.kind)
    if symbol in COMPARISONS:
        return Scalar(kind, compare(symbol, b, x, y))
    ty = TYPES[kind]
    if kind is float and symbol == "/" and float not in (x.kind, y.kind):
        return _int_quotient(b, cast(x.expr, INT64), cast(y.expr, INT64))
    left, right = converted(b, x, ty), converted(b, y, ty)
    if kind is int and symbol == "**":
        return _int_power(b, b.let(left), b.let(right))
    if kind is int:
        return Scalar(int, _python_int(symbol, b, left, right))
    if kind is float:
        return Scalar(kind, _float(symbol, b, left, right, python=True))
    # NumPy's scalars pass a power on to the ufunc if they would have to be converted.
    as_ufunc = symbol == "**" and kind not in (x.kind, y.kind)
    return Scalar(kind, numpy_operator(symbol, b, left, right, as_ufunc))


def numpy_operator(symbol: str, b: Builder, x: Expr, y: Expr, as_ufunc: bool) -> Expr:
    """On two NumPy numbers of one type. Unlike a ufunc, an operator warns if integers overflow."""
    x, y = b.let(x), b.let(y)
    if x.ty.is_float:
        is_routine = as_ufunc and symbol == "**"
        result = op("numpy.power", x, y) if is_routine else _float(symbol, b, x, y, python=False)
        pole = op("eq", x if symbol == "**" else y, 0) if symbol not in "+-*" else None
        carried = 2 if symbol in ("+", "-", "*") else int(symbol == "/")
        return b.watch(Operation(result, (x, y), carried, pole, symbol not in "+-"))
    if x.ty is not BOOL and symbol in ("+", "-", "*") and not as_ufunc:
        if "over" in b.host.watched():
            return _checked(_NAMES[symbol], b, x, y)
    elif symbol in ("//", "%"):
        if "divide" in b.host.watched():
            b.check(op("ne", y, 0), "the divisor is not zero")
        if symbol == "//" and x.ty.kind == "int" and "over" in b.host.watched():
            b.check(op("or", op("ne", y, -1), op("ne", x, integer_range(x.ty)[0])), FITS)
    return machine_int(symbol, b, x, y)


def compare(symbol: str, b: Builder, x: Scalar, y: Scalar) -> Expr:
    name = COMPARISONS[symbol]
    if symbol[0] == ">":
        x, y = y, x
    types = x.expr.ty, y.expr.ty
    if not any(ty.is_float for ty in types):
        return _compare_integers(name, x.expr, y.expr)
    if {x.kind, y.kind} == {int, float}:
        return _compare_exactly(name, b.let(x.expr), b.let(y.expr))
    ty = TYPES[result_kind(OPERATORS["+"], symbol, x.kind, y.kind)]
    return op(name, converted(b, x, ty), converted(b, y, ty))


def _compare_integers(name: str, x: Expr, y: Expr) -> Expr:
    if x.ty is y.ty and x.ty is not BOOL:
        return op(name, x, y)
    if _UINT64 not in (x.ty, y.ty):
        return op(name, cast(x, INT64), cast(y, INT64))
    on_left = y.ty is _UINT64
    negative = op("lt", cast(x if on_left else y, INT64), 0)
    answer = name == "ne" or (on_left and name != "eq")
    return pick(negative, answer, op(name, cast(x, _UINT64), cast(y, _UINT64)))


def _compare_exactly(name: str, x: Expr, y: Expr) -> Expr:
    """Python compares an int with a float by value, though a float cannot hold every int."""
    whole, real = (y, x) if x.ty.is_float else (x, y)
    rounded = op(name, cast(x, FLOAT64), cast(y, FLOAT64))
    if any(known(side) is not None and abs(known(side)) < _EXACT for side in (x, y)):
        return rounded
    above_all = name == "ne" or (name != "eq" and whole is x)
    tied = pick(op("le", 2.0**63, real), above_all, op(name, cast(x, INT64), cast(y, INT64)))
    return pick(op("eq", cast(whole, FLOAT64), real), tied, rounded)


def _checked(name: str, b: Builder, x: Expr, y: Expr) -> Expr:
    result = op(name, x, y, exact=True)
    if result is not x and result is not y:
        b.check(op(f"{name}_fits", x, y), FITS)
    return result


def _python_int(symbol: str, b: Builder, x: Expr, y: Expr) -> Expr:
    if symbol in _NAMES:
        name = _NAMES[symbol]
        return _checked(name, b, x, y) if name in RING_OPS else op(name, x, y)
    if symbol in ("//", "%"):
        b.check(op("ne", y, 0), "the divisor is not zero")
        if symbol == "//":
            b.check(op("or", op("ne", y, -1), op("ne", x, -(1 << 63))), FITS)
        return op("floordiv" if symbol == "//" else "floormod", x, y)
    b.check(op("le", 0, y), "the shift count is not negative")
    count = pick(op("lt", y, 63), y, 63)
    if symbol == ">>":
        return op("shr", x, count)
    x = b.let(x)
    shifted = b.let(op("shl", x, count))
    kept = op("and", op("eq", op("shr", shifted, count), x), op("lt", y, 64))
    b.check(op("or", kept, op("eq", x, 0)), FITS)
    return shifted


def _int_quotient(b: Builder, x: Expr, y: Expr) -> Any:
    """Python rounds once, so large ints cannot go through floats."""
    x, y = b.let(x), b.let(y)
    b.check(op("ne", y, 0), "the divisor is not zero")
    for side in (x, y):
        b.check(op("le", -_EXACT, side), "a float holds the operand")
        b.check(op("le", side, _EXACT), "a float holds the operand")
    return number(float, op("div", cast(x, FLOAT64), cast(y, FLOAT64)))


def _int_power(b: Builder, x: Expr, y: Expr) -> Any:
    def inverse() -> Any:
        return number(float, _float_power(b, cast(x, FLOAT64), cast(y, FLOAT64)))

    def whole() -> Any:
        return number(int, _power(b, x, y, lambda p, q: _checked("mul", b, p, q)))

    return b.either(op("lt", y, 0), inverse, whole)


def _power(b: Builder, x: Expr, y: Expr, times: Callable[[Expr, Expr], Expr]) -> Expr:
    """By repeated squaring, for a `y` that is not negative."""
    if known(y) is not None and known(y) <= LONGEST_POWER:
        product, x = constant(1, x.ty), b.let(x)
        for _ in range(known(y)):
            product = b.let(times(product, x))
        return product
    result = b.variable("power", constant(1, x.ty))
    base, rest = b.variable("base", x), b.variable("exponent", y)
    b.emit(core.While(here(), body := Block()))
    with b.inside(body):
        with b.when(op("ne", op("and", rest, 1), 0)):
            b.assign(result, times(result, base))
        b.assign(rest, op("shr", rest, 1))
        with b.when(op("eq", rest, 0)):
            b.emit(core.Break(here()))
        b.assign(base, times(base, base))
    return result


def machine_int(symbol: str, b: Builder, x: Expr, y: Expr) -> Expr:
    """NumPy's integers wrap, and give 0 for a division by zero."""
    ty: PrimType = x.ty
    if symbol in _NAMES:
        logical = {"+": "or", "*": "and"} if ty is BOOL else {}
        return op(logical.get(symbol, _NAMES[symbol]), x, y)
    y = b.let(y)
    if symbol == "**":
        b.check(op("le", 0, y), "the exponent is not negative")
        return _power(b, x, y, lambda p, q: op("mul", p, q))
    if symbol in ("//", "%"):
        zero = op("eq", y, 0)
        return pick(zero, 0, op("floordiv" if symbol == "//" else "floormod", x, pick(zero, 1, y)))
    inside = op("and", op("le", 0, y), op("lt", y, ty.bits))
    if symbol == ">>" and ty.kind == "int":
        return op("shr", x, pick(inside, y, ty.bits - 1))
    return pick(inside, op("shl" if symbol == "<<" else "shr", x, y), 0)


def _float(symbol: str, b: Builder, x: Expr, y: Expr, python: bool) -> Expr:
    if symbol == "**":
        return _float_power(b, b.let(x), b.let(y)) if python else _pow(b, x, y)
    if python and symbol in ("/", "//", "%"):
        b.check(op("ne", y, 0), "the divisor is not zero")
    if symbol in _NAMES:
        return op(_NAMES[symbol], x, y)
    x, y = b.let(x), b.let(y)
    rest = b.let(op("mod", x, y))
    astray = op("and", op("ne", rest, 0), op("xor", op("lt", y, 0), op("lt", rest, 0)))
    if symbol == "%":
        return pick(op("eq", rest, 0), op("copysign", 0, y), pick(astray, op("add", rest, y), rest))
    near = b.let(op("div", op("sub", x, rest), y))
    near = b.let(pick(astray, op("sub", near, 1), near))
    floor, plain = b.let(op("floor", near)), b.let(op("div", x, y))
    whole = pick(op("lt", 0.5, op("sub", near, floor)), op("add", floor, 1), floor)
    return pick(op("eq", y, 0), plain, pick(op("eq", near, 0), op("copysign", 0, plain), whole))


def _pow(b: Builder, x: Expr, y: Expr) -> Expr:
    """C's `pow`. For a square it is `x * x`, except that it may round the other way near a tie."""
    if known(y) != 2 or x.ty is not FLOAT64 or not _has_accurate_pow():
        return op("pow", x, y)
    x = b.let(x)
    square = b.let(op("mul", x, x))
    error = op("fma", x, x, op("sub", -0.0, square))
    is_clear = op("eq", op("add", square, op("mul", error, 1.03)), square)
    is_moderate = op("and", op("lt", 2.0**-64, square), op("lt", square, 2.0**64))
    return pick(op("and", is_clear, is_moderate), square, op("pow", x, y))


@cache
def _has_accurate_pow() -> bool:
    """From glibc 2.28, the error in a result between 2**-64 and 2**64 is under 0.514 ulp."""
    try:
        name, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()
        return name == "glibc" and [*map(int, version.split(".")[:2])] >= [2, 28]
    except (AttributeError, OSError, ValueError):
        return False


def _float_power(b: Builder, x: Expr, y: Expr) -> Expr:
    """Where Python raises or gives a complex number, C gives an infinity or a NaN."""
    result = b.let(_pow(b, x, y))
    is_usual = op("or", is_finite(result), op("not", every(is_finite(x), is_finite(y))))
    b.check(is_usual, "the power is real and finite")
    return result


def int_operator(symbol: str, b: Builder, x: Expr, y: Expr) -> Expr:
    """An operator on two Python ints that gives one."""
    if known(x) is not None and known(y) is not None:
        value = OPERATORS[symbol](known(x), known(y))
        if abs(value) < 1 << 63:
            return constant(value)
    return _python_int(symbol, b, x, y)
