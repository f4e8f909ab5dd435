"""Graph breaks: a Python copy of a function, in which each loop first tries to run natively.

So does each simple statement that calls a function with a loop.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from types import FunctionType
from typing import Any

from ..parser.capturing import SCOPES, Written, bound_names
from .cache import IN_PYTHON
from .flow import exposed
from .recursion import named, reaches
from .region import Region
from .source import PREFIX, local_names, mentioned, placed
from .values import Unset

_TRIED = (ast.For, ast.While, ast.Assign, ast.AugAssign, ast.Expr, ast.Return)
IDLE, NOTE_RUN = f"{PREFIX}idle", f"{PREFIX}note_run"
"""A local that is true until something has run natively, and the helper that is then called."""


class Splitter:
    """`enter(region)` gives the callable that runs a region, or gives `IN_PYTHON`.

    `given` has the arguments of one call, from which to guess what methods it calls. With
    `temporaries`, the statements are what is left after a hand-over. Only those for which
    `is_eligible` holds are tried natively.
    """

    def __init__(
        self,
        function: FunctionType,
        text: Written,
        given: Mapping[str, Any],
        enter: Callable[[Region], Any],
        temporaries: Sequence[str] | None = None,
        is_eligible: Callable[[ast.stmt], bool] = bool,
    ) -> None:
        self._function, self._text, self._given, self._enter = function, text, given, enter
        self._is_resumed, self._temporaries = temporaries is not None, temporaries or ()
        self._is_eligible = is_eligible
        self._quoted = _quoted(text.body)
        self._locals = [*local_names(function.__code__, text.body), *self._temporaries]
        nodes = (node for part in text.body for node in ast.walk(part))
        inner = [node for node in nodes if isinstance(node, (*SCOPES, ast.GeneratorExp))]
        self._shared = mentioned(inner) & set(function.__code__.co_cellvars)
        self._entries: dict[str, Any] = {}

    @property
    def helpers(self) -> dict[str, Any]:
        """The helper names that the statements from `block` need: none if it rewrote nothing."""
        fixed = {"python": IN_PYTHON, "unset": Unset, "unbound": NameError, "list": list}
        return self._entries and self._entries | {PREFIX + k: value for k, value in fixed.items()}

    def block(
        self, block: Sequence[ast.stmt], later: set[str], watched: set[str]
    ) -> list[ast.stmt]:
        """`later` may be read after the block, and `watched` even if it raises."""
        result: list[ast.stmt] = []
        for position, statement in enumerate(block):
            if isinstance(statement, SCOPES) or not any(map(self._loops, ast.walk(statement))):
                result.append(statement)
                continue
            after = later | exposed(block[position + 1 :])
            python = self._within(statement, after, watched)
            is_loop = isinstance(statement, _TRIED) and self._is_eligible(statement)
            result += self._attempt(statement, python, after, watched) if is_loop else [python]
        return result

    def _loops(self, node: ast.AST) -> bool:
        """Whether this is a loop, or seems to call a function that has one."""
        if isinstance(node, ast.Call):
            return reaches(named(self._function, node.func, self._given), _has_loop, set())
        return isinstance(node, ast.For | ast.While)

    def _within(self, statement: Any, later: set[str], watched: set[str]) -> Any:
        if isinstance(statement, ast.For | ast.While):
            later = later | exposed([statement])
        elif not isinstance(statement, ast.If | ast.Match):
            handlers = [*getattr(statement, "handlers", ()), *getattr(statement, "finalbody", ())]
            watched = watched | later | mentioned(handlers)
            later = watched | mentioned(getattr(statement, "orelse", ()))
        python = copy(statement)
        for name in ("body", "orelse", "finalbody"):
            if hasattr(statement, name):
                setattr(python, name, self.block(getattr(statement, name), later, watched))
        for name in ("handlers", "cases"):
            if hasattr(statement, name):
                clauses = [
                    self._within(clause, later, watched) for clause in getattr(statement, name)
                ]
                setattr(python, name, clauses)
        return python

    def _attempt(
        self, loop: Any, python: Any, later: set[str], watched: set[str]
    ) -> list[ast.stmt]:
        assigned = set(bound_names(loop))
        if assigned & (watched | self._shared):  # Their values could be seen in mid-loop.
            return [python]
        if any(map(_jumps, getattr(loop, "orelse", ()))):  # It may be for a loop around this one.
            return [python]
        read, cells = exposed([loop]), self._function.__code__.co_cellvars
        names = [name for name in self._locals if name in read]
        outputs = [n for n in self._locals if n in assigned and (n in later or n in cells)]
        # A callee may look a name up in this frame, as numexpr and pandas's `query` do.
        spare = [n for n in self._locals if n in assigned & self._quoted and n not in outputs]
        outputs += spare
        entry, result = f"{PREFIX}loop{len(self._entries)}", f"{PREFIX}result"
        self._entries[entry] = self._enter(
            Region(self._function, self._text, [loop], names, outputs, spare, self._temporaries)
        )
        given = [f"{PREFIX}{position}" for position in range(len(names))]
        lines = [
            f"try: {held} = {name}\nexcept {PREFIX}unbound: {held} = {PREFIX}unset"
            for held, name in zip(given, names, strict=True)
        ]
        lines += [
            f"{result} = {entry}({', '.join(given)})",
            *[f"del {', '.join(given)}"] * bool(given),
            f"if {result} is {PREFIX}python: pass",
            "else:",
            *[f"    if {IDLE}: {IDLE} = not {NOTE_RUN}()"] * (not self._is_resumed),
            f"    if {result}.__class__ is {PREFIX}list: return {result}[0]",
            *(
                f"    if {result}[{k}] is not {PREFIX}unset: {name} = {result}[{k}]"
                for k, name in enumerate(outputs)
            ),
            f"    del {result}",
        ]
        statements: list[Any] = placed("\n".join(lines), loop)
        statements[-1].body = [python]
        return statements


def _jumps(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(statement))


def _quoted(body: Sequence[ast.stmt]) -> set[str]:
    """The words in the strings of `body`, other than a docstring."""
    start = isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)
    nodes = (node for part in body[start:] for node in ast.walk(part))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {word for text in texts if type(text) is str for word in re.findall(r"\w+", text)}


def _has_loop(function: FunctionType, nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.For | ast.While) for node in nodes)
