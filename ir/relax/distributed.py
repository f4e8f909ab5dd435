"""Tensors spread over several workers. irloom reads, checks and prints these for TVM."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from ..data import Attrs, Data
from ..display.diagnostics import error, plural
from ..expr import Call, Expr, IntImm, Range, Var
from ..numbers.arith import floordiv, multiply
from .constants import natural_numbers
from .op import Args, RelaxOp, tensor_of
from .structural import same_as_operand
from .types import DTensorType, TensorType, tensor_type, type_text

_REDUCTIONS = ("sum", "prod", "min", "max", "avg")


class DeviceMesh(Data, tag="relax.DeviceMesh"):
    """Devices in a grid. `devices` holds their ids; or, if `is_range`, the first and the end."""

    __slots__ = ("shape", "devices", "is_range")  # noqa: RUF023  (the order of the parts)
    exposed = ("shape",)

    def __init__(self, shape: tuple[int, ...], devices: tuple[int, ...], is_range: bool) -> None:
        self.shape = shape
        self.devices = devices
        self.is_range = is_range


def device_mesh(shape: Sequence[int], device_ids: Sequence[int] | Range) -> DeviceMesh:
    """A grid of this shape over a list of device ids, or over an `I.Range` of them."""
    extents = natural_numbers(shape)
    if isinstance(device_ids, Range):
        first, count = int(device_ids.min), int(device_ids.extent)
        mesh = DeviceMesh(extents, (first, first + count), True)
    else:
        mesh = DeviceMesh(extents, natural_numbers(device_ids), False)
        count = len(mesh.devices)
    if math.prod(extents) != count:
        message = f"a mesh of shape {extents} cannot hold {plural(count, 'device')}"
        raise error("bad-argument", message).about(device_ids)
    return mesh


def checked_placement(placement: object, mesh: DeviceMesh) -> str:
    """A placement in its usual spelling: "R" or "S[axis]" for each axis of the mesh."""
    parts = "".join(str(placement).split()).split(",")
    if len(parts) != len(mesh.shape) or not all(re.fullmatch(r"R|S\[\d+]", p) for p in parts):
        message = f'a placement has "R" or "S[axis]" for each of the {len(mesh.shape)} mesh axes'
        raise error("bad-argument", message).about(placement)
    return ", ".join(parts)


def _redistributed_type(args: Args, attrs: Attrs) -> DTensorType:
    if type(args[0].ty) is not DTensorType:
        message = f"expected a distributed tensor, found {type_text(args[0].ty)}"
        raise error("bad-operand", message).about(args[0])
    return DTensorType(args[0].ty.tensor_ty, attrs["device_mesh"], attrs["placement"])


def _workers(attrs: Attrs) -> int:
    count = attrs["num_workers"]
    if type(count) is not int or not 0 < count < 1 << 31:
        raise error("bad-argument", "`num_workers` must be a positive integer").about(count)
    return count


def _gathered_type(args: Args, attrs: Attrs) -> TensorType:
    tensor = tensor_of(args[0])
    if not tensor.dims:
        return tensor
    first, *rest = tensor.dims
    return tensor_type([multiply(first, _workers(attrs)), *rest], tensor.dtype, tensor.vdevice)


def _scattered_type(args: Args, attrs: Attrs) -> TensorType:
    tensor, axis, workers = tensor_of(args[0]), attrs["axis"], _workers(attrs)
    dims = list(tensor.dims or ())
    if type(axis) is not int or not 0 <= axis < len(dims):
        raise error("bad-axis", "`axis` must name one of the tensor's known extents").about(axis)
    extent = dims[axis]
    if type(extent) is IntImm and extent.value % workers:
        message = f"an extent of {extent.value} cannot be shared among {workers} workers"
        raise error("shape-mismatch", message)
    dims[axis] = floordiv(extent, workers)
    return tensor_type(dims, tensor.dtype, tensor.vdevice)


def _resharded_type(args: Args, attrs: Attrs) -> TensorType | DTensorType:
    ty = args[0].ty
    if type(ty) is not DTensorType:
        return _scattered_type(args, attrs)
    _scattered_type((Var("", ty.tensor_ty),), attrs)
    if ty.placement != "R" or ty.device_mesh.shape != (attrs["num_workers"],):
        message = "the tensor must be replicated over a mesh of shape `(num_workers,)`"
        raise error("bad-operand", message).about(args[0])
    return DTensorType(ty.tensor_ty, ty.device_mesh, f"S[{attrs['axis']}]")


ANNOTATE_SHARDING = RelaxOp("dist.annotate_sharding", same_as_operand)
REDISTRIBUTE = RelaxOp("dist.redistribute", _redistributed_type)
REPLICA_TO_SHARD = RelaxOp("dist.redistribute_replica_to_shard", _resharded_type)
ALLREDUCE = RelaxOp("ccl.allreduce", same_as_operand)
ALLGATHER = RelaxOp("ccl.allgather", _gathered_type)
BROADCAST = RelaxOp("ccl.broadcast_from_worker0", same_as_operand)
SCATTER = RelaxOp("ccl.scatter_from_worker0", _scattered_type)


def redistribute_replica_to_shard(input: Expr, num_workers: int, axis: int) -> Call:
    """Each worker keeps its own slice of a tensor that they all hold."""
    return REPLICA_TO_SHARD.call((input,), {"num_workers": num_workers, "axis": axis})


def allreduce(x: Expr, op_type: str = "sum", in_group: bool = True) -> Call:
    """Combine the workers' tensors, and give each of them the result."""
    if op_type not in _REDUCTIONS:
        message = f"`op_type` must be one of {', '.join(_REDUCTIONS)}"
        raise error("bad-argument", message).about(op_type)
    return ALLREDUCE.call((x,), {"op_type": op_type, "in_group": bool(in_group)})


def allgather(x: Expr, num_workers: int, in_group: bool = True) -> Call:
    """Join the workers' tensors along the first axis, and give each of them the result."""
    return ALLGATHER.call((x,), {"num_workers": num_workers, "in_group": bool(in_group)})


def broadcast_from_worker0(x: Expr) -> Call:
    """Give every worker the first worker's tensor."""
    return BROADCAST.call((x,))


def scatter_from_worker0(x: Expr, num_workers: int, axis: int = 0) -> Call:
    """Give every worker a slice of the first worker's tensor."""
    return SCATTER.call((x,), {"num_workers": num_workers, "axis": axis})
