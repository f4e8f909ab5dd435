"""Comparisons, `and`, `or` and conditional expressions, which skip what Python would skip."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from ..ir.node import Node
from .evaluator import Evaluator, rule
from .expressions import operate

_SYMBOLS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def later(evaluator: Evaluator, syntax: ast.expr) -> Callable[[], Any]:
    """A callable that evaluates `syntax`, and leaves the cursor where it found it."""
    return partial(_in_place, evaluator, partial(evaluator.evaluate, syntax))


def _in_place(evaluator: Evaluator, action: Callable[[], Any]) -> Any:
    around = evaluator.syntax
    value = action()
    evaluator.syntax = around
    return value


def _connect(
    evaluator: Evaluator, syntax: ast.AST, keyword: str, left: Any, right: Callable[[], Any]
) -> Any:
    evaluator.syntax = syntax
    if isinstance(left, Node):
        return evaluator.dialect.logical(keyword, left, partial(_in_place, evaluator, right))
    if bool(left) != (keyword == "and"):
        return left
    value = right()
    if type(left) is bool and isinstance(value, Node):  # TVM keeps the constant in the IR.
        evaluator.syntax = syntax
        return evaluator.dialect.logical(keyword, left, _giving(value))
    return value


@rule(ast.BoolOp)
def _boolean(evaluator: Evaluator, syntax: ast.BoolOp) -> Any:
    keyword = "and" if isinstance(syntax.op, ast.And) else "or"
    value = evaluator.evaluate(syntax.values[0])
    for operand in syntax.values[1:]:
        value = _connect(evaluator, syntax, keyword, value, partial(evaluator.evaluate, operand))
    return value


@rule(ast.Compare)
def _compare(evaluator: Evaluator, syntax: ast.Compare) -> Any:
    operands = [syntax.left, *syntax.comparators]
    left = evaluator.evaluate(syntax.left)

    def link(position: int) -> Any:
        nonlocal left
        value, left = left, evaluator.evaluate(operands[position + 1])
        kind = type(syntax.ops[position])
        if kind in _SYMBOLS:
            pair = operands[position : position + 2]
            return operate(evaluator, syntax, _SYMBOLS[kind], value, left, *pair)
        if kind in (ast.Is, ast.IsNot):
            evaluator.syntax = syntax
            found = evaluator.dialect.identical(value, left)
        else:
            found = _contains(evaluator, syntax, value, left)
        if kind in (ast.Is, ast.In):
            return found
        return evaluator.dialect.operator("not", found) if isinstance(found, Node) else not found

    result = link(0)
    for position in range(1, len(syntax.ops)):
        result = _connect(evaluator, syntax, "and", result, partial(link, position))
    return result


def _contains(evaluator: Evaluator, syntax: ast.AST, item: Any, container: Any) -> Any:
    """`item in container`, as a chain of `==` if a run-time value takes part."""
    evaluator.syntax = syntax
    listed = isinstance(container, tuple | list | set | frozenset)
    if not isinstance(item, Node) and not (listed and any(isinstance(m, Node) for m in container)):
        return evaluator.policy.operator("in", item, container)
    found: Any = False
    for member in evaluator.policy.iterate(container):
        compare = partial(operate, evaluator, syntax, "==", item, member, syntax, syntax)
        found = compare() if found is False else _connect(evaluator, syntax, "or", found, compare)
    return found


@rule(ast.IfExp)
def _conditional(evaluator: Evaluator, syntax: ast.IfExp) -> Any:
    while not isinstance(condition := evaluator.evaluate(syntax.test), Node):
        evaluator.syntax = syntax
        chosen = syntax.body if condition else syntax.orelse
        if not isinstance(chosen, ast.IfExp):
            return evaluator.evaluate(chosen)
        syntax = chosen
    evaluator.syntax = syntax
    otherwise = later(evaluator, syntax.orelse)
    if evaluator.dialect.scopes_blocks:
        otherwise = partial(_in_place, evaluator, partial(_rest_of_chain, evaluator, syntax.orelse))
    return evaluator.dialect.choose(condition, later(evaluator, syntax.body), otherwise)


def _rest_of_chain(evaluator: Evaluator, syntax: ast.expr) -> Any:
    """`a if p else b if q else ...` without a stack frame for each link.

    The links are evaluated and then joined, so it is only for expressions that emit nothing.
    """
    links = []
    while isinstance(syntax, ast.IfExp):
        condition = evaluator.evaluate(syntax.test)
        evaluator.syntax = syntax
        if isinstance(condition, Node):
            links.append((syntax, condition, evaluator.evaluate(syntax.body)))
        syntax = syntax.orelse if isinstance(condition, Node) or not condition else syntax.body
    value = evaluator.evaluate(syntax)
    for link, condition, then in reversed(links):
        evaluator.syntax = link
        value = evaluator.dialect.choose(condition, _giving(then), _giving(value))
    return value


def _giving(value: Any) -> Callable[[], Any]:
    return lambda: value
