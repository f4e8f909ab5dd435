"""Applying the renames that diagnostics carry, and leaving the rest of a file as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from ..ir.display.diagnostics import Fix
from .cells import MaskedCell, split_lines
from .checking import Reading, Report
from .documents import Document

_Token = TypeVar("_Token", cst.Name, cst.SimpleString)
_MOST_ROUNDS = 5


class _Replacer(cst.CSTTransformer):
    """Collects the lines that change when the names and strings that fixes lie in are replaced."""

    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, fixes: Sequence[Fix], lines_added: int) -> None:
        self._fixes = {(f.span.line + lines_added, f.span.column - 1): f for f in fixes}

    def _fixed(self, original: _Token, updated: _Token) -> _Token:
        start = self.get_metadata(PositionProvider, original).start
        quote = int(isinstance(original, cst.SimpleString))
        fix = self._fixes.get((start.line, start.column + quote))
        if fix is None or original.value[quote : len(original.value) - quote] != fix.span.text:
            return updated
        return updated.with_changes(value=original.value.replace(fix.span.text, fix.text, 1))

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        return self._fixed(original_node, updated_node)

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        return self._fixed(original_node, updated_node)


def _fixed_text(text: str, fixes: Sequence[Fix]) -> str:
    lines = split_lines(text)
    plain = "".join(line.rstrip("\r\n") + "\n" for line in lines)
    masked = MaskedCell(plain)
    header = "if 1:\n" if isinstance(masked.error, IndentationError) else ""
    try:
        module = cst.parse_module(header + masked.text)
        changed = MetadataWrapper(module).visit(_Replacer(fixes, header.count("\n")))
    except (cst.ParserSyntaxError, RecursionError):
        return text
    before, after = (tree.code.split("\n")[header.count("\n") :] for tree in (module, changed))
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if old != new:  # Only these lines are taken from libcst, which drops form feeds.
            lines[index] = new + lines[index][len(lines[index].rstrip("\r\n")) :]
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
