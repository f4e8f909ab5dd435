"""Watching a parse for the user's own code, which must not run again in TVM's parser.

Before any of it first runs, the definition is searched for names that irloom lacks. If it has one,
none of that code runs: the parse goes on only to find the mistakes that the rest may hold.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from inspect import getattr_static, isroutine
from types import FunctionType, MemberDescriptorType
from typing import Any

from ...ir import foreign
from ...ir.display.diagnostics import Diagnostic, DiagnosticError
from ...ir.node import Node
from ...ir.site import Mark, Place, current, here, is_own_module
from ...parser import Dialect, Inline
from ...parser.driver import CROSSING, Crossing, Policy, home_of
from . import native
from .gaps import Parts, find_gaps, named

_PURE_BUILTINS = frozenset(map(id, (
    abs, all, any, bool, dict, divmod, enumerate, float, int, isinstance, len, list, max, min, pow,
    range, reversed, round, set, slice, sorted, str, sum, tuple, zip,
)))  # fmt: skip
_PURE_MODULES = ("math", "_operator", "typing")
_READING_METHODS = ("get", "items", "keys", "values", "index", "count", "copy")
_INERT_ATTRIBUTES = (FunctionType, MemberDescriptorType, staticmethod, classmethod, Inline)


class Watcher(Crossing):
    """The crossing of one definition that is parsed for TVM."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._ran: Place | None = None
        self.outer_builder = native.open_builder()

    def name(self, value: object) -> Any:
        if isinstance(value, Iterator):
            self._before_effect()
        return super().name(value)

    def attribute(self, dialect: Dialect, owner: object, name: str) -> Any:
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

    def operator(
        self, dialect: Dialect, policy: Policy, symbol: str, left: object, right: object
    ) -> Any:
        if _is_users(type(left)) or _is_users(type(right)):
            self._before_effect()
        return super().operator(dialect, policy, symbol, left, right)

    def call(
        self, dialect: Dialect, callee: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if self._ran is None and not _is_pure(callee):
            self._before_effect()
        return super().call(dialect, callee, args, kwargs)

    def _before_effect(self) -> None:
        if self._ran is None:
            if self.gaps:
                raise DiagnosticError(self.gaps[:1])
            self._ran = here()
            # It is too late to hand the definition over, so go on with whatever can be kept.
            session: Any = foreign.exchange(foreign.SYSTEMS["tvm"])
            session.keep_unknown_operators()

    @cached_property
    def gaps(self) -> list[Diagnostic]:
        return list(find_gaps(self._parts()))

    def first_effect(self) -> Place | None:
        """Where the user's code has run, in the parse or in Python's own pass over the text."""
        for part in self._parts():
            for syntax in (each for root in part.evaluated for each in ast.walk(root)):
                if isinstance(syntax, ast.Call) and not _is_pure(named(syntax.func, part.scope)):
                    return Mark(syntax, part.origin)
        return self._ran


def is_parsing() -> bool:
    """Whether the function being built is irloom's, and not one in an `IRBuilder` of TVM's."""
    cursor = current()
    if cursor is None or cursor.builder is None:
        return False
    builder = native.open_builder()
    return builder is None or builder.same_as(getattr(CROSSING.get(), "outer_builder", None))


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
