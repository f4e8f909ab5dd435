"""Writing elements at the positions that a tensor holds, into a copy."""

from __future__ import annotations

from collections.abc import Sequence

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm
from ..op import Args, tensor_of
from ..types import TensorType
from .arguments import Tensors, flag, integer, option
from .arrays import Array, computing, np, require_shape
from .gather import element_positions, index_arrays
from .rules import (
    agree_dims,
    check_count,
    common_dtype,
    doubt_axis,
    extents,
    integral,
    members,
    of_rank,
    of_rank_at_least,
    with_rank,
)

_COMBINERS = {"add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}
_WORDS = {"reduction": ("update", *_COMBINERS, "mean")}


def _scattered(x: Array, positions: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    result = x.copy()
    if reduction == "update":
        result[positions] = updates
        return result
    if reduction == "mean":
        return _averaged(x, np.arange(x.size).reshape(x.shape)[positions].ravel(), updates.ravel())
    getattr(np, _COMBINERS[reduction]).at(result, positions, updates)
    return result


def _averaged(x: Array, places: Array, updates: Array) -> Array:
    """As in TVM, each update is averaged with what is there, so a later one halves its weight."""
    order = np.argsort(places, kind="stable")
    places, counts = places[order], np.bincount(places, minlength=x.size)
    weights = 0.5 ** (np.cumsum(counts)[places] - np.arange(len(places)))
    result = x.ravel() * 0.5**counts + np.bincount(places, updates[order] * weights, x.size)
    return result.reshape(x.shape).astype(x.dtype)


def _updated(data: TensorType, updates: TensorType) -> TensorType:
    common_dtype((data, updates))
    return with_rank(data, data.ndim) if extents(data) is None else data


def _elements_type(args: Args, attrs: Attrs) -> TensorType:
    data, indices, updates = map(tensor_of, args)
    integral(indices, "indices")
    doubt_axis(attrs["axis"], data.ndim)
    if data.ndim >= 0:
        of_rank(indices, "indices", data.ndim)
        of_rank(updates, "updates", data.ndim)
    agree_dims(extents(indices), extents(updates), "the shapes of `indices` and `updates`")
    return _updated(data, updates)


def _scatter_elements(x: Array, indices: Array, updates: Array, axis: int, reduction: str) -> Array:
    require_shape(updates, indices.shape, "updates")
    return _scattered(x, index_arrays(x, element_positions(indices, axis)), updates, reduction)


_ELEMENTS = computing("scatter_elements", _elements_type, _scatter_elements, _WORDS)


def scatter_elements(
    data: Expr, indices: Expr, updates: Expr, axis: int = 0, reduction: str = "update"
) -> Call:
    """Put `updates` where `gather_elements` reads, or combine them with what is there."""
    attrs = {
        "axis": integer(axis, "axis"),
        "reduction": option(reduction, "reduction", _WORDS),
    }
    return _ELEMENTS.call((data, indices, updates), attrs)


def _nd_type(args: Args, attrs: Attrs) -> TensorType:
    data, indices, updates = map(tensor_of, args)
    of_rank_at_least(integral(indices, "indices"), "indices", 1)
    if data.dtype is None or updates.dtype is None:
        raise error("dtype-mismatch", "the dtypes of `data` and `updates` must be known")
    dims, chosen = extents(data), extents(indices)
    if dims is not None and chosen is not None:
        if type(depth := chosen[-1]) is not IntImm:
            raise error("shape-mismatch", "the last extent of `indices` must be a constant")
        of_rank_at_least(data, "data", depth.value)
        what = "the shapes of the indexed slices and of `updates`"
        agree_dims(chosen[:-1] + dims[depth.value :], extents(updates), what, surely=True)
    return _updated(data, updates)


def _scatter_nd(x: Array, indices: Array, updates: Array, reduction: str) -> Array:
    require_shape(updates, indices.shape[:-1] + x.shape[indices.shape[-1] :], "updates")
    return _scattered(x, index_arrays(x, np.moveaxis(indices, -1, 0)), updates, reduction)


_ND = computing("scatter_nd", _nd_type, _scatter_nd, _WORDS)


def scatter_nd(data: Expr, indices: Expr, updates: Expr, reduction: str = "update") -> Call:
    """Put `updates` where `gather_nd` reads, or combine them with what is there."""
    attrs = {"reduction": option(reduction, "reduction", _WORDS)}
    return _ND.call((data, indices, updates), attrs)


def _put_type(args: Args, attrs: Attrs) -> TensorType:
    data, given = tensor_of(args[0]), args[1].ty
    types = (given,) if type(given) is TensorType else members(args[1])
    indices = [of_rank_at_least(integral(ty, "indices"), "indices", 1) for ty in types]
    if data.ndim >= 0:
        check_count(len(indices), data.ndim, "tensor", "of indices, one for each axis")
    return _updated(data, tensor_of(args[2]))


def _put(x: Array, indices: Sequence[Array], values: Array, accumulate: bool) -> Array:
    positions = index_arrays(x, indices if isinstance(indices, tuple) else (indices,))
    return _scattered(x, positions, values, "add" if accumulate else "update")


_PUT = computing("index_put", _put_type, _put)


def index_put(data: Expr, indices: Tensors, values: Expr, accumulate: bool = False) -> Call:
    """A copy of `data` after `data[indices] = values`, or after `+=` if `accumulate`."""
    return _PUT.call((data, indices, values), {"accumulate": flag(accumulate, "accumulate")})
