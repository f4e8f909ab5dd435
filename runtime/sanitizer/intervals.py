"""Finds the reads of shared memory that barriers separate from every write. They cannot race."""

from __future__ import annotations

from ...ir.tasks import Task, run
from ..core import nodes as core
from ..core.markers import Access, Barrier, Launch
from ..core.nodes import Block


def quiet_reads(launch: Launch) -> set[Access]:
    search = _Intervals()
    run(search.visit(launch.body, 0, 0))
    found = [(access, search.root(interval)) for access, interval in search.accesses]
    written = {(each.memory, interval) for each, interval in found if each.value is not None}
    return {
        access
        for access, interval in found
        if access.memory in launch.shared and (access.memory, interval) not in written
    }


class _Intervals:
    """Numbers the code between barriers. Parts that may run with no barrier between are joined."""

    def __init__(self) -> None:
        self.parents = [0]
        self.accesses: list[tuple[Access, int]] = []

    def root(self, interval: int) -> int:
        while self.parents[interval] != interval:
            self.parents[interval] = self.parents[self.parents[interval]]
            interval = self.parents[interval]
        return interval

    def join(self, first: int, second: int) -> None:
        self.parents[self.root(second)] = self.root(first)

    def visit(self, block: Block, current: int, loop: int) -> Task[int]:
        """Gives the interval at the end of `block`. `loop` is the one where its loop starts."""
        for statement in block:
            if isinstance(statement, Access):
                self.accesses.append((statement, current))
            elif isinstance(statement, core.Break | core.Continue):
                self.join(loop, current)
            elif isinstance(statement, Barrier) and statement.orders_the_block:
                self.parents.append(current := len(self.parents))
            start = loop if isinstance(statement, core.If) else current
            for inner in core.blocks_of(statement):
                self.join(current, (yield self.visit(inner, current, start)))
        return current
