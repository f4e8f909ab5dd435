"""Marks accesses for the passes that follow lowering, and checks them against blocks' regions.

Without the sanitizer, only two kinds of memory are marked: that whose barriers are implied, and
scratch that is read before any write to it has been seen.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.equality import structural_equal
from ...ir.expr import Call, Var
from ...ir.node import Node
from ...ir.site import Place
from ...ir.tasks import run
from ...ir.tirx import nodes
from ...ir.traversal import walk
from ...ir.types import INT64
from ..core import builders
from ..core.builders import ZERO, binary, cast, choose, constant
from ..core.markers import BLOCK_WIDE, WARP, Access, Birth, Launch, Loan, Sharing
from ..core.nodes import Expr, Memory
from ..sanitizer.reports import element
from .context import Context, Tensor, item_size


def sharing(context: Context, buffer: nodes.Buffer) -> Sharing | None:
    """Which threads use one copy of a buffer that the running launch allocates, if not just one."""
    launch, scope = context.launch, buffer.scope()
    if launch is None:
        return None
    if scope.startswith("shared"):
        return BLOCK_WIDE
    if id(buffer) in context.reductions.axes:
        return launch.among(context.reductions.axes[id(buffer)])
    if scope == "warp":
        return launch.groups_of(_lanes(launch))
    return launch.groups_of(constant(WARP)) if scope.startswith("wmma.") else None


def _lanes(launch: Launch) -> Expr:
    """Memory of the scope "warp" is spread along `threadIdx.x`."""
    extent = launch.threads[-1].extent
    return binary("max", binary("min", extent, constant(WARP)), builders.ONE)


def allocated(context: Context, buffer: nodes.Buffer, memory: Memory, count: Expr) -> None:
    watch, launch, scope = context.watch, context.launch, buffer.scope()
    watch.unwritten[memory] = buffer
    watch.homes[memory] = watch.homes[id(buffer)]
    if launch is not None and (users := sharing(context, buffer)):
        launch.shared[memory] = users
        if scope == "warp" or (scope.startswith("shared") and context.implies_barriers):
            launch.synchronised.add(memory)
    if watch.sanitize:
        role: Any = "reused" if id(buffer) in context.plan.reused else "scratch"
        context.emit(Birth(buffer, memory, count, role))


def received(context: Context, param: Var, is_output: bool) -> None:
    value = context.values[id(param)]
    storage = getattr(getattr(value, "data", value), "storage", None)
    if storage is not None and is_output and isinstance(value, Tensor) and value.compact:
        lanes = (constant(abs(value.ty.lanes)),) * (value.ty.lanes != 1)
        context.emit(Birth(param, storage.memory, storage.count, "output", (*value.shape, *lanes)))
    elif storage is not None:
        context.emit(Birth(param, storage.memory, storage.count, "argument"))


def lent(context: Context, memory: Memory) -> None:
    if _is_marked(context, memory, writes=True):
        context.emit(Loan(context.at, memory))


def _is_marked(context: Context, memory: Memory, writes: bool) -> bool:
    watch = context.watch
    if (buffer := watch.unwritten.pop(memory, None)) is not None and not writes:
        watch.suspects[memory] = buffer
    return memory in watch.suspects or _is_timed(context, memory)


def _is_timed(context: Context, memory: Memory) -> bool:
    """Whether it matters that an access happens just where its mark is."""
    launch = context.launch
    return bool(context.watch.sanitize) or (launch is not None and memory in launch.synchronised)


def combining(context: Context, block: nodes.SBlock) -> set[Memory]:
    """The memories in which a block adds up the parts of several threads."""
    if context.launch is None or id(block) not in context.reductions.blocks:
        return set()
    tensors = [context.values.get(id(region.source)) for region in block.writes]
    memories = {tensor.whole for tensor in tensors if isinstance(tensor, Tensor)}
    context.launch.synchronised |= memories
    return memories


def accessed(
    context: Context,
    tensor: Tensor,
    indices: Sequence[Expr],
    offset: Expr,
    current: Expr,
    value: Expr | None,
    at: Place,
) -> Expr:
    """Mark a read of `current`, or a write of `value`, and give the one of them to use."""
    memory, watch = tensor.whole, context.watch
    if not _is_marked(context, memory, writes=value is not None):
        return current if value is None else value
    if watch.sanitize:
        _check_regions(context, tensor, indices, value is not None, at)
    is_timed, statement = _is_timed(context, memory), context.at
    if is_timed and value is not None:
        value = context.keep(value)
    updates = (
        type(at) is nodes.TensorLoad
        and type(statement) is nodes.BufferStore
        and at.source is statement.buffer
        and structural_equal(at.indices, statement.indices)
    )
    start = tensor.data.storage.start if tensor.data.storage else ZERO
    place = memory, start, offset, item_size(tensor.memory.ty)
    text = tensor.name, tuple(indices), statement
    context.emit(Access(at, *place, current, value, *text, memory in watch.atomic, updates))
    if value is not None:
        return value
    return context.keep(current) if is_timed and tensor.local is None else current


def _check_regions(
    context: Context, tensor: Tensor, indices: Sequence[Expr], writes: bool, at: Place
) -> None:
    """A block that declares no region is opaque, and hides its accesses from outer blocks."""
    watch, memory = context.watch, tensor.whole
    view, views = tensor, {id(tensor): [cast(index, INT64) for index in indices]}
    while view.parent is not None:  # The same element in each buffer that `tensor` is a part of.
        views[id(view.parent)], view = view.in_parent(views[id(view)]), view.parent
    for block in reversed(watch.blocks[watch.homes.get(memory, 0) :]):
        if not (block.reads or block.writes):
            return
        # When TVM makes a block of a `T.init`, it lists none of its reads.
        if not (writes or block.reads) and block.name_hint.endswith("_init"):
            continue
        # What a block has first written itself, as by its `T.init`, is listed only in its writes.
        reduces = block.init is not None or block is not watch.blocks[-1]
        tests: list[Expr] = [builders.FALSE]
        for region in block.writes if writes else (*block.reads, *block.writes * reduces):
            named = context.values.get(id(region.source))
            if id(named) in views:
                tests.append(_holds(context, region, views[id(named)]))
            elif isinstance(named, Tensor) and named.whole is memory:
                tests.append(builders.TRUE)  # It is reached through a pointer, with other indices.
        holds = reduce(lambda a, b: context.small(choose(a, builders.TRUE, b)), tests)
        fail = _undeclared(tensor.name, block, "writes" if writes else "reads", at)
        context.guard(holds, f"the block declares this part of `{tensor.name}`", fail, indices, at)


def _holds(context: Context, region: nodes.TensorRegion, indices: Sequence[Expr]) -> Expr:
    """A bound that depends on data may have changed since the block began, so it is not used."""
    holds: Expr = builders.TRUE
    for part, index in zip(region.region, indices, strict=True):
        if not any(_is_unknown(context, node) for node in walk(part)):
            step = context.small(binary("sub", index, run(context.integer(part.min))))
            below = binary("lt", step, run(context.integer(part.extent)))
            inside = choose(binary("le", ZERO, step), below, builders.FALSE)
            holds = context.small(choose(holds, inside, builders.FALSE))
    return holds


def _is_unknown(context: Context, node: Node) -> bool:
    if isinstance(node, Var):
        return context.values.get(id(node)) is None
    return isinstance(node, nodes.TensorLoad | Call)


def _undeclared(name: str, block: nodes.SBlock, verb: str, at: Place) -> Any:
    def fail(*indices: int) -> DiagnosticError:
        title = f"the block `{block.name_hint}`" if block.name_hint else "this block"
        message = f"{title} {verb} {element(name, indices)}, which is not in its `T.{verb}`"
        regions = [region for region in getattr(block, verb) if region.source.name == name]
        problem = error("undeclared-access", message, at=at)
        problem.note("it declares this" if regions else "the block", at=(*regions, block)[0])
        return problem.help(f"widen `T.{verb}`, or leave it out to have it inferred")

    return fail
