"""The methods of a buffer that declare another buffer over the same storage."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ..algebra.simplify import provably_different, provably_equal, simplify
from ..data import Attrs
from ..display.diagnostics import DiagnosticError, error, plural
from ..expr import Expr, IntImm, describe
from ..numbers.arith import add, floordiv, multiply, subtract
from ..numbers.convert import as_integer
from ..site import current
from ..types import PointerType, prim_type
from . import ops
from .layout import ComposeLayout, Layout, as_held, spelled_out, storage_size, tile_layout
from .nodes import DEFAULT_LAYOUT, Buffer, BufferType, DeclBuffer
from .steps import MEMORY, Distance, by_dimension, divides, is_compact, offset, product, row_major

TENSOR_MEMORY = "tmem"
_COLUMN_BITS = 32


def _bad(message: str) -> DiagnosticError:
    return error("bad-view", message)


def _layout(buffer: Buffer) -> Layout:
    if buffer.strides:
        problem = _bad(f"{describe(buffer)} has strides, which a view of it would not follow")
        raise problem.about(buffer).help("use `T.decl_buffer(shape, data=..., strides=...)`")
    return spelled_out(buffer.ty.layout, buffer.shape, buffer.scope())


def _stated_layout(buffer: Buffer) -> Layout | None:
    held = buffer.ty.layout
    return None if held is None else spelled_out(held, buffer.shape, buffer.scope())


def fixed_pointer(ty: BufferType) -> Expr | None:
    """A buffer in tensor memory is declared at its `allocated_addr`, not at another's pointer."""
    if ty.storage_scope != TENSOR_MEMORY or not ty.allocated_addr:
        return None
    return ops.REINTERPRET(ty.allocated_addr[0], ty=PointerType(ty.dtype, TENSOR_MEMORY))


def _declare(
    parent: Buffer, shape: Sequence[Expr], layout: Layout | None, **changes: object
) -> Buffer:
    cursor = current()
    if cursor is None or not hasattr(cursor.builder, "emit"):
        raise _bad("a view can only be made in the body of a `T.prim_func`")
    plain = layout is None or (parent.ty.layout is None and layout.is_trivial())
    held = None if plain else as_held(layout, shape, parent.scope())
    if parent.scope() != TENSOR_MEMORY:  # Elsewhere the parent's pointer says where the view is.
        changes["allocated_addr"] = ()
    view = Buffer("", parent.ty.replace(shape=tuple(shape), layout=held, at=None, **changes))
    pointer = fixed_pointer(view.ty)
    cursor.builder.emit(DeclBuffer(parent.data if pointer is None else pointer, view))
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


def _view(buffer: Buffer, *shape: object, layout: object = None) -> Buffer:
    if len(shape) == 1 and isinstance(shape[0], (tuple, list)):
        shape = tuple(shape[0])
    elif len(shape) == 1 and not isinstance(shape[0], Expr) and not hasattr(shape[0], "__index__"):
        return _reinterpreted(buffer, shape[0])
    own = _layout(buffer) if buffer.ty.layout is not None or buffer.strides else None
    sizes = _filled(shape, product(buffer.shape))
    if layout is None:
        return _declare(buffer, sizes, own)
    if not isinstance(layout, Layout) and layout != DEFAULT_LAYOUT:
        raise _bad(f"expected a layout, found {describe(layout)}").about(layout)
    return _declare(buffer, sizes, spelled_out(layout, sizes))


def _reinterpreted(buffer: Buffer, dtype: object) -> Buffer:
    old, new = buffer.ty.dtype, prim_type(dtype)
    layout, start = _layout(buffer), buffer.elem_offset
    small, large = sorted((old.bits, new.bits))
    if not buffer.shape or not small or large % small or old.lanes != new.lanes:
        raise _bad(f"{describe(buffer)} cannot be viewed as {new}").about(dtype)
    ratio = large // small
    *outer, last = buffer.shape
    if new.bits <= old.bits:
        narrowed = layout.unpack(ratio)
        if ratio > 1 and not provably_equal(layout.tiles.strides[-1], 1):
            raise _bad("only a contiguous last dimension can change its dtype's width")
        layout, last, start = narrowed, multiply(last, ratio), multiply(start, ratio)
    else:
        if any(type(size) is IntImm and size.value % ratio for size in (last, start)):
            raise _bad(f"the rows of {describe(buffer)} do not hold a whole number of {new}")
        layout, last, start = layout.pack(ratio), floordiv(last, ratio), floordiv(start, ratio)
    return _declare(buffer, (*outer, last), layout, dtype=new, elem_offset=start)


def _local(buffer: Buffer, *shape: object, layout: object = None) -> Buffer:
    own = _layout(buffer).storage()
    if layout is not None:
        return _view(buffer, shape or (own.size(),), layout=layout)
    total = product(buffer.shape) if _layout(buffer).is_trivial() else own.reach()
    sizes = _filled(shape or (-1,), total)
    if provably_different(product(sizes), total):
        raise _bad(f"this shape does not have as many elements as {describe(buffer)} stores")
    return _declare(buffer, sizes, tile_layout(row_major(sizes)))


def _flattened(buffer: Buffer) -> Buffer:
    shape = [storage_size(buffer)]
    return _declare(buffer, shape, tile_layout(row_major(shape)), strides=())


def _groups(buffer: Buffer, layout: Layout) -> list[Any]:
    if provably_different(layout.size(), product(buffer.shape)) and not layout.is_trivial():
        raise _bad(f"the layout of {describe(buffer)} does not have as many elements as its shape")
    return by_dimension(layout.tiles.shard, buffer.shape)


def _permute(buffer: Buffer, *dims: Any) -> Buffer:
    rank = len(buffer.shape)
    if any(type(dim) is not int for dim in dims) or sorted(dims) != list(range(rank)):
        raise _bad(f"`permute` needs each of the numbers from 0 to {rank - 1} once")
    layout = _layout(buffer)
    groups = _groups(buffer, layout)
    steps = [step for dim in dims for step in groups[dim]]
    return _declare(buffer, [buffer.shape[dim] for dim in dims], layout.with_steps(steps))


def _cut(buffer: Buffer, axis: int, start: Expr, length: Expr | None) -> Buffer:
    """`length` elements of one dimension or, for None, one element without the dimension."""
    shape = list(buffer.shape)
    stop = add(start, 1 if length is None else length)
    for smaller, larger in ((0, start), (start, stop), (stop, shape[axis])):
        if type(gap := subtract(larger, smaller)) is IntImm and gap.value < 0:
            raise error("out-of-range", f"this view is not inside {describe(buffer)}")
    layout = _layout(buffer)
    groups = _groups(buffer, layout)
    group = groups[axis]
    if length is None:
        skipped = offset(group, start)
        del shape[axis], groups[axis]
    else:
        inner = product([step.extent for step in group[1:]])
        if not (divides(inner, start) and divides(inner, length)):
            if not is_compact(group, group[-1].stride, group[-1].axis):
                raise _bad("this slice cuts across the strides of its buffer")
            group, inner = group[-1:], as_integer(1)
        skipped = multiply(floordiv(start, inner), group[0].stride)
        kept = group[0].replace(extent=floordiv(length, inner))
        shape[axis], groups[axis], group = length, [kept, *group[1:]], group[:1]
    layout = layout.with_steps([step for group in groups for step in group])
    if provably_equal(skipped, 0):
        return _declare(buffer, shape, layout)
    along = {step.axis.name for step in group if not provably_equal(step.extent, 1)}
    return _moved(buffer, shape, layout, skipped, along)


def _moved(
    buffer: Buffer, shape: Sequence[Expr], layout: Layout, skipped: Expr, along: set[str]
) -> Buffer:
    """A view that starts `skipped` elements further, along the axes with these names."""
    ty = buffer.ty
    if fixed_pointer(ty) is not None:
        bits = multiply(skipped, ty.dtype.bits)
        if along - {"TCol"} or not divides(as_integer(_COLUMN_BITS), bits):
            raise _bad("a view of tensor memory must start at a whole column, in the first lane")
        address = add(ty.allocated_addr[0], simplify(floordiv(bits, _COLUMN_BITS)))
        return _declare(buffer, shape, layout, allocated_addr=(address, *ty.allocated_addr[1:]))
    if along - {MEMORY.name, "F"} or ty.allocated_addr:
        # TVM adds a distance among threads to the offset in memory, which selects other elements.
        message = "irloom does not support a view that starts at another thread or fixed address"
        raise error("not-implemented", message)
    if isinstance(layout, ComposeLayout) and not divides(as_integer(layout.period), skipped):
        tiles = layout.tiles
        shifted = tiles.replace(offset=Attrs((Distance(tiles.offset) + skipped).terms))
        return _declare(buffer, shape, layout.with_tiles(shifted))
    return _declare(buffer, shape, layout, elem_offset=add(buffer.elem_offset, skipped))


def _split(buffer: Buffer, axis: int, factors: Sequence[Any]) -> Buffer:
    shape = buffer.shape
    sizes = _filled(factors, shape[axis])
    if provably_different(product(sizes), shape[axis]):
        raise _bad(f"these factors do not multiply to dimension {axis} of {describe(buffer)}")
    return _view(buffer, [*shape[:axis], *sizes, *shape[axis + 1 :]])


def _check_rank(buffer: Buffer, indices: Sequence[object]) -> None:
    if len(indices) > (rank := len(buffer.shape)):
        raise error("wrong-rank", f"{describe(buffer)} has only {plural(rank, 'dimension')}")


class _Sub:
    """What `buffer.sub` gives."""

    __slots__ = ("buffer",)
    exposed = ()

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer

    def __getitem__(self, key: object) -> Buffer:
        buffer, axis = self.buffer, 0
        indices = key if isinstance(key, tuple) else (key,)
        _check_rank(buffer, indices)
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


class _Picker:
    """What `tile` and `chunk` give: indexing it picks the part."""

    __slots__ = ("_pick",)
    exposed = ()

    def __init__(self, pick: Callable[[list[Any]], Any]) -> None:
        self._pick = pick

    def __getitem__(self, key: object) -> Any:
        return self._pick(list(key) if isinstance(key, tuple) else [key])


def _is_whole(index: object) -> bool:
    return isinstance(index, slice) and index.start is index.stop is index.step is None


def _tile(buffer: Buffer, *specs: object) -> _Picker:
    if len(specs) == 2 and type(specs[0]) is int:
        specs = (specs,)
    rank = len(buffer.shape)
    factors: dict[int, Sequence[Any]] = {}
    for spec in specs:
        axis, sizes = spec if isinstance(spec, tuple | list) and len(spec) == 2 else (None, None)
        if type(axis) is not int or not -rank <= axis < rank or axis % rank in factors:
            raise _bad("`tile` takes pairs of a dimension and its factors, each dimension once")
        if not isinstance(sizes, tuple | list) or not sizes:
            raise _bad("the factors of a dimension are a tuple of sizes").about(sizes)
        factors[axis % rank] = sizes

    def pick(indices: list[Any]) -> Buffer:
        if len(indices) != sum(map(len, factors.values())):
            raise error("wrong-rank", "give an index, or `:`, for each factor")
        own = {axis: [indices.pop(0) for _ in sizes] for axis, sizes in factors.items()}
        view = buffer
        for axis in sorted(own, reverse=True):
            picked = [(k, index) for k, index in enumerate(own[axis]) if not _is_whole(index)]
            if not picked or any(isinstance(index, slice) for _, index in picked):
                raise _bad("pick at least one factor by its index, and keep the others with `:`")
            view = _split(view, axis, factors[axis])
            for position, index in reversed(picked):
                view = _cut(view, axis + position, as_integer(index), None)
            end, shape = axis + len(own[axis]) - len(picked), view.shape
            if end > axis + 1:
                view = _view(view, [*shape[:axis], product(shape[axis:end]), *shape[end:]])
        return view

    return _Picker(pick)


def _chunk(buffer: Buffer, counts: object) -> _Picker:
    if not isinstance(counts, tuple | list) or len(counts) != len(buffer.shape):
        raise error("wrong-rank", "give a number of chunks, or None, for each dimension")
    for count, size in zip(counts, buffer.shape, strict=True):
        is_count = type(count) is int and count > 0
        if count is not None and not (is_count and not provably_different(size % count, 0)):
            raise _bad("a number of chunks must be positive, and divide its dimension")

    def pick(indices: list[Any]) -> Any:
        _check_rank(buffer, indices)
        indices += [slice(None)] * (len(counts) - len(indices))
        for axis, count in enumerate(counts):
            if count is not None:
                index = as_integer(indices[axis], "the index of a chunk")
                size = floordiv(buffer.shape[axis], count)
                indices[axis] = slice(multiply(index, size), multiply(add(index, 1), size))
        return buffer[tuple(indices)]

    return _Picker(pick)


def _axes(side: str) -> list[list[str]]:
    if not re.fullmatch(r"(?:\s*+(?:\w++|\([\w\s]++\)))*+\s*", side):
        raise _bad('a pattern has names and groups of names, as in "(a b) c -> a (b c)"')
    return [item.strip("()").split() for item in re.findall(r"\w+|\([\w\s]+\)", side)]


def _rearrange(buffer: Buffer, pattern: object, /, **sizes: object) -> Buffer:
    pattern = sizes.pop("pattern", None) if pattern is None else pattern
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
    flattened=_flattened,
    view=_view,
    local=_local,
    permute=_permute,
    sub=_Sub,
    rearrange=_rearrange,
    layout=_stated_layout,
    tile=_tile,
    chunk=_chunk,
)
