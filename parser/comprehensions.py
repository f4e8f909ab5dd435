"""Comprehensions, which are unrolled while parsing, each in a scope of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ..ir.display.diagnostics import DiagnosticError
from .assignment import introduce
from .evaluator import Evaluator, rule
from .identity import check_members
from .reporting import narrow
from .scope import Scope

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_END: Any = object()


def _iterator(evaluator: Evaluator, clause: ast.comprehension) -> Iterator[Any]:
    iterable = evaluator.evaluate(clause.iter)
    evaluator.syntax = clause.iter
    if clause.is_async:
        raise evaluator.dialect.unsupported("`async for`")
    try:
        return iter(evaluator.policy.iterate(iter(iterable)))
    except DiagnosticError as problem:
        narrow(problem, evaluator.origin, ())
        raise


def _passes(evaluator: Evaluator, test: ast.expr) -> bool:
    value = evaluator.evaluate(test)
    evaluator.syntax = test
    return bool(value)


def _elements(evaluator: Evaluator, syntax: _Comprehension) -> Iterator[Any]:
    """As in Python, the first iterable is evaluated now, and the rest on demand."""
    clauses = syntax.generators
    open_loops = [_iterator(evaluator, clauses[0])]
    scope = Scope(evaluator.scope)

    def advance() -> Any:
        while open_loops:
            clause = clauses[len(open_loops) - 1]
            evaluator.syntax = clause.iter
            item = next(open_loops[-1], _END)
            if item is _END:
                open_loops.pop()
                continue
            evaluator.policy.repeat(syntax)
            introduce(evaluator, clause.target, item)
            if not all(_passes(evaluator, test) for test in clause.ifs):
                continue
            if len(open_loops) < len(clauses):
                open_loops.append(_iterator(evaluator, clauses[len(open_loops)]))
            elif isinstance(syntax, ast.DictComp):
                return evaluator.evaluate(syntax.key), evaluator.evaluate(syntax.value)
            else:
                return evaluator.evaluate(syntax.elt)
        return _END

    def generate() -> Iterator[Any]:
        while True:
            around, outer = evaluator.syntax, evaluator.swap_scope(scope)
            try:
                element = advance()
            finally:
                evaluator.swap_scope(outer)
            evaluator.syntax = around
            if element is _END:
                return
            yield element

    return generate()


@rule(ast.GeneratorExp)
def _generator(evaluator: Evaluator, syntax: ast.GeneratorExp) -> Any:
    return _elements(evaluator, syntax)


@rule(ast.ListComp, ast.SetComp, ast.DictComp)
def _collected(evaluator: Evaluator, syntax: _Comprehension) -> Any:
    elements = list(_elements(evaluator, syntax))
    evaluator.syntax = syntax
    evaluator.policy.sized(elements)
    if isinstance(syntax, ast.ListComp):
        return elements
    evaluator.policy.keyed(len(elements))
    is_set = isinstance(syntax, ast.SetComp)
    check_members(elements if is_set else [key for key, _ in elements], are_keys=not is_set)
    return set(elements) if is_set else dict(elements)
