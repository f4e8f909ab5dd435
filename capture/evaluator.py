"""The parser's evaluator, with the syntax that plain Python has and TVMScript lacks."""

from __future__ import annotations

import ast
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

from ..ir.expr import Var
from ..ir.jit.nodes import Assign
from ..ir.types import BOOL
from ..parser.evaluator import Evaluator
from . import messages
from .expressions import constant
from .values import refusal

if TYPE_CHECKING:
    from .dialect import Capture


class PythonEvaluator(Evaluator):
    """`unbroken` has a flag for each open loop with an `else`, which `break` clears."""

    __slots__ = ("capture", "unbroken")

    def __init__(self, capture: Capture, *args: Any) -> None:
        super().__init__(*args)
        self.capture = capture
        self.unbroken: dict[ast.AST, Var] = {}

    def report(self, failure: Exception, follows_on: bool = False) -> None:
        if self.capture.guards_at_failure is None:  # What is read later did not cause it.
            self.capture.guards_at_failure = len(self.capture.inputs.guards)
        super().report(failure, follows_on)

    def rule_for(self, statement: ast.stmt) -> Callable[[Any, Any], object]:
        match statement:
            case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
                return PythonEvaluator._loop_with_else
            case ast.Assert():
                return PythonEvaluator._assert
            case ast.Raise(ast.Call(_, [ast.JoinedStr()], []), None):
                return PythonEvaluator._raise
            case ast.Assign(targets) if any(map(_sets_attribute, targets)):
                return PythonEvaluator._set_attribute
            case ast.AugAssign(ast.Attribute()) | ast.AnnAssign(ast.Attribute()):
                return PythonEvaluator._set_attribute
        return super().rule_for(statement)

    def _loop_with_else(self, statement: ast.For | ast.While) -> None:
        b, bare = self.capture.builder, copy(statement)
        bare.orelse = []
        bare = self.capture.bare_loops.setdefault(statement, bare)
        self.syntax = statement
        flag = self.unbroken[bare] = Var("unbroken", BOOL)
        b.emit(Assign(constant(True, BOOL), flag))
        self.run((bare,))
        self.syntax = statement
        b.fork([(flag, partial(self.run, statement.orelse))])

    def _message(self, syntax: ast.expr) -> Any:
        if isinstance(syntax, ast.JoinedStr):
            return messages.formatted(self, syntax)
        return self.evaluate(syntax)

    def _assert(self, statement: ast.Assert) -> None:
        """The message is evaluated only if the test fails."""

        def message() -> Any:
            value = self._message(statement.msg) if statement.msg else ""
            self.syntax = statement
            return value

        condition = self.evaluate(statement.test)
        self.syntax = statement
        is_plain = statement.msg is None or isinstance(statement.msg, ast.Constant)
        self.dialect.assert_(condition, message() if is_plain else message)

    def _raise(self, statement: Any) -> None:
        call = statement.exc
        kind, message = self.evaluate(call.func), self._message(call.args[0])
        self.syntax = call
        exception = self.dialect.call(kind, (message,), {})
        self.syntax = statement
        self.dialect.raise_(exception)

    def _set_attribute(self, statement: ast.stmt) -> None:
        self.syntax = statement
        raise refusal("assignment to an attribute")


def _sets_attribute(target: ast.expr) -> bool:
    parts = getattr(target, "elts", ())
    return isinstance(target, ast.Attribute) or any(map(_sets_attribute, parts))
