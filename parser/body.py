"""The body of a compound statement, as the callable that a dialect is given."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..ir.display.diagnostics import error, plural
from ..ir.expr import Var
from .assignment import introduce, refuse_lost_update
from .evaluator import Evaluator, Unwind
from .mutation import unwatched


class Body:
    """Parses its statements when called, and gives the names that they bound.

    Errors in them are recorded and recovered from, so the call returns even then.
    """

    __slots__ = ("_evaluator", "_statements", "_syntax", "_target", "bound", "runs_once")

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
        self.runs_once = isinstance(syntax, ast.FunctionDef)
        """Set it if the program always runs the body exactly once. It may then change a list."""

    def variables(self, types: Sequence[Any]) -> list[Var]:
        """New variables for a loop to bind, named after its targets and placed at them."""
        evaluator, target = self._evaluator, self._target
        parts = target.elts if isinstance(target, (ast.Tuple, ast.List)) else [target]
        mismatch = len(parts) != len(types) and parts[:1] != [target]
        if mismatch and not any(isinstance(part, ast.Starred) for part in parts):
            evaluator.syntax = target
            counts = f"{plural(len(types), 'loop')} for {plural(len(parts), 'variable')}"
            raise error("bad-unpacking", f"there are {counts}")
        variables = []
        for position, ty in enumerate(types):
            part = parts[position] if len(parts) == len(types) else target
            evaluator.syntax = part or self._syntax
            variables.append(Var(part.id if isinstance(part, ast.Name) else "i", ty))
        evaluator.syntax = self._syntax
        return variables

    def __call__(self, *values: Any) -> Mapping[str, Any]:
        evaluator = self._evaluator
        if not evaluator.dialect.scopes_blocks:
            self._run(values)
            return {}
        evaluator.scope.enter()
        try:
            if self.runs_once:
                self._run(values)
            else:
                repeats = not isinstance(self._syntax, ast.If)
                evaluator.watch.during(lambda: self._run(values), repeats)
        finally:
            self.bound = bound = evaluator.scope.leave()
        if evaluator.watch.is_active:
            return {name: unwatched(value) for name, value in bound.items()}
        return bound

    def unroll(self, items: Iterable[Any]) -> None:
        """Parse a loop's body once for each item, as if it were written out in the enclosing block.

        `Dialect.jump` ends a turn early by raising `Unwind`.
        """
        evaluator = self._evaluator
        evaluator.loops[-1].is_unrolled = True
        for item in items:
            failures = evaluator.failures
            try:
                self._run((item,))
            except Unwind as jump:
                if jump.keyword == "return":
                    raise
                if jump.keyword == "break":
                    return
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
        """In Python, the next turn of an outer loop would see this loop's variable."""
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
                evaluator.run(self._statements)
            finally:
                self.bound = evaluator.scope.leave()
