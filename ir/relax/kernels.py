"""Kernels as Relax sees them, and the check of a `call_tir` against its kernel."""

from __future__ import annotations

from typing import Any

from ..display.diagnostics import error, plural, warning
from ..expr import Call, Expr, TupleType
from ..numbers.convert import cast
from ..site import placed_at
from ..tirx.nodes import AllocBuffer, BufferStore, BufferType, PrimFunc, SBlock
from ..traversal import walk
from ..types import INT64, PrimType
from .calls import callee_name, output_types, solve_arguments
from .op import with_operands
from .relations import Fit, fit, restrict
from .types import ANY, DTensorType, FuncType, ShapeExpr, TensorType, type_text


def kernel_type(kernel: PrimFunc) -> FuncType:
    """Buffers are tensors, and handles are anything. `is_pure_kernel` tells its true purity."""
    with placed_at(kernel) as cursor:
        result = TupleType(()) if kernel.ret_type is None else _seen_as(kernel.ret_type)
        params = []
        for param in kernel.params:
            cursor.move(param)
            params.append(_seen_as(param.ty))
        return FuncType.unchecked(tuple(params), result, False, at=kernel)


def _seen_as(ty: Any) -> Any:
    if type(ty) is BufferType:
        dims = tuple([dim if dim.ty is INT64 else cast(dim, INT64) for dim in ty.shape])
        return TensorType.unchecked(ShapeExpr.unchecked(dims), ty.dtype, len(dims))
    return ty if type(ty) is PrimType else ANY


def is_pure_kernel(kernel: PrimFunc) -> bool:
    """Whether a kernel writes only to its own buffers, and calls nothing that may have effects."""
    own: set[Expr] = set()
    for node in walk(kernel.body):
        if type(node) is AllocBuffer:
            own.add(node.buffer)
        elif type(node) is SBlock:
            own.update(node.alloc_buffers)
        elif _has_effect(node, own):
            return False
    return True


def _has_effect(node: Any, own: set[Expr]) -> bool:
    if type(node) is Call:
        return isinstance(node.op, Expr) or getattr(node.op, "effect", None) == "opaque"
    return type(node) is BufferStore and node.buffer not in own


def check_kernel_call(call: Any) -> None:
    """Raise unless the inputs and outputs of `call_tir`, or a relative, fit the kernel."""
    kernel, inputs = call.args[0], call.args[1].fields
    signature = kernel.ty
    if type(signature) is not FuncType or signature.params is None:
        return
    outputs = output_types(call)
    if "inplace_indices" in call.attrs:
        reused = call.attrs["inplace_indices"]
        outputs = tuple(ty for ty, index in zip(outputs, reused, strict=True) if index < 0)
    params = signature.params
    if len(params) != len(inputs) + len(outputs):
        message = (
            f"{callee_name(kernel)} has {plural(len(params), 'parameter')}, but is given "
            f"{plural(len(inputs), 'input')} and {plural(len(outputs), 'output')}"
        )
        problem = error("bad-call", message).note("it is defined here", at=signature)
        raise problem.help("a kernel takes its inputs, then one buffer for each new output")
    if any(type(ty) is DTensorType for ty in (*outputs, *[arg.ty for arg in inputs])):
        return
    solved = solve_arguments(kernel, params, inputs)
    for position, (param, stated) in enumerate(zip(params[len(inputs) :], outputs, strict=True), 1):
        written = restrict(param, solved)
        # TVM checks only a shape that the inputs determine.
        accepted = fit(written, stated) is Fit.ALWAYS
        if not accepted or fit(param, stated, solved) is Fit.NEVER:
            message = (
                f"output {position} is said to be {type_text(stated)}, "
                f"but {callee_name(kernel)} writes {type_text(param if accepted else written)}"
            )
            at = param if type(param) is TensorType else signature
            if not accepted:
                problem = error("type-mismatch", message).note("its parameter is here", at=at)
                raise with_operands(problem, inputs)
            warning("type-mismatch", message).note("its parameter is here", at=at).issue()
