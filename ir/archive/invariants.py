"""What must hold of a stored value beyond its annotations. A dialect adds its own rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

_Check = TypeVar("_Check", bound=Callable[[Any], bool])

INVARIANTS: defaultdict[type, list[tuple[str, Callable[[Any], bool]]]] = defaultdict(list)
"""By class: what is wrong if a check fails, and the check."""


def invariant(cls: type, otherwise: str) -> Callable[[_Check], _Check]:
    """`load` refuses a node or `Data` of `cls` for which the function is false."""

    def register(check: _Check) -> _Check:
        INVARIANTS[cls].append((otherwise, check))
        return check

    return register
