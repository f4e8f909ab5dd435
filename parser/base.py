"""The state of one body's evaluation: its names, its place, and recovery from its errors."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..ir.display.diagnostics import Diagnostic, DiagnosticError, DiagnosticWarning
from ..ir.expr import Var
from ..ir.site import CURSOR, Cursor, Mark, TextOrigin, current
from . import limits
from .free_names import bound_names
from .loops import OpenLoop
from .mutation import Watch, Watched
from .policy import Policy
from .reporting import diagnose, distinct
from .scope import POISON, UNBOUND, Binding, Poisoned, Scope
from .state import can_change

_Result = TypeVar("_Result")
_FATAL_CODES = ("limit-exceeded", "too-deep")


class Unwind(BaseException):
    """`return`, `break` or `continue` in code that runs while parsing."""

    def __init__(self, keyword: str, value: Any = None) -> None:
        self.keyword = keyword
        self.value = value


class Parser(Cursor):
    """The names, position and errors of one body. `Evaluator` adds the dialect.

    While a parser is the cursor, new nodes take their place from it. `builder` takes the statements
    that calls emit. `expanding` is set where `return` leaves only this body.
    """

    __slots__ = (
        "class_constants", "class_fields", "class_settings", "decided", "definition", "depth",
        "diagnostics", "expanding", "failures", "late_parameters", "loops", "names", "overwritten",
        "policy", "scope", "statement", "stopped", "strings", "watch",
    )  # fmt: skip
    origin: TextOrigin

    def __init__(self, syntax: ast.AST, origin: TextOrigin, scope: Scope, policy: Policy) -> None:
        outer = current()
        self.syntax = self.definition = syntax
        self.origin = origin
        self.builder = outer and outer.builder
        self.scope = scope
        self.names = scope.names
        self.policy = policy
        self.depth: int = outer.depth + 1 if isinstance(outer, Parser) else 0
        self.watch: Watch = outer.watch if isinstance(outer, Parser) else Watch()
        self.overwritten: dict[str, tuple[Binding, Mark]] = {}
        """The variables of enclosing functions that this one has assigned without `nonlocal`."""
        self.statement = syntax
        self.expanding = False
        self.class_settings: list[Any] | None = None
        self.class_fields: list[ast.stmt] = []
        """The assignments that have run, if this is the body of a class."""
        self.class_constants: set[str] = set()
        self.late_parameters: dict[str, Callable[[], None]] = {}
        """By name: declares a parameter early, when an earlier parameter's shape mentions it."""
        self.strings: tuple[Any, dict[Any, Any]] = (None, {})
        """The syntax last searched for a quoted expression, and its literals by value."""
        self.decided = 0
        """How many branches and loops that were decided while parsing are open in this block."""
        self.loops: list[OpenLoop] = []
        self.diagnostics: list[Diagnostic] = []
        self.failures = 0
        self.stopped = False

    def evaluate(self, syntax: ast.expr) -> Any:
        raise NotImplementedError

    def attempt(self, action: Callable[..., _Result], *args: object) -> _Result | None:
        """Do `action` with this parser as the cursor. If it fails, that is reported."""
        token = CURSOR.set(self)
        try:
            return action(*args)
        except Exception as failure:
            self._record(failure, follows_on=self.failures > 0)
            return None
        finally:
            CURSOR.reset(token)

    def report(self, failure: Exception, follows_on: bool = False) -> None:
        self._record(failure, follows_on)
        if self.stopped:
            raise Poisoned from None

    def _record(self, failure: Exception, follows_on: bool) -> None:
        if isinstance(failure, DiagnosticWarning):  # The user's filter turned it into an error.
            raise failure
        is_new = not follows_on and not isinstance(failure, Poisoned)
        if found := self.policy.certain(self, diagnose(failure) if is_new else []):
            self.diagnostics += found
            fatal = any(diagnostic.code in _FATAL_CODES for diagnostic in found)
            self.stopped |= fatal or len(self.diagnostics) >= limits.DIAGNOSTICS
        self.failures += 1

    def finish(self) -> None:
        """Raise whatever was reported."""
        if self.failures:
            raise_failures([self])

    def poison(self, syntax: ast.AST) -> None:
        """Silence the uses of every name that `syntax` would have bound."""
        for name in bound_names(syntax):
            entry = self.names.get(name)
            if type(entry) is not Binding or entry.target is None:
                self.scope.bind(name, POISON)

    def swap_scope(self, scope: Scope) -> Scope:
        previous, self.scope, self.names = self.scope, scope, scope.names
        return previous

    def watched(self, name: str, value: object) -> Any:
        """Read a value from outside this body, and watch it for changes in run-time blocks."""
        entry = self._watching(name, value, 0)
        return value if entry is value else entry.read()

    def _watching(self, name: str, value: object, depth: int, held: object = UNBOUND) -> Any:
        held = value if held is UNBOUND else held
        builder = self.builder
        if builder is None or not builder.scopes_blocks or not can_change(value):
            return held
        read = held.read if type(held) is Binding else lambda: value
        return Binding(Watched(self.watch, name, read, depth))

    def bind(self, name: str, value: object) -> None:
        """Bind `name`, so that its uses are watched for changes and count toward text's limits."""
        if not isinstance(value, Var) and type(value) is not Binding:
            depth = len(self.watch.blocks)
            value = self._watching(name, value, depth, self.policy.held(value))
        self.scope.bind(name, value)

    def targets(self) -> str | list[str | None] | None:
        statement = self.statement
        if not isinstance(statement, ast.Assign) or statement.value is not self.syntax:
            raise LookupError("this call is not the right side of an assignment")
        target = statement.targets[0]
        if not isinstance(target, ast.Tuple | ast.List):
            return target.id if isinstance(target, ast.Name) else None
        if any(isinstance(item, ast.Starred) for item in target.elts):
            raise LookupError("a starred target takes any number of values")
        return [item.id if isinstance(item, ast.Name) else None for item in target.elts]


def raise_failures(evaluators: Iterable[Parser]) -> None:
    failed = [evaluator for evaluator in evaluators if evaluator.failures]
    if diagnostics := [found for evaluator in failed for found in evaluator.diagnostics]:
        raise DiagnosticError(distinct(diagnostics)[: limits.DIAGNOSTICS]) from None
    if failed:
        raise Poisoned
