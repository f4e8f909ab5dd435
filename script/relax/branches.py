"""Building one `If` from the branches of an `if` statement."""

from __future__ import annotations

from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr
from ...ir.relax.nodes import DataflowVar, If, SeqExpr, VarBinding
from ...ir.relax.op import with_operands
from ...ir.relax.relations import join, restrict
from ...ir.relax.types import ANY, TensorType, type_text
from ...ir.relax.verify import escaped, is_computed
from ...ir.site import Mark, here
from ...ir.types import PrimType
from .blocks import Blocks


class Branches:
    """Each `elif` is an `If` in the `else` branch of the one before it.

    A branch gives the value of its last binding, or what it returns. `dims` holds the dimensions
    that are defined, and loses those of a branch when that ends.
    """

    def __init__(self, outer: Blocks, dims: dict[int, Expr]) -> None:
        self._dims = dims
        self._blocks = outer
        self._links: list[tuple[Mark, Expr, Blocks, int]] = []
        self._results: list[SeqExpr] = []
        self._first: tuple[str | None, Any] | None = None

    def open(self, condition: Expr) -> Blocks:
        """Start the branch for `condition`."""
        ty = condition.ty
        if ty is not ANY and type(ty) not in (PrimType, TensorType):
            message = f"a condition must be a scalar or a tensor, not {type_text(ty)}"
            raise with_operands(error("bad-condition", message), [condition])
        around = self._blocks
        self._links.append((here(), around.operand(condition), around, len(self._dims)))
        self._blocks = Blocks(around)
        return self._blocks

    def close(self, last: bool) -> Blocks:
        """End a branch, and give the blocks for what comes next."""
        blocks = self._blocks
        blocks.run_effects()
        name, place, result = None, blocks.result, blocks.result
        if result is None:
            bindings = blocks.current()
            if not bindings:
                raise error("bad-branch", "a branch must end by assigning its result to a name")
            place = binding = bindings[-1]
            if type(binding.var) is DataflowVar:
                raise escaped(binding.var)
            name, result = binding.var.name, binding.var
            if type(binding) is VarBinding and not is_computed(binding.value):
                result = bindings.pop().value
            result = blocks.operand(result)
        self._first = self._first or (name, place)
        if name != self._first[0]:
            this, first = (f"assigning `{n}`" if n else "`return`" for n in (name, self._first[0]))
            problem = error("bad-branch", f"this branch ends by {this}", at=place)
            problem.note(f"the first ends by {first}", at=self._first[1])
            raise problem.help("every branch must end by assigning the same name")
        self._results.append(self._sequence(blocks, result, self._links[-1][3]))
        self._blocks = blocks if last else Blocks(blocks)
        return self._blocks

    def _sequence(self, blocks: Blocks, result: Expr, outer_dims: int) -> SeqExpr:
        while len(self._dims) > outer_dims:
            self._dims.popitem()
        return SeqExpr(blocks.finish(), result, restrict(result.ty, self._dims))

    def finish(self) -> tuple[str | None, If]:
        """The name that the branches assign, or None if they return, and the whole `If`."""
        if self._first is None or len(self._results) == len(self._links):
            raise error("bad-branch", "an `if` on a run-time value needs an `else`").help(
                "it has one result, which each branch must give"
            )
        name, otherwise = self._first[0], self._results.pop()
        while True:
            place, condition, around, _ = self._links.pop()
            then = self._results.pop()
            value = If(condition, then, otherwise, join(then.ty, otherwise.ty), at=place)
            if not self._links:
                return name, value
            variable = around.emit(name or "gv", value, value.ty, at=place)
            otherwise = self._sequence(around, around.operand(variable), self._links[-1][3])
