"""Writing a start and an extent as a start and a stop, from which a parser gets the extent back."""

from __future__ import annotations

from ...algebra.simplify import extent_between, simplify
from ...equality import structural_equal
from ...expr import Expr, IntImm, Var
from ...numbers.arith import add
from ...numbers.convert import wrap
from ...numbers.scalar import Add
from ...site import placed_at


def is_constant(value: Expr | None, number: int) -> bool:
    return isinstance(value, IntImm) and value.value == number


def stop_of(start: Expr, extent: Expr) -> tuple[Expr, bool]:
    """The end of a range, and whether the simplified `stop - start` is exactly `extent`."""
    if is_constant(start, 0) and isinstance(extent, (IntImm, Var)):
        return extent, True
    with placed_at(extent):
        if isinstance(extent, IntImm) and start.ty is extent.ty and not isinstance(start, IntImm):
            return Add(start, extent, start.ty), True
        if isinstance(extent, IntImm) and isinstance(start, IntImm):
            end = start.value + extent.value
            return IntImm.unchecked(end, extent.ty), wrap(end, extent.ty) == end
        plain = add(start, extent)
        for stop in (plain,) if plain is extent else (simplify(plain), plain):
            if structural_equal(extent_between(start, stop), extent):
                return stop, True
    return plain, False
