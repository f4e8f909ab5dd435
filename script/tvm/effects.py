"""Watching a parse for the user's own code, which must not run again in TVM's parser.

Before any of it first runs, the definition is searched for names that irloom lacks. If it has one,
none of that code runs: the parse goes on only to find the mistakes that the rest may hold.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from inspect import getattr_static, isroutine
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from ...ir import foreign
from ...ir.display.diagnostics import Diagnostic, DiagnosticError
from ...ir.node import Node
from ...ir.site import Mark, Origin, Place, current, here, is_own_module
from ...parser import Binding, Dialect, Inline, MissingName
from ...parser.crossing import CROSSING, Crossing, home_of
from ...parser.policy import Policy
from ...parser.scope import UNBOUND, Scope
from . import native

_PURE_BUILTINS = frozenset(map(id, (
    abs, all, any, bool, dict, divmod, enumerate, float, int, isinstance, len, list, max, min, pow,
    range, reversed, round, set, slice, sorted, str, sum, tuple, zip,
)))  # fmt: skip
_PURE_MODULES = ("math", "_operator", "typing")
_READING_METHODS = ("get", "items", "keys", "values", "index", "count", "copy")
_INERT_ATTRIBUTES = (FunctionType, MemberDescriptorType, staticmethod, classmethod, Inline)


class Part(NamedTuple):
    """A function, a class or a text that is being parsed, and the names that it sees.

    `evaluated` is the syntax in it that Python has run already.
    """

    tree: ast.AST
    origin: Origin
    scope: Scope
    evaluated: Sequence[ast.AST] = ()


Parts = Callable[[], Sequence[Part]]
"""Few parses need their parts, so those are made on demand."""


class Watcher(Crossing):
    """The crossing of one definition that is parsed for TVM."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._ran: Place | None = None
        self.outer_builder = native.open_builder()

    def name(self, value: Any) -> Any:
        if isinstance(value, Iterator):
            self._before_effect()
        return super().name(value)

    def attribute(self, dialect: Dialect, owner: Any, name: str) -> Any:
        if not isinstance(owner, Node):
            if _is_users(type(owner)) and _is_computed(owner, name):
                self._before_effect()
            return self.name(dialect.attribute(owner, name))
        try:
            return dialect.attribute(owner, name)
        except AttributeError:  # TVM's nodes have more methods than ours.
            theirs = foreign.lend(owner, "tvm")
            if not hasattr(theirs, name):
                raise
            return foreign.adopt(getattr(theirs, name))

    def operator(self, dialect: Dialect, policy: Policy, symbol: str, left: Any, right: Any) -> Any:
        if _is_users(type(left)) or _is_users(type(right)):
            self._before_effect()
        return super().operator(dialect, policy, symbol, left, right)

    def call(
        self, dialect: Dialect, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if self._ran is None and not _is_pure(callee):
            self._before_effect()
        return super().call(dialect, callee, args, kwargs)

    def _before_effect(self) -> None:
        if self._ran is None:
            if self._lacking:
                raise DiagnosticError(self._lacking)
            self._ran = here()
            # It is too late to hand the definition over, so go on with whatever can be kept.
            session: Any = foreign.exchange(foreign.SYSTEMS["tvm"])
            session.keep_unknown_operators()

    @cached_property
    def _lacking(self) -> list[Diagnostic]:
        """An error for the first name, in the parts or the inline functions that they call."""
        pending, seen = list(self._parts()), set()
        while pending:
            part = pending.pop()
            for syntax in ast.walk(part.tree):
                try:
                    value = _named(syntax, part.scope)
                except MissingName as missing:
                    if missing.code == "not-implemented":
                        return [Diagnostic(missing.code, missing.message, part.origin.span(syntax))]
                    continue
                if isinstance(value, Inline) and id(closure := value.closure) not in seen:
                    seen.add(id(closure))
                    pending.append(Part(closure.tree, closure.origin, closure.scope))
        return []

    def first_effect(self) -> Place | None:
        """Where the user's code has run, in the parse or in Python's own pass over the text."""
        for part in self._parts():
            for syntax in (each for root in part.evaluated for each in ast.walk(root)):
                if isinstance(syntax, ast.Call) and not _calls_pure(syntax, part.scope):
                    return Mark(syntax, part.origin)
        return self._ran


def is_parsing() -> bool:
    """Whether the function being built is irloom's, and not one in an `IRBuilder` of TVM's."""
    cursor = current()
    if cursor is None or cursor.builder is None:
        return False
    builder = native.open_builder()
    return builder is None or builder.same_as(getattr(CROSSING.get(), "outer_builder", None))


def _named(syntax: ast.AST, scope: Scope) -> Any:
    """What an outer name or a dotted one stands for, as far as no code of the user's is needed."""
    if type(syntax) is ast.Name:
        value = scope.find(syntax.id)
        if type(value) is Binding:  # Text gets some languages only when it reads their names.
            return vars(builtins).get(syntax.id) if value is UNBOUND else value.read()
        return foreign.adopt(value) if type(value) in foreign.ADOPTERS else value
    if type(syntax) is ast.Attribute and (owner := _named(syntax.value, scope)) is not None:
        if is_own_module(home_of(owner)) and not isinstance(owner, Node):
            try:
                return getattr(owner, syntax.attr)
            except MissingName:
                raise
            except (AttributeError, DiagnosticError):
                return None
        if isinstance(owner, ModuleType):
            member = vars(owner).get(syntax.attr)
            return foreign.adopt(member) if isinstance(member, ModuleType) else member
    return None


def _calls_pure(call: ast.Call, scope: Scope) -> bool:
    try:
        return _is_pure(_named(call.func, scope))
    except MissingName:
        return True


def _is_users(kind: type) -> bool:
    module = kind.__module__
    return module != "builtins" and not is_own_module(module) and not foreign.system_of(module)


def _is_computed(owner: object, name: str) -> bool:
    found = getattr_static(owner, name, property())
    return hasattr(type(found), "__get__") and not isinstance(found, _INERT_ATTRIBUTES)


def _is_pure(callee: Any) -> bool:
    home = home_of(callee)
    if is_own_module(home) or id(callee) in _PURE_BUILTINS or home in _PURE_MODULES:
        return True
    owner = getattr(callee, "__self__", None) if isroutine(callee) else None
    if foreign.system_of(home):  # A method of a schedule or a builder changes its object.
        return owner is None or isinstance(owner, native.tvm.ir.Expr | native.tvm.ir.Type)
    if type(owner) in (dict, list, tuple):
        return callee.__name__ in _READING_METHODS
    return type(owner) in (str, int, float)
