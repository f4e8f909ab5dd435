"""One side of the explorer: numbered lines, and positions in them as a browser counts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..span import Source
from .markup import MOST_COLOURED, as_html, coloured_lines

_ROWS_IN_A_CHUNK = 100  # The browser lays out only the chunks that are in view.
_LONGEST_SHOWN_GAP = 3
_FURTHEST_HEADER = 30
_LONGEST_LABEL = 56
_DEFINITION = re.compile(r"\s*(def|class)\b")


def _units(text: str) -> int:
    """JavaScript counts UTF-16 units, of which a character beyond U+FFFF has two."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


class Pane:
    """Offsets count through the text of all rows, each with its line end."""

    def __init__(self) -> None:
        self._html: list[str] = []
        self._size = 0
        self._starts: dict[tuple[Source, int], int] = {}

    def add(self, source: Source, label: str, runs: Iterable[range]) -> None:
        """Show these runs of lines under a heading."""
        short = label if len(label) <= _LONGEST_LABEL else f"\u2026{label[-_LONGEST_LABEL:]}"
        heading = f'<header title="{as_html(label)}"><span>{as_html(short)}</span></header>'
        self._html.append(f"<section>{heading}")
        for index, run in enumerate(runs):
            if index:
                self._html.append('<div class="ir-gap"></div>')
            self._add_run(source, run)
        self._html.append("</section>")

    def _add_run(self, source: Source, run: range) -> None:
        lines = [source.line(number) for number in run]
        coloured = coloured_lines("\n".join(lines), MOST_COLOURED - self._size)
        rows = []
        for number, line, html in zip(run, lines, coloured, strict=True):
            self._starts[source, number] = self._size
            self._size += _units(line) + 1
            rows.append(f'<span class="ir-row" data-line="{number}">{html}\n</span>')
        for first in range(0, len(rows), _ROWS_IN_A_CHUNK):
            chunk = rows[first : first + _ROWS_IN_A_CHUNK]
            self._html.append(f'<pre style="--rows:{len(chunk)}">{"".join(chunk)}</pre>')

    def offset(self, source: Source, line: int, column: int) -> int:
        text = source.line(line)
        inside = min(column - 1, len(text)) if text.isascii() else _units(text[: column - 1])
        return self._starts[source, line] + inside

    def html(self, name: str, if_empty: str = "") -> str:
        content = "".join(self._html) or f"<p>{if_empty}</p>"
        return f'<div class="ir-pane" role="group" tabindex="0" aria-label="{name}">{content}</div>'


def relevant_runs(source: Source, used: Iterable[tuple[int, int, bool]]) -> list[range]:
    """The lines of each `(first, last, is_inlined)`, and no line of anything but its definition.

    A definition is shown from its decorators, and so is the one that inlined text lies in.
    """
    runs = []
    for first, last, is_inlined in used:
        is_headed = is_inlined or _DEFINITION.match(source.line(first))
        runs.append(range(_header_line(source, first) if is_headed else first, last + 1))
    merged: list[range] = []
    for run in sorted(runs, key=lambda run: run.start):
        gap = range(merged[-1].stop if merged else 0, run.start)
        if merged and len(gap) <= _LONGEST_SHOWN_GAP and not "".join(map(source.line, gap)).strip():
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, run.stop))
        else:
            merged.append(run)
    return merged


def _header_line(source: Source, line: int) -> int:
    """The first decorator of the definition at `line` or, if it is near, of the one around it."""
    depth = _indentation(source.line(line)) + 1
    for number in range(line, max(line - _FURTHEST_HEADER, 0), -1):
        text = source.line(number)
        if text.strip() and text.lstrip()[0] not in ")#" and _indentation(text) < depth:
            depth = _indentation(text)
            if _DEFINITION.match(text):
                while source.line(number - 1).lstrip().startswith("@"):
                    number -= 1
                return number
    return line


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())
