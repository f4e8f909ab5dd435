"""What a slice selects along one axis, as `slice.indices` works it out."""

from __future__ import annotations

from ...runtime.core.nodes import Expr
from ..builder import Builder
from ..conversions import index
from ..expressions import constant, known, op, pick

_ROLE = "a part of a slice"


def selected(b: Builder, key: slice, extent: Expr) -> tuple[Expr, Expr, Expr]:
    """The first position, the count and the step. The first is 0 if there is none."""
    step = constant(1) if key.step is None else b.let(index(b, key.step, _ROLE), "step")
    b.check(op("ne", step, 0), "the step is not zero")
    is_single = type(key.start) is type(key.stop) is int and key.stop - 1 == key.start >= 0
    if is_single and known(step) == 1 and known(extent) is None:
        # Only an extent that is known to be 1 broadcasts natively.
        b.check(op("lt", min(key.start, 1 << 62), extent), "the slice is not empty")
        return constant(key.start), constant(1), step
    backward = op("lt", step, 0)
    low = b.let(pick(backward, constant(-1), 0), "low")
    high = b.let(op("add", extent, low, exact=True), "high")

    def bound(given: object, default: Expr) -> Expr:
        if given is None:
            return b.let(default, "bound")
        value = b.let(index(b, given, _ROLE), "bound")
        from_end = _larger(op("add", value, extent), low)
        return b.let(pick(op("lt", value, 0), from_end, _smaller(value, high)), "bound")

    start = bound(key.start, pick(backward, high, low))
    stop = bound(key.stop, pick(backward, low, high))
    if key.start is None and key.stop is None and known(step) == 1:
        return start, extent, step
    count = b.let(op("sub", stop, start, exact=True), "distance")
    if known(step) != 1:  # Rounding the negated quotient down rounds the quotient up.
        count = op("sub", 0, op("floordiv", op("sub", 0, count, exact=True), step), exact=True)
    count = b.let(_larger(b.let(count, "count"), constant(0)), "count")
    return b.let(pick(op("lt", 0, count), start, 0), "start"), count, step


def _larger(x: Expr, y: Expr) -> Expr:
    return pick(op("lt", x, y), y, x)


def _smaller(x: Expr, y: Expr) -> Expr:
    return pick(op("lt", y, x), y, x)
