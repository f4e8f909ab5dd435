"""Operators that make tensors from shapes and scalars, and masks of matrices."""

from __future__ import annotations

import math
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, FloatImm, IntImm
from ...numbers.arith import divide, subtract
from ...numbers.convert import cast
from ...numbers.numpy_dtypes import numpy_dtype
from ...tirx.math import OPERATORS, ceil
from ...types import FLOAT32, INT64, PrimType
from ..op import Args, as_dim, as_dtype, as_shape, tensor_of
from ..types import TensorType, tensor_type
from .arguments import DType, Scalar, Shape, integer, integer_scalar, required_dtype, scalar
from .arrays import Array, along, moving, np
from .rules import (
    axis_of,
    common_dtype,
    described,
    extent,
    extents,
    integral,
    of_known_rank,
    of_rank_at_least,
    plain,
    with_dtype,
    with_shape,
)


def _filled(shape: tuple[int, ...], value: Any, dtype: PrimType | None, like: Any = None) -> Array:
    if dtype is not None or like is not None:
        value = np.asarray(value).astype(like.dtype if dtype is None else numpy_dtype(dtype))
    return np.full(shape, value)


def _shaped_type(args: Args, attrs: Attrs) -> TensorType:
    return with_shape(args[0], attrs["dtype"])


def _like_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    return with_dtype(ty, attrs["dtype"] or ty.dtype)


def _full_type(args: Args, attrs: Attrs) -> TensorType:
    value = of_known_rank(tensor_of(args[1]), "fill_value", 0)
    return with_shape(args[0], attrs["dtype"] or value.dtype, value.vdevice)


def _full_like_type(args: Args, attrs: Attrs) -> TensorType:
    of_known_rank(tensor_of(args[1]), "fill_value", 0)
    return _like_type(args, attrs)


_ZEROS = moving("zeros", _shaped_type, lambda shape, dtype: _filled(shape, 0, dtype))
_ONES = moving("ones", _shaped_type, lambda shape, dtype: _filled(shape, 1, dtype))
_FULL = moving("full", _full_type, _filled)
_ZEROS_LIKE = moving("zeros_like", _like_type, lambda x, dtype: _filled(x.shape, 0, dtype, x))
_ONES_LIKE = moving("ones_like", _like_type, lambda x, dtype: _filled(x.shape, 1, dtype, x))
_FULL_LIKE = moving("full_like", _full_like_type, lambda x, v, dtype: _filled(x.shape, v, dtype, x))


def zeros(shape: Shape, dtype: DType) -> Call:
    """A tensor of zeros."""
    return _ZEROS.call((as_shape(shape),), {"dtype": required_dtype(dtype)})


def ones(shape: Shape, dtype: DType) -> Call:
    """A tensor of ones."""
    return _ONES.call((as_shape(shape),), {"dtype": required_dtype(dtype)})


def full(shape: Shape, fill_value: Expr, dtype: DType | None = None) -> Call:
    """A tensor filled with `fill_value`, a tensor of rank 0 whose dtype is the default."""
    return _FULL.call((as_shape(shape), fill_value), {"dtype": as_dtype(dtype)})


def zeros_like(x: Expr, dtype: DType | None = None) -> Call:
    """Zeros with the shape of `x`, and by default its dtype."""
    return _ZEROS_LIKE.call((x,), {"dtype": as_dtype(dtype)})


def ones_like(x: Expr, dtype: DType | None = None) -> Call:
    """Ones with the shape of `x`, and by default its dtype."""
    return _ONES_LIKE.call((x,), {"dtype": as_dtype(dtype)})


def full_like(x: Expr, fill_value: Expr, dtype: DType | None = None) -> Call:
    """`fill_value`, a tensor of rank 0, in the shape of `x`, and by default its dtype."""
    return _FULL_LIKE.call((x, fill_value), {"dtype": as_dtype(dtype)})


def step_count(start: Any, end: Any, step: Any) -> Any:
    """How many steps lead from `start` to `end`. A step that is not constant must be positive."""
    if type(step) is int and step < 0:
        start, end, step = end, start, -step
    return (end - start + step - 1) // step


def _arange_type(args: Args, attrs: Attrs) -> TensorType:
    start, end, step = args
    constant = all(isinstance(arg, IntImm | FloatImm) for arg in args)
    if isinstance(step, IntImm | FloatImm) and step.value == 0:
        raise error("bad-argument", "`step` must not be 0").about(step)
    if not any(arg.ty.is_float for arg in args):
        count = step_count(*(plain(as_dim(arg)) for arg in args))
    elif constant:
        steps = (end.value - start.value) / step.value
        if not math.isfinite(steps):
            raise error("bad-argument", "the range must be finite")
        # TVM counts in float32, where 0.3 / 0.1 is not above 3.
        count = divide(cast(subtract(end, start), FLOAT32), step).value  # type: ignore[attr-defined]
        count = math.ceil(count)
    else:
        steps = divide(cast(subtract(end, start), FLOAT32), step)
        count = cast(OPERATORS[ceil](steps), INT64)
    return tensor_type((extent(max(count, 0) if type(count) is int else count),), attrs["dtype"])


def _arange(start: float, end: float, step: float, dtype: PrimType) -> Array:
    if all(isinstance(value, int) for value in (start, end, step)):
        return np.arange(start, end, step)
    return start + step * np.arange(max(math.ceil(float(np.float32(end - start)) / step), 0))


_ARANGE = moving("arange", _arange_type, _arange)


def arange(
    start: Scalar, end: Scalar | None = None, step: Scalar = 1, dtype: DType | None = None
) -> Call:
    """Evenly spaced values, as in `range`. They are int64, or float32 if an argument is a float."""
    if end is None:
        start, end = 0, start
    args = (scalar(start, "start"), scalar(end, "end"), scalar(step, "step"))
    default = FLOAT32 if any(arg.ty.is_float for arg in args) else INT64
    return _ARANGE.call(args, {"dtype": as_dtype(dtype) or default})


def _eye_type(args: Args, attrs: Attrs) -> TensorType:
    return tensor_type([_size(arg) for arg in args[:2]], attrs["dtype"])


def _size(value: Expr) -> Expr:
    return extent(value.value) if type(value) is IntImm else as_dim(value)


def _eye_like_type(args: Args, attrs: Attrs) -> TensorType:
    of_known_rank(tensor_of(args[0]), "x", 2)
    return _like_type(args, attrs)


_EYE = moving("eye", _eye_type, lambda n, m, k, dtype: np.eye(n, m, k, bool))
_EYE_LIKE = moving("eye_like", _eye_like_type, lambda x, k, dtype: np.eye(*x.shape, k, x.dtype))


def eye(n: Scalar, m: Scalar | None = None, k: Scalar = 0, dtype: DType = "float32") -> Call:
    """A matrix of `n` rows and `m` columns, with ones on the `k`-th diagonal above the main one."""
    rows = integer_scalar(n, "n")
    args = (rows, rows if m is None else integer_scalar(m, "m"), integer_scalar(k, "k"))
    return _EYE.call(args, {"dtype": required_dtype(dtype)})


def eye_like(x: Expr, k: Scalar = 0, dtype: DType | None = None) -> Call:
    """Like `eye`, with the shape of the matrix `x`, and by default its dtype."""
    return _EYE_LIKE.call((x, integer_scalar(k, "k")), {"dtype": as_dtype(dtype)})


def _hamming_type(args: Args, attrs: Attrs) -> TensorType:
    if not attrs["dtype"].is_float:
        raise error("dtype-mismatch", f"a window holds floats, not {attrs['dtype']}")
    if type(args[0]) is IntImm:
        integer(args[0].value, "window_size", 1)
    return tensor_type((extent(args[0]),), attrs["dtype"])


def _hamming(size: int, periodic: bool, alpha: float, beta: float, dtype: PrimType) -> Array:
    if size == 1:
        return np.ones(1)
    return alpha - beta * np.cos(2 * math.pi * np.arange(size) / (size if periodic else size - 1))


_HAMMING = moving("hamming_window", _hamming_type, _hamming)


def hamming_window(
    window_size: Scalar, periodic: bool | Expr, alpha: Scalar, beta: Scalar, dtype: DType
) -> Call:
    """`alpha - beta * cos(angle)` over one turn, whose end is left out if `periodic`."""
    size = integer_scalar(window_size, "window_size")
    args = (size, scalar(periodic, "periodic"), scalar(alpha, "alpha"), scalar(beta, "beta"))
    return _HAMMING.call(args, {"dtype": required_dtype(dtype)})


def _triangle_type(args: Args, attrs: Attrs) -> TensorType:
    return of_rank_at_least(tensor_of(args[0]), "x", 2)


_TRIL = moving("tril", _triangle_type, lambda x, k: np.tril(x, int(k)))
_TRIU = moving("triu", _triangle_type, lambda x, k: np.triu(x, int(k)))


def tril(x: Expr, k: Scalar = 0) -> Call:
    """The matrices in `x`, with zeros above their `k`-th diagonal."""
    return _TRIL.call((x, integer_scalar(k, "k")))


def triu(x: Expr, k: Scalar = 0) -> Call:
    """The matrices in `x`, with zeros below their `k`-th diagonal."""
    return _TRIU.call((x, integer_scalar(k, "k")))


def _one_hot_type(args: Args, attrs: Attrs) -> TensorType:
    indices = integral(tensor_of(args[0]), "indices")
    dtype = common_dtype((args[1].ty, args[2].ty))
    ndim = indices.ndim + (indices.ndim >= 0)
    axis, dims = axis_of(attrs["axis"], ndim), extents(indices)
    if dims is not None:
        dims = (*dims[:axis], IntImm(attrs["depth"], INT64), *dims[axis:])
    return described(dims, ndim, dtype, indices.vdevice)


def _one_hot(indices: Array, on: float, off: float, depth: int, axis: int) -> Array:
    classes = along(np.arange(depth), axis, indices.ndim + 1)
    return np.where(np.expand_dims(indices, axis) == classes, on, off)


_ONE_HOT = moving("one_hot", _one_hot_type, _one_hot)


def one_hot(indices: Expr, on_value: Scalar, off_value: Scalar, depth: int, axis: int = -1) -> Call:
    """A new axis of size `depth`, with `on_value` at each index and `off_value` elsewhere."""
    args = (indices, scalar(on_value, "on_value"), scalar(off_value, "off_value"))
    return _ONE_HOT.call(args, {"depth": integer(depth, "depth", 1), "axis": integer(axis, "axis")})


def _size_type(args: Args, attrs: Attrs) -> TensorType:
    tensor_of(args[0])
    return tensor_type((), INT64)


_SIZE = moving("size", _size_type, lambda x: x.size)


def size(expr: Expr) -> Call:
    """The number of elements, as an int64 tensor of rank 0."""
    return _SIZE.call((expr,))
