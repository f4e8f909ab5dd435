"""Makes the step that runs an operator. Whatever its types decide is decided here, once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from ...ir.display.diagnostics import DiagnosticError
from ...ir.expr import Call, IntImm
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.relax.op import RelaxOp
from ...ir.relax.ops.arrays import NumPyMeaning, finished
from ...ir.relax.types import TensorType
from ...ir.types import FLOAT32, FLOAT64, PrimType
from ..errors import located
from .values import Scope, contiguous, converted

Step: TypeAlias = Callable[[Scope], Any]
Fetch: TypeAlias = Callable[[Scope], Sequence[Any]]
FAILURES = (IndexError, ZeroDivisionError, OverflowError, MemoryError, TypeError, ValueError)

_SAME_IN_NUMPY: dict[str, Callable[..., Any]] = {
    f"relax.{name}": getattr(np, name)
    for name in ("matmul", "add", "subtract", "multiply", "divide", "exp", "sqrt", "tanh")
}
"""On tensors that all hold float32, or all float64."""


def at_call(problem: Exception, op: RelaxOp, call: Call) -> Exception:
    """Turn one of the `FAILURES` into an error that names the operator and the place of `call`."""
    kind = next(kind for kind in FAILURES if isinstance(problem, kind))
    if str(problem).startswith("array is too big"):  # NumPy calls that a `ValueError`.
        kind = MemoryError
    return located(kind, f"`R.{op.written}`: {problem}", call)


def _arrays(operands: Sequence[Any]) -> list[np.ndarray[Any, Any]]:
    items = [item for value in operands for item in (value if type(value) is tuple else (value,))]
    return [item for item in items if isinstance(item, np.ndarray)]


def detached(result: object, operands: Sequence[Any]) -> Any:
    """`result`, with each tensor contiguous, writable and apart from the operands' memory."""
    arrays = _arrays(operands)

    def apart(array: np.ndarray[Any, Any]) -> Any:
        if array.flags.carray and not any(np.may_share_memory(array, x) for x in arrays):
            return np.asarray(array)
        return np.array(array, order="C")

    return converted(result, apart)


def _function(call: Any) -> Callable[..., Any]:
    """The meaning of `call`, as a function of its operands alone."""
    meaning: NumPyMeaning = call.op.run
    dtypes = {
        x.dtype if type(x) is TensorType else None for x in (call.ty, *(a.ty for a in call.args))
    }
    if call.op.name in _SAME_IN_NUMPY and dtypes in ({FLOAT32}, {FLOAT64}):
        return _SAME_IN_NUMPY[call.op.name]
    if call.op.name == "relax.permute_dims":
        return methodcaller("transpose", call.attrs["axes"])
    return meaning.prepared(call.attrs, [arg.ty for arg in call.args])


def _has_annotated_dtype(call: Any) -> bool:
    """Whether the result takes its dtype from operands whose types leave it unknown."""
    types = [ty for arg in call.args for ty in getattr(arg.ty, "fields", (arg.ty,))]
    if not any(type(ty) is TensorType and ty.dtype is None for ty in types):
        return False
    try:
        inferred = call.op.infer(call.args, call.attrs)
    except DiagnosticError:  # The operator fails when it runs.
        return False
    return type(inferred) is TensorType and inferred.dtype is None


def _checking_dtype(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    """`function`, but refusing operands whose result would have to be converted to `dtype`."""

    def checked(*values: Any) -> Any:
        found = [array.dtype for array in _arrays(values)]
        if dtype not in found:
            raise TypeError(f"the result is annotated as {dtype}, but its operand holds {found[0]}")
        return function(*values)

    return checked


def _shape_test(ty: TensorType) -> Callable[[tuple[int, ...]], bool]:
    """Whether a shape has the rank and the constant extents of `ty`."""
    known = [(k, dim.value) for k, dim in enumerate(ty.dims or ()) if type(dim) is IntImm]
    if len(known) == ty.ndim:
        return tuple([size for _, size in known]).__eq__

    def fits(shape: tuple[int, ...]) -> bool:
        if len(shape) != ty.ndim:
            return False
        for axis, size in known:  # noqa: SIM110  (`all` is several times slower)
            if shape[axis] != size:
                return False
        return True

    return fits


def numpy_step(call: Any, fetch: Fetch, may_be_view: bool) -> Step:
    """The step for an operator with a `NumPyMeaning`."""
    function, ty, ndarray = _function(call), call.ty, np.ndarray
    is_typed = type(ty) is TensorType and ty.dtype is not None
    dtype = numpy_dtype(ty.dtype) if is_typed else None
    fits = _shape_test(ty) if is_typed else None
    is_new = isinstance(function, np.ufunc)
    if dtype is not None and _has_annotated_dtype(call):
        function = _checking_dtype(function, dtype)

    def step(scope: Scope) -> Any:
        values = fetch(scope)
        try:
            result = function(*values)
            if not (type(result) is ndarray and result.dtype is dtype and fits(result.shape)):  # type: ignore[misc]
                result = finished(result, ty, values)
            if may_be_view or (is_new and result.flags.c_contiguous):
                return result
            return detached(result, values)
        except FAILURES as problem:
            raise at_call(problem, call.op, call) from problem

    return step


def kernel_step(
    kernel: Callable[..., bool], dtype: PrimType, fetch: Fetch, otherwise: Step
) -> Step:
    """The step for a kernel. `fetch` gives the operands and then the result's shape.

    Where the kernel cannot run, `otherwise` gives the result or the error.
    """
    element, empty = numpy_dtype(dtype), np.empty

    def step(scope: Scope) -> Any:
        try:
            arrays = [*fetch(scope)]
            arrays[-1] = result = empty(arrays[-1], element)
        except (NameError, *FAILURES):
            return otherwise(scope)
        return result if kernel(*arrays) or kernel(*map(contiguous, arrays)) else otherwise(scope)

    return step
