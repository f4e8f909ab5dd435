"""Barriers, and the operations by which threads pass values: shuffles, votes and reductions.

Each is a few phases. The threads of a phase run in order, so a reduction is a running total.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, IntImm
from ...ir.site import Place
from ...ir.tasks import Task, run
from ...ir.tirx import nodes
from ...ir.types import BOOL, INT64, PrimType
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, cast, choose, constant
from ..core.markers import BLOCK_WIDE, WARP, WARPGROUP, Barrier, Launch, Sharing
from ..core.nodes import Expr, Local, Memory
from ..errors import cannot_run, failure
from . import buffers, numbers
from .arithmetic import by_lane, combine, convert
from .context import Context, Rule, Tensor, element_type, strictly
from .launches import running_launch

_Step = Callable[[list[Expr]], Sequence[Expr]]


def barrier(context: Context, at: Any, width: int | None) -> None:
    running_launch(context, at)
    context.emit(Barrier(at, "stated", width))
    context.changed_memory()


def exchange(context: Context, at: Place) -> None:
    context.emit(Barrier(at, "exchange"))
    context.changed_memory()


def _storage_sync(context: Context, node: Call, scope: object, *_: object) -> None:
    if scope not in ("shared", "shared.dyn", "warp"):
        raise cannot_run(f"a barrier for {scope!r} memory", node)
    barrier(context, node, WARP if scope == "warp" else None)


def _slots(context: Context, launch: Launch, ty: PrimType, count: Expr, at: Call) -> Memory:
    memory = Memory("exchanged", ty)
    fail = failure(MemoryError, at, "no room for {} values")
    context.emit(core.Allocate(at, memory, count, fail))
    launch.shared[memory] = BLOCK_WIDE
    return memory


def _reduce(
    context: Context, node: Call, group: Sharing, step: _Step, starts: Sequence[Expr]
) -> list[Expr]:
    """Each running thread updates its group's totals with `step`, and all get the last ones."""
    launch = running_launch(context, node)
    slots = [_slots(context, launch, start.ty, group.copies, node) for start in starts]
    for memory, start in zip(slots, starts, strict=True):
        context.emit(core.Store(node, memory, group.owner, start))

    def totals() -> list[Expr]:
        exchange(context, node)
        return [context.keep(core.load(memory, group.owner)) for memory in slots]

    for memory, total in zip(slots, list(map(context.keep, step(totals()))), strict=True):
        context.emit(core.Store(node, memory, group.owner, total))
    return totals()


def _fold(context: Context, node: Call, op: str, value: Expr, width: Expr | None) -> Expr:
    """`value`, combined over each run of `width` threads or over the block."""
    launch, value = running_launch(context, node), context.keep(value)
    ty = element_type(node.ty, node) if value.ty.is_float else value.ty

    def step(totals: list[Expr]) -> list[Expr]:
        begun, total = totals
        # The first thread has nothing to combine, and zero keeps a check of its sum quiet.
        total = context.keep(choose(begun, total, constant(0, total.ty)))
        combined = context.keep(combine(context, op, ty, node, total, value))
        numbers.check(context, node, op, combined, total, value)
        return [builders.TRUE, choose(begun, combined, value)]

    group = BLOCK_WIDE if width is None else launch.groups_of(width)
    return _reduce(context, node, group, step, [builders.FALSE, value])[1]


def lane_in_warp(context: Context, node: Call) -> Expr:
    return binary("floormod", running_launch(context, node).rank, constant(WARP))


def _ballot(context: Context, node: Call, mask: Expr, vote: Expr) -> Expr:
    bit = binary("shl", cast(cast(vote, BOOL), INT64), lane_in_warp(context, node))
    return binary("and", _fold(context, node, "or", bit, constant(WARP)), cast(mask, INT64))


def _active(context: Context, node: Call) -> Expr:
    return _ballot(context, node, constant(-1), builders.TRUE)


def _elected(context: Context, node: Call) -> Expr:
    lane = lane_in_warp(context, node)
    return binary("eq", lane, _fold(context, node, "min", lane, constant(WARP)))


def _masked_fold(op: str, context: Context, node: Call, mask: Expr, value: Expr) -> Expr:
    """Threads that give different masks form different groups, each known by its lowest lane."""
    launch, value = running_launch(context, node), context.keep(convert(value, node.ty))
    bits = context.keep(
        binary("or", cast(mask, INT64), binary("shl", ONE, lane_in_warp(context, node)))
    )
    below = binary("sub", binary("and", bits, binary("sub", ZERO, bits)), ONE)
    start = binary("sub", launch.rank, lane_in_warp(context, node))
    owner = context.keep(binary("add", start, core.apply("popcount", INT64, below)))
    first = [constant(0 if op == "add" else -1, value.ty)]
    group = Sharing(launch.count, owner)
    return _reduce(context, node, group, lambda totals: [binary(op, totals[0], value)], first)[0]


def _operation(name: object, at: Call) -> str:
    if name not in ("sum", "max", "min"):
        raise error("bad-argument", 'the operation is "sum", "max" or "min"', at=at)
    return "add" if name == "sum" else str(name)


def _width(context: Context, width: object, at: Call) -> Expr:
    lanes = context.keep(cast(context.scalar(width, at), INT64))
    context.require(binary("lt", ZERO, lanes), "the width is positive", ValueError, at, lanes)
    return lanes


def _warp_reduce(context: Context, node: Call, value: Expr, op: object, width: object) -> Expr:
    if type(node.args[2]) is not IntImm:
        raise cannot_run("a reduction whose width is not a constant", node)
    return _fold(context, node, _operation(op, node), value, _width(context, width, node))


def _block_fold(op: str, context: Context, node: Call, value: Expr) -> Expr:
    value = context.keep(value)
    barrier(context, node, None)
    return _fold(context, node, op, value, None)


def _shuffle(
    way: str, context: Context, node: Call, value: object, amount: object, width: object = None
) -> Any:
    """A thread whose source lies outside its run of `width` lanes keeps its own value."""
    launch = running_launch(context, node)
    rank, width = launch.rank, constant(WARP) if width is None else _width(context, width, node)
    amount, lane = cast(context.scalar(amount, node), INT64), binary("floormod", rank, width)
    wanted = binary("floormod", amount, width) if way == "at" else binary(way, lane, amount)
    source = context.keep(binary("add", binary("sub", rank, lane), wanted := context.keep(wanted)))
    exists = choose(binary("lt", wanted, width), binary("lt", source, launch.count), builders.FALSE)
    source = context.keep(
        choose(choose(binary("le", ZERO, wanted), exists, builders.FALSE), source, rank)
    )

    def send(term: Expr) -> Expr:
        memory = _slots(context, launch, term.ty, launch.count, node)
        context.emit(core.Store(node, memory, rank, term))
        return core.load(memory, source)

    received = by_lane(send, [value], node)
    exchange(context, node)
    return context.keep_value(received)


def _masked_shuffle(way: str, context: Context, node: Call, mask: object, *rest: object) -> Any:
    return _shuffle(way, context, node, *rest[:3])


def _all_reduce(context: Context, node: Call) -> Task[None]:
    launch, reducer = running_launch(context, node), context.reducer
    count = len(reducer.result) if reducer else 0
    if reducer is None or len(node.args) < 2 * count + 2:
        message = "this needs a `T.comm_reducer`, and a value and a result for each of its parts"
        problem = error("bad-call", message, at=node)
        raise problem.help('put `T.attr(T.comm_reducer(...), "reduce_scope", 0)` before it')
    results, threads = node.args[count + 2 : 2 * count + 2], node.args[2 * count + 2 :]
    given = yield from context.operands([*node.args[1 : count + 2], *reducer.identity_element])
    given = [context.keep(context.scalar(value, node)) for value in given]
    values, joins, identities = given[:count], cast(given[count], BOOL), given[count + 1 :]
    indices = [builders.cast(index, INT64) for index in (yield from context.operands(threads))]
    axes = {axis.index: axis.tag for axis in launch.threads}
    if any(index not in axes and type(index) is not core.Const for index in indices):
        raise cannot_run("a reduction along anything but the index of a thread", node)

    def step(totals: list[Expr]) -> list[Expr]:
        scope = context.scope()
        parts = [choose(joins, a, b) for a, b in zip(values, identities, strict=True)]
        for variable, value in zip((*reducer.lhs, *reducer.rhs), (*totals, *parts), strict=True):
            context.bind(variable, context.keep(value))
        combined: list[Expr] = run(context.operands(reducer.result))
        context.leave(scope)
        context.forget()
        return combined

    group = launch.among([axes[index] for index in indices if type(index) is Local])
    totals = _reduce(context, node, group, step, identities)
    for result, total in zip(results, totals, strict=True):
        if isinstance(result, nodes.TensorLoad):
            tensor = buffers.tensor_of(context, result.source, node)
            place = yield from context.operands(result.indices)
        elif isinstance(tensor := context.values.get(id(result)), Tensor):  # type: ignore[assignment]
            place = [ZERO] * len(tensor.shape)
        else:
            raise error("bad-operand", "the result goes to an element of a buffer", at=result)
        buffers.store(context, tensor, place, total, node)
    context.changed_memory()


def _typed(function: Callable[..., Expr]) -> Rule:
    """The rule for an operation whose result is converted to the call's own type."""
    return strictly(lambda context, node, *args: convert(function(context, node, *args), node.ty))


def _thread_return(context: Context, node: Call) -> None:
    running_launch(context, node)
    context.emit(core.Return(node))


_WAYS = {"": "at", "_up": "sub", "_down": "add", "_xor": "xor"}
COLLECTIVES: dict[str, Rule] = {
    "tirx.tvm_storage_sync": strictly(_storage_sync),
    "tirx.cuda.cta_sync": lambda context, node: barrier(context, node, None),
    "tirx.ptx.bar_sync": lambda context, node: barrier(context, node, None),
    "tirx.cuda.warp_sync": lambda context, node: barrier(context, node, WARP),
    "tirx.cuda.warpgroup_sync": lambda context, node: barrier(context, node, WARPGROUP),
    "tirx.tvm_thread_allreduce": _all_reduce,
    "tirx.thread_return": _thread_return,
    "tirx.cuda.thread_rank": _typed(lambda context, node: running_launch(context, node).rank),
    "tirx.tvm_warp_activemask": _typed(_active),
    "tirx.cuda.__activemask": _typed(_active),
    "tirx.cuda.elect_sync": _typed(_elected),
    "tirx.cuda.ballot_sync": _typed(_ballot),
    "tirx.cuda.any_sync": _typed(lambda *args: cast(_ballot(*args), BOOL)),
    "tirx.cuda.reduce_add_sync_u32": _typed(partial(_masked_fold, "add")),
    "tirx.cuda.reduce_min_sync_u32": _typed(partial(_masked_fold, "min")),
    "tirx.cuda.warp_reduce": _typed(_warp_reduce),
    "tirx.cuda.cta_reduce": _typed(
        lambda context, node, value, op, *_: _block_fold(_operation(op, node), context, node, value)
    ),
}
for _op in ("and", "or"):
    COLLECTIVES[f"tirx.cuda.syncthreads_{_op}"] = _typed(
        lambda context, node, vote, op=_op: _block_fold(op, context, node, cast(vote, BOOL))
    )
for _suffix, _way in _WAYS.items():
    for _name in (f"tvm_warp_shuffle{_suffix}", f"cuda.__shfl{_suffix}_sync"):
        COLLECTIVES[f"tirx.{_name}"] = strictly(partial(_masked_shuffle, _way))
    for _name in ("metal.simd_shuffle", "webgpu.subgroup_shuffle") * (_way != "xor"):
        COLLECTIVES[f"tirx.{_name}{_suffix}"] = strictly(partial(_shuffle, _way))
