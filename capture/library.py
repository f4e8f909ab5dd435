"""The functions of Python, `math` and NumPy that capture knows, found by identity."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ..ir.site import here
from ..ir.types import BOOL, FLOAT64, INT64
from ..runtime.core import nodes as core
from ..runtime.core.nodes import Expr
from . import complexes, iterators
from .arithmetic import binary, compare, numpy_operator, result_kind, signed, unary
from .builder import Block, Builder
from .conversions import by_value, converted, index, truncated, truth
from .expressions import cast, constant, every, is_finite, is_nan, op, pick, some
from .float_errors import Operation
from .values import (
    NUMPY_KINDS,
    TYPES,
    Array,
    Complex,
    Number,
    Opaque,
    Scalar,
    Value,
    as_int,
    described,
    number,
    refusal,
)

Rule = Callable[..., Any]
RULES: dict[int, Rule] = {}
"""`rule(builder, *args, **kwargs)`, by the `id` of a function that lives as long as its module."""
FOLDED: set[int] = {id(function) for function in (np.dtype, np.iinfo, np.finfo)}
"""The functions that are simply called if their arguments are constants."""
_DOMAIN = "the function is defined there"
_HAVE_POLES = ("log", "log2", "log10", "log1p", "arctanh")
_NEVER_WARN = ("fabs", "copysign", "floor", "ceil", "trunc", "nearbyint")
_NEVER_OUT_OF_RANGE = (
    *("sqrt", "cbrt", "fabs", "copysign", "nextafter"),
    *("atan", "atan2", "tanh", "asinh", "erf", "erfc"),
)


def _on_numbers(function: Callable[..., Any], count: int, rule: Rule) -> None:
    """Declare `rule(builder, *scalars)` for calls of `function` with `count` numbers."""

    def call(b: Builder, *args: object, **kwargs: object) -> Any:
        if len(args) != count or kwargs:
            raise refusal(f"`{function.__name__}` with these arguments")
        for arg in args:
            if isinstance(arg, Value) and not isinstance(arg, Number):
                raise refusal(f"`{function.__name__}` of {described(arg)}")
        return b.across(rule, *args)

    RULES[id(function)] = call
    FOLDED.add(id(function))


def _math(name: str, b: Builder, *args: Scalar) -> Scalar:
    operands = [b.let(cast(arg.expr, FLOAT64)) for arg in args]
    x = operands[0]
    if name == "sqrt":
        b.check(op("not", op("lt", x, 0)), _DOMAIN)
    result = op("mod" if name == "fmod" else name, *operands)
    if name in _NEVER_OUT_OF_RANGE:
        return Scalar(float, result)
    result = b.let(result)
    b.check(op("or", is_finite(result), some(*map(is_nan, operands))), _DOMAIN)
    return Scalar(float, result)


def _log(b: Builder, x: object, base: object = ..., /) -> Any:
    result = b.across(partial(_math, "log"), x)
    return result if base is ... else b.across(partial(binary, "/"), result, _log(b, base))


def _rounded(function: Callable[..., Any], name: str, b: Builder, x: Scalar) -> Scalar:
    if result_kind(function, function.__name__, x.kind) is not int:
        raise refusal(f"`{function.__name__}` of this number")
    through_float = name in ("floor", "ceil") and x.kind not in (int, bool)
    if x.expr.ty.is_float or through_float:
        return Scalar(int, truncated(b, op(name, cast(x.expr, FLOAT64))))
    return Scalar(int, by_value(b, x, INT64))


def _hypot(b: Builder, *args: Scalar) -> Any:
    """Python's is correctly rounded, which the C library's is not. One Newton step gets there."""
    x, y = (b.let(op("fabs", cast(arg.expr, FLOAT64))) for arg in args)
    big, small = b.let(op("max", x, y)), b.let(op("min", x, y))
    total = b.let(op("add", x, y))
    sizeable = op("or", op("lt", 2.0**-400, total), op("eq", total, 0))
    b.check(every(sizeable, op("lt", total, 2.0**400)), "floats hold the squares")
    root = b.let(op("sqrt", op("fma", big, big, op("mul", small, small))))
    whole, part = b.let(op("mul", root, root)), b.let(op("mul", big, big))
    excess = op("fma", op("mul", small, -1), small, op("sub", whole, part))
    excess = op("add", excess, op("fma", root, root, op("mul", whole, -1)))
    excess = op("sub", excess, op("fma", big, big, op("mul", part, -1)))
    step = op("div", b.let(excess), op("mul", root, 2))
    return number(float, pick(op("eq", big, 0), big, op("sub", root, step)))


def _whole(b: Builder, x: Scalar) -> Expr:
    return b.let(index(b, number(*x), "a bound"))


def _gcd(b: Builder, x: Scalar, y: Scalar) -> Scalar:
    first = b.variable("first", _whole(b, x))
    second = b.variable("second", _whole(b, y))
    b.emit(core.While(here(), body := Block()))
    with b.inside(body):
        with b.when(op("eq", second, 0)):
            b.emit(core.Break(here()))
        rest = b.let(op("floormod", first, second), "rest")
        b.assign(first, second)
        b.assign(second, rest)
    return Scalar(int, signed("abs", b, first, checked=True))


def _isqrt(b: Builder, x: Scalar) -> Scalar:
    value = _whole(b, x)
    b.check(op("le", 0, value), _DOMAIN)
    root = b.let(cast(op("sqrt", cast(value, FLOAT64)), INT64))  # Rounding may make it 1 too large.
    return Scalar(int, op("sub", root, cast(op("lt", value, op("mul", root, root)), INT64)))


def _scaled(factor: float, b: Builder, x: Scalar) -> Scalar:
    return Scalar(float, op("mul", cast(x.expr, FLOAT64), factor))


def _classified(kind: type, test: Callable[[Expr], Expr], b: Builder, x: Scalar) -> Scalar:
    return Scalar(kind, test(cast(x.expr, FLOAT64)))


def _ufunc(function: Callable[..., Any], rule: Rule, b: Builder, *args: Scalar) -> Scalar:
    kind = result_kind(function, f"np.{function.__name__}", *(arg.kind for arg in args))
    return Scalar(kind, rule(b, *(b.let(converted(b, arg, TYPES[kind])) for arg in args)))


def _elementary(name: str, b: Builder, *args: Expr) -> Expr:
    if not args[0].ty.is_float:  # Only rounding gives integers.
        return args[0]
    if name in _NEVER_WARN:
        return op(name, *args)
    pole = constant(True, BOOL) if name.removeprefix("numpy.") in _HAVE_POLES else None
    is_root = name == "sqrt"
    return b.let(b.watch(Operation(op(name, *args), args, int(is_root), pole, not is_root)))


def extreme_of(name: str, b: Builder, x: Expr, y: Expr) -> Expr:
    if x.ty is BOOL:
        return op("and" if name == "min" else "or", x, y)
    return pick(is_nan(x), x, op(name, x, y)) if x.ty.is_float else op(name, x, y)


def _sign(b: Builder, x: Expr) -> Expr:
    rest = pick(is_nan(x), x, 0) if x.ty.is_float else constant(0, x.ty)
    return pick(op("lt", 0, x), 1, pick(op("lt", x, 0), -1, rest))


ON_ANY_TYPE: dict[Any, Rule] = {
    np.absolute: partial(signed, "abs"),
    np.negative: partial(signed, "neg"),
    np.sign: _sign,
    np.minimum: partial(extreme_of, "min"),
    np.maximum: partial(extreme_of, "max"),
}
"""The ufuncs that have one rule for all real types, and for numbers and arrays alike."""


def _better(name: str, b: Builder, best: Scalar, other: Scalar) -> Any:
    if best.kind is other.kind and best.expr.ty is not BOOL:
        return Scalar(best.kind, op(name, other.expr, best.expr))
    wins = b.let(compare("<" if name == "min" else ">", b, other, best))
    return b.either(wins, lambda: number(*other), lambda: number(*best))


def _extreme(name: str, b: Builder, *args: Any) -> Any:
    values = args[0] if len(args) == 1 else args
    if type(values) not in (tuple, list) or not values:
        raise refusal(f"`{name}` of {described(values)}")
    return reduce(partial(b.across, partial(_better, name)), values)


def _abs(b: Builder, value: object, /) -> Any:
    if isinstance(value, Complex):
        return complexes.magnitude(b, value)
    return b.across(partial(unary, "abs"), value)


def _len(b: Builder, value: Any, /) -> Any:
    if isinstance(value, Array) and value.shape:
        return as_int(value.shape[0])
    if type(value) not in (tuple, list, str, bytes):
        raise refusal(f"`len` of {described(value)}")
    return len(value)


def _classes(value: object) -> list[type]:
    if isinstance(value, Number):
        return list(value.parts)
    if isinstance(value, Array | Complex):
        return [np.ndarray if isinstance(value, Array) else value.kind]
    if isinstance(value, Opaque) and value.sample.__class__ is type(value.sample):
        return [type(value.sample)]
    if isinstance(value, Value):
        raise refusal(f"the type of {described(value)}")
    return [type(value)]


def _isinstance(b: Builder, value: Any, classes: Any, /) -> Any:
    kinds = _classes(value)
    matching = [kind for kind in kinds if issubclass(kind, classes)]
    if len(matching) in (0, len(kinds)):
        return bool(matching)
    return number(bool, value.is_a(matching))


def _type(b: Builder, value: object, /) -> type:
    kind, *others = _classes(value)
    if others or type(kind) is not type:
        raise refusal(f"the type of {described(value)}")
    return kind


def _divmod(b: Builder, x: object, y: object, /) -> Any:
    return tuple(b.across(partial(binary, symbol), x, y) for symbol in ("//", "%"))


def _cast(kind: type, b: Builder, x: Scalar) -> Scalar:
    return Scalar(kind, (by_value if kind is int else converted)(b, x, TYPES[kind]))


def _declare_numbers() -> None:
    circular = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    shared = (*circular, "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt")
    inverse = (*circular, "tan2")
    exact = ("sqrt", "fabs", "copysign", "nextafter")
    for name in (*shared, *exact, *(f"a{name}" for name in inverse), "erf", "erfc", "pow", "fmod"):
        count = 2 if name in ("atan2", "pow", "fmod", "copysign", "nextafter") else 1
        _on_numbers(getattr(math, name), count, partial(_math, name))
    rules: dict[Any, Rule] = {
        getattr(np, name): partial(_elementary, name) for name in (*exact, "floor", "ceil", "trunc")
    }
    arcs = [f"arc{name}" for name in inverse]
    for name in (*shared, *arcs, "hypot", "logaddexp", "radians", "degrees"):
        rules[getattr(np, name)] = partial(_elementary, f"numpy.{name}")
    rules[np.rint] = partial(_elementary, "nearbyint")
    rules[np.square] = lambda b, x: _as_operator("*", b, x, x)
    for function, rule in (rules | ON_ANY_TYPE).items():
        _on_numbers(function, function.nin, partial(_ufunc, function, rule))
    operators = {np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.power: "**"}
    for function, symbol in (operators | {np.floor_divide: "//", np.mod: "%"}).items():
        _on_numbers(function, 2, partial(_ufunc, function, partial(_as_operator, symbol)))
    tests: dict[str, Callable[[Expr], Expr]] = {
        "isnan": is_nan,
        "isfinite": is_finite,
        "isinf": lambda x: op("eq", op("fabs", x), math.inf),
    }
    for name, test in tests.items():
        _on_numbers(getattr(math, name), 1, partial(_classified, bool, test))
        _on_numbers(getattr(np, name), 1, partial(_classified, np.bool_, test))
    for name in ("floor", "ceil", "trunc"):
        _on_numbers(getattr(math, name), 1, partial(_rounded, getattr(math, name), name))
    _on_numbers(round, 1, partial(_rounded, round, "nearbyint"))
    _on_numbers(math.radians, 1, partial(_scaled, math.pi / 180))
    _on_numbers(math.degrees, 1, partial(_scaled, 180 / math.pi))
    _on_numbers(math.hypot, 2, _hypot)
    _on_numbers(math.gcd, 2, _gcd)
    _on_numbers(math.isqrt, 1, _isqrt)
    _on_numbers(pow, 2, partial(binary, "**"))
    for kind in (int, float, *NUMPY_KINDS.values()):
        _on_numbers(kind, 1, partial(_cast, kind))


def _as_operator(symbol: str, b: Builder, x: Expr, y: Expr) -> Expr:
    return numpy_operator(symbol, b, x, y, as_ufunc=True)


_declare_numbers()
_OTHERS: dict[Any, Rule] = {
    bool: lambda b, x, /: number(bool, truth(x)),
    math.log: _log,
    divmod: _divmod,
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
    abs: _abs,
    complex: complexes.make,
    len: _len,
    isinstance: _isinstance,
    type: _type,
    range: iterators.range_,
    enumerate: iterators.enumerate_,
    zip: iterators.zip_,
    reversed: iterators.reversed_,
}
RULES |= {id(function): rule for function, rule in _OTHERS.items()}
FOLDED |= {id(function) for function in (abs, bool, complex, divmod, min, max)}
