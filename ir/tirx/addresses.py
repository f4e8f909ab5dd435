"""The methods of a buffer that give addresses and offsets, or access several elements at once."""

from __future__ import annotations

from ..algebra.simplify import simplify
from ..display.diagnostics import error, plural
from ..expr import OPS, Call, Expr, IntImm, describe
from ..numbers.arith import add, floordiv, multiply, subtract
from ..numbers.convert import as_integer, as_prim, lane_count
from ..numbers.scalar import Ramp
from ..site import current
from ..types import INT32, PointerType, PrimType, prim_type
from . import ops
from .buffers import store
from .layout import storage_size
from .nodes import Buffer, BufferType

_MASKS = {"r": 1, "w": 2}


def _indices(buffer: Buffer, given: object) -> list[Expr]:
    indices = given if isinstance(given, tuple | list) else (given,)
    if len(indices) != len(buffer.shape):
        rank = plural(len(buffer.shape), "dimension")
        message = f"{describe(buffer)} has {rank}, but is indexed with {len(indices)}"
        raise error("wrong-rank", message).about(given).note("declared here", at=buffer)
    return [as_integer(index) for index in indices]


def _element(buffer: Buffer, indices: object) -> Expr:
    element: Expr = buffer[tuple(_indices(buffer, indices))]
    return element


def _access_ptr(
    buffer: Buffer, mask: object, ptr_type: object, lanes: object, offset: object, extent: object
) -> Expr:
    if isinstance(mask, str):
        if not set(mask) <= _MASKS.keys():
            raise error("bad-argument", 'the access must be "r", "w" or "rw"').about(mask)
        mask = sum(_MASKS[letter] for letter in set(mask))
    if type(lanes) is not int or lanes < 1:
        raise error("bad-argument", "the number of lanes must be a positive integer").about(lanes)
    offset = as_integer(offset, "an offset")
    size, start = subtract(storage_size(buffer), offset), add(buffer.elem_offset, offset)
    dtype = buffer.ty.dtype
    if lanes > 1:
        dtype = dtype.with_lanes(lanes)
        size, start = floordiv(size, lanes), floordiv(start, lanes)
    size = size if extent is None else as_integer(extent, "an extent")
    annotation = ops.TYPE_ANNOTATION(ty=dtype)
    pointee = ops.value_type(ptr_type)
    pointee = pointee.element_type if isinstance(pointee, PointerType) else pointee
    operands = annotation, buffer.data, start, size, as_integer(mask, "the access")
    return ops.ACCESS_PTR(*operands, ty=PointerType(pointee, buffer.scope()))


def _vector_indices(buffer: Buffer, begin: object, ty: PrimType) -> tuple[Expr, ...]:
    indices, own = _indices(buffer, begin), buffer.ty.dtype
    if ty.element is not own.element or ty.lanes % own.lanes or (ty is not own and not indices):
        raise error("dtype-mismatch", f"{describe(buffer)} holds {own}, not {ty}")
    lanes = ty.lanes // own.lanes
    if lanes != 1 and (first := indices[-1]).ty.lanes == 1:
        step = IntImm(1, first.ty)
        indices[-1] = Ramp(first, step, lane_count(lanes), first.ty.with_lanes(lanes))
    return tuple(indices)


def _vload(buffer: Buffer, begin: object, dtype: object) -> Expr:
    ty = buffer.ty.dtype if dtype is None else prim_type(dtype)
    return _element(buffer, _vector_indices(buffer, begin, ty))


def _vstore(buffer: Buffer, begin: object, value: object) -> None:
    cursor = current()
    if cursor is None or not hasattr(cursor.builder, "emit"):
        raise error("bad-operand", "`vstore` can only be used in the body of a `T.prim_func`")
    value = as_prim(value)
    cursor.builder.emit(store(buffer, _vector_indices(buffer, begin, value.ty), value))


def _offset_of(buffer: Buffer, given: object) -> list[Expr]:
    indices = _indices(buffer, given)
    total: Expr = IntImm(0, buffer.elem_offset.ty)
    for axis, index in enumerate(indices):
        if buffer.strides:
            total = add(total, multiply(index, buffer.strides[axis]))
        else:
            total = add(multiply(total, buffer.shape[axis]), index)
    return [simplify(add(total, buffer.elem_offset))]


def _elem_offset_of(buffer: Buffer, indices: object, inner: bool) -> Expr:
    found = Call(OPS["tirx.buffer_offset"], (_element(buffer, indices),), INT32)
    return found if inner else add(buffer.elem_offset, found)


BufferType.operators.update(
    access_ptr=_access_ptr,
    ptr_to=lambda buffer, indices: ops.ADDRESS_OF(_element(buffer, indices)),
    vload=_vload,
    vstore=_vstore,
    offset_of=_offset_of,
    elem_offset_of=_elem_offset_of,
)
