"""Lets Python handle signals, such as Ctrl-C, now and then while a long loop runs."""

from __future__ import annotations

from dataclasses import replace

from ..ir.types import INT64
from ..runtime.core import builders
from ..runtime.core import nodes as core
from ..runtime.core.builders import binary, constant
from ..runtime.core.nodes import Block, Task

_FULL_TANK = constant(1 << 24)
"""The turns between two polls."""
_FEW_TURNS = 1 << 12


def _poll() -> None:
    """Entering a Python function is enough to run the handlers of pending signals."""


def _repeats(statement: core.Stmt) -> bool:
    """An inlined function that returns early is a loop of one turn."""
    if not isinstance(statement, core.While):
        return isinstance(statement, core.Loop)
    once = bool(statement.body) and isinstance(statement.body[-1], core.Break)
    return not once or any(
        type(inner) is core.Continue for inner in core.statements(statement.body)
    )


def _is_brief(loop: core.Stmt) -> bool:
    """Whether a loop has none inside, and is short or ends by the time it has crossed an array."""
    if not isinstance(loop, core.Loop):
        return False
    following, crosses = {loop.var}, False
    for statement in core.statements(loop.body):
        if _repeats(statement):
            return False
        if isinstance(statement, core.Assign | core.Store):
            value = statement.index if isinstance(statement, core.Store) else statement.value
            if _follows(value.index if type(value) is core.Load else value, following):
                crosses |= isinstance(statement, core.Store) or type(value) is core.Load
                if isinstance(statement, core.Assign) and type(value) is not core.Load:
                    following.add(statement.target)
    turns = binary("sub", loop.stop, loop.start)
    return crosses or (type(turns) is core.Const and turns.value <= _FEW_TURNS)


def _follows(term: core.Expr, counters: set[core.Local]) -> bool:
    if type(term) is core.Apply:
        return term.op in (*builders.RING_OPS, "if") and any(
            _follows(x, counters) for x in term.args
        )
    return term in counters


def add_polls(function: core.Function) -> bool:
    """Count the turns of loops that could run for long, and say whether there are any."""
    fuel = core.Local("fuel", INT64)
    polled = False

    def spend(at: core.Stmt, turns: core.Expr) -> core.Stmt:
        return core.Assign(at.at, fuel, binary("sub", fuel, turns))

    def rebuilt(block: Block, inside: bool) -> Task[Block]:
        nonlocal polled
        result: Block = []
        for statement in block:
            if isinstance(statement, core.If):
                then = yield rebuilt(statement.then, inside)
                otherwise = yield rebuilt(statement.otherwise, inside)
                statement = replace(statement, then=then, otherwise=otherwise)
            elif isinstance(statement, core.Loop) and _is_brief(statement):
                turns = binary("max", binary("sub", statement.stop, statement.start), builders.ZERO)
                result += [spend(statement, turns)] * inside
            elif isinstance(statement, core.Loop | core.While):
                at, repeats = statement.at, _repeats(statement)
                polled |= repeats
                poll = [core.CallPython(at, None, _poll, ()), core.Assign(at, fuel, _FULL_TANK)]
                test = core.If(at, binary("le", builders.ZERO, fuel), [], poll, likely=True)
                head = [spend(statement, builders.ONE), test]
                body = yield rebuilt(statement.body, inside or repeats)
                statement = replace(statement, body=head * repeats + body)
            result.append(statement)
        return result

    body = core.run(rebuilt(function.body, False))
    function.body = [core.Assign(function.at, fuel, _FULL_TANK), *body]
    return polled
