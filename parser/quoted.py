"""Expressions written as strings: quoted annotations, and dimensions such as "n * 2"."""

from __future__ import annotations

import ast
from collections.abc import Callable
from keyword import iskeyword
from typing import Any, TypeVar

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.expr import Expr, NamedInt, Var
from ..ir.numbers.convert import python_number
from ..ir.site import current
from ..ir.span import Source
from ..ir.types import PrimType
from .base import Parser
from .scope import UNBOUND, Binding, Scope
from .text import parse_tree
from .walking import walk_syntax


def _literal(evaluator: Parser, text: str) -> Any:
    """The first constant in the syntax being parsed that holds `text`, or else all that syntax."""
    around = evaluator.syntax
    if evaluator.strings[0] is not around:  # Cached: a call may hold thousands of strings.
        constants = [node for node in walk_syntax([around]) if type(node) is ast.Constant]
        evaluator.strings = around, {node.value: node for node in reversed(constants)}
    return evaluator.strings[1].get(text, around)


def quoted_tree(evaluator: Parser, text: str) -> ast.expr:
    """The syntax of `text`, placed inside its string if that is in the syntax being parsed."""
    around = evaluator.syntax
    literal = _literal(evaluator, text)
    if literal is around:  # The string was computed, so the text's size does not bound it.
        evaluator.policy.charge(3 * len(text))
    # A plain name needs no parser.
    elif text.isascii() and text.isidentifier() and not iskeyword(text):
        name = ast.copy_location(ast.Name(text, ast.Load()), literal)
        width = literal.end_col_offset - literal.col_offset
        if literal.lineno == literal.end_lineno and width == len(text) + 2:
            name.col_offset, name.end_col_offset = name.col_offset + 1, literal.end_col_offset - 1
        return name
    try:
        (statement,) = parse_tree(Source("<string>", f"({text}\n)")).body
        tree: ast.expr = statement.value  # type: ignore[attr-defined]
    except (DiagnosticError, ValueError, AttributeError):
        evaluator.syntax = literal
        raise error("syntax-error", f"{text[:60]!r} is not an expression") from None
    verbatim = literal is not around and evaluator.origin.span(literal).text[1:-1] == text
    for node in ast.walk(tree):
        if isinstance(node, ast.expr | ast.keyword | ast.arg):
            if verbatim and node.end_lineno == 1:  # The parenthesis stands where the quote does.
                node.col_offset += literal.col_offset
                node.end_col_offset += literal.col_offset
                node.lineno = node.end_lineno = literal.lineno
            else:
                ast.copy_location(node, literal)
    return tree


def evaluate_quoted(owner: Parser, declare: Callable[[str], Var], text: str) -> Any:
    """Evaluate a dimension. A name in it is a symbol, unless the function binds it to a number.

    `owner` parses the function, and `declare` gives its symbol of some name.
    """
    cursor = current()
    evaluator = cursor if isinstance(cursor, Parser) else owner
    around = evaluator.syntax
    tree = quoted_tree(evaluator, text)
    symbols = {}
    for node in [tree] if type(tree) is ast.Name else _names_of_values(tree):
        evaluator.syntax = node
        if (symbol := _symbol(owner, declare, evaluator.scope, node.id)) is not None:
            symbols[node.id] = symbol
    outer = evaluator.swap_scope(Scope(evaluator.scope, symbols))
    try:
        value = evaluator.evaluate(tree)
    finally:
        evaluator.swap_scope(outer)
    evaluator.syntax = around
    return value


def _names_of_values(tree: ast.expr) -> list[ast.Name]:
    """The names in `tree`, but for those that are called, indexed or asked for an attribute."""
    nodes = list(ast.walk(tree))
    objects = {id(node.value) for node in nodes if isinstance(node, ast.Attribute | ast.Subscript)}
    objects |= {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return [node for node in nodes if isinstance(node, ast.Name) and id(node) not in objects]


def _symbol(owner: Parser, declare: Callable[[str], Var], scope: Scope, name: str) -> Var | None:
    late = owner.late_parameters.get(name)
    if late is not None:
        late()
    known = scope.find(name)
    if type(known) is Binding and known is not UNBOUND:
        known = known.read()
    is_scalar = isinstance(known, Expr) and isinstance(known.ty, PrimType)
    if isinstance(known, (TypeVar, NamedInt)) or (is_scalar and isinstance(known, Var)):
        return None
    is_number = is_scalar or isinstance(known, int) or _is_numpy_integer(known)
    if is_number and _is_local(scope, name):
        return None
    symbol = declare(name)
    # As in TVM, a signature's symbol hides an outer number from the body too.
    in_signature = isinstance(owner.statement, ast.FunctionDef)
    if known is UNBOUND or (is_number and in_signature):
        owner.scope.bind_throughout(name, symbol)
    return symbol


def _is_local(scope: Scope, name: str) -> bool:
    """Whether the function being parsed binds the name. Its scope is the last that `caches`."""
    chain = list(scope.chain())
    last = max((index for index, each in enumerate(chain) if each.caches), default=0)
    return any(name in each.depths for each in chain[: last + 1])


def _is_numpy_integer(value: object) -> bool:
    return not isinstance(value, Expr) and isinstance(python_number(value), int)
