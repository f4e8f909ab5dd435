"""Pooling and depthwise convolution, in any layout whose spatial axes are together and in order.

An image is seen as `(planes, *spatial, lanes)`: NCHW has one lane, and NHWC one for each channel.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

from ....ir.expr import Call
from ....ir.relax.ops.layouts import SPATIAL, image_layout, layout_of, reach
from .rows import write_mean
from .writer import ONE, ZERO, Buffer, Recipe, Shape, Term, Writer, offset, product, shapes_of

_MOST_UNROLLED = 64
_WIDEST = 256


class _Window(NamedTuple):
    first: int
    """The position of the first spatial axis."""
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]

    def is_ordinary(self) -> bool:
        """Whether it is small enough that the size of a kernel's scratch cannot overflow."""
        spans = map(reach, self.sizes, self.dilation)
        return min(self.padding) >= 0 and max(*spans, *self.strides, *self.padding) <= _WIDEST

    def split(self, image: Buffer) -> tuple[Term, Sequence[Term], Term]:
        """The number of planes, the spatial extents and the number of lanes."""
        first, end, shape = self.first, self.first + len(self.sizes), image.shape
        return product(shape[:first]), shape[first:end], product(shape[end:])


class _Sliding:
    """The extents that a kernel works with, as its window slides over an image."""

    def __init__(self, writer: Writer, window: _Window, x: Buffer, result: Buffer) -> None:
        self.writer, self.window, self.x = writer, window, x
        self.planes, self.extents, self.lanes = window.split(x)
        self.positions = window.split(result)[1]
        steps = zip(self.positions, window.strides, window.sizes, window.dilation, strict=True)
        self.reached = [(n - 1) * stride + reach(size, gap) for n, stride, size, gap in steps]
        self.before = window.padding[: len(window.sizes)]
        bounds = zip(self.extents, self.reached, self.before, strict=True)
        self.read = [size.binary("min", reached - edge) for size, reached, edge in bounds]
        """On each spatial axis, how many elements the windows reach that are not padding."""

    def scratch(self, rows: Sequence[Term], fill: float) -> Buffer:
        """Rows as wide as the windows reach, full of padding."""
        buffer = self.writer.scratch([*rows, self.reached[-1], self.lanes])
        with self.writer.loops([product(buffer.shape)]) as (k,):
            buffer[k] = fill
        return buffer

    def start(self, plane: Term, indices: Sequence[Term]) -> Term:
        """The offset of the first element that has these indices on the leading spatial axes."""
        rest = [0] * (len(self.extents) - len(indices) + 1)
        return offset([plane, *indices, *rest], [self.planes, *self.extents, self.lanes])

    def element(self, plane: Term, places: Sequence[Term], after: Term, fill: float) -> Term:
        """The element `after` steps past `places`, or `fill` if `places` is in padding."""
        indices, tests = [], []
        for axis, place in enumerate(places):
            index, spare = place - self.before[axis], self.extents[axis] - self.reached[axis]
            if self.before[axis] or spare.constant is None or spare.constant < 0:
                wanted = self.writer.let(index)
                index = self.writer.let(
                    wanted.binary("min", self.extents[axis] - 1).binary("max", 0)
                )
                tests.append(wanted.binary("eq", index))
            indices.append(index)
        value = self.x[self.start(plane, indices) + after]
        for is_inside in tests:
            value = is_inside.choose(value, fill)
        return self.writer.let(value)

    def place(self, axis: int, position: Term, tap: Term) -> Term:
        """Where a window's element lies on a spatial axis, counting the padding before it."""
        return position * self.window.strides[axis] + tap * self.window.dilation[axis]


def _write_pool(
    writer: Writer, x: Buffer, result: Buffer, window: _Window, with_padding: bool | None
) -> None:
    """A maximum if `with_padding` is None, and otherwise an average.

    Whole rows are combined first, which takes most of the work and has no strides.
    """
    sliding, is_max = _Sliding(writer, window, x, result), with_padding is None
    fill, lanes, last = -math.inf if is_max else 0, sliding.lanes, len(window.sizes) - 1
    rows = sliding.scratch(sliding.positions[:-1], fill)
    counts = [] if is_max else [_counts(sliding, k, bool(with_padding)) for k in range(last + 1)]

    def combine(a: Term, b: Term) -> Term:
        return writer.let(b.extreme("max", a) if is_max else a + b)

    def fold(sizes: Sequence[int], element: Callable[[list[Term]], Term]) -> Term:
        if math.prod(sizes) <= _MOST_UNROLLED:
            taps = itertools.product(*map(range, sizes))
            return reduce(combine, [element([ZERO + n for n in tap]) for tap in taps])
        total = writer.let(writer.zero.like(fill))
        with writer.loops(sizes) as tap:
            writer.update(total, combine(total, element(tap)))
        return total

    def in_column(tap: list[Term]) -> Term:
        places = [sliding.place(n, row[n], tap[n]) for n in range(last)]
        return sliding.element(plane, places, k, fill)

    def in_row(tap: list[Term]) -> Term:
        return rows[offset([*row, sliding.place(last, column, tap[0]), lane], rows.shape)]

    shape = [*sliding.positions, lanes]
    is_tiled = (sliding.positions[-1] * window.strides[-1] - sliding.reached[-1]).constant == 0
    if is_max and is_tiled:  # Each row's windows carry on from the last's: one long loop does all.
        shape = [*[ONE] * last, product(sliding.positions), lanes]
    with writer.loops([sliding.planes]) as (plane,):
        with (
            writer.loops(sliding.positions[:-1]) as row,
            writer.loops([sliding.read[-1] * lanes], "vectorized") as (k,),
        ):
            target = offset([*row, sliding.before[-1], 0], rows.shape) + k
            rows[target] = fold(window.sizes[:-1], in_column)
        with writer.loops(shape) as (*row, column, lane):
            total = fold(window.sizes[-1:], in_row)
            if counts:
                along = [each[index] for each, index in zip(counts, (*row, column), strict=True)]
                total /= reduce(mul, along)
            result[offset([plane, *row, column, lane], [sliding.planes, *shape])] = total


def _counts(sliding: _Sliding, axis: int, with_padding: bool) -> Buffer:
    """For each position on a spatial axis, how many of the window's elements are averaged."""
    writer, window = sliding.writer, sliding.window
    before, after = window.padding[axis :: len(window.sizes)]
    low, high = before, sliding.extents[axis] + before
    if with_padding:
        low, high = 0, high + after
    counts = writer.scratch([sliding.positions[axis]])
    with writer.loops(counts.shape) as (position,):
        count = writer.let(ZERO)
        with writer.loops([window.sizes[axis]]) as (tap,):
            place = sliding.place(axis, position, tap)
            writer.update(count, count + (place > low - 1).choose((high > place).choose(ONE, 0), 0))
        # Where nothing is counted, the sum is of padding alone, and so 0.
        counts[position] = count.binary("max", 1).cast(writer.dtype)
    return counts


def _write_depthwise(
    writer: Writer, x: Buffer, weight: Buffer, result: Buffer, window: _Window, order: Sequence[int]
) -> None:
    """`order` gives the position among the weight's axes of each of "O", "I" and the spatial."""
    sliding = _Sliding(writer, window, x, result)
    # Lanes share a test for padding. Without them, a padded copy of each plane costs less.
    lanes = sliding.lanes
    padded = None if window.first == 1 else sliding.scratch(sliding.reached[:-1], 0)
    channels = ONE if window.first == 1 else x.shape[1]
    repeats = ONE if window.first == 1 else result.shape[1].binary("div", channels)
    kind = "unroll" if math.prod(window.sizes) <= _MOST_UNROLLED else "serial"
    # Neighbouring rows are computed together, since they load much the same elements.
    height, *others = sliding.positions
    fitting = [n for n in (4, 3, 2) if n * math.prod(window.sizes) <= _MOST_UNROLLED]
    band = next((n for n in fitting if others and (height.constant or 1) % n == 0), 1)
    with writer.loops([x.shape[0], channels]) as (image, channel):
        plane = image * channels + channel
        if padded:
            with writer.loops(sliding.read) as source:
                moved = [index + edge for index, edge in zip(source, sliding.before, strict=True)]
                padded[offset([*moved, 0], padded.shape)] = x[sliding.start(plane, source)]
        bands = height.binary("div", band)
        with writer.loops([repeats, bands, *others, lanes]) as (repeat, top, *rest, lane):
            for below in range(band):
                position, total = [top * band + below, *rest], writer.let(writer.zero)
                with writer.loops(window.sizes, kind) as tap:
                    place = [sliding.place(n, position[n], tap[n]) for n in range(len(tap))]
                    indices = [channel * repeats + repeat + lane, ZERO, *tap]
                    stored = [indices[order.index(axis)] for axis in range(len(order))]
                    if padded:
                        element = padded[offset([*place, 0], padded.shape)]
                    else:
                        element = sliding.element(plane, place, lane, 0)
                    factor = weight[offset(stored, weight.shape)]
                    writer.update(total, element.apply("fmuladd", factor, total))
                whole = [sliding.planes, repeats, *sliding.positions, lanes]
                result[offset([plane, repeat, *position, lane], whole)] = total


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
    if _others(shapes[0], window) != _others(shapes[1], window):
        return None
    is_whole = shapes[0][first:] == window.sizes and not any(window.padding)
    if is_whole and "avg" in call.op.name and shapes[1][first:] == window.dilation == (1,) * rank:
        return Recipe(write_mean, call.ty.dtype, shapes, (first,))
    with_padding = None if "max" in call.op.name else attrs.get("count_include_pad", False)
    recipe = Recipe(_write_pool, call.ty.dtype, shapes, (window, with_padding))
    return recipe if window.is_ordinary() else None


def depthwise_recipe(call: Call) -> Recipe | None:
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
        or not window.is_ordinary()
        or (_others(data, window), _others(result, window))
        != ((data[0], groups), (data[0], outputs))
    ):
        return None
    return Recipe(_write_depthwise, call.ty.dtype, shapes, (window, tuple(kernel.outer)))
