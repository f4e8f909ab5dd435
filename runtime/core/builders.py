"""Builds core expressions, folding integer constants as it goes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any

from ...ir.numbers import scalar
from ...ir.numbers.convert import holds, wrap
from ...ir.types import BOOL, INT64, PrimType
from .nodes import COMPARISONS, Apply, Const, Expr, Load, apply
from .scalars import round_to

TRUE, FALSE = Const(True, BOOL), Const(False, BOOL)
ZERO, ONE = Const(0, INT64), Const(1, INT64)
RING_OPS = ("add", "sub", "mul")
DIVISIONS = ("div", "mod", "floordiv", "floormod")
OPERATORS = {
    scalar.Add: "add",
    scalar.Sub: "sub",
    scalar.Mul: "mul",
    scalar.Div: "div",
    scalar.Mod: "mod",
    scalar.FloorDiv: "floordiv",
    scalar.FloorMod: "floormod",
    scalar.Min: "min",
    scalar.Max: "max",
    scalar.LShift: "shl",
    scalar.RShift: "shr",
    scalar.BitwiseAnd: "and",
    scalar.BitwiseOr: "or",
    scalar.BitwiseXor: "xor",
    scalar.EQ: "eq",
    scalar.NE: "ne",
    scalar.LT: "lt",
    scalar.LE: "le",
}
"""The core's name for each of the IR's binary operators that it has."""
_FOLDS = {name: cls.compute for cls, name in OPERATORS.items()}


def constant(value: Any, ty: PrimType = INT64) -> Const:
    if ty.is_float:
        return Const(round_to(float(value), ty), ty)
    return Const(bool(value) if ty is BOOL else wrap(value, ty), ty)


def is_constant(term: Expr, value: int) -> bool:
    return type(term) is Const and term.value == value


def binary(op: str, a: Expr, b: Expr, exact: bool = False) -> Expr:
    """An arithmetic or bitwise operator, or a comparison."""
    ty = BOOL if op in COMPARISONS else a.ty
    if not a.ty.is_float:
        if type(b) is Const:
            undefined = (
                b.value == 0 if op in DIVISIONS else op[0:2] == "sh" and not 0 <= b.value < 64
            )
            if type(a) is Const and not undefined:
                return constant(_FOLDS[op](a.value, b.value), ty)
            if b.value == (op == "mul") and op in RING_OPS:
                return a
        elif type(a) is Const and a.value == (op == "mul") and op in ("add", "mul"):
            return b
    return Apply(op, (a, b), ty, a.size + b.size + 1, exact)


def product(factors: Iterable[Expr], exact: bool = False) -> Expr:
    result: Expr = ONE
    for factor in factors:
        result = binary("mul", result, factor, exact)
    return result


def choose(condition: Expr, then: Expr, otherwise: Expr, op: str = "if") -> Expr:
    if type(condition) is Const:
        return then if condition.value else otherwise
    if then.ty is BOOL and type(then) is Const and type(otherwise) is Const:
        if then.value == otherwise.value:
            return then
        return condition if then.value else negation(condition)
    return apply(op, then.ty, condition, then, otherwise)


def negation(condition: Expr) -> Expr:
    if type(condition) is Const:
        return FALSE if condition.value else TRUE
    if type(condition) is Apply and condition.op == "not":
        return condition.args[0]
    return apply("not", BOOL, condition)


def all_of(*tests: Expr) -> Expr:
    """Each test is evaluated, so this needs no branch."""
    return reduce(partial(binary, "and"), tests) if tests else TRUE


def any_of(*tests: Expr) -> Expr:
    return reduce(partial(binary, "or"), tests) if tests else FALSE


def is_finite(term: Expr) -> Expr:
    if not term.ty.is_float:
        return TRUE
    return binary("lt", apply("fabs", term.ty, term), constant(math.inf, term.ty))


def cast(term: Expr, ty: PrimType, exact: bool = False) -> Expr:
    source = term.ty
    if source is ty:
        return term
    if type(term) is Const and (source.is_float == ty.is_float or ty is BOOL):
        return constant(term.value, ty)
    if source.is_float or ty.is_float or ty is BOOL:
        if type(term) is Apply and term.op == "cast" and ty.is_float and ty.bits < source.bits:
            narrow = term.args[0]
            if narrow.ty is ty and source.is_float:
                return narrow
        return Apply("cast", (term,), ty, term.size + 1)
    widening = holds(ty, source)
    if type(term) is Apply and term.exact:
        if term.op == "cast":
            return cast(term.args[0], ty, exact or widening)
        if widening and term.op in RING_OPS:  # An optimiser sees more in int64 index arithmetic.
            return binary(term.op, cast(term.args[0], ty), cast(term.args[1], ty), True)
    return Apply("cast", (term,), ty, term.size + 1, exact or widening)


def bitcast(term: Expr, ty: PrimType) -> Expr:
    if type(term) is Apply and term.op == "bitcast":
        term = term.args[0]
    if not term.ty.is_float and not ty.is_float:
        return cast(term, ty)
    return term if term.ty is ty else apply("bitcast", ty, term)


def widened(term: Expr) -> Expr:
    """The same arithmetic done in int64, for an extent, which is never meant to wrap."""
    if type(term) is Apply and term.ty is not INT64 and term.op in (*RING_OPS, *DIVISIONS):
        return binary(term.op, widened(term.args[0]), widened(term.args[1]))
    return cast(term, INT64)


def parts(term: Expr) -> Iterator[Expr]:
    """`term` and everything in it."""
    stack = [term]
    while stack:
        yield (term := stack.pop())
        if type(term) is Apply:
            stack += term.args
        elif type(term) is Load:
            stack.append(term.index)


def reads_memory(term: Expr) -> bool:
    return term.size > 1 and any(type(part) is Load for part in parts(term))


def is_movable(term: Expr) -> bool:
    """Whether `term` depends only on its locals, and needs no guard on a divisor before it."""
    for part in parts(term):
        divides = type(part) is Apply and part.op in DIVISIONS and not part.ty.is_float
        if type(part) is Load or (divides and not getattr(part.args[1], "value", 0)):  # type: ignore[union-attr]
            return False
    return True


def inexact(term: Expr) -> Expr:
    """`term` without the proofs that hold only where it stood."""
    return apply(term.op, term.ty, *map(inexact, term.args)) if type(term) is Apply else term
