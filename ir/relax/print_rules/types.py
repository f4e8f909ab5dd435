"""Printing Relax's types and devices."""

from __future__ import annotations

from typing import Any

from ...expr import Expr, IntImm, TupleType
from ...printer import Doc, Printer, call, code, expression, unless
from ...printer.direct import Show, direct, later
from ...printer.shared_rules import bare
from ...target import VDevice
from ...types import PrimType, StringType
from ..distributed import DeviceMesh
from ..structural import Device
from ..types import AnyType, DTensorType, FuncType, ShapeExpr, ShapeType, TensorType

SIGNATURE = "relax.signature"
"""Within a signature, tells whether a dimension can be written without quotes."""


def _dim(p: Printer, dim: Expr) -> Any:
    if type(dim) is IntImm:
        return bare(dim)
    is_plain = p.context.get(SIGNATURE)
    return dim if is_plain is None or is_plain(dim) else code("{}", p.text(dim)).standing_for(dim)


def _shape(p: Printer, shape: Expr) -> Any:
    if type(shape) is not ShapeExpr:
        return shape
    return code("{}", tuple(_dim(p, dim) for dim in shape.values)).standing_for(shape)


def _global_infos(p: Printer) -> dict[str, Any]:
    infos: dict[str, Any] = getattr(p.root, "global_infos", {})
    return infos


def placed(p: Printer, place: Any) -> Any:
    """A virtual device or a mesh, by its name in the module if it has one."""
    for key, listed in _global_infos(p).items():
        if place in listed and isinstance(place, DeviceMesh):
            return f"{key}[{listed.index(place)}]"
        if place in listed and key == "vdevice":
            kind = place.target.kind
            alike = [item for item in listed if type(item) is VDevice and item.target.kind == kind]
            return f"{kind}:{alike.index(place)}"
    return place


def type_doc(ty: Any) -> Any:
    """The core prints its own types as kernels write them."""
    if type(ty) is TupleType:
        return call("R.Tuple", *map(type_doc, ty.fields)).standing_for(ty)
    return call("R.Prim", ty) if type(ty) is PrimType else ty


def can_write(ty: Any) -> bool:
    if type(ty) is TupleType:
        return all(map(can_write, ty.fields))
    if type(ty) is FuncType:
        return all(map(can_write, (*(ty.params or ()), ty.ret)))
    return type(ty) is not StringType


@expression(AnyType)
def _any(p: Printer, ty: AnyType) -> Doc:
    return code("R.Any")


@expression(TensorType)
@direct
def _tensor(p: Printer, ty: TensorType, show: Show) -> str:
    shape = ty.shape
    if type(shape) is ShapeExpr and show is not later:
        dims = []
        for dim in shape.values:
            dims.append(f"{dim.value}" if type(dim) is IntImm else show(p, _dim(p, dim)))
        text = f"({dims[0]},)" if len(dims) == 1 else f"({', '.join(dims)})"
    else:
        text = "" if shape is None else show(p, _shape(p, shape))
    if ty.dtype is not None:
        text = f'{text}, dtype="{ty.dtype.dtype}"'
    if shape is None and ty.ndim != -1:
        text += f", ndim={ty.ndim}"
    if ty.vdevice is not None:
        text += f", vdevice={show(p, placed(p, ty.vdevice))}"
    return f"R.Tensor({text.removeprefix(', ')})"


@expression(DTensorType)
def _distributed(p: Printer, ty: DTensorType) -> Doc:
    tensor = ty.tensor_ty
    shape = None if tensor.shape is None else _shape(p, tensor.shape)
    ndim = unless(tensor.ndim if shape is None else -1, -1)
    return call(
        "R.DTensor", shape, tensor.dtype, placed(p, ty.device_mesh), ty.placement, ndim=ndim
    )


@expression(ShapeType)
def _shape_type(p: Printer, ty: ShapeType) -> Doc:
    if ty.values is None:
        return call("R.Shape", ndim=unless(ty.ndim, -1))
    return call("R.Shape", [_dim(p, dim) for dim in ty.values])


@expression(FuncType)
def _callable(p: Printer, ty: FuncType) -> Doc:
    if ty.params is not None:
        return call("R.Callable", tuple(map(type_doc, ty.params)), type_doc(ty.ret), ty.purity)
    if ty.derive_func is not None:
        return call("R.Callable", purity=ty.purity, derive_func=ty.derive_func)
    return call("R.Callable", ret=type_doc(ty.ret), purity=ty.purity)


@expression(DeviceMesh)
def _mesh(p: Printer, mesh: DeviceMesh) -> Doc:
    devices = call("I.Range", *mesh.devices) if mesh.is_range else list(mesh.devices)
    return call("R.device_mesh", mesh.shape, devices)


@expression(Device)
def _device(p: Printer, device: Device) -> Doc:
    return call("R.device", device.device_type, device.index)
