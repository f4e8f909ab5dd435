"""Parsed texts, kept in a bounded cache, and finding a definition in one."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from types import CodeType
from typing import Any

from ...ir.span import Source
from ..text import compile_quietly
from ..walking import DEFINITIONS, first_line
from .bytecode import POSTPONED_ANNOTATIONS, family, last_line, written_name

Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
Path = tuple[Scope, ...]
"""A definition, last, after those that enclose it."""

UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)

# A tree takes about a hundred times the memory of its text, and slows every full collection.
MAX_TEXTS = 32
MAX_CHARACTERS = 300_000
_ALWAYS_KEPT = 3  # However large: a few files that are used in turn are parsed once each.
_SHORT_TEXT = 200  # In lines.

_first_line, _end_line = attrgetter("co_firstlineno"), attrgetter("end_lineno")
_AT_MARGIN = re.compile(r"[^\s#\\]")
_MAGIC = re.compile(r"[ \t]*(?=([\w, ]+= *)?[%!]|[\w.]*\?\??\s*$)")


def _tree_of(text: str) -> ast.Module:
    """Editors run files in which lines such as `%time f()` are IPython's. Those count as `pass`."""
    lines = None
    while True:
        try:
            tree: ast.Module = compile_quietly(text, ast.PyCF_ONLY_AST)
            return tree
        except SyntaxError as problem:
            lines = lines or text.split("\n")
            index = min(problem.lineno or 1, len(lines)) - 1
            if (indentation := _MAGIC.match(lines[index])) is None:
                raise
            lines[index] = f"{indentation[0]}pass"
            text = "\n".join(lines)


class Text:
    """A whole compiled unit, with whatever has been worked out about it.

    A tree costs more to make than code does. So where `wanted` is a small part of a long text, the
    text is compiled as it is, and a top-level definition gets a tree only when it is asked for.
    """

    def __init__(self, source: Source, wanted: CodeType | None = None) -> None:
        self.source = source
        self.memo: dict[tuple[str, object], Any] = {}
        self._lines = source.text.split("\n")
        self._compiled: dict[int, list[CodeType]] = {}
        self._codes: dict[int, dict[tuple[str, int], list[CodeType]]] = {}
        self._top_level: list[CodeType] = []
        """The definitions that no other encloses, in order, if each is to be parsed alone."""
        if wanted is not None and self._is_mostly_unlike(wanted):
            with suppress(*UNREADABLE):
                self._compile_without_tree(wanted.co_flags & POSTPONED_ANNOTATIONS)
        self._tree = None if self._top_level else _tree_of(source.text)

    @property
    def tree(self) -> ast.Module:
        if self._tree is None:
            self._tree = _tree_of(self.source.text)
        return self._tree

    def _is_mostly_unlike(self, code: CodeType) -> bool:
        """Whether little of the text is definitions like `code`, going by its decorator.

        The guess affects only speed.
        """
        first = code.co_firstlineno
        decorator = self.segment(first, first).strip().partition("(")[0]
        alike = self.source.text.count(decorator) * (last_line(code) - first + 1)
        return len(self._lines) > max(_SHORT_TEXT, 4 * alike)

    def _compile_without_tree(self, flags: int) -> None:
        top = compile_quietly(self.source.text, flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        self._compiled[flags] = [top]
        inner = (each for each in top.co_consts if type(each) is CodeType)
        named = (each for each in inner if not each.co_name.startswith(("<", "__annotate__")))
        self._top_level = sorted(named, key=_first_line)

    def _statements_around(self, line: int) -> list[ast.stmt]:
        """Top-level statements, one of which holds the line if any does."""
        if index := bisect_right(self._top_level, line, key=_first_line):
            code = self._top_level[index - 1]
            if (key := ("alone", code.co_firstlineno)) not in self.memo:
                self.memo[key] = self._parsed_alone(code)
            alone: list[ast.stmt] = self.memo[key]
            if _statement_at(alone, line):
                return alone
        return self.tree.body

    def _parsed_alone(self, code: CodeType) -> list[ast.stmt]:
        """The statement of a top-level definition, or none if its lines cannot be told."""
        first, lines = code.co_firstlineno, self._lines
        if lines[first - 1].startswith(("@", "def ", "class ", "async ")):
            # If the next line at the margin is inside brackets or a string, the parse fails.
            ends = (k for k in range(last_line(code), len(lines)) if _AT_MARGIN.match(lines[k]))
            text = "\n" * (first - 1) + self.segment(first, next(ends, len(lines)))
            with suppress(*UNREADABLE):
                return list(compile_quietly(text, ast.PyCF_ONLY_AST).body)
        return []

    def segment(self, first: int, last: int) -> str:
        return "\n".join(self._lines[first - 1 : last])

    def compiled(self, like: CodeType) -> list[CodeType]:
        """The text's top-level code, compiled under the same `__future__` imports as `like`."""
        flags = like.co_flags & POSTPONED_ANNOTATIONS
        if flags not in self._compiled:
            self._compiled[flags] = self._compile(flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        return self._compiled[flags]

    def _compile(self, flags: int) -> list[CodeType]:
        # The tree is quicker, but only the text may be nested as deeply as Python allows.
        for whole in (self.tree, self.source.text):
            with suppress(*UNREADABLE):
                return [compile_quietly(whole, flags)]
        # Hosts that run a file in pieces accept more, such as a late `__future__` import.
        pieces = []
        for statement in self.tree.body:
            try:
                pieces.append(compile_quietly(ast.Module([statement], []), flags))
            except UNREADABLE:
                continue
        return pieces

    def counterparts(self, code: CodeType) -> list[CodeType]:
        """What the text compiles to at the place of `code`: several only for lambdas."""
        if code.co_name == "<module>":
            return self.compiled(code)
        flags = code.co_flags & POSTPONED_ANNOTATIONS
        if flags not in self._codes:
            index: dict[tuple[str, int], list[CodeType]] = {}
            for top in self.compiled(code):
                for member in family(top):
                    index.setdefault((member.co_name, member.co_firstlineno), []).append(member)
            self._codes[flags] = index
        name, line = written_name(code.co_name), code.co_firstlineno
        if (name, line) not in self._codes[flags] and name.isidentifier():
            line = first_line(path[-1]) if (path := self.find(code)) else line
        return self._codes[flags].get((name, line), [])

    def find(self, code: CodeType) -> Path | None:
        """The definition that has the code's name and first line."""
        if code.co_name == "<lambda>":
            return self._find_lambda(code)
        line, name = code.co_firstlineno, written_name(code.co_name)
        path: Path = ()
        statement = _statement_at(self._statements_around(line), line)
        while statement is not None:
            if isinstance(statement, DEFINITIONS):
                path += (statement,)
                # A decorator that an import hook puts on top has the line of the definition.
                if line in (first_line(statement), statement.lineno):
                    return path if statement.name == name else None
            inner = (_statement_at(block, line) for block in _blocks(statement))
            statement = next(filter(None, inner), None)
        return None

    def _find_lambda(self, code: CodeType) -> Path | None:
        if ("lambdas", None) not in self.memo:
            by_line: dict[int, list[Path]] = {}
            for path in self.paths():
                by_line.setdefault(path[-1].lineno, []).append(path)
            self.memo["lambdas", None] = by_line
        paths: list[Path] = self.memo["lambdas", None].get(code.co_firstlineno, [])
        depth = code.co_qualname.count("<lambda>")
        paths = [path for path in paths if _lambdas_in(path) == depth]
        if len(paths) > 1:
            paths = [path for path in paths if runs_inside(code, path[-1])]
        return max(paths, key=lambda path: path[-1].col_offset, default=None)

    def paths(self) -> Iterator[Path]:
        """Every definition in the text."""
        pending: list[tuple[ast.AST, Path]] = [(self.tree, ())]
        while pending:
            node, path = pending.pop()
            inner = path
            if isinstance(node, Scope):
                yield (inner := (*path, node))
            for field, value in ast.iter_fields(node):
                for child in value if isinstance(value, list) else (value,):
                    if isinstance(child, ast.AST):
                        pending.append((child, inner if field == "body" else path))


def _lambdas_in(path: Path) -> int:
    return sum(isinstance(scope, ast.Lambda) for scope in path)


def runs_inside(code: CodeType, node: Any) -> bool:
    """Whether all of the code comes from this lambda."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    inside = [
        start <= (line, column) and (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    if inside:
        return all(inside)
    # In 3.12 a lambda that returns a constant has no columns.
    is_constant = isinstance(node.body, ast.Constant) and len(code.co_code) == 4
    return is_constant and repr(node.body.value) == repr(code.co_consts[-1])


def _statement_at(block: list[ast.stmt], line: int) -> ast.stmt | None:
    """The first statement that ends on the line or after it."""
    index = bisect_left(block, line, key=_end_line)
    return block[index] if index < len(block) else None


def _blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        block = getattr(statement, field, [])
        if field in ("handlers", "cases"):
            yield from (clause.body for clause in block)
        else:
            yield block


# Each step on this dict is atomic, so threads need no lock: at worst two parse the same text.
_cache: dict[tuple[str, str], Text] = {}
"""The text that was used last comes last."""


def parsed(source: Source, wanted: CodeType | None = None) -> Text:
    """The cached text. Raises one of `UNREADABLE` if it is not Python."""
    key = source.name, source.text
    known = _cache.pop(key, None)
    text = _cache[key] = known or Text(source, wanted)
    if known is None:
        _evict()
    return text


def cached_sources(name: str) -> list[Source]:
    """The versions of a file that are still in the cache, latest first."""
    return [text.source for text in reversed(_cache.copy().values()) if text.source.name == name]


def _evict() -> None:
    size = 0
    for rank, (name, text) in enumerate(reversed(_cache.copy())):
        size += len(text)
        if rank >= MAX_TEXTS or (rank >= _ALWAYS_KEPT and size > MAX_CHARACTERS):
            _cache.pop((name, text), None)
