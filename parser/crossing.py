"""Where parsed code meets Python that may use another system's IR.

An evaluator has a `Crossing` only while such a system is imported, so other programs pay nothing.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from ..ir import foreign
from ..ir.data import Data
from ..ir.expr import Var
from ..ir.foreign import Exchange, adopt, are_native, system_of
from ..ir.node import Node
from ..ir.site import current, is_own_module
from .dialect import Dialect
from .identity import as_key
from .lending import home_of, system_needed_by
from .policy import Policy


class Crossing:
    """Converts another system's values to nodes, and back for the functions that need them."""

    def must_see(self, args: list[Any], kwargs: Mapping[str, Any]) -> bool:
        """Whether these arguments of a `T.` or `R.` function need converting by `call`."""
        if not are_native(map(type, args)) and adopt(args, fully=True) is not args:
            return True
        return bool(kwargs) and adopt(kwargs, fully=True) is not kwargs

    def name(self, value: object) -> Any:
        """The value of a name from outside the definition, converted if it is foreign."""
        return adopt(value)

    def attribute(self, dialect: Dialect, owner: object, name: str) -> Any:
        return adopt(dialect.attribute(owner, name))

    def operator(
        self, dialect: Dialect, policy: Policy, symbol: str, left: object, right: object
    ) -> Any:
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
        self, dialect: Dialect, callee: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        home = home_of(callee)
        if is_own_module(home):
            fully = not getattr(callee, "is_interpreted", False)
            args = adopt(tuple(args), fully)
            kwargs = kwargs and adopt(kwargs, fully)
        elif system := system_of(home) or system_needed_by(callee, args):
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


def crossing(policy: Policy) -> Crossing | None:
    active = CROSSING.get()
    is_needed = (active is not _PLAIN or not policy.is_closed) and foreign.is_present()
    return active if is_needed else None


class _AmongForeign(Crossing):
    """Keeps the other system's values: some, such as a `te` tensor's element, have no node."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange

    def must_see(self, args: list[Any], kwargs: Mapping[str, Any]) -> bool:
        return True

    def attribute(self, dialect: Dialect, owner: object, name: str) -> Any:
        return dialect.attribute(owner, name)

    def operator(
        self, dialect: Dialect, policy: Policy, symbol: str, left: object, right: object
    ) -> Any:
        return policy.operator(symbol, *lent((left, right), self.exchange))

    def call(
        self, dialect: Dialect, callee: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if not is_own_module(home_of(callee)):
            return dialect.call(callee, *lent((args, kwargs), self.exchange))
        if getattr(callee, "is_interpreted", False):
            return dialect.call(callee, args, kwargs)
        return lent(super().call(dialect, callee, args, kwargs), self.exchange)


def call_foreign(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Call one of TVM's functions with its own values, and give the result as irloom's.

    A parsed `lambda` that it calls back computes with TVM's values too.
    """
    system = system_of(home_of(function))
    if system is None:
        raise TypeError(f"`call_foreign` takes one of TVM's functions, not {function!r}")
    exchange = foreign.exchange(system)
    outer = CROSSING.set(_AmongForeign(exchange))
    try:
        result = function(*lent(args, exchange), **lent(kwargs, exchange))
    finally:
        CROSSING.reset(outer)
    return adopt(result, fully=True)


def _is_made_and_assigned(variable: Var) -> bool:
    """Whether the variable is new, and the call that gave it is the right side of an assignment."""
    cursor: Any = current()
    statement = getattr(cursor, "statement", None)
    if not isinstance(statement, ast.Assign) or variable._syntax is not cursor.syntax:
        return False
    return cursor.syntax in (statement.value, *getattr(statement.value, "elts", ()))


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
