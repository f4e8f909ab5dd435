"""Rules for tirx."""

from __future__ import annotations

from typing import Any

import tvm
import tvm.s_tir
from tvm import tirx as theirs

from ...ir.data import NO_ATTRS, Attrs
from ...ir.expr import Call, IntImm, TupleType
from ...ir.tirx import layout, nodes, ops
from .converters import Exporter, Importer, Steps, cannot_import, exports, imports, mirror
from .shared import ATTRS_RULES, CALL_MENDS, CALL_RULES, opaque

_LOOP_KINDS = ("serial", "parallel", "vectorized", "unroll", "thread_binding")
_AXIS_KINDS = ("spatial", "thread", "reduce", "scan", "opaque")
"""Both are in the order of TVM's enumerations."""
_ATTRS_CLASSES = {
    ops.CALL_FFI_KERNEL.name: "tirx.CallFFIKernelAttr",
    ops.TENSORMAP_ENCODE_TILED.name: "tirx.TensorMapEncodeTiledAttr",
}
_new_buffer_type = tvm.get_global_func("tirx.BufferType")

opaque(nodes.REGION, theirs.stmt.BufferRegionType)
opaque(ops.TENSOR_MAP, theirs.type.TensorMapType)

mirror(nodes.TensorLoad, tvm.ir.TensorLoad, "source indices", build=theirs.BufferLoad)
mirror(nodes.TensorRegion, tvm.ir.TensorRegion, "source region ty")
mirror(nodes.CommReducer, theirs.CommReducer, "lhs rhs result identity_element")
mirror(
    nodes.IndexMap, theirs.IndexMap, "initial_indices final_indices inverse_index_map", span=False
)
mirror(nodes.SeqStmt, theirs.SeqStmt, "seq")
mirror(nodes.BufferStore, theirs.BufferStore, "buffer value indices")
mirror(nodes.Evaluate, theirs.Evaluate, "value")
mirror(nodes.Bind, theirs.Bind, "var value")
# The Python constructors of these two refuse the chain of spans that an inline function gives.
_allocate, _declare = map(tvm.get_global_func, ("tirx.AllocBuffer", "tirx.DeclBuffer"))
mirror(nodes.AllocBuffer, theirs.AllocBuffer, "buffer annotations", build=_allocate)
mirror(nodes.DeclBuffer, theirs.DeclBuffer, "buffer data", build=_declare)
mirror(nodes.While, theirs.While, "condition body")
mirror(nodes.IfThenElse, theirs.IfThenElse, "condition then_case else_case")
mirror(nodes.AssertStmt, theirs.AssertStmt, "condition error_kind message_parts")
mirror(nodes.AttrStmt, theirs.AttrStmt, "node attr_key value body")
mirror(nodes.Return, theirs.stmt.Return, "value")
mirror(nodes.MatchBufferRegion, tvm.s_tir.MatchBufferRegion, "buffer source", span=False)
mirror(
    nodes.SBlock,
    tvm.s_tir.SBlock,
    "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations",
)
mirror(nodes.SBlockRealize, tvm.s_tir.SBlockRealize, "iter_values predicate block")

imports(theirs.stmt.Break)(lambda into, jump: nodes.Evaluate(ops.BREAK_LOOP()))
imports(theirs.stmt.Continue)(lambda into, jump: nodes.Evaluate(ops.CONTINUE_LOOP()))


@imports(theirs.SeqStmt)
def _import_sequence(into: Importer, sequence: Any) -> Steps:
    """TVM's passes leave sequences inside sequences."""
    flat: list[nodes.Stmt] = []
    for statement in (yield sequence.seq):
        flat += statement.seq if type(statement) is nodes.SeqStmt else (statement,)
    return nodes.SeqStmt(tuple(flat))


@exports(nodes.BufferType)
def _export_buffer_type(out: Exporter, ty: nodes.BufferType) -> Steps:
    shape, strides, offset, address = yield ty.shape, ty.strides, ty.elem_offset, ty.allocated_addr
    if ty.layout == nodes.DEFAULT_LAYOUT:
        arrangement = theirs.layout.TileLayout(theirs.layout.S[tuple(shape)])
    else:
        arrangement = yield ty.layout and layout.spelled_out(ty.layout, ty.shape, ty.storage_scope)
    return _new_buffer_type(
        *(ty.storage_scope, ty.dtype.dtype, shape, strides, offset),
        *(ty.data_alignment, ty.offset_factor, arrangement, address, out.span(ty)),
    )


@imports(theirs.buffer.BufferType)
def _import_buffer_type(into: Importer, ty: Any) -> Steps:
    given = {field.name: getattr(ty, field.name) for field in nodes.BufferType.node_fields}
    fields = dict((yield given))
    fields["layout"] = layout.as_held(fields["layout"], fields["shape"], fields["storage_scope"])
    return nodes.BufferType(**fields)


@exports(nodes.IterVar)
def _export_axis(out: Exporter, axis: nodes.IterVar) -> Steps:
    dom, var = yield axis.dom, axis.var
    kind = _AXIS_KINDS.index(axis.iter_type)
    fields = {"dom": dom, "var": var, "iter_type": kind, "thread_tag": axis.thread_tag}
    # Unlike the parser, the constructor refuses a thread of another dtype than its extent.
    return tvm.ir.make_node("tirx.IterVar", **fields, span=out.span(axis))


@imports(theirs.IterVar)
def _import_axis(into: Importer, axis: Any) -> Steps:
    if axis.iter_type >= len(_AXIS_KINDS):
        raise cannot_import(f"`IterVar` of kind {axis.iter_type}")
    dom, var, tag = yield axis.dom, axis.var, axis.thread_tag
    return nodes.IterVar(dom, var, _AXIS_KINDS[axis.iter_type], tag)


@exports(nodes.For)
def _export_loop(out: Exporter, loop: nodes.For) -> Steps:
    head = yield loop.loop_var, loop.min, loop.extent
    rest = yield loop.body, loop.thread_binding, loop.annotations, loop.step
    return theirs.For(*head, _LOOP_KINDS.index(loop.kind), *rest, out.span(loop))


@imports(theirs.For)
def _import_loop(into: Importer, loop: Any) -> Steps:
    start, extent, var, body = yield loop.min, loop.extent, loop.loop_var, loop.body
    step, thread, annotations = yield loop.step, loop.thread_binding, loop.annotations
    return nodes.For(start, extent, var, body, _LOOP_KINDS[loop.kind], step, thread, annotations)


@exports(nodes.PrimFunc)
def _export_kernel(out: Exporter, kernel: nodes.PrimFunc) -> Steps:
    params, body, result, attrs = yield kernel.params, kernel.body, kernel.ret_type, kernel.attrs
    result = tvm.ir.TupleType([]) if result is None else result
    return theirs.PrimFunc(params, body, result, tvm.ir.DictAttrs(attrs), out.span(kernel))


@imports(theirs.PrimFunc)
def _import_kernel(into: Importer, kernel: Any) -> Steps:
    stated = None if type(kernel.ret_type) is tvm.ir.Type else kernel.ret_type
    outer, into.in_kernel = into.in_kernel, True
    params, result, attrs, body = yield kernel.params, stated, kernel.attrs, kernel.body
    into.in_kernel = outer
    if type(result) is TupleType and not result.fields:
        result = None
    attrs = attrs or NO_ATTRS
    return nodes.PrimFunc(params, result, attrs, body, str(attrs.get("global_symbol", "main")))


def _intrinsic_id(out: Exporter, call: Any) -> Any:
    number = tvm.target.codegen.llvm_lookup_intrinsic_id(call.args[0].value)
    if not number:
        raise LookupError(f"its LLVM has no intrinsic called {call.args[0].value!r}")
    return theirs.IntImm("uint32", number, out.span(call))


def _with_intrinsic_name(call: Call) -> Call:
    """The number means something only to the LLVM inside this TVM."""
    if not call.args or type(number := call.args[0]) is not IntImm:
        return call
    name = tvm.target.codegen.llvm_get_intrinsic_name(number.value)
    return call.replace(args=(ops.LLVM_INTRINSIC_ID(str(name)), *call.args[1:]))


def _with_dtype_name(call: Call) -> Call:
    name = str(call.attrs["descriptor_dtype"])
    return call.replace(attrs=Attrs({**call.attrs, "descriptor_dtype": name}))


def _typed_attrs(call: Call) -> Steps | None:
    def steps(class_name: str) -> Steps:
        return tvm.ir.make_node(class_name, **(yield call.attrs))

    class_name = _ATTRS_CLASSES.get(getattr(call.op, "name", ""))
    return None if class_name is None else steps(class_name)


CALL_RULES[ops.LLVM_INTRINSIC_ID.name] = _intrinsic_id
CALL_MENDS[ops.CALL_LLVM_INTRIN.name] = _with_intrinsic_name
CALL_MENDS[ops.CALL_LLVM_PURE_INTRIN.name] = _with_intrinsic_name
CALL_MENDS[ops.TENSORMAP_ENCODE_TILED.name] = _with_dtype_name
ATTRS_RULES.append(_typed_attrs)
