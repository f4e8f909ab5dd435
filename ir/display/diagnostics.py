"""Errors and warnings as data: a stable code, a message, a place, related places and a way out."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from ..site import Place, here, span_of
from ..span import Span
from .spelling import closest
from .terminal import Page, use_colour
from .tracebacks import with_cell_names

NOTHING: Any = object()
_MOST_CALLERS = 6


class Note(NamedTuple):
    message: str
    span: Span | None = None


class Fix(NamedTuple):
    """A rename that is known to keep the meaning: write `text` in place of `span`."""

    span: Span
    text: str


def place_of(span: Span) -> dict[str, Any]:
    """A span as plain data. The text of a notebook's cell is named like `book.ipynb:cell 3`."""
    name = span.source_name.name
    file, marker, cell = name.rpartition(":cell ")
    is_cell = marker and cell.isdecimal()
    return {
        "file": file if is_cell else name,
        "cell": int(cell) if is_cell else None,
        "line": span.line,
        "column": span.column,
        "end_line": span.end_line,
        "end_column": span.end_column,
    }


class Diagnostic:
    """One problem. `severity` is "error" or "warning"."""

    def __init__(self, code: str, message: str, span: Span, severity: str = "error") -> None:
        self.code = code
        self.message = message
        self.span = span
        self.severity = severity
        self.notes: list[Note] = []
        self.help: str | None = None
        self.fix: Fix | None = None

    def render(self, colour: bool = False) -> str:
        """The message with its source lines, underlined."""
        callers = self.span.callers
        if len(callers) > _MOST_CALLERS:
            callers = (*callers[: _MOST_CALLERS - 1], callers[-1])
        notes = [*self.notes, *(("expanded from here", caller) for caller in callers)]
        spans = [self.span, *(span for _, span in notes if span is not None)]
        page = Page(max(len(str(span.end_line)) for span in spans), colour)
        lines = [page.heading(f"{self.severity}[{self.code}]", self.severity, self.message)]
        lines += page.excerpt(self.span, self.severity)
        for message, span in notes:
            lines.append(page.heading("note", "note", message))
            if span is not None:
                lines += page.excerpt(span, "note")
        if self.help:
            lines.append(page.heading("help", "help", self.help))
        return "\n".join(lines)

    def all_notes(self) -> list[Note]:
        """The notes, and one for each call that expanded the text."""
        return [*self.notes, *(Note("expanded from here", at) for at in self.span.callers)]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `irloom check --format json` gives it."""
        notes = self.all_notes()
        return {
            **place_of(self.span),
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "notes": [{"message": text, **(place_of(at) if at else {})} for text, at in notes],
            "help": self.help,
            "fix": self.fix and {**place_of(self.fix.span), "text": self.fix.text},
        }

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"<Diagnostic {self.code} at {self.span}: {self.message}>"


class _Report(Exception):
    """An exception that holds diagnostics. The fluent methods extend the last of them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        self.culprit = NOTHING
        self.position: int | None = None
        self.field: str | None = None
        """The field of a node whose value was refused."""
        self.replacement: str | None = None
        """The new spelling of an old name, from which the parser makes a `Fix`."""
        super().__init__(self.diagnostics)

    def note(self, message: str, at: Place | None = None) -> Self:
        self.diagnostics[-1].notes.append(Note(message, None if at is None else span_of(at)))
        return self

    def help(self, message: str | None) -> Self:
        self.diagnostics[-1].help = message
        return self

    def about(self, value: object, position: int | None = None) -> Self:
        """Blame one operand, so that the parser underlines the text that gave it.

        `position` counts a call's arguments as they are written, in case two are the same value.
        """
        self.culprit, self.position = value, position
        return self

    def suggest(self, word: str, known: Iterable[str]) -> Self:
        """Add "did you mean". It is a guess, so it is never offered as a fix."""
        match = closest(word, known)
        return self if match is None else self.help(f"did you mean `{match}`?")

    def __reduce__(self) -> tuple[Any, ...]:
        notes = {"__notes__": self.__notes__} if hasattr(self, "__notes__") else None
        return type(self), (self.diagnostics,), notes

    def __str__(self) -> str:
        colour = use_colour()
        return "\n\n".join(diagnostic.render(colour) for diagnostic in self.diagnostics)


class DiagnosticError(_Report):
    """A program is wrong. `.diagnostics` holds every independent error that was found."""

    __module__ = "irloom.script"

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the stack, which says nothing about the program."""
        colour = use_colour(terminal=True)
        texts = [f"{with_cell_names(each.render(colour))}\n" for each in self.diagnostics]
        return [*texts, *getattr(self, "__notes__", ())]


class DiagnosticWarning(_Report, UserWarning):
    """A program is legal, but nearly always a mistake."""

    __module__ = "irloom.script"

    def __str__(self) -> str:
        return with_cell_names(super().__str__())

    def issue(self) -> None:
        span = self.diagnostics[0].span
        warnings.warn_explicit(self, type(self), span.source_name.name, span.line)


def error(code: str, message: str, at: Place | None = None) -> DiagnosticError:
    """An error to raise, by default at the text being parsed."""
    return DiagnosticError([Diagnostic(code, message, span_of(here() if at is None else at))])


def warning(code: str, message: str, at: Place | None = None) -> DiagnosticWarning:
    """A warning to `.issue()`, by default at the text being parsed."""
    span = span_of(here() if at is None else at)
    return DiagnosticWarning([Diagnostic(code, message, span, "warning")])


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count} {noun if count == 1 else many or noun + 's'}"
