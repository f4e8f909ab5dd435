"""Parsing one definition for TVM: by irloom or, if irloom lacks a part of it, by TVM's parser."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from ...exchange.bridge import to_tvm
from ...ir.display import diagnostics
from ...ir.foreign import in_session
from ...ir.site import CURSOR
from ...ir.span import Span
from ...parser.driver import CROSSING
from . import native
from .effects import Watcher
from .errors import for_tvm
from .gaps import Parts

_GAPS = ("not-implemented", "cannot-import", "cannot-export")
"""The codes that say what irloom lacks. Every other one says that the program is wrong."""


class Fallback(NamedTuple):
    """A definition that TVM's parser got, with the place and the words for what irloom lacks."""

    name: str
    span: Span
    reason: str

    def __str__(self) -> str:
        return f"{self.span}: `{self.name}`: {self.reason}"


_handed_over: list[Fallback] = []
_settings = {"allowed": True}


def fallbacks(clear: bool = False) -> list[Fallback]:
    """Each definition that has gone to TVM's parser, in order. `clear` starts the list anew."""
    found = _handed_over.copy()
    if clear:
        _handed_over.clear()
    return found


def allow_fallback(allowed: bool) -> ExitStack:
    """Say whether what irloom lacks goes to TVM's parser, or is an error.

    The setting lasts, unless the result is used in a `with`.
    """
    undo = ExitStack()
    undo.callback(_settings.update, _settings.copy())
    _settings["allowed"] = allowed
    return undo


def parsed(name: str, parts: Parts, ours: Callable[[], Any], theirs: Callable[[], Any]) -> Any:
    """TVM's object for the definition that both `ours` and `theirs` parse."""
    watcher = Watcher(parts)
    try:
        return _exported(ours, watcher)
    except diagnostics.DiagnosticError as found:
        found.diagnostics = [_as_gap(each, watcher) for each in found.diagnostics]
        problem = for_tvm(found)
    if any(each.code not in _GAPS for each in problem.diagnostics):
        raise problem
    if not _settings["allowed"]:
        raise problem.note("it is not handed to TVM's parser, since the fallback is turned off")
    if (effect := watcher.first_effect()) is not None:
        message = "it is not handed to TVM's parser, which would run this Python code again"
        raise problem.note(message, at=effect)
    gap = problem.diagnostics[0]
    _handed_over.append(Fallback(name, gap.span, gap.message))
    return theirs()


def _as_gap(found: diagnostics.Diagnostic, watcher: Watcher) -> diagnostics.Diagnostic:
    """A name that irloom has never heard of is no mistake if TVM has it."""
    name = found.message.partition("`")[2].partition("`")[0]
    if found.code == "unknown-dtype" and native.is_dtype(name):
        message = f"TVM has the dtype `{name}`, but irloom does not support it"
        return diagnostics.Diagnostic("not-implemented", message, found.span)
    if found.code not in ("unknown-attribute", "unknown-keyword"):
        return found
    return next((gap for gap in watcher.gaps if str(gap.span) == str(found.span)), found)


@in_session
def _exported(parse: Callable[[], Any], watcher: Watcher) -> Any:
    """A definition that a helper makes during another's parse is not a part of that one."""
    crossing, cursor = CROSSING.set(watcher), CURSOR.set(None)
    try:
        return to_tvm(parse())
    finally:
        CURSOR.reset(cursor)
        CROSSING.reset(crossing)
