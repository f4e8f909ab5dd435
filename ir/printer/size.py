"""Refusing IR whose text would be too long. A few shared nodes can stand for a huge tree."""

from __future__ import annotations

from typing import Any

from ..data import Data
from ..display.diagnostics import DiagnosticError, error

_FREE_STEPS = 500_000
_STEPS_PER_ITEM = 32
CHARACTERS_PER_STEP = 32
"""A step prints one node or value, or this many characters of a long name or string."""


def allowed_steps(root: Any) -> int:
    """How many more steps a long text may take: it must stay in proportion to its IR."""
    items = 0
    seen: dict[int, object] = {}  # Keeps each item alive, as ids are reused.
    pending = [root]
    while pending:
        item = pending.pop()
        items += 1
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, str | bytes):
            items += len(item) // (CHARACTERS_PER_STEP if isinstance(item, str) else 1)
        elif isinstance(item, tuple | list):
            pending += item
        elif isinstance(item, dict):
            pending += (*item, *item.values())
        elif isinstance(item, Data):
            pending += item.parts()
        else:
            pending += [getattr(item, field.name) for field in getattr(item, "node_fields", ())]
    return _FREE_STEPS + _STEPS_PER_ITEM * items


def too_large(at: Any) -> DiagnosticError:
    message = "written out, this would be far larger than the IR itself"
    return error("too-large", message, at=at).help(
        "an expression is printed at each use: bind one that is reused to a variable"
    )
