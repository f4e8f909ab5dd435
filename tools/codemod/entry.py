"""Upgrades a text or a notebook's cells, and locates what is left to do by hand."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from ...ir.display.diagnostics import error
from ...ir.span import Source, Span
from ..cells import MaskedCell, has_other_language, split_lines, syntax_error
from .context import Imports
from .modules import Surroundings
from .rewriter import rewrite

_BOM = "\ufeff"
_SIGNS_OF_SCRIPT = ("tvm", "irloom", "T.block", "prim_func")
# libcst takes a few frames for each term of a sum or each `elif`.
_RECURSION_LIMIT = 30_000


class Leftover(NamedTuple):
    """Something that the user has to convert, at its 1-based place in the original text."""

    line: int
    column: int
    message: str


class Upgraded(NamedTuple):
    text: str
    leftovers: list[Leftover]


def upgrade(text: str, *, imports: Imports = None) -> str:
    """Rewrite Python source for TVM 0.12-0.23 in the spelling of 0.27, keeping its meaning.

    `imports="irloom"` or `"tvm"` also switches the script imports to that package.
    Raises `DiagnosticError` if the text is not Python.
    """
    return upgrade_text(text, "<str>", imports).text


def upgrade_text(
    text: str, filename: str, imports: Imports = None, around: Surroundings | None = None
) -> Upgraded:
    """Upgrade a file's text, keeping its line ends, byte order mark and comments."""
    body = text.removeprefix(_BOM)
    if problem := syntax_error(body):
        raise _located(body, filename, problem.lineno, problem.offset, problem.msg)
    [result] = _upgrade([body], filename, imports, around)
    return Upgraded(text[: len(text) - len(body)] + result.text, result.leftovers)


def upgrade_cells(
    cells: Sequence[str], filename: str, imports: Imports = None, around: Surroundings | None = None
) -> list[Upgraded]:
    """Upgrade a notebook's code cells, in order. Lines count from the top of each cell."""
    results = [Upgraded(cell, []) for cell in cells]
    python: dict[int, MaskedCell] = {}
    for index, cell in enumerate(cells):
        if has_other_language(cell):
            continue
        masked = MaskedCell(cell)
        if not (problem := masked.error):
            python[index] = masked
        elif "prim_func" in cell or "tvm.script" in cell:
            message = f"this cell was not upgraded, as it is not Python: {problem.msg}"
            results[index].leftovers.append(
                Leftover(problem.lineno or 1, problem.offset or 1, message)
            )
    upgraded = _upgrade([masked.text for masked in python.values()], filename, imports, around)
    for (index, masked), result in zip(python.items(), upgraded, strict=True):
        results[index] = Upgraded(masked.unmask(result.text), result.leftovers)
    return results


def _upgrade(
    texts: Sequence[str], filename: str, imports: Imports, around: Surroundings | None
) -> list[Upgraded]:
    if imports not in (None, "irloom", "tvm"):
        raise ValueError(f"imports must be 'irloom', 'tvm' or None, not {imports!r}")
    has_signs = any(sign in text for text in texts for sign in _SIGNS_OF_SCRIPT)
    if not (has_signs or (around and any(map(around.may_reach_script, texts)))):
        return [Upgraded(text, []) for text in texts]
    try:
        return _convert(texts, filename, imports, around)
    except RecursionError:
        pass
    try:
        with _deep_recursion():
            return _convert(texts, filename, imports, around)
    except RecursionError:
        raise _located(texts[0], filename, 1, 1, "the code is nested too deeply") from None


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _convert(
    texts: Sequence[str], filename: str, imports: Imports, around: Surroundings | None
) -> list[Upgraded]:
    modules = [_parse(text, filename) for text in texts]
    upgraded, reports = rewrite(modules, imports, around)
    return [
        Upgraded(_with_original_lines(text, old.code, new.code), _locate(old, reports))
        for text, old, new in zip(texts, modules, upgraded, strict=True)
    ]


def _parse(text: str, filename: str) -> cst.Module:
    try:
        return cst.parse_module(text)
    except cst.ParserSyntaxError as problem:
        line, column = problem.editor_line, problem.editor_column
        raise _located(text, filename, line, column, problem.message) from None


def _located(
    text: str, filename: str, line: int | None, column: int | None, message: str
) -> Exception:
    source = Source(filename, text.replace("\r\n", "\n").replace("\r", "\n"))
    line, column = line or 1, max(column or 1, 1)
    return error("syntax-error", message, at=Span(source, line, column, line, column + 1))


def _locate(module: cst.Module, reports: dict[cst.CSTNode, list[str]]) -> list[Leftover]:
    if not reports:
        return []
    places = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    return sorted(
        Leftover(places[node].start.line, places[node].start.column + 1, message)
        for node, messages in reports.items()
        if node in places
        for message in messages
    )


def _with_original_lines(original: str, echoed: str, upgraded: str) -> str:
    """`upgraded`, without the changes that libcst makes by itself, such as dropping form feeds."""
    if upgraded == echoed:
        return original
    if echoed == original:
        return upgraded
    originals, before, after = split_lines(original), split_lines(echoed), split_lines(upgraded)
    if len(originals) != len(before):
        return upgraded
    matcher = difflib.SequenceMatcher(None, before, after)
    for start, new_start, size in matcher.get_matching_blocks():
        after[new_start : new_start + size] = originals[start : start + size]
    if original.endswith("\r") and not after[-1].endswith(("\r", "\n")):
        after[-1] += "\r"
    return "".join(after)
