"""The loops whose bodies are being parsed, and what each of their turns reads."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from ..ir.traversal import reachable
from .free_names import reads_in
from .scope import Scope
from .walking import walk_syntax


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
            reads = sorted(reads_in(parts), key=attrgetter("lineno", "col_offset"), reverse=True)
            through = partial(_read_by_call, scope)
            self._first_reads = {
                each: node for node in reads for each in reachable([node.id], through)
            }
        return self._first_reads.get(name)


def _read_by_call(scope: Scope, name: str) -> set[str]:
    """If `name` is a function that sees `scope`, the outer names that a call of it reads."""
    entry = scope.find(name)
    is_interpreted = getattr(type(entry), "is_interpreted", False)
    closure: Any = getattr(entry, "closure", entry) if is_interpreted else None
    if not (hasattr(closure, "tree") and scope in closure.scope.chain()):
        return set()
    parts = list(walk_syntax([closure.tree]))
    own = {part.arg for part in parts if isinstance(part, ast.arg)}
    return {part.id for part in parts if isinstance(part, ast.Name)} - own
