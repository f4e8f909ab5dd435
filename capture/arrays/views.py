"""Views of an array, which copy nothing, and its single elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...ir.site import here
from ...runtime.core import nodes as core
from ...runtime.core.nodes import Expr
from ...runtime.core.tuning import INDEX
from ..builder import Builder
from ..conversions import index
from ..expressions import constant, equal, known, op, pick
from ..values import (
    COMPLEX_PARTS,
    NUMPY_KINDS,
    STORED,
    Array,
    Complex,
    compact_strides,
    described,
    is_constant,
    number,
    refusal,
    row_major,
    size_of,
)
from .slices import selected

Element = Expr | Complex
MOST_AXES = 32


def view(
    array: Array, shape: Sequence[Expr], strides: Sequence[Expr], order: Sequence[int], **rest: Any
) -> Array:
    rest = {"origin": array.origin, "kind": array.kind, "base": array.whole, **rest}
    return Array(array.memory, shape=(*shape,), strides=(*strides,), order=(*order,), **rest)


def with_axes(array: Array, axes: Sequence[int | None]) -> Array:
    """The view with these axes of `array`, and one of extent 1 for each None."""
    shape = [constant(1) if axis is None else array.shape[axis] for axis in axes]
    strides = [constant(0) if axis is None else array.strides[axis] for axis in axes]
    order = [axes.index(axis) for axis in array.order if axis in axes]
    return view(array, shape, strides, [k for k, axis in enumerate(axes) if axis is None] + order)


def offset_of(origin: Expr, positions: Sequence[Expr], strides: Sequence[Expr]) -> Expr:
    for position, stride in zip(positions, strides, strict=False):
        origin = op("add", origin, op("mul", position, stride, exact=True), exact=True)
    return origin


def read(b: Builder, array: Array, offset: Expr) -> Element:
    if array.kind not in COMPLEX_PARTS:
        return b.let(core.load(array.memory, offset))
    real, imag = (b.let(core.load(array.memory, half)) for half in _halves(offset))
    return Complex(real, imag, array.kind)


def write(b: Builder, array: Array, offset: Expr, value: Element) -> None:
    if isinstance(value, Complex):
        for half, part in zip(_halves(offset), (value.real, value.imag), strict=True):
            b.emit(core.Store(here(), array.memory, half, part))
    else:
        b.emit(core.Store(here(), array.memory, offset, value))


def _halves(offset: Expr) -> tuple[Expr, Expr]:
    first = op("mul", offset, 2, exact=True)
    return first, op("add", first, 1, exact=True)


def as_value(element: Element) -> Any:
    """An element as the NumPy number that it is."""
    return element if isinstance(element, Complex) else number(NUMPY_KINDS[element.ty], element)


def value_of(b: Builder, array: Array) -> Any:
    """`array`, or its one element if it has no axes."""
    if not array.shape:
        return as_value(read(b, array, array.origin))
    array.origin = b.let(array.origin, "origin")
    return array


def row(b: Builder, array: Array, position: Expr) -> Any:
    """`array[position]`, for a position that is in range."""
    rest = with_axes(array, range(1, len(array.shape)))
    rest.origin = offset_of(array.origin, [position], array.strides)
    return value_of(b, rest)


def position_in(b: Builder, given: Expr, extent: Expr) -> Expr:
    """An index, which may count from the end."""
    position = b.let(pick(op("lt", given, 0), op("add", given, extent), given), "index")
    b.check(op("le", 0, position), INDEX)
    b.check(op("lt", position, extent), INDEX)
    return position


def indexed(b: Builder, array: Array, key: object) -> Array:
    """NumPy's basic indexing. An element is given as a view with no axes."""
    keys, rank = list(key) if type(key) is tuple else [key], len(array.shape)
    count, dots = sum(k is not None and k is not ... for k in keys), [k is ... for k in keys]
    if count > rank or sum(dots) > 1 or len(keys) > MOST_AXES:
        raise refusal(f"giving {len(keys)} indices to an array of rank {rank}")
    place = dots.index(True) if any(dots) else len(keys)
    keys[place : place + 1] = [slice(None)] * (rank - count)
    given = [k if k is None or type(k) is slice else b.let(index(b, k), "index") for k in keys]
    axes: list[int | None] = []
    positions, shape, strides = list[Expr](), [*array.shape], [*array.strides]
    for value in given:
        axis = len(positions)
        if value is None:
            axes.append(None)
        elif type(value) is slice:
            start, shape[axis], step = selected(b, value, shape[axis])
            if known(step) != 1:  # This wraps only if there is no second element.
                strides[axis] = b.let(op("mul", strides[axis], step), "stride")
            positions.append(start)
            axes.append(axis)
        else:
            positions.append(position_in(b, value, shape[axis]))
    if any(dots) and not axes:
        raise refusal("a view with no axes")
    origin = offset_of(array.origin, positions, array.strides)
    return with_axes(view(array, shape, strides, array.order, origin=origin), axes)


def axis_of(axis: object, rank: int) -> int:
    """An axis that a call names, counted from the start."""
    if not (type(axis) is int or isinstance(axis, np.integer)):
        raise refusal(f"an axis that is not a constant, but {described(axis)},")
    if not -rank <= axis < rank:
        raise refusal(f"axis {axis} of an array of rank {rank}")
    return int(axis % rank)


def axes_of(axes: Any, rank: int) -> list[int]:
    """All of them for None."""
    given = range(rank) if axes is None else axes if type(axes) in (tuple, list) else [axes]
    found = [axis_of(axis, rank) for axis in given]
    if len(set(found)) < len(found):
        raise refusal("an axis that is given twice")
    return found


def transposed(array: Array, axes: object = None) -> Array:
    rank = len(array.shape)
    order = axes_of(axes, rank)[:: -1 if axes is None else 1]
    if len(order) != rank:
        raise refusal(f"transposing {len(order)} axes of {rank}")
    return with_axes(array, order)


def swapped(array: Array, first: object, second: object) -> Array:
    axes = [*range(len(array.shape))]
    first, second = axis_of(first, len(axes)), axis_of(second, len(axes))
    axes[first], axes[second] = second, first
    return with_axes(array, axes)


def flipped(b: Builder, array: Array, axis: object = None) -> Any:
    axes = axes_of(axis, len(array.shape))
    key = (slice(None, None, -1 if k in axes else None) for k in range(len(array.shape)))
    return value_of(b, indexed(b, array, tuple(key)))


def part_of(array: Array, name: str) -> Array:
    """`.real` or `.imag`."""
    if array.kind not in COMPLEX_PARTS:
        if name == "imag":
            raise refusal("`.imag` of a real array")
        return array
    strides = [op("mul", stride, 2, exact=True) for stride in array.strides]
    origin, kind = _halves(array.origin)[name == "imag"], NUMPY_KINDS[array.memory.ty]
    return view(array, array.shape, strides, array.order, origin=origin, kind=kind)


def extents_of(b: Builder, shape: Any) -> list[Expr]:
    given = shape if type(shape) in (tuple, list) else (shape,)
    if len(given) > MOST_AXES:
        raise refusal("an array of so many dimensions")
    return [b.let(index(b, extent, "an extent"), "extent") for extent in given]


def checked_size(b: Builder, extents: Sequence[Expr]) -> Expr:
    """The product of extents that a program gave, leaving out those that are 0."""
    size = constant(1)
    for extent in extents:
        b.check(op("le", 0, extent), "the extent is not negative")
        factor = op("max", extent, 1)
        b.check(op("mul_fits", size, factor), "the array is not too large")
        size = b.let(op("mul", size, factor, exact=True), "size")
    b.check(op("le", size, core.LARGEST_EXTENT >> 1), "the array is not too large")
    return size


def reshaped(b: Builder, array: Array, shape: object) -> Array:
    extents, size = extents_of(b, shape), b.let(size_of(array.shape), "size")
    free = [axis for axis, extent in enumerate(extents) if known(extent) == -1][:1]
    others = [extent for axis, extent in enumerate(extents) if axis not in free]
    product = checked_size(b, others)
    for axis in free:
        b.check(op("ne", size_of(others), 0), "the extent that is left out can be found")
        extents[axis] = b.let(op("floordiv", size, product), "extent")
    b.check(equal(size_of(extents), size), "the size stays the same")
    order = row_major(len(extents))
    strides = compact_strides(extents, order)
    if not array.contiguous:
        steps = [s for n, s in zip(array.shape, array.strides, strict=True) if known(n) != 1]
        if len(steps) != 1:
            raise refusal("reshaping an array that is not known to be C-contiguous")
        strides = tuple(b.let(op("mul", stride, steps[0]), "stride") for stride in strides)
    if not extents:
        raise refusal("a view with no axes")
    covers = array.contiguous and (array.base is None or array.covers_base)
    return view(array, extents, strides, order, covers_base=covers)


def broadcast(b: Builder, array: Array, shape: Sequence[Expr]) -> Array:
    """`array` with this shape, which it is known to fit."""
    extra = len(shape) - len(array.shape)
    strides = [constant(0)] * extra
    for given, wanted, step in zip(array.shape, shape[extra:], array.strides, strict=True):
        repeats = known(equal(given, wanted)) != 1 and b.host.is_one(given)
        strides.append(constant(0) if repeats else step)
    return replace(array, shape=(*shape,), strides=(*strides,), base=array.whole, source=None)


def kind_of_dtype(dtype: Any) -> type:
    if not is_constant(dtype) or np.dtype(dtype).type not in STORED or not np.dtype(dtype).isnative:
        raise refusal("an array of this dtype")
    return np.dtype(dtype).type  # type: ignore[no-any-return]
