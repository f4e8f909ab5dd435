"""What a Python file's names stand for, as far as can be known without running it."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from ...ir.data import Data
from ...ir.node import Node
from ...ir.site import TextOrigin
from ...parser import Binding, Deferred, Inline, Namespace, Template
from ...parser.driver import (
    FUNCTIONS,
    Scope,
    bound_names,
    first_line,
    host_evaluator,
    parameters_of,
    statements_in,
    walk_syntax,
)
from ...script.meta import MetaVar
from .evaluation import UNKNOWN, Careful, evaluate, uncertain
from .opaque import OPAQUE

Block = Sequence[tuple[ast.stmt, TextOrigin]]
Defining = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_IMPORTS = (ast.Import, ast.ImportFrom)
_MOST_IMPORTS = 20
"""How many imports of one name are compared each time that the name is used."""
_LONGEST_CHAIN = 25
"""How many constants may need each other in a row. Each takes many frames of Python's stack."""
_MAY_REBIND = re.compile(r"\b(?:global\s|nonlocal\s|(?:exec|globals|locals|vars)\s*\()")


class Importer(Protocol):
    def value(self, statement: ast.Import | ast.ImportFrom, name: str) -> Any:
        """What the statement binds `name` to, or `OPAQUE`."""

    def star_names(self, statement: ast.ImportFrom) -> Collection[str]:
        """What `from ... import *` binds. If it may bind other names too, `*` is among them."""


class File:
    """What all the scopes of one file share."""

    def __init__(self, block: Block, importer: Importer, unseen: Collection[str] = ()) -> None:
        """`unseen` has the names that something other than Python may bind; `*` is any."""
        self.importer = importer
        self.volatile = set(unseen)
        """Names that some function rebinds, through `global` or `nonlocal`."""
        self.is_open = "*" in unseen
        self.depth = 0
        texts = [source.text for source in {origin.source for _, origin in block}]
        self.is_for_tvm = any(re.search(r"^[^#\n]*?\b(from|import) tvm\b", t, re.M) for t in texts)
        if any(map(_MAY_REBIND.search, texts)):
            # Walking a tree costs more than parsing it, so the text is searched first.
            suspects = (top for top, origin in block if _MAY_REBIND.search(_text_of(top, origin)))
            for node in walk_syntax(suspects):
                if isinstance(node, ast.Global | ast.Nonlocal):
                    self.volatile.update(node.names)
                self.is_open |= _binds_unseen_names(node)


def _text_of(statement: ast.stmt, origin: TextOrigin) -> str:
    """The whole lines that hold a statement and its decorators."""
    lines = range(first_line(statement), (statement.end_lineno or statement.lineno) + 1)
    return "\n".join(map(origin.source.line, lines))


class Placed(NamedTuple):
    """A statement, its text, and its position among those of its scope."""

    statement: ast.stmt
    origin: TextOrigin
    position: int
    is_direct: bool
    """Whether it runs exactly once, being in no branch or loop."""


def _placed(block: Block) -> list[Placed]:
    found = ((each, origin, top) for top, origin in block for each in statements_in([top]))
    return [Placed(each, origin, k, each is top) for k, (each, origin, top) in enumerate(found)]


class StaticScope:
    """A module, function or class of the file, and the statements that bind each of its names."""

    def __init__(self, block: Block, outer: Any, file: File, owner: Defining | None = None) -> None:
        self.outer = outer
        self.predefined: Any = outer.scope.predefined if isinstance(outer, View) else outer
        self.file = file
        self.is_class = isinstance(owner, ast.ClassDef)
        self.statements = _placed(block)
        self.is_open = owner is None and file.is_open
        """Whether code that cannot be read, such as a `*` import, may bind any name."""
        self.binders: dict[str, list[Placed]] = {}
        self._values: dict[tuple[int, str], Any] = {}
        for placed in self.statements:
            names: Collection[str] = bound_names(placed.statement, without=(ast.stmt,))
            if "*" in names and isinstance(placed.statement, ast.ImportFrom):
                names = file.importer.star_names(placed.statement)
                self.is_open |= "*" in names
            for name in names:
                self.binders.setdefault(name, []).append(placed)
        arguments = parameters_of(owner) if isinstance(owner, FUNCTIONS) else ()
        self._parameters = {each.arg for each in arguments}
        self._parameters |= {each.name for each in getattr(owner, "type_params", ())}

    def trace(self, name: str, position: int | None) -> tuple[StaticScope, list[Placed]] | bool:
        """The statements that give `name` its value; else whether something unknown may do so.

        That is for the statement at `position`; with None, for code that runs at any time.
        """
        binders = self.binders.get(name)
        if name in self._parameters or name in self.file.volatile:
            return True
        if binders is None or (self.is_class and position is None):
            if isinstance(self.outer, View):
                return self.outer.trace(name)
            return self.is_open and name not in self.outer
        if position is not None and all(binder.is_direct for binder in binders):
            binders = [binder for binder in binders if binder.position < position][-1:]
        are_imports = all(isinstance(each.statement, _IMPORTS) for each in binders[:_MOST_IMPORTS])
        if len(binders) == 1 or (are_imports and 0 < len(binders) <= _MOST_IMPORTS):
            return self, binders
        return True

    def look_up(self, name: str, position: int | None, default: object) -> Any:
        """The value, or a `Binding` if it is unknown in whole or in part."""
        found = self.trace(name, position)
        if isinstance(found, bool):
            return UNKNOWN if found else self.predefined.get(name, default)
        scope, binders = found
        # Several imports count if they agree, as when one of TVM is the fallback for irloom.
        first, *others = (scope._value(binder, name) for binder in binders)
        return first if all(other is first for other in others) else UNKNOWN

    def _value(self, binder: Placed, name: str) -> Any:
        key, statement = (binder.position, name), binder.statement
        if key not in self._values:
            if self.file.depth >= _LONGEST_CHAIN:
                return UNKNOWN
            self._values[key] = UNKNOWN  # In case it depends on itself.
            if isinstance(statement, _IMPORTS):
                value = self.file.importer.value(statement, name)
                self._values[key] = UNKNOWN if value is OPAQUE else value
            elif isinstance(statement, ast.Assign | ast.AnnAssign) or is_decorated(statement):
                self._values[key] = self._computed(binder, name)
        return self._values[key]

    def _computed(self, binder: Placed, name: str) -> Any:
        self.file.depth += 1
        run = partial(self.run, binder, binder.statement, isinstance(binder.statement, FUNCTIONS))
        try:
            outcome = evaluate(lambda: run().get(name, OPAQUE))
        finally:
            self.file.depth -= 1
        value = outcome.value
        if value is OPAQUE or not _is_constant(value):
            return UNKNOWN
        if outcome.gap is None:
            return value
        return uncertain(value) if isinstance(value, tuple | partial | Inline) else UNKNOWN

    def run(self, placed: Placed, statement: ast.stmt, runs_later: bool = False) -> dict[str, Any]:
        """Evaluate one statement, and give the names that it binds."""
        scope = Scope(Scope(None, View(self, placed.position, runs_later)))
        evaluator = host_evaluator(statement, placed.origin, scope, Careful(self.file.is_for_tvm))
        evaluator.attempt(lambda: evaluator.run([statement]))
        evaluator.finish()
        names = scope.names.items()
        return {name: each.read() if type(each) is Binding else each for name, each in names}

    def inner(self, placed: Placed) -> StaticScope:
        """The scope of the function or class that `placed` defines."""
        owner = cast(Defining, placed.statement)
        runs_now = isinstance(owner, ast.ClassDef) and not self.is_class
        outer = View(self, placed.position if runs_now else None)
        block = [(statement, placed.origin) for statement in owner.body]
        return StaticScope(block, outer, self.file, owner)


class View:
    """A scope as one statement sees it, in the form of the mapping that the parser looks in."""

    def __init__(self, scope: StaticScope, position: int | None, runs_later: bool = False) -> None:
        """Code that `runs_later`, as an inline function does, may see any of a name's values."""
        self.scope = scope
        self._runs_later = runs_later
        self._position = position

    def trace(self, name: str) -> tuple[StaticScope, list[Placed]] | bool:
        return self.scope.trace(name, self._position)

    def get(self, name: str, default: object) -> Any:
        scope = self.scope
        if self._runs_later and len(scope.binders.get(name, ())) > 1:
            return UNKNOWN if scope.is_class else scope.look_up(name, None, default)
        return scope.look_up(name, self._position, default)

    def values(self) -> tuple[()]:
        return ()

    def __iter__(self) -> Iterator[str]:
        yield from self.scope.binders
        yield from self.scope._parameters
        yield from self.scope.outer


def is_decorated(statement: ast.stmt) -> bool:
    return bool(getattr(statement, "decorator_list", ()))


def _is_constant(value: object) -> bool:
    """Whether `value` stays as it is, whatever else the file does. A list might be appended to."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    if isinstance(value, MetaVar):
        return _is_constant(value.value)
    fixed = (int, float, str, range, TypeVar, Node, Data, Deferred, Inline, Namespace, Template)
    is_fixed = value is None or value is OPAQUE or isinstance(value, (*fixed, type, partial))
    return is_fixed or hasattr(value, "__name__")


def _binds_unseen_names(node: ast.AST) -> bool:
    """Whether this is `exec(text)`, `globals()[...] = ...` or `globals().update`."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return _calls(node.value, "globals", "locals", "vars")
    if isinstance(node, ast.Attribute) and node.attr in ("update", "setdefault"):
        return _calls(node.value, "globals", "locals", "vars")
    namespaces = getattr(node, "args", ())[1:] if _calls(node, "exec") else None
    return namespaces is not None and not any(isinstance(each, ast.Name) for each in namespaces)


def _calls(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in names
