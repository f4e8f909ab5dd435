"""Values of other systems' IR: adopting them as nodes, and lending nodes to those systems.

A system is registered under the names of its Python packages. Its `Exchange` is loaded only when
one of its values is met, and lasts for a session, so that a value that crosses twice is the same.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import wraps
from operator import is_
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class Exchange(Protocol):
    """One session's conversions to and from one system."""

    def adopt(self, value: object, fully: bool) -> Any:
        """An expression, a type or a function as ours; other values too if `fully`."""

    def lend(self, value: object) -> Any:
        """A node or a piece of data as the system's."""


class Twin(NamedTuple):
    """What a variable of class `kind` is in the other system.

    It is `firm` if the variable came from there, or went there while it was being parsed.
    """

    value: Any
    kind: type
    firm: bool


Load = Callable[[], Exchange]
SYSTEMS: dict[str, Load] = {}
"""By the name of a top-level package: what makes an exchange for its values."""
ADOPTERS: dict[type, Callable[[Any], Any]] = {}
"""By class, for values that are adopted without an exchange."""
NATIVE: set[type] = {int, float, str, bool, type(None)}
"""Classes whose values never need adopting. Each of irloom's own node classes is added."""
are_native = NATIVE.issuperset
_SESSION: ContextVar[dict[Load, Exchange] | None] = ContextVar("irloom_session", default=None)


def is_present() -> bool:
    """Whether a registered system has been imported, so that its values can turn up."""
    return not sys.modules.keys().isdisjoint(SYSTEMS)


def in_session(parse: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make each call of `parse` one session, or a part of the session that is open."""

    @wraps(parse)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if _SESSION.get() is not None:
            return parse(*args, **kwargs)
        token = _SESSION.set({})
        try:
            return parse(*args, **kwargs)
        finally:
            _SESSION.reset(token)

    return call


def has_session() -> bool:
    return _SESSION.get() is not None


def system_of(module: object) -> Load | None:
    """The system that the module of this name belongs to."""
    return SYSTEMS.get(module.partition(".")[0]) if type(module) is str else None


def exchange(system: Load) -> Exchange:
    session = _SESSION.get()
    if session is None:
        return system()
    if system not in session:
        session[system] = system()
    return session[system]


def adopt(value: Any, fully: bool = False) -> Any:
    """`value` as irloom's, if it is another system's expression, type or function, or a tuple.

    Python code may yet want a list, a dict or a value such as a target as it is. Those are
    converted only if `fully` is set, which is for what one of irloom's functions is about to take.
    """
    kind = type(value)
    if kind in NATIVE:
        return value
    if kind is tuple or (fully and kind is list):
        if are_native(map(type, value)):
            return value
        items = [adopt(item, fully) for item in value]
        return value if all(map(is_, items, value)) else kind(items)
    if kind in ADOPTERS:
        return ADOPTERS[kind](value)
    if fully and kind is dict:
        if are_native(map(type, value.values())):
            return value
        items = [adopt(item, fully) for item in value.values()]
        same = all(map(is_, items, value.values()))
        return value if same else dict(zip(value, items, strict=True))
    if kind is slice:
        return slice(*adopt((value.start, value.stop, value.step), fully))
    system = system_of(kind.__module__)
    return value if system is None else exchange(system).adopt(value, fully)


def lend(value: object, package: str) -> Any:
    """A node or a piece of data, as the system in that package has it."""
    if package not in SYSTEMS:
        raise TypeError(f"import `irloom.script` or `irloom.runtime` before giving IR to {package}")
    return exchange(SYSTEMS[package]).lend(value)


def register(packages: Iterable[str], load: Load) -> None:
    SYSTEMS.update(dict.fromkeys(packages, load))
