"""The error for a bad checkpoint, and the bounds that keep one from exhausting the machine."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

MAX_DEPTH = 200
_MIB = 1 << 20
_MAX_ITEMS = 1_000_000  # Once shared containers are counted at each use...
_MAX_REUSE = 100  # ...unless that is less than this many times the items that are stored.
NAMESPACES = (Namespace, SimpleNamespace)
_CONTAINERS = (dict, list, tuple, set, frozenset, *NAMESPACES)


class CheckpointError(ValueError):
    """A checkpoint is damaged, too large, or holds something that is not plain data."""

    __module__ = "irloom.runtime"


def quoted(text: object) -> str:
    """A name from the file, made short and safe to print."""
    if not isinstance(text, str):
        return f"a value of type {type(text).__name__}"
    return repr(text if len(text) <= 120 else text[:120] + "...")


class Budget:
    """The bytes that loading may still allocate."""

    def __init__(self, limit: int | None) -> None:
        self.limit = self.left = 256 * _MIB if limit is None else limit
        self._per_byte = 32 if limit is None else 0

    def add_file(self, size: int) -> None:
        """The default limit grows with what is read."""
        self.limit += self._per_byte * size
        self.left += self._per_byte * size

    def spend(self, size: int, what: str) -> None:
        if size > self.left:
            raise self.exceeded(size, what)
        self.left -= size

    def exceeded(self, size: int, what: str) -> CheckpointError:
        return CheckpointError(
            f"{what} has a size of {size:,} bytes, which takes loading past its limit of "
            f"{self.limit:,}; if the file is sound, pass a larger `memory_limit`"
        )


def check_structure(root: object, leaves: tuple[type, ...]) -> None:
    """Refuse what a caller could not walk: cycles, great depth, explosive sharing, odd leaves."""
    measured: dict[int, tuple[int, int] | None] = {}  # Items and depth; None while still open.
    stack: list[tuple[object, Iterator[Any]]] = [(None, iter([root]))]
    totals = [[0, 0]]
    stored = 0
    while True:
        total = totals[-1]
        for item in stack[-1][1]:
            stored += 1
            if not isinstance(item, _CONTAINERS):
                if not isinstance(item, leaves):
                    raise CheckpointError(f"it holds {item}, which is not data")
                total[0] += 1
            elif id(item) not in measured:
                measured[id(item)] = None
                held = vars(item) if isinstance(item, NAMESPACES) else item
                stack.append((item, iter(held.values() if isinstance(held, dict) else held)))
                totals.append([1, 0])
                break
            elif known := measured[id(item)]:
                total[:] = total[0] + known[0], max(total[1], known[1])
            else:
                raise CheckpointError(f"it has a cycle: a {type(item).__name__} contains itself")
        else:
            if len(stack) == 1:
                break
            items, depth = totals.pop()
            measured[id(stack.pop()[0])] = items, depth + 1
            totals[-1][:] = totals[-1][0] + items, max(totals[-1][1], depth + 1)
        if len(stack) - 1 + totals[-1][1] > MAX_DEPTH:
            raise CheckpointError(f"it is nested more than {MAX_DEPTH} levels deep")
    if total[0] > max(_MAX_ITEMS, _MAX_REUSE * stored):
        raise CheckpointError(
            f"its shared containers expand {stored:,} stored items to more than {_MAX_ITEMS:,}"
        )
