"""Applying the renames that diagnostics carry, and leaving the rest of a file as it is."""

from __future__ import annotations

from collections.abc import Iterable

from ..ir.display.diagnostics import Fix
from .cells import split_lines
from .checking import Reading, Report
from .documents import Document

_MOST_ROUNDS = 5


def _fixed_text(text: str, fixes: Iterable[Fix]) -> str:
    lines = split_lines(text)
    by_place = {(fix.span.line - 1, fix.span.column - 1): fix for fix in fixes}
    for (row, start), fix in sorted(by_place.items(), reverse=True):  # Earlier columns stay valid.
        old, line = fix.span.text, lines[row]
        if line.startswith(old, start):
            lines[row] = line[:start] + fix.text + line[start + len(old) :]
    return "".join(lines)


def fixed_texts(document: Document) -> tuple[list[str], Report, int]:
    """The document's texts once fixed, what is still wrong, and how many fixes were made."""
    original = document.texts
    count = 0
    report = Reading(document).report
    for _ in range(_MOST_ROUNDS):  # A fix can uncover a mistake that its statement was hiding.
        fixes = [found.fix for found in report.diagnostics if found.fix]
        texts = []
        for name, text in zip(document.names, document.texts, strict=True):
            own = [fix for fix in fixes if fix.span.source_name.name == name]
            texts.append(_fixed_text(text, own) if own else text)
            count += len(own) * (texts[-1] != text)
        if texts == document.texts:
            break
        document.texts = texts
        report = Reading(document).report
    fixed, document.texts = document.texts, original
    return fixed, report, count
