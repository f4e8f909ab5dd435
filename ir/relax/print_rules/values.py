"""Printing operands and calls."""

from __future__ import annotations

import math
import struct
from types import NoneType
from typing import Any

from ...expr import Call, Expr, GlobalVar, IntImm, StringImm, Tuple, TupleGetItem, Var
from ...module import IRModule
from ...printer import Doc, Printer, call, code, expression, operator, statement, unless
from ...printer.direct import Show, Text, direct, later, listed
from ...printer.doc import is_keyword_argument
from ...printer.literals import AS_THEY_ARE
from ...printer.names import identifier
from ...printer.shared_rules import bare, explicit
from ...target import VDevice
from ...traversal import walk
from ...types import FLOAT32, INT64, PrimType, Type
from ..calls import CALL_TIR, DeclaredOp
from ..constants import TensorData
from ..distributed import DeviceMesh
from ..memory import VIEW
from ..nodes import Constant, DataflowVar, ExternFunc
from ..op import RelaxOp
from ..structural import PRINT
from ..types import DTensorType, ShapeExpr, TensorType
from .types import placed, type_doc

INLINED = "relax.inlined"
"""The values, by the `id` of their variables, that are printed where they are used."""
_PLAIN = frozenset({NoneType, bool, int, float, str, PrimType})
_PLAIN_OR_VARIABLE = _PLAIN | {Var, DataflowVar}


@expression(ShapeExpr)
@direct
def _shape_value(p: Printer, shape: ShapeExpr, show: Show) -> str:
    dims = []
    for dim in shape.values:
        dims.append(
            f"{dim.value}" if type(dim) is IntImm and show is not later else show(p, bare(dim))
        )
    return f"R.shape([{', '.join(dims)}])"


def _shortest_float32(value: float) -> float:
    if not math.isfinite(value) or abs(value) > 3e38:
        return value
    candidates = (float(f"{value:.{digits}g}") for digits in (6, 7, 8))
    return next((c for c in candidates if struct.pack("f", c) == struct.pack("f", value)), value)


def _nested(contents: TensorData) -> Any:
    items = contents.items()
    if contents.dtype is FLOAT32:
        items = list(map(_shortest_float32, items))
    for extent in reversed(contents.shape):
        items = [items[start : start + extent] for start in range(0, len(items), extent)]
    return items[0]


@expression(Constant)
@direct
def _constant(p: Printer, node: Constant, show: Show) -> Text:
    contents = node.value
    if not isinstance(contents, TensorData):
        return call("R.dtype", contents)
    if type(node.ty) is DTensorType:
        return call("R.dist.const", _nested(contents) if contents.raw else [], node.ty)
    vdevice = getattr(node.ty, "vdevice", None)
    if vdevice is None and contents.raw:
        return f"R.const({show(p, _nested(contents))}, {show(p, contents.dtype)})"
    return _tensor_constant(contents, vdevice=unless(vdevice and placed(p, vdevice), None))


def _tensor_constant(contents: TensorData, **more: object) -> Doc:
    if not contents.raw:
        shape = None if contents.shape == (0,) else contents.shape
        return call("R.const", [], contents.dtype, shape=unless(shape, None), **more)
    return call("R.const", _nested(contents), contents.dtype, **more)


@expression(TensorData)
def _bare_tensor(p: Printer, contents: TensorData) -> Doc:
    """A tensor in an attribute, such as the weights that an importer keeps with a function."""
    return code("{}.value", _tensor_constant(contents))


@expression(ExternFunc)
def _extern(p: Printer, node: ExternFunc) -> Doc:
    stated = () if node.stated_ty is None else (node.stated_ty,)
    written = call("R.ExternFunc", node.global_symbol, *stated)
    return code("{}.with_attr({})", written, explicit(node.attrs)) if node.attrs else written


@statement(ExternFunc)
def _extern_member(p: Printer, node: Any) -> None:
    name = p.context.get((IRModule, id(node)))
    p.line("{}" if name is None else f"{identifier(name)} = {{}}", node)


def operand(p: Printer, value: Any, plain_tuple: bool = False) -> Any:
    """An operand or an attribute, written so that nothing converts it when it is read."""
    kind = type(value)
    if kind in (_PLAIN if INLINED in p.context else _PLAIN_OR_VARIABLE):
        return value
    if kind is Constant or kind is GlobalVar or kind is ShapeExpr:
        return value
    if kind is Tuple:
        fields = tuple([operand(p, field) for field in value.fields])
        written = code("{}", fields) if plain_tuple and fields else call("R.tuple", *fields)
        return written.standing_for(value)
    if kind is StringImm:
        return call("R.str", value.value).standing_for(value)
    if kind is TupleGetItem:
        form = "R.TupleGetItem({}, {})" if type(value.tuple_value) is Tuple else "{}[{}]"
        return code(form, operand(p, value.tuple_value), value.index).standing_for(value)
    if kind is list or kind is tuple:
        return [item if type(item) is int else operand(p, item) for item in value]
    if isinstance(value, Expr):
        if kind is IntImm:
            return call("R.prim_value", bare(value) if value.ty is INT64 else explicit(value))
        inlined = p.context.get(INLINED, {}).get(id(value))
        return value if inlined is None else computed(p, inlined)
    if kind is VDevice or kind is DeviceMesh:
        return placed(p, value)
    if isinstance(value, Type) and kind is not PrimType:
        return type_doc(value)
    return explicit(value) if isinstance(value, dict) else value


def _types(given: object) -> Any:
    return list(map(type_doc, given)) if isinstance(given, list) else type_doc(given)


def _is_distributed(ty: Any) -> bool:
    return type(ty) is not TensorType and any(type(part) is DTensorType for part in walk(ty))


def _keyword(p: Printer, key: str, item: Any) -> Any:
    return _types(item) if key == "ty_args" else operand(p, item)


@operator(RelaxOp)
@direct
def _operator(p: Printer, node: Any, show: Show) -> Text:
    op = node.op
    args, keywords = op.arguments(node)
    if INLINED in p.context or not _PLAIN_OR_VARIABLE.issuperset(map(type, args)):
        # These two do not take a Python tuple for an operand.
        args = [operand(p, arg, op is not PRINT and op is not VIEW) for arg in args]
    written = op.written
    if op is CALL_TIR and any(map(_is_distributed, node.ty_args)):
        written = "dist.call_tir"
    has_its_types = not node.ty_args or isinstance(op, DeclaredOp)
    if has_its_types and not keywords:
        return f"R.{written}({listed(p, args, show)})"
    if has_its_types and all(map(is_keyword_argument, keywords)):
        texts = [listed(p, args, show)] if args else []
        for key, item in keywords.items():
            if type(item) is tuple and AS_THEY_ARE.issuperset(map(type, item)):
                item = list(item)
            elif type(item) not in AS_THEY_ARE:
                item = show(p, _keyword(p, key, item))
            texts.append(f"{key}={item}")
        return f"R.{written}({', '.join(texts)})"
    named = {key: _keyword(p, key, item) for key, item in keywords.items()}
    doc = call(f"R.{written}", *args, **named)
    if has_its_types:
        return doc
    # TVM's passes add type arguments to operators whose functions take none.
    head = (doc,) if node.attrs else (op.name, [operand(p, arg) for arg in node.args])
    return call("R.emit_with_ty", *head, ty_args=_types(list(node.ty_args)))


@operator(ExternFunc)
def _packed_call(p: Printer, node: Any) -> Doc:
    types = _types(node.ty_args[0] if len(node.ty_args) == 1 else list(node.ty_args))
    args = [operand(p, arg) for arg in node.args]
    if not (node.op.is_plain or node.ty_args or node.attrs):
        return call(code("{}", node.op), *args)
    stated = {"ty_args": types} if node.ty_args else {}
    callee = node.op.global_symbol if node.op.is_plain else node.op
    return call("R.call_packed", callee, *args, **stated, **explicit(node.attrs))


def computed(p: Printer, value: Any) -> Any:
    """The right side of a binding."""
    if INLINED in p.context:
        value = p.context[INLINED].get(id(value), value)
    if type(value) is Call and isinstance(value.op, RelaxOp):
        return value
    if type(value) is Call and isinstance(value.op, Var | GlobalVar):
        callee, *args = [operand(p, part) for part in (value.op, *value.args)]
        return call(callee, *args).standing_for(value)
    if type(value) is not Call and type(value) is not TupleGetItem and type(value.ty) is PrimType:
        return operand(p, value) if type(value) is IntImm else call("R.prim_value", value)
    return operand(p, value, plain_tuple=True)
