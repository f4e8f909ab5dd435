"""The parts of a diagnostic as text: headings, and source lines with underlines."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from collections.abc import Iterator

from ..span import Span

_WIDTH = 110
"""Longer source lines are cut to a window around the underline."""
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""What a terminal obeys, what reorders the text around it, and what cannot be encoded."""
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "help": "1;32", "gutter": "1;34"}


def use_colour(terminal: bool = False) -> bool:
    """Whether errors are headed for a terminal whose user has not set NO_COLOR."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    try:
        return terminal or sys.stderr.isatty()
    except (AttributeError, ValueError):
        return False


def render_excerpt(span: Span) -> str:
    """The location and the underlined source, for errors that are not diagnostics."""
    return "\n".join(Page(len(str(span.end_line)), colour=False).excerpt(span, "error"))


def escaped(text: str, keep: str = "") -> str:
    """`text`, with an escape such as `\\x1b` for each control code that is not in `keep`."""
    return _CONTROL.sub(lambda code: code[0] if code[0] in keep else ascii(code[0])[1:-1], text)


def _printable(text: str) -> str:
    """Text that cannot move the terminal's cursor or change its state."""
    if text.isprintable():
        return text
    return "".join("    " if c == "\t" else c if c.isprintable() else " " for c in text)


def _cells(text: str) -> int:
    """How many terminal columns `text` takes."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


class Page:
    def __init__(self, margin: int, colour: bool) -> None:
        self.margin = margin
        self.colour = colour

    def paint(self, text: str, role: str) -> str:
        return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if self.colour else text

    def heading(self, title: str, role: str, message: str) -> str:
        text = "\n".join(map(_printable, message.split("\n")))
        return f"{self.paint(title, role)}: {text}"

    def row(self, label: object, text: str) -> str:
        return f"{self.paint(f'{label!s:>{self.margin}} |', 'gutter')} {text}".rstrip()

    def excerpt(self, span: Span, role: str) -> Iterator[str]:
        yield f"{' ' * self.margin}{self.paint('-->', 'gutter')} {_printable(str(span))}"
        if not span.source_name.line(span.line):
            return
        yield self.row("", "")
        for number in range(span.line, min(span.end_line, span.line + 2) + 1):
            yield from self.underlined(span, number, role)
            if span.source_name.line(number).rstrip().endswith(":"):
                return  # The header of a compound statement stands for all of it.
        if span.end_line > span.line + 2:
            yield self.row("", "...")

    def underlined(self, span: Span, number: int, role: str) -> Iterator[str]:
        line = span.source_name.line(number)
        start = span.column - 1 if number == span.line else len(line) - len(line.lstrip())
        end = span.end_column - 1 if number == span.end_line else len(line.rstrip())
        before, marked, after = line[:start], line[start:end], line[end:]
        if len(line) > _WIDTH:
            before = before if len(before) <= 43 else f"...{before[-40:]}"
            marked = marked if len(marked) <= 63 else f"{marked[:40]}...{marked[-20:]}"
            after = after if len(after) <= 23 else f"{after[:20]}..."
        before, marked = _printable(before), _printable(marked)
        yield self.row(number, before + marked + _printable(after))
        carets = ("-" if role == "note" else "^") * max(_cells(marked), 1)
        yield self.row("", " " * _cells(before) + self.paint(carets, role))
