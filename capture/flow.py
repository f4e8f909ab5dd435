"""Statements in the form that capture follows, and in which Python can take over at any of them.

The form is still Python with the same meaning. No loop has an `else`, no assignment stores to two
places, and a `MARK` comes before each statement that raises.
"""

from __future__ import annotations

import ast
import itertools
import sys
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, TypeAlias

from ..ir.tasks import Task, run
from ..parser.capturing import SCOPES, statements_in
from .source import PREFIX, mentioned, placed, stored_names

_Names: TypeAlias = frozenset[str]
_NONE: _Names = frozenset()
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_serial = itertools.count()
"""A part of one flow may be captured as another, so temporaries differ among all."""
MARK = "assert True"
"""A no-op before each `raise` and failing `assert`. Capture stops here, before the error."""


class Position(NamedTuple):
    """A statement is `block[index]`, and `block` belongs to `parent` unless it is the whole."""

    parent: ast.stmt | None
    block: Sequence[ast.stmt]
    index: int  # type: ignore[assignment]


class Flow:
    """`outputs` are read after the statements. `temporaries` are the locals that the form adds."""

    def __init__(self, statements: Sequence[ast.stmt], outputs: Sequence[str] = ()) -> None:
        self.temporaries: list[str] = []
        self.body: list[ast.stmt] = run(self._block(statements, None))
        self.positions: dict[ast.stmt, Position] = {}
        self.statement_of: dict[ast.AST, ast.stmt] = {}
        self.live: dict[ast.stmt, _Names] = {}
        """The names that may be read from the start of a statement on, before they are assigned."""
        self.live_at_turn: dict[ast.stmt, _Names] = {}
        """The names that are live where a loop takes its next item or makes its test."""
        run(_live(None, self.body, frozenset(outputs), (_NONE, _NONE), self))

    def _temporary(self) -> str:
        self.temporaries.append(f"{PREFIX}t{next(_serial)}")
        return self.temporaries[-1]

    def _block(self, block: Sequence[Any], unbroken: str | None) -> Task[list[Any]]:
        """`unbroken` is the flag that a `break` here clears, if its loop has an `else`."""
        result: list[Any] = []
        for statement in block:
            if isinstance(statement, ast.For | ast.While):
                result += yield self._loop(statement, unbroken)
            elif isinstance(statement, ast.Break) and unbroken:
                result += *placed(f"{unbroken} = False", statement), statement
            elif isinstance(statement, ast.Global | ast.Nonlocal):  # `declarations` has them all.
                result += placed("pass", statement)
            elif isinstance(statement, ast.Raise):
                result += *placed(MARK, statement), statement
            elif isinstance(statement, ast.Assert):
                result += _checked(statement)
            elif isinstance(statement, ast.Assign):
                result += self._assignments(statement)
            else:
                if not isinstance(statement, SCOPES):
                    statement = copy(statement)
                    for field in set(_BLOCKS) & set(statement._fields):
                        inner = yield self._block(getattr(statement, field), unbroken)
                        setattr(statement, field, inner)
                result.append(statement)
        return result

    def _loop(self, loop: ast.For | ast.While, outer: str | None) -> Task[list[ast.stmt]]:
        flag, bare = self._temporary() if loop.orelse else None, copy(loop)
        bare.body, bare.orelse = (yield self._block(loop.body, flag)), []
        if flag is None:
            return [bare]
        start, end = placed(f"{flag} = True\nif {flag}: pass", loop)
        end.body = yield self._block(loop.orelse, outer)
        return [start, bare, end]

    def _assignments(self, statement: ast.Assign) -> list[ast.stmt]:
        first, *others = targets = statement.targets
        parts = targets if others else getattr(first, "elts", ())
        if all(isinstance(part, ast.Name | ast.Starred) for part in parts):
            return [statement]
        result: list[ast.stmt] = []

        def named(name: str, context: ast.expr_context) -> ast.expr:
            return ast.copy_location(ast.Name(name, context), statement)

        def assign(target: ast.expr, value: ast.expr) -> None:
            rest = {}
            if isinstance(target, ast.Tuple | ast.List):
                target = copy(target)
                target.elts = elements = list(target.elts)
                for k, part in enumerate(elements):
                    inner = part.value if isinstance(part, ast.Starred) else part
                    rest[name := self._temporary()] = inner
                    elements[k] = named(name, ast.Store())
                    if inner is not part:
                        starred = ast.Starred(elements[k], ast.Store())
                        elements[k] = ast.copy_location(starred, part)
            result.append(ast.copy_location(ast.Assign([target], value), statement))
            for name, part in rest.items():
                assign(part, named(name, ast.Load()))

        if not others:
            assign(first, statement.value)
            return result
        assign(named(whole := self._temporary(), ast.Store()), statement.value)
        for target in targets:
            assign(target, named(whole, ast.Load()))
        return result


def exposed(block: Sequence[ast.stmt]) -> _Names:
    """The names that `block` may read before it has assigned them."""
    return run(_live(None, block, _NONE, (_NONE, _NONE), None))


def _live(
    parent: ast.stmt | None,
    block: Sequence[ast.stmt],
    live: _Names,
    jumps: tuple[_Names, _Names],
    flow: Flow | None,
) -> Task[_Names]:
    """What is live before `block`, given what is after it and where `break` and `continue` lead.

    What is found of each statement is recorded in `flow`, if there is one.
    """
    for index, statement in reversed(list(enumerate(block))):
        own: list[ast.AST] = [statement]
        if isinstance(statement, ast.If):
            own = [statement.test]
            then = yield _live(statement, statement.body, live, jumps, flow)
            live = then | (yield _live(statement, statement.orelse, live, jumps, flow))
        elif isinstance(statement, ast.For | ast.While):
            is_for, after = isinstance(statement, ast.For), live
            own = [statement.iter, statement.target] if is_for else [statement.test]  # type: ignore[union-attr]
            live |= yield _live(statement, statement.orelse, live, jumps, flow)
            inner = yield _live(statement, statement.body, _NONE, (_NONE, _NONE), None)
            live |= inner - stored_names(own[-1]) | mentioned(own[-1:])
            if flow:
                flow.live_at_turn[statement] = live
                yield _live(statement, statement.body, live, (after, live), flow)
        elif isinstance(statement, ast.Break | ast.Continue):
            live = jumps[isinstance(statement, ast.Continue)]
        elif isinstance(statement, ast.Return | ast.Raise):
            live = _NONE
        elif isinstance(statement, ast.Assign):
            live = live.difference(*map(stored_names, statement.targets))
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            live -= stored_names(statement.target)
        elif set(_BLOCKS) & set(statement._fields):
            live = live.union(*jumps)
        live |= mentioned(own)
        if flow:
            flow.live[statement] = live
            flow.positions[statement] = Position(parent, block, index)
            nodes = (statement, *(node for part in own for node in ast.walk(part)))
            flow.statement_of.update(dict.fromkeys(nodes, statement))
    return live


def declarations(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The `global` and `nonlocal` statements of a function, wherever in it they are."""
    return [each for each in statements_in(body) if isinstance(each, ast.Global | ast.Nonlocal)]


def _checked(statement: ast.Assert) -> list[ast.stmt]:
    if sys.flags.optimize:
        return placed("pass", statement)
    (test,) = placed(f"if not 0:\n {MARK}\n assert False", statement)
    test.test.operand, test.body[-1].msg = statement.test, statement.msg
    for node in (test.test, test.body[-1], test.body[-1].test):
        ast.copy_location(node, statement.test)
    return [test]
