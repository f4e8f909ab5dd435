"""Scratch buffers: allocating each where it is written, or where the plan has moved it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...ir.tasks import Task
from ...ir.tirx.nodes import Buffer, For
from ...ir.types import BOOL
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, constant
from ..core.nodes import LARGEST_EXTENT, Block, Const, Expr, Local, Memory
from ..errors import failure
from ..placement import Placement
from . import narrow, watching
from .buffers import (
    compact_strides,
    declare,
    extents,
    first_offset,
    is_free,
    offset_in,
    tensor_of,
    tiling,
)
from .context import (
    BFLOAT16,
    Context,
    Pointer,
    Storage,
    Tensor,
    carrier,
    element_type,
    item_size,
)


def allocate(context: Context, buffer: Buffer) -> Task[None]:
    shape = yield from extents(context, buffer.ty.shape)
    if buffer.scope() == "shared.dyn" and len(shape) == 1 and builders.is_constant(shape[0], 0):
        shape = (constant(context.dynamic_bytes // item_size(buffer.ty.dtype)),)  # It is a pool.
    context.watch.homes[id(buffer)] = len(context.watch.blocks)
    if id(buffer) in context.plan.moved:
        _element_count(context, buffer, shape)
        context.declared_shapes[id(buffer)] = shape
    else:
        yield from _allocate(context, buffer, shape, zeroed=True)


def allocate_windows(context: Context, loop: For) -> Task[Block]:
    """What each turn of `loop` starts with."""
    with context.inside(block := Block()):
        for placement in context.plan.placements.get(id(loop), ()):
            yield from _allocate_window(context, placement)
    return block


def _allocate_window(context: Context, placement: Placement) -> Task[None]:
    """Allocate part of a buffer. Its indices are still checked against the declared shape."""
    buffer, shape = placement.buffer, context.declared_shapes[id(placement.buffer)]
    shifts, sizes = [], []
    context.forget()
    for part, extent in zip(placement.window, shape, strict=True):
        start = (yield from context.integer(part[0])) if part else ZERO
        shifts.append(context.keep(binary("sub", ZERO, start)))
        sizes.append(constant(part[1]) if part else extent)
    yield from _allocate(context, buffer, tuple(sizes), placement.zeroed)
    window = tensor_of(context, buffer, buffer)
    origin = context.keep(offset_in(context, window, shifts, 0, False))
    whole = replace(window, shape=shape, origin=origin, parent=window, starts=tuple(shifts))
    context.bind(buffer, whole)


def _allocate(
    context: Context, buffer: Buffer, shape: tuple[Expr, ...], zeroed: bool
) -> Task[None]:
    ty, name, layout = buffer.ty, buffer.name, tiling(buffer)
    element, lanes = element_type(ty.dtype, buffer), abs(ty.dtype.lanes)
    private = id(buffer) not in context.escaping
    is_shared = watching.sharing(context, buffer) is not None
    plain = not ty.strides and layout is None and getattr(ty.elem_offset, "value", 0) == 0
    # As in TVM, bfloat16 scratch that no pointer sees keeps the digits of a float32.
    memory = Memory(
        name,
        carrier(element)
        if private and plain and element is BFLOAT16
        else narrow.stored_type(element),
    )
    if (
        private
        and not is_shared
        and lanes == 1
        and all(builders.is_constant(extent, 1) for extent in shape)
    ):
        local = Local(name, carrier(element))
        context.emit(core.Assign(buffer, local, constant(0, local.ty)))
        context.mutable[local] = len(context.loops)
        nowhere = Pointer(None, ZERO, element)
        tensor = Tensor(name, element, shape, shape, ZERO, memory, nowhere, local=local)
        context.bind(buffer, tensor)
        watching.allocated(context, buffer, memory, ONE)
        return
    count = _element_count(context, buffer, shape)
    if not plain:
        sizes = shape if layout is None else (yield from extents(context, layout.extents))
        strides = yield from extents(context, ty.strides if layout is None else layout.strides)
        for extent, stride in zip(sizes, strides, strict=False):
            count = context.keep(binary("max", count, binary("mul", extent, stride)))
        if not is_free(context, ty.elem_offset):
            count = context.keep(binary("add", count, (yield from context.extent(ty.elem_offset))))
    if lanes > 1 or not plain:
        count = _element_count(context, buffer, (count, constant(lanes)))
    fail = failure(
        MemoryError, buffer, "cannot allocate `{0}`: no room for {2} of {1}", name, element
    )
    context.emit(core.Allocate(buffer, memory, count, fail, zeroed))
    watching.allocated(context, buffer, memory, count)
    storage = Storage(memory, count, scope=buffer.scope())
    storage.unpacked = element if element.bits < 8 else None
    pointer = Pointer(storage, ZERO, element)
    if plain:
        yield from first_offset(context, buffer)  # Gives a free offset its value.
        strides = compact_strides(context, shape, False)
        context.bind(buffer, Tensor(name, ty.dtype, shape, strides, ZERO, memory, pointer))
    else:
        yield from declare(context, buffer, pointer, buffer)


def _element_count(context: Context, buffer: Buffer, shape: Sequence[Expr]) -> Expr:
    """The product of `shape`, checked to be a size that can be asked for."""
    name = buffer.name
    shown = f"({', '.join(['{}'] * len(shape))}{',' * (len(shape) == 1)})"
    negative = failure(ValueError, buffer, "cannot allocate `{}` with the shape " + shown, name)
    huge = failure(MemoryError, buffer, f"cannot allocate `{{}}`: {shown} is too large", name)
    for extent in shape:
        claim = f"no extent of `{name}` is negative"
        context.guard(binary("le", ZERO, extent), claim, negative, shape, buffer)
    count: Expr = ONE
    claim = f"the size of `{name}` is at most 2**48"
    for extent in shape:
        if type(count) is Const and type(extent) is Const:
            count = constant(max(min(count.value * extent.value, LARGEST_EXTENT + 1), 0))
        else:
            if count is not ONE:
                context.guard(
                    core.apply("mul_fits", BOOL, count, extent), claim, huge, shape, buffer
                )
            count = context.keep(binary("mul", count, extent, True))
    context.guard(binary("le", count, constant(LARGEST_EXTENT)), claim, huge, shape, buffer)
    return count
