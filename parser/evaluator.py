"""The state of one body's evaluation: its names, its place, and recovery from its errors.

The rules for each kind of syntax are in `expressions` and `statements`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ..ir.display.diagnostics import Diagnostic, DiagnosticError, DiagnosticWarning, error
from ..ir.expr import Var
from ..ir.site import CURSOR, Cursor, Mark, TextOrigin, current
from . import limits
from .crossing import crossing
from .languages import language_named
from .mutation import Watch, Watched
from .policy import TRUSTED, Policy
from .reporting import diagnose, distinct
from .scope import POISON, UNBOUND, Binding, Poisoned, Scope
from .state import can_change

if TYPE_CHECKING:
    from .dialect import Dialect

_Result = TypeVar("_Result")
_FATAL_CODES = ("limit-exceeded", "too-deep")
_SPELLINGS = {
    "AsyncFor": "async for",
    "AsyncFunctionDef": "async def",
    "AsyncWith": "async with",
    "ClassDef": "class",
    "Delete": "del",
    "ImportFrom": "import",
    "Starred": "*",
    "TemplateStr": 't"..."',
    "TryStar": "try",
    "TypeAlias": "type",
    "YieldFrom": "yield from",
}


class Unwind(BaseException):
    """`return`, `break` or `continue` in code that runs while parsing."""

    def __init__(self, keyword: str, value: Any = None) -> None:
        self.keyword = keyword
        self.value = value


def unsupported(evaluator: Evaluator, syntax: ast.AST) -> NoReturn:
    evaluator.syntax = syntax
    kind = type(syntax).__name__
    raise evaluator.dialect.unsupported(f"`{_SPELLINGS.get(kind, kind.lower())}`")


Rule = Callable[["Evaluator", Any], Any]
_Rule = TypeVar("_Rule", bound=Rule)
EXPRESSIONS: dict[type, Rule] = dict.fromkeys(ast.expr.__subclasses__(), unsupported)
STATEMENTS: dict[type, Rule] = dict.fromkeys(ast.stmt.__subclasses__(), unsupported)


def rule(*kinds: type) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        for kind in kinds:
            (EXPRESSIONS if issubclass(kind, ast.expr) else STATEMENTS)[kind] = function
        return function

    return register


class Evaluator(Cursor):
    """Evaluates one body. While it is the cursor, nodes take their place from it.

    `dialect` gives the syntax its meaning, and `builder` takes the statements that calls emit.
    They differ in plain Python helpers. `expanding` is set where `return` leaves only this body.
    """

    __slots__ = (
        "class_constants",
        "class_settings",
        "crossing",
        "definition",
        "depth",
        "diagnostics",
        "dialect",
        "expanding",
        "failures",
        "late_parameters",
        "loops",
        "names",
        "overwritten",
        "policy",
        "scope",
        "statement",
        "stopped",
        "strings",
        "watch",
    )  # fmt: skip
    origin: TextOrigin
    dialect: Dialect

    def __init__(self, syntax: ast.AST, origin: TextOrigin, scope: Scope, policy: Policy) -> None:
        outer = current()
        self.syntax = self.definition = syntax
        self.origin = origin
        self.builder = outer and outer.builder
        self.scope = scope
        self.names = scope.names
        self.policy = policy
        self.crossing = crossing()
        self.depth: int = outer.depth + 1 if isinstance(outer, Evaluator) else 0
        self.watch: Watch = outer.watch if isinstance(outer, Evaluator) else Watch()
        self.overwritten: dict[str, tuple[Binding, Mark]] = {}
        """The variables of enclosing functions that this one has assigned without `nonlocal`."""
        self.statement = syntax
        self.expanding = False
        self.class_settings: list[Any] | None = None
        self.class_constants: Collection[str] = ()
        self.late_parameters: dict[str, Callable[[], None]] = {}
        """Declares a parameter out of turn, because a dimension before it names it."""
        self.strings: tuple[Any, dict[Any, Any]] = (None, {})
        """The syntax last searched for a quoted expression, and its literals by value."""
        self.loops: list[OpenLoop] = []
        self.diagnostics: list[Diagnostic] = []
        self.failures = 0
        self.stopped = False

    def evaluate(self, syntax: ast.expr) -> Any:
        return EXPRESSIONS[type(syntax)](self, syntax)

    def rule_for(self, statement: ast.stmt) -> Callable[[Any, Any], object]:
        return STATEMENTS[type(statement)]

    def run(self, block: Sequence[ast.stmt]) -> None:
        """Run statements. One that fails is reported and dropped, and the rest go on."""
        for statement in block:
            failures = self.failures
            self.statement = statement
            try:
                self.rule_for(statement)(self, statement)
            except Exception as failure:
                self.report(failure, follows_on=self.failures > failures)
                self.poison(statement)

    def attempt(self, action: Callable[[], _Result]) -> _Result | None:
        """Do `action` with this evaluator as the cursor. If it fails, that is reported."""
        token = CURSOR.set(self)
        try:
            return action()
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
        if not follows_on and not isinstance(failure, Poisoned):
            found = diagnose(failure)
            self.diagnostics += found
            fatal = any(diagnostic.code in _FATAL_CODES for diagnostic in found)
            self.stopped |= fatal or len(self.diagnostics) >= limits.DIAGNOSTICS
        self.failures += 1

    def finish(self) -> None:
        """Raise whatever was reported."""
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

    def read(self, syntax: ast.Name, entry: Binding) -> Any:
        """The value of a name that is not simply in `names`."""
        self.syntax = syntax
        if entry is not UNBOUND:
            return entry.read()
        name = syntax.id
        scope = self.scope
        value = scope.find(name)
        if type(value) is Binding:
            if value is UNBOUND:
                value = self._builtin(name)
            elif value.target is not None or type(value.read) is Watched:
                return value.read()
            else:
                return self.watched(name, value.read())
        if self.crossing:
            value = self.crossing.name(value)
        value = (self.builder or self.dialect).capture(name, value)
        if not scope.caches:
            return self.watched(name, value)
        entry = scope.names[name] = self._watching(name, value, 0)
        return value if entry is value else entry.read()

    def watched(self, name: str, value: Any) -> Any:
        """`value`, which is older than this body, is read now."""
        entry = self._watching(name, value, 0)
        return value if entry is value else entry.read()

    def _watching(self, name: str, value: Any, depth: int, held: Any = UNBOUND) -> Any:
        held = value if held is UNBOUND else held
        builder = self.builder
        if builder is None or not builder.scopes_blocks or not can_change(value):
            return held
        read = held.read if type(held) is Binding else lambda: value
        return Binding(Watched(self.watch, name, read, depth))

    def bind(self, name: str, value: Any) -> None:
        """Give `name` a value, in a form through which its uses are accounted for."""
        if not isinstance(value, Var) and type(value) is not Binding:
            depth = len(self.watch.blocks)
            value = self._watching(name, value, depth, self.policy.held(value))
        self.scope.bind(name, value)

    def _builtin(self, name: str) -> Any:
        if any(name in scope.lost for scope in self.scope.chain()):
            message = f"`{name}` belongs to an enclosing function, where its value cannot be found"
            raise error("lost-name", message).help(
                "assign it before this definition, and apply the decorator inside that function"
            )
        if name in self.policy.builtins:
            return self.policy.builtins[name]
        if name in TRUSTED.builtins:
            self.policy.permit(f"the builtin `{name}`")
        if (language := language_named(name)) is not None:
            return language
        tables = [self.policy.builtins, *(scope.names for scope in self.scope.chain())]
        known = (each for table in tables for each in table)
        raise error("undefined-name", f"`{name}` is not defined").suggest(name, known)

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


class OpenLoop:
    """A loop whose body is being parsed, and the block depth outside it."""

    __slots__ = ("_first_reads", "depth", "is_unrolled", "syntax")

    def __init__(self, syntax: ast.For | ast.While, depth: int) -> None:
        self.syntax = syntax
        self.depth = depth
        self.is_unrolled = False
        self._first_reads: Mapping[str, ast.Name] | None = None

    def first_read(self, name: str, scope: Scope) -> ast.Name | None:
        """Where each turn of the loop first reads `name`, or a local function that reads it."""
        if self._first_reads is None:
            loop = self.syntax
            parts = [loop.test, *loop.body] if isinstance(loop, ast.While) else loop.body
            reads = []
            for node in (node for part in parts for node in ast.walk(part)):
                if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                    reads.append(node.target)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    reads.append(node)
            reads.sort(key=lambda node: (node.lineno, node.col_offset), reverse=True)
            self._first_reads = {
                each: node for node in reads for each in _read_through(node.id, scope)
            }
        return self._first_reads.get(name)


def _read_through(name: str, scope: Scope) -> set[str]:
    """`name` and, if it is a function that sees `scope`, the outer names that a call reads."""
    found, pending = {name}, [name]
    while pending:
        entry = scope.find(pending.pop())
        closure = getattr(entry, "closure", entry)
        if getattr(type(closure), "is_interpreted", False) and scope in closure.scope.chain():
            parts = list(ast.walk(closure.tree))
            own = {part.arg for part in parts if isinstance(part, ast.arg)}
            fresh = {part.id for part in parts if isinstance(part, ast.Name)} - own - found
            found |= fresh
            pending += fresh
    return found


def bound_names(syntax: ast.AST) -> list[str]:
    """The names that `syntax` binds in its own scope."""
    names = []
    pending = [syntax]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
        elif not isinstance(node, ast.comprehension):
            pending += ast.iter_child_nodes(node)
    return names


def raise_failures(evaluators: Iterable[Evaluator]) -> None:
    failed = [evaluator for evaluator in evaluators if evaluator.failures]
    if diagnostics := [found for evaluator in failed for found in evaluator.diagnostics]:
        raise DiagnosticError(distinct(diagnostics)[: limits.DIAGNOSTICS]) from None
    if failed:
        raise Poisoned
