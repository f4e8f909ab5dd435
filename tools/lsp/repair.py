"""A syntax tree for text that is being typed, with its broken statements taken out."""

from __future__ import annotations

import ast
import keyword
import re

from ...ir.display.diagnostics import Diagnostic, DiagnosticError
from ...ir.span import Source, Span
from ...parser.driver import parse_tree

_MOST_ROUNDS = 20
_BINDING = re.compile(
    r"^\s*(?:(?:async\s+)?(?:def|class)\s+(\w+)|(?:from\s.*?)?import\s(.*)|for\s(.*?)\sin\b"
    r"|([\w\s,()*]+)(?::[^=]*)?=(?!=))"
)


class Repairs:
    """Parses texts. `errors` gets the first syntax error of each."""

    def __init__(self) -> None:
        self.errors: list[Diagnostic] = []
        self._removed: dict[str, list[range]] = {}

    def has_removed(self, span: Span) -> bool:
        return any(span.line - 1 in each for each in self._removed.get(span.source_name.name, ()))

    def parse(self, source: Source) -> ast.Module:
        """Lines keep their numbers. The parser fails on what is put in, and poisons its names."""
        try:
            return parse_tree(source)
        except DiagnosticError as problem:
            found = problem.diagnostics[0]
        self.errors.append(found)
        written = source.text.split("\n")
        lines, removed = list(written), self._removed.setdefault(source.name, [])
        for _ in range(_MOST_ROUNDS):
            header = re.search(r"indented block after .* on line (\d+)", found.message)
            start = min(int(header[1]) if header else found.span.line, len(lines)) - 1
            if earlier := next((each for each in removed if start in each), None):
                start = _enclosing(written, earlier.start)  # It was only a part of a statement.
            block = _statement_at(written, start)
            removed[:] = [*(each for each in removed if each.start not in block), block]
            blank = [""] * (len(block) - 1)
            lines[block.start : block.stop] = [_failing(written[block.start : block.stop]), *blank]
            try:
                return parse_tree(Source(source.name, "\n".join(lines)))
            except DiagnosticError as problem:
                found = problem.diagnostics[0]
        return ast.Module([], [])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _starts_statement(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#", ")", "]", "}")


def _enclosing(lines: list[str], index: int) -> int:
    """The nearest line above that is less indented; at the top level, any line above."""
    depth = max(_indent(lines[index]) + (not _starts_statement(lines[index])), 1)
    above = (k for k in range(index - 1, -1, -1) if _starts_statement(lines[k]))
    return next((k for k in above if _indent(lines[k]) < depth), 0)


def _statement_at(lines: list[str], start: int) -> range:
    """The lines of a statement with its body. A definition goes together with its decorators."""
    if not _starts_statement(lines[start]):
        start = _enclosing(lines, start)
    depth, head, end = _indent(lines[start]), start, start + 1
    while end < len(lines):
        if _starts_statement(lines[end]) and _indent(lines[end]) <= depth:
            if not lines[head].lstrip().startswith("@"):
                break
            head = end
        end += 1
    while end > start + 1 and not lines[end - 1].strip():
        end -= 1
    for index in range(start - 1, -1, -1):
        if _starts_statement(lines[index]) and _indent(lines[index]) <= depth:
            if not lines[index].lstrip().startswith("@"):
                break
            start = index
    return range(start, end)


def _failing(lines: list[str]) -> str:
    """A statement that fails, and assigns what these lines seem to."""
    names: list[str] = []
    for match in filter(None, map(_BINDING.match, lines)):
        names += re.findall(r"\w+", match[match.lastindex or 0])
        if match[1]:  # The rest is its body.
            break
    targets = (name for name in names if name.isidentifier() and not keyword.iskeyword(name))
    return f"{lines[0][: _indent(lines[0])]}{''.join(f'{n} = ' for n in targets)}_broken_; pass"
