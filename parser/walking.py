"""Walking Python's syntax trees, without recursion."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
SCOPES = (*DEFINITIONS, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_Classes = tuple[type[ast.AST], ...]


def walk_syntax(
    roots: Iterable[ast.AST], without: _Classes = (), closed: _Classes = ()
) -> Iterator[ast.AST]:
    """The roots and their parts at any depth, parents first and fields in order.

    A part of a class in `without` is left out, with all that it holds. A node of a class in
    `closed` is given, but its parts are not.
    """
    closed = (ast.Name, ast.Constant, *closed)  # Most nodes are these, and they hold no syntax.
    pending = list(roots)[::-1]
    while pending:
        yield (node := pending.pop())
        for field in () if isinstance(node, closed) else node._fields[::-1]:
            value = getattr(node, field, None)
            for part in value[::-1] if type(value) is list else (value,):
                if isinstance(part, ast.AST) and not isinstance(part, without):
                    pending.append(part)


def statements_in(block: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope in text order, with those in its branches and loops."""
    nodes = walk_syntax(block, without=(ast.expr,), closed=DEFINITIONS)
    return (node for node in nodes if isinstance(node, ast.stmt))


def split_attributes(syntax: ast.AST) -> tuple[ast.AST, list[str]]:
    """`a.b.c` as the node `a` and the names `b` and `c`."""
    names = []
    while isinstance(syntax, ast.Attribute):
        names.append(syntax.attr)
        syntax = syntax.value
    return syntax, names[::-1]


def first_line(syntax: ast.stmt | ast.expr) -> int:
    """The line that code objects record: that of the first decorator, if there is one."""
    decorators: list[ast.expr] = getattr(syntax, "decorator_list", [])
    return decorators[0].lineno if decorators else syntax.lineno
