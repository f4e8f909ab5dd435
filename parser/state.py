"""The changeable state that a Python value leads to, and whether it has changed."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache, partial
from io import IOBase
from itertools import chain, islice
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

from ..ir.data import Data
from ..ir.foreign import system_of
from ..ir.node import Node
from ..ir.site import has_own_code, is_own_module
from .helper_code import outer_names

CONTAINERS = (list, dict, set, deque, bytearray)
_PLAIN = (int, float, complex, str, bytes, range, type(None), ModuleType, IOBase, Node, Data)
_MOST_MEMBERS = 2_000
_MOST_OBJECTS = 500


class _Global:
    """One name of a module, which a helper can assign with `global`."""

    __slots__ = ("name", "namespace")

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self.namespace = namespace
        self.name = name


class State:
    """The members that `value` has now. If it is a `cache`, new keys do not count as a change."""

    __slots__ = ("is_cache", "parts", "value")

    def __init__(self, value: Any, is_cache: bool) -> None:
        self.value = value
        self.is_cache = is_cache
        self.parts = _members(value)

    def has_changed(self) -> bool:
        if isinstance(self.value, Iterator):  # Inspecting an iterator would use it up.
            return True
        before, now = self.parts, _members(self.value)
        if self.is_cache:
            before, now = before[1:], now[1 : len(before)]
        return len(before) != len(now) or not all(map(_same, before, now))


def _same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str, bytes) and a == b)


def _has_no_state(kind: type) -> bool:
    if issubclass(kind, _PLAIN) or hasattr(kind, "is_parse_time_state"):
        return True
    if system_of(kind.__module__):  # TVM's own helpers are written for a body that is parsed once.
        return True
    return is_own_module(kind.__module__) and not issubclass(kind, tuple)


_is_plain: Callable[[type], bool] = lru_cache(maxsize=512)(_has_no_state)


def can_change(value: object) -> bool:
    """Whether `value` is, or leads to, something of the user's that can change."""
    if _is_plain(type(value)) or (type(value) is FunctionType and has_own_code(value)):
        return False
    return next(reachable(value), None) is not None


def _members(value: Any) -> tuple[Any, ...]:
    if isinstance(value, dict):
        return len(value), *chain.from_iterable(islice(value.items(), _MOST_MEMBERS))
    if isinstance(value, CONTAINERS):
        return len(value), *islice(value, _MOST_MEMBERS)
    if type(value) is _Global:
        return (value.namespace.get(value.name),)
    if type(value) is CellType:
        with suppress(ValueError):
            return (value.cell_contents,)
        return ()
    if isinstance(value, type | FunctionType):
        listed = (pair for pair in vars(value).items() if not pair[0].startswith("_"))
        return tuple(chain.from_iterable(pair for pair in listed if not callable(pair[1])))
    if type(value).__module__.startswith(("random", "numpy.random")):
        import pickle

        return (pickle.dumps(value),) if type(value).__name__ != "SystemRandom" else (object(),)
    if hasattr(type(value), "__array_interface__"):
        return (value.ravel()[:_MOST_MEMBERS].tobytes(),)
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    own = getattr(value, "__dict__", {}).items()
    kept = (
        pair for pair in own if not isinstance(getattr(type(value), pair[0], None), cached_property)
    )
    return *(getattr(value, name, None) for name in slots), *chain.from_iterable(kept)


def _is_users_class(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    is_library = package in sys.stdlib_module_names or package == "numpy"
    return not (is_library or _is_plain(kind) or issubclass(kind, Enum))


def _is_opaque(value: object) -> bool:
    """The standard library's own objects, such as loggers, change in ways that do not matter."""
    package = type(value).__module__.partition(".")[0]
    if package not in sys.stdlib_module_names or package in ("random", "types"):
        return False
    return not isinstance(value, (*CONTAINERS, CellType, Iterator))


def reachable(root: Any) -> Iterator[tuple[State, bool]]:
    """Each changeable thing that `root` leads to, and whether it can be read through `root`."""
    seen: set[int] = set()
    home: dict[str, Any] | None = None
    pending: deque[tuple[Any, bool, bool]] = deque([(root, True, False)])
    while pending and len(seen) < _MOST_OBJECTS:
        value, is_read, is_hidden = pending.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        parts: Any = ()
        if isinstance(value, tuple | frozenset):
            parts = islice(value, _MOST_MEMBERS)
        elif isinstance(value, partial):
            parts = value.func, value.args, *value.keywords.values()
        elif isinstance(value, type):
            if _is_users_class(value):
                state = State(value, False)
                yield from [(state, is_read)] * bool(state.parts)
                parts = state.parts
        elif isinstance(value, MethodType | BuiltinMethodType):
            parts = value.__self__, getattr(value, "__func__", None)
        elif isinstance(value, FunctionType):
            # Functions of other modules are taken on trust, or a helper would lead everywhere.
            if (home is None or home is value.__globals__) and not has_own_code(value):
                home = value.__globals__
                pending += ((part, read, True) for part, read in _used_by(value))
                yield from [(State(value, False), is_read)] * bool(_members(value))
        elif type(value) is _Global or not _is_opaque(value):
            state = State(value, is_hidden and isinstance(value, dict))
            yield state, is_read
            parts = *state.parts, type(value)
        pending += ((part, is_read, is_hidden) for part in parts if not _is_plain(type(part)))


_GLOBALS: dict[tuple[int, str], _Global] = {}


def _used_by(function: FunctionType) -> Iterator[tuple[Any, bool]]:
    code, namespace = function.__code__, function.__globals__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for name, (is_read, is_assigned) in outer_names(code).items():
        if name in cells:
            for value in [cells[name]] if is_assigned else _members(cells[name]):
                if not _is_plain(type(value)):
                    yield value, is_read
        elif is_assigned:
            yield _GLOBALS.setdefault((id(namespace), name), _Global(namespace, name)), is_read
        elif not _is_plain(type(value := namespace.get(name))):
            yield value, is_read
    for default in function.__defaults__ or ():
        if not _is_plain(type(default)):
            yield default, True
