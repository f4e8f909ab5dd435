"""How `T` spells the scalars and the types that all dialects share.

Python's operators fold constants and convert operands, so one is printed only where reading it
back builds the very same node. Elsewhere the node's constructor is.
"""

from __future__ import annotations

import math
from typing import Any

from ...expr import (
    Call,
    Expr,
    FloatImm,
    IntImm,
    TupleType,
)
from ...numbers import scalar
from ...numbers.convert import LARGEST_FLOAT
from ...printer import (
    Doc,
    Printer,
    call,
    code,
    expression,
    infix,
    namespace,
    operator,
    prefix,
    unless,
)
from ...printer.shared_rules import Annotation, Typed, annotation, bare, explicit
from ...target import Target
from ...types import BOOL, HANDLE, INT32, INT64, VOID, OpaqueType, PointerType, PrimType

namespace("T", "from irloom.script import tirx as T")

_CONSTANTS = (IntImm, FloatImm)
_NAMED_WIDTHS = (8, 16, 32, 64)
_NAMED_LANES = (1, 4, 8, 16, 32, 64)  # TVM has names for two lanes, but they do not work.


def has_constructor(ty: PrimType) -> bool:
    """Whether `T` has a name for this dtype."""
    if ty is BOOL or ty.element.dtype == "bfloat16":
        return ty.lanes == 1
    return (ty.is_float or (ty.is_integer and ty.bits in _NAMED_WIDTHS)) and (
        ty.lanes in _NAMED_LANES
    )


def named_dtype(ty: Any) -> Any:
    """A dtype by its name in `T`, if it has one. Any other type stays as it is."""
    is_named = isinstance(ty, PrimType) and (has_constructor(ty) or ty is VOID)
    return code(f"T.{ty}") if is_named else ty


@expression(Annotation)
def _annotation(p: Printer, written: Annotation) -> Any:
    return named_dtype(written.ty)


@expression(Typed)
def _typed(p: Printer, written: Typed) -> Doc:
    return call("T.int32", written.constant.value).standing_for(written.constant)


def dtype_argument(ty: Any) -> Any:
    """A type as the argument that gives a call its result."""
    if isinstance(ty, PointerType):
        return "handle" if ty == HANDLE else code("{}.ty", _pointer_variable(ty))
    return ty


def _pointer_variable(ty: PointerType) -> Doc:
    if isinstance(ty.element_type, OpaqueType):
        return call(f"T.{ty.element_type.name}")
    return call("T.handle", ty.element_type, ty.storage_scope)


@expression(PointerType)
def _pointer(p: Printer, ty: PointerType) -> Doc:
    return code("T.handle") if ty == HANDLE else _pointer_variable(ty)


@expression(TupleType)
def _tuple_type(p: Printer, ty: TupleType) -> Doc:
    return call("T.Tuple", *map(annotation, ty.fields))


@expression(Target)
def _target(p: Printer, target: Target) -> Doc:
    if target.host is not None and "preset" in target.config:
        return call("T.target", target.config["preset"], host=target.host.spelling())
    return call("T.target", target.spelling())


@expression(IntImm)
def _integer(p: Printer, node: IntImm) -> Any:
    ty = node.ty
    if ty is INT32:
        return bare(node)
    if has_constructor(ty) and node.value < 1 << 63:
        return code(f"T.{ty.dtype}({bool(node.value) if ty is BOOL else node.value})")
    return call("T.IntImm", ty, node.value)


@expression(FloatImm)
def _float(p: Printer, node: FloatImm) -> Doc:
    value = float(node.value)
    if LARGEST_FLOAT["float32"] < abs(value) < math.inf:  # TVM's `T.float64` refuses it.
        return call("T.FloatImm", node.ty, value)
    return code(f"T.{node.ty}({value!r})" if math.isfinite(value) else f'T.{node.ty}("{value}")')


@operator(scalar.IF_THEN_ELSE)
def _if_then_else(p: Printer, node: Call) -> Doc:
    condition, then, otherwise = node.args
    if isinstance(condition, IntImm) or condition.ty is not BOOL or then.ty != otherwise.ty:
        return raw_call(node)
    return call("T.if_then_else", *node.args)


@operator(scalar.VSCALE)
def _vscale(p: Printer, node: Call) -> Doc:
    return call("T.vscale")


def raw_call(node: Call) -> Doc:
    """A call in the form that converts, folds and infers nothing."""
    attrs = unless(explicit(node.attrs), {})
    return call("T.call_intrin", dtype_argument(node.ty), node.op, *node.args, attrs=attrs)


_FOLDED_OPERANDS: dict[type, tuple[tuple[int, ...], tuple[int, ...]]] = {
    scalar.Add: ((0,), (0,)),
    scalar.Sub: ((), (0,)),
    scalar.Mul: ((0, 1), (0, 1)),
    **dict.fromkeys((scalar.Div, scalar.Mod, scalar.FloorDiv, scalar.FloorMod), ((0,), (0, 1))),
    **dict.fromkeys((scalar.And, scalar.Or), ((0, 1), (0, 1))),
    **dict.fromkeys((scalar.LShift, scalar.RShift), ((), (0,))),
}
"""The constants, on the left and on the right, with which an operator builds no node."""
_FUNCTIONS = {scalar.Min: "T.min", scalar.Max: "T.max", scalar.Mod: "T.truncmod"}
_ON_INTEGERS = (scalar.Mod, scalar.FloorDiv, scalar.FloorMod, scalar.LShift, scalar.RShift)


def _reads_back(node: scalar.Binary) -> bool:
    """Whether the operator or function for `node` would build it from its operands."""
    a, b, cls = node.a, node.b, type(node)
    ty = a.ty
    left, right = _FOLDED_OPERANDS.get(cls, ((), ()))
    if isinstance(b, _CONSTANTS):
        if isinstance(a, _CONSTANTS) or b.value in right:
            return False
        if cls in (scalar.LShift, scalar.RShift) and not 0 <= b.value < ty.bits:
            return False
    elif isinstance(a, _CONSTANTS) and a.value in left:
        return False
    if ty is not b.ty or type(ty) is not PrimType:
        return False
    if ty is BOOL and cls in (scalar.Add, scalar.Sub):
        return False
    if cls is scalar.Div:
        return ty.is_float
    if cls is scalar.And or cls is scalar.Or:
        return ty is BOOL
    if cls in _ON_INTEGERS:
        return ty.is_integer
    return a is not b or cls not in _FUNCTIONS


def _promoted(operand: Expr) -> Any:
    """Beside an int64, a small Python number becomes one."""
    small = type(operand) is IntImm and operand.ty is INT64 and abs(operand.value) < 1 << 31
    return bare(operand) if small else operand


@expression(scalar.Binary)
def binary(p: Printer, node: scalar.Binary) -> Doc:
    if not _reads_back(node):
        return call(f"T.{type(node).__name__}", node.a, node.b)
    a, b = _promoted(node.a), _promoted(node.b)
    return infix(a, node.symbol, b) if node.symbol else call(_FUNCTIONS[type(node)], a, b)


@expression(scalar.Not)
def _not(p: Printer, node: scalar.Not) -> Doc:
    exact = node.a.ty is BOOL and not isinstance(node.a, IntImm)
    return prefix("not", node.a) if exact else call("T.Not", node.a)


@expression(scalar.BitwiseNot)
def _invert(p: Printer, node: scalar.BitwiseNot) -> Doc:
    return call("T.BitwiseNot", node.a) if isinstance(node.a, IntImm) else prefix("~", node.a)


@expression(scalar.Cast)
def _cast(p: Printer, node: scalar.Cast) -> Doc:
    return call("T.Cast", node.ty, node.value)


@expression(scalar.Select)
def _select(p: Printer, node: scalar.Select) -> Doc:
    return call("T.Select", node.condition, node.true_value, node.false_value)


@expression(scalar.Let)
def _let(p: Printer, node: scalar.Let) -> Doc:
    return call("T.Let", node.body, where={node.var: node.value})


@expression(scalar.Ramp)
def _ramp(p: Printer, node: scalar.Ramp) -> Doc:
    return call("T.Ramp", node.base, node.stride, node.lanes)


@expression(scalar.Broadcast)
def _broadcast(p: Printer, node: scalar.Broadcast) -> Doc:
    return call("T.Broadcast", node.value, node.lanes)


@expression(scalar.Shuffle)
def _shuffle(p: Printer, node: scalar.Shuffle) -> Doc:
    return call("T.Shuffle", list(node.vectors), list(node.indices))
