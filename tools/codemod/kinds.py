"""Tells the values that an old assignment bound with a let from those that it only named."""

from __future__ import annotations

import re

import libcst as cst

from .facts import Facts, Kind
from .syntax import code, value_of

SCALAR_TYPE = re.compile(r"(u?int\d+|b?float\d+(_\w+)?|e\dm\d_float8)(x\d+)?|bool|boolean")
BUFFER_ATTRIBUTES = frozenset(
    {"access_ptr", "data", "elem_offset", "offset_of", "shape", "strides", "vload", "vstore"}
)
LETS = ("tir.LetStmt", "tir.let")
_CALLS = {
    Kind.BUFFER: "Buffer buffer buffer_decl decl_buffer alloc_buffer match_buffer",
    Kind.DEFINITION: "var Var SizeVar size_var handle void ptr Ptr buffer_var env_thread "
    "launch_thread thread_axis iter_var IterVar allocate_const LetStmt",
    Kind.OTHER: "comm_reducer CommReducer target index_map Range BufferRegion attr "
    "block realize Assert",
}
_KIND_OF_CALL = {name: kind for kind, names in _CALLS.items() for name in names.split()}
_ONCE_NAMED = {Kind.DEFINITION: Kind.SCALAR, Kind.POINTER: Kind.SCALAR, Kind.META: Kind.UNKNOWN}
_PYTHON_API = ("tvm.tir.", "tvm.te.")
_BUILTINS = {"list": Kind.SEQUENCE, "tuple": Kind.SEQUENCE, "dict": Kind.OTHER}
_KIND_OF_SYNTAX = {
    **dict.fromkeys((cst.Integer, cst.Float, cst.Comparison, cst.UnaryOperation), Kind.SCALAR),
    **dict.fromkeys((cst.SimpleString, cst.FormattedString, cst.ConcatenatedString), Kind.STRING),
    **dict.fromkeys((cst.Tuple, cst.List, cst.ListComp), Kind.SEQUENCE),
    **dict.fromkeys((cst.Dict, cst.DictComp, cst.Set, cst.Lambda), Kind.OTHER),
    cst.BooleanOperation: Kind.SCALAR,
}


def kind_of(facts: Facts, node: cst.BaseExpression) -> Kind:
    """The kind of an expression whose parts are already in `facts.kinds`."""
    kinds = facts.kinds
    match node:
        case cst.Name(value="True" | "False"):
            return Kind.SCALAR
        case cst.Name(value="None"):
            return Kind.OTHER
        case cst.Name() | cst.Attribute() if facts.member(node):
            return Kind.OTHER
        case cst.Name():
            variable = facts.uses.get(node)
            kind = variable.kind if variable else Kind.UNKNOWN
            return _ONCE_NAMED.get(kind, kind)
        case cst.Attribute(attr=cst.Name(value="shape" | "strides")):
            return Kind.SEQUENCE
        case cst.Attribute(attr=cst.Name(value="dtype")):
            return Kind.STRING
        case cst.BinaryOperation():
            sides = kinds[node.left], kinds[node.right]
            return next((k for k in (Kind.SEQUENCE, Kind.STRING) if k in sides), Kind.SCALAR)
        case cst.IfExp():
            return kinds[node.orelse if kinds[node.body] is Kind.UNKNOWN else node.body]
        case cst.Subscript():
            return _subscript(facts, node)
        case cst.Call():
            return _call(facts, node)
    return _KIND_OF_SYNTAX.get(type(node), Kind.UNKNOWN)


def has_step(node: cst.Subscript) -> bool:
    slices = [item.slice for item in node.slice if isinstance(item.slice, cst.Slice)]
    return any(part.step and code(part.step) != "1" for part in slices)


def _subscript(facts: Facts, node: cst.Subscript) -> Kind:
    sliced = any(isinstance(item.slice, cst.Slice) for item in node.slice)
    base = facts.kinds[node.value]
    if facts.member(node.value) == "tir.Buffer":
        return Kind.BUFFER
    if sliced and base is Kind.SEQUENCE:
        return Kind.SEQUENCE
    if sliced:  # With a step it loads a vector; without, it is a region.
        return Kind.SCALAR if has_step(node) else Kind.OTHER
    return Kind.SCALAR if base is Kind.BUFFER else Kind.UNKNOWN


def _call(facts: Facts, node: cst.Call) -> Kind:
    dialect, _, name = facts.member(node.func).partition(".")
    path = facts.path(node.func) or ""
    if path.endswith(".meta_var"):
        return Kind.META
    if path.startswith(_PYTHON_API):
        return _KIND_OF_CALL.get(path.rpartition(".")[2], Kind.SCALAR)
    if dialect == "tir":
        if name == "allocate":
            return Kind.DEFINITION if value_of(node, "condition", 3) else Kind.POINTER
        if name.startswith("axis.") or (
            SCALAR_TYPE.fullmatch(name) and not value_of(node, "expr", 0)
        ):
            return Kind.DEFINITION
        return _KIND_OF_CALL.get(name, Kind.SCALAR)
    if isinstance(node.func, cst.Attribute) and node.func.attr.value == "get_flattened_buffer":
        return Kind.BUFFER
    if helper := facts.uses.get(node.func):
        results = {facts.kinds.get(result, Kind.UNKNOWN) for result in helper.results}
        return results.pop() if len(results) == 1 else Kind.UNKNOWN
    if isinstance(node.func, cst.Name):
        return _BUILTINS.get(node.func.value, Kind.UNKNOWN)
    return Kind.UNKNOWN


def unwrap_meta(facts: Facts, node: cst.BaseExpression) -> cst.BaseExpression:
    """The value that a name holds once it is assigned `node`."""
    if isinstance(node, cst.Call) and (facts.path(node.func) or "").endswith(".meta_var"):
        return value_of(node, "value", 0) or node
    return node


def pairs(
    target: cst.BaseExpression, value: cst.BaseExpression
) -> list[tuple[cst.BaseExpression, cst.BaseExpression]] | None:
    """The elements of `a, b = e, f`, matched up; None unless both sides are written out."""
    if not (isinstance(target, cst.Tuple | cst.List) and isinstance(value, cst.Tuple | cst.List)):
        return None
    elements = (*target.elements, *value.elements)
    if len(target.elements) != len(value.elements) or any(
        isinstance(element, cst.StarredElement) for element in elements
    ):
        return None
    return [(a.value, b.value) for a, b in zip(target.elements, value.elements, strict=True)]


def opens_no_scope(facts: Facts, item: cst.WithItem) -> bool:
    """Whether 0.27 writes this `with` item as a plain statement."""
    if item.asname and not isinstance(item.asname.name, cst.Name):
        return False
    is_pointer = facts.kinds[item.item] is Kind.POINTER
    return is_pointer or facts.callee(item.item) in ("tir.decl_buffer", *LETS)
