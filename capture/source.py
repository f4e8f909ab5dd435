"""A function's text, and what its syntax says about its names."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable, Sequence
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType
from typing import Any

from ..parser.capturing import bound_names, reads_in

SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
PREFIX = "_irloom_"
"""Starts each name that is added to a copy of the user's function."""
SEES_THE_FRAME = frozenset(
    ("locals", "vars", "dir", "eval", "exec", "breakpoint", "_getframe", "currentframe")
)
_STDLIB = (os.path.dirname(ast.__file__), "<frozen")


def is_library(function: FunctionType) -> bool:
    """Whether it is NumPy's or the standard library's, which are not worth trying to inline."""
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    path = function.__code__.co_filename
    return package == "numpy" or (package in sys.stdlib_module_names and path.startswith(_STDLIB))


def parameters(code: CodeType) -> tuple[str, ...]:
    """The positional ones, the keyword-only ones, and then those for `*` and `**`."""
    starred = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def local_names(code: CodeType, body: Sequence[ast.stmt]) -> list[str]:
    """From Python 3.12 the code also lists a comprehension's names, which may be global outside."""
    bound = {*parameters(code), *bound_names(*body)}
    # pytest adds locals that no program could name.
    names = dict.fromkeys(filter(str.isidentifier, code.co_varnames + code.co_cellvars))
    outer = {*code.co_names, *code.co_freevars}
    return [name for name in names if name in bound or name not in outer]


def mentioned(parts: Iterable[ast.AST]) -> set[str]:
    """The names that are read or deleted anywhere in `parts`."""
    return {name.id for name in reads_in(parts)}


def stored_names(target: ast.AST) -> set[str]:
    """The names that assigning to `target` is sure to bind."""
    if isinstance(target, ast.Tuple | ast.List):
        return {name for part in target.elts for name in stored_names(part)}
    return {target.id} if isinstance(target, ast.Name) else set()


def placed(text: str, at: Any, wide: bool = False) -> list[Any]:
    """The statements of `text`, put at the start of the syntax `at`, or over it all if `wide`."""
    statements = ast.parse(text).body
    line, column = (at.end_lineno, at.end_col_offset) if wide else (at.lineno, at.col_offset)
    for node in (node for statement in statements for node in ast.walk(statement)):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=at.lineno, col_offset=at.col_offset)
            vars(node).update(end_lineno=line, end_col_offset=column)
    return statements
