"""Explicit storage: `R.builtin`, `R.memory` and `R.vm`, which TVM's later passes produce."""

from __future__ import annotations

import math
from typing import Any

from ..algebra.simplify import Analyzer, constant_difference
from ..data import NO_ATTRS, Attrs
from ..display.diagnostics import error
from ..expr import Call, Expr, IntImm
from ..types import INT64, PrimType
from .calls import RESULT_RULES, as_types, operand_tuple
from .nodes import Constant
from .op import Args, RelaxOp, as_shape, bound_value, dtype_constant, tensor_of
from .ops.rules import same_type
from .structural import NULL_VALUE, first_value, nothing, null_value
from .types import ANY, AS_VIEW, ShapeExpr, TensorType, is_void


def _dtype(operand: Expr) -> PrimType | None:
    known = bound_value(operand)
    return known.value if type(known) is Constant and isinstance(known.value, PrimType) else None


def _allocated(shape: Expr, dtype: Expr) -> TensorType:
    return TensorType(as_shape(shape), _dtype(dtype), shape.ty.ndim)


def _written_out(shape: Expr, dtype: PrimType | None, vdevice: object = None) -> TensorType:
    """The type of a tensor of this shape, with the extents in place of a variable."""
    ty = as_shape(shape).ty
    return TensorType(None if ty.values is None else ShapeExpr(ty.values), dtype, ty.ndim, vdevice)


def _count(dims: Any) -> Any:
    return math.prod(dims, start=IntImm(1, INT64))


def _byte_size(tensor: TensorType) -> Any:
    if tensor.dims is None or tensor.dtype is None:
        return None
    item_size = (tensor.dtype.bits * tensor.dtype.lanes + 7) // 8
    return _count(tensor.dims) * item_size


def _most_spare(available: Expr, needed: Expr) -> Any:
    """The most that `available` can exceed `needed` by, which may be infinite."""
    exact = constant_difference(available, needed)
    return Analyzer().bounds(available - needed)[1] if exact is None else exact


def _check_within(source: TensorType, view: TensorType, start: int) -> None:
    """Refuse a view that leaves its source whatever the dimensions are."""
    available, needed = _byte_size(source), _byte_size(view)
    spare = None
    if available is not None and needed is not None:
        spare = _most_spare(available, needed)
    elif view.dtype is source.dtype and view.shape is source.shape:
        spare = 0
    elif view.dtype is source.dtype and source.dims is not None and view.dims is not None:
        elements = _most_spare(_count(source.dims), _count(view.dims))
        spare = None if elements > 0 else elements  # Of whatever size.
    if start < 0 or (spare is not None and start > spare):
        if type(available) is type(needed) is IntImm:
            end, size = start + needed.value, available.value
            message = f"bytes {start} to {end} are not within a tensor of {size} bytes"
        else:
            message = "this view does not lie within its tensor"
        raise error("out-of-range", message)


def _view_type(args: Args, attrs: Attrs) -> TensorType:
    data, shape, dtype, offset = args
    source = tensor_of(data)
    keeps_dtype = is_void(dtype.ty) or getattr(bound_value(dtype), "op", None) is NULL_VALUE
    element = source.dtype if keeps_dtype else _dtype(dtype)
    if is_void(shape.ty):
        result = TensorType(source.shape, element, source.ndim, source.vdevice)
    else:
        result = _written_out(shape, element, source.vdevice)
    if not is_void(offset.ty) and offset.ty is not ANY and offset.ty != "int64":
        raise error("not-an-integer", "the offset must be an int64").about(offset)
    if not keeps_dtype and element is not None and element.kind == "void":
        raise error("bad-argument", "a view cannot have the dtype `void`").about(dtype)
    is_known = is_void(shape.ty) or result.dims is not None
    if is_known and (keeps_dtype or element is not None):
        _check_within(source, result, offset.value if type(offset) is IntImm else 0)
    return result


def _viewed_type(args: Args, ty_args: Args) -> TensorType:
    if len(args) != 4:
        raise error("bad-call", "a view takes a tensor, a shape, a dtype and an offset")
    return _view_type(args, NO_ATTRS)


RESULT_RULES[AS_VIEW] = _viewed_type


def _anything(args: Args, attrs: Attrs) -> Any:
    return ANY


ALLOC_TENSOR = RelaxOp("builtin.alloc_tensor", lambda args, attrs: _allocated(*args[:2]))
MEMORY_ALLOC_STORAGE = RelaxOp("memory.alloc_storage", _anything)
MEMORY_ALLOC_TENSOR = RelaxOp("memory.alloc_tensor", lambda args, attrs: _allocated(*args[2:4]))
KILL_STORAGE = RelaxOp("memory.kill_storage", nothing, pure=False)
KILL_TENSOR = RelaxOp("memory.kill_tensor", nothing, pure=False)
VIEW = RelaxOp("memory.view", _view_type)
ENSURE_ZERO_OFFSET = RelaxOp("memory.ensure_zero_offset", same_type, first_value)
VM_ALLOC_STORAGE = RelaxOp("vm.alloc_storage", _anything)
VM_ALLOC_TENSOR = RelaxOp(
    "vm.alloc_tensor", lambda args, attrs: _written_out(args[2], _dtype(args[3]))
)
KILL_OBJECT = RelaxOp("vm.kill_object", nothing, pure=False)
CALL_TIR_DYN = RelaxOp("vm.call_tir_dyn", nothing, pure=False)


def alloc_tensor(
    shape: object,
    dtype: object,
    runtime_device_index: int | Expr,
    storage_scope: str | Expr = "global",
    *,
    ty_args: object = None,
) -> Call:
    """A tensor whose elements are not set. TVM's passes record its type in `ty_args`."""
    operands = as_shape(shape), dtype_constant(dtype), runtime_device_index, storage_scope
    return ALLOC_TENSOR.call(operands).replace(ty_args=as_types(ty_args))


def memory_alloc_storage(
    size: object, virtual_device_index: int | Expr, storage_scope: str | Expr, dtype: object
) -> Call:
    """Storage for tensors. `size` is a shape that holds the number of bytes."""
    operands = as_shape(size), virtual_device_index, storage_scope, dtype_constant(dtype)
    return MEMORY_ALLOC_STORAGE.call(operands)


def memory_alloc_tensor(
    storage: Expr,
    offset: int | Expr,
    shape: object,
    dtype: object,
    runtime_device_ind: int | Expr = 0,
) -> Call:
    """A tensor that starts `offset` bytes into `storage`."""
    operands = storage, offset, as_shape(shape), dtype_constant(dtype), runtime_device_ind
    return MEMORY_ALLOC_TENSOR.call(operands)


def kill_storage(storage: Expr) -> Call:
    """Say that `storage` is not used again."""
    return KILL_STORAGE.call((storage,))


def kill_tensor(tensor: Expr) -> Call:
    """Say that `tensor` is not used again."""
    return KILL_TENSOR.call((tensor,))


def view(
    data: Expr, shape: object = None, dtype: object = None, relative_byte_offset: object = None
) -> Call:
    """The bytes of `data`, read with another shape or dtype, or from an offset."""
    return VIEW.call(
        (
            data,
            () if shape is None else shape if isinstance(shape, Expr) else as_shape(shape),
            null_value() if dtype is None else dtype_constant(dtype),
            () if relative_byte_offset is None else relative_byte_offset,
        )
    )


def ensure_zero_offset(data: Expr) -> Call:
    """`data`, starting at the beginning of its storage."""
    return ENSURE_ZERO_OFFSET.call((data,))


def vm_alloc_storage(
    shape: object,
    runtime_device_index: int | Expr,
    dtype: object,
    storage_scope: str | Expr = "global",
) -> Call:
    """Storage for a tensor of this shape and dtype."""
    operands = as_shape(shape), runtime_device_index, dtype_constant(dtype), storage_scope
    return VM_ALLOC_STORAGE.call(operands)


def vm_alloc_tensor(
    storage: Expr,
    offset: int | Expr,
    shape: object,
    dtype: object,
    runtime_device_ind: int | Expr = 0,
) -> Call:
    """A tensor that starts `offset` bytes into `storage`."""
    operands = storage, offset, as_shape(shape), dtype_constant(dtype), runtime_device_ind
    return VM_ALLOC_TENSOR.call(operands)


def kill_object(obj: Expr) -> Call:
    """Say that `obj` is not used again."""
    return KILL_OBJECT.call((obj,))


def call_tir_dyn(func: Expr, args: object) -> Call:
    """Call a kernel. The last of `args` is a shape, whose extents are passed as scalars."""
    return CALL_TIR_DYN.call((func, operand_tuple(args)))
