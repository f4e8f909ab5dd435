"""Lets an allocation last as long as it is used, as an array does in Python.

A small one that is used only in its own block stays as it is. The others share a `Pool`, and each
spares the pointers that may still be read.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from ...ir.tasks import Task, run
from ...ir.traversal import reachable
from ...ir.types import INT64
from . import nodes as core
from .names import names_read, names_set
from .nodes import Block, Memory

_SMALL_BYTES = 1 << 12
_Live: TypeAlias = frozenset[Memory]
_NONE: _Live = frozenset()


def plan_lifetimes(function: core.Function) -> None:
    """Change the allocations of `function` in place. Those that have an `owner` are left alone."""
    statements = list(core.statements(function.body))
    views: dict[Memory, list[Memory]] = defaultdict(list)
    for view in statements:
        if type(view) is core.View:
            views[view.base].append(view.memory)
    pointers = {
        statement: frozenset(reachable([statement.memory], views.__getitem__))
        for statement in statements
        if type(statement) is core.Allocate and statement.owner is None
    }
    pooled = _pooled(function, statements, pointers)
    if not pooled:
        return
    liveness = _Liveness(_NONE.union(*(pointers[allocation] for allocation in pooled)))
    run(liveness.block(function.body, _NONE, (_NONE, _NONE), records=True))
    first_set = [name for statement in statements for name in names_set(statement)]
    pool = core.Pool(function.at, Memory("pool", INT64), 0)
    for allocation in pooled:
        live = liveness.before[allocation]
        allocation.pool = pool
        allocation.spared = tuple(sorted(live, key=first_set.index))
        pool.size = max(pool.size, len(live) + 1)
    function.body.insert(0, pool)


def _pooled(
    function: core.Function, statements: list[core.Stmt], pointers: dict[core.Allocate, _Live]
) -> list[core.Allocate]:
    if not pointers:
        return []
    position = {statement: k for k, statement in enumerate(statements)}
    mentions: dict[object, list[int]] = defaultdict(list)
    for k, statement in enumerate(statements):
        for name in (*names_read(statement), *names_set(statement)):
            mentions[name].append(k)
    pooled = []
    for block in core.blocks(function.body):
        for allocation in block:
            if type(allocation) is core.Allocate and allocation in pointers:
                end = position[block[-1]] + sum(1 for _ in core.statements(block[-1:]))
                uses = (k for memory in pointers[allocation] for k in mentions[memory])
                count, bits = allocation.count, allocation.memory.ty.bits
                is_small = type(count) is core.Const and count.value * bits <= 8 * _SMALL_BYTES
                if not (is_small and all(position[allocation] <= k < end for k in uses)):
                    pooled.append(allocation)
    return pooled


class _Liveness:
    """Which of `tracked` may be read before they are set again."""

    def __init__(self, tracked: _Live) -> None:
        self._tracked = tracked
        self.before: dict[core.Stmt, _Live] = {}

    def block(
        self, block: Block, live: _Live, jumps: tuple[_Live, _Live], records: bool
    ) -> Task[_Live]:
        """`jumps` holds what is live where `Break` and `Continue` lead."""
        for statement in reversed(block):
            if isinstance(statement, core.If):
                then = yield self.block(statement.then, live, jumps, records)
                live = then | (yield self.block(statement.otherwise, live, jumps, records))
            elif isinstance(statement, core.Loop | core.While):
                after = live
                live |= yield self.block(statement.body, _NONE, (_NONE, _NONE), False)
                if records:
                    yield self.block(statement.body, live, (after, live), True)
            elif isinstance(statement, core.Break | core.Continue):
                live = jumps[isinstance(statement, core.Continue)]
            elif isinstance(statement, core.Return):
                live = _NONE
            else:
                live = live.difference(names_set(statement))
            live |= self._tracked.intersection(names_read(statement))
            if records and type(statement) is core.Allocate:
                self.before[statement] = live
        return live
