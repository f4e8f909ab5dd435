"""Finding the names and keywords that TVM has and irloom lacks, without running a definition."""

from __future__ import annotations

import ast
import builtins
import importlib
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from inspect import CO_VARKEYWORDS, unwrap
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ...ir import foreign
from ...ir.display.diagnostics import Diagnostic, DiagnosticError
from ...ir.node import Node
from ...ir.site import Origin, is_own_module
from ...parser import Binding, Inline
from ...parser.driver import UNBOUND, Scope, home_of

_THEIR_MODULES = {
    "irloom.script.ir": "tvm.script.parser.ir",
    "irloom.script.relax": "tvm.relax.script.parser",
    "irloom.script.tirx": "tvm.tirx.script",
    "irloom.script.tirx.tile": "tvm.tirx.script.tile",
}


class Part(NamedTuple):
    """A function, a class or a text that is being parsed, and the names that it sees.

    `evaluated` is the syntax in it that Python has run already.
    """

    tree: ast.AST
    origin: Origin
    scope: Scope
    evaluated: Sequence[ast.AST] = ()


Parts = Callable[[], Sequence[Part]]
"""Few parses need their parts, so those are made on demand."""


def find_gaps(parts: Sequence[Part]) -> Iterator[Diagnostic]:
    """An error for each, in the parts and in the inline functions that they name."""
    pending, seen = list(parts), set()
    for part in pending:
        for syntax in ast.walk(part.tree):
            for place, what in _lacking(syntax, part.scope):
                message = f"TVM has `{what}`, but irloom does not support it"
                yield Diagnostic("not-implemented", message, part.origin.span(place))
            callee = named(syntax.func, part.scope) if type(syntax) is ast.Call else None
            if isinstance(callee, Inline) and id(closure := callee.closure) not in seen:
                seen.add(id(closure))
                pending.append(Part(closure.tree, closure.origin, closure.scope))


def _lacking(syntax: ast.AST, scope: Scope) -> Iterator[tuple[ast.AST, str]]:
    if type(syntax) is ast.Attribute and named(syntax.value, scope) is not None:
        if named(syntax, scope) is None and _in_tvm(syntax, scope) is not None:
            yield syntax, ast.unparse(syntax)
    elif type(syntax) is ast.Call and syntax.keywords:
        ours = _keywords(named(syntax.func, scope))
        for keyword in syntax.keywords:
            is_unknown = ours is not None and keyword.arg not in ours
            if is_unknown and keyword.arg in (_keywords(_in_tvm(syntax.func, scope)) or ()):
                yield keyword, f"{ast.unparse(syntax.func)}({keyword.arg}=...)"


def _keywords(function: Any) -> Sequence[str] | None:
    """The names of the parameters, unless it takes any keyword or is not a plain function."""
    code = unwrap(function).__code__ if type(function) is FunctionType else None
    if code is None or code.co_flags & CO_VARKEYWORDS:
        return None
    names: Sequence[str] = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return names


def named(syntax: ast.AST, scope: Scope) -> Any:
    """What an outer name or a dotted one stands for, as far as no code of the user's is needed."""
    if type(syntax) is ast.Name:
        value = scope.find(syntax.id)
        if type(value) is Binding:  # Text gets some languages only when it reads their names.
            return vars(builtins).get(syntax.id) if value is UNBOUND else value.read()
        return foreign.adopt(value) if type(value) in foreign.ADOPTERS else value
    if type(syntax) is not ast.Attribute or (owner := named(syntax.value, scope)) is None:
        return None
    if is_own_module(home_of(owner)) and not isinstance(owner, Node):
        try:
            return getattr(owner, syntax.attr, None)
        except DiagnosticError:
            return None
    member = vars(owner).get(syntax.attr) if isinstance(owner, ModuleType) else None
    return foreign.adopt(member) if isinstance(member, ModuleType) else member


def _in_tvm(syntax: ast.AST, scope: Scope) -> Any:
    """What a dotted name in one of irloom's languages stands for in TVM's, or None."""
    path: list[str] = []
    while type(syntax) is ast.Attribute:
        path.insert(0, syntax.attr)
        syntax = syntax.value
        owner = named(syntax, scope)
        if isinstance(owner, ModuleType) and owner.__name__ in _THEIR_MODULES:
            # `vars` has TVM's own member, also while `install()` makes the attribute irloom's.
            first = vars(importlib.import_module(_THEIR_MODULES[owner.__name__])).get(path[0])
            return reduce(lambda found, name: getattr(found, name, None), path[1:], first)
    return None
