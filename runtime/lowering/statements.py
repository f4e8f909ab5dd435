"""The rule for each class of statement."""

from __future__ import annotations

from ...ir.display.diagnostics import error
from ...ir.equality import structural_equal
from ...ir.expr import Call
from ...ir.numbers import scalar
from ...ir.tasks import Task
from ...ir.tirx import nodes, ops
from ...ir.tirx.device.nodes import TilePrimitiveCall
from ...ir.types import INT64
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, cast, constant
from ..core.nodes import Block, Const, Expr, Local
from ..errors import cannot_run, exception_named, failure
from . import buffers, watching
from .allocations import allocate, allocate_windows
from .arithmetic import convert
from .context import Context, Pointer, Rule, Tensor, carrier
from .launches import launch_threads
from .tiles import tile_primitive


def _sequence(context: Context, node: nodes.SeqStmt) -> Task[None]:
    for statement in node.seq:
        yield context.statement(statement)


def _store(context: Context, node: nodes.BufferStore) -> Task[None]:
    if isinstance(node.value, Call) and node.value.op is ops.UNDEF:
        watching.lent(context, buffers.tensor_of(context, node.buffer, node).whole)
        return
    value, *indices = yield from context.operands((node.value, *node.indices))
    buffers.store(context, buffers.tensor_of(context, node.buffer, node), indices, value, node)


def _evaluate(context: Context, node: nodes.Evaluate) -> Task[None]:
    yield from context.value(node.value)


def _bind(context: Context, node: nodes.Bind) -> Task[None]:
    value = yield from context.value(node.value)
    context.bind(node.var, context.keep_value(value, node.var.name))


def _declare(context: Context, node: nodes.DeclBuffer) -> Task[None]:
    pointer = yield from context.value(node.data)
    if isinstance(pointer, Tensor):
        pointer = pointer.data
    if not isinstance(pointer, Pointer):
        raise error("bad-operand", f"`{node.buffer.name}` needs a pointer for its data", at=node)
    yield from buffers.declare(context, node.buffer, pointer, node)


def _bounds(context: Context, node: nodes.For) -> Task[tuple[Expr, Expr, Expr]]:
    """A loop's start, stop and step."""
    extent, ty = node.extent, node.loop_var.ty
    direct = type(extent) is scalar.Sub and structural_equal(extent.b, node.min)
    parts = [node.min, extent.a if direct else extent]  # type: ignore[attr-defined]
    values = yield from context.operands(parts if node.step is None else [*parts, node.step])
    start, end, *steps = [context.scalar(value, node) for value in values]
    start, end = context.keep(cast(start, ty)), cast(end, ty)
    stop = end if direct else binary("add", start, end)
    step = context.keep(cast(steps[0], INT64)) if steps else ONE
    return cast(start, INT64), context.checkable(cast(stop, INT64)), step


def _for(context: Context, node: nodes.For) -> Task[None]:
    if node.kind == "thread_binding":
        if node.thread_binding is None:
            raise cannot_run("a loop that is bound to no thread axis", node)
        yield from launch_threads(context, node)
        return
    start, stop, step = yield from _bounds(context, node)
    variable, scope = node.loop_var, context.scope()
    counter = Local(variable.name, INT64)
    prologue: Block = []
    if builders.is_constant(step, 1):
        context.bind(variable, cast(counter, variable.ty, variable.ty.dtype != "uint64"))
    else:
        context.require(binary("ne", step, ZERO), "the loop's step is not zero", ValueError, node)
        direction = builders.choose(binary("lt", ZERO, step), ONE, constant(-1))
        distance = binary("sub", binary("sub", stop, start), direction)
        position, counter = counter, Local("", INT64)
        value = binary("add", start, binary("mul", counter, step))
        prologue.append(core.Assign(node, position, value))
        context.bind(variable, cast(position, variable.ty, variable.ty.dtype != "uint64"))
        start, stop = ZERO, binary("add", binary("floordiv", distance, step), ONE)
    context.loops.append(False)
    prologue += yield from allocate_windows(context, node)
    body = prologue + (yield from context.body(node.body))
    context.leave(scope)
    needs_order = context.loops.pop() or id(node) in context.plan.in_order
    # The sanitizer runs every loop in order, and must still know which ones claim to be parallel.
    is_serial = context.launch is not None or (needs_order and not context.watch.sanitize)
    kind = "serial" if node.kind == "parallel" and is_serial else node.kind
    context.emit(core.Loop(node, counter, start, stop, body, kind))


def _while(context: Context, node: nodes.While) -> Task[None]:
    context.loops.append(False)
    with context.inside(head := Block()):
        test = yield from context.condition(node.condition)
    if not builders.is_constant(test, True):
        head.append(core.If(node, test, [], [core.Break(node)]))
    body = yield from context.body(node.body)
    context.loops.pop()
    context.emit(core.While(node, head + body))


def _if(context: Context, node: nodes.IfThenElse) -> Task[None]:
    test = yield from context.condition(node.condition)
    then = yield from context.body(node.then_case)
    otherwise = [] if node.else_case is None else (yield from context.body(node.else_case))
    context.emit(core.If(node, test, then, otherwise))


def _assert(context: Context, node: nodes.AssertStmt) -> Task[None]:
    test = yield from context.condition(node.condition)
    message = "".join(part.value for part in node.message_parts) or "assertion failed"
    fail = failure(exception_named(node.error_kind.value), node, "{}", message)
    context.guard(test, "the assertion holds", fail, at=node)


def _attribute(context: Context, node: nodes.AttrStmt) -> Task[None]:
    outer = context.reducer
    context.reducer = node.node if isinstance(node.node, nodes.CommReducer) else outer
    yield context.statement(node.body)
    context.reducer = outer


def _return(context: Context, node: nodes.Return) -> Task[None]:
    value = yield from context.value(node.value)
    if context.launch is not None:  # It ends one thread.
        context.emit(core.Return(node))
        return
    context.serialise()
    results = [convert(context.scalar(value, node), ty) for ty in context.results]
    context.emit(core.Return(node, tuple(results)))


def finish(context: Context, function: nodes.PrimFunc) -> None:
    """End a function, which must have returned by now if it declares a result."""
    if context.results and not (context.block and type(context.block[-1]) is core.Return):
        if function.ret_type is not None:
            fail = failure(RuntimeError, function, "`{}` ended without a `return`", function.name)
            context.guard(builders.FALSE, "the function returns a value", fail, at=function)
        zeros = tuple(constant(0, carrier(ty)) for ty in context.results)
        context.emit(core.Return(function, zeros))


def _realize(context: Context, node: nodes.SBlockRealize) -> Task[None]:
    test = yield from context.condition(node.predicate)
    outer, scope = context.block, context.scope()
    if type(test) is not Const or not test.value or node.block.alloc_buffers:
        context.block = []
        outer.append(core.If(node, test, context.block, []))
    values = yield from context.operands(node.iter_values)
    for axis, value in zip(node.block.iter_vars, values, strict=True):
        context.at = axis
        term = cast(context.scalar(value, axis), axis.var.ty)
        context.bind(axis.var, context.keep(term, axis.var.name))
    yield context.statement(node.block)
    context.leave(scope)
    context.block = outer


def _block(context: Context, node: nodes.SBlock) -> Task[None]:
    watch, atomic = context.watch, context.watch.atomic
    watch.blocks.append(node)
    watch.atomic = atomic | watching.combining(context, node)
    for buffer in node.alloc_buffers:
        yield from allocate(context, buffer)
    for region in node.match_buffers:
        yield from buffers.match_region(context, region)
    if node.init is not None:
        first: Expr = builders.TRUE
        for axis in node.iter_vars:
            if axis.iter_type == "reduce":
                start = ZERO if axis.dom is None else (yield from context.integer(axis.dom.min))
                at_start = binary("eq", (yield from context.integer(axis.var)), start)
                first = context.small(builders.choose(first, at_start, builders.FALSE))
        context.emit(core.If(node.init, first, (yield from context.body(node.init)), []))
    yield context.statement(node.body)
    watch.blocks.pop()
    watch.atomic = atomic


STATEMENTS: dict[type, Rule] = {
    nodes.SeqStmt: _sequence,
    nodes.BufferStore: _store,
    nodes.Evaluate: _evaluate,
    nodes.Bind: _bind,
    nodes.AllocBuffer: lambda context, node: allocate(context, node.buffer),
    nodes.DeclBuffer: _declare,
    nodes.For: _for,
    nodes.While: _while,
    nodes.IfThenElse: _if,
    nodes.AssertStmt: _assert,
    nodes.AttrStmt: _attribute,
    nodes.Return: _return,
    nodes.SBlockRealize: _realize,
    nodes.SBlock: _block,
    TilePrimitiveCall: tile_primitive,
}
