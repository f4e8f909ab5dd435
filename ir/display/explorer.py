"""Source and IR side by side, linked through the spans."""

from __future__ import annotations

import json
import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from ..archive.files import replace_file
from ..printer import script_with_ranges
from ..printer.engine import Printed
from ..span import Source, Span
from .markup import CLASS, as_html, asset
from .panes import Pane, relevant_runs
from .tracebacks import shown_name

_NO_SOURCE = "There is no source text: the IR was parsed or stored without it."
_HINT = "Point at either side, or focus one and use the arrow keys."
_DOCUMENT = """\
<!doctype html>
<html lang="en" class="irloom-page">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}</title>
</head>
<body>{body}</body>
</html>
"""


class Exploration:
    """A page that needs no network. It displays in a notebook, and `save` writes it to a file."""

    def __init__(self, node: object) -> None:
        self._title = str(getattr(node, "name", None) or type(node).__name__)
        self._fragment = _fragment(node)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as one HTML file."""
        document = _DOCUMENT.format(title=as_html(self._title), body=self._fragment)
        replace_file(os.fspath(path), lambda file: file.write(document.encode()))

    def _repr_html_(self) -> str:
        return self._fragment

    def __repr__(self) -> str:
        return f"<Exploration of {self._title!r}: display it in a notebook, or call .save(path)>"


class _Places:
    """The distinct spans that have text, each with the index of the call that expanded it."""

    def __init__(self) -> None:
        self.rows: dict[tuple[Source, int, int, int, int, int], int] = {}
        self._sources: dict[tuple[str, str], tuple[Source, int]] = {}
        self._known: dict[int, tuple[Span, int]] = {}  # Keeps the span alive, as ids are reused.

    def index(self, span: Span | None) -> int:
        """The row of `span`, or else of its nearest caller that has text, or else -1."""
        chain = []
        while span is not None and id(span) not in self._known:
            chain.append(span)
            span = span.caller
        index = -1 if span is None else self._known[id(span)][1]
        for link in reversed(chain):
            source, lines = self._same_text(link.source_name)
            if source.text and 1 <= link.line <= link.end_line <= lines:
                row = source, link.line, link.column, link.end_line, link.end_column, index
                index = self.rows.setdefault(row, len(self.rows))
            self._known[id(link)] = link, index
        return index

    def _same_text(self, source: Source) -> tuple[Source, int]:
        """One `Source` for a text however often it was read, and its number of lines."""
        key = source.name, source.text
        if key not in self._sources:
            self._sources[key] = source, source.text.count("\n") + 1
        return self._sources[key]

    def pane(self) -> Pane:
        used: dict[Source, set[tuple[int, int, bool]]] = {}
        for source, line, _, end_line, _, caller in self.rows:
            used.setdefault(source, set()).add((line, end_line, caller >= 0))
        pane = Pane()
        for source, lines in used.items():
            pane.add(source, shown_name(source.name), relevant_runs(source, lines))
        return pane


def _without_sequences(text: str, ranges: list[Printed]) -> Iterator[Printed]:
    """A node that only lists statements has no text of its own, and would hide the first one."""
    for outer, inner in pairwise(ranges):
        if not (outer.start == inner.start and inner.end < outer.end and text[inner.end] == "\n"):
            yield outer
    yield from ranges[-1:]


def _fragment(root: object) -> str:
    text, ranges = script_with_ranges(root)
    wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]
    places = _Places()
    kinds: dict[str, int] = {}
    links: list[int] = []
    for node, start, end in _without_sequences(text, ranges):
        if (place := places.index(node.span)) >= 0:
            kind = kinds.setdefault(type(node).__name__, len(kinds))
            links += start + bisect_left(wide, start), end + bisect_left(wide, end), place, kind
    written, printed = places.pane(), Pane()
    printed.add(Source("", text), "IR", [range(1, text.count("\n") + 2)])
    offsets: list[int] = []
    for source, line, column, end_line, end_column, caller in places.rows:
        start = written.offset(source, line, column)
        offsets += start, written.offset(source, end_line, end_column), caller
    tables = json.dumps(
        {"places": offsets, "links": links, "kinds": [*kinds]}, separators=(",", ":")
    )
    return (
        f'<div class="{CLASS} irloom-explore" data-lm-suppress-shortcuts="true"'
        f' data-tables="{as_html(tables)}">'
        f"<style>{asset('code.css')}{asset('explorer.css')}</style>"
        f"{written.html('Source', _NO_SOURCE)}{printed.html('IR')}"
        f'<div class="ir-status" role="status">{_HINT}</div>'
        f"<script>{asset('explorer.js')}</script></div>"
    )
