"""Calls that leave a kernel: to C, to LLVM and to TVM's runtime."""

from __future__ import annotations

from typing import Any

from ...ir.data import Attrs
from ...ir.display.diagnostics import error
from ...ir.expr import OPS, Call, Expr, Op, StringImm, describe
from ...ir.listener import listener
from ...ir.numbers.convert import as_integer, cast, const
from ...ir.numbers.scalar import IF_THEN_ELSE, VSCALE
from ...ir.tirx import ops
from ...ir.tirx.nodes import Buffer
from ...ir.tirx.ops import value_type
from ...ir.types import prim_type
from .dtype_first import dtype_first
from .lazy import load_operators

__all__ = [
    "TVMBackendAllocWorkspace", "TVMBackendFreeWorkspace", "anylist_getitem", "anylist_resetitem",
    "anylist_setitem_call_cpacked", "anylist_setitem_call_packed", "call_cpacked",
    "call_cpacked_lowered", "call_extern", "call_ffi_kernel", "call_intrin", "call_llvm_intrin",
    "call_llvm_pure_intrin", "call_packed", "call_packed_lowered", "call_pure_extern",
    "llvm_lookup_intrinsic_id", "lookup_param", "print_buffer", "tensormap_encode_tiled",
    "tvm_call_cpacked", "tvm_call_cpacked_lowered", "tvm_call_packed", "tvm_call_packed_lowered",
    "tvm_stack_alloca", "tvm_stack_make_array", "tvm_stack_make_shape", "tvm_struct_get",
    "tvm_struct_set", "tvm_throw_last_error", "tvm_tuple",
]  # fmt: skip


_UINT32 = prim_type("uint32")


def _name(value: object, what: str) -> str:
    name = value.value if isinstance(value, StringImm) else value
    if not isinstance(name, str):
        raise error("bad-operand", f"expected {what}, found {describe(value)}").about(value)
    return name


@dtype_first
def call_extern(dtype: object, func_name: object, *args: object) -> Expr:
    """Call a C function that returns `dtype`."""
    return ops.CALL_EXTERN(func_name, *args, ty=value_type(dtype))


@dtype_first
def call_pure_extern(dtype: object, func_name: object, *args: object) -> Expr:
    """Call a C function that has no side effects."""
    return ops.CALL_PURE_EXTERN(func_name, *args, ty=value_type(dtype))


@dtype_first
def call_intrin(dtype: object, func_name: object, *args: object, attrs: object = None) -> Expr:
    """Call the intrinsic with a name such as "tirx.exp", and fold or convert nothing."""
    name = func_name.name if isinstance(func_name, Op) else _name(func_name, "an intrinsic's name")
    if name not in OPS:
        load_operators()
    if name not in OPS or name.startswith("relax."):
        problem = error("unknown-intrinsic", f"there is no intrinsic called `{name[:80]}`")
        raise problem.about(func_name).suggest(name, OPS)
    op = OPS[name]
    if isinstance(op, ops.Intrinsic):
        if op is not ops.STORAGE_SYNC or len(args) != 1:  # TVM's passes give it only a scope.
            op.check_count(len(args))
    elif len(args) != (count := 3 if op is IF_THEN_ELSE else 0 if op is VSCALE else len(args)):
        raise error("bad-call", f"`{name}` takes {count} operands, not {len(args)}")
    call = Call(op, tuple(map(ops.as_operand, args)), value_type(dtype), _call_attrs(attrs or {}))
    if op is IF_THEN_ELSE:
        listener().on_conditional(call.args[1:])
    if op is IF_THEN_ELSE or getattr(op, "effect", "") in ("opaque", "reads"):
        listener().on_computed(call)
    return call


def _call_attrs(attrs: object) -> Attrs:
    if not isinstance(attrs, dict):
        raise error("bad-attribute", f"expected a dict, found {describe(attrs)}").about(attrs)
    return Attrs({_name(key, "a string"): _call_attr(value) for key, value in attrs.items()})


def _call_attr(value: object) -> Any:
    items = tuple(value) if isinstance(value, (list, tuple)) else (value,)
    for item in items:
        if not isinstance(item, (str, int, float, Expr)):
            raise error("bad-attribute", f"{describe(item)} cannot be an attribute").about(item)
    return items if isinstance(value, (list, tuple)) else value


def llvm_lookup_intrinsic_id(name: object) -> Expr:
    """Stands for LLVM's number for an intrinsic such as "llvm.ctpop"."""
    if not _name(name, "the name of an LLVM intrinsic").startswith("llvm."):
        message = 'the name of an LLVM intrinsic starts with "llvm."'
        raise error("unknown-intrinsic", message).about(name)
    return ops.LLVM_INTRINSIC_ID(name)


def _llvm_id(name: object) -> Expr:
    if isinstance(name, (str, StringImm)):
        return llvm_lookup_intrinsic_id(name)
    return cast(as_integer(name, "the id of an intrinsic"), _UINT32)


@dtype_first
def call_llvm_intrin(dtype: object, name: object, *args: object) -> Expr:
    """Call an intrinsic of LLVM, by name or number."""
    return ops.CALL_LLVM_INTRIN(_llvm_id(name), *args, ty=value_type(dtype))


@dtype_first
def call_llvm_pure_intrin(dtype: object, name: object, *args: object) -> Expr:
    """Call an intrinsic of LLVM that has no side effects."""
    return ops.CALL_LLVM_PURE_INTRIN(_llvm_id(name), *args, ty=value_type(dtype))


def _packed(value: object) -> Any:
    """A packed function takes a buffer as a `DLTensor`."""
    if not isinstance(value, Buffer):
        return value
    shape = ops.STACK_MAKE_SHAPE(*value.shape)
    strides = ops.STACK_MAKE_SHAPE(*value.strides) if value.strides else 0
    element = const(0, value.ty.dtype)
    return ops.STACK_MAKE_ARRAY(
        value.data, shape, strides, len(value.shape), element, value.elem_offset
    )


def call_packed(*args: object, dtype: object = None) -> Expr:
    """Call the registered function that the first argument names."""
    return ops.CALL_PACKED(*map(_packed, args))


def call_cpacked(*args: object, dtype: object = None) -> Expr:
    """Call a C function that has the packed calling convention."""
    return ops.CALL_CPACKED(*map(_packed, args))


def call_packed_lowered(*args: object, dtype: object = None) -> Expr:
    """`call_packed` with its arguments already on a stack."""
    return ops.CALL_PACKED_LOWERED(*map(_packed, args))


def call_cpacked_lowered(*args: object, dtype: object = None) -> Expr:
    """`call_cpacked` with its arguments already on a stack."""
    return ops.CALL_CPACKED_LOWERED(*map(_packed, args))


def call_ffi_kernel(
    *args: object, launch_params: object, ret_ty: object = "int32", dtype: object = None
) -> Expr:
    """Launch a device kernel. `launch_params` names what the last arguments are."""
    if not isinstance(launch_params, (list, tuple)):
        message = "`launch_params` must be a list of strings"
        raise error("bad-attribute", message).about(launch_params)
    attrs = Attrs(launch_params=tuple(_name(tag, "a string") for tag in launch_params))
    return ops.CALL_FFI_KERNEL(*args, ty=value_type(ret_ty), attrs=attrs)


def tensormap_encode_tiled(
    *args: object,
    descriptor_dtype: object,
    rank: object,
    interleave: object = 0,
    swizzle: object = 0,
    l2_promotion: object = 0,
    oob_fill: object = 0,
    force_cu_dtype: object = -1,
    dtype: object = None,
) -> Expr:
    """Fill in a CUDA tensor map."""
    attrs = {
        "descriptor_dtype": str(prim_type(descriptor_dtype)),
        "rank": rank,
        "interleave": interleave,
        "swizzle": swizzle,
        "l2_promotion": l2_promotion,
        "oob_fill": oob_fill,
        "force_cu_dtype": force_cu_dtype,
    }
    if type(rank) is not int or not 1 <= rank <= 5 or len(args) != 4 * rank + 1:
        message = "a tensor map has a rank from 1 to 5, and takes `4 * rank + 1` operands"
        raise error("bad-call", message).about(rank)
    return ops.TENSORMAP_ENCODE_TILED(*args, attrs=_call_attrs(attrs))


def print_buffer(
    buffer_var: object,
    dtype: object,
    is_string: object,
    is_scalar: object,
    dim_num: object,
    *shape: object,
) -> Expr:
    """Print the contents of a buffer at run time."""
    ty, rank = prim_type(dtype), cast(as_integer(dim_num, "a rank"), _UINT32)
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], (list, tuple)) else shape
    return ops.PRINT_BUFFER(buffer_var, str(ty), is_string, is_scalar, rank, *extents, ty=ty)


def tvm_throw_last_error(*, dtype: object = None) -> Expr:
    """Leave the function with the runtime's last error."""
    return ops.THROW_LAST_ERROR()


def tvm_stack_alloca(dtype_str: object, num: object, *, dtype: object = None) -> Expr:
    """Room on the stack for `num` items of a kind such as "shape"."""
    return ops.STACK_ALLOCA(dtype_str, num)


def tvm_stack_make_shape(*args: object, dtype: object = None) -> Expr:
    """An array of int64 on the stack."""
    return ops.STACK_MAKE_SHAPE(*args)


def tvm_stack_make_array(
    data: object,
    shape: object,
    strides: object,
    ndim: object,
    arr_dtype: object,
    elem_offset: object,
    *,
    dtype: object = None,
) -> Expr:
    """A `DLTensor` on the stack. `arr_dtype` is a dtype, or a value that has it."""
    is_value = isinstance(arr_dtype, (Expr, int, float))
    element = arr_dtype if is_value else const(0, prim_type(arr_dtype))
    return ops.STACK_MAKE_ARRAY(data, shape, strides, ndim, element, elem_offset)


def tvm_struct_get(arr: object, index: object, field: object, dtype: object) -> Expr:
    """Read a numbered field of `arr[index]`."""
    return ops.STRUCT_GET(arr, index, field, ty=value_type(dtype))


def tvm_struct_set(
    arr: object, index: object, field: object, value: object, *, dtype: object = None
) -> Expr:
    """Write a numbered field of `arr[index]`."""
    return ops.STRUCT_SET(arr, index, field, value)


def tvm_tuple(*value: object, dtype: object = None) -> Expr:
    """Several values as one, for an attribute."""
    return ops.TUPLE(*value)


def lookup_param(param_name: object, *, dtype: object = None) -> Expr:
    """A pointer to a parameter that is linked into the module."""
    return ops.LOOKUP_PARAM(param_name)


def TVMBackendAllocWorkspace(
    device_type: object,
    device_id: object,
    nbytes: object,
    dtype_code_hint: object,
    dtype_bits_hint: object,
    *,
    dtype: object = None,
) -> Expr:
    """Allocate temporary memory on a device."""
    return ops.ALLOC_WORKSPACE(device_type, device_id, nbytes, dtype_code_hint, dtype_bits_hint)


def TVMBackendFreeWorkspace(
    device_type: object, device_id: object, ptr: object, *, dtype: object = None
) -> Expr:
    """Free what `TVMBackendAllocWorkspace` gave."""
    return ops.FREE_WORKSPACE(device_type, device_id, ptr)


def anylist_getitem(list_handle: object, index: object, *, dtype: object = None) -> Expr:
    """An item of a list of run-time values."""
    return ops.ANYLIST_GETITEM(list_handle, index)


def anylist_resetitem(list_handle: object, index: object, *, dtype: object = None) -> Expr:
    """Release an item of a list of run-time values."""
    return ops.ANYLIST_RESETITEM(list_handle, index)


def anylist_setitem_call_packed(
    list_handle: object, index: object, func_name: object, *args: object, dtype: object = None
) -> Expr:
    """Set an item to the result of `call_packed`."""
    return ops.ANYLIST_CALL_PACKED(list_handle, index, func_name, *args)


def anylist_setitem_call_cpacked(
    list_handle: object, index: object, func_name: object, *args: object, dtype: object = None
) -> Expr:
    """Set an item to the result of `call_cpacked`."""
    return ops.ANYLIST_CALL_CPACKED(list_handle, index, func_name, *args)


tvm_call_packed = call_packed
tvm_call_cpacked = call_cpacked
tvm_call_packed_lowered = call_packed_lowered
tvm_call_cpacked_lowered = call_cpacked_lowered
