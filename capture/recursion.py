"""Makes recursive calls go straight from one Python function to the next.

A call through a jit function's own object passes through C, which uses up the C stack and counts
more than once towards the recursion limit. Recursion is never captured, so nothing is lost.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ..parser import SourceUnavailableError
from ..parser.capturing import written
from .guards import Inlinable, plain_attribute
from .source import PREFIX, is_library, parameters, placed
from .twins import rewritten

SELF, DIRECT = f"{PREFIX}self", f"{PREFIX}direct"


def named(function: FunctionType, syntax: ast.expr, given: Mapping[str, Any]) -> Any:
    """What a name or an attribute means now, as a guess that runs no code of the user's."""
    if isinstance(syntax, ast.Attribute):
        owner = named(function, syntax.value, given)
        if type(owner) is ModuleType:
            return vars(owner).get(syntax.attr)
        return plain_attribute(owner, syntax.attr)
    name, free = getattr(syntax, "id", ""), function.__code__.co_freevars
    if name in given:
        return given[name]
    with suppress(ValueError):  # The name is not free, or its cell is empty.
        return dict(enumerate(function.__closure__ or ()))[free.index(name)].cell_contents
    return function.__globals__.get(name)


def reaches(
    callee: Any,
    test: Callable[[FunctionType, list[ast.AST]], bool],
    seen: set[FunctionType],
    enters_jit: bool = False,
) -> bool:
    """Whether `test(function, its syntax)` holds for `callee`, or for what it seems to call."""
    receiver = []
    if type(callee) is MethodType:
        callee, receiver = callee.__func__, [callee.__self__]
    function = callee.__wrapped__ if enters_jit and isinstance(callee, Inlinable) else callee
    if type(function) is not FunctionType or function in seen or is_library(function):
        return False
    seen.add(function)
    given = dict(zip(parameters(function.__code__), receiver, strict=False))
    try:
        nodes = list(ast.walk(written(function).tree))
    except SourceUnavailableError:
        return False
    callees = (named(function, node.func, given) for node in nodes if isinstance(node, ast.Call))
    return test(function, nodes) or any(reaches(x, test, seen, enters_jit) for x in callees)


def with_direct_calls(
    function: FunctionType, body: list[ast.stmt], given: Mapping[str, Any]
) -> tuple[list[ast.stmt], dict[str, Any]] | None:
    """`body` with `DIRECT(callee)` for each callee that may lead back to `function`, if any does.

    A name of the function itself needs no call, and reads `SELF`. The helpers are also given.
    """
    helpers: dict[str, Any] = {}

    def replace(node: ast.AST, fresh: Any) -> Any:
        if not isinstance(node, ast.Call):
            return fresh
        callee = named(function, node.func, given)
        name = getattr(node.func, "id", None)
        if name and isinstance(callee, Inlinable) and vars(callee)["__wrapped__"] is function:
            helpers[SELF], helpers[alias := f"{PREFIX}is_{name}"] = None, callee
            text = f"{SELF} if {name} is {alias} else {name}"
            fresh.func = placed(text, node.func, wide=True)[0].value
        elif getattr(node.func, "attr", None) == function.__name__ or reaches(
            callee, lambda found, _: found is function, set(), enters_jit=True
        ):
            helpers[DIRECT] = None
            direct = placed(f"{DIRECT}()", node.func, wide=True)[0].value
            direct.args, fresh.func = [fresh.func], direct
        return fresh

    direct = [rewritten(statement, replace) for statement in body]
    return (direct, helpers) if helpers else None
