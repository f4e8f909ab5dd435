"""The methods of a buffer that declare another buffer over the same storage."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..algebra.simplify import provably_different, provably_equal
from ..display.diagnostics import DiagnosticError, error, plural
from ..expr import Expr, IntImm, describe
from ..numbers.arith import add, floordiv, multiply, subtract
from ..numbers.convert import as_integer
from ..site import current
from ..types import prim_type
from . import layout as layouts
from .layout import Steps, TileLayout, by_dimension, divides, is_compact, product
from .nodes import DEFAULT_LAYOUT, Buffer, BufferType, DeclBuffer


def _bad(message: str) -> DiagnosticError:
    return error("bad-view", message)


def _steps(buffer: Buffer) -> Steps:
    if buffer.strides:
        problem = _bad(f"{describe(buffer)} has strides, which a view of it would not follow")
        raise problem.about(buffer).help("use `T.decl_buffer(shape, data=..., strides=...)`")
    return layouts.steps_of(buffer.ty.layout, buffer.shape)


def _declare(parent: Buffer, shape: Sequence[Expr], steps: Steps, **changes: Any) -> Buffer:
    cursor = current()
    if cursor is None or not hasattr(cursor.builder, "emit"):
        raise _bad("a view can only be made in the body of a `T.prim_func`")
    plain = parent.ty.layout is None and is_compact(steps)
    layout = None if plain else layouts.layout_of(steps, shape)
    view = Buffer("", parent.ty.replace(shape=tuple(shape), layout=layout, at=None, **changes))
    cursor.builder.emit(DeclBuffer(parent.data, view))
    return view


def _filled(sizes: Sequence[Any], total: Expr) -> list[Expr]:
    """`sizes` with a -1 replaced by what makes their product `total`."""
    shape = [as_integer(size, "a dimension") for size in sizes]
    free = [axis for axis, size in enumerate(shape) if type(size) is IntImm and size.value < 0]
    if len(free) > 1 or any(int(shape[axis]) != -1 for axis in free):
        raise _bad("a dimension cannot be negative, except for one that is -1")
    for axis in free:
        known = product(shape[:axis] + shape[axis + 1 :])
        if type(total) is type(known) is IntImm and not divides(known, total):
            raise _bad(f"{int(total)} elements cannot be split into groups of {int(known)}")
        shape[axis] = floordiv(total, known)
    return shape


def _view(buffer: Buffer, *shape: Any, layout: Any = None) -> Buffer:
    if len(shape) == 1 and isinstance(shape[0], tuple | list):
        shape = tuple(shape[0])
    elif len(shape) == 1 and not isinstance(shape[0], Expr) and not hasattr(shape[0], "__index__"):
        return _reinterpreted(buffer, shape[0])
    steps = _steps(buffer)
    sizes = _filled(shape, product(buffer.shape))
    if layout is not None:
        if not isinstance(layout, TileLayout) and layout != DEFAULT_LAYOUT:
            raise _bad(f"expected a layout, found {describe(layout)}").about(layout)
        steps = layouts.steps_of(layout, sizes)
    return _declare(buffer, sizes, steps)


def _reinterpreted(buffer: Buffer, dtype: Any) -> Buffer:
    old, new = buffer.ty.dtype, prim_type(dtype)
    steps, start = _steps(buffer), buffer.elem_offset
    small, large = sorted((old.bits, new.bits))
    if not steps or not small or large % small or old.lanes != new.lanes:
        raise _bad(f"{describe(buffer)} cannot be viewed as {new}").about(dtype)
    ratio = as_integer(large // small)
    *outer, last = buffer.shape
    if new.bits <= old.bits:
        if not provably_equal(ratio, 1) and not provably_equal(steps[-1][1], 1):
            raise _bad("only a contiguous last dimension can change its dtype's width")
        steps = [(extent, multiply(stride, ratio)) for extent, stride in steps]
        steps.append((ratio, as_integer(1)))
        last, start = multiply(last, ratio), multiply(start, ratio)
    else:
        *rest, (extent, stride) = steps
        sizes = (extent, start, *(stride for _, stride in rest))
        if not provably_equal(stride, 1) or any(
            type(size) is IntImm and not divides(ratio, size) for size in sizes
        ):
            raise _bad(f"the rows of {describe(buffer)} do not hold a whole number of {new}")
        steps = [(size, floordiv(step, ratio)) for size, step in rest]
        steps.append((floordiv(extent, ratio), as_integer(1)))
        last, start = floordiv(last, ratio), floordiv(start, ratio)
    return _declare(buffer, (*outer, last), steps, dtype=new, elem_offset=start)


def _local(buffer: Buffer, *shape: Any, layout: Any = None) -> Buffer:
    if layout is not None:
        return _view(buffer, *shape or (-1,), layout=layout)
    if not is_compact(_steps(buffer)):
        raise _bad("irloom supports `local` only for a buffer that is stored in row-major order")
    sizes = _filled(shape or (-1,), product(buffer.shape))
    if provably_different(product(sizes), product(buffer.shape)):
        raise _bad(f"this shape does not have as many elements as {describe(buffer)}")
    return _declare(buffer, sizes, layouts.row_major(sizes))


def _flattened(buffer: Buffer) -> Buffer:
    shape = [layouts.storage_size(buffer)]
    return _declare(buffer, shape, layouts.row_major(shape), strides=())


def _permute(buffer: Buffer, *dims: Any) -> Buffer:
    rank = len(buffer.shape)
    if any(type(dim) is not int for dim in dims) or sorted(dims) != list(range(rank)):
        raise _bad(f"`permute` needs each of the numbers from 0 to {rank - 1} once")
    groups = by_dimension(_steps(buffer), buffer.shape)
    steps = [step for dim in dims for step in groups[dim]]
    return _declare(buffer, [buffer.shape[dim] for dim in dims], steps)


def _cut(buffer: Buffer, axis: int, start: Expr, length: Expr | None) -> Buffer:
    """`length` elements of one dimension or, for None, one element without the dimension."""
    shape = list(buffer.shape)
    stop = add(start, 1 if length is None else length)
    for smaller, larger in ((0, start), (start, stop), (stop, shape[axis])):
        if type(gap := subtract(larger, smaller)) is IntImm and gap.value < 0:
            raise error("out-of-range", f"this view is not inside {describe(buffer)}")
    groups = by_dimension(_steps(buffer), shape)
    group = groups[axis]
    if length is None:
        skipped = layouts.offset(group, start)
        del shape[axis], groups[axis]
    else:
        inner = product([extent for extent, _ in group[1:]])
        if not (divides(inner, start) and divides(inner, length)):
            if not is_compact(group, group[-1][1]):
                raise _bad("this slice cuts across the strides of its buffer")
            group, inner = group[-1:], as_integer(1)
        skipped = multiply(floordiv(start, inner), group[0][1])
        shape[axis], groups[axis] = length, [(floordiv(length, inner), group[0][1]), *group[1:]]
    steps = [step for group in groups for step in group]
    return _declare(buffer, shape, steps, elem_offset=add(buffer.elem_offset, skipped))


def _split(buffer: Buffer, axis: int, factors: Sequence[Any]) -> Buffer:
    shape = buffer.shape
    sizes = _filled(factors, shape[axis])
    if provably_different(product(sizes), shape[axis]):
        raise _bad(f"these factors do not multiply to dimension {axis} of {describe(buffer)}")
    return _view(buffer, [*shape[:axis], *sizes, *shape[axis + 1 :]])


class _Sub:
    """What `buffer.sub` gives."""

    __slots__ = ("buffer",)
    exposed = ()

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer

    def __getitem__(self, key: Any) -> Buffer:
        buffer, axis = self.buffer, 0
        indices = key if isinstance(key, tuple) else (key,)
        if len(indices) > len(buffer.shape):
            message = f"{describe(buffer)} has only {plural(len(buffer.shape), 'dimension')}"
            raise error("wrong-rank", message)
        for index in indices:
            if not isinstance(index, slice):
                buffer = _cut(buffer, axis, as_integer(index), None)
                continue
            start = as_integer(0 if index.start is None else index.start)
            if index.step is not None and not provably_equal(as_integer(index.step), 1):
                if index.stop is not None:
                    raise _bad("a slice of a view cannot have both a step and an end")
                buffer = _cut(_split(buffer, axis, (-1, index.step)), axis + 1, start, None)
            elif index.start is not None or index.stop is not None:
                stop = buffer.shape[axis] if index.stop is None else as_integer(index.stop)
                buffer = _cut(buffer, axis, start, subtract(stop, start))
            axis += 1
        return buffer


def _axes(side: str) -> list[list[str]]:
    if not re.fullmatch(r"(?:\s*+(?:\w++|\([\w\s]++\)))*+\s*", side):
        raise _bad('a pattern has names and groups of names, as in "(a b) c -> a (b c)"')
    return [item.strip("()").split() for item in re.findall(r"\w+|\([\w\s]+\)", side)]


def _rearrange(buffer: Buffer, pattern: Any, /, **sizes: Any) -> Buffer:
    if not isinstance(pattern, str) or pattern.count("->") != 1:
        raise _bad('expected a pattern such as "(a b) c -> a (b c)"').about(pattern)
    before, after = map(_axes, pattern.split("->"))
    old, new = ([name for group in side for name in group] for side in (before, after))
    if len(set(old)) < len(old) or sorted(old) != sorted(new) or not sizes.keys() <= set(old):
        raise _bad("each axis must be named once on each side of the pattern").about(pattern)
    if len(before) != len(buffer.shape):
        message = f"{describe(buffer)} has {plural(len(buffer.shape), 'dimension')}"
        raise error("wrong-rank", f"{message}, but the pattern has {len(before)}").about(pattern)
    extents: dict[str, Expr] = {}
    for group, total in zip(before, buffer.shape, strict=True):
        if sum(name not in sizes for name in group) > 1:
            raise _bad(f"give the sizes of all but one of ({' '.join(group)})").about(pattern)
        found = _filled([sizes.get(name, -1) for name in group], total)
        if provably_different(product(found), total):
            raise _bad(f"the sizes of ({' '.join(group)}) do not multiply to its dimension")
        extents.update(zip(group, found, strict=True))
    moved = _permute(_view(buffer, list(extents.values())), *map(old.index, new))
    return _view(moved, [product([extents[name] for name in group]) for group in after])


BufferType.operators.update(
    flattened=_flattened, view=_view, local=_local, permute=_permute, sub=_Sub, rearrange=_rearrange
)
