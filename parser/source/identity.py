"""A weak map that goes by identity."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import ref

Key = TypeVar("Key")
Value = TypeVar("Value")


class IdentityMap(Generic[Value]):
    """Values that last as long as their keys.

    `WeakKeyDictionary` will not do for code objects: those of different texts can be equal, and
    hashing one takes as long as it is large.
    """

    __slots__ = ("_entries",)

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Value, ref[object]]] = {}

    def get(self, key: object) -> Value | None:
        entry = self._entries.get(id(key))
        return None if entry is None else entry[0]

    def put(self, key: object, value: Value) -> Value:
        entries, address = self._entries, id(key)
        entries[address] = value, ref(key, lambda _: entries.pop(address, None))
        return value


def once_per_object(compute: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """Keeps each result for as long as its argument lives, so it must not hold that argument."""
    known: IdentityMap[Value] = IdentityMap()
    return lambda key: known.put(key, compute(key)) if (kept := known.get(key)) is None else kept
