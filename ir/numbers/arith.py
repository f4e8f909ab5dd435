"""Arithmetic on scalars and vectors, with TVM's promotion and its folding of constants.

It departs from TVM only where that gives another result than Python: `x * 0.0` and `0.0 / x` keep
their NaN, and operands are compared and divided in a type that holds them both.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..display.diagnostics import DiagnosticError, error
from ..expr import Call, Expr, FloatImm, IntImm, Var
from ..listener import listener
from ..traversal import pre_order
from ..types import BOOL, FLOAT32, FLOAT64, INT32, INT64, PrimType, prim_type
from . import scalar
from .convert import (
    LARGEST_FLOAT,
    as_prim,
    cast,
    const,
    integer_range,
    is_exact,
    promote,
    unify,
    wrap,
)
from .ieee import to_float32
from .scalar import Binary

Rule = Callable[[Any, Any], Expr]
_CONSTANTS = (IntImm, FloatImm)


def _fold(cls: type[Binary], a: Any, b: Any) -> Expr | None:
    """The result for two constants. Floats narrower than 32 bits are not folded."""
    function, ty = cls.compute, a.ty
    if type(a) is IntImm:
        return IntImm.unchecked(wrap(function(a.value, b.value), ty), ty)
    if ty is FLOAT32:
        folded = FloatImm(to_float32(function(to_float32(a.value), to_float32(b.value))), ty)
        told = listener()
        left, right = told.exact_value(a), told.exact_value(b)
        if left is not None and right is not None:
            told.on_literal(folded, function(float(left), float(right)))
        return folded
    return FloatImm(function(a.value, b.value), ty) if ty is FLOAT64 else None


def _boolean_arithmetic(symbol: str) -> DiagnosticError:
    message = f"`{symbol}` of two booleans is a number in Python, but a boolean in NumPy and TVM"
    return error("boolean-arithmetic", message).help(
        "to count, cast one first: `T.int32(condition)`; for logic, use `or` or `!=`"
    )


def _ordered(left: object, right: object) -> tuple[Expr, Expr]:
    """`unify` for an operator that needs the operands' order, which a lost sign would change."""
    if not (isinstance(right, Expr) and isinstance(left, Expr)) or left.ty is right.ty:
        return unify(left, right)
    a, b = as_prim(left), as_prim(right)
    signed, other = (a, b) if a.ty.kind == "int" else (b, a)
    loses_sign = signed.ty.kind == "int" and other.ty.kind == "uint"
    if not loses_sign or other.ty.bits < signed.ty.bits or not _may_be_negative(signed):
        return unify(a, b)
    if other.ty.bits >= 64:
        message = f"no type holds both {signed.ty} and {other.ty}"
        raise error("dtype-mismatch", message).help("cast one to the type of the other")
    wide = prim_type(f"int{max(32, 2 * other.ty.bits)}")
    return unify(promote(a, wide.with_lanes(a.ty.lanes)), promote(b, wide.with_lanes(b.ty.lanes)))


_KEEP_SIGN = (scalar.Add, scalar.Mul, scalar.FloorDiv, scalar.Min, scalar.Max, scalar.RShift)


def _may_be_negative(value: Expr) -> bool:
    return any(
        part.value < 0
        if type(part) is IntImm
        else type(part) is not Var or listener().may_be_negative(part)
        for part in pre_order(value, _sign_givers)
        if not _sign_givers(part)
    )


def _sign_givers(value: object) -> tuple[Expr, ...]:
    if isinstance(value, _KEEP_SIGN):
        return value.a, value.b
    return (value.b,) if type(value) is scalar.FloorMod else ()


def add(a: Any, b: Any) -> Expr:
    a, b = unify(a, b)
    if type(b) in _CONSTANTS:
        if type(a) in _CONSTANTS and (folded := _fold(scalar.Add, a, b)) is not None:
            return folded
        if b.value == 0:
            return a  # type: ignore[no-any-return]
    if type(a) in _CONSTANTS and a.value == 0:
        return b  # type: ignore[no-any-return]
    if a.ty is BOOL:
        raise _boolean_arithmetic("+")
    return scalar.Add.unchecked(a, b, a.ty)


def subtract(a: Any, b: Any) -> Expr:
    a, b = unify(a, b)
    if type(b) in _CONSTANTS:
        if type(a) in _CONSTANTS and (folded := _fold(scalar.Sub, a, b)) is not None:
            return folded
        if b.value == 0:
            return a  # type: ignore[no-any-return]
    if a.ty is BOOL:
        raise _boolean_arithmetic("-")
    return scalar.Sub.unchecked(a, b, a.ty)


def multiply(a: Any, b: Any) -> Expr:
    a, b = unify(a, b)
    if type(a) in _CONSTANTS:
        if type(b) in _CONSTANTS and (folded := _fold(scalar.Mul, a, b)) is not None:
            return folded
        if a.value == 1:
            return b  # type: ignore[no-any-return]
        if a.value == 0 and _is_finite(b):
            return a  # type: ignore[no-any-return]
    if type(b) in _CONSTANTS:
        if b.value == 1:
            return a  # type: ignore[no-any-return]
        if b.value == 0 and _is_finite(a):
            return b  # type: ignore[no-any-return]
    return scalar.Mul.unchecked(a, b, a.ty)


def _is_finite(value: Expr) -> bool:
    if type(value) is scalar.Cast and value.ty.bits >= 32:
        return not value.value.ty.is_float
    return not value.ty.is_float or (isinstance(value, FloatImm) and math.isfinite(value.value))


def _is_index(ty: PrimType) -> bool:
    """TVM folds remainders and operations on bits for these types alone."""
    return ty is INT32 or ty is INT64


def negate(value: object) -> Expr:
    value = as_prim(value)
    if value.ty.kind in ("uint", "bool"):
        return subtract(0 if value.ty.kind == "bool" else const(0, value.ty), value)
    return multiply(value, const(-1, value.ty.element))


def _division(cls: type[Binary], remainder: bool) -> Rule:
    def divide(left: object, right: object) -> Expr:
        a, b = _ordered(left, right)
        if not a.ty.is_integer and cls not in (scalar.Div, scalar.Mod):
            raise _needs_integers(cls, a.ty).help(
                "for floats, use `T.fmod(a, b)` or `T.floor(a / b)`" if a.ty.is_float else None
            )
        if isinstance(b, _CONSTANTS) and b.value == 0:
            raise error("division-by-zero", "division by zero").about(right)
        unsigned_constants = a.ty.kind == "uint" and type(a) is type(b) is IntImm
        if remainder and not (_is_index(a.ty) or (unsigned_constants and cls is scalar.FloorMod)):
            return cls(a, b, a.ty)
        if isinstance(b, _CONSTANTS):
            if type(a) in _CONSTANTS and (folded := _fold(cls, a, b)) is not None:
                return folded
            if b.value == 1:
                return IntImm(0, a.ty) if remainder else a
            if type(a) is FloatImm and a.value == 0 and not math.isnan(b.value):
                return a
        if type(a) is IntImm and a.value == 0:
            return a
        return cls.unchecked(a, b, a.ty)

    return divide


def _needs_integers(cls: type[Binary], ty: PrimType) -> DiagnosticError:
    return error("bad-operand", f"`{cls.symbol or cls.__name__}` needs integers, not {ty}")


divide = _division(scalar.Div, remainder=False)
truncmod = _division(scalar.Mod, remainder=True)
floordiv = _division(scalar.FloorDiv, remainder=False)
floormod = _division(scalar.FloorMod, remainder=True)


def true_divide(a: object, b: object) -> Expr:
    left, right = unify(a, b)
    if not left.ty.is_float:
        raise error("integer-division", "`/` is ambiguous for two integers").help(
            "use `//` to round down, `T.truncdiv` to round towards zero, or cast to a float"
        )
    return divide(left, right)


def _extreme(cls: type[Binary]) -> Rule:
    def choose(left: object, right: object) -> Expr:
        a, b = _ordered(left, right)
        if isinstance(a, _CONSTANTS) and isinstance(b, _CONSTANTS):
            return const(cls.compute(a.value, b.value), a.ty)
        return a if a is b else cls.unchecked(a, b, a.ty)

    return choose


minimum = _extreme(scalar.Min)
maximum = _extreme(scalar.Max)


def _comparison(cls: type[Binary]) -> Rule:
    def compare(left: object, right: object) -> Expr:
        if type(left) is float or type(right) is float:
            left, right = _rounded_like(left, right), _rounded_like(right, left)
        a, b = _ordered(left, right)
        if isinstance(b, _CONSTANTS) and isinstance(a, _CONSTANTS):
            return IntImm(int(cls.compute(a.value, b.value)), BOOL)
        return cls.unchecked(a, b, BOOL if a.ty.lanes == 1 else BOOL.with_lanes(a.ty.lanes))

    return compare


equal = _comparison(scalar.EQ)
not_equal = _comparison(scalar.NE)
less = _comparison(scalar.LT)
less_equal = _comparison(scalar.LE)
greater = _comparison(scalar.GT)
greater_equal = _comparison(scalar.GE)


def compared_as_written(cls: type[Binary], left: object, right: object) -> Expr:
    """A comparison in which a literal takes the other side's type, and nothing is folded.

    That is how TVM parses `==` and `!=`, and any comparison that has a literal on its left.
    """
    a, b = _ordered(_literal_like(left, right), _literal_like(right, left))
    return cls.unchecked(a, b, BOOL.with_lanes(a.ty.lanes))


def _rounded_like(value: Any, other: Any) -> Any:
    """As in NumPy, a literal is compared with a narrow float in that float's type."""
    ty = getattr(other, "ty", None)
    narrow = type(value) is float and type(ty) is PrimType and ty.is_float and ty.bits < 32
    return _literal_like(value, other) if narrow and not is_exact(value, other.ty) else value


def _literal_like(value: Any, other: Any) -> Any:
    is_float = isinstance(other, Expr) and getattr(other.ty, "is_float", False)
    is_number = type(value) in (int, float)
    if is_float and is_number and abs(value) <= LARGEST_FLOAT[other.ty.element.dtype]:
        return const(value, other.ty.element)
    return _like(value, other)


def _like(value: object, other: object) -> Any:
    """A Python integer in the type of the other operand, if it fits there."""
    if type(value) is int and isinstance(other, Expr) and isinstance(other.ty, PrimType):
        low, high = integer_range(other.ty)
        if low <= value <= high and other.ty.kind in ("int", "uint", "bool"):
            return IntImm.unchecked(value, other.ty.element)
    return value


def _bitwise(cls: type[Binary], shift: bool = False) -> Rule:
    def combine(left: object, right: object) -> Expr:
        a, b = unify(_like(left, right), _like(right, left))
        if a.ty.is_float or (shift and not a.ty.is_integer):
            raise _needs_integers(cls, a.ty)
        if isinstance(b, IntImm):
            if shift and not 0 <= b.value < a.ty.bits:
                message = f"cannot shift {a.ty} by {b.value} bits"
                raise error("out-of-range", message).about(right)
            if isinstance(a, IntImm) and _is_index(a.ty):
                return IntImm(wrap(cls.compute(a.value, b.value), a.ty), a.ty)
            if shift and b.value == 0 and _is_index(a.ty):
                return a
        return cls(a, b, a.ty)

    return combine


bitwise_and = _bitwise(scalar.BitwiseAnd)
bitwise_or = _bitwise(scalar.BitwiseOr)
bitwise_xor = _bitwise(scalar.BitwiseXor)
shift_left = _bitwise(scalar.LShift, shift=True)
shift_right = _bitwise(scalar.RShift, shift=True)


def bitwise_not(value: object) -> Expr:
    operand = as_prim(value)
    if operand.ty.is_float:
        raise error("bad-operand", f"`~` needs an integer, not {operand.ty}").about(value)
    return scalar.BitwiseNot(operand, operand.ty)


def truth(value: object) -> Expr:
    """`value` as a boolean: like Python, a number is true unless it is zero."""
    operand = as_prim(value)
    if operand.ty.kind == "bool":
        return operand
    return not_equal(operand, const(0, operand.ty))


def logical_not(value: object) -> Expr:
    operand = truth(value)
    return scalar.Not(operand, operand.ty)


def if_then_else(condition: object, then: object, otherwise: object) -> Expr:
    test = truth(condition)
    if test.ty.lanes != 1:
        message = f"a condition must be a scalar, not {test.ty}"
        raise error("lane-mismatch", message).about(condition).help("`T.Select` chooses by lane")
    if not (isinstance(then, Expr) and isinstance(otherwise, Expr) and then.ty == otherwise.ty):
        then, otherwise = unify(then, otherwise)
    if isinstance(test, IntImm):
        chosen: Expr = then if test.value else otherwise
        listener().on_skipped(otherwise if test.value else then)
        return chosen
    choice = Call(scalar.IF_THEN_ELSE, (test, then, otherwise), then.ty)
    listener().on_computed(choice)
    return choice


def to_type(value: object, ty: PrimType) -> Expr:
    """`value` in the type `ty`; a Python number goes there directly, keeping all its digits."""
    if type(value) is int or type(value) is float:
        return const(value, ty)
    return cast(as_prim(value), ty)


PrimType.operators.update(
    {
        "+": add,
        "-": subtract,
        "*": multiply,
        "/": true_divide,
        "//": floordiv,
        "%": floormod,
        "&": bitwise_and,
        "|": bitwise_or,
        "^": bitwise_xor,
        "<<": shift_left,
        ">>": shift_right,
        "==": equal,
        "!=": not_equal,
        "<": less,
        "<=": less_equal,
        ">": greater,
        ">=": greater_equal,
        "neg": negate,
        "pos": as_prim,
        "~": bitwise_not,
        "not": logical_not,
        "astype": lambda value, dtype: cast(as_prim(value), prim_type(dtype)),
    }
)
