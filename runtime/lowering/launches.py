"""Lowers a regular launch to a `Launch`, whose body is what one thread runs."""

from __future__ import annotations

from typing import Any

from ...ir.expr import Call
from ...ir.tasks import Task
from ...ir.tirx import nodes
from ...ir.traversal import walk
from ...ir.types import INT64
from ..core import builders
from ..core import nodes as core
from ..core.builders import ZERO, binary, cast, constant
from ..core.markers import MOST_THREADS, Axis, Launch
from ..core.nodes import Block, Const, Expr, Local
from ..errors import cannot_run
from .allocations import allocate_windows
from .context import Context

_DYNAMIC_BYTES = "tirx.dyn_smem_bytes"


def running_launch(context: Context, node: Call) -> Launch:
    if context.launch is None:
        raise cannot_run(f"`{getattr(node.op, 'name', '')}` outside a launch of threads", node)
    return context.launch


def launch_threads(context: Context, root: nodes.For) -> Task[None]:
    scope, blocks, threads = context.scope(), list[Axis](), list[Axis]()
    node: Any = root
    while type(node) is nodes.For and node.thread_binding is not None:
        context.at, tag = node, node.thread_binding.thread_tag
        extent = context.keep(binary("max", (yield from context.extent(node.extent)), ZERO))
        axis = Axis(tag, Local(tag.replace(".", "_"), INT64), extent)
        (blocks if tag.startswith("blockIdx") else threads).append(axis)
        is_unit = builders.is_constant(extent, 1)
        context.bind(node.loop_var, cast(ZERO if is_unit else axis.index, node.loop_var.ty, True))
        node = node.body
    count = _count(context, threads, MOST_THREADS, "a block has at most {} threads", root)
    grid = _count(context, blocks, core.LARGEST_EXTENT, "a launch has at most {} blocks", root)
    number, head = _block_indices(blocks, root)
    context.launch = launch = Launch(
        *(root, number, ZERO, grid, [], "parallel"),
        blocks=tuple(blocks),
        threads=tuple(threads),
        rank=Local("rank", INT64),
        count=count,
        head=head,
        outer=set(context.mutable),
    )
    sizes = [
        n.value for n in walk(node) if type(n) is nodes.AttrStmt and n.attr_key == _DYNAMIC_BYTES
    ]
    context.dynamic_bytes = max((getattr(size, "value", 0) for size in sizes), default=0)
    context.loops.append(False)
    launch.body += yield from allocate_windows(context, root)
    launch.body += yield from context.body(node)
    context.launch = None
    context.leave(scope)
    if context.loops.pop() or id(root) in context.plan.in_order:
        launch.kind = "serial"
    context.emit(launch)
    context.launches.append(launch)


def _count(context: Context, axes: list[Axis], most: int, rule: str, at: nodes.For) -> Expr:
    count: Expr = builders.ONE
    for axis in axes:
        if type(count) is not Const or type(axis.extent) is not Const:
            fits = core.apply("mul_fits", builders.TRUE.ty, count, axis.extent)
            context.require(fits, rule.format(most), ValueError, at)
        count = context.keep(binary("mul", count, axis.extent, True))
    context.require(binary("le", count, constant(most)), rule.format(most), ValueError, at, count)
    return count


def _block_indices(axes: list[Axis], at: nodes.For) -> tuple[Local, Block]:
    """One counter over all blocks, for a single parallel loop, and code that splits it by axis."""
    if len(axes) == 1:
        return axes[0].index, []
    number, head = Local("block", INT64), Block()
    rest: Expr = number
    for axis in axes[:0:-1]:
        head.append(core.Assign(at, axis.index, binary("floormod", rest, axis.extent, True)))
        rest = binary("floordiv", rest, axis.extent, True)
    return number, [*head, core.Assign(at, axes[0].index, rest)]
