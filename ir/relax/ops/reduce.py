"""Reductions and scans along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm, TupleType
from ...types import INT64, PrimType
from ..op import Args, TypeRule, as_dtype, as_shape, tensor_of
from ..types import UNKNOWN_RANK, TensorType, dims_text
from .arguments import DType, Ints, Shape, flag, optional_integer, optional_integers
from .arrays import Array, Reference, computing, converted, moving, np, quotient
from .rules import (
    axes_of,
    doubt_axis,
    extents,
    is_one,
    product,
    same,
    with_dims,
    with_dtype,
    with_rank,
    with_shape,
)

Axes = tuple[int, ...] | None


class Reduction(Protocol):
    def __call__(self, x: Expr, axis: Ints | None = None, keepdims: bool = False) -> Call: ...


def _reduced(ty: TensorType, axes: Axes, keepdims: bool) -> TensorType:
    if axes is None and not keepdims:
        return with_dims(ty, ())
    if ty.ndim < 0:
        return with_rank(ty)
    dims = extents(ty)
    chosen = None if axes is None else set(axes_of(axes, ty.ndim))
    if dims is None:
        ndim = ty.ndim if keepdims or chosen is None else ty.ndim - len(chosen)
        if ndim == 0 or chosen is None:
            return with_dims(ty, (IntImm(1, INT64),) * ndim)
        return with_rank(ty, ndim)
    if not keepdims:
        return with_dims(ty, [dim for axis, dim in enumerate(dims) if axis not in (chosen or ())])
    one = IntImm(1, INT64)
    return with_dims(ty, [one if chosen is None or i in chosen else d for i, d in enumerate(dims)])


def _reduction_type(args: Args, attrs: Attrs) -> TensorType:
    return _reduced(tensor_of(args[0]), attrs["axis"], attrs["keepdims"])


def _reduction(
    name: str, doc: str, meaning: Reference, rule: TypeRule = _reduction_type
) -> Reduction:
    op = computing(name, rule, meaning)

    def function(x: Expr, axis: Ints | None = None, keepdims: bool = False) -> Call:
        attrs = {"axis": optional_integers(axis, "axis"), "keepdims": flag(keepdims, "keepdims")}
        return op.call((x,), attrs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{doc} along `axis`, by default over all axes."
    return function


def _sum(x: Array, axis: Axes, keepdims: bool) -> Array:
    return np.add.reduce(x, axis, x.dtype, keepdims=keepdims)


def _prod(x: Array, axis: Axes, keepdims: bool) -> Array:
    return np.prod(x, axis, x.dtype, keepdims=keepdims)


def _mean(x: Array, axis: Axes, keepdims: bool) -> Array:
    count = x.size if axis is None else math.prod(x.shape[i] for i in axis)
    total = _sum(x, axis, keepdims)
    if x.dtype.kind == "f":
        return total / count
    return quotient(total, np.int64(count)).astype(x.dtype)


def _variance(x: Array, axis: Axes, keepdims: bool) -> Array:
    return _mean(np.square(x - _mean(x, axis, True)), axis, keepdims)


def _extreme(name: str) -> Reference:
    return lambda x, axis, keepdims: getattr(np, name)(x, axis, keepdims=keepdims)


def _median_type(args: Args, attrs: Attrs) -> Any:
    ty = _reduction_type(args, attrs)
    return TupleType((ty, with_dtype(ty, INT64))) if len(attrs["axis"] or ()) == 1 else ty


def _median(x: Array, axis: Axes, keepdims: bool) -> Any:
    axes = tuple(range(x.ndim)) if axis is None else axis
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.shape[: x.ndim - len(axes)]
    rows = moved.reshape(*kept, math.prod(moved.shape[len(kept) :]))
    positions = np.argsort(rows, kind="stable")[..., (rows.shape[-1] - 1) // 2]
    results = [np.take_along_axis(rows, positions[..., None], -1)[..., 0], positions]
    if keepdims:
        results = [np.expand_dims(result, axes) for result in results]
    return results if len(axis or ()) == 1 else results[0]


sum = _reduction("sum", "The sum", _sum)
prod = _reduction("prod", "The product", _prod)
max = _reduction("max", "The largest element", _extreme("max"))
min = _reduction("min", "The smallest element", _extreme("min"))
mean = _reduction("mean", "The mean", _mean)
variance = _reduction("variance", "The population variance", _variance)
std = _reduction(
    "std", "The population's standard deviation", lambda x, **how: _variance(x, **how) ** 0.5
)
median = _reduction(
    "median", "The lower median (and for one axis, its index)", _median, _median_type
)


def _position_type(args: Args, attrs: Attrs) -> TensorType:
    axis = attrs["axis"]
    axes = None if axis is None else (axis,)
    return with_dtype(_reduced(tensor_of(args[0]), axes, attrs["keepdims"]), INT64)


_ARGMAX = computing("argmax", _position_type, _extreme("argmax"))
_ARGMIN = computing("argmin", _position_type, _extreme("argmin"))


def _position_attrs(axis: int | None, keepdims: bool) -> dict[str, Any]:
    return {"axis": optional_integer(axis, "axis"), "keepdims": flag(keepdims, "keepdims")}


def argmax(x: Expr, axis: int | None = None, keepdims: bool = False) -> Call:
    """The first index of the largest element along `axis`, by default of the flattened tensor."""
    return _ARGMAX.call((x,), _position_attrs(axis, keepdims))


def argmin(x: Expr, axis: int | None = None, keepdims: bool = False) -> Call:
    """The first index of the smallest element along `axis`, by default of the flattened tensor."""
    return _ARGMIN.call((x,), _position_attrs(axis, keepdims))


def _scan_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    ty = with_dtype(ty, attrs["dtype"] or ty.dtype)
    if attrs["axis"] is not None:
        doubt_axis(attrs["axis"], ty.ndim)
        return ty
    dims = extents(ty)
    if dims is None:
        # TVM keeps the rank here although the result is flat, which is right only for a vector.
        return with_rank(ty, UNKNOWN_RANK if ty.ndim < 0 else 1)
    return with_dims(ty, (product(dims),))


def _scan(name: str, identity: int) -> Reference:
    def run(x: Array, axis: int | None, dtype: PrimType | None, exclusive: bool) -> Array:
        x = converted(x.ravel() if axis is None else x, dtype)
        totals = getattr(np, name)(x, axis or 0, x.dtype)
        if exclusive:
            totals = np.roll(totals, 1, axis or 0)
            np.moveaxis(totals, axis or 0, 0)[:1] = identity
        return totals

    return run


_CUMSUM = moving("cumsum", _scan_type, _scan("cumsum", 0))
_CUMPROD = moving("cumprod", _scan_type, _scan("cumprod", 1))


def _scan_attrs(axis: int | None, dtype: DType | None, exclusive: bool | None) -> dict[str, Any]:
    return {
        "axis": optional_integer(axis, "axis"),
        "dtype": as_dtype(dtype),
        "exclusive": exclusive is not None and flag(exclusive, "exclusive"),
    }


def cumsum(
    data: Expr, axis: int | None = None, dtype: DType | None = None, exclusive: bool = False
) -> Call:
    """Running sums along `axis` or the flattened tensor. `exclusive` omits each own element."""
    return _CUMSUM.call((data,), _scan_attrs(axis, dtype, exclusive))


def cumprod(
    data: Expr, axis: int | None = None, dtype: DType | None = None, exclusive: bool = False
) -> Call:
    """Running products along `axis` or the flattened tensor, as in `cumsum`."""
    return _CUMPROD.call((data,), _scan_attrs(axis, dtype, exclusive))


def _check_collapse(dims: Sequence[Expr] | None, target: Sequence[Expr] | None) -> None:
    if dims is None or target is None:
        return
    for dim, wanted in zip(reversed(dims), reversed(target), strict=False):
        if not (is_one(wanted) or same(dim, wanted)) and IntImm in (type(dim), type(wanted)):
            message = f"the shape {dims_text(dims)} cannot be summed to {dims_text(target)}"
            raise error("shape-mismatch", message)


def _collapse_like_type(args: Args, attrs: Attrs) -> TensorType:
    data, target = map(tensor_of, args)
    _check_collapse(data.dims, target.dims)
    return with_dtype(target, data.dtype)


def _collapse_to_type(args: Args, attrs: Attrs) -> TensorType:
    data = tensor_of(args[0])
    _check_collapse(data.dims, args[1].ty.values)
    return with_shape(args[1], data.dtype, data.vdevice)


def _collapse(x: Array, shape: tuple[int, ...]) -> Array:
    aligned = ((1,) * x.ndim + shape)[len(shape) :]
    axes = tuple(axis for axis, size in enumerate(aligned) if size == 1)
    return _sum(x, axes, True).reshape(shape)


_COLLAPSE_LIKE = computing(
    "collapse_sum_like", _collapse_like_type, lambda x, target: _collapse(x, target.shape)
)
_COLLAPSE_TO = computing("collapse_sum_to", _collapse_to_type, _collapse)


def collapse_sum_like(data: Expr, collapse_target: Expr) -> Call:
    """Undo a broadcast: sum `data` down to the shape of `collapse_target`."""
    return _COLLAPSE_LIKE.call((data, collapse_target))


def collapse_sum_to(data: Expr, shape: Shape) -> Call:
    """Undo a broadcast: sum `data` down to `shape`."""
    return _COLLAPSE_TO.call((data, as_shape(shape)))
