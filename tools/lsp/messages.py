"""irloom's places and diagnostics in the protocol's terms. A source is named by its URI."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from lsprotocol import types
from pygls.workspace import PositionCodec

from ...ir.display.diagnostics import Diagnostic, Fix
from ...ir.span import Source, Span

_SUGGESTION = re.compile(r"did you mean [`\"']+([\w.]+)[`\"']+\?")
_QUOTED = re.compile(r"([`'\"])(.+?)\1")


class Translator:
    """Counts columns in the units that the client has chosen."""

    def __init__(self, codec: PositionCodec, sources: Sequence[Source]) -> None:
        self._codec = codec
        self._sources = {source.name: source for source in sources}

    def position(self, source: Source, line: int, column: int) -> types.Position:
        before = self._sources.get(source.name, source).line(line)[: column - 1]
        return types.Position(line - 1, self._codec.client_num_units(before))

    def place(self, source: Source, position: types.Position) -> tuple[int, int]:
        """The 1-based line and column."""
        on_line = types.Position(0, position.character)
        text = source.line(position.line + 1) + "\n"
        column = self._codec.position_from_client_units([text], on_line).character
        return position.line + 1, column + 1

    def range(self, span: Span) -> types.Range:
        start = self.position(span.source_name, span.line, span.column)
        return types.Range(start, self.position(span.source_name, span.end_line, span.end_column))

    def location(self, span: Span) -> types.Location | None:
        is_here = span.source_name.name in self._sources
        return types.Location(span.source_name.name, self.range(span)) if is_here else None

    def diagnostic(self, found: Diagnostic) -> types.Diagnostic:
        lines, related = [found.message], []
        for message, span in found.all_notes():
            if location := span and self.location(span):
                related.append(types.DiagnosticRelatedInformation(location, message))
            else:
                lines.append(f"note: {message}" + (f" ({span})" if span else ""))
        severities = types.DiagnosticSeverity
        return types.Diagnostic(
            self.range(found.span),
            "\n".join(lines + [f"help: {found.help}"] * bool(found.help)),
            severity=severities.Error if found.severity == "error" else severities.Warning,
            code=found.code,
            source="irloom",
            related_information=related or None,
        )

    def quick_fixes(self, found: Diagnostic) -> Iterator[types.CodeAction]:
        if fix := found.fix or _suggested(found):
            edit = types.TextEdit(self.range(fix.span), fix.text)
            yield types.CodeAction(
                f"Change `{fix.span.text}` to `{fix.text}`",
                kind=types.CodeActionKind.QuickFix,
                diagnostics=[self.diagnostic(found)],
                is_preferred=found.fix is not None,
                edit=types.WorkspaceEdit(changes={fix.span.source_name.name: [edit]}),
            )


def _suggested(found: Diagnostic) -> Fix | None:
    """A "did you mean" as an edit of the word that the message names last."""
    guess, quoted = _SUGGESTION.search(found.help or ""), _QUOTED.findall(found.message)
    if not guess or not quoted:
        return None
    word, span = quoted[-1][1] if "." in guess[1] else quoted[-1][1].rpartition(".")[2], found.span
    matches = list(re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", span.text))
    if not matches:
        return None
    *above, before = span.text[: matches[-1].start()].split("\n")
    line, column = span.line + len(above), len(before) + (1 if above else span.column)
    return Fix(Span(span.source_name, line, column, line, column + len(word)), guess[1])
