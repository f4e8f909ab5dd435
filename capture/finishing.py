"""Turns the builder's open blocks into nodes, leaving out assignments that nothing reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..ir.expr import Var
from ..ir.jit.nodes import Apply, Ask, Assign, Check, If, Jump, Return, Stmt
from ..ir.traversal import walk
from ..ir.types import BOOL
from ..runtime.core.nodes import Task, run
from .builder import Block, Draft
from .expressions import known


def finish(block: Block) -> tuple[Stmt, ...]:
    return tuple(run(_block(block, _needed(block))))


def _flat(block: Block) -> Iterator[Any]:
    stack = block[::-1]
    while stack:
        item = stack.pop()
        if type(item) is list:
            stack += item[::-1]
        else:
            yield item


def _needed(block: Block) -> set[int]:
    """The variables that something other than an unneeded assignment reads, by `id`."""
    sources: dict[int, list[Any]] = defaultdict(list)
    pending: list[Any] = []
    blocks = [block]
    while blocks:
        for item in _flat(blocks.pop()):
            if type(item) is Draft:
                pending.append(item.fields)
                blocks += item.blocks
            elif type(item) is Assign and type(item.value) is not Ask:
                sources[id(item.target)].append(item.value)
            else:
                pending.append(item)
    needed: set[int] = set()
    while pending:
        batch, pending = pending, []
        for part in walk(batch):
            if type(part) is Var and id(part) not in needed:
                needed.add(id(part))
                pending += sources[id(part)]
    return needed


def _leaves(block: list[Stmt]) -> bool:
    last = block[-1] if block else None
    return isinstance(last, Jump | Return) or (type(last) is Check and known(last.condition) == 0)


def _block(block: Block, needed: set[int]) -> Task[list[Stmt]]:
    result: list[Stmt] = []
    for item in _flat(block):
        if type(item) is not Draft:
            if type(item) is not Assign or id(item.target) in needed:
                result.append(item)
            continue
        bodies = []
        for inner in item.blocks:
            bodies.append((yield _block(inner, needed)))
        if item.kind is If:
            result += _if(item, *bodies)
        else:
            result.append(item.kind(*item.fields, tuple(bodies[0]), at=item.at))
    return result


def _if(draft: Draft, then: list[Stmt], otherwise: list[Stmt]) -> list[Stmt]:
    """The side that goes on moves out, so that an array made there lasts as long as its name."""
    (condition,) = draft.fields
    if not then or (_leaves(otherwise) and not _leaves(then)):
        condition = Apply("not", (condition,), BOOL, at=condition)
        then, otherwise = otherwise, then
    if _leaves(then):
        return [If(condition, tuple(then), (), at=draft.at), *otherwise]
    return [If(condition, tuple(then), tuple(otherwise), at=draft.at)] if then else []
