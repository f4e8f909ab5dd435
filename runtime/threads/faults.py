"""Names blocks and threads in messages, and reports a barrier that only some threads reach."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.site import Place
from ..core.markers import Launch


def digits(position: Any, extents: Sequence[Any]) -> list[Any]:
    """The indices of a row-major `position`, in Python's numbers or in expressions of tirx."""
    indices = []
    for extent in extents[:0:-1]:
        indices.append(position % extent)
        position = position // extent
    return [position, *reversed(indices)][: len(extents)]


def coordinates(number: int, extents: Sequence[int]) -> str:
    """A block's or a thread's indices, x first, given the extents from the slowest axis on."""
    indices = digits(number, extents)[::-1]
    return str(tuple(indices) if len(indices) > 1 else indices[0])


def divergence(launch: Launch, at: Place) -> Callable[..., DiagnosticError]:
    """A guard's `fail`. Its values are two threads, their block, and the launch's extents."""
    split = len(launch.blocks)

    def fail(present: int, absent: int, block: int, *extents: int) -> DiagnosticError:
        first, second = (coordinates(thread, extents[split:]) for thread in (present, absent))
        message = (
            f"in block {coordinates(block, extents[:split])}, thread {first} reaches this barrier"
            f" and thread {second} does not"
        )
        return error("barrier-divergence", message, at=at).help(
            "move it out of the branch or loop that the threads take differently"
        )

    return fail
