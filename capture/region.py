"""A run of statements that is captured as one: a function's body, or a part of it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ..ir.display.diagnostics import Diagnostic, DiagnosticError
from ..ir.jit.nodes import Function
from ..ir.site import Mark, TextOrigin, placed_at
from . import guards
from .dialect import Capture, PlainPython
from .finishing import finish
from .inputs import History, Inputs
from .lowering import Lowered
from .source import Written, exposed


@dataclass(slots=True)
class Captured:
    """Either `lowered` is set, or `problems` says what stood in the way."""

    capture: Capture
    guards: list[guards.Guard]
    lowered: Lowered | None
    problems: list[Diagnostic]


@dataclass(slots=True)
class Region:
    """`statements` of `function`, which take the values of `names`.

    A part of a function has `outputs`, and gives a tuple of their values, or else a list that
    holds what the function returns. Nothing plainly reads the outputs that are `spare`, so they are
    given only if they are numbers.
    """

    function: FunctionType
    text: Written
    statements: Sequence[ast.stmt]
    names: Sequence[str]
    outputs: Sequence[str] | None = None
    spare: Sequence[str] = ()

    @property
    def place(self) -> Mark:
        syntax = self.text.tree if self.outputs is None else self.statements[0]
        return Mark(syntax, TextOrigin(self.text.source))

    @property
    def title(self) -> str:
        first = self.statements[0]
        part = "loop" if isinstance(first, ast.For | ast.While) else "statement"
        return "whole function" if self.outputs is None else f"{part} at line {first.lineno}"

    def capture(self, args: Sequence[Any], history: History) -> Captured:
        inputs = Inputs(args, history)
        capture = Capture(inputs)
        try:
            with np.errstate(all="ignore"), placed_at(self.place):
                lowered = Lowered(self._function(capture))
        except DiagnosticError as problem:
            relevant = [*inputs.guards.values()][: capture.guards_at_failure]
            return Captured(capture, relevant, None, problem.diagnostics)
        finally:
            inputs.release()
        return Captured(capture, [*inputs.guards.values()], lowered, [])

    def _function(self, capture: Capture) -> Function:
        inputs, name = capture.inputs, self.function.__name__
        owner = guards.fixed(name, self.function)
        dialect = PlainPython(capture, owner, self.text)
        if self.outputs is None:
            inputs.fixed(guards.field(f"{name}.__code__", owner, "__code__"))
            end: Any = partial(dialect.return_, None)
        else:
            dialect.result_wrapper = "[{}]"
            end = partial(dialect.leave_with, self.outputs, self.spare)
        dialect.run(self.statements, partial(self._arguments, dialect), end)
        return Function(name, tuple(inputs.params), finish(capture.builder.block))

    def _arguments(self, dialect: PlainPython) -> dict[str, Any]:
        """An argument that is never read needs no guard."""
        read, values, evaluator = exposed(self.statements), {}, dialect.evaluator
        whole = self.outputs is None
        declared = {x.arg: x for x in ast.walk(self.text.tree.args) if isinstance(x, ast.arg)}
        for position, name in enumerate(self.names):
            if name in read:
                evaluator.syntax = (
                    declared.get(name, self.text.tree) if whole else self.statements[0]
                )
                values[name] = dialect.inputs.take(guards.argument(name, position))
        return values
