"""The pieces of a document that are checked separately, and the texts that each depends on."""

from __future__ import annotations

import ast
import re
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple

from ...ir.display.diagnostics import Diagnostic, Fix, Note
from ...ir.node import Node
from ...ir.site import TextOrigin
from ...ir.span import Source, Span
from ...parser.driver import first_line
from ..static.names import Placed, StaticScope, is_decorated
from .facts import Fact


class Segment(NamedTuple):
    """Whole lines of a text."""

    source: Source
    first: int
    last: int
    text: str

    @classmethod
    def of(cls, statement: ast.stmt, origin: TextOrigin) -> Segment:
        last = statement.end_lineno or statement.lineno
        return cls.between(origin.source, first_line(statement), last)

    @classmethod
    def between(cls, source: Source, first: int, last: int) -> Segment:
        return cls(source, first, last, "\n".join(map(source.line, range(first, last + 1))))

    def holds(self, span: Span) -> bool:
        return span.source_name is self.source and self.first <= span.line <= self.last


@lru_cache(maxsize=4096)
def words_in(text: str) -> tuple[str, ...]:
    """The names that a text may use, quoted ones too, without the names after `def` and `class`."""
    used = re.sub(r"\b(?:def|class)\s+\w+", "", text)
    return tuple(dict.fromkeys(re.findall(r"[^\W\d]\w*", used)))


class Unit:
    """A function, or what a module's class has besides its functions.

    Two units with the same `key` have the same diagnostics, at the same places in their `segments`.
    """

    def __init__(
        self, own: Sequence[Segment], others: Iterable[Segment], scope: StaticScope, placed: Placed
    ) -> None:
        self.own = own
        self.segments = [*own, *others]
        self._marks: list[Hashable] = [scope.file.is_for_tvm, scope.is_open]
        self._add_outer_names(scope, placed)
        self.key = tuple(self._marks), tuple(segment.text for segment in self.segments)

    def _add_outer_names(self, scope: StaticScope, placed: Placed) -> None:
        pending = [(scope, placed.position, each.text) for each in self.segments]
        seen = {id(placed.statement)}
        while pending:
            scope, position, text = pending.pop()
            for word in words_in(text):
                found = scope.trace(word, position)
                if found is False:
                    continue
                home, binders = (scope, []) if found is True else found
                self._marks.append((word, len(binders)))
                for binder in binders:
                    statement = binder.statement
                    has_value = is_decorated(statement) or not hasattr(statement, "body")
                    if has_value and id(statement) not in seen:
                        seen.add(id(statement))
                        self.segments.append(Segment.of(statement, binder.origin))
                        pending.append((home, binder.position, self.segments[-1].text))

    def owns(self, diagnostic: Diagnostic) -> bool:
        span = (diagnostic.span, *diagnostic.span.callers)[-1]
        return any(segment.holds(span) for segment in self.own)


class Result:
    """What was found in a unit, with the places that its segments had then."""

    def __init__(self, unit: Unit, diagnostics: list[Diagnostic], node: Node | None = None) -> None:
        self.segments = unit.segments
        self.diagnostics = diagnostics
        self.node = node
        """The function, if it is complete and calls no other."""
        self.facts: tuple[list[Segment], list[Fact]] | None = None


class Move:
    """Carries places from the segments of an earlier version of a text to those of this one."""

    def __init__(self, old: Sequence[Segment], new: Sequence[Segment]) -> None:
        self._pairs = list(zip(old, new, strict=True))

    def span(self, span: Span) -> Span:
        caller = span.caller and self.span(span.caller)
        for old, new in self._pairs:
            if old.holds(span):
                line, end_line = (n + new.first - old.first for n in (span.line, span.end_line))
                return Span(new.source, line, span.column, end_line, span.end_column, caller)
        return span

    def diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        moved, fix = copy(diagnostic), diagnostic.fix
        moved.span = self.span(diagnostic.span)
        moved.notes = [Note(text, span and self.span(span)) for text, span in diagnostic.notes]
        moved.fix = fix and Fix(self.span(fix.span), fix.text)
        return moved

    def fact(self, fact: Fact) -> Fact:
        target = fact.target and self.span(fact.target)
        return fact._replace(span=self.span(fact.span), target=target)
