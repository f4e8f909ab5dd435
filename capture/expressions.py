"""Builds the jit's expressions, folding what would otherwise leave checks that cannot fail."""

from __future__ import annotations

import operator
from typing import Any

from ..ir.expr import Expr, FloatImm, IntImm
from ..ir.jit.nodes import Apply
from ..ir.numbers.convert import wrap
from ..ir.types import BOOL, INT64, PrimType
from ..runtime.core.builders import RING_OPS
from ..runtime.core.nodes import COMPARISONS, OVERFLOW_TESTS
from ..runtime.core.scalars import round_to


def constant(value: Any, ty: PrimType = INT64) -> Expr:
    if ty.is_float:
        return FloatImm(round_to(float(value), ty), ty)
    return IntImm(int(bool(value)) if ty is BOOL else wrap(int(value), ty), ty)


def known(expr: Expr) -> Any:
    """The value of a constant, or else None."""
    return expr.value if isinstance(expr, IntImm | FloatImm) else None


def size_of(expr: Expr) -> int:
    return expr.size if type(expr) is Apply else 1


def _apply(name: str, args: tuple[Expr, ...], ty: PrimType, exact: bool = False) -> Expr:
    return Apply(name, args, ty, exact, 1 + sum(map(size_of, args)))


def op(name: str, *operands: Any, exact: bool = False) -> Expr:
    """One of the core's operators. A Python number takes the type of the other operands."""
    ty = next(operand.ty for operand in operands if isinstance(operand, Expr))
    args = tuple(x if isinstance(x, Expr) else constant(x, ty) for x in operands)
    result = BOOL if name in COMPARISONS or name in OVERFLOW_TESTS else ty
    a, b = known(args[0]), known(args[-1])
    if name == "not" and a is not None:
        return constant(not a, BOOL)
    if name == "not" and type(args[0]) is Apply and args[0].op == "not":
        return args[0].args[0]
    if ty is BOOL and name in ("and", "or") and (a is not None or b is not None):
        fixed, other = args if a is not None else args[::-1]
        return fixed if known(fixed) == (name == "or") else other
    if name in OVERFLOW_TESTS and a is not None and b is not None:
        exactly = getattr(operator, name[:3])(a, b)
        return constant(wrap(exactly, ty) == exactly, BOOL)
    if name in COMPARISONS or (name in RING_OPS and ty.is_integer):
        if a is not None and b is not None:
            return constant(getattr(operator, name)(a, b), result)
        if name in RING_OPS and b == (name == "mul"):
            return args[0]
        if name in ("add", "mul") and a == (name == "mul"):
            return args[1]
    return _apply(name, args, result, exact)


def pick(condition: Expr, then: Any, otherwise: Any) -> Expr:
    """`then if condition else otherwise`. One of the two may be a Python number."""
    ty = (then if isinstance(then, Expr) else otherwise).ty
    first: Expr = then if isinstance(then, Expr) else constant(then, ty)
    second: Expr = otherwise if isinstance(otherwise, Expr) else constant(otherwise, ty)
    if known(condition) is not None:
        return first if known(condition) else second
    return first if same(first, second) else _apply("if", (condition, first, second), ty)


def cast(expr: Expr, ty: PrimType, exact: bool = False) -> Expr:
    """An `exact` cast is of a float that is known to be in the range of an integer type."""
    if expr.ty is ty:
        return expr
    value = known(expr)
    if value is not None and (ty.is_float if expr.ty.is_float else abs(value) < 1 << 53):
        return constant(value, ty)
    return _apply("cast", (expr,), ty, exact)


def same(a: Expr, b: Expr) -> bool:
    if a is b or type(a) is not type(b) or a.ty is not b.ty:
        return a is b
    if type(a) is Apply and type(b) is Apply:
        return a.op == b.op and a.exact == b.exact and all(map(same, a.args, b.args))
    return known(a) is not None and repr(known(a)) == repr(known(b))


def is_nan(x: Expr) -> Expr:
    return op("ne", x, x)


def is_finite(x: Expr) -> Expr:
    return op("lt", op("fabs", x), float("inf"))
