"""Reading elements at the positions that a tensor holds."""

from __future__ import annotations

from collections.abc import Sequence

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm
from ...types import INT64, PrimType
from ..calls import narrow_operand
from ..op import Args, tensor_of
from ..types import TensorType, tensor_type
from .arguments import Tensors, integer, option, optional_integer
from .arrays import Array, checked_indices, computing, moving, np
from .rules import (
    axis_of,
    broadcast_all,
    extents,
    integral,
    members,
    of_rank,
    of_rank_at_least,
    replaced,
    with_dims,
    with_rank,
)


def _take_type(args: Args, attrs: Attrs) -> TensorType:
    data, index = tensor_of(args[0]), args[1]
    indices = tensor_type((), index.ty) if type(index.ty) is PrimType else tensor_of(index)
    integral(indices, "indices")
    if attrs["axis"] is None and data.ndim != 1:
        raise error("bad-axis", "`axis` can be left out only for a tensor of rank 1")
    axis = axis_of(attrs["axis"] or 0, data.ndim)
    if data.ndim < 0 or indices.ndim < 0:
        return with_rank(data)
    dims, chosen = extents(data), extents(indices)
    if dims is None or chosen is None:
        return with_rank(data, data.ndim - 1 + indices.ndim)
    return with_dims(data, replaced(dims, axis, *chosen))


def _take(x: Array, indices: Array, axis: int | None, mode: str) -> Array:
    axis = (axis or 0) % x.ndim
    size, indices = x.shape[axis], np.asarray(indices)
    if mode == "fast" or size == 0:
        return np.take(x, checked_indices(indices, size, axis, negative=False), axis)
    indices = indices.astype(np.int64)
    result = np.take(x, indices % size if mode == "wrap" else indices, axis, mode="clip")
    if mode != "nan":
        return result
    inside = (indices >= 0) & (indices < size)
    return np.where(inside.reshape(inside.shape + (1,) * (x.ndim - 1 - axis)), result, np.nan)


_TAKE_WORDS = {"mode": ("fast", "clip", "wrap", "nan")}
_TAKE = moving("take", _take_type, _take, _TAKE_WORDS)


def take(x: Expr, indices: Expr | int, axis: int | None = None, mode: str = "fast") -> Call:
    """The slices at `indices` along `axis`.

    An index out of range is an error, unless `mode` is "clip", "wrap" or "nan".
    """
    attrs = {
        "axis": optional_integer(axis, "axis"),
        "mode": option(mode, "mode", _TAKE_WORDS),
    }
    return _TAKE.call((x, narrow_operand(indices)), attrs)


def gradient_type(args: Args, attrs: Attrs) -> TensorType:
    """A gradient has the type of the forward operator's input, which is the second operand."""
    return list(map(tensor_of, args))[1]


def _take_backward(gradient: Array, x: Array, indices: Array, axis: int | None) -> Array:
    result = np.zeros(x.size if axis is None else x.shape, x.dtype)
    axis = (axis or 0) % result.ndim
    chosen = checked_indices(indices, result.shape[axis], axis, negative=False)
    np.add.at(result, (slice(None),) * axis + (chosen,), gradient)
    return result.reshape(x.shape)


_TAKE_BACKWARD = computing("grad.take_backward", gradient_type, _take_backward)


def take_backward(output_grad: Expr, x: Expr, indices: Expr, axis: int | None = None) -> Call:
    """The gradient of `R.take` with respect to `x`."""
    return _TAKE_BACKWARD.call((output_grad, x, indices), {"axis": optional_integer(axis, "axis")})


def _gather_elements_type(args: Args, attrs: Attrs) -> TensorType:
    data, indices = tensor_of(args[0]), integral(tensor_of(args[1]), "indices", signed=True)
    axis_of(attrs["axis"], data.ndim)
    if data.ndim < 0 or indices.ndim < 0:
        return with_rank(data)
    of_rank(indices, "indices", data.ndim)
    return TensorType(indices.shape, data.dtype, indices.ndim, data.vdevice)


def element_positions(indices: Array, axis: int) -> list[Array]:
    """Each element's own position in `indices`, but with its value for the one on `axis`."""
    positions = list(np.indices(indices.shape, sparse=True))
    positions[axis] = indices
    return positions


def index_arrays(x: Array, indices: Sequence[Array], negative: bool = True) -> tuple[Array, ...]:
    """Checked indices for the leading axes of `x`."""
    if len(indices) > x.ndim:
        raise IndexError(f"{len(indices)} indices are too many for the shape {x.shape}")
    return tuple(
        checked_indices(i, x.shape[axis], axis, negative) for axis, i in enumerate(indices)
    )


def _gather_elements(x: Array, indices: Array, axis: int) -> Array:
    return x[index_arrays(x, element_positions(indices, axis), negative=False)]


_GATHER_ELEMENTS = moving("gather_elements", _gather_elements_type, _gather_elements)


def gather_elements(data: Expr, indices: Expr, axis: int = 0) -> Call:
    """For `axis=0`, `result[i, j] = data[indices[i, j], j]`; and likewise for other axes."""
    return _GATHER_ELEMENTS.call((data, indices), {"axis": integer(axis, "axis")})


def _gather_nd_type(args: Args, attrs: Attrs) -> TensorType:
    data, batch = tensor_of(args[0]), attrs["batch_dims"]
    indices = of_rank_at_least(tensor_of(args[1]), "indices", batch + 1)
    if indices.dtype not in (None, INT64):
        raise error("dtype-mismatch", f"`indices` must hold int64, not {indices.dtype}")
    dims, chosen = extents(data), extents(indices)
    if data.ndim < 0 or chosen is None or type(depth := chosen[-1]) is not IntImm:
        return with_rank(data)
    used = batch + depth.value
    of_rank_at_least(data, "data", used)
    if dims is None:
        return with_rank(data, indices.ndim - 1 + data.ndim - used)
    return with_dims(data, chosen[:-1] + dims[used:])


def _gather_nd(x: Array, indices: Array, batch_dims: int) -> Array:
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return x[index_arrays(x, [*batch, *np.moveaxis(indices, -1, 0)], negative=False)]


_GATHER_ND = moving("gather_nd", _gather_nd_type, _gather_nd)


def gather_nd(data: Expr, indices: Expr, batch_dims: int = 0) -> Call:
    """The slices at the positions in the last axis of `indices`, after `batch_dims` shared axes."""
    return _GATHER_ND.call((data, indices), {"batch_dims": integer(batch_dims, "batch_dims", 0)})


def _index_tensor_type(args: Args, attrs: Attrs) -> TensorType:
    data = tensor_of(args[0])
    indices = [integral(ty, "indices", signed=True) for ty in members(args[1])]
    of_rank_at_least(data, "data", len(indices))
    dims, chosen = extents(data), broadcast_all(map(extents, indices))
    if data.ndim < 0 or chosen is None:
        return with_rank(data)
    if dims is None:
        return with_rank(data, len(chosen) + data.ndim - len(indices))
    return with_dims(data, chosen + dims[len(indices) :])


_INDEX_TENSOR = moving("index_tensor", _index_tensor_type, lambda x, i: x[index_arrays(x, i)])


def index_tensor(data: Expr, indices: Tensors) -> Call:
    """`data[indices]` as in NumPy, with a tensor of indices for each leading axis."""
    return _INDEX_TENSOR.call((data, indices))
