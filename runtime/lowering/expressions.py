"""The rule for each class of expression."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, FloatImm, GlobalVar, IntImm, NamedInt, Op, StringImm, Var
from ...ir.node import Node
from ...ir.numbers import scalar
from ...ir.site import Place
from ...ir.tasks import Task
from ...ir.tirx.nodes import Buffer, TensorLoad
from ...ir.tirx.ops import CALL_PACKED, Intrinsic
from ...ir.types import BOOL, PointerType
from ..core import builders
from ..core import nodes as core
from ..core.builders import OPERATORS, binary, cast, constant
from ..core.markers import Access
from ..core.nodes import Block, Const, Expr, Local
from ..errors import cannot_run
from . import buffers, narrow
from .arithmetic import by_lane, combine, convert
from .calls import call_kernel
from .collectives import COLLECTIVES
from .context import Context, Rule, carrier, element_type, lanes_of, vector_of
from .device_memory import DEVICE_MEMORY
from .intrinsics import INTRINSICS, by_meaning
from .printing import PRINTING, message_call

ON_DEVICE = COLLECTIVES | DEVICE_MEMORY | PRINTING

_OPERATORS = {**OPERATORS, scalar.GT: "lt", scalar.GE: "le"}


def _constant(context: Context, node: IntImm | FloatImm) -> Expr:
    ty = element_type(node.ty, node)
    if ty in narrow.CARRIERS:
        return constant(narrow.nearest(node.value, ty), carrier(ty))
    return cast(constant(node.value, ty), carrier(ty))


def _unbound(context: Context, node: Var) -> None:
    message = f"`{node.name}` has no value: no argument, loop or binding gives it one"
    raise error("undefined-name", message, at=context.at).note("declared here", at=node)


def _binary(context: Context, node: scalar.Binary) -> Task[Any]:
    values = yield from context.operands((node.a, node.b))
    kind = type(node)
    if kind is scalar.GT or kind is scalar.GE:
        values.reverse()
    ty = element_type(node.a.ty, node)
    return by_lane(partial(combine, context, _OPERATORS[kind], ty, node), values, node)


def _logical(context: Context, node: scalar.Binary) -> Task[Any]:
    conjunction = type(node) is scalar.And
    if node.ty.lanes != 1:
        values = yield from context.operands((node.a, node.b))
        return by_lane(partial(binary, "and" if conjunction else "or"), values, node)
    first = yield from context.condition(node.a)
    block, value = yield from context.branch(node.b)
    second = block, cast(context.scalar(value, node.b), BOOL)
    if conjunction:
        return choice(context, first, second, ([], builders.FALSE), node)
    return choice(context, first, ([], builders.TRUE), second, node)


def choice(
    context: Context, test: Expr, then: tuple[Block, Any], otherwise: tuple[Block, Any], at: Place
) -> Any:
    """One of two branches. Only the guards and effects of the chosen one take place."""
    if type(test) is Const:
        block, value = then if test.value else otherwise
        context.block += block
        return value
    if not all(isinstance(value, Expr | tuple) for _, value in (then, otherwise)):
        raise cannot_run("a choice between values that are not numbers", at)
    if getattr(then[1], "ty", None) is not getattr(otherwise[1], "ty", None):
        raise error("dtype-mismatch", "the two values differ in type", at=at)
    if all(type(statement) in (core.Guard, Access) for statement in (*then[0], *otherwise[0])):
        if then[0] or otherwise[0] or type(then[1]) is tuple:
            test = context.checkable(test)
            context.emit(core.If(context.at, test, then[0], otherwise[0]))
        return by_lane(partial(builders.choose, test), (then[1], otherwise[1]), at)

    def join(first: Expr, second: Expr) -> Local:
        result = Local("", first.ty)
        then[0].append(core.Assign(context.at, result, first))
        otherwise[0].append(core.Assign(context.at, result, second))
        return result

    context.emit(core.If(context.at, test, then[0], otherwise[0]))
    return by_lane(join, (then[1], otherwise[1]), at)


def _conditional(
    context: Context, node: Node, condition: Any, then: object, otherwise: object
) -> Task[Any]:
    if condition.ty.lanes != 1:
        values = yield from context.operands((condition, then, otherwise))
        return by_lane(lambda c, a, b: builders.choose(cast(c, BOOL), a, b, "select"), values, node)
    test = yield from context.condition(condition)
    first = yield from context.branch(then)
    return choice(context, test, first, (yield from context.branch(otherwise)), node)


def _select(context: Context, node: scalar.Select) -> Task[Any]:
    return _conditional(context, node, node.condition, node.true_value, node.false_value)


def _not(context: Context, node: scalar.Not | scalar.BitwiseNot) -> Task[Any]:
    def invert(term: Expr) -> Expr:
        if term.ty is BOOL or type(node) is scalar.Not:
            return builders.negation(cast(term, BOOL))
        return combine(context, "xor", term.ty, node, term, constant(-1, term.ty))

    return by_lane(invert, [(yield from context.value(node.a))], node)


def _cast(context: Context, node: scalar.Cast) -> Task[Any]:
    value = yield from context.value(node.value)
    if isinstance(node.ty, PointerType):
        return value
    ty = element_type(node.ty, node)
    value = context.keep_value(value) if ty in narrow.CARRIERS else value  # It is used often.
    return by_lane(lambda term: convert(term, ty), [value], node)


def _let(context: Context, node: scalar.Let) -> Task[Any]:
    value = yield from context.value(node.value)
    scope = context.scope()
    context.bind(node.var, context.keep_value(value, node.var.name))
    block, result = yield from context.branch(node.body)
    context.block += block
    context.leave(scope)
    return result


def _ramp(context: Context, node: scalar.Ramp) -> Task[Any]:
    base, stride = yield from context.operands((node.base, node.stride))
    base = context.keep(context.scalar(base, node))
    stride = context.keep(cast(context.scalar(stride, node), base.ty))
    steps = [binary("mul", stride, constant(lane, base.ty)) for lane in range(abs(node.ty.lanes))]
    return tuple([binary("add", base, step) for step in steps])


def _broadcast(context: Context, node: scalar.Broadcast) -> Task[Any]:
    value = yield from context.value(node.value)
    return (context.keep(context.scalar(value, node)),) * abs(node.ty.lanes)


def _shuffle(context: Context, node: scalar.Shuffle) -> Task[Any]:
    vectors = yield from context.operands(node.vectors)
    lanes = [lane for vector in vectors for lane in lanes_of(vector)]
    picked = []
    for index in (yield from context.operands(node.indices)):
        if type(index) is not Const or not 0 <= index.value < len(lanes):
            message = f"a shuffle needs constant indices below {len(lanes)}"
            raise error("bad-index", message, at=node)
        picked.append(lanes[index.value])
    return vector_of(picked)


def _load(context: Context, node: TensorLoad) -> Task[Any]:
    indices = yield from context.operands(node.indices)
    return buffers.load(context, buffers.tensor_of(context, node.source, node), indices, node)


def _call(context: Context, node: Call) -> Any:
    op = node.op
    if op is scalar.IF_THEN_ELSE:
        return _conditional(context, node, *node.args)
    if isinstance(op, GlobalVar):
        return call_kernel(context, node, op.name_hint, node.args)
    if isinstance(op, Intrinsic) and op.meaning and op.takes(len(node.args)):
        return by_meaning(context, node, op)
    if op is CALL_PACKED and (task := message_call(context, node)):
        return task
    rule = INTRINSICS.get(op.name) or ON_DEVICE.get(op.name) if isinstance(op, Op) else None
    if rule is None:
        raise cannot_run(f"`{op.name}`" if isinstance(op, Op) else "an indirect call", node)
    return rule(context, node)


EXPRESSIONS: dict[type, Rule] = {
    **dict.fromkeys((IntImm, NamedInt, FloatImm), _constant),
    **dict.fromkeys((Var, Buffer), _unbound),
    **dict.fromkeys(_OPERATORS, _binary),
    **dict.fromkeys((scalar.And, scalar.Or), _logical),
    **dict.fromkeys((scalar.Not, scalar.BitwiseNot), _not),
    StringImm: lambda context, node: node.value,
    scalar.Cast: _cast,
    scalar.Select: _select,
    scalar.Let: _let,
    scalar.Ramp: _ramp,
    scalar.Broadcast: _broadcast,
    scalar.Shuffle: _shuffle,
    TensorLoad: _load,
    Call: _call,
}
