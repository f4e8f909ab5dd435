"""Visiting IR with calls on the way down and on the way up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .node import Node
from .tasks import Task, run
from .traversal import nodes_in


class Visitor:
    """Override `enter`, `leave` or both, and call `visit`.

    A shared node, such as a variable, is visited at its first occurrence only, unless
    `each_occurrence` is set. A few shared nodes can have exponentially many occurrences.
    """

    each_occurrence = False
    parents: list[Node]
    """The nodes around the one being visited, outermost first."""
    field: str | None
    """The field of the parent that holds the node."""

    @property
    def parent(self) -> Node | None:
        return self.parents[-1] if self.parents else None

    @property
    def is_definition(self) -> bool:
        """Whether the node is in a field that defines variables, and so is not a use."""
        fields = self.parents[-1].node_fields if self.parents else ()
        return any(name == self.field and role == "definition" for name, role, _ in fields)

    def enter(self, node: Any) -> bool | None:
        """Called before a node's children. Return False to skip them."""
        return None

    def leave(self, node: Any) -> None:
        """Called for each node that was entered, after its children."""

    def visit(self, root: Any) -> None:
        """Visit a node, or a tuple, list or dict of nodes. A hook may call this too."""
        if not isinstance(root, Node | tuple | list | dict):
            raise TypeError(f"visit takes a node, not {type(root).__name__}")
        outer = getattr(self, "parents", []), getattr(self, "field", None)
        self.parents = list(outer[0])
        try:
            run(self._visit(((None, node) for node in nodes_in(root)), set()))
        finally:
            self.parents, self.field = outer

    def _visit(self, parts: Iterable[tuple[str | None, Node]], seen: set[int]) -> Task[None]:
        for field, node in parts:
            if self.each_occurrence or id(node) not in seen:
                seen.add(id(node))
                self.field = field
                if self.enter(node) is not False:
                    self.parents.append(node)
                    yield self._visit(_children(node), seen)
                    self.parents.pop()
                self.field = field
                self.leave(node)


def _children(node: Node) -> Iterator[tuple[str, Node]]:
    for name, role, _ in node.node_fields:
        if role in ("child", "definition"):
            for child in nodes_in(getattr(node, name)):
                yield name, child
