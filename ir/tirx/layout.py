"""Strided layouts, which is what views of a buffer need. Layouts over threads are not supported."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..algebra.simplify import is_alike, provably_equal, simplify
from ..display.diagnostics import error
from ..expr import Expr, IntImm
from ..node import Node, node
from ..numbers.arith import add, floordiv, floormod, multiply
from ..types import INT32
from .nodes import DEFAULT_LAYOUT, Buffer

Steps = list[tuple[Expr, Expr]]
"""`(extent, stride)` pairs, outermost first."""


@node("tirx.TileLayout")
class TileLayout(Node):
    """An element's row-major position is split into digits by `extents`, each with its stride."""

    extents: tuple[Expr, ...]
    strides: tuple[Expr, ...]


@node("tirx.ComposeLayout")
class ComposeLayout(Node):
    """`tile_layout`, with the bits of each offset swizzled to spread accesses over memory banks."""

    per_element: int
    swizzle_len: int
    atom_len: int
    tile_layout: TileLayout
    swizzle_inner: bool = True


def product(factors: Sequence[Expr]) -> Expr:
    return reduce(multiply, factors) if factors else IntImm(1, INT32)


def storage_size(buffer: Buffer) -> Expr:
    return multiply(buffer.strides[0], buffer.shape[0]) if buffer.strides else product(buffer.shape)


def row_major(shape: Sequence[Expr]) -> Steps:
    steps: Steps = []
    for extent in reversed(shape):
        steps.append((extent, multiply(*steps[-1][::-1]) if steps else IntImm(1, shape[0].ty)))
    return steps[::-1]


def steps_of(layout: Any, shape: Sequence[Expr]) -> Steps:
    if isinstance(layout, TileLayout):
        return list(zip(layout.extents, layout.strides, strict=True))
    if isinstance(layout, ComposeLayout):
        raise error("not-implemented", "irloom does not support views with a swizzled layout")
    return row_major(shape)


def layout_of(steps: Steps, shape: Sequence[Expr]) -> Any:
    """The layout with these steps, as a buffer of this shape holds it."""
    usual = row_major(shape)
    pairs = zip(sum(steps, ()), sum(usual, ()), strict=False)
    if len(steps) == len(usual) and all(is_alike(a, b) for a, b in pairs):
        return DEFAULT_LAYOUT
    return TileLayout(tuple(step[0] for step in steps), tuple(step[1] for step in steps))


def is_compact(steps: Steps, unit: Any = 1) -> bool:
    """Whether the elements lie in row-major order, `unit` apart."""
    for extent, stride in reversed(steps):
        if not (provably_equal(extent, 1) or provably_equal(stride, unit)):
            return False
        unit = multiply(unit, extent)
    return True


def offset(steps: Steps, position: Expr) -> Expr:
    """Where the element at a row-major `position` lies."""
    total: Expr = IntImm(0, position.ty)
    for extent, stride in steps[:0:-1]:
        total = add(multiply(floormod(position, extent), stride), total)
        position = floordiv(position, extent)
    return add(multiply(position, steps[0][1]), total) if steps else total


def by_dimension(steps: Steps, shape: Sequence[Expr]) -> list[Steps]:
    """The steps, split so that each dimension of `shape` has some of its own."""
    groups: list[Steps] = []
    pending = steps[::-1]
    for size in shape:
        group: Steps = []
        while pending and not (group and provably_equal(size, 1)):
            extent, stride = pending.pop()
            if divides(extent, size):
                size = simplify(floordiv(size, extent))
                group.append((extent, stride))
            elif divides(size, extent):
                rest = simplify(floordiv(extent, size))
                group.append((size, multiply(stride, rest)))
                pending.append((rest, stride))
                size = IntImm(1, INT32)
            else:
                break
        if not provably_equal(size, 1):
            if is_compact(steps):
                return [[step] for step in row_major(shape)]
            raise error("bad-view", "this view's dimensions cut across the strides of its buffer")
        groups.append(group or [(size, size)])
    return groups


def divides(divisor: Expr, value: Expr) -> bool:
    return not provably_equal(divisor, 0) and provably_equal(floormod(value, divisor), 0)
