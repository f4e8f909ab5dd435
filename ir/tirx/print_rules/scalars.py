"""How `T` spells the scalars and the types that all dialects share.

Python's operators fold constants and convert operands, so one is printed only where reading it
back builds the very same node. Elsewhere the node's constructor is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

from ...expr import Call, FloatImm, IntImm, NamedInt, TupleType
from ...numbers import scalar
from ...numbers.convert import LARGEST_FLOAT
from ...printer import Doc, Printer, call, code, expression, namespace, operator, prefix, unless
from ...printer.direct import Show, Text, direct, later, listed
from ...printer.doc import ANY, COMPARISON, PRECEDENCE, UNARY
from ...printer.rules import WRITERS
from ...printer.shared_rules import Annotation, Typed, annotation, bare, explicit
from ...target import Target
from ...types import BOOL, HANDLE, INT32, INT64, VOID, OpaqueType, PointerType, PrimType, prim_type

namespace("T", "from irloom.script import tirx as T")

_CONSTANTS = frozenset({IntImm, NamedInt, FloatImm})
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
@direct
def _integer(p: Printer, node: IntImm, show: Show) -> Text:
    ty, value = node.ty, node.value
    if ty is INT32:
        return (str(value), UNARY) if value < 0 else str(value)
    if (ty is INT64 or has_constructor(ty)) and value < 1 << 63:
        return f"T.{ty.dtype}({bool(value) if ty is BOOL else value})"
    return call("T.IntImm", ty, value)


def shape_text(p: Printer, extents: Iterable[Any], show: Show) -> str:
    """The text of a tuple, written faster because most extents are constants."""
    texts = []
    for extent in extents:
        ty = extent.ty if type(extent) is IntImm and show is not later else None
        if ty is INT32:
            texts.append(f"{extent.value}")
        else:
            texts.append(f"T.int64({extent.value})" if ty is INT64 else show(p, extent))
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"


@expression(FloatImm)
@direct
def _float(p: Printer, node: FloatImm, show: Show) -> Text:
    value = float(node.value)
    if LARGEST_FLOAT["float32"] < abs(value) < math.inf:  # TVM's `T.float64` refuses it.
        return call("T.FloatImm", node.ty, value)
    dtype = node.ty.dtype
    return f"T.{dtype}({value!r})" if math.isfinite(value) else f'T.{dtype}("{value}")'


@operator(scalar.IF_THEN_ELSE)
@direct
def _if_then_else(p: Printer, node: Call, show: Show) -> Text:
    condition, then, otherwise = node.args
    if (
        isinstance(condition, IntImm)
        or condition.ty is not BOOL
        or (then.ty is not otherwise.ty and then.ty != otherwise.ty)
    ):
        return raw_call(node)
    return f"T.if_then_else({listed(p, node.args, show)})"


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
_ON_SHIFTS = (scalar.LShift, scalar.RShift)


def _takes(cls: type, ty: PrimType) -> bool:
    """Whether the operator or function for `cls` builds that node from operands of this type."""
    if cls is scalar.Div:
        return ty.is_float
    if cls is scalar.And or cls is scalar.Or:
        return ty is BOOL
    if cls in _ON_INTEGERS:
        return ty.is_integer
    return ty is not BOOL or cls not in (scalar.Add, scalar.Sub)


@cache
def _spelling(cls: Any, dtype: str) -> tuple[Any, ...] | None:
    """The folded operands, the symbol, and the precedence of the node and of each operand."""
    if not _takes(cls, prim_type(dtype)):
        return None
    level = PRECEDENCE.get(cls.symbol, ANY)
    sides = (level + (level == COMPARISON), level + 1) if cls.symbol else (ANY, ANY)
    return *_FOLDED_OPERANDS.get(cls, ((), ())), cls.symbol, level, *sides


def _promoted(constant: Any) -> Any:
    """Beside an int64, a small Python number becomes one."""
    is_small = type(constant) is IntImm and constant.ty is INT64 and abs(constant.value) < 1 << 31
    return bare(constant) if is_small else constant


def binary(p: Printer, node: Any, show: Show) -> Text:
    """The operator or function that builds `node` or, if it would fold, the constructor."""
    a, b, cls = node.a, node.b, node.__class__
    ty = a.ty
    spelling = _spelling(cls, ty.dtype) if ty is b.ty and type(ty) is PrimType else None
    if spelling is None:
        return constructed(node)
    left, right, symbol, level, left_level, right_level = spelling
    if type(a) in _CONSTANTS:
        if a.value in left or type(b) in _CONSTANTS:
            return constructed(node)
        x, y = show(p, _promoted(a), left_level), show(p, b, right_level)
    elif type(b) not in _CONSTANTS:
        x, y = show(p, a, left_level), show(p, b, right_level)
    elif (y := b.value) in right or (cls in _ON_SHIFTS and not 0 <= y < ty.bits):
        return constructed(node)
    else:
        x = show(p, a, left_level)
        is_number = (ty is INT32 or ty is INT64) and type(b) is IntImm and 0 <= y < 1 << 31
        if not is_number or show is later or p.writers is not WRITERS:
            y = show(p, _promoted(b), right_level)
    return (f"{x} {symbol} {y}", level) if symbol else f"{_FUNCTIONS[cls]}({x}, {y})"


expression(scalar.Binary)(direct(binary))


def constructed(node: scalar.Binary) -> Doc:
    return call(f"T.{type(node).__name__}", node.a, node.b)


@expression(scalar.Not)
def _not(p: Printer, node: scalar.Not) -> Doc:
    exact = node.a.ty is BOOL and not isinstance(node.a, IntImm)
    return prefix("not", node.a) if exact else call("T.Not", node.a)


@expression(scalar.BitwiseNot)
def _invert(p: Printer, node: scalar.BitwiseNot) -> Doc:
    return call("T.BitwiseNot", node.a) if isinstance(node.a, IntImm) else prefix("~", node.a)


@expression(scalar.Cast)
@direct
def _cast(p: Printer, node: scalar.Cast, show: Show) -> str:
    return f"T.Cast({show(p, node.ty)}, {show(p, node.value)})"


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
