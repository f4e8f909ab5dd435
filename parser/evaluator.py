"""Running syntax through a table of rules, in a dialect.

The rules for each kind of syntax are in `expressions` and `statements`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from ..ir.display.diagnostics import error
from ..ir.site import TextOrigin
from .base import Parser
from .crossing import crossing
from .dialect import Dialect
from .languages import language_named
from .mutation import Watched
from .namespace import LANGUAGE_FUNCTIONS, PUBLIC
from .policy import TRUSTED, Policy
from .scope import UNBOUND, Binding, Scope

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


def unsupported(evaluator: Evaluator, syntax: ast.AST) -> NoReturn:
    evaluator.syntax = syntax
    kind = type(syntax).__name__
    raise evaluator.dialect.unsupported(f"`{_SPELLINGS.get(kind, kind.lower())}`")


Rule = Callable[["Evaluator", Any], Any]
_Rule = TypeVar("_Rule", bound=Rule)
RULES: dict[type, Rule] = dict.fromkeys(
    (*ast.expr.__subclasses__(), *ast.stmt.__subclasses__()), unsupported
)


def rule(*kinds: type) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        for kind in kinds:
            RULES[kind] = function
        return function

    return register


_INTERCEPTING: dict[tuple[type, ...], dict[type, Rule]] = {}
_NONE: Mapping[int, Callable[..., Any]] = {}


class Evaluator(Parser):
    """Evaluates one body. `dialect` gives the syntax its meaning.

    In a plain Python helper, `dialect` is plain Python, while `builder` is still the caller's
    dialect.
    """

    __slots__ = ("crossing", "dialect", "direct", "rules")
    dialect: Dialect

    def __init__(self, syntax: ast.AST, origin: TextOrigin, scope: Scope, policy: Policy) -> None:
        Parser.__init__(self, syntax, origin, scope, policy)
        self.crossing = crossing(policy)
        self.rules = RULES
        self.direct: Mapping[int, Callable[..., Any]] = _NONE
        """The functions that are called without the dialect's hook, by `id`."""

    def use(self, dialect: Dialect) -> None:
        self.dialect = dialect
        if kinds := tuple(dialect.intercepts):
            if kinds not in _INTERCEPTING:
                _INTERCEPTING[kinds] = RULES | dict.fromkeys(kinds, RULES[ast.AST])
            self.rules = _INTERCEPTING[kinds]
        if not dialect.hooks_language_calls and ast.Attribute not in kinds:
            self.direct = LANGUAGE_FUNCTIONS
        self.policy.attach(self)

    def evaluate(self, syntax: ast.expr) -> Any:
        return self.rules[type(syntax)](self, syntax)

    def run(self, block: Sequence[ast.stmt]) -> None:
        """Run statements. One that fails is reported and dropped, and the rest go on."""
        rules = self.rules
        for statement in block:
            failures = self.failures
            self.statement = statement
            try:
                rules[type(statement)](self, statement)
            except Exception as failure:
                self.report(failure, follows_on=self.failures > failures)
                self.poison(statement)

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
        if id(value) in PUBLIC and (self.direct or self.builder is None):  # Such as `T`.
            if scope.caches:
                scope.names[name] = value
            return value
        if self.crossing:
            value = self.crossing.name(value)
        value = (self.builder or self.dialect).capture(name, value)
        if not scope.caches:
            return self.watched(name, value)
        entry = scope.names[name] = self._watching(name, value, 0)
        return value if entry is value else entry.read()

    def _builtin(self, name: str) -> Any:
        if self.scope.has_lost(name):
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
