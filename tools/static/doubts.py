"""What is in doubt while a definition with opaque values is checked, and which errors still hold.

A statement is *doubtful* once it meets an opaque value or a name that a doubtful statement bound.
The *context is lost* once a block is entered that the program may skip, repeat or enclose in
something unknown. An error is reported only if no choice of the unknown values could remove it.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextvars import ContextVar
from typing import NoReturn

from ...ir.display.diagnostics import Diagnostic, Note
from ...ir.site import here, span_of
from ...parser.driver import RULES, Parser, Poisoned, assigned_in, unsupported
from .opaque import parts_of

ABOUT_NAMES = frozenset(
    {"missing-annotation", "old-spelling", "out-of-scope", "syntax-error", "undefined-name"}
    | {"unknown-attribute", "unknown-keyword"}
)
"""These codes depend on no value."""
_ABOUT_KINDS = ABOUT_NAMES | frozenset(
    {"bad-loop", "bad-operand", "bad-unpacking", "boolean-arithmetic", "dataflow-escape"}
    | {"integer-division", "misplaced", "negative-index", "not-an-integer", "unused-value"}
    | {"wrong-rank"}
)
"""These depend on ranks and kinds of value, which are never guessed. Extents and widths are."""
_ABOUT_EFFECTS = frozenset({"bad-output", "dataflow-escape"})
"""Errors that a skipped call, such as `R.output`, could cause."""
_ABOUT_CONTEXT = _ABOUT_EFFECTS | frozenset(
    {"ambiguous-assignment", "assertion-failed", "bad-branch", "bad-return", "division-by-zero"}
    | {"duplicate", "impure", "lost-update", "misplaced", "missing-return", "negative-index"}
    | {"python-error", "run-time-change"}
)
"""These depend on what encloses a statement, on what came before it, or on its being reached."""
_JUMPS = (ast.Assert, ast.Break, ast.Continue, ast.Raise, ast.Return)


class NeedsOpaqueValues(BaseException):
    """Stops an ordinary parse at the first thing that only running the file would give."""


class Doubts:
    """The state of one definition's check. `first` says what was first unknown, and where."""

    def __init__(self) -> None:
        self.first: Note | None = None
        self.is_doubtful = False
        self.is_context_lost = False
        self.has_dropped_call = False
        self.has_unknown_setting = False
        """Whether an option of the decorator, or something in the module's class, is unknown."""
        self.is_in_statement = False
        self.being_bound: Sequence[str] = ()
        self.names: set[str] = set()
        """The names whose values may rest on a stand-in."""
        self.undecided: set[Parser] = set()
        """The inline functions that are in a block which may not be taken."""
        self.proven: set[Diagnostic] = set()
        """The errors that are known to hold, whatever their codes."""
        self._escaped: dict[int, object] = {}

    def doubt(self, reason: str = "it has a value that needs the file to run") -> None:
        self.first = self.first or Note(reason, span_of(here()))
        self.is_doubtful = True
        self.names.update(self.being_bound)

    def escape(self, value: object) -> None:
        """Code that is not run gets `value`, and so may change the containers in it."""
        changeable = (part for part in parts_of(value) if isinstance(part, list | dict | set))
        self._escaped.update((id(part), part) for part in changeable)

    def has_escaped(self, value: object) -> bool:
        return bool(self._escaped) and any(id(part) in self._escaped for part in parts_of(value))

    def holds(self, parser: Parser, diagnostic: Diagnostic) -> bool:
        """Whether the program is wrong in this way, whatever the unknown values are."""
        code = diagnostic.code
        if diagnostic in self.proven:
            return True
        if code in ABOUT_NAMES:
            return self.first is None or not _is_bound_by_a_later_turn(parser)
        if parser in self.undecided:  # The arguments of this call may be meant for the other arm.
            return False
        if self.is_context_lost or self.has_unknown_setting:
            is_jump = code == "unsupported" and isinstance(parser.statement, _JUMPS)
            if is_jump or code in _ABOUT_CONTEXT:
                return False
        if self.has_dropped_call and code in _ABOUT_EFFECTS:
            return False
        if self.is_doubtful or self.has_unknown_setting:
            is_syntax = RULES.get(type(parser.syntax)) is unsupported or _has_else(parser.syntax)
            is_certain = code in _ABOUT_KINDS or (code == "unsupported" and is_syntax)
            return self.is_in_statement and is_certain
        return self.first is None or code != "undefined-variable"


def _is_bound_by_a_later_turn(parser: Parser) -> bool:
    """An unknown test may keep the first turn of a written-out loop from reading such a name."""
    name = getattr(parser.syntax, "id", None)
    return any(loop.is_unrolled and name in assigned_in(loop.syntax.body) for loop in parser.loops)


def _has_else(syntax: ast.AST) -> bool:
    return isinstance(syntax, ast.For | ast.While) and bool(syntax.orelse)


DOUBTS: ContextVar[Doubts | None] = ContextVar("irloom_doubts", default=None)
"""None during an ordinary parse."""


def doubt(reason: str) -> None:
    """Record that something is unknown. An ordinary parse cannot go on."""
    if (doubts := DOUBTS.get()) is None:
        raise NeedsOpaqueValues
    doubts.doubt(reason)


def give_up(reason: str) -> NoReturn:
    """Make the expression being evaluated opaque."""
    doubt(reason)
    raise Poisoned
