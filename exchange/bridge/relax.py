"""Rules for Relax, and for the Python members of modules."""

from __future__ import annotations

import re
import textwrap
from functools import reduce
from typing import Any

import numpy
import tvm
import tvm.script.relax
import tvm_ffi
from tvm import relax as theirs

from ...ir import target
from ...ir.data import NO_ATTRS, Attrs
from ...ir.expr import Call, Range
from ...ir.pyfunc import PyFunc
from ...ir.relax import distributed, memory, nodes, ops, structural, types  # noqa: F401  (operators)
from ...ir.relax.constants import TensorData, const
from ...ir.relax.op import RelaxOp
from ...ir.relax.relations import defined_dims, restrict
from ...ir.traversal import walk
from ...ir.types import PrimType
from .converters import Exporter, Importer, Steps, cannot_import, exports, imports, mirror
from .shared import ATTRS_RULES, CALL_MENDS, dict_attrs, set_type
from .spans import constructor

_RULE_OF_ANY_NAME = "tvm.relax.type.infer_view_ty"
"""TVM 0.27 gives this `derive_func` to an `R.Callable`, whichever name was written."""
_NO_SOURCE = "# Source will be filled for "
"""TVM's mark, before its name, on a Python member that was parsed from text."""
_new_tensor_type = constructor("relax.TensorType")

mirror(nodes.DataflowVar, theirs.DataflowVar, "name ty", "relax.DataflowVar")
mirror(nodes.VarBinding, theirs.VarBinding, "var value", "relax.VarBinding")
mirror(nodes.BindingBlock, theirs.BindingBlock, "bindings")
mirror(nodes.DataflowBlock, theirs.DataflowBlock, "bindings")
mirror(types.ShapeExpr, theirs.ShapeExpr, "values", "relax.ShapeExpr")
mirror(
    nodes.If,
    theirs.If,
    "cond true_branch false_branch ty",
    lambda cond, a, b, ty, span: set_type(theirs.If(cond, a, b, span), ty),
)
mirror(
    types.ShapeType,
    theirs.ShapeType,
    "values ndim",
    lambda values, ndim, span: theirs.ShapeType(values, ndim if values is None else -1, span),
)


def _tensor_type(shape: object, dtype: Any, vdevice: object, ndim: int, span: object) -> Any:
    return _new_tensor_type(shape, dtype, ndim if shape is None else -1, vdevice, span)


mirror(types.TensorType, theirs.TensorType, "shape dtype vdevice ndim", _tensor_type)

exports(types.AnyType)(lambda out, ty: theirs.AnyType())
imports(theirs.AnyType)(lambda into, ty: types.ANY)
exports(target.DummyGlobalInfo)(lambda out, info: theirs.DummyGlobalInfo())
imports(theirs.DummyGlobalInfo)(lambda into, info: target.DummyGlobalInfo())
exports(structural.Device)(lambda out, device: tvm.device(device.device_type, device.index))


@exports(types.FuncType)
def _export_function_type(out: Exporter, ty: types.FuncType) -> Steps:
    params, ret = yield ty.params, ty.ret
    if params is not None:
        return theirs.FuncType(params, ret, ty.purity, out.span(ty))
    derive = None if ty.derive_func is None else tvm.ir.EnvFunc.get(ty.derive_func)
    ret = ret if derive is None else None
    return theirs.FuncType.opaque_func(
        ret=ret, derive_func=derive, purity=ty.purity, span=out.span(ty)
    )


@imports(theirs.FuncType)
def _import_function_type(into: Importer, ty: Any) -> Steps:
    params, ret = yield ty.params, ty.ret
    derive = None if ty.derive_func is None else str(ty.derive_func.name)
    derive = types.FROM_TY_ARGS if derive == _RULE_OF_ANY_NAME else derive
    return types.FuncType(params, ret, bool(ty.purity), derive)


@exports(nodes.MatchCast)
def _export_match_cast(out: Exporter, cast: nodes.MatchCast) -> Steps:
    out.dims = out.dims | defined_dims(cast.ty)
    return theirs.MatchCast(*(yield cast.var, cast.value, cast.ty), out.span(cast))


@imports(theirs.MatchCast)
def _import_match_cast(into: Importer, cast: Any) -> Steps:
    var, value, ty = yield cast.var, cast.value, cast.ty
    into.dims = into.dims | defined_dims(ty)
    return nodes.MatchCast(var, value, ty)


@exports(nodes.SeqExpr)
def _export_sequence(out: Exporter, sequence: nodes.SeqExpr) -> Steps:
    """In TVM, a sequence's type may mention dimensions defined inside it. In irloom it may not."""
    outer = out.dims
    blocks, body = yield sequence.blocks, sequence.body
    ty = yield restrict(sequence.body.ty, out.dims)
    out.dims = outer
    return set_type(theirs.SeqExpr(blocks, body, out.span(sequence)), ty)


@imports(theirs.SeqExpr)
def _import_sequence(into: Importer, sequence: Any) -> Steps:
    outer = into.dims
    blocks, body = yield sequence.blocks, sequence.body
    into.dims = outer
    return nodes.SeqExpr(blocks, body, restrict(body.ty, outer))


@exports(nodes.Function)
def _export_function(out: Exporter, function: nodes.Function) -> Steps:
    stated = [param.ty for param in function.params]
    for ty in walk([ty for ty in stated if type(ty) is not types.TensorType]):
        if type(ty) is types.FuncType and ty.derive_func:  # By name, as TVM's parser gives it.
            written = theirs.FuncType.opaque_func(derive_func=ty.derive_func, purity=ty.purity)
            out.done[id(ty)] = ty, written
    outer, out.dims = out.dims, defined_dims(*stated)
    params, body, ret, attrs = yield function.params, function.body, function.ret_ty, function.attrs
    out.dims = outer
    return theirs.Function(
        params, body, ret, function.is_pure, dict_attrs(attrs), out.span(function)
    )


@imports(theirs.Function)
def _import_function(into: Importer, function: Any) -> Steps:
    outer, params = into.dims, (yield function.params)
    into.dims = defined_dims(*[param.ty for param in params])
    body, ret, attrs = yield function.body, function.ret_ty, function.attrs
    into.dims = outer
    attrs = attrs or NO_ATTRS
    name = str(attrs.get("global_symbol", "main"))
    return nodes.Function(params, body, ret, bool(function.is_pure), attrs, name)


@exports(nodes.ExternFunc)
def _export_extern(out: Exporter, function: nodes.ExternFunc) -> Steps:
    ty, attrs = yield function.stated_ty, function.attrs
    exported = theirs.ExternFunc(function.global_symbol, ty, out.span(function))
    return exported.with_attr(attrs) if attrs else exported


@exports(PyFunc)
def _export_python(out: Exporter, member: PyFunc) -> Any:
    """To TVM it is an external function with these attributes."""
    attrs = {
        "is_pyfunc": True,
        "function_type": "python",
        "python_function_name": member.name,
        "python_source": member.source if member.function else _NO_SOURCE + member.name,
        "python_packed_func": member.function,
    }
    return theirs.ExternFunc(member.name, None, out.span(member)).with_attr(attrs)


@imports(theirs.ExternFunc)
def _import_extern(into: Importer, function: Any) -> Steps:
    attrs = dict(function.attrs.items()) if function.attrs is not None else {}
    if not attrs.get("is_pyfunc"):
        ty, kept = yield function.ty, attrs
        if ty.derive_func is not None:  # Here, unlike in an annotation, the name is the true one.
            ty = ty.replace(derive_func=str(function.ty.derive_func.name))
        return nodes.typed_extern(str(function.global_symbol), ty, kept)
    name, source = str(function.global_symbol), str(attrs.get("python_source", _NO_SOURCE))
    if source.startswith(_NO_SOURCE):
        lost = 'raise NotImplementedError("TVM did not keep the source of this function")'
        return PyFunc(name, f"def {name}(*args, **kwargs):\n    {lost}")
    return PyFunc(name, re.sub(r"\A@.*\bpyfunc\s*\n", "", textwrap.dedent(source)).rstrip())


@exports(nodes.Constant)
def _export_constant(out: Exporter, constant: nodes.Constant) -> Steps:
    value, ty = yield constant.value, constant.ty
    if isinstance(constant.value, PrimType):
        value = value.dtype
    return tvm.ir.GenericConst(value, ty, out.span(constant))


@imports(tvm.ir.GenericConst)
def _import_constant(into: Importer, constant: Any) -> Steps:
    value, ty = yield constant.value, constant.ty
    if not isinstance(value, TensorData | PrimType):
        raise cannot_import(f"constant of class `{type(constant.value).__name__}`")
    return nodes.Constant(value, ty)


@exports(TensorData)
def _export_tensor(out: Exporter, data: TensorData) -> Any:
    return tvm.runtime.empty(data.shape, data.dtype.dtype).copyfrom(data.numpy())


@imports(tvm_ffi.Tensor)
def _import_tensor(into: Importer, tensor: Any) -> Any:
    array = tensor.numpy() if hasattr(tensor, "numpy") else numpy.from_dlpack(tensor)
    return const(array, str(tensor.dtype)).value


@exports(target.VDevice)
def _export_vdevice(out: Exporter, device: target.VDevice) -> Steps:
    return theirs.VDevice((yield device.target), device.vdevice_id, device.memory_scope)


@imports(theirs.VDevice)
def _import_vdevice(into: Importer, device: Any) -> Steps:
    return target.VDevice(*(yield device.target, device.vdevice_id, device.memory_scope))


@exports(distributed.DeviceMesh)
def _export_mesh(out: Exporter, mesh: distributed.DeviceMesh) -> Any:
    devices = tvm.ir.Range(*mesh.devices) if mesh.is_range else list(mesh.devices)
    return theirs.distributed.DeviceMesh(mesh.shape, devices)


@imports(theirs.distributed.DeviceMesh)
def _import_mesh(into: Importer, mesh: Any) -> Steps:
    shape, ids, within = yield mesh.shape, mesh.device_ids, mesh.device_range
    return distributed.device_mesh(shape, within if isinstance(within, Range) else ids)


@exports(types.DTensorType)
def _export_distributed(out: Exporter, ty: types.DTensorType) -> Steps:
    tensor, mesh = yield ty.tensor_ty, ty.device_mesh
    placement = theirs.distributed.Placement.from_text(ty.placement)
    return theirs.distributed.DTensorType(tensor, mesh, placement, out.span(ty))


@imports(theirs.distributed.DTensorType)
def _import_distributed(into: Importer, ty: Any) -> Steps:
    return types.DTensorType(*(yield ty.tensor_ty, ty.device_mesh, ty.placement))


@imports(theirs.distributed.Placement)
def _import_placement(into: Importer, placement: Any) -> str:
    """A sharded axis is of kind 0."""
    return ", ".join("R" if spec.kind else f"S[{spec.axis}]" for spec in placement.dim_specs)


def _operator_attrs(call: Call) -> Steps | None:
    return _spelled_attrs(call.op, call) if isinstance(call.op, RelaxOp) else None


def _spelled_attrs(op: RelaxOp, call: Call) -> Steps:
    """Each operator has a class of attributes, which TVM's function of that name fills in."""
    args, keywords = op.arguments(call)
    given = [str(item) if type(item) is PrimType else item for item in keywords.values()]
    converted, options = yield tuple(args), tuple(given)
    first, *others = op.written.split(".")
    # `vars` has TVM's own member, also while `install()` makes the attribute irloom's.
    function = reduce(getattr, others, vars(tvm.script.relax)[first])
    return function(*converted, **dict(zip(keywords, options, strict=True))).attrs


def _without_mode(call: Call) -> Call:
    """TVM shares the class of `take`'s attributes, and never reads this one."""
    return call.replace(attrs=Attrs(axis=call.attrs["axis"]))


ATTRS_RULES.append(_operator_attrs)
CALL_MENDS["relax.grad.take_backward"] = _without_mode
