"""Finding the definitions of a Python file or a notebook."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Sequence
from copy import copy
from typing import Any, NamedTuple, cast

from ...ir.display.diagnostics import Diagnostic, DiagnosticError, Note
from ...ir.site import TextOrigin
from ...ir.span import Source, Span
from ...parser import Binding, Inline, Template
from ...parser.driver import (
    DEFINITIONS,
    ClassBody,
    Closure,
    is_program,
    language_named,
    parse_tree,
    split_attributes,
)
from ...script import tirx
from ...script.environment import PREDEFINED
from ..cells import MaskedCell, has_other_language, names_bound_by_magic
from .evaluation import Careful, Outcome, evaluate
from .imports import Imports, NotInstalled
from .names import Defining, File, Placed, StaticScope, is_decorated
from .opaque import OPAQUE
from .recovery import Observer
from .uncalled import expand, instantiated

_IRLOOM_MAGIC = re.compile(r"\s*%%irloom.*")
_DECORATOR_LINE = re.compile(r"^[ \t\f]*@", re.MULTILINE)
_OLD_IMPORT = "tvm.script.tir"
_NOT_TRACED = "its decorator cannot be traced to a language"


def imports_script(text: str) -> bool:
    return bool(re.search(r"^\s*(from|import) +(tvm|irloom)\b", text, re.M))


def mentions_language(text: str) -> bool:
    """A syntax error in any other text is not irloom's to report."""
    return bool(re.search(r"tvm|irloom|@[TIR]\.|\.(prim_func|ir_module)\b", text))


class Definition(NamedTuple):
    """A `def` or a `class` under a language's decorator. `obstacle` says why it cannot be read."""

    scope: StaticScope
    placed: Placed
    decorator: object = None
    obstacle: Note | None = None

    @property
    def is_inline(self) -> bool:
        """Its mistakes are reported, but it does not count as a definition."""
        return self.decorator is tirx.inline or self.decorator is tirx.macro

    @property
    def span(self) -> Span:
        return self.placed.origin.span(self.placed.statement)

    def check(
        self, statement: Defining | None = None, observer: Observer | None = None
    ) -> Outcome | None:
        """Parse it, or `statement` in its place. None if it turns out not to be a definition."""
        if self.obstacle:
            return Outcome(OPAQUE, [], self.obstacle, has_started=False)
        alone = copy(statement or cast(Defining, self.placed.statement))
        alone.decorator_list = alone.decorator_list[-1:]  # The others only get the result.

        def define() -> Any:
            runs_later = (
                self.is_inline or self.decorator is tirx.jit or _is_template(self.decorator)
            )
            value = self.scope.run(self.placed, alone, runs_later)[alone.name]
            if not self.is_inline:
                return instantiated(value)
            # An unhygienic macro reads its caller's names, so it cannot be checked alone.
            return expand(value) if isinstance(value, Inline) and value._hygienic else None

        outcome = evaluate(define, observer)
        value = outcome.value
        if self.is_inline:
            for diagnostic in outcome.diagnostics:
                diagnostic.span = _without_last_caller(diagnostic.span)
            return outcome
        if outcome.diagnostics or outcome.gap or value is OPAQUE or _is_result(value):
            return outcome
        if isinstance(value, Closure | ClassBody | Inline):
            return None
        place = self.placed.origin.span(alone.decorator_list[0])
        return Outcome(OPAQUE, [], Note("its decorator does not parse it", place), False)


def _without_last_caller(span: Span) -> Span:
    shorter = copy(span)
    shorter.caller = span.caller and span.caller.caller and _without_last_caller(span.caller)
    return shorter


def _is_template(decorator: object) -> bool:
    return isinstance(decorator, type) and issubclass(decorator, Template)


def _is_result(value: object) -> bool:
    return is_program(value) or hasattr(value, "node_fields")


class Outline:
    """The `definitions` of a script or of a notebook's cells, and the `problems` outside them.

    `parse` gives a text's syntax tree, or raises. With `is_bare`, `T` and the like are predefined.
    """

    def __init__(
        self,
        path: str,
        sources: Sequence[Source],
        is_notebook: bool = False,
        parse: Callable[[Source], ast.Module] = parse_tree,
        is_bare: bool = False,
    ) -> None:
        self.definitions: list[Definition] = []
        self.problems: list[Diagnostic] = []
        self._parse = parse
        self._block: list[tuple[ast.stmt, TextOrigin]] = []
        self._unseen: set[str] = set()
        if not any(_DECORATOR_LINE.search(s.text) or _OLD_IMPORT[:10] in s.text for s in sources):
            return
        for source in sources:
            self._add(source, self._python_of_cell(source.text) if is_notebook else source.text)
        # A print that was saved as a file has its imports in comments.
        is_bare |= not any(re.search(r"^[^#\n]*\bimport\b", s.text, re.M) for s in sources)
        is_bare |= is_notebook and any(_IRLOOM_MAGIC.match(source.text) for source in sources)
        file = File(self._block, Imports.of(path), self._unseen)
        self._search(StaticScope(self._block, PREDEFINED if is_bare else {}, file))

    def _add(self, source: Source, text: str) -> None:
        try:
            tree = self._parse(source if text == source.text else Source(source.name, text))
        except DiagnosticError as problem:
            self._unseen.add("*")
            self.problems += problem.diagnostics if mentions_language(text) else ()
        else:
            origin = TextOrigin(source)
            self._block += [(statement, origin) for statement in tree.body]

    def _python_of_cell(self, cell: str) -> str:
        if has_other_language(cell):
            self._unseen.update(names_bound_by_magic(cell.lstrip().partition("\n")[0]))
            return ""
        masked = MaskedCell(_IRLOOM_MAGIC.sub(lambda m: "\n" * m[0].count("\n"), cell, count=1))
        self._unseen.update(*map(names_bound_by_magic, masked.commands))
        return masked.text

    def _search(self, scope: StaticScope) -> None:
        """This recurses only on nested definitions, which Python limits to 100 levels."""
        for placed in scope.statements:
            statement = placed.statement
            if _OLD_IMPORT in _imported_names(statement):
                self.problems += _old_import(scope, placed)
            if is_decorated(statement) and (found := _definition(scope, placed)):
                self.definitions.append(found)
            elif isinstance(statement, DEFINITIONS) and _has_more_to_find(placed):
                self._search(scope.inner(placed))


def _has_more_to_find(placed: Placed) -> bool:
    statement, line = placed.statement, placed.origin.source.line
    lines = map(line, range(statement.lineno, (statement.end_lineno or 0) + 1))
    return any("@" in text or _OLD_IMPORT[:10] in text for text in lines)


def _imported_names(statement: ast.stmt) -> Collection[str]:
    if isinstance(statement, ast.ImportFrom):
        return [f"{statement.module}.{alias.name}" for alias in statement.names]
    return [alias.name for alias in statement.names] if isinstance(statement, ast.Import) else []


def _old_import(scope: StaticScope, placed: Placed) -> list[Diagnostic]:
    old = ast.ImportFrom("tvm.script", [ast.alias("tir")], 0)
    for node in (old, *old.names):
        ast.copy_location(node, placed.statement)
    return evaluate(lambda: scope.run(placed, old)).diagnostics


def _definition(scope: StaticScope, placed: Placed) -> Definition | None:
    *outer, innermost = cast(Defining, placed.statement).decorator_list
    path = _path_of(scope, placed, innermost)
    if any(isinstance(each, NotInstalled) for each in path):
        reason = "its language has no entry point, so only running the code would load it"
        return Definition(scope, placed, obstacle=Note(reason, placed.origin.span(innermost)))
    if path[-1] is not OPAQUE and (callable(path[-1]) or path[-1] is None):
        is_plain = isinstance(path[-1], Inline) or path[-1] is tirx.meta_class
        return None if is_plain else Definition(scope, placed, path[-1])
    # It must not seem that there is nothing here to check.
    for decorator in (innermost, *outer):
        if _is_spelt_like_ours(decorator):
            reason = "its decorator is given another decorator's result"
            reason = _NOT_TRACED if decorator is innermost else reason
            return Definition(scope, placed, obstacle=Note(reason, placed.origin.span(decorator)))
    return None


def _path_of(scope: StaticScope, placed: Placed, decorator: ast.expr) -> list[Any]:
    """The values of `a`, `a.b` and `a.b.c` in `@a.b.c(...)`. None stands for a missing member."""
    head = decorator.func if isinstance(decorator, ast.Call) else decorator
    root, attributes = split_attributes(head)
    if not isinstance(root, ast.Name):
        return [OPAQUE]
    entry = scope.look_up(root.id, placed.position, OPAQUE)
    if entry is OPAQUE:
        entry = language_named(root.id) or OPAQUE
    path: list[Any] = []

    def follow() -> None:
        path[:] = [entry.read() if type(entry) is Binding else entry]
        for name in attributes:
            try:
                path.append(Careful().attribute(path[-1], name))
            except AttributeError:
                return path.append(None)
            except DiagnosticError:
                return None

    evaluate(follow)
    is_whole = path[-1] is None or len(path) > len(attributes)
    return path if is_whole and path[0] is not None else [*path, OPAQUE]


def _is_spelt_like_ours(decorator: ast.expr) -> bool:
    head = decorator.func if isinstance(decorator, ast.Call) else decorator
    return getattr(head, "attr", getattr(head, "id", None)) in ("prim_func", "ir_module")
