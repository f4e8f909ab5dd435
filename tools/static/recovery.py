"""Wraps the evaluator's rules, so that what does not depend on an opaque value is still checked."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any, Protocol

from ...ir.node import Node
from ...parser import Binding
from ...parser.driver import (
    COMPREHENSIONS,
    POISON,
    Evaluator,
    Parser,
    Poisoned,
    Rule,
    Scope,
    bound_names,
    diagnose,
    walk_syntax,
)
from .doubts import Doubts
from .guards import Guards
from .opaque import OPAQUE

_BLOCKS = (ast.If, ast.For, ast.While, ast.With)


class Observer(Protocol):
    """Is told what the evaluator finds, as an editor needs."""

    def at_statement(self, check: Check, evaluator: Evaluator, statement: ast.stmt) -> None:
        """`statement` is about to run."""

    def after_statement(self, check: Check, evaluator: Evaluator, statement: ast.stmt) -> None:
        """`statement` has run without failing."""

    def at_value(self, check: Check, evaluator: Evaluator, syntax: ast.expr, value: object) -> None:
        """An expression has given `value`. Names among arguments are not reported."""


class Check(Doubts):
    """One definition's evaluation with opaque values."""

    def __init__(self, observer: Observer | None = None) -> None:
        super().__init__()
        self.guards = Guards(self)
        self._observer = observer
        self._running: ast.stmt | None = None
        self._has_failed = False
        """Whether a whole statement has failed, and that is yet to be recorded."""
        self._visited: set[ast.AST] = set()
        self._tables: dict[int, tuple[object, dict[type, Rule]]] = {}

    def attach(self, evaluator: Evaluator) -> None:
        self.guards.install(evaluator.dialect)
        rules, evaluator.direct = evaluator.rules, {}  # Every call must pass the guards.
        if id(rules) not in self._tables:
            wrapped: dict[type, Rule] = {
                kind: partial(self._statement if issubclass(kind, ast.stmt) else self._value, rule)
                for kind, rule in rules.items()
            }
            wrapped[ast.IfExp] = partial(self._value, partial(self._choice, rules[ast.IfExp]))
            wrapped[ast.Constant] = rules[ast.Constant]
            self._tables[id(rules)] = rules, wrapped
        evaluator.rules = self._tables[id(rules)][1]

    def at_failure(self, parser: Parser, is_mistake: bool) -> None:
        """A failure is being recorded. If it is in a block's header, the body comes next."""
        is_in_header = not self._has_failed and isinstance(self._running, _BLOCKS)
        self._has_failed = False
        if is_in_header and not is_mistake:
            self.is_context_lost = True
            if parser.expanding:
                self.undecided.add(parser)

    def _statement(self, rule: Rule, evaluator: Evaluator, statement: ast.stmt) -> None:
        header = walk_syntax([statement], without=(ast.stmt,))
        names = [node for node in header if isinstance(node, ast.Name)]
        around = self.being_bound, self._running
        self._running = statement
        self.being_bound = [name.id for name in names if isinstance(name.ctx, ast.Store)]
        self.is_in_statement, self.is_doubtful = evaluator.builder is not None, False
        if self.guards.doubtful_calls or any(name.id in self.names for name in names):
            self.doubt()
        self.guards.has_unknown_base |= bool(getattr(statement, "bases", ()))
        if self._observer:
            self._observer.at_statement(self, evaluator, statement)
        try:
            rule(evaluator, statement)
        except Exception as failure:
            if evaluator.class_settings is not None and isinstance(failure, Poisoned):
                return _keep_functions(evaluator, statement)
            self._has_failed = True
            self.has_dropped_call |= self.is_doubtful and isinstance(statement, ast.Expr)
            if self.first is not None:
                _forget_variables(evaluator, statement)
            raise
        else:
            if self._observer:
                self._observer.after_statement(self, evaluator, statement)
            self.is_doubtful = self.first is not None  # For the rest of the enclosing statement.
        finally:
            self.being_bound, self._running = around

    def _value(self, rule: Rule, evaluator: Evaluator, syntax: ast.expr) -> Any:
        self._visited.add(syntax)
        try:
            value = rule(evaluator, syntax)
        except Exception as failure:
            if evaluator.stopped or self._is_mistake(evaluator, failure):
                raise
            evaluator.syntax = syntax
            self.doubt()
            value = self._check_parts(evaluator, syntax)
        if self._observer:
            self._observer.at_value(self, evaluator, syntax, value)
        return value

    def _is_mistake(self, evaluator: Evaluator, failure: Exception) -> bool:
        keeps: Any = getattr(evaluator.policy, "keeps", self.holds)
        found = () if isinstance(failure, Poisoned) else diagnose(failure)
        return any(keeps(evaluator, diagnostic) for diagnostic in found)

    def _check_parts(self, evaluator: Evaluator, syntax: ast.expr) -> Any:
        """Evaluate the operands that an opaque value kept the rule from reaching."""
        if isinstance(syntax, ast.Lambda):
            return OPAQUE
        scope = evaluator.scope
        if isinstance(syntax, COMPREHENSIONS):
            targets = bound_names(*(each.target for each in syntax.generators))
            scope = Scope(scope, dict.fromkeys(targets, POISON))
        around = evaluator.swap_scope(scope)
        try:
            for part in _operands(syntax):
                if part not in self._visited:
                    value = evaluator.evaluate(part)
                    if isinstance(syntax, ast.BoolOp) and value is isinstance(syntax.op, ast.Or):
                        return value  # `unknown and False` is false, and goes no further.
        finally:
            evaluator.swap_scope(around)
        return OPAQUE

    def _choice(self, rule: Rule, evaluator: Evaluator, syntax: ast.IfExp) -> Any:
        """Takes the tests that are known first, so that an arm which they rule out is not read."""
        while (test := evaluator.evaluate(syntax.test)) is not OPAQUE:
            if isinstance(test, Node):
                decided = copy(syntax)
                decided.test = ast.copy_location(ast.Constant(test), syntax.test)  # type: ignore[arg-type]
                try:
                    return rule(evaluator, decided)
                except Poisoned:
                    break
            chosen = syntax.body if test else syntax.orelse
            if not isinstance(chosen, ast.IfExp):
                return evaluator.evaluate(chosen)
            syntax = chosen
        return self._check_parts(evaluator, syntax)


def _operands(syntax: ast.AST) -> Iterator[ast.expr]:
    for part in ast.iter_child_nodes(syntax):
        if isinstance(part, ast.Starred | ast.keyword | ast.comprehension):
            yield from _operands(part)
        elif isinstance(part, ast.expr) and not isinstance(getattr(part, "ctx", None), ast.Store):
            yield part


def _keep_functions(evaluator: Evaluator, statement: ast.stmt) -> None:
    """Drop a statement of a class's body, but check the functions that it may define."""
    evaluator.report(Poisoned())
    evaluator.poison(statement)
    if isinstance(statement, ast.If | ast.For):
        arms = (*statement.body, *statement.orelse)
        evaluator.run([each for each in arms if isinstance(each, ast.FunctionDef)])


def _forget_variables(evaluator: Evaluator, statement: ast.stmt) -> None:
    """A scalar's type grows with what it is given, so after a dropped update it is unknown."""
    for name in bound_names(statement):
        entry = evaluator.scope.find(name)
        if type(entry) is Binding and entry.target is not None:
            entry.read = POISON.read
