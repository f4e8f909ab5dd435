"""Appends core statements to a block, and opens the blocks inside it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ...ir.site import Place, here
from ...ir.types import BOOL
from .builders import ZERO, cast
from .nodes import Block, Expr, If, Local, Loop, Stmt


class Emitter:
    """A statement takes the cursor's place unless it is given one."""

    block: Block

    def emit(self, statement: Stmt) -> None:
        self.block.append(statement)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def when(self, condition: Expr, at: Place | None = None) -> AbstractContextManager[None]:
        self.emit(branch := If(here() if at is None else at, cast(condition, BOOL), [], []))
        return self.inside(branch.then)

    @contextmanager
    def counting(self, count: Expr, at: Place | None = None) -> Iterator[Expr]:
        """A loop from zero. It gives its counter."""
        self.emit(loop := Loop(here() if at is None else at, Local("k", count.ty), ZERO, count, []))
        with self.inside(loop.body):
            yield loop.var
