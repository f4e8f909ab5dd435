"""Lowering the control flow of `irloom.ir.ssa` to tirx, for languages that are built on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ssa
from ..display.diagnostics import error
from ..expr import Expr, Var
from ..node import Node
from ..site import placed_at
from ..traversal import replaced, walk
from .builder import KernelBuilder
from .nodes import Buffer, Return


class SSALowering:
    """Each variable gets a home in memory. As it is, this lowers scalars.

    For other types, override `allocate`, `assign` and `value`.
    """

    def __init__(self, builder: KernelBuilder) -> None:
        self.builder = builder
        self.homes: dict[Var, Any] = {}
        """The buffer that holds each variable, or its value. Add the parameters before `run`."""

    def allocate(self, variable: Var) -> Buffer:
        return self.builder.allocate(variable.name, (), variable.ty)

    def assign(self, variable: Var, value: Expr) -> None:
        self.builder.store(self.homes[variable], (), self.value(value))

    def value(self, value: Expr) -> Any:
        """A scalar expression, in terms of the homes of its variables."""
        homes = {id(each): self.homes[each] for each in walk(value) if isinstance(each, Var)}
        loads = {key: home[()] if isinstance(home, Buffer) else home for key, home in homes.items()}
        return replaced(value, loads)

    def run(self, statements: Sequence[Node]) -> None:
        for statement in statements:
            with placed_at(statement):
                self.statement(statement)

    def statement(self, statement: Any) -> None:
        """Override it for the statements of your own."""
        builder = self.builder
        self._declare(getattr(statement, "results", ()))
        if type(statement) is ssa.Let:
            self._declare([statement.var])
            self.assign(statement.var, statement.value)
        elif type(statement) is ssa.If:
            with builder.if_(self.value(statement.condition)):
                self._block(statement.then, statement.results)
            with builder.else_():
                self._block(statement.otherwise, statement.results)
        elif type(statement) is ssa.For:
            self._enter(statement)
            bounds = statement.start, statement.stop, statement.step
            start, stop, step = map(self.value, bounds)
            with builder.loop("turn", -((start - stop) // step)) as turn:
                self.homes[statement.index] = start + turn * step
                self._block(statement.body, statement.results)
        elif type(statement) is ssa.While:
            self._enter(statement)
            with builder.while_(self.value(statement.condition)):
                self._block(statement.body, statement.results)
        elif type(statement) is ssa.Return and len(statement.values) <= 1:
            builder.emit(Return(self.value(statement.values[0]) if statement.values else 0))  # type: ignore[arg-type]
        else:
            raise error("cannot-run", "this statement has no form in tirx")

    def _declare(self, variables: Sequence[Var]) -> None:
        self.homes.update((each, self.allocate(each)) for each in variables)

    def _enter(self, loop: ssa.For | ssa.While) -> None:
        """A block's argument and the loop's result share a home."""
        for result, argument, value in zip(
            loop.results, loop.body.arguments, loop.initial, strict=True
        ):
            self.assign(result, value)
            self.homes[argument] = self.homes[result]

    def _block(self, block: ssa.Block, results: Sequence[Var]) -> None:
        """One result may be in another's home, as after a swap, so each is copied first."""
        self.run(block.statements)
        copies = [Var(each.name, each.ty) for each in results]
        self._declare(copies)
        for variable, value in zip((*copies, *results), (*block.results, *copies), strict=True):
            self.assign(variable, value)
