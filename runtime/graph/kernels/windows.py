"""Pooling and depthwise convolution, in any layout whose spatial axes are together and in order.

An image is seen as `(planes, *spatial, lanes)`: NCHW has one lane, and NHWC one for each channel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ....ir.expr import Call
from ....ir.relax.ops.layouts import SPATIAL, image_layout, layout_of, reach
from .writer import ONE, ZERO, Buffer, Recipe, Shape, Term, Writer, offset, product, shapes_of

_MOST_UNROLLED = 64


class _Window(NamedTuple):
    first: int
    """The position of the first spatial axis."""
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]

    def split(self, image: Buffer) -> tuple[Term, Sequence[Term], Term]:
        """The number of planes, the spatial extents and the number of lanes."""
        first, end, shape = self.first, self.first + len(self.sizes), image.shape
        return product(shape[:first]), shape[first:end], product(shape[end:])


class _Planes:
    """Reads the windows of one plane after another, from a padded copy if they reach outside."""

    def __init__(
        self, writer: Writer, window: _Window, x: Buffer, result: Buffer, fill: float
    ) -> None:
        self.writer, self.window, self.x = writer, window, x
        self.count, self.extents, self.lanes = window.split(x)
        self.positions = window.split(result)[1]
        steps = zip(self.positions, window.strides, window.sizes, window.dilation, strict=True)
        self.covered = [(n - 1) * stride + reach(size, gap) for n, stride, size, gap in steps]
        spare = [(a - b).constant for a, b in zip(self.extents, self.covered, strict=True)]
        self.copy = None
        if any(window.padding[: len(spare)]) or any(n is None or n < 0 for n in spare):
            self.copy = writer.scratch([*self.covered, self.lanes])
            with writer.loops([product(self.copy.shape)]) as (k,):
                self.copy[k] = fill
        self.start = ZERO

    def enter(self, plane: Term) -> None:
        self.start = plane * product([*self.extents, self.lanes])
        if self.copy is None:
            return
        before = self.window.padding[: len(self.extents)]
        bounds = zip(self.extents, self.covered, before, strict=True)
        *rows, width = [size.binary("min", covered - edge) for size, covered, edge in bounds]
        with self.writer.loops([*rows, width * self.lanes]) as (*row, k):
            source = offset([*row, 0, 0], [*self.extents, self.lanes])
            moved = [index + edge for index, edge in zip([*row, ZERO], before, strict=True)]
            self.copy[offset([*moved, 0], self.copy.shape) + k] = self.x[self.start + source + k]

    def fold(
        self,
        position: Sequence[Term],
        lane: Term,
        start: float,
        combine: Callable[[Term, Term, Sequence[Term]], Term],
    ) -> Term:
        """`total = combine(total, element, its place in the window)`, over one window."""
        writer, window = self.writer, self.window
        total = writer.let(writer.zero.like(start))
        kind = "unroll" if math.prod(window.sizes) <= _MOST_UNROLLED else "serial"
        with writer.loops(window.sizes, kind) as tap:
            steps = zip(position, window.strides, tap, window.dilation, strict=True)
            place = [*(index * stride + k * gap for index, stride, k, gap in steps), lane]
            if self.copy is None:
                element = self.x[self.start + offset(place, [*self.extents, self.lanes])]
            else:
                element = self.copy[offset(place, self.copy.shape)]
            writer.update(total, combine(total, element, tap))
        return total


def _write_max_pool(writer: Writer, x: Buffer, result: Buffer, window: _Window) -> None:
    planes = _Planes(writer, window, x, result, -math.inf)
    shape = [*planes.positions, planes.lanes]
    with writer.loops([planes.count]) as (plane,):
        planes.enter(plane)
        with writer.loops(shape) as (*position, lane):
            peak = planes.fold(position, lane, -math.inf, lambda a, b, _: b.extreme("max", a))
            result[offset([plane, *position, lane], [planes.count, *shape])] = peak


def _counts(planes: _Planes, axis: int, with_padding: bool) -> Buffer:
    """For each position on a spatial axis, how many of the window's elements are averaged."""
    writer, window = planes.writer, planes.window
    before, after = window.padding[axis :: len(window.sizes)]
    low, high = before, planes.extents[axis] + before
    if with_padding:
        low, high = 0, high + after
    counts = writer.scratch([planes.positions[axis]])
    with writer.loops(counts.shape) as (position,):
        count = writer.let(ZERO)
        with writer.loops([window.sizes[axis]]) as (tap,):
            place = position * window.strides[axis] + tap * window.dilation[axis]
            writer.update(count, count + (place > low - 1).choose((high > place).choose(ONE, 0), 0))
        # Where nothing is counted, the sum is of padding alone, and so 0.
        counts[position] = count.binary("max", 1).cast(writer.dtype)
    return counts


def _write_avg_pool(
    writer: Writer, x: Buffer, result: Buffer, window: _Window, with_padding: bool
) -> None:
    planes = _Planes(writer, window, x, result, 0)
    shape = [*planes.positions, planes.lanes]
    counts = [_counts(planes, axis, with_padding) for axis in range(len(window.sizes))]
    with writer.loops([planes.count]) as (plane,):
        planes.enter(plane)
        with writer.loops(shape) as (*position, lane):
            total = planes.fold(position, lane, -0.0, lambda a, b, _: a + b)
            count = writer.zero.like(1)
            for along, index in zip(counts, position, strict=True):
                count *= along[index]
            result[offset([plane, *position, lane], [planes.count, *shape])] = total / count


def _write_depthwise(
    writer: Writer, x: Buffer, weight: Buffer, result: Buffer, window: _Window, order: Sequence[int]
) -> None:
    """`order` gives the position among the weight's axes of each of "O", "I" and the spatial."""
    planes = _Planes(writer, window, x, result, 0)
    shape = [*planes.positions, planes.lanes]
    channels = ONE if window.first == 1 else x.shape[1]
    repeats = ONE if window.first == 1 else result.shape[1].binary("div", channels)
    with writer.loops([x.shape[0], channels]) as (image, channel):
        planes.enter(plane := image * channels + channel)
        with writer.loops([repeats, *shape]) as (repeat, *position, lane):

            def weighted(total: Term, element: Term, tap: Sequence[Term]) -> Term:
                indices = [channel * repeats + repeat + lane, ZERO, *tap]
                placed = [indices[order.index(axis)] for axis in range(len(order))]
                return element.apply("fmuladd", weight[offset(placed, weight.shape)], total)

            target = offset([plane, repeat, *position, lane], [planes.count, repeats, *shape])
            result[target] = planes.fold(position, lane, 0, weighted)


def _first_spatial(call: Call, rank: int, shapes: Sequence[Shape] | None) -> int | None:
    """Its position, if the data and the result are in one layout, which these kernels take."""
    text = call.attrs.get("layout") or call.attrs["data_layout"]
    layout = image_layout(text, rank)
    first = layout.outer[2]
    fits = text == call.attrs["out_layout"] and SPATIAL[rank] in text
    fits &= not any(axis >= 2 for axis in layout.inner)
    return first if fits and shapes and len(shapes[0]) == len(shapes[-1]) == layout.rank else None


def _others(shape: Shape, window: _Window) -> Shape:
    return shape[: window.first] + shape[window.first + len(window.sizes) :]


def pool_recipe(call: Any) -> Recipe | None:
    attrs, shapes = call.attrs, shapes_of(call.args, call)
    rank = int(call.op.name[-2])
    if (first := _first_spatial(call, rank, shapes)) is None or shapes is None:
        return None
    if "pool_size" in attrs:
        parts = [attrs[name] for name in ("pool_size", "strides", "dilation", "padding")]
    else:  # An adaptive pool whose cells are all alike is an ordinary one.
        pairs: Any = list(zip(*(shape[first : first + rank] for shape in shapes), strict=True))
        if not all(
            type(n) is type(cells) is int and n and cells and not n % cells for n, cells in pairs
        ):
            return None
        sizes = tuple([n // cells for n, cells in pairs])
        parts = [sizes, sizes, (1,) * rank, (0, 0) * rank]
    window = _Window(first, *parts)
    if min(window.padding) < 0 or _others(shapes[0], window) != _others(shapes[1], window):
        return None
    if "max" in call.op.name:
        return Recipe(_write_max_pool, call.ty.dtype, shapes, (window,))
    details = window, attrs.get("count_include_pad", False)
    return Recipe(_write_avg_pool, call.ty.dtype, shapes, details)


def depthwise_recipe(call: Any) -> Recipe | None:
    attrs, shapes = call.attrs, shapes_of(call.args, call)
    rank, groups = len(attrs["strides"]), attrs["groups"]
    if (first := _first_spatial(call, rank, shapes)) is None or shapes is None:
        return None
    data, weight, result = shapes
    kernel = layout_of(attrs["kernel_layout"], "OI" + SPATIAL[rank])
    is_plain = attrs["data_layout"] in (f"NC{SPATIAL[rank]}", f"N{SPATIAL[rank]}C")
    if not is_plain or len(weight) != rank + 2 or any(type(x) is not int or not x for x in weight):
        return None
    standard: list[Any] = [weight[position] for position in kernel.outer]
    outputs, inputs, *sizes = standard
    window = _Window(first, tuple(sizes), attrs["strides"], attrs["dilation"], attrs["padding"])
    if (
        groups == 1
        or inputs != 1
        or (outputs != groups if first == 1 else outputs % groups)
        or min(window.padding) < 0
        or (_others(data, window), _others(result, window))
        != ((data[0], groups), (data[0], outputs))
    ):
        return None
    return Recipe(_write_depthwise, call.ty.dtype, shapes, (window, tuple(kernel.outer)))
