"""Python objects that change under run-time control.

The body of a run-time branch or loop is parsed once, so what it does to a list, a dict or an
iterator happens once, whatever the program does. That gives another result than Python's only if
the object is then used, so that is what is refused. Objects are compared before and after the body,
which also catches a change that a plain helper makes.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, TypeVar

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.site import Mark, current
from .scope import Binding
from .state import CONTAINERS, State, reachable

_Result = TypeVar("_Result")


class _Seen:
    """An object as a block first found it. `use` is where the block depends on its contents."""

    __slots__ = ("name", "place", "state", "use")

    def __init__(self, state: State, name: str, place: Mark) -> None:
        self.state = state
        self.name = name
        self.place = place
        self.use: Mark | None = None


class Watch:
    """Shared by the evaluators of one function, its inline functions and its helpers."""

    __slots__ = ("_changed", "blocks", "is_active")

    def __init__(self) -> None:
        self.blocks: list[dict[int, _Seen]] = []
        """For each open run-time block, the older objects that it has touched."""
        self.is_active = False
        self._changed: dict[int, _Seen] = {}

    def during(self, action: Callable[[], _Result], repeats: bool) -> _Result:
        """Do `action`, which the program does on a condition or, if it `repeats`, many times."""
        seen: dict[int, _Seen] = {}
        self.blocks.append(seen)
        try:
            result = action()
        finally:
            self.blocks.pop()
        if seen:
            self.compare(seen, repeats)
        return result

    def compare(self, seen: dict[int, _Seen], repeats: bool) -> None:
        """A block that has touched these objects has ended."""
        changed = {key: each for key, each in seen.items() if each.state.has_changed()}
        for each in changed.values() if repeats else ():
            if each.use is not None:
                message = f"`{each.name}` changes in a run-time loop, which is parsed only once"
                raise _refusal(message, each.use, each)
        self._changed |= changed

    def touch(self, name: str, value: object, depth: int) -> None:
        """`name` is being read. It got `value` when `depth` run-time blocks were open."""
        blocks = self.blocks[depth:]
        if not blocks and not self._changed:
            return
        cursor: Any = current()
        place = Mark(cursor.syntax, cursor.origin)
        only_writes = _only_writes(cursor.statement, cursor.syntax, value)
        for state, is_read in reachable(value):
            cursor.policy.charge(len(state.parts) // 8)
            key, is_read = id(state.value), is_read and not only_writes
            if is_read and key in self._changed:
                message = f"`{name}` depends on whether, or how often, a run-time block has run"
                raise _refusal(message, place, self._changed.pop(key))
            for block in blocks:
                seen = block.get(key) or block.setdefault(key, _Seen(state, name, place))
                seen.use = seen.use or (place if is_read else None)


class Watched:
    """Reads a name whose value is a Python object that can change."""

    __slots__ = ("_depth", "_name", "_read", "_watch")

    def __init__(self, watch: Watch, name: str, read: Callable[[], Any], depth: int) -> None:
        self._watch = watch
        self._name = name
        self._read = read
        self._depth = depth
        watch.is_active = True

    def value(self) -> Any:
        return self._read()

    def __call__(self) -> Any:
        value = self._read()
        self._watch.touch(self._name, value, self._depth)
        return value


def unwatched(entry: object) -> Any:
    return entry.read.value() if type(entry) is Binding and type(entry.read) is Watched else entry


def _only_writes(statement: ast.AST, name: ast.AST, value: object) -> bool:
    """Whether `statement` is like `name.append(...)`, whose result is dropped."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    method = call.func if isinstance(call, ast.Call) else None
    is_method = isinstance(method, ast.Attribute) and method.value is name
    return is_method and isinstance(value, CONTAINERS)


def _refusal(message: str, use: Mark, seen: _Seen) -> DiagnosticError:
    problem = error("run-time-change", message, at=use)
    if seen.place._syntax is not use._syntax:
        problem.note("that block reaches the Python object here", at=seen.place)
    return problem.help(
        "keep values that change at run time in a scalar or a buffer; "
        "to write a loop out while parsing, loop over a list: `for i in list(range(n))`"
    )
