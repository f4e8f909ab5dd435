"""The one checkpoint between parsed code and Python: attributes, operators, iteration, imports."""

from __future__ import annotations

import ast
import builtins
import importlib
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..ir.display.diagnostics import Diagnostic
from .scope import Poisoned

OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "@": operator.matmul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "[]": operator.getitem,
    "neg": operator.neg,
    "pos": operator.pos,
    "~": operator.invert,
    "not": operator.not_,
}


class Policy:
    """Allows everything, as is right for the user's own running code.

    `modules` stands in for packages in imports, so that `tvm.script` can mean irloom's.
    """

    trusted = True
    is_closed = False
    """Whether the code can reach only the languages, and so no value of another system's IR."""
    builtins: Mapping[str, Any] = vars(builtins)

    def __init__(self, modules: Mapping[str, Any] | None = None) -> None:
        self.modules = modules or {}
        self.holds_large_values = False

    def attribute(self, owner: object, name: str) -> Any:
        return getattr(owner, name)

    def operator(self, symbol: str, *operands: object) -> Any:
        return OPERATORS[symbol](*operands)

    def iterate(self, iterable: Any) -> Iterable[Any]:
        return iterable  # type: ignore[no-any-return]

    def format(self, value: object, conversion: Callable[[Any], str] | None, spec: str) -> str:
        return format(conversion(value) if conversion else value, spec)

    def module(self, name: str) -> Any:
        return self.modules[name] if name in self.modules else importlib.import_module(name)

    def permit(self, action: str) -> None:
        """Refuse `action`, such as "changing a list", if the code is not trusted."""

    def repeat(self, syntax: ast.AST) -> None:
        """Account for evaluating `syntax` once more."""

    def charge(self, steps: int) -> None:
        """Account for work that no syntax stands for."""

    def revisit(self, definition: ast.AST) -> None:
        """Account for parsing a function, which is free the first time."""

    def keyed(self, count: int) -> None:
        """Account for a dict or a set with this many keys."""

    def passed(self, callee: object, args: object, kwargs: object) -> None:
        """Account for a call's arguments. Called only while `holds_large_values` is set."""

    def sized(self, value: object) -> Any:
        """Account for a computed container or string."""
        return value

    def held(self, value: object) -> Any:
        """What to bind a name to, so that each use of a large value is accounted for."""
        return value

    # For a policy under which some values are unknown, as they are to `irloom check`

    def attach(self, evaluator: Any) -> None:
        """The evaluator has been given its dialect and its rules, which this may wrap."""

    def poisoned(self) -> Any:
        """The value of a name whose statement failed. By default, drop the reading statement."""
        raise Poisoned

    def certain(self, parser: Any, found: list[Diagnostic]) -> list[Diagnostic]:
        """Of the diagnostics of one failure, give those that are to be reported."""
        return found


TRUSTED = Policy()
