"""Finding the definitions in a file and parsing them, without running the file."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..ir.display.diagnostics import Diagnostic, DiagnosticError, DiagnosticWarning
from ..ir.site import TextOrigin
from ..ir.span import Source, Span
from ..parser.closure import Inline
from ..parser.definitions import is_program
from ..parser.reporting import distinct
from ..parser.text import parse_tree
from ..script import parse
from ..script.environment import PREDEFINED
from ..script.tirx.decorators import Specializable
from .cells import MaskedCell, has_other_language, names_bound_by_magic
from .documents import Document, files_under
from .static_names import Placed, StaticScope, Unknown, binds_unseen_names

_IRLOOM_MAGIC = re.compile(r"\s*%%irloom.*")
_DECORATOR_LINE = re.compile(r"^[ \t\f]*@", re.MULTILINE)
_OUT_OF_REACH = ("not-allowed", "limit-exceeded")
_OLD_IMPORT = "tvm.script.tir"


@dataclass
class Report:
    """What checking found. `skipped` has the definitions that need values from a running file."""

    diagnostics: list[Diagnostic] = field(default_factory=list)
    checked: int = 0
    skipped: list[Span] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether there is no error. There may be warnings."""
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)


def check(*paths: str | os.PathLike[str]) -> Report:
    """Check the TVMScript in Python files, notebooks, `.tvmscript` files and folders of them."""
    return merged(map(check_file, files_under(paths)))


def merged(reports: Iterable[Report]) -> Report:
    total = Report()
    for report in reports:
        total.diagnostics += report.diagnostics
        total.checked += report.checked
        total.skipped += report.skipped
    return total


def check_file(path: str) -> Report:
    try:
        return Reading(Document(path)).report
    except DiagnosticError as problem:
        return Report(problem.diagnostics)


class Reading:
    """The programs that a document defines, in order, and what is wrong with the rest."""

    def __init__(self, document: Document) -> None:
        self.report = Report()
        self.programs: list[Any] = []
        self._is_for_tvm = bool(re.search(r"^[^#]*?\b(from|import) tvm\b", document.whole, re.M))
        if document.is_notebook:
            self._read_notebook(document)
        elif document.path.lower().endswith(".py") or _imports_script(document.whole):
            self._read_python(document.source(0))
        else:
            self._read_text(document.source(0))

    def _read_text(self, source: Source) -> None:
        self._attempt(None, lambda: parse(source.text, filename=source.name))

    def _read_python(self, source: Source) -> None:
        if _DECORATOR_LINE.search(source.text) or _OLD_IMPORT[:10] in source.text:
            try:
                self._read_block(_block(parse_tree(source), source))
            except DiagnosticError as problem:
                if re.search(r"tvm|irloom|@[TIR]\.", source.text):  # Else it is not ours to judge.
                    self.report.diagnostics += problem.diagnostics

    def _read_notebook(self, document: Document) -> None:
        block = []
        is_open = False
        unseen: set[str] = set()
        for index in range(len(document.texts)):
            source = document.source(index)
            if has_other_language(source.text):
                unseen.update(names_bound_by_magic(source.text.lstrip().partition("\n")[0]))
                continue
            text = _IRLOOM_MAGIC.sub(_blanked, source.text, count=1)
            masked = MaskedCell(text)
            unseen.update(*map(names_bound_by_magic, masked.commands))
            try:
                block += _block(parse_tree(Source(source.name, masked.text)), source)
            except DiagnosticError as problem:
                is_open = True
                if _DECORATOR_LINE.search(text) or _imports_script(text):
                    self.report.diagnostics += problem.diagnostics
        uses_magic = any(_IRLOOM_MAGIC.match(text) for text in document.texts)
        self._read_block(block, is_open or "*" in unseen, uses_magic, unseen)

    def _read_block(
        self,
        block: list[tuple[ast.stmt, TextOrigin]],
        is_open: bool = False,
        bare: bool = False,
        unseen: Iterable[str] = (),
    ) -> None:
        """`unseen` has the names that something other than the block's Python may bind."""
        nodes = [node for statement, _ in block for node in ast.walk(statement)]
        rebinders = (node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
        volatile = frozenset(name for node in rebinders for name in node.names).union(unseen)
        # A print that was saved as a file has its imports in comments.
        bare = bare or not any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)
        top = StaticScope(block, PREDEFINED if bare else {}, volatile=volatile)
        top.is_open |= is_open or any(map(binds_unseen_names, nodes))
        pending = [(top, iter(top.statements))]
        while pending:
            scope, statements = pending[-1]
            for placed in statements:
                if self._is_plain_scope(scope, placed):
                    inner = scope.inner(placed)
                    pending.append((inner, iter(inner.statements)))
                    break
            else:
                pending.pop()

    def _is_plain_scope(self, scope: StaticScope, placed: Placed) -> bool:
        """Check the statement if it is ours, and say whether it is Python to look inside."""
        statement = placed.statement
        if _OLD_IMPORT in _imported_names(statement):
            self._report_old_import(scope, placed)
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return False
        decorators = statement.decorator_list
        if not decorators or not _is_ours(scope, placed, decorators[-1]):
            # A language that cannot be traced to its import, or one that is given another
            # decorator's result: it must not seem that there is nothing here to check.
            out_of_reach = any(map(_is_spelt_like_ours, decorators))
            self.report.skipped += [placed.origin.span(statement)] * out_of_reach
            return not out_of_reach
        alone: Any = type(statement)(**dict(ast.iter_fields(statement)))
        alone.decorator_list = statement.decorator_list[-1:]  # The others only get the result.
        ast.copy_location(alone, statement)
        self._attempt(placed.origin.span(statement), lambda: scope.run(placed, alone)[alone.name])
        return False

    def _report_old_import(self, scope: StaticScope, placed: Placed) -> None:
        old = ast.ImportFrom("tvm.script", [ast.alias("tir")], 0)
        for node in (old, *old.names):
            ast.copy_location(node, placed.statement)
        try:
            scope.run(placed, old)
        except DiagnosticError as problem:
            self.report.diagnostics += problem.diagnostics

    def _attempt(self, place: Span | None, define: Any) -> None:
        """Parse one definition. With a `place`, it is in Python, and so may be skipped."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DiagnosticWarning)
            try:
                value, found = define(), []
            except DiagnosticError as problem:
                value, found = None, problem.diagnostics
            except Unknown:
                value, found = Unknown, []
        unknowable = value is Unknown or isinstance(value, Specializable)
        if place is not None and (unknowable or any(map(self._is_no_mistake, found))):
            self.report.skipped.append(place)
        elif found or is_program(value):
            self.report.checked += 1
            self.report.diagnostics += distinct([*found, *_diagnostics_of(caught)])
            self.programs += [] if found else [getattr(value, "ir_module", value)]

    def _is_no_mistake(self, diagnostic: Diagnostic) -> bool:
        only_in_tvm = diagnostic.code == "not-implemented" and self._is_for_tvm
        return only_in_tvm or diagnostic.code in _OUT_OF_REACH


def _blanked(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _block(tree: ast.Module, source: Source) -> list[tuple[ast.stmt, TextOrigin]]:
    origin = TextOrigin(source)
    return [(statement, origin) for statement in tree.body]


def _imports_script(text: str) -> bool:
    return bool(re.search(r"^\s*(from|import) +(tvm|irloom)\b", text, re.M))


def _imported_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ImportFrom):
        return [f"{statement.module}.{alias.name}" for alias in statement.names]
    return [alias.name for alias in statement.names] if isinstance(statement, ast.Import) else []


def _is_ours(scope: StaticScope, placed: Placed, decorator: ast.expr) -> bool:
    """Whether the decorator comes from a language, even if it is misspelt there."""
    root: Any = decorator
    while isinstance(root, ast.Call | ast.Attribute):
        root = root.func if isinstance(root, ast.Call) else root.value
    head = decorator.func if isinstance(decorator, ast.Call) else decorator
    for syntax in (root, head):
        probe = ast.copy_location(ast.Assign([ast.Name("_", ast.Store())], syntax), decorator)
        try:
            value = scope.run(placed, probe)["_"]
        except Unknown:
            return False
        except DiagnosticError:
            return syntax is not root
    return not isinstance(value, Inline) and getattr(value, "__name__", "") != "meta_class"


def _is_spelt_like_ours(decorator: ast.expr) -> bool:
    head = decorator.func if isinstance(decorator, ast.Call) else decorator
    return getattr(head, "attr", getattr(head, "id", None)) in ("prim_func", "ir_module")


def _diagnostics_of(caught: list[warnings.WarningMessage]) -> Iterator[Diagnostic]:
    for entry in caught:
        if isinstance(entry.message, DiagnosticWarning):
            yield from entry.message.diagnostics
