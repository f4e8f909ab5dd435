"""Nodes written out by name, which are built as they are, with nothing folded or promoted."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from ...ir import expr
from ...ir.display.diagnostics import error, warning
from ...ir.expr import Expr, TupleType, describe
from ...ir.listener import listener
from ...ir.numbers import scalar
from ...ir.numbers.convert import as_integer, as_prim, const
from ...ir.tirx import buffers
from ...ir.tirx.ops import as_buffer, value_type
from ...ir.types import BOOL, VOID, Type, prim_type
from ..meta import as_text
from .builder import new_variable
from .dtypes import as_type
from .external import call_intrin
from .intrinsics import broadcast, ramp

__all__ = [
    "EQ", "GE", "GT", "LE", "LT", "NE", "Add", "And", "BitwiseAnd", "BitwiseNot", "BitwiseOr",
    "BitwiseXor", "Broadcast", "BufferLoad", "Call", "Cast", "Div", "FloatImm", "FloorDiv",
    "FloorMod", "IntImm", "LShift", "Let", "Max", "Min", "Mod", "Mul", "Not", "Or", "RShift",
    "Ramp", "Select", "Shuffle", "Sub", "Tuple", "Var",
]  # fmt: skip

_ANY_KIND = ("int", "uint", "bool", "float")
_BITS = ("int", "uint", "bool")


def _same_type(what: str, a: object, b: object) -> tuple[Expr, Expr]:
    left, right = as_prim(a), as_prim(b)
    if left.ty is not right.ty:
        message = f"`T.{what}` needs operands of one type, not {left.ty} and {right.ty}"
        raise error("dtype-mismatch", message).about(b).help("convert one with `T.cast`")
    return left, right


def _of_kind(what: str, value: object, kinds: tuple[str, ...]) -> Expr:
    operand = as_prim(value)
    if operand.ty.kind not in kinds:
        raise error("bad-operand", f"`T.{what}` does not take {operand.ty}").about(value)
    return operand


def _binary(cls: type[scalar.Binary], kinds: tuple[str, ...] = _ANY_KIND) -> Callable[..., Expr]:
    name = cls.__name__

    def construct(a: object, b: object) -> Expr:
        left, right = _same_type(name, a, b)
        ty = _of_kind(name, left, kinds).ty
        is_test = issubclass(cls, scalar.Comparison)
        return cls(left, right, BOOL.with_lanes(ty.lanes) if is_test else ty)

    construct.__name__ = construct.__qualname__ = name
    construct.__doc__ = cls.__doc__
    return construct


def _short_circuit(cls: type[scalar.Binary]) -> Callable[[Any, Any], Expr]:
    build = _binary(cls, ("bool",))

    @wraps(build)
    def join(a: object, b: object) -> Expr:
        listener().on_conditional(b)
        joined = build(a, b)
        listener().on_computed(joined)
        return joined

    return join


Add, Sub, Mul = _binary(scalar.Add), _binary(scalar.Sub), _binary(scalar.Mul)
Div, Mod = _binary(scalar.Div), _binary(scalar.Mod)
FloorDiv, FloorMod = _binary(scalar.FloorDiv), _binary(scalar.FloorMod)
Min, Max = _binary(scalar.Min), _binary(scalar.Max)
EQ, NE, LT = _binary(scalar.EQ), _binary(scalar.NE), _binary(scalar.LT)
LE, GT, GE = _binary(scalar.LE), _binary(scalar.GT), _binary(scalar.GE)
And, Or = _short_circuit(scalar.And), _short_circuit(scalar.Or)
BitwiseAnd, BitwiseOr = _binary(scalar.BitwiseAnd, _BITS), _binary(scalar.BitwiseOr, _BITS)
BitwiseXor = _binary(scalar.BitwiseXor, _BITS)
LShift, RShift = _binary(scalar.LShift, _BITS), _binary(scalar.RShift, _BITS)


def Not(a: object) -> Expr:
    operand = _of_kind("Not", a, ("bool",))
    return scalar.Not(operand, operand.ty)


def BitwiseNot(a: object) -> Expr:
    operand = _of_kind("BitwiseNot", a, _BITS)
    return scalar.BitwiseNot(operand, operand.ty)


def Cast(dtype: object, value: object) -> Expr:
    ty, operand = prim_type(dtype), as_prim(value)
    if ty.lanes != operand.ty.lanes:
        raise error("lane-mismatch", f"cannot cast {operand.ty} to {ty}").about(value)
    return scalar.Cast(operand, ty)


def Select(condition: object, true_value: object, false_value: object) -> Expr:
    """Choose between two values, both of which may be evaluated; `T.if_then_else` evaluates one."""
    test = _of_kind("Select", condition, ("bool",))
    a, b = _same_type("Select", true_value, false_value)
    if test.ty.lanes not in (1, a.ty.lanes):
        raise error("lane-mismatch", f"{test.ty} cannot choose between {a.ty}").about(condition)
    return scalar.Select(test, a, b, a.ty)


def _literal(what: str, dtype: object, value: object, kinds: tuple[str, ...]) -> Expr:
    ty = prim_type(dtype)
    if ty.kind not in kinds or ty.lanes != 1:
        raise error("bad-operand", f"`T.{what}` cannot have the type {ty}").about(dtype)
    number = getattr(value, "value", value)
    if not isinstance(number, int | float) or (isinstance(number, float) and not ty.is_float):
        raise error("bad-operand", f"`T.{what}` cannot hold {describe(value)}").about(value)
    return const(number, ty)


def IntImm(dtype: object, value: int) -> Expr:
    return _literal("IntImm", dtype, value, _BITS)


def FloatImm(dtype: object, value: float) -> Expr:
    return _literal("FloatImm", dtype, value, ("float",))


Ramp, Broadcast = ramp, broadcast


def _sequence(values: object, role: str) -> Any:
    if not isinstance(values, tuple | list) or not values:
        raise error("bad-argument", f"{role} must be a list that is not empty").about(values)
    return values


def Shuffle(vectors: object, indices: object) -> Expr:
    """Pick lanes from the concatenation of `vectors`."""
    parts = tuple(map(as_prim, _sequence(vectors, "the vectors")))
    picks = tuple(map(as_integer, _sequence(indices, "the indices")))
    if len({part.ty.element for part in parts}) > 1:
        raise error("dtype-mismatch", "the vectors must have one element type").about(vectors)
    lanes = sum(part.ty.lanes for part in parts)
    for pick in picks:
        if isinstance(pick, expr.IntImm) and not 0 <= pick.value < lanes:
            warning("index-out-of-range", f"there is no lane {pick.value} among {lanes}").issue()
    return scalar.Shuffle(parts, picks, parts[0].ty.with_lanes(len(picks)))


def Let(expr: object, where: dict[Any, Any]) -> Expr:
    """`expr`, in which the one variable in `where` has the value given for it."""
    if not isinstance(where, dict) or [type(key) for key in where] != [_Var]:
        raise error("bad-argument", "`where` must map one variable to its value").about(where)
    ((variable, value),) = where.items()
    body = as_prim(expr)
    return scalar.Let(_same_type("Let", variable, value)[1], variable, body, body.ty)


_Var = expr.Var


def Var(name: str = "", ty: Any = "int32") -> Expr:
    return new_variable(as_text(name, "a name"), ty if isinstance(ty, Type) else value_type(ty))


def BufferLoad(buffer: object, indices: object) -> Expr:
    source: Any = as_buffer(buffer)
    return buffers.load(source, indices)


def Call(op: object, args: object, attrs: object = None, *, ret_ty: object = None) -> Expr:
    """A call of the operator with this name, such as "tirx.exp"."""
    operands = args if isinstance(args, tuple | list) else _sequence(args, "the operands")
    return call_intrin(VOID if ret_ty is None else ret_ty, op, *operands, attrs=attrs)


def Tuple(*fields: object) -> TupleType:
    """The type of a tuple, for `T.let[...]` or a return annotation."""
    return TupleType(tuple(map(as_type, fields)))
