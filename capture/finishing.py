"""Closes the builder's open blocks, leaving out assignments that nothing reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..ir.tasks import Task, run
from ..ir.traversal import pre_order, reachable
from ..runtime.core import builders
from ..runtime.core import nodes as core
from ..runtime.core.names import Name, names_read, names_set
from .builder import Block

_DEFINITIONS = (core.Assign, core.View)


def finish(block: Block) -> core.Block:
    return run(_block(block, _needed(block)))


def _parts(item: Block | core.Stmt) -> Sequence[Block | core.Stmt]:
    return item if isinstance(item, list) else core.blocks_of(item)


def _needed(block: Block) -> set[Name]:
    """The names that something other than an unneeded assignment reads."""
    sources: dict[Name, list[Name]] = defaultdict(list)
    used: list[Name] = []
    for statement in pre_order(block, _parts):
        if isinstance(statement, _DEFINITIONS):
            sources[names_set(statement)[0]] += names_read(statement)
        elif isinstance(statement, core.Stmt):
            used += names_read(statement)
    return set(reachable(used, sources.__getitem__))


def _leaves(block: core.Block) -> bool:
    last = block[-1] if block else None
    fails = type(last) is core.Guard and builders.is_constant(last.condition, False)
    return fails or isinstance(last, core.Break | core.Continue | core.Return)


def _block(block: Block, needed: set[Name]) -> Task[core.Block]:
    result: core.Block = []
    for statement in block:
        if type(statement) is list:
            result += yield _block(statement, needed)
            continue
        for inner in core.blocks_of(statement):
            inner[:] = yield _block(inner, needed)
        if type(statement) is core.If:
            result += _if(statement)
        elif not isinstance(statement, _DEFINITIONS) or names_set(statement)[0] in needed:
            result.append(statement)
    return result


def _if(statement: core.If) -> core.Block:
    """If one branch leaves, put the other after the `If`, where the guard pass keeps its facts."""
    condition, then, otherwise = statement.condition, statement.then, statement.otherwise
    if not then or (_leaves(otherwise) and not _leaves(then)):
        condition, then, otherwise = builders.negation(condition), otherwise, then
    if not _leaves(then):
        return [core.If(statement.at, condition, then, otherwise)] if then else []
    if type(last := then[0]) is core.Guard and len(then) == 1:
        last.condition = builders.negation(condition)
        return [last, *otherwise]
    return [core.If(statement.at, condition, then, []), *otherwise]
