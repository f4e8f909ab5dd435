"""What the code generator needs to know about a block before it writes it."""

from __future__ import annotations

from dataclasses import dataclass

from ...ir.tasks import Task, run
from ...ir.traversal import reachable
from ..core import nodes as core
from ..core.names import size_of
from ..core.nodes import Block, Memory, Stmt

MUCH_WORK = 1 << 40
"""Stands for work that is not known until run time."""
_LOOP_SIZE = 30
"""A loop takes LLVM about as long to compile as this many operators."""
_LARGEST_UNROLLED = 2500


@dataclass(slots=True)
class Summary:
    """`size` counts the operators to compile, and `work` those that run. `depth` counts loops."""

    size: int = 0
    work: int = 0
    depth: int = 0
    jumps: bool = False
    """Whether a `Break` or `Continue` leaves it."""
    returns: bool = False

    @property
    def self_contained(self) -> bool:
        return not (self.jumps or self.returns)

    def add(self, other: Summary) -> None:
        self.size += other.size
        self.work += other.work
        self.depth = max(self.depth, other.depth)
        self.jumps |= other.jumps
        self.returns |= other.returns


class Summaries:
    """Each loop is summarised once, however deep it lies and however often it is asked for."""

    def __init__(self) -> None:
        self._loops: dict[Stmt, Summary] = {}

    def of(self, block: Block) -> Summary:
        return run(self._block(block))

    def unrolls(self, loop: core.Loop) -> bool:
        """Whether the loop is written out once for each iteration."""
        return _unrolls(loop, self.of(loop.body))

    def _block(self, block: Block) -> Task[Summary]:
        total = Summary()
        for statement in block:
            if isinstance(statement, core.Loop | core.While):
                if statement not in self._loops:
                    self._loops[statement] = _repeated(
                        statement, (yield self._block(statement.body))
                    )
                total.add(self._loops[statement])
                continue
            size = size_of(statement)
            total.size += size
            total.work += MUCH_WORK if isinstance(statement, core.Call | core.CallPython) else size
            total.jumps |= isinstance(statement, core.Break | core.Continue)
            total.returns |= isinstance(statement, core.Return)
            if isinstance(statement, core.If):
                total.add((yield self._block(statement.then)))
                otherwise = yield self._block(statement.otherwise)
                if not (isinstance(statement, core.Versioned) and otherwise.self_contained):
                    total.add(otherwise)
        return total


def trip_count(loop: core.Loop) -> int | None:
    if isinstance(loop.start, core.Const) and isinstance(loop.stop, core.Const):
        return max(int(loop.stop.value - loop.start.value), 0)
    return None


def _unrolls(loop: core.Loop, body: Summary) -> bool:
    trips = trip_count(loop)
    if trips is None or loop.turn_work:
        return False
    return trips <= 1 or (loop.kind == "unroll" and trips * (body.size + 1) <= _LARGEST_UNROLLED)


def _repeated(loop: core.Loop | core.While, body: Summary) -> Summary:
    trips = trip_count(loop) if isinstance(loop, core.Loop) else None
    work = MUCH_WORK if trips is None else min(trips * (body.work + 1), MUCH_WORK)
    if isinstance(loop, core.Loop) and _unrolls(loop, body):
        return Summary((trips or 0) * (body.size + 1), work, body.depth, returns=body.returns)
    return Summary(body.size + _LOOP_SIZE, work, body.depth + 1, returns=body.returns)


def alias_groups(function: core.Function, disjoint: bool) -> dict[Memory, int]:
    """A number for each memory. A store to one is never seen through one with another number."""
    params = [param for param in function.params if isinstance(param, Memory)]
    # Parameters that may overlap are linked in a ring.
    aliases = {param: [] if disjoint else [params[k - 1]] for k, param in enumerate(params)}
    for statement in core.statements(function.body):
        if isinstance(statement, core.Allocate | core.Pool):
            aliases.setdefault(statement.memory, [])
        elif isinstance(statement, core.View):
            aliases.setdefault(statement.memory, []).append(statement.base)
            aliases.setdefault(statement.base, []).append(statement.memory)
    groups: dict[Memory, int] = {}
    for memory in aliases:
        if memory not in groups:
            groups |= dict.fromkeys(reachable([memory], aliases.__getitem__), len(groups))
    return groups
