"""Makes the checks of captured Python cheap, in ways that the guard pass does not know."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ...ir.traversal import reachable
from ...ir.types import prim_type
from . import builders
from . import nodes as core
from .nodes import Apply, Block, Const, Expr, Guard, Local

INDEX = "the index is in range"
"""The claim of the two guards on an index that may count from the end."""
_UINT64 = prim_type("uint64")
_LARGEST_STEP = 16
_LARGEST_START = 1 << 48


def _stepped(term: Expr, *ops: str) -> Expr:
    """`x`, if `term` is one of `ops` on `x` and a small constant. Otherwise `term` itself."""
    if type(term) is Apply and term.op in ops:
        step = term.args[1]
        if type(step) is Const and abs(step.value) <= _LARGEST_STEP:
            return term.args[0]
    return term


def trust_counters(function: core.Function) -> None:
    """Drop the overflow checks of ints that only count, which would need 2**58 steps to fail.

    Those checks would keep a loop from being vectorized.
    """
    readers: dict[Local, list[Local]] = defaultdict(list)
    assigned, doubted = set[Local](), [param for param in function.params if type(param) is Local]
    for statement in core.statements(function.body):
        if type(statement) is core.Assign:
            assigned.add(statement.target)
            source = _stepped(statement.value, "add", "sub")
            if type(source) is Local:
                readers[source].append(statement.target)
            elif type(source) is not Const or not abs(source.value) <= _LARGEST_START:
                doubted.append(statement.target)
    doubted += readers.keys() - assigned
    counters = assigned.difference(reachable(doubted, readers.__getitem__))

    def is_safe(statement: core.Stmt) -> bool:
        if type(statement) is not Guard:
            return False
        counter = _stepped(statement.condition, "add_fits", "sub_fits")
        return counter is not statement.condition and counter in counters

    for block in core.blocks(function.body):
        block[:] = [statement for statement in block if not is_safe(statement)]


def streamline(function: core.Function) -> None:
    """Leave one comparison for each index that is still checked, and mark the rare branches."""
    for block in core.blocks(function.body):
        block[:] = map(_weighted, _with_quick_indices(block))


def _below(index: Expr, extent: Expr) -> Expr:
    """`0 <= index < extent`, in one comparison."""
    return builders.binary("lt", builders.cast(index, _UINT64), builders.cast(extent, _UINT64))


def _with_quick_indices(block: Block) -> Block:
    result: Block = []
    for statement in block:
        result.append(statement)
        match result[-3:]:
            case [
                core.Assign(at, target, Apply("if", (Apply("lt"), wrapped, plain))),
                Guard(condition=Apply("le", (Const(0), low)), fail=fail),
                Guard(condition=Apply("lt", (high, extent))) as upper,
            ] if low is target is high and upper.fail is fail and upper.claim == INDEX:
                # Adding the extent cannot bring an index that is too large into range.
                rest: Block = [
                    core.Assign(at, target, builders.inexact(wrapped)),
                    replace(upper, condition=_below(target, extent)),
                ]
                quick = core.If(at, _below(plain, extent), [], rest, likely=True)
                result[-3:] = [core.Assign(at, target, plain), quick]
    return result


def _is_rare(block: Block) -> bool:
    return bool(block) and all(type(inner) is Guard for inner in block)


def _weighted(statement: core.Stmt) -> core.Stmt:
    if type(statement) is not core.If or _is_rare(statement.then) == _is_rare(statement.otherwise):
        return statement
    if _is_rare(statement.otherwise):
        return replace(statement, likely=True)
    usual = builders.negation(statement.condition)
    return core.If(statement.at, usual, statement.otherwise, statement.then, likely=True)
