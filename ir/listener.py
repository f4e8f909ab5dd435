"""Events that the functions which build expressions send to the dialect that is parsing.

An expression node is evaluated at each use, while Python computes a value once, when its text is
reached. A language that must keep the two alike listens here, and so also sees into plain Python
helpers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .site import current

if TYPE_CHECKING:
    from .node import Node


class Listener:
    """Ignores everything. Dialects inherit from it."""

    __slots__ = ()
    takes_operators = False
    """Whether to call `on_operator`."""

    def on_operator(self, symbol: str, *operands: Any) -> Any:
        """The result of an operator that plain Python applies, or `NotImplemented`."""
        return NotImplemented

    def on_computed(self, value: Node) -> None:
        """`value` reads memory, has an effect, or evaluates an operand only on a condition."""

    def on_conditional(self, operands: Any) -> None:
        """Python has just built `operands`, but they are meant to run only on a condition."""

    def on_skipped(self, value: Node) -> None:
        """`value` is the arm that a constant condition has ruled out."""

    def on_literal(self, constant: Node, exact: float) -> None:
        """`constant` is float32 only because Python's floats, such as `exact`, state no width."""

    def exact_value(self, constant: Any) -> float | None:
        """What `on_literal` was told of `constant`."""
        return None

    def on_promoted(self, conversion: Any) -> Any:
        """Give what stands for a conversion that the text implies and does not state."""
        return conversion

    def may_be_negative(self, variable: Node) -> bool:
        """False for a variable that counts from zero, such as an extent or a thread's index."""
        return False

    def on_hashed(self, value: Node) -> None:
        """`value` is used as a key, which Python will compare by identity."""


_NOBODY = Listener()
RUNNING_HELPERS: list[None] = []
"""Has an item for each plain helper that a parse is running, in any thread.

Hashing a node is common, so it looks for the listener only while this is not empty.
"""


def listener() -> Listener:
    cursor = current()
    return (cursor and cursor.builder) or _NOBODY
