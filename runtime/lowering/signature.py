"""A kernel's parameters, as Python passes them to an entry and as another kernel passes them."""

from __future__ import annotations

from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import IntImm, Var
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.tasks import Task
from ...ir.tirx.nodes import Buffer, BufferType, PrimFunc
from ...ir.types import INT64, VOID, PointerType, PrimType
from ..core import builders
from ..core.builders import ONE, ZERO, binary, cast, choose, constant
from ..core.nodes import ArrayParam, Const, Expr, Local, Memory, ScalarParam, Strided
from ..errors import cannot_run, failure
from . import buffers, narrow
from .arithmetic import convert
from .context import BYTE, Context, Pointer, Storage, Tensor, carrier, element_type


def _scalar(context: Context, param: Var) -> Local:
    ty = element_type(param.ty, param)
    if param.ty.lanes != 1:
        raise cannot_run("a parameter that is a vector", param)
    local = Local(param.name, carrier(ty))
    context.bind(param, convert(local, ty))
    return local


def _pointee(param: Var) -> PrimType | None:
    element = param.ty.element_type
    if getattr(element, "element", None) in narrow.CARRIERS:
        return None
    return (
        element_type(element, param)
        if isinstance(element, PrimType) and element is not VOID
        else None
    )


def enter_from_python(
    context: Context, kernel: PrimFunc
) -> Task[tuple[list[ScalarParam | ArrayParam], dict[ArrayParam, Storage]]]:
    """Bind the parameters. Gives those of the entry, and the storage of each array."""
    scalars = {
        id(param): _scalar(context, param)
        for param in kernel.params
        if not isinstance(param.ty, BufferType | PointerType)
    }
    dims: dict[int, Local] = {}
    params: list[ScalarParam | ArrayParam] = []
    storages: dict[ArrayParam, Storage] = {}
    for param in kernel.params:
        if id(param) in scalars:
            params.append(ScalarParam(param.name, param, scalars[id(param)]))
        elif isinstance(param, Buffer):
            params.append(_array(context, param, dims))
        else:
            ty, size = _pointee(param), Local(f"{param.name}_bytes", INT64)
            memory = Memory(param.name, ty or BYTE)
            params.append(ArrayParam(param.name, param, memory, None, size=size, untyped=not ty))
            count = context.keep(binary("div", size, constant(memory.ty.bits // 8), True))
            storages[params[-1]] = storage = Storage(memory, count, True)  # type: ignore[index]
            context.bind(param, Pointer(storage, ZERO, memory.ty))
    arrays = [array for array in params if isinstance(array, ArrayParam) and array.size is None]
    for array in arrays:  # Plain dimensions come first: `n + 1` may be written before `n`.
        yield from _bind_free(context, array.at, array.shape or ())
    for array in arrays:
        storages[array] = yield from _bind_array(context, array.at, array)
    return params, storages


def _array(context: Context, buffer: Buffer, dims: dict[int, Local]) -> ArrayParam:
    if buffers.tiling(buffer) is not None:
        raise cannot_run("a parameter with a tiled layout", buffer)
    name, ty = buffer.name, buffer.ty
    shape: list[Const | Local] = []
    for axis, extent in enumerate(ty.shape):
        if isinstance(extent, IntImm):
            shape.append(constant(extent.value))
        elif buffers.is_free(context, extent):
            shape.append(dims.setdefault(id(extent), Local(extent.name or "_", INT64)))
        else:
            shape.append(Local(f"{name}_extent{axis}", INT64))
    if ty.dtype.lanes != 1:
        shape.append(constant(abs(ty.dtype.lanes)))
    element = element_type(ty.dtype, buffer)
    param = ArrayParam(name, buffer, Memory(name, narrow.stored_type(element)), tuple(shape))
    param.dtype = numpy_dtype(element) if element in narrow.CARRIERS else None
    if ty.strides:
        if ty.dtype.lanes != 1:
            raise cannot_run("a parameter with both strides and a vector dtype", buffer)
        strides = tuple(Local(f"{name}_stride{axis}", INT64) for axis in range(len(shape)))
        param.strided = Strided(strides, Local("origin", INT64), Local(f"{name}_size", INT64))
    return param


def _bind_free(context: Context, buffer: Any, shape: tuple[Expr, ...]) -> Task[None]:
    for axis, (extent, actual) in enumerate(zip(buffer.shape, shape, strict=False)):
        if buffers.is_free(context, extent):
            yield from buffers.match(context, extent, actual, _axis(buffer, "shape", axis), buffer)


def _axis(buffer: Buffer, field: str, axis: int) -> str:
    return f"`{buffer.name}.{field}[{axis}]`"


def _match_shape(
    context: Context, buffer: Buffer, shape: tuple[Expr, ...]
) -> Task[tuple[Expr, ...]]:
    matched = []
    for axis, (extent, actual) in enumerate(zip(buffer.shape, shape, strict=False)):
        what = _axis(buffer, "shape", axis)
        context.at = buffer
        matched.append((yield from buffers.match(context, extent, actual, what, buffer)))
        if not isinstance(extent, Var | IntImm) and extent.ty.bits < 64:
            fits = binary("le", matched[-1], constant((1 << extent.ty.bits - 1) - 1))
            context.require(fits, f"{what} fits in {extent.ty}", ValueError, buffer, actual)
    return tuple(matched)


def _match_strides(
    context: Context, buffer: Buffer, shape: tuple[Expr, ...], strides: tuple[Expr, ...]
) -> Task[tuple[Expr, ...]]:
    """The declared strides. One that is never used, along an extent of 1, need not agree."""
    if len(buffer.strides) != len(shape):
        raise error("wrong-rank", f"`{buffer.name}` needs one stride for each axis", at=buffer)
    empty = context.keep(binary("eq", builders.product(shape), ZERO))
    matched = []
    for axis, (stride, actual) in enumerate(zip(buffer.strides, strides, strict=True)):
        what = _axis(buffer, "strides", axis)
        if buffers.is_free(context, stride):
            matched.append((yield from buffers.match(context, stride, actual, what, buffer)))
            continue
        matched.append(declared := (yield from context.extent(stride)))
        unused = choose(empty, builders.TRUE, binary("eq", shape[axis], ONE))
        agrees = choose(unused, builders.TRUE, binary("eq", declared, actual))
        fail = failure(ValueError, buffer, "{} must be {} elements, but is {}", what)
        context.guard(agrees, f"{what} is as declared", fail, (declared, actual), buffer)
    return tuple(matched)


def _bind_array(context: Context, buffer: Any, param: ArrayParam) -> Task[Storage]:
    ty, layout, memory = buffer.ty, param.strided, param.memory
    actual: tuple[Expr, ...] = param.shape or ()
    shape = yield from _match_shape(context, buffer, actual)
    origin: Expr = ZERO
    if layout is None:
        storage = Storage(
            memory, builders.product((*shape, constant(abs(ty.dtype.lanes))), True), True
        )
        if storage.count.size > 9:
            storage.count = context.keep(storage.count)
        strides = buffers.compact_strides(context, shape, True)
    else:
        storage, origin = Storage(memory, layout.size, True), layout.origin
        strides = yield from _match_strides(context, buffer, shape, layout.strides)
    storage.unpacked = ty.dtype.element if ty.dtype.bits < 8 else None
    data = yield from _data_pointer(context, buffer, storage, origin)
    tensor = Tensor(buffer.name, ty.dtype, shape, strides, origin, memory, data)
    tensor.compact = layout is None
    context.bind(buffer, tensor)
    return storage


def _data_pointer(
    context: Context, buffer: Buffer, storage: Storage, origin: Expr
) -> Task[Pointer]:
    """An array starts at its first element, so `data` lies `elem_offset` before that."""
    start = binary("sub", origin, (yield from buffers.first_offset(context, buffer)))
    return Pointer(storage, context.keep(start), element_type(buffer.ty.dtype, buffer))


def enter_from_kernel(
    context: Context, kernel: PrimFunc, forms: tuple[str, ...]
) -> Task[tuple[list[Local | Memory], list[Storage]]]:
    """Bind the parameters, which arrive as `calls.call_kernel` passes them."""
    context.depth = depth = Local("depth", INT64)
    flat: list[Local | Memory] = [depth]
    storages, views = [], []
    for param, form in zip(kernel.params, forms, strict=True):
        if form == "scalar":
            flat.append(_scalar(context, param))
            continue
        memory, size = Memory(param.name, BYTE), Local(f"{param.name}_bytes", INT64)
        storages.append(Storage(memory, size))
        rank = 0 if form == "pointer" else len(param.ty.shape)
        layout = tuple(Local("", INT64) for _ in range(rank * (2 if form == "strided" else 1)))
        flat += [memory, size, *layout]
        if isinstance(param, Buffer):
            views.append((param, form, storages[-1], layout[:rank], layout[rank:]))
        else:
            context.bind(param, Pointer(storages[-1], ZERO, _pointee(param) or BYTE))
    for buffer, _, _, shape, _ in views:
        yield from _bind_free(context, buffer, shape)
    for buffer, form, storage, shape, strides in views:
        given: tuple[Expr, ...] = strides or buffers.compact_strides(context, shape, False)
        if form != "pointer":
            matched = yield from _match_shape(context, buffer, shape)
            if buffer.strides:
                yield from _match_strides(context, buffer, matched, given)
        data = yield from _data_pointer(context, buffer, storage, ZERO)
        tensor = yield from buffers.declare(context, buffer, data, buffer)
        if form == "strided":
            tensor.strides, tensor.compact = tuple(cast(stride, INT64) for stride in given), False
    return flat, storages
