"""NumPy's functions that make an array from a shape, from a model or from other arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime.core.nodes import Expr
from .. import iterators
from ..builder import Builder
from ..conversions import index, only
from ..expressions import constant, equal, op
from ..values import Array, Formula, Shaped, as_int, as_number, is_complex, is_row_major, refusal
from . import ufuncs
from .formulas import as_kind, fill, formula, positions, rely_on_order, zero_of
from .memory import allocate
from .selection import stored
from .views import axis_of, extents_of, kind_of_dtype, offset_of, with_axes


def new(
    value: object,
    b: Builder,
    shape: object,
    dtype: object = None,
    order: Sequence[int] | None = None,
) -> Array:
    """`value` is None to leave the elements as they come."""
    zeroed = type(value) is int and value == 0 and order is None
    array = allocate(b, kind_of_dtype(dtype), extents_of(b, shape), order, zeroed)
    if not array.shape:
        raise refusal("a new array with no axes")
    if value is None or zeroed:
        return array
    return fill(b, array, stored(b, array.kind, value, fills=True))


def full(b: Builder, shape: object, fill_value: object, dtype: object = None) -> Array:
    kind, *others = ufuncs.kinds_of(fill_value)
    if dtype is None and others:
        raise refusal("`np.full` of a number that may have several types")
    return new(fill_value, b, shape, kind if dtype is None else dtype)


def like(value: object, b: Builder, model: Shaped, dtype: object = None) -> Array:
    rely_on_order(b, model := b.solid(model))
    shape, order = tuple(map(as_int, model.shape)), None if is_row_major(model) else model.order
    return new(value, b, shape, model.kind if dtype is None else dtype, order)


def full_like(b: Builder, a: Shaped, fill_value: object, dtype: object = None) -> Array:
    ufuncs.kinds_of(fill_value)
    return like(fill_value, b, a, dtype)


def astype(b: Builder, a: Shaped, dtype: object) -> Shaped:
    """A copy whose axes lie in the same order."""
    if not a.shape:
        raise refusal("a new array with no axes")
    kind = kind_of_dtype(dtype)
    return formula(b, kind, lambda b, x: x, [a]) if kind is a.kind else as_kind(b, a, kind)


def arange(b: Builder, *bounds: object, dtype: object = None) -> Shaped:
    if any(is_complex(x) or as_number(x).parts.keys() - {int, np.int64} for x in bounds):
        raise refusal("`np.arange` of anything but integers")
    items = iterators.range_(b, *bounds)
    count = b.let(op("max", iterators.count_of(b, items), 0), "count")
    first = b.let(only(items.item(items.start)))
    for bound in (index(b, x) for x in bounds):  # NumPy finds the count by dividing floats.
        b.check(
            op("lt", op("max", bound, op("sub", -1, bound)), 1 << 24), "a float holds the bound"
        )
    step = b.let(index(b, bounds[2])) if len(bounds) > 2 else constant(1)
    result = formula(b, np.int64, lambda b, x: x, [positions([count], [step], first)])
    kind = np.int64 if dtype is None else kind_of_dtype(dtype)
    if kind not in (np.int64, np.int32, np.float64):
        raise refusal("`np.arange` of this dtype")
    return as_kind(b, result, kind)


def _diagonals(b: Builder, shape: Sequence[Expr], test: str, k: object) -> Formula:
    """Whether each element's diagonal is `test` to the one `k` above the main one."""
    given = b.let(index(b, k, "a bound"))
    numbers = positions(shape, [constant(-1), constant(1)], constant(0))
    if test == "ge":
        return formula(b, np.bool_, lambda b, x: op("le", given, x), [numbers])
    return formula(b, np.bool_, lambda b, x: op(test, x, given), [numbers])


def eye(b: Builder, N: object, M: object = None, k: object = 0, dtype: object = None) -> Array:
    result = new(None, b, (N, N if M is None else M), dtype)
    return fill(b, result, as_kind(b, _diagonals(b, result.shape, "eq", k), result.kind))


def triangle(test: str, b: Builder, m: Shaped, k: object = 0) -> Formula:
    if len(m.shape) != 2:
        raise refusal("a triangle of anything but a matrix")
    m = b.solid(m) if isinstance(m, Formula) and m.signals else m
    operands = [_diagonals(b, m.shape, test, k), m, zero_of(b, m.kind)]
    return formula(b, m.kind, ufuncs.chosen, operands)


def concatenate(b: Builder, arrays: object, axis: object = 0) -> Array:
    parts = _parts(b, arrays)
    first, axis = parts[0], axis_of(axis, len(parts[0].shape))
    rely_on_order(b, *parts)
    if any(len(x.shape) != len(first.shape) or not is_row_major(x) for x in parts):
        raise refusal("joining arrays that differ in rank, or are not in C order,")
    starts = [constant(0)]
    for part in parts:
        starts.append(b.let(op("add", starts[-1], part.shape[axis]), "start"))
        for k in set(range(len(first.shape))) - {axis}:
            b.check(equal(part.shape[k], first.shape[k]), "the shapes agree")
    shape = [starts[-1] if k == axis else extent for k, extent in enumerate(first.shape)]
    result = allocate(b, np.result_type(*(part.kind for part in parts)).type, shape)
    for part, start in zip(parts, starts, strict=False):
        origin = offset_of(result.origin, [start], [result.strides[axis]])
        fill(b, replace(result, shape=part.shape, origin=origin), as_kind(b, part, result.kind))
    return result


def _parts(b: Builder, arrays: Any) -> list[Array]:
    if type(arrays) not in (tuple, list) or not arrays:
        raise TypeError
    parts = b.solid([*arrays])
    if not all(isinstance(part, Array) and part.shape for part in parts):
        raise TypeError
    return parts  # type: ignore[no-any-return]


def expanded(b: Builder, a: Shaped, axis: object) -> Array:
    axes: list[int | None] = [*range(len(a.shape))]
    axes.insert(axis_of(axis, len(axes) + 1), None)
    return with_axes(b.solid(a), axes)


def stack(b: Builder, arrays: object, axis: object = 0) -> Array:
    return concatenate(b, [expanded(b, part, axis) for part in _parts(b, arrays)], axis)


def hstack(b: Builder, tup: object) -> Array:
    parts = _parts(b, tup)
    return concatenate(b, parts, int(len(parts[0].shape) > 1))


def stack_matrices(axis: int, b: Builder, tup: object) -> Array:
    """`np.vstack` for axis 0, and `np.column_stack` for axis 1."""
    parts = [expanded(b, x, axis) if len(x.shape) == 1 else x for x in _parts(b, tup)]
    return concatenate(b, parts, axis)
