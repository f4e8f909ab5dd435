"""Hides IPython's own lines from the Python parser, and puts them back."""

from __future__ import annotations

import ast
import re
import warnings

from ..ir.display.diagnostics import DiagnosticError
from ..parser.driver import bound_names, parse_tree, read_source

_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_RUNS_PYTHON = frozenset({"capture", "debug", "irloom", "prun", "time", "timeit"})
_ESCAPE = re.compile(
    r"\s*(?:[%!?]|[^=#]+=\s*[%!]|[\w.*]+\?\??\s*$|(?:pip|conda|cd|ls|cat)\s+[^=(\s])"
)
_BINDS_ANY_NAME = re.compile(r"\s*%(run|load|store|pylab)\b")
_ASSIGNED = re.compile(r"([^=#]+)=\s*[%!]")
_RUNS_STATEMENT = ("%time", "%prun", "%debug")


def split_lines(text: str) -> list[str]:
    """Python's lines, with their ends. `str.splitlines` would also split at form feeds."""
    return _LINES.findall(text)


def syntax_error(text: str) -> SyntaxError | None:
    """Why `text` is not Python, if it is not."""
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(text)
        except SyntaxError as error:
            return error
        except (ValueError, MemoryError, RecursionError) as error:
            return SyntaxError(str(error) or "the code is nested too deeply")
    return None


def has_other_language(cell: str) -> bool:
    """Whether a cell magic gives the cell to something other than the notebook's Python."""
    magic = _CELL_MAGIC.match(cell)
    return bool(magic and magic[1] not in _RUNS_PYTHON)


def names_bound_by_magic(command: str) -> list[str]:
    """The names that a magic or shell command may assign. `*` stands for any."""
    if _BINDS_ANY_NAME.match(command):
        return ["*"]
    if _CELL_MAGIC.match(command):  # As in `%%capture output` and `%%bash --out text`.
        return re.findall(r"\w+", command)[1:]
    assigned = _ASSIGNED.match(command)
    names = re.findall(r"\w+", assigned[1]) if assigned else []
    magic, _, code = command[assigned.end() - 1 if assigned else 0 :].strip().partition(" ")
    if magic not in _RUNS_STATEMENT:
        return names
    try:
        return [*names, *bound_names(parse_tree(read_source(code.strip())))]
    except DiagnosticError:  # It has options, or is another magic.
        return [*names, *re.findall(r"\w+|\*", code)]


class MaskedCell:
    """A cell with a placeholder statement for each magic or shell line; `error` if not Python."""

    def __init__(self, cell: str) -> None:
        self.marker = "_masked_"
        while self.marker in cell:
            self.marker += "x_"
        self.hidden: list[str] = []
        self.commands: list[str] = []
        lines = split_lines(cell)
        # Only a line that Python rejects is masked: `% 4` can also continue an expression.
        while (error := syntax_error("".join(lines))) and error.lineno:
            start = end = min(error.lineno, len(lines)) - 1
            if not _ESCAPE.match(lines[start]):
                break
            while lines[end].rstrip("\r\n").endswith("\\") and end + 1 < len(lines):
                end += 1
            indent = lines[start][: -len(lines[start].lstrip())]
            self.commands.append(" ".join(x.rstrip("\\\r\n") for x in lines[start : end + 1]))
            for index in range(start, end + 1):
                text = lines[index].rstrip("\r\n")
                placeholder = f"{indent}{self.marker}{len(self.hidden)}_"
                lines[index] = placeholder + lines[index][len(text) :]
                self.hidden.append(text)
        self.text = "".join(lines)
        self.error = error

    def unmask(self, text: str) -> str:
        return re.sub(rf"[ \t\f]*{self.marker}(\d+)_", lambda m: self.hidden[int(m[1])], text)
