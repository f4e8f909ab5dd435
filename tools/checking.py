"""Checking files without running them, and the report of what was found."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..ir.display.diagnostics import Diagnostic, DiagnosticError, Note
from ..ir.span import Span
from ..parser.driver import distinct, read_source
from ..script import parse
from .documents import Document, files_under
from .static.evaluation import Outcome, evaluate
from .static.opaque import OPAQUE
from .static.outline import Outline, imports_script
from .static.uncalled import instantiated


class Gap(NamedTuple):
    """A definition that was skipped or only partly checked, and the first reason with its place."""

    definition: Span
    reason: Note
    is_skipped: bool


@dataclass
class Report:
    """What checking found. `checked` also counts the definitions that were partly checked."""

    diagnostics: list[Diagnostic] = field(default_factory=list)
    checked: int = 0
    gaps: list[Gap] = field(default_factory=list)

    @property
    def skipped(self) -> list[Span]:
        return [gap.definition for gap in self.gaps if gap.is_skipped]

    @property
    def partly_checked(self) -> list[Span]:
        return [gap.definition for gap in self.gaps if not gap.is_skipped]

    @property
    def ok(self) -> bool:
        """Whether there is no error. There may be warnings."""
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)


def check(*paths: str | os.PathLike[str]) -> Report:
    """Check the TVMScript in Python files, notebooks, `.tvmscript` files and folders of them."""
    return merged(map(check_file, files_under(paths)))


def merged(reports: Iterable[Report]) -> Report:
    total = Report()
    for report in reports:
        total.diagnostics += report.diagnostics
        total.checked += report.checked
        total.gaps += report.gaps
    return total


def check_file(path: str) -> Report:
    try:
        return Reading(Document(path)).report
    except DiagnosticError as problem:
        return Report(problem.diagnostics)


def is_python(path: str, text: str) -> bool:
    """Whether a file is Python that has definitions in it, as opposed to one definition as text."""
    return path.lower().endswith(".py") or imports_script(text)


def _text_name(diagnostic: Diagnostic) -> str:
    return (diagnostic.span, *diagnostic.span.callers)[-1].source_name.name


class Reading:
    """The programs that a document defines in full, in order, and what is wrong with the rest."""

    def __init__(self, document: Document) -> None:
        self.report = Report()
        self.programs: list[Any] = []
        sources = list(map(read_source, document.texts, document.names))
        if document.is_notebook or is_python(document.path, document.whole):
            outline = Outline(document.path, sources, document.is_notebook)
            self.report.diagnostics += outline.problems
            # Inline functions come last, since a report that also shows the call is the better one.
            for definition in sorted(outline.definitions, key=lambda each: each.is_inline):
                if (outcome := definition.check()) and definition.is_inline:
                    self.report.diagnostics += outcome.diagnostics
                elif outcome:
                    self._add(outcome, definition.span)
        else:
            (source,) = sources
            outcome = evaluate(lambda: instantiated(parse(source.text, filename=source.name)))
            self._add(outcome, Span(source, 1, 1, 1, 1))
        # An inline function's mistake is found from each definition that calls it.
        order = {source.name: index for index, source in enumerate(sources)}
        found = distinct(self.report.diagnostics)
        self.report.diagnostics = sorted(found, key=lambda each: order.get(_text_name(each), 0))

    def _add(self, outcome: Outcome, place: Span) -> None:
        report = self.report
        is_checked = outcome.has_started or bool(outcome.diagnostics)
        report.checked += is_checked
        report.diagnostics += outcome.diagnostics
        if outcome.gap:
            report.gaps.append(Gap(place, outcome.gap, not is_checked))
        elif outcome.value is not OPAQUE:
            self.programs.append(getattr(outcome.value, "ir_module", outcome.value))
