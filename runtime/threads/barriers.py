"""Adds the barriers that TVM would: between a read and a write of the same shared memory.

Indices are not compared, so there may be more of them than in TVM, which changes no result. Within
one statement, the threads of a warp all read before any of them writes.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...ir.tasks import Task, run
from ..core import nodes as core
from ..core.markers import WARP, Access, Barrier, Launch
from ..core.nodes import Block, Memory


class _Touch(NamedTuple):
    """`kind` is read, write, update or atomic, and `statement` is the `id` of the user's."""

    memory: Memory
    kind: str
    statement: int


def imply_barriers(launch: Launch) -> None:
    if launch.synchronised:
        run(_separate(launch.body, launch.synchronised))


def _touch(access: Access) -> _Touch:
    plain = "write" if access.value is not None else "update" if access.updates else "read"
    return _Touch(access.memory, "atomic" if access.atomic else plain, id(access.statement))


def _clashes(earlier: Iterable[_Touch], later: set[_Touch]) -> list[tuple[_Touch, _Touch]]:
    return [
        (a, b)
        for a in earlier
        for b in later
        if a.memory is b.memory and (a.kind != b.kind or a.kind == "update")
    ]


def _separate(block: Block, memories: set[Memory]) -> Task[set[_Touch]]:
    """Add barriers to `block`, and give all that it touches."""
    everything: set[_Touch] = set()
    since_barrier: set[_Touch] = set()
    result: Block = []
    for statement in block:
        touches: set[_Touch] = set()
        if isinstance(statement, Access) and statement.memory in memories:
            touches.add(_touch(statement))
        elif isinstance(statement, Barrier) and statement.kind == "stated" and not statement.width:
            since_barrier.clear()
        for inner in core.blocks_of(statement):
            touches |= yield _separate(inner, memories)
        if isinstance(statement, core.Loop | core.While) and _clashes(touches, touches):
            statement.body.insert(0, Barrier(statement.at, "implied"))
        clashes = _clashes(since_barrier, touches) if touches else []
        if any(a.statement != b.statement for a, b in clashes):
            result.append(Barrier(statement.at, "implied"))
            since_barrier.clear()
        elif any(a.kind == "read" and b.kind == "write" for a, b in clashes):
            result.append(Barrier(statement.at, "implied", WARP))
        result.append(statement)
        since_barrier |= touches
        everything |= touches
    block[:] = result
    return everything
