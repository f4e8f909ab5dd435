"""Indexing arrays, making them, and going through them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..ir.expr import Expr, Var
from ..ir.jit.nodes import Allocate, For, Load, Store
from ..ir.site import here
from ..ir.types import BOOL, INT64, PointerType
from ..runtime.core.nodes import LARGEST_EXTENT
from .arithmetic import int_operator
from .builder import Block, Builder, Draft
from .conversions import element, index
from .expressions import constant, known, op, pick, same
from .slices import selected
from .values import (
    TYPES,
    Array,
    Items,
    Method,
    as_number,
    compact_strides,
    described,
    is_constant,
    is_numeric,
    number,
    refusal,
)

Overlap = Callable[[Array, Array], bool]
"""Whether two whole arrays may share memory."""


def as_int(expr: Expr) -> Any:
    return number(int, expr) if known(expr) is None else known(expr)


def _size(array: Array) -> Expr:
    size = constant(1)
    for extent in array.shape:
        size = op("mul", size, extent, exact=True)
    return size


def _part(array: Array, positions: list[Expr]) -> Array:
    """The view at indices that are known to be in range."""
    origin, count = array.origin, len(positions)
    for position, stride in zip(positions, array.strides, strict=False):
        origin = op("add", origin, op("mul", position, stride, exact=True), exact=True)
    shape, strides, base = array.shape[count:], array.strides[count:], array.base or array
    return Array(array.memory, shape, strides, origin, array.contiguous, None, base)


def _indexed(b: Builder, array: Array, key: Any) -> Array:
    keys = key if type(key) is tuple else (key,)
    given: list[Any] = [k if type(k) is slice else b.let(index(b, k), "index") for k in keys]
    if len(keys) > len(array.shape):
        raise refusal(f"giving {len(keys)} indices to an array of rank {len(array.shape)}")
    while given and type(given[-1]) is slice and _takes_all(given[-1]):
        given.pop()
    positions, shape, strides = [], [], []
    for axis, (value, extent) in enumerate(zip(given, array.shape, strict=False)):
        if type(value) is slice:
            start, count, step = selected(b, value, extent)
            positions.append(start)
            shape.append(count)
            # This wraps only if the step is so long that there is no second element.
            strides.append(b.let(op("mul", array.strides[axis], step), "stride"))
            continue
        position = b.let(pick(op("lt", value, 0), op("add", value, extent), value), "index")
        message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
        b.check(op("le", 0, position), "IndexError", message, value, extent)
        b.check(op("lt", position, extent), "IndexError", message, value, extent)
        positions.append(position)
    part = _part(array, positions)
    if shape:
        part.shape, part.strides = (*shape, *part.shape), (*strides, *part.strides)
        part.contiguous = False
    return part


def _takes_all(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _read(b: Builder, part: Array) -> Any:
    if part.shape:
        part.origin = b.let(part.origin, "row")
        return part
    return number(part.kind, b.let(Load(part.memory, part.origin, TYPES[part.kind])))


def load(b: Builder, array: Array, key: Any) -> Any:
    return _read(b, _indexed(b, array, key))


def store(b: Builder, array: Array, key: Any, value: Any, overlap: Overlap) -> None:
    part = _indexed(b, array, key)
    if not part.shape:
        b.emit(Store(part.memory, part.origin, element(b, value, TYPES[part.kind])))
        return
    part.origin = b.let(part.origin, "row")
    if isinstance(value, Array):
        _assign(b, part, value, overlap)
    elif is_numeric(value):
        filled(b, part, value)
    else:
        raise refusal(f"assignment of {described(value)} to a part of an array")


def _assign(b: Builder, target: Array, source: Array, overlap: Overlap) -> None:
    """As by `target[...] = source`, which broadcasts, and allows for overlap."""
    if source.kind is not target.kind or not 0 < len(source.shape) <= len(target.shape):
        raise refusal("assignment of an array of another dtype or a higher rank")
    extents = target.shape[-len(source.shape) :]
    for given, wanted in zip(source.shape, extents, strict=True):
        fits = op("or", op("eq", given, wanted), op("eq", given, 1))
        message = "could not broadcast an axis of size {} into one of size {}"
        b.check(fits, "ValueError", message, given, wanted)
    pairs = list(product(source.roots(), target.roots()))
    is_shared = any(x is not y and overlap(x, y) for x, y in pairs)
    if is_shared or any(x is y for x, y in pairs):
        steps = source.strides[-1], target.strides[-1]
        is_vector, in_step = len(target.shape) == 1, same(*steps)
        if is_vector and in_step and not is_shared:
            _shift(b, target, _broadcast(b, source, target))
            return
        is_opposed = (known(steps[0]) or 0) * (known(steps[1]) or 0) < 0
        if is_vector and not (in_step or is_opposed):  # NumPy may read what it has just written.
            raise refusal("assignment between vectors that may overlap and differ in stride")
        source = _copy(b, source)
    _transfer(b, target, _broadcast(b, source, target))


def _broadcast(b: Builder, source: Array, target: Array) -> Array:
    extra = len(target.shape) - len(source.shape)
    strides = [constant(0)] * extra
    for given, wanted, step in zip(source.shape, target.shape[extra:], source.strides, strict=True):
        repeated = constant(False, BOOL) if same(given, wanted) else op("eq", given, 1)
        strides.append(b.let(pick(repeated, 0, step), "stride"))
    return Array(source.memory, target.shape, tuple(strides), source.origin)


def _shift(b: Builder, target: Array, source: Array) -> None:
    """Copy between vectors of one stride, from the end at which nothing unread is overwritten."""
    (count,), (stride,) = target.shape, target.strides

    def backward(array: Array) -> Array:
        last = b.let(_part(array, [op("sub", count, 1, exact=True)]).origin, "last")
        return Array(array.memory, (count,), (op("sub", 0, array.strides[0]),), last)

    ahead = op("xor", op("lt", source.origin, target.origin), op("lt", stride, 0))
    b.either(
        op("and", ahead, op("lt", 1, count)),
        lambda: _transfer(b, backward(target), backward(source)),
        lambda: _transfer(b, target, source),
    )


def attribute(b: Builder, array: Array, name: str) -> Any:
    match name:
        case "shape":
            return tuple(map(as_int, array.shape))
        case "ndim":
            return len(array.shape)
        case "size":
            return as_int(_size(array))
        case "dtype":
            return np.dtype(array.kind)
        case "itemsize":
            return np.dtype(array.kind).itemsize
        case "T":
            shape, strides = array.shape[::-1], array.strides[::-1]
            return Array(
                array.memory, shape, strides, array.origin, False, None, array.base or array
            )
        case "copy":
            return Method(partial(_copy, b, array))
    raise refusal(f"`.{name}` of an array")


def new(b: Builder, shape: Any, dtype: Any = None, zeroed: bool = False) -> Array:
    if not is_constant(dtype) or np.dtype(dtype).type not in TYPES or not np.dtype(dtype).isnative:
        raise refusal("an array of this dtype")
    ty = TYPES[np.dtype(dtype).type]
    given = shape if type(shape) in (tuple, list) else (shape,)
    extents = tuple(b.let(index(b, extent, "an extent"), "extent") for extent in given)
    if len(extents) > 32:
        raise refusal("an array of so many dimensions")
    for extent in extents:
        b.check(op("le", 0, extent), "ValueError", "negative dimensions are not allowed")
    size = constant(ty.bits // 8)
    for extent in extents:
        factor = pick(op("lt", extent, 1), 1, extent)
        b.check(op("mul_fits", size, factor), "ValueError", "array is too big")
        size = b.let(op("mul", size, factor, exact=True), "size")
    array = Array(Var("", PointerType(ty)), extents, compact_strides(extents), constant(0))
    b.arrays = array.serial = b.arrays + 1
    room = op("le", _size(array), LARGEST_EXTENT)
    b.check(room, "MemoryError", "Unable to allocate {} bytes", size)
    b.emit(Allocate(extents, zeroed, array.memory))
    return array


def like(b: Builder, model: Any, dtype: Any = None, zeroed: bool = False) -> Array:
    if not isinstance(model, Array) or not (model.contiguous or len(model.shape) == 1):
        raise refusal("a new array like something that is not a C-contiguous array")
    return new(b, tuple(map(as_int, model.shape)), model.kind if dtype is None else dtype, zeroed)


def _each(b: Builder, count: Expr, turn: Callable[[Expr], None]) -> None:
    position = Var("k", INT64)
    with b.inside(body := Block()):
        turn(position)
    b.emit(Draft(For, (constant(0), count, position), (body,), here()))


def filled(b: Builder, array: Array, value: Any) -> Array:
    ty = TYPES[array.kind]
    if ty.is_integer and not as_number(value).parts.keys() <= {array.kind, int, bool, np.bool_}:
        # Filling casts these by other rules than a store does.
        raise refusal(f"filling an array of {ty} with {described(value)}")
    item = b.let(element(b, value, ty))
    if array.contiguous:
        flat = Array(array.memory, (_size(array),), (constant(1),), array.origin)
        _set_each(b, flat, lambda positions: item)
    else:
        _set_each(b, array, lambda positions: item)
    return array


def _set_each(
    b: Builder, array: Array, value: Callable[[list[Expr]], Expr], *positions: Expr
) -> None:
    if len(positions) < len(array.shape):
        _each(b, array.shape[len(positions)], partial(_set_each, b, array, value, *positions))
    else:
        b.emit(Store(array.memory, _part(array, [*positions]).origin, value([*positions])))


def _transfer(b: Builder, target: Array, source: Array) -> None:
    def value(positions: list[Expr]) -> Expr:
        return b.let(Load(source.memory, _part(source, positions).origin, TYPES[source.kind]))

    _set_each(b, target, value)


def _copy(b: Builder, array: Array) -> Array:
    copy = new(b, tuple(map(as_int, array.shape)), array.kind)
    _transfer(b, copy, array)
    return copy


def range_(b: Builder, *args: Any) -> Items:
    if not 1 <= len(args) <= 3:
        raise refusal(f"`range` with {len(args)} arguments")
    bounds = [b.let(index(b, arg, "a bound"), "bound") for arg in args]
    start, stop, step = [*[constant(0)] * (len(args) == 1), *bounds, constant(1)][:3]
    if known(step) == 1:
        return Items(start, stop, partial(number, int))
    b.check(op("ne", step, 0), "ValueError", "range() arg 3 must not be zero")
    distance = int_operator("-", b, stop, start)
    short = int_operator("-", b, distance, pick(op("lt", 0, step), constant(1), -1))
    if known(step) == -1:
        count = int_operator("-", b, constant(0), distance)
    else:
        count = int_operator("+", b, int_operator("//", b, short, step), constant(1))

    def item(turn: Expr) -> Any:
        return number(int, op("add", start, op("mul", turn, step, exact=True), exact=True))

    return Items(constant(0), b.let(count, "count"), item)


def items(b: Builder, value: Any) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, Array) and value.shape:
        return Items(constant(0), value.shape[0], lambda turn: _read(b, _part(value, [turn])))
    if type(value) in (tuple, list) and value:
        return Items(constant(0), constant(len(value)), partial(member, b, value))
    raise refusal(f"a loop over {described(value)}")


def member(b: Builder, members: Any, position: Expr) -> Any:
    """`members[position]`, for a position that is in range."""
    arms: list[Any] = [(op("eq", position, k), lambda x=x: x) for k, x in enumerate(members[:-1])]
    return b.fork([*arms, (None, lambda: members[-1])])


def _from_zero(b: Builder, value: Any) -> Items:
    whole = items(b, value)
    count = b.let(int_operator("-", b, whole.stop, whole.start), "count")
    return Items(
        constant(0), count, lambda turn: whole.item(op("add", whole.start, turn, exact=True))
    )


def enumerate_(b: Builder, iterable: Any, start: Any = 0) -> Items:
    whole, first = _from_zero(b, iterable), index(b, start, "a bound")

    def item(turn: Expr) -> Any:
        return number(int, int_operator("+", b, first, turn)), whole.item(turn)

    return Items(whole.start, whole.stop, item, reversible=False)


def zip_(b: Builder, first: Any, *others: Any) -> Items:
    parts = [_from_zero(b, value) for value in (first, *others)]
    count = parts[0].stop
    for part in parts[1:]:
        count = b.let(op("min", count, part.stop), "count")
    return Items(constant(0), count, lambda k: tuple(p.item(k) for p in parts), reversible=False)


def reversed_(b: Builder, value: Any, /) -> Items:
    if not items(b, value).reversible:
        raise refusal("`reversed` of an iterator")
    whole = _from_zero(b, value)

    def item(turn: Expr) -> Any:
        return whole.item(op("sub", op("sub", whole.stop, turn, exact=True), 1, exact=True))

    return Items(whole.start, whole.stop, item, reversible=False)
