"""Finds the reads of shared memory that barriers separate from every write. They cannot race."""

from __future__ import annotations

from ...ir.tasks import Task, run
from ...ir.traversal import reachable
from ..core import nodes as core
from ..core.markers import Access, Barrier, Launch
from ..core.nodes import Block


def quiet_reads(launch: Launch) -> set[Access]:
    """The code between barriers is numbered, and parts with no barrier between them are joined."""
    joined: list[list[int]] = [[]]
    intervals: dict[Access, int] = {}

    def join(first: int, second: int) -> None:
        joined[first].append(second)
        joined[second].append(first)

    def visit(block: Block, current: int, loop: int) -> Task[int]:
        """Gives the interval at the end of `block`. `loop` is the one where its loop starts."""
        for statement in block:
            if isinstance(statement, Access) and statement.memory in launch.shared:
                intervals[statement] = current
            elif isinstance(statement, core.Break | core.Continue):
                join(loop, current)
            elif isinstance(statement, Barrier) and statement.orders_the_block:
                current = len(joined)
                joined.append([])
            start = loop if isinstance(statement, core.If) else current
            for inner in core.blocks_of(statement):
                join(current, (yield visit(inner, current, start)))
        return current

    run(visit(launch.body, 0, 0))
    writes = [(each.memory, k) for each, k in intervals.items() if each.value is not None]
    written = set(reachable(writes, lambda write: [(write[0], k) for k in joined[write[1]]]))
    return {each for each, k in intervals.items() if (each.memory, k) not in written}
