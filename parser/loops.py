"""The loops whose bodies are being parsed, and what each of their turns reads."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from .scope import Scope


class OpenLoop:
    """A loop whose body is being parsed, and the block depth outside it."""

    __slots__ = ("_first_reads", "carried", "depth", "is_unrolled", "syntax")

    def __init__(self, syntax: ast.For | ast.While, depth: int) -> None:
        self.syntax = syntax
        self.depth = depth
        self.is_unrolled = False
        self.carried: set[str] = set()
        """The names that the dialect passes from each turn to the next."""
        self._first_reads: Mapping[str, ast.Name] | None = None

    def first_read(self, name: str, scope: Scope) -> ast.Name | None:
        """Where each turn of the loop first reads `name`, or a local function that reads it."""
        if self._first_reads is None:
            loop = self.syntax
            parts = [loop.test, *loop.body] if isinstance(loop, ast.While) else loop.body
            reads = []
            for node in (node for part in parts for node in ast.walk(part)):
                if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                    reads.append(node.target)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    reads.append(node)
            reads.sort(key=lambda node: (node.lineno, node.col_offset), reverse=True)
            self._first_reads = {
                each: node for node in reads for each in _read_through(node.id, scope)
            }
        return self._first_reads.get(name)


def _read_through(name: str, scope: Scope) -> set[str]:
    """`name` and, if it is a function that sees `scope`, the outer names that a call reads."""
    found, pending = {name}, [name]
    while pending:
        entry = scope.find(pending.pop())
        if not getattr(type(entry), "is_interpreted", False):
            continue
        closure = getattr(entry, "closure", entry)
        if hasattr(closure, "tree") and scope in closure.scope.chain():
            parts = list(ast.walk(closure.tree))
            own = {part.arg for part in parts if isinstance(part, ast.arg)}
            fresh = {part.id for part in parts if isinstance(part, ast.Name)} - own - found
            found |= fresh
            pending += fresh
    return found
