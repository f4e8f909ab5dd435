"""`R.dist`: tensors that are spread over a mesh of devices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Expr
from ...ir.relax import calls, constants, distributed
from ...ir.relax.calls import call_tir_local_view
from ...ir.relax.distributed import device_mesh, redistribute_replica_to_shard
from ...ir.relax.nodes import Constant
from ...ir.relax.op import as_type
from ...ir.relax.types import DTensorType, type_text
from ...parser import missing_name
from .annotations import DTensor, find_mesh

__all__ = [
    "DTensor",
    "annotate_sharding",
    "call_tir",
    "call_tir_local_view",
    "const",
    "device_mesh",
    "redistribute",
    "redistribute_replica_to_shard",
]


def _distribution(device_mesh: object, placement: str) -> dict[str, Any]:
    mesh = find_mesh(device_mesh)
    return {"device_mesh": mesh, "placement": distributed.checked_placement(placement, mesh)}


def annotate_sharding(value: Expr, device_mesh: object, placement: str) -> Call:
    """Say how a tensor is to be spread over a mesh."""
    return distributed.ANNOTATE_SHARDING.call((value,), _distribution(device_mesh, placement))


def redistribute(value: Expr, device_mesh: object, placement: str) -> Call:
    """Spread a distributed tensor in another way."""
    return distributed.REDISTRIBUTE.call((value,), _distribution(device_mesh, placement))


def const(value: object, ty: Any) -> Constant:
    """A constant of the distributed type `ty`, whose elements are converted to its dtype."""
    stated = as_type(ty)
    if type(stated) is not DTensorType:
        message = f"expected an `R.DTensor`, found {type_text(stated)}"
        raise error("bad-annotation", message).about(ty)
    return Constant(constants.const(value, stated.tensor_ty.dtype).value, stated)


def call_tir(func: Expr, args: object, out_ty: object) -> Call:
    """`R.call_tir`, with distributed tensors."""
    return calls.call_tir(func, args, out_ty)


if not TYPE_CHECKING:

    def __getattr__(name):
        raise missing_name("R.dist", name, __all__)
