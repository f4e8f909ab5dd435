"""Operators on shapes, devices and effects, and markers that pass their operand through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..data import Attrs, Data
from ..display.diagnostics import error
from ..expr import Call, Expr, IntImm, StringImm, TupleType, describe, tuple_member
from ..numbers.convert import as_prim
from ..target import VDevice
from ..types import BOOL, INT64, PrimType
from .calls import narrow_operand
from .op import Args, RelaxOp, as_expr, as_shape, tensor_of
from .ops.rules import same_type
from .types import ANY, UNKNOWN_RANK, ShapeExpr, ShapeType, TensorType, tensor_type, type_text

DEVICE_TYPES = {
    "cpu": 1,
    "llvm": 1,
    "c": 1,
    "cuda": 2,
    "nvptx": 2,
    "cuda_host": 3,
    "opencl": 4,
    "vulkan": 7,
    "metal": 8,
    "vpi": 9,
    "rocm": 10,
    "ext_dev": 12,
    "webgpu": 15,
    "hexagon": 16,
}


class Device(Data, tag="relax.Device"):
    """A physical device. `device_type` is DLPack's number for its kind."""

    __slots__ = ("device_type", "index")
    exposed = __slots__

    def __init__(self, device_type: int, index: int) -> None:
        self.device_type = device_type
        self.index = index


def device(device_type: int | str, index: int | None = None) -> Device:
    """A device, by DLPack's number or by a name such as "cpu" or "cuda:1"."""
    number = device_type
    if isinstance(device_type, str):
        kind, _, suffix = device_type.partition(":")
        if kind not in DEVICE_TYPES or not (suffix or "0").isdecimal():
            problem = error("bad-device", f"`{device_type[:60]}` is not a device")
            raise problem.about(device_type).suggest(kind, DEVICE_TYPES)
        number, index = DEVICE_TYPES[kind], int(suffix[:9]) if suffix else index
    if type(number) is not int or type(index or 0) is not int:
        raise error("bad-device", "a device is a kind and an integer index")
    return Device(number, index or 0)


def nothing(args: Args, attrs: Attrs) -> TupleType:
    """The type rule of an operator that is called only for its effect."""
    return TupleType(())


def same_as_operand(args: Args, attrs: Attrs) -> Any:
    return args[0].ty


def first_value(values: Sequence[Any], attrs: Attrs, ty: Any) -> Any:
    return values[0]


def _shape_of_type(args: Args, attrs: Attrs) -> ShapeType:
    tensor = tensor_of(args[0])
    return ShapeType(tensor.shape.values if type(tensor.shape) is ShapeExpr else None, tensor.ndim)


def _shape_to_tensor_type(args: Args, attrs: Attrs) -> TensorType:
    rank = as_shape(args[0]).ty.ndim
    return tensor_type([IntImm(rank, INT64)], INT64)


def _shape_as_array(values: Sequence[Any], attrs: Attrs, ty: Any) -> Any:
    import numpy

    return numpy.array(values[0], "int64")


def _tensor_to_shape_type(args: Args, attrs: Attrs) -> ShapeType:
    tensor = tensor_of(args[0])
    if tensor.ndim != 1:
        raise error("wrong-rank", "the extents must be in a tensor of rank 1").about(args[0])
    length = tensor.dims and tensor.dims[0]
    return ShapeType(None, length.value if type(length) is IntImm else UNKNOWN_RANK)


def is_condition(ty: Any) -> bool:
    """Whether a value of this type is surely one truth value."""
    return ty is BOOL or (type(ty) is TensorType and ty.ndim == 0 and ty.dtype is BOOL)


def _assert_type(args: Args, attrs: Attrs) -> TupleType:
    if not is_condition(args[0].ty):
        message = f"the condition must be one boolean, not {type_text(args[0].ty)}"
        raise error("bad-condition", message).about(args[0])
    return TupleType(())


def _format(text: Expr) -> Any:
    return text.value if type(text) is StringImm else text


def _spell_hint(call: Call) -> tuple[Sequence[Any], dict[str, Any]]:
    attrs = call.attrs
    return (call.args[0], Device(attrs.device_type, attrs["index"]), attrs.memory_scope), {}


def _moved_type(args: Args, attrs: Attrs) -> TensorType:
    tensor = tensor_of(args[0])
    return TensorType(tensor.shape, tensor.dtype, tensor.ndim, attrs["dst_vdevice"])


SHAPE_OF = RelaxOp("shape_of", _shape_of_type, lambda values, attrs, ty: values[0].shape)
SHAPE_TO_TENSOR = RelaxOp("shape_to_tensor", _shape_to_tensor_type, _shape_as_array)
TENSOR_TO_SHAPE = RelaxOp(
    "tensor_to_shape", _tensor_to_shape_type, lambda values, attrs, ty: tuple(values[0].tolist())
)
NULL_VALUE = RelaxOp("null_value", lambda args, attrs: ANY, lambda values, attrs, ty: None)
PRINT = RelaxOp(
    "print",
    nothing,
    spell=lambda call: (call.args[1:], {"format": _format(call.args[0])}),
    pure=False,
)
ASSERT_OP = RelaxOp(
    "assert_op",
    _assert_type,
    spell=lambda call: ((call.args[0], list(call.args[2:])), {"format": _format(call.args[1])}),
    pure=False,
)
TO_VDEVICE = RelaxOp("to_vdevice", _moved_type, first_value)
HINT_ON_DEVICE = RelaxOp("hint_on_device", same_type, first_value, spell=_spell_hint)
STOP_LIFT_PARAMS = RelaxOp("builtin.stop_lift_params", same_as_operand, first_value)
NO_GRAD = RelaxOp("grad.no_grad", same_as_operand, first_value)
START_CHECKPOINT = RelaxOp("grad.start_checkpoint", same_as_operand, first_value)
END_CHECKPOINT = RelaxOp("grad.end_checkpoint", same_as_operand, first_value)


def shape_of(expr: Expr) -> Call:
    """The shape of a tensor."""
    return SHAPE_OF.call((expr,))


def shape_to_tensor(expr: Expr) -> Call:
    """The extents of a shape, as an int64 tensor."""
    return SHAPE_TO_TENSOR.call((as_shape(expr),))


def tensor_to_shape(expr: Expr) -> Call:
    """The shape whose extents are the elements of a tensor."""
    return TENSOR_TO_SHAPE.call((expr,))


def null_value() -> Call:
    """A value that stands for nothing, like Python's None."""
    return NULL_VALUE.call(())


def print_values(*values: object, format: str | Expr = "") -> Call:
    """Print the values at run time, each in place of a `{}` in `format` if there is one."""
    return PRINT.call((format, *map(narrow_operand, values)))


def assert_op(condition: object, format_args: object = None, format: str | Expr = "") -> Call:
    """Fail at run time, with `format_args` put into `format`, unless `condition` holds."""
    if not isinstance(format_args, tuple | list):
        format_args = () if format_args is None else (format_args,)
    return ASSERT_OP.call((narrow_operand(condition), format, *map(narrow_operand, format_args)))


def to_vdevice(data: Expr, dst_vdevice: VDevice) -> Call:
    return TO_VDEVICE.call((data,), {"dst_vdevice": dst_vdevice})


def hint_on_device(data: Expr, dst_vdevice: Device, memory_scope: str = "global") -> Call:
    """Say on which physical device a tensor is."""
    if kind := getattr(dst_vdevice, "dlpack_device_type", None):  # Such as `tvm.cpu()`.
        dst_vdevice = device(int(kind()), dst_vdevice.index)
    if not isinstance(dst_vdevice, Device) or not isinstance(memory_scope, str):
        message = "expected a device, such as `R.cpu()`, and the name of a memory scope"
        raise error("bad-device", message).about(dst_vdevice)
    where = {"device_type": dst_vdevice.device_type, "index": dst_vdevice.index}
    return HINT_ON_DEVICE.call((data,), {**where, "memory_scope": memory_scope})


def stop_lift_params(x: Expr) -> Call:
    """Keep TVM from computing what depends on `x` ahead of time."""
    return STOP_LIFT_PARAMS.call((x,))


def no_grad(input: Expr) -> Call:
    """Let no gradient flow through `input`."""
    return NO_GRAD.call((input,))


def start_checkpoint(input: Expr) -> Call:
    """Mark an input of a stretch that is computed again for the gradient."""
    return START_CHECKPOINT.call((input,))


def end_checkpoint(input: Expr) -> Call:
    """Mark an output of a stretch that is computed again for the gradient."""
    return END_CHECKPOINT.call((input,))


def prim_value(value: object) -> Expr:
    """A scalar. Python's numbers become int64, float64 or bool."""
    scalar = as_prim(value) if isinstance(value, bool) else as_expr(value)
    if type(scalar.ty) is not PrimType:
        raise error("bad-operand", f"expected a number, found {describe(value)}").about(value)
    return scalar


def tuple_item(tuple_value: object, index: int) -> Expr:
    """A member of a tuple, taken at run time even if the tuple is written out."""
    whole = as_expr(tuple_value)
    if type(whole.ty) is not TupleType:
        message = f"expected a tuple, found {type_text(whole.ty)}"
        raise error("bad-operand", message).about(tuple_value)
    return tuple_member(whole, index)


def _extents(shape: Expr) -> list[Expr]:
    if shape.ty.values is None:
        message = f"the extents of {describe(shape)} are not known"
        raise error("run-time-value", message).about(shape).help("name them with `R.match_cast`")
    return list(shape.ty.values)


def _extent(shape: Expr, index: Any) -> Any:
    extents = _extents(shape)
    if not isinstance(index, slice) and not -len(extents) <= index.__index__() < len(extents):
        raise error("bad-index", f"this shape has rank {len(extents)}").about(index)
    return extents[index]


ShapeType.operators.update({"[]": _extent, "unpack": _extents})
