"""Python's half of a hand-over: the rest of a function, from the statement where native code stood.

That statement is run from its start, except for the parts of it whose effects have happened.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from ..parser.capturing import Written
from .flow import Flow, declarations
from .source import PREFIX, placed
from .twins import Twin, rewritten
from .values import Source, Unset

Splitter = Callable[[Any, list[ast.stmt]], tuple[list[ast.stmt], dict[str, Any]]]
"""Given a `Standpoint` and statements, gives them with native loops, and the helpers for those."""


class Outputs(tuple[Any, ...]):
    """What a part of a function gives if it runs to its end: the values of its outputs."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Subject:
    """The statements of one function that a capture follows. `owner` finds the function."""

    owner: Source
    code: CodeType
    text: Written
    flow: Flow
    locals: Sequence[str]
    outputs: Sequence[str] | None = None


@dataclass(slots=True, eq=False)
class Standpoint:
    """Where one function stands: before `statement` or, if `at_turn`, before a turn of it.

    Native code passes a value for each of `names`, then an iterator for each of `loops`, and then
    a value for each of `finished`, the parts of the statement that must not run again. `call` is
    the part in which the next standpoint lies.
    """

    subject: Subject
    statement: Any
    at_turn: bool
    names: Sequence[str]
    loops: Sequence[ast.For]
    finished: Sequence[ast.AST]
    call: ast.AST | None
    _twin: Twin | None = field(default=None, init=False)

    def resumed(self, args: Sequence[Any], split: Splitter | None) -> FunctionType:
        """A function of the values and, with a `call`, of a callable that finishes that."""
        subject = self.subject
        if self._twin is None:
            body, helpers = self._rest(), dict[str, Any]()
            if split is not None:
                body, helpers = split(self, body)
            given = [*self.names, *(self._name(part) for part in (*self.loops, *self.finished))]
            helpers |= {f"{PREFIX}unset": Unset, f"{PREFIX}unbound": NameError}
            helpers[f"{PREFIX}outputs"] = Outputs
            signature = ", ".join([*given, f"{PREFIX}call=None"])
            body = [*self._opening(), *body, *self._ending()]
            self._twin = Twin(subject.code, subject.text, signature, body, helpers)
        return self._twin.of(subject.owner.fetch(args))

    def _name(self, part: ast.AST) -> str:
        return f"{PREFIX}given{[*self.loops, *self.finished].index(part)}"

    def _opening(self) -> list[ast.stmt]:
        subject = self.subject
        lines = [f"if {name} is {PREFIX}unset: del {name}" for name in self.names]
        lines += [f"if False: {name} = 0" for name in subject.locals if name not in self.names]
        return declarations(subject.text.body) + placed("\n".join(lines), self.statement)

    def _ending(self) -> list[ast.stmt]:
        if (outputs := self.subject.outputs) is None:
            return []
        lines = [f"try: {name}\nexcept {PREFIX}unbound: {name} = {PREFIX}unset" for name in outputs]
        lines.append(f"return {PREFIX}outputs([{', '.join(outputs)}])")
        return placed("\n".join(lines), self.statement)

    def _rest(self) -> list[ast.stmt]:
        """The statements left to run. A half-run one is copied, to tell it from the original."""
        statement, positions = self.statement, self.subject.flow.positions
        rest = [self._later_turns(statement)] if self.at_turn else self._current()
        while statement is not None:
            parent, block, index = positions[statement]
            rest += block[index + 1 :]
            if isinstance(parent, ast.For | ast.While):
                rest = [self._last_turn_of(parent, rest)]
            statement = parent
        return rest

    def _last_turn_of(self, loop: ast.For | ast.While, rest: list[ast.stmt]) -> ast.stmt:
        """In a loop of one turn, `continue` leads to the `else`, and `break` past it."""
        (once,) = placed(f"for {PREFIX}once in (0,): pass", loop)
        once.body, once.orelse = rest, [self._later_turns(loop)]
        return once  # type: ignore[no-any-return]

    def _later_turns(self, loop: ast.For | ast.While) -> ast.stmt:
        later = copy(loop)
        if isinstance(later, ast.For):
            later.iter = placed(self._name(loop), later.iter)[0].value
        return later

    def _current(self) -> list[ast.stmt]:
        statement = self.statement
        if not self.finished and self.call is None:
            return [copy(statement)]

        def replace(node: ast.AST, fresh: ast.AST) -> ast.AST:
            if node is not self.call and node not in self.finished:
                return fresh
            text = f"{PREFIX}call()" if node is self.call else self._name(node)
            return placed(text, node, wide=True)[0].value  # type: ignore[no-any-return]

        if isinstance(statement, ast.While):
            (test,) = placed("if 0: pass", statement)
            test.test = rewritten(statement.test, replace)
            test.body = [self._last_turn_of(statement, statement.body)]
            return [test]
        if isinstance(statement, ast.If | ast.For):
            header, statement = "test" if isinstance(statement, ast.If) else "iter", copy(statement)
            setattr(statement, header, rewritten(getattr(statement, header), replace))
            return [statement]
        fresh = rewritten(statement, replace)
        if isinstance(statement, ast.AugAssign) and statement.target in self.finished:
            fresh.target.ctx = ast.Store()
            (store,) = placed(f"_ = {fresh.target.id}", statement, wide=True)
            store.targets = [target := copy(statement.target)]
            assert isinstance(target, ast.Subscript)
            target.value = rewritten(target.value, replace)
            target.slice = rewritten(target.slice, replace)
            return [fresh, store]
        return [fresh]


def remaining(items: Iterable[Any], start: int, position: int) -> Iterable[Any]:
    """What a loop over `items`, whose counter began at `start`, has left from `position` on."""
    done = position - start
    return items[done:] if type(items) is range else islice(items, done, None)


def resume(
    standpoints: Sequence[Standpoint],
    values: Sequence[Sequence[Any]],
    args: Sequence[Any],
    split: Splitter | None,
) -> Callable[[], Any]:
    """What finishes the call. The standpoints run from the outermost function inward."""
    rest: Any = None
    for standpoint, given in zip(standpoints[::-1], values[::-1], strict=True):
        rest = partial(standpoint.resumed(args, split), *given, rest)
    return rest  # type: ignore[no-any-return]
