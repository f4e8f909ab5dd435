"""The parser's side of `Body` and `Syntax`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..ir.display.diagnostics import error, plural
from ..ir.expr import Var
from ..ir.site import Mark
from .assignment import assign, introduce, refuse_lost_update
from .base import Unwind
from .body import Body, Syntax
from .evaluator import RULES, Evaluator, rule
from .free_names import assigned_in
from .mutation import unwatched
from .reporting import blaming
from .walking import FUNCTIONS


class Block(Body):
    """A block of statements. Once it is parsed, `bound` has the names that it bound."""

    __slots__ = ("_evaluator", "_statements", "_syntax", "_target", "bound", "has_ended")

    def __init__(
        self,
        evaluator: Evaluator,
        syntax: ast.AST,
        statements: Sequence[ast.stmt],
        target: ast.expr | None = None,
    ) -> None:
        self._evaluator = evaluator
        self._syntax = syntax
        self._statements = statements
        self._target = target
        self.bound: Mapping[str, Any] | None = None
        self.runs_once = type(syntax) in FUNCTIONS
        self.has_ended = False
        """Whether a `return` that was decided while parsing has left the rest unparsed."""

    @property
    def assigned(self) -> Sequence[str]:
        return assigned_in(self._statements)

    def carry(self, names: Mapping[str, Any]) -> None:
        evaluator = self._evaluator
        *outer, loop = evaluator.loops
        for name, value in names.items():
            refuse_lost_update(evaluator, outer, self._syntax, name)
            loop.carried.add(name)
            evaluator.bind(name, value)

    def variables(self, types: Sequence[Any]) -> list[Var]:
        evaluator, target = self._evaluator, self._target
        parts = target.elts if isinstance(target, (ast.Tuple, ast.List)) else [target]
        if len(parts) != len(types):
            if parts[:1] != [target] and ast.Starred not in map(type, parts):
                evaluator.syntax = target
                counts = f"{plural(len(types), 'loop')} for {plural(len(parts), 'variable')}"
                raise error("bad-unpacking", f"there are {counts}")
            parts = [target] * len(types)
        variables = []
        for part, ty in zip(parts, types):  # noqa: B905
            evaluator.syntax = part or self._syntax
            variables.append(Var.unchecked(part.id if type(part) is ast.Name else "i", ty))
        evaluator.syntax = self._syntax
        return variables

    def __call__(self, *values: object) -> Mapping[str, Any]:
        evaluator = self._evaluator
        if not evaluator.dialect.scopes_blocks:
            self._run(values)
            return {}
        evaluator.scope.enter()
        decided, evaluator.decided = evaluator.decided, 0
        watch, is_watched = evaluator.watch, not self.runs_once
        if is_watched:  # `watch.during` would take a stack frame for each level of nesting.
            watch.blocks.append({})
        try:
            self._run(values)
        except Unwind as leaving:
            if leaving.keyword != "end":
                raise
            self.has_ended = True
            evaluator.syntax = self._syntax
        finally:
            seen = watch.blocks.pop() if is_watched else None
            evaluator.decided = decided
            self.bound = bound = evaluator.scope.leave()
        if seen:
            watch.compare(seen, repeats=not isinstance(self._syntax, ast.If | ast.Match))
        if evaluator.watch.is_active:
            return {name: unwatched(value) for name, value in bound.items()}
        return bound

    def unroll(self, items: Iterable[Any]) -> None:
        evaluator = self._evaluator
        evaluator.loops[-1].is_unrolled = True
        for item in items:
            failures = evaluator.failures
            evaluator.decided += 1
            try:
                self._run((item,))
            except Unwind as jump:
                if jump.keyword == "break":
                    return
                if jump.keyword != "continue":
                    raise
            finally:
                evaluator.decided -= 1
            if evaluator.failures > failures:
                return

    def _run(self, values: tuple[Any, ...]) -> None:
        evaluator = self._evaluator
        if self.bound is not None:
            evaluator.policy.repeat(self._syntax)
        self.bound = {}
        if self._target is not None:
            self._bind(self._target, values)
        evaluator.run(self._statements)
        evaluator.syntax = self._syntax

    def _bind(self, target: ast.expr, values: tuple[Any, ...]) -> None:
        evaluator = self._evaluator
        whole = len(values) != 1 or (type(values[0]) is Var and not isinstance(target, ast.Name))
        try:
            if not values:
                evaluator.syntax = target
                raise error("bad-unpacking", "there is no value to bind here")
            if len(evaluator.loops) > 1 and evaluator.dialect.scopes_blocks:
                self._refuse_rebinding(target)
            introduce(evaluator, target, values if whole else values[0])
        except Exception as failure:
            evaluator.report(failure)
            evaluator.poison(target)

    def _refuse_rebinding(self, target: ast.expr) -> None:
        """Refuse a loop variable that, in Python, an outer loop's next iteration would read."""
        evaluator = self._evaluator
        for part in getattr(target, "elts", [target]):
            if isinstance(part, ast.Name) and part.id in evaluator.scope.depths:
                evaluator.syntax = part
                header = getattr(self._syntax, "iter", part)
                refuse_lost_update(evaluator, evaluator.loops[:-1], header, part.id)
        evaluator.syntax = self._syntax

    def check(self) -> None:
        """Look for errors in a body that was never parsed, because its header is wrong."""
        if self.bound is None and self._evaluator.dialect.scopes_blocks:
            evaluator = self._evaluator
            evaluator.scope.enter()
            try:
                if self._target is not None:
                    evaluator.poison(self._target)
                with suppress(Unwind):
                    evaluator.run(self._statements)
            finally:
                self.bound = evaluator.scope.leave()


def conclude(
    evaluator: Evaluator,
    statement: ast.stmt,
    bodies: Sequence[Block],
    carried: Mapping[str, Any] | None = None,
) -> None:
    """End the names of a statement's blocks, but for those that the dialect carries out."""
    scope = evaluator.scope
    for body in bodies:
        if body.bound and not (carried and body.bound.keys() <= carried.keys()):
            scope.retire(body.bound, Mark(statement, evaluator.origin))
    for name, value in carried.items() if carried else ():
        if evaluator.loops and name in scope.depths:
            refuse_lost_update(evaluator, evaluator.loops, statement, name)
        evaluator.bind(name, value)


class Intercepted(Syntax):
    __slots__ = ("_evaluator", "blocks", "operands")

    def __init__(self, evaluator: Evaluator, tree: ast.AST) -> None:
        self._evaluator = evaluator
        self.tree = tree
        self.blocks: list[Block] = []
        self.operands: list[tuple[ast.AST, Any]] = []

    def evaluate(self, expression: ast.expr) -> Any:
        value = self._evaluator.evaluate(expression)
        self._evaluator.syntax = self.tree
        self.operands.append((expression, value))
        return value

    def assign(self, target: ast.expr, value: object) -> None:
        assign(self._evaluator, self.tree, target, value)
        self._evaluator.syntax = self.tree

    def body(self, statements: Sequence[ast.stmt], target: ast.expr | None = None) -> Body:
        self.blocks.append(Block(self._evaluator, self.tree, statements, target))
        return self.blocks[-1]

    def default(self, tree: ast.AST | None = None) -> Any:
        tree = tree or self.tree
        return RULES[type(tree)](self._evaluator, tree) if type(tree) in RULES else None


@rule(ast.AST)
def intercept(evaluator: Evaluator, tree: ast.AST) -> Any:
    """The rule for whatever a dialect `intercepts`."""
    written = Intercepted(evaluator, tree)
    evaluator.syntax = tree
    with blaming(evaluator.origin, written.operands):
        result = evaluator.dialect.syntax(written)
    if isinstance(tree, ast.stmt):
        conclude(evaluator, tree, written.blocks, result)
    return result
