"""One version of a document. It checks only what has changed since the version before."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from typing import Any, cast

from ...ir.display.diagnostics import Diagnostic
from ...ir.display.spelling import closest
from ...ir.module import IRModule
from ...ir.node import Node
from ...ir.site import TextOrigin
from ...ir.span import Source, Span
from ...ir.tirx.nodes import PrimFunc
from ...ir.traversal import reachable
from ...parser.driver import FUNCTIONS, Restricted, Scope, distinct, parse_text
from ...script.environment import PACKAGES, PREDEFINED
from ...script.ir import ir_module
from ..checking import is_python
from ..static.evaluation import Careful, Outcome, evaluate
from ..static.names import Defining, is_decorated
from ..static.outline import Definition, Outline, mentions_language
from ..static.uncalled import instantiated
from .facts import Fact, Recorder
from .repair import Repairs
from .units import Move, Result, Segment, Unit, words_in

Results = dict[Hashable, Result]
Run = Callable[[Defining, Recorder | None], Outcome | None]
"""Checks a definition, with the given statement in its place."""


class Entry:
    """A definition. The functions of a module are `members`, and are units of their own."""

    def __init__(self, definition: Definition, run: Run, around: Sequence[Segment] = ()) -> None:
        """`around` is the rest of a text, all of which is evaluated with its definition."""
        self.definition = definition
        self.statement = cast(Defining, definition.placed.statement)
        self._run = run
        origin, body = definition.placed.origin, self.statement.body
        counts = Counter(getattr(part, "name", None) for part in body)
        functions = (part for part in body if isinstance(part, FUNCTIONS) and is_decorated(part))
        is_module = definition.decorator is ir_module
        self.members = {
            each.name: each for each in functions if is_module and counts[each.name] == 1
        }
        texts = {name: Segment.of(member, origin) for name, member in self.members.items()}
        frame = [*around, *_without(Segment.of(self.statement, origin), texts.values())]
        self._uses = {
            name: [word for word in words_in(text.text) if word in texts]
            for name, text in texts.items()
        }
        self._in_frame = [word for each in frame for word in words_in(each.text) if word in texts]
        place = definition.scope, definition.placed
        self.frame = Unit(frame, [texts[name] for name in self._needed([])], *place)
        self.units = {
            name: Unit([text], [*frame, *(texts[each] for each in self._needed([name]))], *place)
            for name, text in texts.items()
        }

    def _needed(self, names: Iterable[str]) -> list[str]:
        """These members and all that they need, in the order of the text."""
        found = reachable([*names, *self._in_frame], self._uses.__getitem__)
        return sorted(found, key=lambda name: self.members[name].lineno)

    def check(self, results: Results) -> None:
        """Add the results that are missing."""
        stale = [name for name, unit in self.units.items() if unit.key not in results]
        for name in stale:
            if not self._uses[name]:  # Alone, it gives its node whatever is wrong with the others.
                found, value = self._parse([name], results)
                unit, node = self.units[name], _member(value, name)
                results[unit.key] = Result(unit, list(filter(unit.owns, found)), node)
        callers = [name for name in stale if self._uses[name]]
        if callers or self.frame.key not in results:
            found, _ = self._parse(callers, results)
            for unit in (self.units[name] for name in callers):
                results[unit.key] = Result(unit, list(filter(unit.owns, found)))
            rest = [each for each in found if not any(u.owns(each) for u in self.units.values())]
            results[self.frame.key] = Result(self.frame, rest)

    def _parse(
        self, names: list[str], results: Results, recorder: Recorder | None = None
    ) -> tuple[list[Diagnostic], object]:
        """Parse with only these members and those they need, which are reused where they can be."""
        needed, moves = set(self._needed(names)), []
        reduced = copy(self.statement)
        reduced.body, has_caller = [], False
        for part in self.statement.body:
            name = getattr(part, "name", "")
            if name not in self.members:
                reduced.body.append(part)
            elif name in needed:
                known = None if name in names else results.get(self.units[name].key)
                node = known.node if known else None
                # A Relax function's inferred result is known only to those that follow it.
                if known and node is not None and (type(node) is PrimFunc or not has_caller):
                    reduced.body.append(_assignment(name, node, part))
                    moves.append(Move(known.segments, self.units[name].segments))
                else:
                    reduced.body.append(part)
                    has_caller |= bool(self._uses[name])
        outcome = self._run(reduced, recorder)
        if outcome is None:
            return [], None
        found = list(map(self._with_suggestion, outcome.diagnostics))
        for move in moves:
            found = list(map(move.diagnostic, found))
        return found, None if outcome.gap else outcome.value

    def _with_suggestion(self, diagnostic: Diagnostic) -> Diagnostic:
        """The parser did not see the members that were left out."""
        prefix = f"`{self.statement.name}."
        if diagnostic.code == "unknown-attribute" and diagnostic.message.startswith(prefix):
            guess = closest(diagnostic.span.text.rpartition(".")[2].strip(), self.members)
            diagnostic.help = guess and f"did you mean `{guess}`?"
        return diagnostic

    def facts(self, name: str | None, results: Results) -> list[Fact]:
        """The facts of one member or, with None, of the rest. They are gathered on demand."""
        unit = self.frame if name is None else self.units[name]
        result = results[unit.key]
        if result.facts is None:
            self._parse([name] if name else [], results, recorder := Recorder())
            own = (f for f in recorder.facts() if any(each.holds(f.span) for each in unit.own))
            result.facts = unit.segments, list(own)
        segments, facts = result.facts
        return list(map(Move(segments, unit.segments).fact, facts))


def _member(module: object, name: str) -> Node | None:
    return module.functions.get(name) if isinstance(module, IRModule) else None


def _assignment(name: str, value: Any, place: ast.stmt) -> ast.stmt:
    parts = ast.Name(name, ast.Store()), ast.Constant(value)
    statement = ast.Assign([parts[0]], parts[1])
    for node in (statement, *parts):
        ast.copy_location(node, place)
    return statement


def _without(whole: Segment, parts: Iterable[Segment]) -> list[Segment]:
    """The lines between `parts`. Where they are blank, it does not matter how many there are."""
    gaps, first = [], whole.first
    for part in parts:
        gaps.append(Segment.between(whole.source, first, part.first - 1))
        first = part.last + 1
    gaps.append(Segment.between(whole.source, first, whole.last))
    return [gap for gap in gaps if gap.text.strip()]


class Analysis:
    """The `diagnostics` and the definitions of a script, a text, or a notebook's cells."""

    def __init__(
        self, path: str, sources: Sequence[Source], is_notebook: bool, earlier: Analysis | None
    ) -> None:
        self.sources = sources
        self._repairs = repairs = Repairs()
        self._loose: list[Diagnostic] = []
        if is_notebook or is_python(path, sources[0].text):
            outline = Outline(path, sources, is_notebook, repairs.parse)
            self.entries = [Entry(each, each.check) for each in outline.definitions]
            self._loose += outline.problems
            ours = {source.name for source in sources if mentions_language(source.text)}
            repairs.errors = [e for e in repairs.errors if e.span.source_name.name in ours]
        else:
            self.entries = self._entries_of_text(path, sources[0])
        known = earlier._results if earlier else {}
        # Inline functions come last, since a report that also shows the call is the better one.
        ordered = sorted(self.entries, key=lambda entry: entry.definition.is_inline)
        units = [unit for entry in ordered for unit in (entry.frame, *entry.units.values())]
        self._results: Results = {unit.key: known[unit.key] for unit in units if unit.key in known}
        found = self._loose
        for entry in self.entries:
            entry.check(self._results)
        for unit in units:
            result = self._results[unit.key]
            if result.diagnostics:
                found += map(Move(result.segments, unit.segments).diagnostic, result.diagnostics)
        found = [each for each in found if not repairs.has_removed(each.span)]
        self._text = "\n".join(source.text for source in sources)
        self._last_whole: str = earlier._last_whole if earlier and repairs.errors else self._text
        found = [each for each in found if not self._is_about_a_broken_name(each)]
        self.diagnostics: list[Diagnostic] = distinct([*repairs.errors, *found])

    def _is_about_a_broken_name(self, diagnostic: Diagnostic) -> bool:
        """Whether it misses a name that a statement had until it got a syntax error."""
        if diagnostic.code not in ("undefined-name", "unknown-attribute"):
            return False
        name = diagnostic.span.text.rpartition(".")[2].strip()
        return self._text.count(name) < self._last_whole.count(name)

    def _entries_of_text(self, path: str, source: Source) -> list[Entry]:
        tree = self._repairs.parse(source)
        outline = Outline(path, [source], False, lambda _: tree, is_bare=True)
        last = [each for each in outline.definitions if each.placed.statement is tree.body[-1]]

        def run(statement: Defining | None, recorder: Recorder | None) -> Outcome:
            body = [*tree.body[:-1], statement] if statement else tree.body

            def parse() -> Any:
                policy = Careful() if recorder else Restricted(PACKAGES)
                outer = Scope(None, PREDEFINED)
                return instantiated(parse_text(source, outer, policy, tree=ast.Module(body, [])))

            return evaluate(parse, recorder)

        if not last:
            self._loose += [] if self._repairs.errors else run(None, None).diagnostics
            return []
        own = Segment.of(tree.body[-1], TextOrigin(source))
        return [Entry(last[0], run, [Segment.between(source, 1, own.first - 1)])]

    def facts(
        self, source: Source, first: int, last: int, hints_only: bool = False
    ) -> Iterator[tuple[Entry, Fact]]:
        """The facts of the units that have any of these lines."""
        for entry in self.entries:
            for name, unit in ((None, entry.frame), *entry.units.items()):
                is_kernel = type(self._results[unit.key].node) is PrimFunc
                is_near = any(
                    each.source is source and each.first <= last and first <= each.last
                    for each in unit.own
                )
                if is_near and not (hints_only and is_kernel):
                    yield from ((entry, fact) for fact in entry.facts(name, self._results))

    def facts_at(self, source: Source, line: int, column: int) -> list[tuple[Entry, Fact]]:
        """The facts whose text holds this place, innermost first."""
        found = [
            pair for pair in self.facts(source, line, line) if _covers(pair[1].span, line, column)
        ]
        return sorted(found, key=lambda pair: len(pair[1].span.text))


def _covers(span: Span, line: int, column: int) -> bool:
    return (span.line, span.column) <= (line, column) <= (span.end_line, span.end_column)
