"""Rewrites of a loop that LLVM would not make, or would make only by copying its body."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from ...ir.tasks import Task
from ..core import builders
from ..core import nodes as core
from ..core.names import Name, names_read, names_set
from ..core.nodes import Apply, Block, Const, Expr, Load, Local
from .analysis import trip_count
from .expressions import Expressions

_DEEPEST_NEST = 8


def _opening(block: Block, names: Expressions) -> Block:
    """The guards and the definitions that a block starts with. Running them twice does no harm."""

    def is_harmless(statement: core.Stmt) -> bool:
        defines = isinstance(statement, core.Assign) and statement.target not in names.variables
        return defines or isinstance(statement, core.Guard)

    return list(takewhile(is_harmless, block))


def split_leading_guards(loop: core.Loop, names: Expressions) -> tuple[Block, core.Loop]:
    """The start of the first iteration, and the loop without the guards that only it can fail.

    In `Y[i, j] = X[Rows[i], j]`, those on `Rows[i]` would keep the loop over `j` from being
    vectorised. Only here is it known that the store cannot change `Rows`.
    """
    opening = _opening(loop.body, names)
    if not any(isinstance(statement, core.Guard) for statement in opening):
        return [], loop
    changing: set[Name] = {loop.var}
    written: set[int] = set()
    for statement in core.statements(loop.body):
        changing.update(names_set(statement))
        if isinstance(statement, core.Store):
            written.add(names.groups[statement.memory])
        elif isinstance(statement, core.Call | core.CallPython | core.CallC):
            written.update(names.groups.values())

    def is_invariant(expr: Expr) -> bool:
        return not any(
            part.memory in changing or names.groups[part.memory] in written
            if isinstance(part, Load)
            else part in changing
            for part in builders.parts(expr)
        )

    moved: set[core.Stmt] = set()
    end = 0
    for position, statement in enumerate(opening, 1):
        if isinstance(statement, core.Guard) and is_invariant(statement.condition):
            moved.add(statement)
            end = position
        elif isinstance(statement, core.Assign) and is_invariant(statement.value):
            changing.discard(statement.target)
    if not moved:
        return [], loop
    return opening[:end], replace(loop, body=[s for s in loop.body if s not in moved])


def split_initialisation(loop: core.Loop, names: Expressions) -> tuple[Block, core.Loop]:
    """The first iteration up to a reduction's `T.init`, and the nest of loops without that."""
    nest, opening = [loop], _opening(loop.body, names)
    while True:
        body = nest[-1].body
        position = len(_opening(body, names))
        first = body[position] if position < len(body) else None
        if not (isinstance(first, core.Loop) and trip_count(first)):
            break
        if first.var in names.variables or len(nest) > _DEEPEST_NEST:
            break
        nest.append(first)
        opening += core.Assign(first.at, first.var, first.start), *_opening(first.body, names)
    if type(first) is not core.If or first.otherwise:
        return [], loop
    counters = {inner.var for inner in nest if builders.is_constant(inner.start, 0)}
    if len(_zero_when(first.condition, counters)) < len(nest):
        return [], loop
    # The nest runs its bounds and its opening again, so the initialiser must not affect them.
    changed: set[Name] = set()
    for statement in core.statements(first.then):
        if not isinstance(statement, core.Assign | core.Store | core.Guard):
            return [], loop
        changed.update(names_set(statement))
    for statement in (loop, *opening):
        if any(isinstance(name, core.Memory) or name in changed for name in names_read(statement)):
            return [], loop
    rest = replace(nest.pop(), body=body[:position] + body[position + 1 :])
    for outer in reversed(nest):
        position = len(_opening(outer.body, names))
        rest = replace(outer, body=[*outer.body[:position], rest, *outer.body[position + 1 :]])
    return [*opening, first], rest


def _zero_when(condition: Expr, counters: set[Local]) -> set[Local]:
    """The `counters` that must be zero if `condition` holds. No counter is negative."""
    if not isinstance(condition, Apply):
        return set()
    first, last = condition.args[0], condition.args[-1]
    if condition.op == "and" or (condition.op == "if" and builders.is_constant(last, False)):
        return _zero_when(first, counters) | _zero_when(condition.args[1], counters)
    if condition.op != "eq" or not builders.is_constant(last, 0):
        return set()
    parts = list(builders.parts(first))
    grows = all(
        part.exact and part.op in ("add", "mul", "cast") and _is_linear(part)
        if isinstance(part, Apply)
        else part in counters or (isinstance(part, Const) and part.value > 0)
        for part in parts
    )
    return counters.intersection(parts) if grows else set()


def _is_linear(node: Apply) -> bool:
    return node.op != "mul" or any(isinstance(arg, Const) for arg in node.args)


def fuse_accumulations(block: Block, names: Expressions) -> Task[Block]:
    """`block` with `X[i] = X[i] + a * b` as one operation, which rounds only once.

    Only `T.vectorized` loops get this. It can double the speed of a tiled matrix product.
    """
    result: Block = []
    recent: dict[Expr, Expr] = {}
    for statement in block:
        if isinstance(statement, core.Store):
            statement = _fused(statement, recent)
        elif type(statement) is core.If:
            then = yield fuse_accumulations(statement.then, names)
            otherwise = yield fuse_accumulations(statement.otherwise, names)
            statement = replace(statement, then=then, otherwise=otherwise)
        # Lowering may have put the parts of a long expression in temporaries.
        if isinstance(statement, core.Assign) and statement.target not in names.variables:
            recent[statement.target] = statement.value
        elif not isinstance(statement, core.Guard):
            recent.clear()
        result.append(statement)
    return result


def _fused(store: core.Store, recent: dict[Expr, Expr]) -> core.Store:
    value = recent.get(store.value, store.value)
    if isinstance(value, Apply) and value.op == "add" and value.ty.is_float:
        for total, term in (value.args, value.args[::-1]):
            old, product = recent.get(total, total), recent.get(term, term)
            accumulates = isinstance(old, Load) and old.memory is store.memory
            if accumulates and isinstance(product, Apply) and product.op == "mul":
                return replace(store, value=core.apply("fmuladd", value.ty, *product.args, total))
    return store


def sums_floats(loop: core.Loop) -> bool:
    """Whether each iteration must wait for a float that the last one left in the same place."""
    moving: set[Expr] = {loop.var}
    for statement in loop.body:
        if isinstance(statement, core.Assign):
            parts = set(builders.parts(statement.value))
            if statement.target.ty.is_float and statement.target in parts:
                return True
            if not moving.isdisjoint(parts):
                moving.add(statement.target)
    return any(
        isinstance(statement, core.Store)
        and statement.memory.ty.is_float
        and moving.isdisjoint(builders.parts(statement.index))
        for statement in loop.body
    )
