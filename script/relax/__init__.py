"""Relax, as scripts write it: `from irloom.script import relax as R`."""

import typing as _typing

from ...ir.relax import structural as _structural
from ...ir.relax.calls import (
    call_builtin_with_ctx,
    call_dps_packed,
    call_inplace_packed,
    call_pure_packed,
    call_py_func,
    call_tir,
    call_tir_inplace,
    invoke_closure,
    invoke_pure_closure,
    make_closure,
)
from ...ir.relax.distributed import device_mesh
from ...ir.relax.structural import (
    assert_op,
    device,
    hint_on_device,
    null_value,
    prim_value,
    shape_of,
    shape_to_tensor,
    stop_lift_params,
    tensor_to_shape,
)
from ..old_spellings import missing as _missing
from . import annotations as _annotations
from . import builtin, ccl, dist, grad, image, memory, nn, vision, vm
from . import forms as _forms
from . import operators as _operators
from .annotations import DTensor, Prim
from .forms import (
    call_packed,
    call_tir_with_grad,
    const,
    dataflow,
    dtype,
    emit,
    emit_match_cast,
    emit_with_ty,
    func_attr,
    function,
    macro,
    match_cast,
    output,
    shape,
    to_vdevice,
)
from .operators import *
from .tensor_expressions import emit_te

# Type checkers let a variable stand alone as an annotation, but not a function.
Any = _annotations.Any
Callable = _annotations.Callable
Shape = _annotations.Shape
Tensor = _annotations.Tensor
Tuple = _annotations.Tuple
ExternFunc = _forms.extern_func
Object = Any
ShapeExpr = _forms.shape_expr
TupleGetItem = _structural.tuple_item
print = _structural.print_values
str = _forms.string
tuple = _forms.tuple_of
cpu, cuda, ext_dev, hexagon, metal, opencl, rocm, vpi, vulkan, webgpu = map(
    _forms.device_of_kind,
    ("cpu", "cuda", "ext_dev", "hexagon", "metal", "opencl", "rocm", "vpi", "vulkan", "webgpu"),
)

# fmt: off
__all__ = [
    "Any", "Callable", "DTensor", "ExternFunc", "Object", "Prim", "Shape", "ShapeExpr", "Tensor",
    "Tuple", "TupleGetItem", "assert_op", "builtin", "call_builtin_with_ctx", "call_dps_packed",
    "call_inplace_packed", "call_packed", "call_pure_packed", "call_py_func", "call_tir",
    "call_tir_inplace", "call_tir_with_grad", "ccl", "const", "cpu", "cuda", "dataflow", "device",
    "device_mesh", "dist", "dtype", "emit", "emit_match_cast", "emit_te", "emit_with_ty",
    "ext_dev",
    "func_attr", "function", "grad", "hexagon", "hint_on_device", "image", "invoke_closure",
    "invoke_pure_closure", "macro", "make_closure", "match_cast", "memory", "metal", "nn",
    "null_value", "opencl", "output", "prim_value", "print", "rocm", "shape", "shape_of",
    "shape_to_tensor", "stop_lift_params", "str", "tensor_to_shape", "to_vdevice", "tuple",
    "vision", "vm", "vpi", "vulkan", "webgpu",
]
# fmt: on
__all__ += _operators.__all__

_UNSUPPORTED = (
    *("Else", "If", "SeqExpr", "Then", "arg", "emit_var_binding"),
    *("emit_with_type", "func_name", "func_ret_ty", "func_ret_type"),
    *("func_ret_value", "rewriter"),
)

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing("R", name, __all__, _UNSUPPORTED)
