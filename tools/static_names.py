"""What a Python file's names stand for, as far as can be known without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeVar

from ..ir.data import Data
from ..ir.display.diagnostics import DiagnosticError
from ..ir.node import Node
from ..ir.site import CURSOR, TextOrigin
from ..parser.closure import Inline
from ..parser.deferred import Deferred
from ..parser.definitions import host_evaluator
from ..parser.free_names import bound_names
from ..parser.namespace import Namespace
from ..parser.restricted import Restricted
from ..parser.scope import Binding, Scope
from ..script.environment import PACKAGES, Package
from ..script.meta import MetaVar

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.ClassDef)
_MOST_IMPORTS = 20
"""Of one name, that are compared at each of its uses."""


class Unknown(BaseException):
    """A definition needs a value that only running the file would give."""


def _unknown() -> NoReturn:
    raise Unknown


UNKNOWN = Binding(_unknown)


class _Careful(Restricted):
    """What the policy keeps out of reach is unknown here, and not a mistake."""

    def attribute(self, owner: Any, name: str) -> Any:
        try:
            return super().attribute(owner, name)
        except AttributeError as missing:
            if isinstance(owner, Package) and getattr(missing, "code", "") != "old-spelling":
                raise Unknown from None
            raise


class Placed(NamedTuple):
    """A statement, its text, and its position among those of its scope."""

    statement: ast.stmt
    origin: TextOrigin
    position: int
    is_direct: bool
    """Whether it runs exactly once, being in no branch or loop."""


def statements_in(block: Sequence[tuple[ast.stmt, TextOrigin]]) -> Iterator[Placed]:
    """The statements of one scope in text order, nested ones included."""
    pending = [(statement, origin, True) for statement, origin in reversed(block)]
    position = 0
    while pending:
        statement, origin, is_direct = pending.pop()
        yield Placed(statement, origin, position, is_direct)
        position += 1
        if not isinstance(statement, _SCOPES):
            pending += [(inner, origin, False) for inner in reversed(_inner_statements(statement))]


def _inner_statements(statement: ast.AST) -> list[ast.stmt]:
    found = []
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.stmt):
            found.append(child)
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            found += child.body
    return found


def _names_bound_by(statement: ast.stmt) -> list[str]:
    """The names that the statement binds itself, and not through the statements in it."""
    if not _inner_statements(statement) or isinstance(statement, _SCOPES):
        return bound_names(statement)
    names = []
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.ExceptHandler | ast.match_case):
            parts = ast.walk(child.pattern) if isinstance(child, ast.match_case) else [child]
            names += [name for part in parts if (name := getattr(part, "name", None))]
        elif not isinstance(child, ast.stmt):
            names += bound_names(child)
    return names


class StaticScope:
    """A module, function or class of the file, and the statements that bind each of its names."""

    def __init__(
        self,
        block: Sequence[tuple[ast.stmt, TextOrigin]],
        outer: Any,
        owner: ast.AST | None = None,
        volatile: frozenset[str] = frozenset(),
    ) -> None:
        self.outer = outer
        self.is_class = isinstance(owner, ast.ClassDef)
        self.statements = list(statements_in(block))
        self.volatile = volatile
        """Names that some function rebinds, through `global` or `nonlocal`."""
        self.is_open = False
        """Whether code that cannot be read, such as a `*` import, may bind any name."""
        self._values: dict[tuple[int, str], Any] = {}
        self._binders: dict[str, list[Placed]] = {}
        for placed in self.statements:
            for name in _names_bound_by(placed.statement):
                self._binders.setdefault(name, []).append(placed)
        self.is_open = "*" in self._binders
        arguments = ast.walk(owner.args) if isinstance(owner, _FUNCTIONS) else ()
        self._parameters = {node.arg for node in arguments if isinstance(node, ast.arg)}
        self._parameters |= {each.name for each in getattr(owner, "type_params", ())}

    def look_up(self, name: str, position: int | None, default: Any) -> Any:
        """The value for the statement at `position`; with None, for code that runs at any time."""
        binders = self._binders.get(name)
        if name in self._parameters or name in self.volatile:
            return UNKNOWN
        if binders is None or (self.is_class and position is None):
            found = self.outer.get(name, default)
            return UNKNOWN if found is default and self.is_open else found
        if position is not None and all(binder.is_direct for binder in binders):
            binders = [binder for binder in binders if binder.position < position][-1:]
        if len(binders) == 1:
            return Binding(lambda: self._value(binders[0], name))
        if not 0 < len(binders) <= _MOST_IMPORTS:
            return UNKNOWN
        if not all(isinstance(each.statement, ast.Import | ast.ImportFrom) for each in binders):
            return UNKNOWN
        return Binding(lambda: self._agreed(binders, name))

    def _agreed(self, imports: list[Placed], name: str) -> Any:
        """What every import gives, as when one of TVM is the fallback for one of irloom."""
        different = {ast.dump(binder.statement): binder for binder in imports}
        first, *others = (self._value(binder, name) for binder in different.values())
        if any(other is not first for other in others):
            raise Unknown
        return first

    def _value(self, binder: Placed, name: str) -> Any:
        key = binder.position, name
        if key not in self._values:
            self._values[key] = UNKNOWN  # In case it depends on itself.
            if isinstance(binder.statement, (ast.Assign, ast.AnnAssign, *_SCOPES)):
                try:
                    value = self.run(binder, binder.statement).get(name, UNKNOWN)
                except DiagnosticError:
                    raise Unknown from None
                self._values[key] = value if _is_constant(value) else UNKNOWN
            elif isinstance(binder.statement, ast.Import | ast.ImportFrom):
                self._values[key] = self._imported(binder, binder.statement, name)
        value = self._values[key]
        return value.read() if type(value) is Binding else value

    def _imported(self, binder: Placed, statement: ast.Import | ast.ImportFrom, name: str) -> Any:
        alias = next(each for each in statement.names if bound_names(each) == [name])
        if isinstance(statement, ast.ImportFrom):
            alone: ast.stmt = ast.ImportFrom(statement.module, [alias], statement.level)
        else:  # `import tvm.testing` binds `tvm` all the same.
            alone = ast.Import([alias if alias.asname else ast.alias(name)])
        try:
            return self.run(binder, ast.copy_location(alone, statement))[name]
        except DiagnosticError:
            return UNKNOWN

    def run(self, placed: Placed, statement: ast.stmt) -> dict[str, Any]:
        """Evaluate one statement under the text policy, and give the names that it binds."""
        scope = Scope(Scope(None, View(self, placed.position)))
        token = CURSOR.set(None)
        try:
            evaluator = host_evaluator(statement, placed.origin, scope, _Careful(PACKAGES))
            evaluator.attempt(lambda: evaluator.run([statement]))
        finally:
            CURSOR.reset(token)
        evaluator.finish()
        return scope.names

    def inner(self, placed: Placed) -> StaticScope:
        """The scope of the function or class that `placed` defines."""
        owner: Any = placed.statement
        runs_now = isinstance(owner, ast.ClassDef) and not self.is_class
        outer = View(self, placed.position if runs_now else None)
        block = [(statement, placed.origin) for statement in owner.body]
        return StaticScope(block, outer, owner, self.volatile)

    def names(self) -> Iterator[str]:
        yield from self._binders
        yield from self.outer


class View:
    """A scope as one statement sees it, in the form of the mapping that the parser looks in."""

    def __init__(self, scope: StaticScope, position: int | None) -> None:
        self._scope = scope
        self._position = position

    def get(self, name: str, default: Any) -> Any:
        return self._scope.look_up(name, self._position, default)

    def __iter__(self) -> Iterator[str]:
        return self._scope.names()


def _is_constant(value: Any) -> bool:
    """Whether `value` stays as it is, whatever else the file does. A list might be appended to."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    if isinstance(value, MetaVar):
        return _is_constant(value.value)
    fixed = (int, float, str, range, TypeVar, Node, Data, Deferred, Inline, Namespace, type)
    return value is None or isinstance(value, (*fixed, partial)) or hasattr(value, "__name__")


def binds_unseen_names(node: ast.AST) -> bool:
    """Whether this is `exec(...)`, `globals()[...] = ...` or `globals().update`."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return _calls(node.value, "globals", "locals", "vars")
    if isinstance(node, ast.Attribute) and node.attr in ("update", "setdefault"):
        return _calls(node.value, "globals", "locals", "vars")
    return _calls(node, "exec")


def _calls(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in names
