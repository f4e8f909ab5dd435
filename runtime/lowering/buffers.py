"""Buffers: where their elements are, and the guards that keep each access inside real storage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...ir.algebra.simplify import is_alike
from ...ir.display.diagnostics import error
from ...ir.expr import Var
from ...ir.node import Node
from ...ir.numbers.convert import holds
from ...ir.site import Place, placed_at
from ...ir.tasks import Task
from ...ir.tirx.layout import TileLayout
from ...ir.tirx.nodes import DEFAULT_LAYOUT, Buffer, MatchBufferRegion
from ...ir.types import INT64, PrimType
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, cast, constant
from ..core.nodes import Const, Expr, Memory
from ..errors import cannot_run, failure, index_failure
from . import narrow, watching
from .context import (
    BYTE,
    Context,
    Pointer,
    Storage,
    Tensor,
    carrier,
    element_type,
    item_size,
    vector_of,
)

_Places = list[tuple[list[Expr], Expr]]


def tensor_of(context: Context, buffer: Var, at: Place) -> Tensor:
    tensor = context.values.get(id(buffer))
    if not isinstance(tensor, Tensor):
        message = f"`{buffer.name}` is neither a parameter, nor allocated or declared before this"
        raise error("undefined-name", message, at=at)
    return tensor


def compact_strides(context: Context, shape: Sequence[Expr], exact: bool) -> tuple[Expr, ...]:
    strides: list[Expr] = [ONE]
    for extent in shape[:0:-1]:
        strides.append(context.keep(binary("mul", strides[-1], extent, exact)))
    return tuple(strides[::-1]) if shape else ()


def extents(context: Context, nodes: Sequence[Any]) -> Task[tuple[Expr, ...]]:
    values = []
    for node in nodes:
        values.append((yield from context.extent(node)))
    return tuple(values)


def tiling(buffer: Buffer) -> TileLayout | None:
    """The buffer's layout, unless it is row-major."""
    layout = buffer.ty.layout
    if buffer.ty.allocated_addr:
        raise cannot_run(f"the fixed address of `{buffer.name}`", buffer)
    if layout is None or layout == DEFAULT_LAYOUT:
        return None
    if not (isinstance(layout, TileLayout) and layout.is_plain):
        raise cannot_run(f"the layout of `{buffer.name}`", buffer)
    with placed_at(buffer):
        return None if layout.is_trivial() else layout


def is_free(context: Context, node: Node) -> bool:
    """Whether `node` is a variable that has no value yet."""
    return isinstance(node, Var) and context.values.get(id(node)) is None


def match(context: Context, node: Any, actual: Expr, what: str, at: Place) -> Task[Expr]:
    """Give a free variable the value `actual`, or check that `node` has it."""
    if is_free(context, node):
        if not holds(node.ty, INT64):
            fits = binary("le", actual, constant((1 << node.ty.bits - (node.ty.kind == "int")) - 1))
            context.require(fits, f"{what} fits in {node.ty}", ValueError, at, actual)
            least = constant(-(1 << node.ty.bits - 1) if node.ty.kind == "int" else 0)
            context.require(binary("le", least, actual), f"{what} fits", ValueError, at, actual)
        context.bind(node, cast(actual, node.ty, exact=True))
        return actual
    declared: Expr = yield from context.extent(node)
    if declared is not actual:
        fail = failure(ValueError, at, "{} must be {}, but is {}", what)
        claim = f"{what} is as declared"
        context.guard(binary("eq", declared, actual), claim, fail, (declared, actual), at)
    return declared


def retyped(context: Context, pointer: Pointer, ty: PrimType, at: Place) -> tuple[Pointer, Storage]:
    """The same address counted in elements of `ty`, and the storage seen as such elements."""
    storage = pointer.storage
    if storage is None:
        raise cannot_run("the use of a null pointer", at)
    if storage.unpacked is not (ty if ty.bits < 8 else None):
        message = f"a view that packs or unpacks {storage.unpacked or ty}"
        raise cannot_run(message, at).note("`T.reinterpret` unpacks a value that has been loaded")
    unit, size = item_size(pointer.ty), item_size(ty)
    if unit % size and not builders.is_constant(pointer.offset, 0):
        storage = rest_of(context, pointer, at)
        offset: Expr = ZERO
    else:
        offset = context.keep(binary("mul", pointer.offset, constant(unit // size)))
    pointer = Pointer(storage, offset, ty)
    if storage.memory.ty is narrow.stored_type(ty):
        return pointer, storage
    memory = Memory(storage.memory.name, narrow.stored_type(ty))
    context.emit(core.View(context.at, memory, storage.memory, ZERO))
    count = storage.count
    if item_size(storage.memory.ty) != size:
        count = context.keep(binary("div", storage.byte_count, constant(size), True))
    return pointer, Storage(memory, count)


def tensor_at(
    context: Context, pointer: Pointer, ty: PrimType, shape: Sequence[Expr], at: Place
) -> Tensor:
    """A compact buffer that starts at `pointer`. Its shape may claim more than is there."""
    pointer, storage = retyped(context, pointer, element_type(ty, at), at)
    memory, strides = storage.memory, compact_strides(context, shape, False)
    return Tensor(
        memory.name, ty, (*shape,), strides, pointer.offset, memory, pointer, storage.count
    )


def rest_of(context: Context, pointer: Pointer, at: Place) -> Storage:
    """The bytes from `pointer` to the end of its storage."""
    storage = pointer.storage
    if storage is None:
        raise cannot_run("the use of a null pointer", at)
    start = context.keep(binary("mul", pointer.offset, constant(item_size(pointer.ty))))
    size, name = storage.byte_count, storage.memory.name
    fail = failure(IndexError, at, "this points {1} bytes into `{0}`, which has {2}", name)
    for inside in (binary("le", ZERO, start), binary("le", start, size)):
        context.guard(inside, f"the pointer is inside `{name}`", fail, (start, size), at)
    memory = Memory(name, BYTE)
    context.emit(core.View(context.at, memory, storage.memory, start))
    count = context.keep(binary("sub", size, start, True))
    rest = Storage(memory, count, storage.is_argument, lenders=[storage], within=storage.whole)
    rest.unpacked = storage.unpacked
    rest.start = context.keep(binary("add", storage.start, start))
    context.linker.storages.append(rest)
    return rest


def first_offset(context: Context, buffer: Buffer) -> Task[Expr]:
    """How many scalars lie between a buffer's data and its first element. A free offset is 0."""
    ty = buffer.ty
    if is_free(context, ty.elem_offset):
        context.bind(ty.elem_offset, constant(0, ty.elem_offset.ty))
    return binary("mul", (yield from context.extent(ty.elem_offset)), constant(abs(ty.dtype.lanes)))


def declare(context: Context, buffer: Buffer, pointer: Pointer, at: Place) -> Task[Tensor]:
    """View the storage at `pointer` as `buffer`, whose shape may claim more than is there."""
    ty, layout = buffer.ty, tiling(buffer)
    shape = yield from extents(context, ty.shape)
    tensor = tensor_at(context, pointer, ty.dtype, shape, at)
    tensor.name, tensor.compact = buffer.name, not ty.strides and layout is None
    first = yield from first_offset(context, buffer)
    tensor.origin = context.keep(binary("add", tensor.origin, first))
    if layout is None:
        tensor.strides = (yield from extents(context, ty.strides)) or tensor.strides
    else:
        sizes, steps = (yield from extents(context, layout.extents)), layout.strides
        if len(sizes) == len(shape) and all(map(is_alike, layout.extents, ty.shape)):
            tensor.strides = yield from extents(context, steps)
        else:
            tensor.tiles = tuple(zip(sizes, (yield from extents(context, steps)), strict=True))
    context.bind(buffer, tensor)
    return tensor


def match_region(context: Context, node: MatchBufferRegion) -> Task[None]:
    buffer, region = node.buffer, node.source.region
    parent, ty, name = tensor_of(context, node.source.source, node), buffer.ty, buffer.name
    if parent.tiles:
        raise cannot_run("a `match_buffer` of a tiled buffer", node)
    dropped = len(region) - len(ty.shape)
    if dropped < 0 or ty.dtype is not parent.ty or len(region) != len(parent.shape):
        raise error("type-mismatch", f"`{name}` does not fit this region's rank or dtype", at=node)
    starts, shape = [], []
    for axis, part in enumerate(region):
        starts.append(context.keep((yield from context.integer(part.min))))
        if axis >= dropped:
            actual = yield from context.extent(part.extent)
            what = f"`{name}.shape[{axis - dropped}]`"
            shape.append((yield from match(context, ty.shape[axis - dropped], actual, what, node)))
    strides = parent.strides[dropped:]
    for axis, (stride, actual) in enumerate(zip(ty.strides, strides, strict=False)):
        yield from match(context, stride, actual, f"`{name}.strides[{axis}]`", node)
    origin = context.keep(offset_in(context, parent, starts, 0, False))
    if is_free(context, ty.elem_offset):
        lanes = constant(abs(parent.ty.lanes))
        offset = binary("floordiv", binary("sub", origin, parent.data.offset), lanes)
        context.bind(ty.elem_offset, context.keep(cast(offset, ty.elem_offset.ty)))
    view = Tensor(name, parent.ty, tuple(shape), strides, origin, parent.memory, parent.data)
    view.parent, view.starts, view.compact = parent, tuple(starts), False
    context.bind(buffer, view)


def offset_in(
    context: Context, tensor: Tensor, indices: Sequence[Expr], lane: int, exact: bool
) -> Expr:
    offset: Expr = ZERO
    for index, stride in zip(indices, tensor.strides, strict=True):
        offset = context.small(binary("add", offset, binary("mul", index, stride, exact), exact))
    if tensor.tiles:
        position, offset = context.keep(offset), ZERO
        for extent, stride in tensor.tiles[:0:-1]:
            divisor = binary("max", extent, ONE)
            digit = binary("floormod", position, divisor)
            offset = context.small(binary("add", offset, binary("mul", digit, stride)))
            position = context.keep(binary("floordiv", position, divisor))
        offset = binary("add", offset, binary("mul", position, tensor.tiles[0][1]))
    if tensor.ty.lanes != 1:
        offset = binary("mul", offset, constant(abs(tensor.ty.lanes)), exact)
        offset = binary("add", offset, constant(lane), exact)
    return binary("add", offset, tensor.origin, exact)


def _locate(context: Context, tensor: Tensor, given: Sequence[Expr], at: Place) -> list[Expr]:
    """The offset of each lane of one element, after the guards that make them safe."""
    indices = [cast(index, INT64) for index in given]
    while True:
        if context.checks:
            _check_indices(context, tensor, given, indices, at)
        if tensor.parent is None:
            break
        given = indices = [*map(context.checkable, tensor.in_parent(indices))]
        tensor = tensor.parent
    limit, lanes = tensor.limit, range(abs(tensor.ty.lanes))
    offsets = [offset_in(context, tensor, indices, lane, limit is None) for lane in lanes]
    if limit is not None and context.checks:
        name = tensor.name
        template = "this element of `{0}` lies outside its storage, at offset {1} of {2}"
        fail, claim = failure(IndexError, at, template, name), f"`{name}` is inside its storage"
        for offset in offsets:
            context.guard(binary("le", ZERO, offset), claim, fail, (offset, limit), at)
            context.guard(binary("lt", offset, limit), claim, fail, (offset, limit), at)
    return offsets


def _check_indices(
    context: Context, tensor: Tensor, given: Sequence[Expr], indices: Sequence[Expr], at: Place
) -> None:
    name, fail = tensor.name, None
    for axis, (index, extent) in enumerate(zip(indices, tensor.shape, strict=True)):
        if type(index) is Const and type(extent) is Const and 0 <= index.value < extent.value:
            continue
        fail = fail or index_failure(name, len(indices), at)
        values, subject = (*given, *tensor.shape), f"the index on axis {axis} of `{name}` is"
        context.guard(binary("le", ZERO, index), f"{subject} not negative", fail, values, at)
        context.guard(binary("lt", index, extent), f"{subject} below its extent", fail, values, at)


def places(context: Context, tensor: Tensor, indices: Sequence[Any], at: Place) -> _Places:
    """The indices and offset of each scalar that an access touches. An index may be a vector."""
    if len(indices) != len(tensor.shape):
        message = f"`{tensor.name}` has rank {len(tensor.shape)}, but {len(indices)} indices"
        raise error("wrong-rank", message, at=at)
    lanes = max([len(index) for index in indices if type(index) is tuple], default=1)
    found: _Places = []
    for lane in range(lanes):
        given = [index[lane % len(index)] if type(index) is tuple else index for index in indices]
        if not all(isinstance(index, Expr) and not index.ty.is_float for index in given):
            raise error("not-an-integer", "an index must be an integer", at=at)
        given = [context.checkable(index) for index in given]
        found += [(given, offset) for offset in _locate(context, tensor, given, at)]
    return found


def _current(tensor: Tensor, offset: Expr) -> Expr:
    memory = tensor.memory
    if tensor.ty.element in narrow.CARRIERS:
        return tensor.local or narrow.decoded(core.load(memory, offset), tensor.ty.element)
    return tensor.local or cast(core.load(memory, offset), carrier(memory.ty))


def load(context: Context, tensor: Tensor, indices: Sequence[Any], at: Place) -> Any:
    lanes = [
        watching.accessed(context, tensor, given, offset, _current(tensor, offset), None, at)
        for given, offset in places(context, tensor, indices, at)
    ]
    return vector_of(lanes)


def store(context: Context, tensor: Tensor, indices: Sequence[Any], value: Any, at: Place) -> None:
    found = places(context, tensor, indices, at)
    lanes = context.keep_value(value) if type(value) is tuple else (value,)
    memory, local, element = tensor.memory, tensor.local, tensor.ty.element
    is_narrow = element in narrow.CARRIERS
    if len(lanes) != len(found) or any(getattr(x, "ty", 0) is not carrier(element) for x in lanes):
        raise error("dtype-mismatch", f"`{tensor.name}` cannot hold this value", at=at)
    if tensor.data.storage is not None:
        tensor.data.storage.written = True
    if len(found) > 1:
        found = [(given, context.checkable(offset)) for given, offset in found]
    for (given, offset), lane in zip(found, lanes, strict=True):
        current = _current(tensor, offset)
        rounded = context.keep(lane) if is_narrow else cast(cast(lane, memory.ty), lane.ty)
        rounded = watching.accessed(context, tensor, given, offset, current, rounded, at)
        if local is None:
            bits = narrow.encoded(rounded, element) if is_narrow else cast(rounded, memory.ty)
            context.emit(core.Store(at, memory, offset, bits))
        else:
            context.serialise(context.mutable[local])
            context.emit(core.Assign(at, local, rounded))


def address(context: Context, tensor: Tensor, indices: Sequence[Any]) -> Pointer:
    """A pointer to an element. It is checked where it is used, so it may be one past the end."""
    first = [cast(index[0] if type(index) is tuple else index, INT64) for index in indices]
    offset = context.keep(offset_in(context, tensor, first, 0, False))
    return Pointer(tensor.data.storage, offset, tensor.ty.element)
