"""Where parsed code meets Python that may use another system's IR.

An evaluator has a `Crossing` only while such a system is imported, so other programs pay nothing.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from types import FunctionType, ModuleType
from typing import Any

from ..ir import foreign
from ..ir.data import Data
from ..ir.expr import Var
from ..ir.foreign import Exchange, Load, adopt, system_of
from ..ir.node import Node
from ..ir.site import current, is_own_module
from .dialect import Dialect
from .helper_code import outer_names
from .identity import as_key
from .policy import Policy

_LITERALS = frozenset({int, float, str, bool, type(None)})


class Crossing:
    """Adopts what Python gives, and lends nodes to the functions that need their own kind."""

    def name(self, value: Any) -> Any:
        """What a name from outside the definition holds."""
        return adopt(value)

    def attribute(self, dialect: Dialect, owner: Any, name: str) -> Any:
        return adopt(dialect.attribute(owner, name))

    def operator(self, dialect: Dialect, policy: Policy, symbol: str, left: Any, right: Any) -> Any:
        if isinstance(left, Node):
            right = right if type(right) is int else adopt(right, fully=True)
            return dialect.operator(symbol, left, right)
        if system := system_of(type(left).__module__):
            right = lent(right, foreign.exchange(system))
        elif symbol == "[]":
            right = as_key(left, right)
        rules = dialect if isinstance(right, Node) else policy
        return adopt(rules.operator(symbol, left, right))

    def call(
        self, dialect: Dialect, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        home = home_of(callee)
        if is_own_module(home):
            fully = not getattr(callee, "is_interpreted", False)
            args = [arg if _is_ours(arg) else adopt(arg, fully) for arg in args]
            kwargs = kwargs and adopt(kwargs, fully)
        elif system := system_of(home) or _tested_for(callee, args):
            exchange = foreign.exchange(system)
            args, kwargs = lent(args, exchange), lent(kwargs, exchange)
        result = dialect.call(callee, args, kwargs)
        if isinstance(result, Node):
            return result
        result = adopt(result)
        if type(result) is Var and _is_made_and_assigned(result):
            object.__setattr__(result, "name", "")  # A dialect declares a variable with no name.
        return result


_PLAIN = Crossing()
CROSSING: ContextVar[Crossing] = ContextVar("irloom_crossing", default=_PLAIN)


def crossing() -> Crossing | None:
    return CROSSING.get() if foreign.is_present() else None


def _tested_for(callee: Any, args: Sequence[Any]) -> Load | None:
    """The system whose classes `callee` may give to `isinstance`, which no node would pass."""
    if callee is isinstance and len(args) == 2:
        classes = getattr(args[1], "__args__", args[1])
        return _system_among(classes if type(classes) is tuple else [classes])
    start = getattr(callee, "__func__", callee)
    functions = [start] if type(start) is FunctionType else []
    for function in functions:  # The list grows by the functions of its file that each one names.
        named = _outer_values(function)
        if "isinstance" in named and (system := _system_among(named.values())):
            return system
        functions += [
            each
            for each in named.values()
            if type(each) is FunctionType
            and each.__globals__ is start.__globals__
            and each not in functions
        ]
    return None


def _outer_values(function: FunctionType) -> dict[str, Any]:
    values = {name: function.__globals__.get(name) for name in outer_names(function.__code__)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The name has no value yet.
            values[name] = cell.cell_contents
    return values


def _system_among(values: Iterable[Any]) -> Load | None:
    """The system of a class or a module. A module that stands for one of our languages has none."""
    for value in values:
        if isinstance(value, type | ModuleType) and (system := system_of(home_of(adopt(value)))):
            return system
    return None


def _is_made_and_assigned(variable: Var) -> bool:
    """Whether the variable is new, and the call that gave it is the right side of an assignment."""
    cursor: Any = current()
    statement = getattr(cursor, "statement", None)
    if not isinstance(statement, ast.Assign) or variable._syntax is not cursor.syntax:
        return False
    return cursor.syntax in (statement.value, *getattr(statement.value, "elts", ()))


def _is_ours(value: object) -> bool:
    return type(value) in _LITERALS or isinstance(value, Node)


def home_of(value: Any) -> object:
    """The name of the module that defines a function or a class, or the class of another value."""
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or type(value).__module__


def lent(value: Any, exchange: Exchange) -> Any:
    """`value` with the nodes in it as the other system's."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind([lent(item, exchange) for item in value])
    if kind is dict:
        return {lent(key, exchange): lent(item, exchange) for key, item in value.items()}
    if kind is slice:
        return slice(*lent((value.start, value.stop, value.step), exchange))
    return exchange.lend(value) if isinstance(value, Node | Data) else value
