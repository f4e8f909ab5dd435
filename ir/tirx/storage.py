"""Which buffers of a function can share memory, and which a call with effects can reach."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from ..expr import Call, Expr, Var
from ..node import Node
from ..traversal import walk
from . import nodes, ops
from .nodes import (
    AllocBuffer,
    Buffer,
    DeclBuffer,
    MatchBufferRegion,
    SBlock,
    Stmt,
    TensorLoad,
    TensorRegion,
)

ANYWHERE = "anywhere"
"""The memory of a view over a pointer whose origin is not known."""
_KNOWN = {cls for cls in vars(nodes).values() if isinstance(cls, type)}


def places_of(call: Call) -> Iterable[TensorLoad]:
    """The operands of `call` that name an element, and do not stand for its value."""
    if isinstance(call.op, ops.Intrinsic) and call.op.takes_elements:
        return [operand for operand in call.args if type(operand) is TensorLoad]
    return ()


def is_opaque(statement: Node) -> bool:
    """Whether it is an extension's statement, such as a tile primitive, which may do anything."""
    return isinstance(statement, Stmt) and type(statement) not in _KNOWN


class Storage:
    """`body` is a function's, and `allocated` lists buffers that it has without allocating them."""

    def __init__(self, body: Stmt, allocated: Iterable[Var], no_alias: bool) -> None:
        self._no_alias = no_alias
        self._allocated = set(map(id, allocated))
        self._parents: dict[int, Var | None] = {}
        passed: list[Expr] = []
        declared_on: set[int] = set()
        for node in walk(body):
            kind = type(node)
            if kind is AllocBuffer:
                self._allocated.add(id(node.buffer))  # type: ignore[attr-defined]
            elif isinstance(node, Call) and id(node) not in declared_on:
                passed += (load.source for load in places_of(node))
                passed += (each for each in node.args if isinstance(each, Buffer | TensorRegion))
            elif isinstance(node, SBlock):
                self._allocated.update(map(id, node.alloc_buffers))
            elif isinstance(node, MatchBufferRegion):
                self._parents[id(node.buffer)] = node.source.source
            elif isinstance(node, DeclBuffer):
                data = node.data
                direct = isinstance(data, Call) and data.op is ops.BUFFER_DATA
                self._parents[id(node.buffer)] = data.args[0] if direct else None  # type: ignore[attr-defined]
                declared_on.update([id(data)] if direct else [])
            elif is_opaque(node):
                passed += (part for part in walk(node) if isinstance(part, Buffer))
        self._reachable = {id(self._root(getattr(each, "source", each))) for each in passed}

    def rename(self, old: int, new: Buffer) -> None:
        """The allocated buffer with the `id` `old` is `new` from some statement on."""
        self._parents[old] = new
        self._allocated.add(id(new))
        if old in self._reachable:
            self._reachable.add(id(new))

    def _root(self, buffer: Expr | None) -> Expr | None:
        while buffer is not None and id(buffer) in self._parents:
            buffer = self._parents[id(buffer)]
        return buffer

    def memory(self, buffer: Buffer) -> Hashable:
        """Equal for two buffers that may overlap. A caller can pass one array twice."""
        root = self._root(buffer)
        if root is None:
            return ANYWHERE
        return id(root) if self._no_alias or id(root) in self._allocated else root.ty.dtype

    def is_exposed(self, buffer: Buffer) -> bool:
        """Whether code that the function calls, a pointer or another thread can reach it."""
        root = self._root(buffer)
        if root is None or id(root) not in self._allocated or id(root) in self._reachable:
            return True
        return str(root.ty.storage_scope).startswith("shared")
