"""Builds the core's expressions, folding what would otherwise leave checks that cannot fail."""

from __future__ import annotations

import operator
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any

from ..ir.numbers.convert import wrap
from ..ir.site import Mark, here
from ..ir.types import BOOL, INT64, PrimType
from ..runtime.core import builders
from ..runtime.core import nodes as core
from ..runtime.core.nodes import Apply, Const, Expr

PLACES: ContextVar[dict[Expr, Mark] | None] = ContextVar("places", default=None)
"""Where each expression was written. It is set only while IR is captured to be shown."""
_BINARY = frozenset((*core.ARITHMETIC_OPS, *core.INTEGER_OPS, *core.COMPARISONS))


def constant(value: Any, ty: PrimType = INT64) -> Expr:
    return builders.constant(value if ty.is_float else int(value), ty)


def known(expr: Expr) -> Any:
    """The value of a constant, or else None."""
    return expr.value if type(expr) is Const else None


def _noted(expr: Expr) -> Expr:
    if (places := PLACES.get()) is not None:
        places.setdefault(expr, here())
    return expr


def op(name: str, *operands: object, exact: bool = False) -> Expr:
    """One of the core's operators. A Python number takes the type of the other operands."""
    ty = next(operand.ty for operand in operands if isinstance(operand, Expr))
    args = [x if isinstance(x, Expr) else constant(x, ty) for x in operands]
    a, b = known(args[0]), known(args[-1])
    if name == "not":
        return _noted(builders.negation(args[0]))
    if ty is BOOL and name in ("and", "or") and (a is not None or b is not None):
        fixed, other = args if a is not None else args[::-1]
        return fixed if known(fixed) == (name == "or") else other
    if a is not None and b is not None:
        if name in core.COMPARISONS:
            return constant(getattr(operator, name)(a, b), BOOL)
        if name in core.OVERFLOW_TESTS:
            exactly = getattr(operator, name[:3])(a, b)
            return constant(wrap(exactly, ty) == exactly, BOOL)
    if name in _BINARY:
        return _noted(builders.binary(name, args[0], args[1], exact))
    return _noted(core.apply(name, BOOL if name in core.OVERFLOW_TESTS else ty, *args))


def every(*conditions: Expr) -> Expr:
    return reduce(partial(op, "and"), conditions, constant(True, BOOL))


def some(*conditions: Expr) -> Expr:
    return reduce(partial(op, "or"), conditions, constant(False, BOOL))


def pick(condition: Expr, then: Any, otherwise: Any, how: str = "if") -> Expr:
    """`then if condition else otherwise`. One of the two may be a Python number."""
    ty = (then if isinstance(then, Expr) else otherwise).ty
    first: Expr = then if isinstance(then, Expr) else constant(then, ty)
    second: Expr = otherwise if isinstance(otherwise, Expr) else constant(otherwise, ty)
    return first if same(first, second) else _noted(builders.choose(condition, first, second, how))


def cast(expr: Expr, ty: PrimType, exact: bool = False) -> Expr:
    """An `exact` cast is of a float that is known to be in the range of an integer type."""
    if expr.ty is ty:
        return expr
    value = known(expr)
    if value is not None and not expr.ty.is_float and abs(value) < 1 << 53:
        return constant(value, ty)
    return _noted(core.apply("cast", ty, expr, exact=True) if exact else builders.cast(expr, ty))


def same(a: Expr, b: Expr) -> bool:
    if a is b or type(a) is not type(b) or a.ty is not b.ty:
        return a is b
    if type(a) is Apply and type(b) is Apply:
        return a.op == b.op and a.exact == b.exact and all(map(same, a.args, b.args))
    return known(a) is not None and repr(known(a)) == repr(known(b))


def equal(a: Expr, b: Expr) -> Expr:
    """Whether two integers are equal."""
    return builders.TRUE if same(a, b) else op("eq", a, b)


def is_nonzero(x: Expr) -> Expr:
    return x if x.ty is BOOL else op("ne", x, 0)


def is_nan(x: Expr) -> Expr:
    return op("ne", x, x)


def is_finite(x: Expr) -> Expr:
    return op("lt", op("fabs", x), float("inf"))
