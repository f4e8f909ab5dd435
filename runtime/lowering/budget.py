"""Keeping the work of a build in proportion to the IR, however much of it is shared or wide."""

from __future__ import annotations

from ...ir.display.diagnostics import error
from ...ir.node import Node
from ...ir.site import Place

_FREE_OPERATIONS = 100_000
_OPERATIONS_PER_NODE = 64


class Budget:
    """A node is lowered once for each of its lanes, in each statement and branch that uses it."""

    def __init__(self) -> None:
        self._left = _FREE_OPERATIONS
        self._seen: dict[int, object] = {}  # Keeps each node alive, as ids are reused.

    def spend(self, node: Node, at: Place) -> None:
        if id(node) not in self._seen:
            self._seen[id(node)] = node
            self._left += _OPERATIONS_PER_NODE
        self._left -= abs(getattr(getattr(node, "ty", None), "lanes", 1))
        if self._left < 0:
            message = "this expands to far more operations than the program has nodes"
            raise error("too-large", message, at=at).help(
                "bind its shared parts with `T.let`, or write a loop in place of a wide vector"
            )
