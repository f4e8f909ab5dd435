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
from ..ir.site import Mark, TextOrigin, placed_at
from ..parser.capturing import Written
from ..runtime.core import nodes as core
from . import guards
from .dialect import PlainPython, subject_of
from .finishing import finish
from .flow import exposed
from .frames import Capture
from .inputs import History, Inputs
from .results import Exits
from .worth import gains


@dataclass(slots=True)
class Captured:
    """Either `entry` is set, or `problems` says what stood in the way."""

    inputs: Inputs
    exits: Exits
    inlined: list[str]
    entry: core.Entry | None
    problems: list[Diagnostic]
    gains: bool
    """Whether native code is expected to be faster."""

    @property
    def guards(self) -> list[guards.Guard]:
        return [*self.inputs.guards.values()]


@dataclass(slots=True)
class Region:
    """`statements` of `function`, which take the values of `names`.

    A part of a function has `outputs`, and gives a tuple of their values, or else a list that
    holds what the function returns. Nothing plainly reads the outputs that are `spare`, so they are
    given only if they are numbers. `temporaries` are locals that the function itself does not have.
    """

    function: FunctionType
    text: Written
    statements: Sequence[ast.stmt]
    names: Sequence[str]
    outputs: Sequence[str] | None = None
    spare: Sequence[str] = ()
    temporaries: Sequence[str] = ()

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
        capture, entry, problems = Capture(inputs), None, []
        try:
            with placed_at(self.place):
                entry = self._entry(capture)
        except DiagnosticError as problem:
            problems = problem.diagnostics
        finally:
            inputs.release()
        loops = capture.builder.written_loops
        size = max((arg.size for arg in args if type(arg) is np.ndarray), default=0)
        is_slow_to_call = bool(inputs.extras) or capture.exits.gives_views
        is_worth = entry is not None and gains(entry.function, loops, size, is_slow_to_call)
        return Captured(inputs, capture.exits, [*capture.inlined], entry, problems, is_worth)

    def _entry(self, capture: Capture) -> core.Entry:
        inputs, name, at = capture.inputs, self.function.__name__, self.place
        owner, code = guards.fixed(name, self.function), self.function.__code__
        if self.outputs is None:
            inputs.fixed(guards.field(f"{name}.__code__", owner, "__code__"))
        subject = subject_of(owner, code, self.text, self.statements, self.outputs)
        subject.locals = [*subject.locals, *self.temporaries]
        dialect = PlainPython(capture, subject)
        dialect.run(partial(self._arguments, dialect), self.spare)
        body = finish(capture.builder.block)
        results = capture.exits.plan(body, at)
        for param in inputs.params:
            if isinstance(param, core.ArrayParam):
                param.written = param.memory in capture.written
        function = core.Function(name, at, core.received(inputs.params), results, body)
        return core.Entry(name, tuple(inputs.params), function)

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
