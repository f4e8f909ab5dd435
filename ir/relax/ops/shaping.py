"""Operators that give one tensor's elements another shape or order."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...algebra.simplify import provably_different
from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm
from ...types import INT64
from ..op import Args, as_expr, as_shape, tensor_of
from ..types import ShapeExpr, TensorType, dim_text, dims_text, tensor_type, type_text
from .arguments import Ints, Shape, integer, integers, optional_integers
from .arrays import Array, checked_indices, moving, np, require_shape
from .rules import (
    agree,
    axes_of,
    axis_of,
    extent,
    extents,
    integral,
    is_one,
    of_known_rank,
    of_rank,
    of_rank_at_least,
    plain,
    product,
    with_dims,
    with_rank,
    with_shape,
)


def _count(dims: Sequence[Expr]) -> Any:
    """The number of elements: a Python integer if it is constant."""
    if len(dims) < 16 and all(type(dim) is IntImm for dim in dims):
        return math.prod([dim.value for dim in dims])  # type: ignore[attr-defined]
    return plain(product(dims))


def _reshape_type(args: Args, attrs: Attrs) -> TensorType:
    data, shape = tensor_of(args[0]), args[1]
    old, new = data.dims, (shape if type(shape) is ShapeExpr else shape.ty).values
    if old is not None and new is not None:
        before, after = _count(old), _count(new)
        constant = type(before) is int and type(after) is int
        if before != after if constant else provably_different(before, after):
            message = f"a tensor of shape {dims_text(old)} cannot take the shape {dims_text(new)}"
            raise error("shape-mismatch", message).help(
                f"the first has {dim_text(before)} elements, and the second {dim_text(after)}"
            )
    if new is None or type(shape) is ShapeExpr:
        return with_shape(shape, data.dtype, data.vdevice)
    return with_dims(data, new)


def _share(old: Sequence[Expr], others: Sequence[Expr]) -> Expr:
    """The extent that makes up the elements of `old` with `others`. Shared symbols cancel."""
    unmatched = Counter(id(dim) for dim in old if type(dim) is not IntImm)
    shared = unmatched & Counter(map(id, others))
    total, rest = (_count(_without(dims, shared.copy())) for dims in (old, others))
    if type(rest) is int and rest == 0:
        raise error("bad-shape", "-1 is ambiguous beside an extent of 0")
    return extent(total // rest)


def _without(dims: Sequence[Expr], unwanted: Counter[int]) -> list[Expr]:
    kept = []
    for dim in dims:
        unwanted[id(dim)] -= 1
        if unwanted[id(dim)] < 0:
            kept.append(dim)
    return kept


def _completed(x: Expr, shape: ShapeExpr) -> ShapeExpr:
    """`shape` with the extents that 0 and -1 stand for."""
    marks = {i: d.value for i, d in enumerate(shape.values) if type(d) is IntImm and d.value <= 0}
    if not marks:
        return shape
    old, new = tensor_of(x).dims, list(shape.values)
    free = [axis for axis, mark in marks.items() if mark < 0]
    if len(free) > 1 or min(marks.values()) < -1:
        raise error("bad-shape", "only one extent can be negative, and it must be -1")
    if old is None:
        message = f"0 and -1 need the extents of the tensor, but it is {type_text(x.ty)}"
        raise error("bad-shape", message).about(x).help("name them with `R.match_cast`")
    for axis, mark in marks.items():
        if mark == 0 and axis < len(old):
            new[axis] = old[axis]
    if free:
        new[free[0]] = _share(old, new[: free[0]] + new[free[0] + 1 :])
    return ShapeExpr(tuple(new))


_RESHAPE = moving("reshape", _reshape_type, lambda x, shape: x.reshape(shape))


def reshape(x: Expr, shape: Shape) -> Call:
    """The elements in another shape. An extent of 0 keeps the old one, and a -1 is worked out."""
    new = as_shape(shape)
    if isinstance(new, ShapeExpr):
        new = _completed(as_expr(x), new)
    return _RESHAPE.call((x, new))


def _flatten_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    if ty.ndim == 1:
        return ty
    dims = () if ty.ndim == 0 else extents(ty)
    return with_rank(ty, 1) if dims is None else with_dims(ty, (product(dims),))


def _batch_flatten_type(args: Args, attrs: Attrs) -> TensorType:
    ty = of_rank_at_least(tensor_of(args[0]), "data", 2)
    if ty.ndim == 2:
        return ty
    dims = extents(ty)
    return with_rank(ty, 2) if dims is None else with_dims(ty, (dims[0], product(dims[1:])))


_FLATTEN = moving("flatten", _flatten_type, lambda x: x.ravel())
_BATCH_FLATTEN = moving(
    "nn.batch_flatten", _batch_flatten_type, lambda x: x.reshape(len(x), math.prod(x.shape[1:]))
)


def flatten(x: Expr) -> Call:
    """The elements as a vector."""
    return _FLATTEN.call((x,))


def batch_flatten(data: Expr) -> Call:
    """Flatten all axes but the first."""
    return _BATCH_FLATTEN.call((data,))


def _permute_type(args: Args, attrs: Attrs) -> TensorType:
    ty, axes = tensor_of(args[0]), attrs["axes"]
    dims = extents(ty)
    if axes is None:
        if 0 <= ty.ndim <= 1:
            return ty
        return with_rank(ty, ty.ndim) if dims is None else with_dims(ty, dims[::-1])
    if len(axes) != of_known_rank(ty, "x").ndim:
        raise error("bad-axis", f"`axes` names {len(axes)} axes of a tensor of rank {ty.ndim}")
    order = axes_of(axes, ty.ndim)
    if order == sorted(order):
        return ty
    return with_rank(ty, ty.ndim) if dims is None else with_dims(ty, [dims[i] for i in order])


_PERMUTE = moving("permute_dims", _permute_type, lambda x, axes: x.transpose(axes))


def permute_dims(x: Expr, axes: Sequence[int] | None = None) -> Call:
    """Put the axes in the order `axes`, by default reversed."""
    return _PERMUTE.call((x,), {"axes": optional_integers(axes, "axes")})


def _expand_type(args: Args, attrs: Attrs) -> TensorType:
    ty, axes = tensor_of(args[0]), attrs["axis"]
    if not axes or ty.ndim < 0:
        return ty
    ndim = ty.ndim + len(axes)
    new, dims = set(axes_of(axes, ndim)), extents(ty)
    if dims is None:
        return with_rank(ty, ndim)
    one, old = IntImm(1, INT64), iter(dims)
    return with_dims(ty, [one if axis in new else next(old) for axis in range(ndim)])


_EXPAND = moving("expand_dims", _expand_type, lambda x, axis: np.expand_dims(x, axis))


def expand_dims(x: Expr, axis: Ints) -> Call:
    """Insert axes of extent 1, at these positions of the result."""
    return _EXPAND.call((x,), {"axis": integers(axis, "axis")})


def _squeeze_type(args: Args, attrs: Attrs) -> TensorType:
    ty, axes = tensor_of(args[0]), attrs["axis"]
    if axes == () or ty.ndim < 0:
        return ty
    dims = ty.dims
    if axes is None:
        if dims is None or extents(ty) is None or any(type(dim) is not IntImm for dim in dims):
            return with_rank(ty)
        gone = {axis for axis, dim in enumerate(dims) if is_one(dim)}
    else:
        gone = set(axes_of(axes, ty.ndim))
        if dims is not None:
            gone = {axis for axis in gone if type(dims[axis]) is not IntImm or is_one(dims[axis])}
    if not gone:
        return ty
    if len(gone) == ty.ndim:
        return with_dims(ty, ())
    if dims is None or extents(ty) is None:
        return with_rank(ty, ty.ndim - len(gone))
    return with_dims(ty, [dim for axis, dim in enumerate(dims) if axis not in gone])


def _squeeze(x: Array, axis: tuple[int, ...] | None) -> Array:
    return np.squeeze(x, axis and tuple(i for i in axis if x.shape[i] == 1))


_SQUEEZE = moving("squeeze", _squeeze_type, _squeeze)


def squeeze(x: Expr, axis: Ints | None = None) -> Call:
    """Drop those of these axes, by default of all, that have extent 1."""
    return _SQUEEZE.call((x,), {"axis": optional_integers(axis, "axis")})


def _broadcast_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    result = with_shape(args[1], ty.dtype, ty.vdevice)
    if ty.ndim > result.ndim >= 0:
        raise error("wrong-rank", f"rank {ty.ndim} cannot be broadcast to rank {result.ndim}")
    old, new = ty.dims, result.dims
    for dim, wanted in zip(reversed(old or ()), reversed(new or ()), strict=False):
        if not is_one(dim) and provably_different(dim, wanted):
            message = f"the shape {dims_text(old)} cannot be broadcast to {dims_text(new)}"
            raise error("shape-mismatch", message)
    return result


_BROADCAST = moving("broadcast_to", _broadcast_type, lambda x, shape: np.broadcast_to(x, shape))


def broadcast_to(x: Expr, shape: Shape) -> Call:
    """Repeat `x` along new leading axes and axes of extent 1, to fill `shape`."""
    return _BROADCAST.call((x, as_shape(shape)))


def _flip_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    axis_of(attrs["axis"], ty.ndim)
    return ty


_FLIP = moving("flip", _flip_type, lambda x, axis: np.flip(x, axis))


def flip(data: Expr, axis: int) -> Call:
    """Reverse the order of the elements along `axis`."""
    return _FLIP.call((data,), {"axis": integer(axis, "axis")})


def _reverse_sequence_type(args: Args, attrs: Attrs) -> TensorType:
    data = tensor_of(args[0])
    lengths = of_rank(integral(tensor_of(args[1]), "seq_lengths", signed=True), "seq_lengths", 1)
    axis_of(attrs["seq_axis"], data.ndim)
    batch = axis_of(attrs["batch_axis"], data.ndim)
    if data.dims is not None and lengths.dims is not None:
        agree(data.dims[batch], lengths.dims[0], "the batch size and the number of lengths")
    return data


def _reverse_sequence(x: Array, lengths: Array, seq_axis: int, batch_axis: int) -> Array:
    require_shape(lengths, (x.shape[batch_axis],), "seq_lengths")
    rows = np.moveaxis(x, (batch_axis, seq_axis), (0, 1))
    lengths = checked_indices(lengths, rows.shape[1] + 1, seq_axis, negative=False)[:, None]
    steps = np.arange(rows.shape[1])
    sources = np.where(steps < lengths, lengths - 1 - steps, steps)
    return np.moveaxis(rows[np.arange(len(rows))[:, None], sources], (0, 1), (batch_axis, seq_axis))


_REVERSE_SEQUENCE = moving("reverse_sequence", _reverse_sequence_type, _reverse_sequence)


def reverse_sequence(data: Expr, seq_lengths: Expr, seq_axis: int = 1, batch_axis: int = 0) -> Call:
    """Reverse the first `seq_lengths[b]` elements along `seq_axis`, for each `b` in the batch."""
    attrs = {
        "seq_axis": integer(seq_axis, "seq_axis"),
        "batch_axis": integer(batch_axis, "batch_axis"),
    }
    return _REVERSE_SEQUENCE.call((data, seq_lengths), attrs)


def _pixel_shuffle_type(args: Args, attrs: Attrs) -> TensorType:
    ty = of_rank_at_least(of_known_rank(tensor_of(args[0]), "data"), "data", 3)
    dims, factor = extents(ty), attrs["upscale_factor"]
    if dims is None:
        return TensorType(None, ty.dtype, ty.ndim)
    channels, height, width = map(plain, dims[-3:])
    if type(channels) is int and channels % factor**2:
        raise error("shape-mismatch", f"{channels} channels do not make squares of side {factor}")
    last = map(extent, (channels // factor // factor, height * factor, width * factor))
    return tensor_type((*dims[:-3], *last), ty.dtype)


def _pixel_shuffle(x: Array, upscale_factor: int) -> Array:
    *batch, channels, height, width = x.shape
    side = upscale_factor
    squares = x.reshape(*batch, channels // side**2, side, side, height, width)
    pixels = np.moveaxis(squares, (-4, -3), (-3, -1))
    return pixels.reshape(*batch, channels // side**2, height * side, width * side)


_PIXEL_SHUFFLE = moving("nn.pixel_shuffle", _pixel_shuffle_type, _pixel_shuffle)


def pixel_shuffle(data: Expr, upscale_factor: int) -> Call:
    """Turn the shape `(..., C * r * r, H, W)` into `(..., C, H * r, W * r)`."""
    attrs = {"upscale_factor": integer(upscale_factor, "upscale_factor", 1)}
    return _PIXEL_SHUFFLE.call((data,), attrs)
