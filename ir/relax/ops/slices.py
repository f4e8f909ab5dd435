"""Reading and replacing strided slices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm, Tuple, TupleType
from ...numbers.arith import if_then_else, maximum, minimum
from ...numbers.scalar import Sub
from ...types import INT64
from ..op import Args, as_dim, tensor_of
from ..types import TensorType, type_text
from .arguments import Scalar, flag, integer, integer_scalar
from .arrays import Array, moving, require_shape
from .create import step_count
from .long_slices import folded_length, is_long
from .rules import (
    agree,
    agree_dims,
    axes_of,
    axis_of,
    check_count,
    common_dtype,
    extent,
    extents,
    of_known_rank,
    of_rank,
    plain,
    with_dims,
    with_rank,
)

Indices = Sequence[int | Expr] | Expr
_PARTS = ("axes", "begin", "end", "strides")


def _entries(operand: Expr, name: str) -> list[Any] | None:
    """The integers in a tuple, unless it is held in a variable."""
    ty = operand.ty
    if type(ty) is not TupleType or not all(field is INT64 for field in ty.fields):
        message = f"`{name}` must be a tuple of int64 values, not {type_text(ty)}"
        raise error("bad-argument", message).about(operand)
    if type(operand) is not Tuple:
        return None
    return list(map(plain, operand.fields))


def _clamped(index: Any, size: Any, backwards: bool) -> Any:
    """Where Python's slices put `index`."""
    if index is size and not backwards:
        return index
    if type(index) is not int:
        is_offset = type(index) is Sub and type(index.b) is IntImm
        negative = index.a < index.b if is_offset else index < 0
        index = if_then_else(negative, index + size, index)
    elif index < 0:
        index = as_dim(index) + size
    low, high = (-1, size - 1) if backwards else (0, size)
    return minimum(maximum(as_dim(index), low), high)


def _distance(size: object, begin: object, end: object, backwards: bool) -> Expr:
    """How far a slice goes. One that covers the last few elements has a short form."""
    if not backwards and end is size and type(begin) is int and begin < 0:
        return minimum(as_dim(-begin), size)
    if backwards and type(begin) is type(end) is int and end < begin == -1:
        return minimum(as_dim(-end - 1), size)
    first, last = (_clamped(index, size, backwards) for index in (begin, end))
    distance: Expr = first - last if backwards else last - first
    return maximum(distance, as_dim(0)) if is_long(size) else extent(distance, (size,))


def _length(size: Any, begin: Any, end: Any, stride: Any, inbound: bool) -> Any:
    if type(stride) is int and stride == 0:
        raise error("bad-argument", "a stride must not be 0")
    if inbound:
        return step_count(begin, end, stride)
    if type(size) is type(begin) is type(end) is type(stride) is int:
        return max(step_count(*slice(begin, end, stride).indices(size)), 0)
    if is_long(size) and (folded := folded_length(size, begin, end, stride)) is not None:
        return folded
    if type(stride) is int:
        return step_count(0, _distance(size, begin, end, stride < 0), abs(stride))
    forwards = step_count(_clamped(begin, size, False), _clamped(end, size, False), stride)
    backwards = step_count(_clamped(end, size, True), _clamped(begin, size, True), -stride)
    return if_then_else(stride < 0, backwards, forwards)


def _slice_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    parts: list[Any] = [_entries(arg, name) for arg, name in zip(args[1:], _PARTS, strict=False)]
    count = len(args[1].ty.fields)
    for arg, name in zip(args[2:], _PARTS[1:], strict=False):
        check_count(len(arg.ty.fields), count, "value", f"in `{name}` as in `axes`")
    known = ty.dims
    if count == 0 and known is None:
        return ty
    if known is None or any(part is None for part in parts):
        return with_rank(ty, ty.ndim)
    axes, begins, ends, strides = [*parts, [1] * count][:4]
    dims = list(known)
    axes = axes_of([integer(axis, "axes") for axis in axes], ty.ndim)
    for axis, begin, end, stride in zip(axes, begins, ends, strides, strict=True):
        length = _length(plain(dims[axis]), begin, end, stride, attrs["assume_inbound"])
        dims[axis] = length if is_long(dims[axis]) and is_long(length) else extent(length, known)
    return with_dims(ty, dims)


def _slice(
    x: Array,
    axes: Sequence[int],
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int] | None = None,
    *,
    assume_inbound: bool,
) -> Array:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, begin, end, strides or [1] * len(axes), strict=True):
        index[axis] = slice(*bounds)
        size = x.shape[axis]
        if assume_inbound and len(range(size)[index[axis]]) != step_count(*bounds):
            shown = ":".join(map(str, bounds))
            raise IndexError(f"the slice {shown} is out of range for axis {axis} of size {size}")
    return x[tuple(index)]


_SLICE = moving("strided_slice", _slice_type, _slice)


def strided_slice(
    x: Expr,
    axes: Indices,
    begin: Indices,
    end: Indices,
    strides: Indices | None = None,
    assume_inbound: bool = False,
) -> Call:
    """Slice each of `axes` as Python does. `assume_inbound` promises that nothing is clamped."""
    args = (x, axes, begin, end) if strides is None else (x, axes, begin, end, strides)
    return _SLICE.call(args, {"assume_inbound": flag(assume_inbound, "assume_inbound")})


def _dynamic_slice_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    if ty.ndim < 0:
        return ty
    for arg, name in zip(args[1:], _PARTS[1:], strict=True):
        part = of_known_rank(tensor_of(arg), name, 1)
        if part.dtype not in (None, INT64):
            raise error("dtype-mismatch", f"`{name}` must hold int64, not {part.dtype}").about(arg)
        if part.dims is None:
            raise error("shape-mismatch", f"the length of `{name}` must be known").about(arg)
        agree(part.dims[0], ty.ndim, f"the length of `{name}` and the rank", surely=True)
    return with_rank(ty, ty.ndim)


def _dynamic_slice(x: Array, begin: Array, end: Array, strides: Array) -> Array:
    bounds = (part.tolist() for part in (begin, end, strides))
    return _slice(x, range(x.ndim), *bounds, assume_inbound=False)


_DYNAMIC_SLICE = moving("dynamic_strided_slice", _dynamic_slice_type, _dynamic_slice)


def dynamic_strided_slice(x: Expr, begin: Expr, end: Expr, strides: Expr) -> Call:
    """Slice every axis, with bounds that are held in int64 vectors."""
    return _DYNAMIC_SLICE.call((x, begin, end, strides))


def _slice_scatter_type(args: Args, attrs: Attrs) -> TensorType:
    data, source = tensor_of(args[0]), tensor_of(args[1])
    axis = axis_of(attrs["axis"], data.ndim)
    common_dtype((data, source))
    if data.ndim >= 0:
        of_rank(source, "src", data.ndim)
    dims, given = extents(data), extents(source)
    if dims is not None and given is not None:
        wanted = list(dims)
        if all(type(arg) is IntImm for arg in (dims[axis], *args[2:])):
            start, end, step = map(plain, args[2:])
            wanted[axis] = _length(plain(dims[axis]), start, end, step, inbound=True)
        else:
            wanted[axis] = given[axis]
        agree_dims(wanted, given, "the shapes of the slice and of `src`")
    return data


def _slice_scatter(x: Array, source: Array, start: int, end: int, step: int, axis: int) -> Array:
    result = x.copy()
    target = result[(slice(None),) * (axis % x.ndim) + (slice(start, end, step),)]
    require_shape(source, target.shape, "src")
    target[...] = source
    return result


_SLICE_SCATTER = moving("slice_scatter", _slice_scatter_type, _slice_scatter)


def slice_scatter(
    input_tensor: Expr, src: Expr, start: Scalar, end: Scalar, step: Scalar, axis: int = 0
) -> Call:
    """A copy of `input_tensor` with `src` in place of the slice `start:end:step` of `axis`."""
    bounds = map(integer_scalar, (start, end, step), ("start", "end", "step"))
    return _SLICE_SCATTER.call((input_tensor, src, *bounds), {"axis": integer(axis, "axis")})
