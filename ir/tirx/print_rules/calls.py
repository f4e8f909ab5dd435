"""Print rules for calls of intrinsics."""

from __future__ import annotations

from typing import Any

from ...display.diagnostics import DiagnosticError
from ...expr import Call, StringImm
from ...printer import Doc, Printer, call, operator
from ...printer.direct import Show, Text, direct, listed
from ...printer.doc import ATOM
from ...types import INT32, PointerType
from .. import ops
from ..nodes import Buffer
from .scalars import dtype_argument, raw_call


def _reads_back(node: Call) -> bool:
    """Whether the intrinsic's own function would build this call, attributes aside."""
    op = node.op
    if not (isinstance(op, ops.Intrinsic) and op.takes(len(node.args))):
        return False
    if op.builds is not None and not op.builds(node.args):
        return False
    try:
        return op.result is None or bool(op.result_type(node.args) == node.ty)
    except DiagnosticError:
        return False


def _intrinsic(p: Printer, node: Any, show: Show) -> Text:
    op = node.op
    if node.attrs or not op.written or not _reads_back(node):
        return raw_call(node)
    args = (dtype_argument(node.ty), *node.args) if op.result is None else node.args
    return f"T.{op.written}({listed(p, args, show)})" if args else call(f"T.{op.written}")


operator(ops.Intrinsic)(direct(_intrinsic))


@operator(ops.BUFFER_DATA)
@direct
def _data(p: Printer, node: Call, show: Show) -> Text:
    buffer, ty = node.args[0] if len(node.args) == 1 else None, node.ty
    is_usual = (  # `_reads_back` would build a type to compare.
        type(buffer) is Buffer
        and type(ty) is PointerType
        and (ty.element_type, ty.storage_scope) == (buffer.ty.dtype, buffer.ty.storage_scope)
    )
    return f"{show(p, buffer, ATOM)}.data" if is_usual or _reads_back(node) else raw_call(node)


@operator(ops.REINTERPRET)
@direct
def _reinterpret(p: Printer, node: Call, show: Show) -> Text:
    types = (node.ty, *(operand.ty for operand in node.args))
    is_cast = len({*types}) == 2 and ops.same_width(*types)
    return _intrinsic(p, node, show) if is_cast else raw_call(node)


@operator(ops.STRUCT_GET)
def _field(p: Printer, node: Call) -> Doc:
    return call("T.tvm_struct_get", *node.args, dtype_argument(node.ty))


@operator(ops.CALL_FFI_KERNEL)
def _kernel(p: Printer, node: Call) -> Doc:
    if set(node.attrs) != {"launch_params"}:
        return raw_call(node)
    result = {} if node.ty is INT32 else {"ret_ty": dtype_argument(node.ty)}
    tags = list(node.attrs["launch_params"])
    return call("T.call_ffi_kernel", *node.args, launch_params=tags, **result)


@operator(ops.TENSORMAP_ENCODE_TILED)
def _tensor_map(p: Printer, node: Call) -> Doc:
    if "descriptor_dtype" not in node.attrs:
        return raw_call(node)
    return call("T.tensormap_encode_tiled", *node.args, **node.attrs)


@operator(ops.PRINT_BUFFER)
def _print_buffer(p: Printer, node: Call) -> Doc:
    dtype = node.args[1] if _reads_back(node) else None
    if isinstance(dtype, StringImm) and dtype.value == node.ty and node.args[4].ty == "uint32":
        rank = getattr(node.args[4], "value", node.args[4])
        return call("T.print_buffer", *node.args[:4], rank, *node.args[5:])
    return raw_call(node)
