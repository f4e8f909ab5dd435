"""Rules for tirx."""

from __future__ import annotations

from typing import Any

import tvm
import tvm.s_tir
from tvm import tirx as theirs

from ...ir.data import NO_ATTRS, Attrs
from ...ir.expr import Call, IntImm, TupleType
from ...ir.site import placed_at
from ...ir.tirx import layout, nodes, ops
from .converters import (
    Exporter,
    Fields,
    Importer,
    Steps,
    cannot_import,
    exports,
    fields,
    imports,
    mirror,
    spanless,
)
from .shared import ATTRS_RULES, CALL_MENDS, CALL_RULES, dict_attrs, new_object, opaque
from .spans import constructor

_LOOP_KINDS = ("serial", "parallel", "vectorized", "unroll", "thread_binding")
_AXIS_KINDS = ("spatial", "thread", "reduce", "scan", "opaque")
"""Both are in the order of TVM's enumerations."""
_ATTRS_CLASSES = {
    ops.CALL_FFI_KERNEL.name: "tirx.CallFFIKernelAttr",
    ops.TENSORMAP_ENCODE_TILED.name: "tirx.TensorMapEncodeTiledAttr",
}
_new_buffer_type, _new_loop, _new_kernel = map(
    constructor, ("tirx.BufferType", "tirx.For", "tirx.PrimFunc")
)

opaque(nodes.REGION, theirs.stmt.BufferRegionType)
opaque(ops.TENSOR_MAP, theirs.type.TensorMapType)

mirror(nodes.TensorLoad, tvm.ir.TensorLoad, "source indices", "tirx.BufferLoad")
mirror(nodes.TensorRegion, tvm.ir.TensorRegion, "source region ty", "ir.TensorRegion")
mirror(nodes.CommReducer, theirs.CommReducer, "lhs rhs result identity_element")
mirror(
    nodes.IndexMap,
    theirs.IndexMap,
    "initial_indices final_indices inverse_index_map",
    spanless(theirs.IndexMap),
)
for _name, _fields in {
    "SeqStmt": "seq",
    "BufferStore": "buffer value indices",
    "Evaluate": "value",
    "Bind": "var value",
    "AllocBuffer": "buffer annotations",
    "DeclBuffer": "buffer data",
    "While": "condition body",
    "IfThenElse": "condition then_case else_case",
    "AttrStmt": "node attr_key value body",
    "Return": "value",
}.items():
    mirror(getattr(nodes, _name), getattr(theirs.stmt, _name), _fields, f"tirx.{_name}")
mirror(nodes.AssertStmt, theirs.AssertStmt, "condition error_kind message_parts")
mirror(
    nodes.MatchBufferRegion,
    tvm.s_tir.MatchBufferRegion,
    "buffer source",
    spanless(tvm.s_tir.MatchBufferRegion),
)
mirror(
    nodes.SBlock,
    tvm.s_tir.SBlock,
    "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations",
    "s_tir.SBlock",
)
mirror(
    nodes.SBlockRealize,
    tvm.s_tir.SBlockRealize,
    "iter_values predicate block",
    "s_tir.SBlockRealize",
)

imports(theirs.stmt.Break)(lambda into, jump: nodes.Evaluate(ops.BREAK_LOOP()))
imports(theirs.stmt.Continue)(lambda into, jump: nodes.Evaluate(ops.CONTINUE_LOOP()))


@imports(theirs.SeqStmt)
def _import_sequence(into: Importer, sequence: Any) -> Steps:
    """TVM's passes leave sequences inside sequences."""
    flat: list[nodes.Stmt] = []
    for statement in (yield sequence.seq):
        flat += statement.seq if type(statement) is nodes.SeqStmt else (statement,)
    return nodes.SeqStmt(tuple(flat))


def _buffer_fields(ty: nodes.BufferType) -> tuple[object, ...]:
    arrangement = ty.layout
    if arrangement is not None and arrangement != nodes.DEFAULT_LAYOUT:
        with placed_at(ty):
            arrangement = layout.spelled_out(arrangement, ty.shape, ty.storage_scope)
    sizes = ty.shape, ty.strides, ty.elem_offset, ty.data_alignment, ty.offset_factor
    return ty.storage_scope, ty.dtype.dtype, *sizes, arrangement, ty.allocated_addr


def _buffer_type(*parts: Any) -> Any:
    *before, arrangement, address, span = parts
    if type(arrangement) is str:
        arrangement = theirs.layout.TileLayout(theirs.layout.S[tuple(before[2])])
    return _new_buffer_type(*before, arrangement, address, span)


exports(nodes.BufferType)(Fields(_buffer_fields, _buffer_type))


@imports(theirs.buffer.BufferType)
def _import_buffer_type(into: Importer, ty: Any) -> Steps:
    given = {field.name: getattr(ty, field.name) for field in nodes.BufferType.node_fields}
    parts = dict((yield given))
    parts["layout"] = layout.as_held(parts["layout"], parts["shape"], parts["storage_scope"])
    return nodes.BufferType(**parts)


def _axis(dom: object, var: object, kind: str, tag: str, span: object) -> Any:
    """Unlike TVM's parser, its constructor refuses a thread of another dtype than its extent."""
    given = "dom", dom, "var", var, "iter_type", _AXIS_KINDS.index(kind), "thread_tag", tag
    return new_object("tirx.IterVar", *given, "span", span)


exports(nodes.IterVar)(fields("dom var iter_type thread_tag", _axis))


@imports(theirs.IterVar)
def _import_axis(into: Importer, axis: Any) -> Steps:
    if axis.iter_type >= len(_AXIS_KINDS):
        raise cannot_import(f"`IterVar` of kind {axis.iter_type}")
    dom, var, tag = yield axis.dom, axis.var, axis.thread_tag
    return nodes.IterVar(dom, var, _AXIS_KINDS[axis.iter_type], tag)


def _loop(var: object, start: object, extent: object, kind: str, *rest: object) -> Any:
    return _new_loop(var, start, extent, _LOOP_KINDS.index(kind), *rest)


exports(nodes.For)(fields("loop_var min extent kind body thread_binding annotations step", _loop))


@imports(theirs.For)
def _import_loop(into: Importer, loop: Any) -> Steps:
    start, extent, var, body = yield loop.min, loop.extent, loop.loop_var, loop.body
    step, thread, annotations = yield loop.step, loop.thread_binding, loop.annotations
    return nodes.For(start, extent, var, body, _LOOP_KINDS[loop.kind], step, thread, annotations)


def _kernel(params: object, body: object, result: object, attrs: object, span: object) -> Any:
    result = tvm.ir.TupleType([]) if result is None else result
    return _new_kernel(params, body, result, dict_attrs(attrs), span)


exports(nodes.PrimFunc)(fields("params body ret_type attrs", _kernel))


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
