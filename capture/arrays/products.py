"""`@`, `np.dot` and `np.outer`. Native code calls NumPy's loop, and so the BLAS that NumPy uses."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...runtime.core.nodes import Expr
from ..builder import Builder
from ..expressions import constant, equal, is_finite, known, op, pick
from ..values import COMPLEX_PARTS, STORED, Array, Shaped, described, refusal
from . import ufuncs
from .formulas import as_kind, common_shape, copied
from .memory import allocate, check_flags
from .routines import ask_numpy
from .views import as_value, read, reshaped, with_axes, write


def _factors(b: Builder, left: object, right: object) -> list[Array]:
    for factor in (left, right):
        if not (isinstance(factor, Shaped) and factor.shape):
            raise refusal(f"a matrix product with {described(factor)}")
    return b.solid([left, right])  # type: ignore[no-any-return]


def _shape(b: Builder, x: Array, y: Array) -> list[Expr]:
    """The shape of the product of the last two axes."""
    b.check(equal(x.shape[-1], y.shape[-2:][0]), "the shapes agree")
    return [*x.shape[-2:-1], *y.shape[-2:][1:]]


def matmul(b: Builder, left: object, right: object, /) -> Any:
    x, y = _factors(b, left, right)
    shape = _shape(b, x, y)
    if len(x.shape) > 2 or len(y.shape) > 2:
        batch = common_shape(b, [x.shape[:-2], y.shape[:-2]])
        return ask_numpy(b, np.matmul, [x, y], {}, [*batch, *shape])
    kind = np.result_type(x.kind, y.kind).type
    x, y = (b.solid(as_kind(b, factor, kind)) for factor in (x, y))
    return _finished(b, _product(b, x, y, shape))


def _product(b: Builder, x: Array, y: Array, shape: list[Expr]) -> Array:
    result = allocate(b, x.kind, shape)
    rows, columns = (0 if len(x.shape) > 1 else None), (1 if len(y.shape) > 1 else None)
    matrices = (
        with_axes(x, [rows, len(x.shape) - 1]),
        with_axes(y, [0, columns]),
        with_axes(result, [rows, columns and len(shape) - 1]),
    )
    steps = [constant(0)] * 3
    for matrix in matrices:  # The loop chooses its way by the strides, which NumPy clears so.
        for extent, stride in zip(matrix.shape, matrix.strides, strict=True):
            steps.append(pick(op("eq", extent, 1), constant(0), stride))
    sizes = constant(1), *matrices[0].shape, matrices[1].shape[1]
    ufuncs.run_loop(b, np.matmul, [x.kind] * 3, matrices, sizes, steps)
    return result


def _finished(b: Builder, result: Array) -> Any:
    ty, watched = STORED[result.kind], b.host.watched()
    value = None if result.shape else read(b, result, result.origin)
    if ty.is_float and isinstance(value, Expr) and "under" not in watched:
        with b.when(op("not", is_finite(value))):  # That is quicker to test than the flags are.
            check_flags(b)
    elif ty.is_float:
        check_flags(b)
    return result if value is None else as_value(value)


def dot(b: Builder, left: object, right: object, /) -> Any:
    x, y = _factors(b, left, right)
    if len(x.shape) > 2 or len(y.shape) > 2:
        raise refusal("`np.dot` of more than two dimensions")
    shape, kind = _shape(b, x, y), np.result_type(x.kind, y.kind).type
    if not STORED[kind].is_float:
        return matmul(b, x, y)
    if shape:
        if x.kind is not y.kind or not (x.contiguous and y.contiguous):
            return ask_numpy(b, np.dot, [x, y], {}, shape)
        for extent in (*x.shape, *y.shape):  # `np.dot` has ways of its own for single rows.
            if known(extent) in (0, 1):
                return ask_numpy(b, np.dot, [x, y], {}, shape)
            b.check(op("lt", 1, extent), "each extent is more than 1")
        return matmul(b, x, y)
    x, y = (_forward(b, b.solid(as_kind(b, factor, kind))) for factor in (x, y))
    if kind in COMPLEX_PARTS:
        b.check(op("ne", x.shape[0], 1), "there is not just one product")
    result = _product(b, x, y, shape)
    if kind not in COMPLEX_PARTS:
        with b.when(op("eq", x.shape[0], 1)):  # One product is not added to 0, so it may be -0.0.
            write(b, result, result.origin, op("mul", read(b, x, x.origin), read(b, y, y.origin)))
    return _finished(b, result)


def _forward(b: Builder, vector: Array) -> Array:
    """`np.dot` copies a vector that BLAS would not take."""
    (stride,) = vector.strides
    if (known(stride) or 1) < 0:
        return copied(b, vector)
    b.check(op("lt", 0, stride), "the vector goes forward")
    return vector


def outer(b: Builder, left: object, right: object, /) -> Any:
    x, y = (reshaped(b, factor, -1) for factor in _factors(b, left, right))
    return ufuncs.call(b, np.multiply, with_axes(x, [0, None]), with_axes(y, [None, 0]))
