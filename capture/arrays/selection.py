"""`array[key]` and `array[key] = value`, where the key may be a mask or an array of indices."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ...ir.types import INT64
from ...runtime.core.nodes import Expr
from .. import complexes
from ..builder import Builder
from ..conversions import element, only
from ..expressions import cast, constant, equal, known, op, same
from ..values import (
    COMPLEX_PARTS,
    STORED,
    Array,
    Shaped,
    as_number,
    described,
    is_complex,
    is_numeric,
    is_row_major,
    refusal,
    row_major,
)
from .formulas import as_kind, assign, elements, fill, rely_on_order
from .memory import allocate, require_apart
from .reductions import total
from .views import Element, indexed, offset_of, position_in, read, value_of, view, write


def load(b: Builder, array: Array, key: object) -> Any:
    if not isinstance(key, Shaped):
        return value_of(b, indexed(b, array, key))
    key = b.solid(key)
    if key.kind is not np.bool_:
        return _gathered(b, array, key)
    result = allocate(b, array.kind, [_count(b, array, key)])
    with _masked(b, array, key, result.shape[0]) as (offset, place):
        write(b, result, place, read(b, array, offset))
    return result


def _count(b: Builder, array: Array, mask: Array) -> Expr:
    _require_mask(b, array, mask)
    return b.let(only(total(b, mask)), "count")


def _require_mask(b: Builder, array: Array, mask: Array) -> None:
    if len(mask.shape) != len(array.shape) or not mask.shape:
        raise refusal("a mask of another rank")
    for pair in zip(array.shape, mask.shape, strict=True):
        b.check(equal(*pair), "the shapes agree")


@contextmanager
def _masked(b: Builder, array: Array, mask: Array, count: Expr) -> Iterator[tuple[Expr, Expr]]:
    """For the first `count` elements that `mask` picks: the offset, and how many came before."""
    place = b.variable("place", constant(0))
    frame = replace(mask, order=row_major(len(mask.shape)))
    with (
        elements(b, mask, frame, array) as (is_picked, (offset,)),
        b.when(is_picked),
        b.when(op("lt", place, count)),  # Another thread may have changed the mask since.
    ):
        yield offset, place
        b.assign(place, op("add", place, 1, exact=True))


def _gathered(b: Builder, array: Array, indices: Array) -> Array:
    ty = STORED[indices.kind]
    if not ty.is_integer or indices.kind is np.uint64 or not (indices.shape and array.shape):
        raise refusal("indexing by an array that holds neither bools nor signed integers")
    rely_on_order(b, indices, array)
    if not (is_row_major(indices) and is_row_major(array)):
        raise refusal("indexing by an array, where one of the two is not in C order,")
    result, rank = allocate(b, array.kind, [*indices.shape, *array.shape[1:]]), len(indices.shape)
    places = view(result, indices.shape, result.strides[:rank], indices.order)
    with elements(b, indices, indices, places) as (given, (place,)):
        position = position_in(b, b.let(cast(given, INT64)), array.shape[0])
        origin = offset_of(array.origin, [position], array.strides)
        shape, order = array.shape[1:], row_major(len(array.shape) - 1)
        target = view(result, shape, result.strides[rank:], order, origin=place)
        fill(b, target, view(array, shape, array.strides[1:], order, origin=origin))
    return result


def stored(b: Builder, kind: type, value: object, fills: bool) -> Element:
    """A number as assignment converts it, for one element or, if it `fills`, for many."""
    if kind in COMPLEX_PARTS:
        return complexes.converted(b, value, kind)
    ty = STORED[kind]
    if is_complex(value) or (fills and not is_numeric(value)):
        raise refusal(f"assignment of {described(value)} to a part of an array of {ty}")
    if fills and ty.is_integer and not as_number(value).parts.keys() <= {kind, int, bool, np.bool_}:
        raise refusal(f"filling an array of {ty} with {described(value)}")  # It has other rules.
    return b.let(element(b, value, ty))


def store(b: Builder, array: Array, key: object, value: object) -> None:
    if isinstance(key, Shaped):
        _store_masked(b, array, b.solid(key), value)
        return
    target = indexed(b, array, key)
    if not target.shape:
        item = stored(b, array.kind, value, fills=False)
        b.host.require_writable(array)
        b.effect()
        write(b, target, target.origin, item)
    elif isinstance(value, Shaped):
        _refuse_tangle(b, target, value)
        assign(b, value_of(b, target), as_kind(b, value, array.kind))
    else:
        assign(b, value_of(b, target), stored(b, array.kind, value, fills=True))


def _refuse_tangle(b: Builder, target: Array, source: Shaped) -> None:
    """Between two vectors, NumPy may read what it has just written."""
    if isinstance(source, Array) and len(target.shape) == len(source.shape) == 1:
        steps = source.strides[0], target.strides[0]
        is_opposed = (known(steps[0]) or 0) * (known(steps[1]) or 0) < 0
        is_in_step = same(*steps) and source.kind is target.kind
        if not (is_in_step or is_opposed) and b.host.overlap(source, target):
            require_apart(b, source, target)


def _store_masked(b: Builder, array: Array, mask: Array, value: object) -> None:
    if mask.kind is not np.bool_:
        raise refusal("assignment through an array of indices")
    b.host.require_writable(array)
    if isinstance(value, Shaped):
        if len(value.shape) != 1:
            raise refusal("assignment of anything but a vector through a mask")
        value = b.solid(as_kind(b, value, array.kind))
        count = _count(b, array, mask)
        b.check(equal(count, value.shape[0]), "the shapes agree")
    else:
        _require_mask(b, array, mask)
        value, count = stored(b, array.kind, value, fills=True), constant((1 << 63) - 1)
    if any(isinstance(x, Array) and b.host.overlap(x, array) for x in (mask, value)):
        raise refusal("assignment through a mask, with an operand that may overlap the array,")
    b.effect()
    with _masked(b, array, mask, count) as (offset, place):
        if isinstance(value, Array):
            value = read(b, value, offset_of(value.origin, [place], value.strides))
        write(b, array, offset, value)
