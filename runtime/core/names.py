"""The locals and memories that a statement reads and sets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from ...ir.tasks import Task, run
from . import nodes as core
from .nodes import Block, Expr, Local, Memory, Stmt

Name: TypeAlias = Local | Memory


def operands(statement: Stmt) -> Sequence[Expr | Memory]:
    """What the statement itself evaluates, leaving out its blocks."""
    match statement:
        case core.Assign():
            return (statement.value,)
        case core.Store():
            return statement.memory, statement.index, statement.value
        case core.Guard():
            return statement.condition, *flattened(statement.values)
        case core.Loop():
            return statement.start, statement.stop, *filter(None, [statement.turn_work])
        case core.While() if statement.turn_work:
            return (statement.turn_work,)
        case core.Poll():
            return (statement.work,)
        case core.If():
            return (statement.condition,)
        case core.Allocate() if statement.pool:
            return statement.count, statement.pool.memory, *statement.spared
        case core.Allocate():
            return statement.count, *(statement.owner.shape if statement.owner else ())
        case core.View():
            return statement.base, statement.offset
        case core.Return():
            return statement.values
        case core.Call():
            return statement.args
        case core.CallPython():
            return flattened(statement.args)
        case core.CallC():
            return *flattened(statement.args), *filter(None, [statement.work])
    return ()


def size_of(statement: Stmt) -> int:
    """How many operators it has. A guard's values are left out: they run only as it fails."""
    parts = (statement.condition,) if type(statement) is core.Guard else operands(statement)
    return 1 + sum([part.size for part in parts if not isinstance(part, Memory)])


def flattened(args: Sequence[Expr | Memory | core.Slice | tuple[Any, ...]]) -> list[Expr | Memory]:
    """Each slice becomes its memory followed by its count, and each tuple its items."""
    flat: list[Expr | Memory] = []
    for arg in args:
        if isinstance(arg, core.Slice):
            flat += arg.memory, arg.count
        else:
            flat += arg if isinstance(arg, tuple) else (arg,)
    return flat


def names_read(statement: Stmt) -> Iterator[Name]:
    """The names that the statement itself reads, leaving out its blocks."""
    return names_in(operands(statement))


def names_in(terms: Sequence[Expr | Memory]) -> Iterator[Name]:
    stack = list(terms)
    while stack:
        part = stack.pop()
        if isinstance(part, core.Apply):
            stack += part.args
        elif isinstance(part, core.Load):
            stack += part.memory, part.index
        elif not isinstance(part, core.Const):
            yield part


def names_set(statement: Stmt) -> Sequence[Name]:
    if isinstance(statement, core.Allocate) and statement.owner is not None:
        return statement.memory, statement.owner.handle
    if isinstance(statement, core.Allocate | core.View | core.Pool):
        return (statement.memory,)
    return core.targets(statement)


def mutable_names(block: Block, given: Iterable[Name]) -> dict[Name, None]:
    """The names that need a place on the stack, in a fixed order.

    Any other name is set once in its scope and read only there, so it is simply a value.
    """
    mutable: dict[Name, None] = {}
    in_scope = set(given)

    def visit(block: Block, own: list[Name]) -> Task[None]:
        in_scope.update(own)
        for statement in block:
            mutable.update((name, None) for name in names_read(statement) if name not in in_scope)
            fresh = []
            for name in names_set(statement):
                if name in in_scope:
                    mutable[name] = None
                else:
                    fresh.append(name)
            if blocks := core.blocks_of(statement):
                for inner in blocks:
                    yield visit(inner, fresh.copy())
            else:
                in_scope.update(fresh)
                own += fresh
        in_scope.difference_update(own)

    run(visit(block, []))
    return mutable


def read_first(block: Block) -> dict[Name, None]:
    """The names that `block` may read before setting them, in a fixed order."""
    return run(_read_first(block, set()))


def _read_first(block: Block, known: set[Name]) -> Task[dict[Name, None]]:
    """`known` gains what `block` is sure to set."""
    found: dict[Name, None] = {}
    for statement in block:
        found |= {name: None for name in names_read(statement) if name not in known}
        own = names_set(statement)
        branches = []
        for inner in core.blocks_of(statement):
            branches.append(set(own))
            found |= {
                name: None for name in (yield _read_first(inner, branches[-1])) if name not in known
            }
        if len(branches) != 1:
            known.update(set.intersection(*branches) if branches else own)
    return found
