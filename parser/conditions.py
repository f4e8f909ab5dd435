"""Comparisons, `and`, `or` and conditional expressions, which skip what Python would skip."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from ..ir.expr import IntImm
from ..ir.node import Node
from .evaluator import Evaluator, rule
from .expressions import evaluate_all, operate
from .identity import holds_node
from .reporting import blaming

_SYMBOLS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def later(
    evaluator: Evaluator, syntax: ast.expr, operands: list[Any], repeats: bool = False
) -> Callable[[], Any]:
    """A callable that evaluates `syntax`, and leaves the cursor where it found it.

    It adds the value to `operands`, so that an error about that value finds its text.
    """
    return partial(_in_place, evaluator, partial(_recorded, evaluator, syntax, operands), repeats)


def _recorded(evaluator: Evaluator, syntax: ast.expr, operands: list[Any]) -> Any:
    value = evaluator.evaluate(syntax)
    operands[:] = [*(pair for pair in operands if pair[0] is not syntax), (syntax, value)]
    return value


def _in_place(evaluator: Evaluator, action: Callable[[], Any], repeats: bool = False) -> Any:
    around = evaluator.syntax
    builder = evaluator.builder
    is_run_time = builder is not None and (evaluator.dialect.scopes_blocks or not repeats)
    value = evaluator.watch.during(action, repeats) if is_run_time else action()
    evaluator.syntax = around
    return value


def _connect(
    evaluator: Evaluator, syntax: ast.AST, keyword: str, left: object, right: Callable[[], Any]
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
        operands = [(syntax.values[0], value)] if operand is syntax.values[1] else []
        right = partial(_recorded, evaluator, operand, operands)
        with blaming(evaluator.origin, operands):
            value = _connect(evaluator, syntax, keyword, value, right)
    return value


@rule(ast.Compare)
def _compare(evaluator: Evaluator, syntax: ast.Compare) -> Any:
    operands = [syntax.left, *syntax.comparators]
    left = evaluator.evaluate(syntax.left)

    def link(position: int) -> Any:
        nonlocal left
        kind, right = type(syntax.ops[position]), operands[position + 1]
        is_search = kind in (ast.In, ast.NotIn) and evaluator.dialect.scopes_blocks
        if is_search and type(right) is ast.Set:  # Duplicates do not matter to `in`.
            value, left = left, tuple(evaluate_all(evaluator, right.elts))
        else:
            value, left = left, evaluator.evaluate(right)
        if type(value) is str and getattr(operands[position], "attr", "") == "dtype":
            left = _dtype_names(left)
        elif type(left) is str and getattr(right, "attr", "") == "dtype":
            value = _dtype_names(value)
        if kind in _SYMBOLS:
            if isinstance(value, (tuple, list)) and holds_node((value, left)):
                return _compare_sequences(evaluator, syntax, _SYMBOLS[kind], value, left)
            pair = operands[position : position + 2]
            return operate(evaluator, syntax, _SYMBOLS[kind], value, left, *pair)
        if kind in (ast.Is, ast.IsNot):
            evaluator.syntax = syntax
            with blaming(evaluator.origin, [(operands[position], value), (right, left)]):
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


def _dtype_names(value: Any) -> Any:
    """An array's `dtype` equals `np.float32`, but a node's is a string."""
    if isinstance(value, tuple | list | set):
        return tuple(map(_dtype_names, value))
    is_numpy = isinstance(value, type) and value.__module__ in ("numpy", "ml_dtypes")
    return value.__name__ if is_numpy else value


def _contains(evaluator: Evaluator, syntax: ast.AST, item: Any, container: Any) -> Any:
    """`item in container`, as a chain of `==` if a run-time value takes part."""
    evaluator.syntax = syntax
    listed = isinstance(container, tuple | list | set | frozenset | dict)
    if not holds_node(item) and not (listed and any(map(holds_node, container))):
        return evaluator.policy.operator("in", item, container)
    found: Any = False
    for member in evaluator.policy.iterate(container):
        compare = partial(_equal, evaluator, syntax, item, member)
        found = compare() if found is False else _connect(evaluator, syntax, "or", found, compare)
    return found


def _equal(evaluator: Evaluator, syntax: ast.AST, left: object, right: object) -> Any:
    if isinstance(left, tuple | list) or isinstance(right, tuple | list):
        return _compare_sequences(evaluator, syntax, "==", left, right)
    if isinstance(left, IntImm | int) and isinstance(right, IntImm | int):
        return int(left) == int(right)
    return operate(evaluator, syntax, "==", left, right, syntax, syntax)


def _compare_sequences(
    evaluator: Evaluator, syntax: ast.AST, symbol: str, left: object, right: object
) -> Any:
    """Member by member, as Python does. What is known while parsing gives a Python answer."""
    evaluator.syntax = syntax
    kind = tuple if isinstance(left, tuple) else list
    if not isinstance(left, kind) or not isinstance(right, kind):
        if isinstance(left, Node) or isinstance(right, Node):
            return evaluator.dialect.operator(symbol, left, right)
        return evaluator.policy.operator(symbol, left, right)
    if symbol not in ("==", "!="):
        raise evaluator.dialect.unsupported(f"`{symbol}` on sequences of run-time values")
    result: Any = len(left) == len(right)
    for a, b in zip(left, right, strict=True) if result else ():
        if a is b and not getattr(getattr(a, "ty", None), "is_float", False):
            continue
        same = _equal(evaluator, syntax, a, b)
        if not isinstance(same, Node):
            result = result if same else False
        elif result is True:
            result = same
        elif result is not False:
            result = _connect(evaluator, syntax, "and", result, _giving(same))
    if symbol == "==":
        return result
    return evaluator.dialect.operator("not", result) if isinstance(result, Node) else not result


@rule(ast.IfExp)
def _conditional(evaluator: Evaluator, syntax: ast.IfExp) -> Any:
    while not isinstance(condition := evaluator.evaluate(syntax.test), Node):
        evaluator.syntax = syntax
        chosen = syntax.body if condition else syntax.orelse
        if not isinstance(chosen, ast.IfExp):
            return evaluator.evaluate(chosen)
        syntax = chosen
    evaluator.syntax = syntax
    operands = [(syntax.test, condition)]
    otherwise = later(evaluator, syntax.orelse, operands)
    if evaluator.dialect.chooses_without_statements:
        otherwise = partial(_in_place, evaluator, partial(_rest_of_chain, evaluator, syntax.orelse))
    with blaming(evaluator.origin, operands):
        then = later(evaluator, syntax.body, operands)
        return evaluator.dialect.choose(condition, then, otherwise)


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


def _giving(value: object) -> Callable[[], Any]:
    return lambda: value
