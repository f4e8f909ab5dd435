"""The steps that layouts are made of: an extent, and a stride along an axis of threads or memory.

An element's row-major position is split into digits by a list of extents, outermost first.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..algebra.simplify import provably_equal, simplify
from ..data import Data
from ..display.diagnostics import error
from ..expr import Expr, IntImm, describe
from ..foreign import adopt
from ..node import Node, data, node
from ..numbers.arith import add, floordiv, floormod, multiply
from ..numbers.convert import as_integer
from ..types import INT32, PrimType

THREAD_AXES = (
    *("bx", "by", "bz", "cbx", "cby", "cbz", "tx"),
    *("warpid", "laneid", "wgid", "tid_in_wg", "wid_in_wg"),
)
MEMORY_AXES = ("m", "P", "F", "Bank", "TCol", "TLane")
"""Plain memory; Trainium's partitions, free axis and banks; tensor memory's columns and lanes."""


class Axis(Data, tag="tirx.Axis"):
    """What a stride moves along. `4 @ axis` is a distance of 4 along it."""

    __slots__ = ("name",)
    exposed = ("name", "is_thread", "is_memory")

    def __init__(self, name: str) -> None:
        self.name = name

    def is_thread(self) -> bool:
        return self.name in THREAD_AXES

    def is_memory(self) -> bool:
        return self.name in MEMORY_AXES

    def __rmatmul__(self, distance: object) -> Distance:
        return Distance({self.name: as_integer(distance, "a stride or an offset")})


MEMORY = Axis("m")


class Distance(Data):
    """A sum such as `2 @ warpid + 3`, by the names of its axes. A bare number is in memory."""

    __slots__ = ("terms",)
    takes_nodes = True

    def __init__(self, terms: dict[str, Expr]) -> None:
        self.terms = terms

    def __add__(self, other: object) -> Any:
        other = adopt(other, fully=True)
        if isinstance(other, Spec):
            return other + self
        terms = dict(self.terms)
        for name, term in as_distance(other).terms.items():
            terms[name] = add(terms[name], term) if name in terms else term
        return Distance(terms)

    __radd__ = __add__


class Spec(Data):
    """A sum of at most one `S[...]`, the "shard"; one `R[...]`, the "replica"; and offsets."""

    __slots__ = ("offset", "steps")
    takes_nodes = True

    def __init__(self, steps: dict[str, Steps], offset: Distance) -> None:
        self.steps, self.offset = steps, offset

    def __add__(self, other: object) -> Spec:
        other = adopt(other, fully=True)
        if not isinstance(other, Spec):
            return Spec(self.steps, self.offset + other)
        if self.steps.keys() & other.steps.keys():  # TVM would drop one of them.
            raise error("bad-argument", "a layout has one `T.S[...]` and one `T.R[...]` at most")
        return Spec(self.steps | other.steps, self.offset + other.offset)

    __radd__ = __add__


def as_distance(value: object) -> Distance:
    value = adopt(value, fully=True)
    return value if isinstance(value, Distance) else MEMORY.__rmatmul__(value)


def as_axis(axis: object) -> Axis:
    if not isinstance(axis, Axis | str):
        raise error("bad-argument", f"expected an axis, found {describe(axis)}").about(axis)
    return axis if isinstance(axis, Axis) else Axis(str(axis))


def _along(distance: object, axis: object) -> Distance:
    if not isinstance(axis, Axis):
        raise error("bad-operand", f"{PrimType.operators.kind} does not support `@`")
    return axis.__rmatmul__(distance)


PrimType.operators["@"] = _along


@node("tirx.Iter")
class Iter(Node):
    """One digit of a position."""

    extent: Expr
    stride: Expr
    axis: Axis = data(default=MEMORY)


Steps = list[Iter]


def product(factors: Sequence[Expr]) -> Expr:
    return reduce(multiply, factors) if factors else IntImm(1, INT32)


def divides(divisor: Expr, value: Expr) -> bool:
    return not provably_equal(divisor, 0) and provably_equal(floormod(value, divisor), 0)


def row_major(shape: Sequence[Expr]) -> Steps:
    steps: Steps = []
    for extent in reversed(shape):
        stride = multiply(steps[-1].stride, steps[-1].extent) if steps else IntImm(1, shape[0].ty)
        steps.append(Iter(extent, stride))
    return steps[::-1]


def is_compact(steps: Steps, unit: object = 1, axis: Axis = MEMORY) -> bool:
    """Whether the elements lie in row-major order, `unit` apart."""
    for step in reversed(steps):
        follows = step.axis == axis and provably_equal(step.stride, unit)
        if not (follows or provably_equal(step.extent, 1)):
            return False
        unit = multiply(unit, step.extent)
    return True


def digits(steps: Steps, position: Expr) -> list[Expr]:
    found = []
    for step in steps[:0:-1]:
        found.append(floormod(position, step.extent))
        position = floordiv(position, step.extent)
    return [position, *found[::-1]] if steps else []


def offset(steps: Steps, position: Expr) -> Expr:
    """Where the element at a row-major `position` lies, if the steps share one axis."""
    total: Expr = IntImm(0, position.ty)
    for digit, step in reversed(list(zip(digits(steps, position), steps, strict=True))):
        total = add(multiply(digit, step.stride), total)
    return total


def by_dimension(steps: Steps, shape: Sequence[Expr]) -> list[Steps]:
    """The steps, split so that each dimension of `shape` has some of its own."""
    groups: list[Steps] = []
    pending = steps[::-1]
    for size in shape:
        group: Steps = []
        if groups and provably_equal(size, 1):
            group.append(groups[-1][-1].replace(extent=IntImm(1, size.ty)))
        while pending and not (group and provably_equal(size, 1)):
            step = pending.pop()
            if divides(step.extent, size):
                if provably_equal(size, 1) or not provably_equal(step.extent, 1):
                    group.append(step)
                size = simplify(floordiv(size, step.extent))
            elif divides(size, step.extent):
                rest = simplify(floordiv(step.extent, size))
                group.append(Iter(size, multiply(step.stride, rest), step.axis))
                pending.append(step.replace(extent=rest))
                size = IntImm(1, INT32)
            else:
                break
        if not provably_equal(size, 1):
            if is_compact(steps):
                return [[step] for step in row_major(shape)]
            raise error("bad-view", "this view's dimensions cut across the strides of its buffer")
        groups.append(group or [Iter(size, size)])
    return groups


def fused(steps: Steps) -> Steps:
    """The same positions in the fewest steps."""
    result: Steps = []
    for step in steps:
        if provably_equal(step.extent, 1):
            continue
        last = result[-1] if result else None
        whole = multiply(step.extent, step.stride)
        if last is not None and last.axis == step.axis and provably_equal(last.stride, whole):
            step = step.replace(extent=multiply(result.pop().extent, step.extent))
        result.append(step)
    return result or [Iter(IntImm(1, INT32), IntImm(1, INT32), step.axis) for step in steps[:1]]
