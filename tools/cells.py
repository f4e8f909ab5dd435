"""Hides IPython's own lines from the Python parser, and puts them back."""

from __future__ import annotations

import ast
import re
import warnings

_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_RUNS_PYTHON = frozenset({"capture", "debug", "irloom", "prun", "time", "timeit"})
_ESCAPE = re.compile(
    r"\s*(?:[%!?]|[\w.,()\[\] *]+=\s*[%!]|[\w.*]+\?\??\s*$|(?:pip|conda|cd|ls|cat)\s+[^=(\s])"
)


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


class MaskedCell:
    """A cell with a placeholder statement for each magic or shell line; `error` if not Python."""

    def __init__(self, cell: str) -> None:
        self.marker = "_masked_"
        while self.marker in cell:
            self.marker += "x_"
        self.hidden: list[str] = []
        lines = split_lines(cell)
        # Only a line that Python rejects is masked: `% 4` can also continue an expression.
        while (error := syntax_error("".join(lines))) and error.lineno:
            start = end = min(error.lineno, len(lines)) - 1
            if not _ESCAPE.match(lines[start]):
                break
            while lines[end].rstrip("\r\n").endswith("\\") and end + 1 < len(lines):
                end += 1
            indent = lines[start][: -len(lines[start].lstrip())]
            for index in range(start, end + 1):
                text = lines[index].rstrip("\r\n")
                placeholder = f"{indent}{self.marker}{len(self.hidden)}_"
                lines[index] = placeholder + lines[index][len(text) :]
                self.hidden.append(text)
        self.text = "".join(lines)
        self.error = error

    def unmask(self, text: str) -> str:
        return re.sub(rf"[ \t\f]*{self.marker}(\d+)_", lambda m: self.hidden[int(m[1])], text)
