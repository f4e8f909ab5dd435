"""What the printer must know about a whole function before it uses a short form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ...expr import IntImm, Var
from ...node import Node
from ...printer import Printer
from ...traversal import children, pre_order, walk
from ...types import INT32
from ..nodes import (
    AllocBuffer,
    AttrStmt,
    Buffer,
    BufferStore,
    For,
    IterVar,
    PrimFunc,
    SeqStmt,
    Stmt,
    TensorLoad,
    TensorRegion,
)


def is_first_element(indices: Sequence[object]) -> bool:
    index = indices[0] if len(indices) == 1 else None
    return isinstance(index, IntImm) and index.value == 0 and index.ty is INT32


def _inner_statements(node: Any) -> Sequence[Any]:
    if type(node) is BufferStore:
        return ()
    if type(node) is For:
        return (node.body,)
    if type(node) is SeqStmt:
        return node.seq
    return [child for child in children(node) if isinstance(child, Stmt | PrimFunc)]


def statements_in(root: Node) -> Iterator[Node]:
    """Like `walk`, but it enters no expression."""
    return pre_order(root, _inner_statements)


class Uses:
    """Each fact is worked out when it is first needed, which for most functions is never."""

    def __init__(self, root: Node, s_tir: bool | None = None) -> None:
        self.root = root
        self.s_tir = s_tir
        self.threads: dict[int, IterVar] = {}
        """The threads that `T.env_thread` has to declare, by the `id` of their variable."""

    @cached_property
    def arrays(self) -> set[int]:
        """The `id`s of the buffers that are used other than as the scalar `buffer[0]`."""
        found: set[int] = set()
        for node in walk(self.root):
            if isinstance(node, (TensorLoad, BufferStore)):
                if not is_first_element(node.indices):
                    found.add(id(node.source if isinstance(node, TensorLoad) else node.buffer))
            elif isinstance(node, TensorRegion):
                if not is_first_element(tuple(part.min for part in node.region)):
                    found.add(id(node.source))
            elif not isinstance(node, AllocBuffer):
                found.update(id(child) for child in children(node) if isinstance(child, Buffer))
        return found

    @cached_property
    def _launches(self) -> Counter[int]:
        attributes = (node for node in statements_in(self.root) if isinstance(node, AttrStmt))
        return Counter(id(item.node.var) for item in attributes if isinstance(item.node, IterVar))

    def is_launched_once(self, thread: Var) -> bool:
        return self._launches[id(thread)] == 1


def uses(p: Printer) -> Uses:
    """The facts about the function being printed, or about a statement that is printed alone."""
    found: Uses = p.context.get(Uses) or p.context.setdefault(Uses, Uses(p.root))
    return found
