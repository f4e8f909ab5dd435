"""Sorting, searching, sampling, and operators whose result's size depends on the data."""

from __future__ import annotations

from typing import Any

from ...data import Attrs
from ...expr import Call, Expr, IntImm, TupleType
from ...types import INT32, INT64, PrimType
from ..op import Args, as_dtype, tensor_of
from ..types import TensorType, tensor_type
from .arguments import DType, choice, flag, integer, integer_scalar, required_dtype, scalar
from .arrays import Array, checked_indices, computing, np, require_shape
from .rules import (
    agree_dims,
    axis_of,
    described,
    doubt_axis,
    extents,
    floating,
    integral,
    of_rank,
    plain,
    replaced,
    with_dims,
    with_dtype,
    with_rank,
)

_UNIQUE_FLAGS = ("sorted", "return_index", "return_inverse", "return_counts")


def order(x: Array, axis: int, descending: bool) -> Array:
    """The indices that sort `x`. Equal elements keep their order."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def _sort(x: Array, axis: int, descending: bool) -> Array:
    result = np.sort(x, axis)
    return np.flip(result, axis) if descending else result


def _sort_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    doubt_axis(attrs["axis"], ty.ndim)
    return ty


def _argsort_type(args: Args, attrs: Attrs) -> TensorType:
    ty = _sort_type(args, attrs)
    return with_dtype(ty, attrs["dtype"] or ty.dtype)


_SORT = computing("sort", _sort_type, _sort)
_ARGSORT = computing("argsort", _argsort_type, lambda x, dtype, **how: order(x, **how))


def _sort_attrs(axis: int, descending: bool) -> dict[str, Any]:
    return {"axis": integer(axis, "axis"), "descending": flag(descending, "descending")}


def sort(x: Expr, axis: int = -1, descending: bool = False) -> Call:
    """The elements in order along `axis`."""
    return _SORT.call((x,), _sort_attrs(axis, descending))


def argsort(data: Expr, axis: int = -1, descending: bool = False, dtype: DType = "int32") -> Call:
    """The indices that sort `data` along `axis`. Equal elements keep their order."""
    return _ARGSORT.call((data,), {**_sort_attrs(axis, descending), "dtype": as_dtype(dtype)})


def _selected(values: object, indices: object, ret_type: str) -> Any:
    return (values, indices) if ret_type == "both" else values if ret_type == "values" else indices


def _topk_type(args: Args, attrs: Attrs) -> Any:
    ty = tensor_of(args[0])
    axis, dims = axis_of(attrs["axis"], ty.ndim), extents(ty)
    if dims is None:
        ty = with_rank(ty, ty.ndim)
    elif attrs["k"] > 0 and (type(size := plain(dims[axis])) is not int or attrs["k"] < size):
        ty = with_dims(ty, replaced(dims, axis, IntImm(attrs["k"], INT64)))
    result = _selected(ty, with_dtype(ty, attrs["dtype"] or ty.dtype), attrs["ret_type"])
    return TupleType(result) if type(result) is tuple else result


def _topk(x: Array, k: int, axis: int, ret_type: str, largest: bool, dtype: PrimType) -> Any:
    indices = order(x, axis, largest)
    if 0 < k < x.shape[axis]:
        indices = np.take(indices, np.arange(k), axis)
    return _selected(np.take_along_axis(x, indices, axis), indices, ret_type)


_TOPK = computing("topk", _topk_type, _topk)


def topk(
    data: Expr,
    k: int = 1,
    axis: int = -1,
    ret_type: str = "both",
    largest: bool = True,
    dtype: DType = "int32",
) -> Call:
    """The `k` largest or smallest "values" along `axis`, their "indices", or "both"."""
    attrs = {
        "k": integer(k, "k"),
        "axis": integer(axis, "axis"),
        "ret_type": choice(ret_type, "ret_type", ("both", "values", "indices")),
        "largest": flag(largest, "largest"),
        "dtype": as_dtype(dtype),
    }
    return _TOPK.call((data,), attrs)


def _unique_type(args: Args, attrs: Attrs) -> Any:
    ty = tensor_of(args[0])
    extra = sum(map(flag, args[2:5], _UNIQUE_FLAGS[1:]))
    if len(args) > 5 and type(args[5]) is IntImm:
        axis_of(args[5].value, ty.ndim)
    if ty.ndim == 0:
        values = with_dims(ty, (IntImm(1, INT64),))
        positions = with_dtype(values, INT64)
    else:
        values = with_rank(ty, ty.ndim if len(args) > 5 else 1)
        positions = TensorType(None, INT64, 1, ty.vdevice)
    return TupleType((values, *[positions] * extra)) if extra else values


def _unique(
    x: Array, ordered: bool, index: bool, inverse: bool, counts: bool, axis: int | None = None
) -> Any:
    values, first, members, sizes = np.unique(x, True, True, True, axis)
    members = members.ravel()
    if not ordered:
        seen = np.argsort(first)
        values, first, sizes = np.take(values, seen, axis), first[seen], sizes[seen]
        members = np.argsort(seen)[members]
    wanted = zip((first, members, sizes), (index, inverse, counts), strict=True)
    extra = [result for result, chosen in wanted if chosen]
    return (values, *extra) if extra else values


_UNIQUE = computing("unique", _unique_type, _unique)


def unique(
    x: Expr,
    sorted: bool | Expr = True,
    return_index: bool | Expr = False,
    return_inverse: bool | Expr = False,
    return_counts: bool | Expr = False,
    axis: int | Expr | None = None,
) -> Call:
    """The distinct elements, or slices along `axis`; in a tuple with what else is asked for."""
    args = (x, *map(scalar, (sorted, return_index, return_inverse, return_counts), _UNIQUE_FLAGS))
    return _UNIQUE.call(args if axis is None else (*args, integer_scalar(axis, "axis")))


def _nonzero_type(args: Args, attrs: Attrs) -> TensorType:
    return TensorType(None, INT64, 2, tensor_of(args[0]).vdevice)


_NONZERO = computing("nonzero", _nonzero_type, lambda x: np.array(np.nonzero(np.atleast_1d(x))))


def nonzero(x: Expr) -> Call:
    """The positions of the elements that are not zero, as a row of indices for each axis."""
    return _NONZERO.call((x,))


def _bucketize_type(args: Args, attrs: Attrs) -> TensorType:
    ty = tensor_of(args[0])
    of_rank(tensor_of(args[1]), "boundaries", 1)
    return described(extents(ty), ty.ndim, INT32 if attrs["out_int32"] else INT64, ty.vdevice)


def _bucketize(x: Array, boundaries: Array, out_int32: bool, right: bool) -> Array:
    return np.searchsorted(boundaries, x, "right" if right else "left")


_BUCKETIZE = computing("bucketize", _bucketize_type, _bucketize)


def bucketize(
    input_tensor: Expr, boundaries: Expr, out_int32: bool = False, right: bool = False
) -> Call:
    """How many of the sorted `boundaries` are below each element, or with `right` not above it."""
    attrs = {"out_int32": flag(out_int32, "out_int32"), "right": flag(right, "right")}
    return _BUCKETIZE.call((input_tensor, boundaries), attrs)


def _multinomial_type(args: Args, attrs: Attrs) -> TensorType:
    weights = of_rank(floating(args[0]), "prob", 2)
    samples = of_rank(floating(args[1]), "uniform_sample", 2)
    rows = integral(of_rank(tensor_of(args[2]), "sample_indices", 2), "sample_indices", signed=True)
    dtype, drawn, chosen = attrs["dtype"], extents(samples), extents(rows)
    if min(weights.ndim, samples.ndim, rows.ndim) < 0:
        return TensorType(None, dtype, vdevice=weights.vdevice)
    if drawn is None or chosen is None or extents(weights) is None:
        return TensorType(None, dtype, 2, weights.vdevice)
    column = (drawn[0], IntImm(1, INT64))
    agree_dims(drawn, column, "the shapes of `uniform_sample` and of a column")
    agree_dims(drawn, chosen, "the shapes of `uniform_sample` and `sample_indices`", surely=True)
    return tensor_type(column, dtype, weights.vdevice)


def _multinomial(weights: Array, samples: Array, rows: Array, dtype: PrimType) -> Array:
    require_shape(rows, samples.shape, "sample_indices")
    totals = np.cumsum(weights, 1)[checked_indices(rows[:, 0], len(weights), 0, negative=False)]
    return np.minimum(np.sum(totals <= samples, 1, keepdims=True), weights.shape[1] - 1)


_MULTINOMIAL = computing("multinomial_from_uniform", _multinomial_type, _multinomial)


def multinomial_from_uniform(
    prob: Expr, uniform_sample: Expr, sample_indices: Expr, dtype: DType = "int64"
) -> Call:
    """For each sample, the first class at which the running sum of its row of `prob` exceeds it."""
    args = (prob, uniform_sample, sample_indices)
    return _MULTINOMIAL.call(args, {"dtype": required_dtype(dtype)})
