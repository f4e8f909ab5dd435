"""A class as a dialect sees it. A running class and one in text look the same."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

from ..ir.display.diagnostics import NOTHING, error
from ..ir.site import TextOrigin
from ..ir.span import Span
from .class_body import ClassBody
from .closure import Closure
from .deferring import resolved
from .dialect import Dialect
from .evaluator import Evaluator
from .free_names import bound_names
from .function import Declared
from .module_scope import VERIFYING
from .mutation import unwatched
from .quoted import quoted_tree
from .reporting import narrow
from .scope import POISON, Binding, Poisoned, Scope
from .walking import DEFINITIONS, FUNCTIONS, statements_in

_DialectClass = type[Dialect]


class Member:
    """A field, a method or a nested class.

    Under `with member:`, new nodes take its place, and an error is recorded and ends only that
    block, so that one parse reports the mistakes of all members.
    """

    def __init__(
        self, owner: ClassDefinition, body: ClassBody, name: str, tree: ast.AST, value: Any
    ) -> None:
        self.name = name
        self._owner = owner
        self._body = body
        self._tree = tree
        self._value = value
        self._around: list[tuple[Any, TextOrigin]] = []
        self._annotation: Any = NOTHING

    @property
    def span(self) -> Span:
        return self._body.evaluator.origin.span(self._tree)

    @property
    def value(self) -> Any:
        """A field's default, or `NOTHING`. For a plain nested class, its definition."""
        value = self._value
        if value is POISON:
            raise Poisoned
        value = value.read() if type(value) is Binding else value
        if isinstance(self._tree, ast.ClassDef) and isinstance(value, type | ClassBody):
            return ClassDefinition(ClassBody.of(value), self._owner._evaluator)
        return value

    @property
    def type(self) -> Any:
        """The value of a field's annotation, or `NOTHING`."""
        if self._annotation is NOTHING and isinstance(self._tree, ast.AnnAssign):
            self._annotation = self._evaluated(self._tree.annotation)
        return self._annotation

    def _evaluated(self, syntax: ast.expr) -> Any:
        evaluator, body = self._owner._evaluator, self._body
        known = body.annotations.get(self.name, "")
        scope = Scope(body.evaluator.scope, dict(body.members))
        around = evaluator.syntax, evaluator.origin, evaluator.swap_scope(scope)
        evaluator.syntax, evaluator.origin = syntax, body.evaluator.origin
        try:
            value = evaluator.evaluate(syntax) if isinstance(known, str) else resolved(known)
            if isinstance(value, str):
                evaluator.syntax = syntax
                value = evaluator.evaluate(quoted_tree(evaluator, value))
            return value
        finally:
            evaluator.syntax, evaluator.origin = around[:2]
            evaluator.swap_scope(around[2])

    def parse(self, dialect: _DialectClass | None = None, /, **constants: Any) -> Any:
        """The node of a method or a nested class, by default in the same dialect."""
        given, own = self.value, self._owner._evaluator.dialect
        if isinstance(given, ClassDefinition):
            return parse_class(dialect or type(own), given._body, own.options)
        if isinstance(given, Declared):
            return Declared(
                dialect or given.dialect, given.closure, given.options, constants
            ).parse()
        closure = Closure.of(given)
        names = [each.arg for each in (*closure.tree.args.posonlyargs, *closure.tree.args.args)]
        for name in constants.keys() - names:
            raise error("bad-definition", f"`{self.name}` needs a parameter called `{name}`")
        return Declared(dialect or type(own), closure, own.options, constants).parse()

    def __enter__(self) -> Member:
        evaluator = self._owner._evaluator
        self._around.append((evaluator.syntax, evaluator.origin))
        evaluator.syntax, evaluator.origin = self._tree, self._body.evaluator.origin
        return self

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> bool:
        evaluator, tree = self._owner._evaluator, self._tree
        try:
            if hasattr(failure, "culprit") and isinstance(tree, ast.AnnAssign | ast.Assign):
                operands = [(getattr(tree, "annotation", tree), self._annotation)]
                narrow(failure, evaluator.origin, [*operands, (tree.value or tree, self._value)])  # type: ignore[arg-type]
            if isinstance(failure, Exception):
                evaluator.report(failure)
        finally:
            evaluator.syntax, evaluator.origin = self._around.pop()
        return isinstance(failure, Exception)


class ClassDefinition:
    """`fields`, `methods` and `classes` are in the order of the text, those of bases first.

    `bases` has a definition for each plain class, and any other base as it is.
    """

    def __init__(self, body: ClassBody, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.name = body.tree.name
        self.docstring = ast.get_docstring(body.tree)
        self.span = body.evaluator.origin.span(body.tree)
        self._body = body
        members = {
            name: Member(self, each, name, tree, unwatched(each.members.get(name, NOTHING)))
            for each in body.ancestry()
            for name, tree in _written_members(each)
        }
        listed = members.values()
        self.methods = [each for each in listed if _is_method(each)]
        self.classes = [each for each in listed if isinstance(each._tree, ast.ClassDef)]
        self.fields = [each for each in listed if each not in (*self.methods, *self.classes)]

    @property
    def bases(self) -> Sequence[Any]:
        return [
            ClassDefinition(ClassBody.of(base), self._evaluator)
            if ClassBody.is_plain(base)
            else base
            for base in self._body.bases
            if base is not object
        ]


def _is_method(member: Member) -> bool:
    is_function = isinstance(member._value, FunctionType | Closure | Declared)
    return is_function or isinstance(member._tree, FUNCTIONS)


def _written_members(body: ClassBody) -> Iterator[tuple[str, ast.AST]]:
    """Each name that the class body binds, with the last statement that binds it."""
    written: dict[str, ast.AST] = {}
    for statement in statements_in(body.tree.body):
        has_run = body.statements_run is None or id(statement) in body.statements_run
        if isinstance(statement, DEFINITIONS):
            written[statement.name] = statement
        elif has_run and isinstance(statement, ast.AnnAssign | ast.Assign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            written |= dict.fromkeys(bound_names(*targets), statement)
    return ((n, tree) for n, tree in written.items() if n in body.members or n in body.annotations)


def parse_class(dialect: type[Dialect], body: ClassBody, options: Mapping[str, Any]) -> Any:
    source = body.evaluator
    evaluator = Evaluator(body.tree, source.origin, Scope(source.scope), source.policy)
    instance = dialect(evaluator, body.tree.name, options, None, evaluator.builder)
    evaluator.builder = instance
    evaluator.use(instance)
    evaluator.diagnostics += source.diagnostics
    evaluator.failures, source.diagnostics, source.failures = source.failures, [], 0

    def define() -> Any:
        result = instance.define_class(ClassDefinition(body, evaluator))
        is_checked = VERIFYING.get() and options.get("check_well_formed", True)
        for found in instance.verify(result) if is_checked and not evaluator.failures else ():
            evaluator.diagnostics += getattr(found, "diagnostics", [found])
            evaluator.failures += 1
        return result

    result = evaluator.attempt(define)
    evaluator.finish()
    return result
