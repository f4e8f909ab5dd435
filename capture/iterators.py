"""What a `for` can go through."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from ..runtime.core.nodes import Expr
from .arithmetic import int_operator
from .arrays.views import row
from .builder import Builder
from .conversions import index
from .expressions import constant, known, op, pick
from .values import Array, Items, as_int, described, number, refusal


def range_(b: Builder, *args: object) -> Items:
    if not 1 <= len(args) <= 3:
        raise refusal(f"`range` with {len(args)} arguments")
    bounds = [b.let(index(b, arg, "a bound"), "bound") for arg in args]
    start, stop, step = [*[constant(0)] * (len(args) == 1), *bounds, constant(1)][:3]
    given = tuple(map(as_int, bounds))
    if known(step) == 1:
        return Items(start, stop, partial(number, int), range, given)
    b.check(op("ne", step, 0), "the step is not zero")
    distance = int_operator("-", b, stop, start)
    short = int_operator("-", b, distance, pick(op("lt", 0, step), constant(1), -1))
    if known(step) == -1:
        count = int_operator("-", b, constant(0), distance)
    else:
        count = int_operator("+", b, int_operator("//", b, short, step), constant(1))

    def item(turn: Expr) -> Any:
        return number(int, op("add", start, op("mul", turn, step, exact=True), exact=True))

    return Items(constant(0), b.let(count, "count"), item, range, given)


def items(b: Builder, value: Any) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, Array) and value.shape:
        return Items(constant(0), value.shape[0], partial(row, b, value), iter, (value,))
    if type(value) in (tuple, list) and value:
        return Items(
            constant(0), constant(len(value)), partial(member, b, value), iter, (tuple(value),)
        )
    raise refusal(f"a loop over {described(value)}")


def member(b: Builder, members: Any, position: Expr) -> Any:
    """`members[position]`, for a position that is in range."""
    arms: list[Any] = [(op("eq", position, k), lambda x=x: x) for k, x in enumerate(members[:-1])]
    return b.fork([*arms, (None, lambda: members[-1])])


def count_of(b: Builder, whole: Items) -> Expr:
    """The number of items. It may be negative if there are none."""
    return b.let(int_operator("-", b, whole.stop, whole.start), "count")


def _from_zero(b: Builder, value: object) -> Items:
    whole = items(b, value)

    def item(turn: Expr) -> Any:
        return whole.item(op("add", whole.start, turn, exact=True))

    return replace(whole, start=constant(0), stop=count_of(b, whole), item=item)


def enumerate_(b: Builder, iterable: object, start: object = 0) -> Items:
    whole, first = _from_zero(b, iterable), b.let(index(b, start, "a bound"))

    def item(turn: Expr) -> Any:
        return number(int, int_operator("+", b, first, turn)), whole.item(turn)

    return Items(whole.start, whole.stop, item, enumerate, (whole, as_int(first)), False)


def zip_(b: Builder, first: object, *others: object) -> Items:
    parts = [_from_zero(b, value) for value in (first, *others)]
    count = parts[0].stop
    for part in parts[1:]:
        count = b.let(op("min", count, part.stop), "count")
    return Items(
        constant(0), count, lambda k: tuple(p.item(k) for p in parts), zip, (*parts,), False
    )


def reversed_(b: Builder, value: object, /) -> Items:
    if not items(b, value).reversible:
        raise refusal("`reversed` of an iterator")
    whole, given = _from_zero(b, value), tuple(value) if type(value) is list else value

    def item(turn: Expr) -> Any:
        return whole.item(op("sub", op("sub", whole.stop, turn, exact=True), 1, exact=True))

    return Items(whole.start, whole.stop, item, reversed, (given,), False)
