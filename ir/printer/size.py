"""Refusing IR whose text would be too long. A few shared nodes can stand for a huge tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..data import Data
from ..display.diagnostics import DiagnosticError, error

_FREE_STEPS = 500_000
_STEPS_PER_ITEM = 32
CHARACTERS_PER_STEP = 32
"""A step prints one node or value, or this many characters of a long name or string."""


def allowed_steps(root: Any) -> Iterator[int]:
    """Further steps for a long text, in proportion to its IR. That is measured only as needed."""
    yield _FREE_STEPS
    seen: dict[int, object] = {}  # Keeps each item alive, as ids are reused.
    pending = [root]
    while pending:
        item = pending.pop()
        yield _STEPS_PER_ITEM
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, str | bytes):
            yield _STEPS_PER_ITEM * (len(item) // (CHARACTERS_PER_STEP if type(item) is str else 1))
        elif isinstance(item, tuple | list):
            pending += item
        elif isinstance(item, dict):
            pending += (*item, *item.values())
        elif isinstance(item, Data):
            pending += item.parts()
        else:
            pending += [getattr(item, field.name) for field in getattr(item, "node_fields", ())]


def too_large(at: Any) -> DiagnosticError:
    message = "written out, this would be far larger than the IR itself"
    return error("too-large", message, at=at).help(
        "an expression is printed at each use: bind one that is reused to a variable"
    )
