"""Inferring the types of the shared expressions again, after their operands have changed."""

from __future__ import annotations

from typing import Any

from .display.diagnostics import error
from .equality import structural_equal
from .expr import Call, Expr, Tuple, TupleGetItem, TupleType, Var, make_tuple, tuple_member
from .node import Node
from .numbers import arith, scalar
from .numbers.convert import as_prim, cast, unify
from .pass_rules import retypes
from .traversal import nodes_in, transform
from .types import BOOL, PrimType

BUILDERS: dict[type, arith.Rule] = {
    scalar.Add: arith.add,
    scalar.Sub: arith.subtract,
    scalar.Mul: arith.multiply,
    scalar.Div: arith.divide,
    scalar.Mod: arith.truncmod,
    scalar.FloorDiv: arith.floordiv,
    scalar.FloorMod: arith.floormod,
    scalar.Min: arith.minimum,
    scalar.Max: arith.maximum,
    scalar.EQ: arith.equal,
    scalar.NE: arith.not_equal,
    scalar.LT: arith.less,
    scalar.LE: arith.less_equal,
    scalar.GT: arith.greater,
    scalar.GE: arith.greater_equal,
}
"""By class: the function that builds one, with promotion and folding."""


def retyped(root: Node, done: dict[int, Any]) -> Any:
    """`root` after its nodes' rules in `retypes`. `done` is as for `transform`.

    If a rule changes a variable that its node defines, the uses that follow change with it.
    """

    def rule(old: Any, new: object) -> Any:
        if type(new) is Call and new is not old:
            new = _with_result_type(old, new)
        retype = retypes.of(new)
        result = None if retype is None else retype(new)
        if result is None:
            return new
        if type(result) is type(old):
            done.update(zip(map(id, _defined(old)), _defined(result), strict=True))
        return result

    return transform(root, rule, done)


def _defined(node: Node) -> list[Node]:
    fields = [getattr(node, name) for name, role, _ in node.node_fields if role == "definition"]
    return [part for part in nodes_in(fields) if isinstance(part, Var)]


def _with_result_type(old: Any, new: Any) -> Any:
    """A call can state any type, so it changes only if the operator had implied the old one."""
    rule = getattr(new.op, "result", None)
    if not callable(rule) or all(a.ty is b.ty for a, b in zip(old.args, new.args, strict=True)):
        return new
    return new.replace(ty=rule(new.args)) if rule(old.args) is old.ty else new


def with_type(node: Any, ty: Any) -> Any:
    """What a rule gives for a node that must have this type."""
    return None if node.ty is ty else node.replace(ty=ty)


@retypes(scalar.Binary)
def _binary(node: scalar.Binary) -> Expr | None:
    a, b = node.a, node.b
    is_alike = a.ty is b.ty and type(a.ty) is PrimType
    if not is_alike and type(node) in BUILDERS:
        return BUILDERS[type(node)](a, b)
    a, b = (a, b) if is_alike else unify(a, b)
    ty = BOOL.with_lanes(a.ty.lanes) if isinstance(node, scalar.Comparison) else a.ty
    return None if is_alike and node.ty is ty else node.replace(a=a, b=b, ty=ty)


@retypes(scalar.Not, scalar.BitwiseNot)
def _unary(node: scalar.Not) -> Any:
    return with_type(node, as_prim(node.a).ty)


@retypes(scalar.Select)
def _select(node: scalar.Select) -> Any:
    if node.true_value.ty is node.false_value.ty:
        return with_type(node, node.true_value.ty)
    then, otherwise = unify(node.true_value, node.false_value)
    return node.replace(true_value=then, false_value=otherwise, ty=then.ty)


@retypes(Call)
def _choice(node: Call) -> Any:
    if node.op is not scalar.IF_THEN_ELSE or node.args[1].ty == node.args[2].ty == node.ty:
        return None
    then, otherwise = unify(*node.args[1:])
    return node.replace(args=(node.args[0], then, otherwise), ty=then.ty)


@retypes(scalar.Let)
def _let(node: scalar.Let) -> Any:
    if node.value.ty is node.var.ty or type(node.var.ty) is not PrimType:
        return with_type(node, node.body.ty)
    return node.replace(value=cast(as_prim(node.value), node.var.ty), ty=node.body.ty)


@retypes(scalar.Ramp, scalar.Broadcast)
def _vector(node: Any) -> Any:
    lane = as_prim(node.base if type(node) is scalar.Ramp else node.value)
    return with_type(node, lane.ty.with_lanes(node.ty.lanes))


@retypes(Tuple)
def _tuple(node: Tuple) -> Tuple | None:
    new = make_tuple(node.fields)
    return None if _same_type(new.ty, node.ty) else new


@retypes(TupleGetItem)
def _member(node: TupleGetItem) -> TupleGetItem | None:
    if type(node.tuple_value.ty) is not TupleType:
        raise error("bad-operand", "this takes a member of something that is not a tuple")
    new = tuple_member(node.tuple_value, node.index)
    return None if _same_type(new.ty, node.ty) else new


def _same_type(a: object, b: object) -> bool:
    return a is b or structural_equal(a, b)
