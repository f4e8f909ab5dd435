"""Operators that join, split, repeat and pad tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm, TupleType
from ...numbers.arith import add, maximum, minimum
from ...types import INT64
from ..op import Args, as_dim, tensor_of
from ..types import UNKNOWN_RANK, TensorType, tensor_type
from .arguments import Ints, Tensors, choice, integer, integers, option, optional_integer, real
from .arrays import Array, moving, np, padded
from .rules import (
    Dims,
    agree,
    agree_dims,
    agreed_device,
    axis_of,
    check_count,
    common_dtype,
    described,
    extent,
    extents,
    members,
    of_known_rank,
    plain,
    product,
    replaced,
    same,
    with_dims,
    with_rank,
)

_MOST_EXTENTS = 1 << 16
"""In all the tensors of one result, whose number a script gives in a few digits."""
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _common_rank(types: Sequence[TensorType]) -> int:
    ranks = {ty.ndim for ty in types} - {UNKNOWN_RANK}
    if len(ranks) > 1:
        raise error("wrong-rank", f"the tensors must have one rank, not {sorted(ranks)[:8]}")
    return ranks.pop() if ranks else UNKNOWN_RANK


def _joined(shapes: list[Dims], axis: int) -> Dims | None:
    first = shapes[0]
    sure = True
    for dims in shapes[1:]:
        for position, (a, b) in enumerate(zip(first, dims, strict=True)):
            if position != axis and a is not b:
                sure &= agree(a, b, f"the extents of axis {position}")
    sizes = [plain(dims[axis]) for dims in shapes]
    if all(type(size) is int for size in sizes):
        total = sum(sizes)
    elif all(same(size, sizes[0]) for size in sizes):
        total = sizes[0] * len(sizes)
    else:
        total = reduce(add, sizes)
    return replaced(first, axis, as_dim(total)) if sure else None


def _concat_type(args: Args, attrs: Attrs) -> TensorType:
    types, axis = members(args[0]), attrs["axis"]
    dtype, vdevice, ndim = common_dtype(types), agreed_device(types), _common_rank(types)
    if axis is None:
        if ndim not in (1, UNKNOWN_RANK):
            raise error("wrong-rank", f"without an axis, tensors must have rank 1, not {ndim}")
        axis, ndim = 0, 1
    axis = axis_of(axis, ndim)
    if len(types) == 1 and types[0].ndim == ndim:
        return types[0]
    shapes = [dims for ty in types if (dims := ty.dims) is not None]
    dims = _joined(shapes, axis) if shapes else None
    return described(dims if all(map(extents, types)) else None, ndim, dtype, vdevice)


_CONCAT = moving("concat", _concat_type, lambda arrays, axis: np.concatenate(arrays, axis))


def concat(tensors: Tensors, axis: int | None = 0) -> Call:
    """Join tensors along an axis that they have."""
    return _CONCAT.call((tensors,), {"axis": optional_integer(axis, "axis")})


def _stack_type(args: Args, attrs: Attrs) -> TensorType:
    types = members(args[0])
    of_known_rank(types[0], "tensors[0]")
    dtype, vdevice, ndim = common_dtype(types), agreed_device(types), _common_rank(types) + 1
    axis, first = axis_of(attrs["axis"] or 0, ndim), extents(types[0])
    agreements = [agree_dims(first, extents(ty), "the shapes") for ty in types]
    if first is None or not all(agreements):
        return TensorType(None, dtype, ndim, vdevice)
    return tensor_type((*first[:axis], IntImm(len(types), INT64), *first[axis:]), dtype, vdevice)


_STACK = moving("stack", _stack_type, lambda arrays, axis: np.stack(arrays, axis or 0))


def stack(tensors: Tensors, axis: int = 0) -> Call:
    """Join tensors of one shape along a new axis."""
    return _STACK.call((tensors,), {"axis": optional_integer(axis, "axis")})


def _check_pieces(count: int, ndim: int) -> None:
    if count * max(ndim, 1) > _MOST_EXTENTS:
        message = f"the tensors of a result can have at most {_MOST_EXTENTS:,} axes in all"
        raise error("limit-exceeded", message)


def _piece_sizes(size: Any, cuts: int | tuple[int, ...]) -> list[Expr]:
    if isinstance(cuts, int):
        each = extent((size + (cuts - 1)) // cuts)
        return [each] * (cuts - 1) + [extent(size - plain(each) * (cuts - 1))]
    least, most = (min, max) if type(size) is int else (minimum, maximum)
    edges = [0, *(least(max(cut, 0), size) for cut in cuts), size]
    return [extent(most(end - start, 0), (size,)) for start, end in pairwise(edges)]


def _split_type(args: Args, attrs: Attrs) -> Any:
    ty, cuts = tensor_of(args[0]), attrs["indices_or_sections"]
    axis, dims = axis_of(attrs["axis"], ty.ndim), extents(ty)
    count = cuts if isinstance(cuts, int) else len(cuts) + 1
    if count == 1:
        return ty
    _check_pieces(count, ty.ndim)
    if dims is None:
        return TupleType((with_rank(ty, ty.ndim),) * count)
    pieces: list[TensorType] = []
    previous = None
    for size in _piece_sizes(plain(dims[axis]), cuts):
        pieces.append(pieces[-1] if size is previous else with_dims(ty, replaced(dims, axis, size)))
        previous = size
    return TupleType(tuple(pieces))


def _split(x: Array, indices_or_sections: int | tuple[int, ...], axis: int) -> Any:
    cuts: Any = indices_or_sections
    size, before = x.shape[axis], (slice(None),) * (axis % x.ndim)
    if isinstance(cuts, int):
        cuts = [-(-size // cuts) * k for k in range(1, cuts)]
    edges = [0, *(max(cut, 0) for cut in cuts), size]
    return [x[(*before, slice(*ends))] for ends in pairwise(edges)] if cuts else x


_SPLIT = moving("split", _split_type, _split)


def split(x: Expr, indices_or_sections: Ints, axis: int = 0) -> Call:
    """A tuple of pieces: this many, of which the last may be short, or cut at these indices."""
    cuts: Ints
    if isinstance(indices_or_sections, list | tuple):
        cuts = integers(indices_or_sections, "indices_or_sections")
    else:
        cuts = integer(indices_or_sections, "indices_or_sections", 1)
    return _SPLIT.call((x,), {"indices_or_sections": cuts, "axis": integer(axis, "axis")})


def _meshgrid_type(args: Args, attrs: Attrs) -> TupleType:
    types = [of_known_rank(ty, "tensors", 1) for ty in members(args[0])]
    _check_pieces(len(types), len(types))
    dtype = common_dtype(ty for ty in types if ty.dtype is not None)
    dims = [shape[0] for ty in types if ty.dtype is not None and (shape := extents(ty))]
    if attrs["indexing"] == "xy":
        dims[:2] = dims[1::-1]
    known = len(dims) == len(types)
    grid = described(dims if known else None, len(types), dtype, agreed_device(types))
    return TupleType((grid,) * len(types))


_MESHGRID = moving(
    "meshgrid", _meshgrid_type, lambda arrays, indexing: np.meshgrid(*arrays, indexing=indexing)
)


def meshgrid(tensors: Tensors, indexing: str | None = "ij") -> Call:
    """A grid of coordinates for each vector. With "xy", the first two axes change places."""
    order = choice("ij" if indexing is None else indexing, "indexing", ("ij", "xy"))
    return _MESHGRID.call((tensors,), {"indexing": order})


def _repeat_type(args: Args, attrs: Attrs) -> TensorType:
    ty, repeats = tensor_of(args[0]), attrs["repeats"]
    dims = extents(ty)
    if attrs["axis"] is None:
        if dims is None:
            return with_rank(ty, 1)
        return with_dims(ty, (extent(plain(product(dims)) * repeats),))
    axis = axis_of(attrs["axis"], ty.ndim)
    if repeats == 1:
        return ty
    if dims is None:
        return with_rank(ty, ty.ndim)
    return with_dims(ty, replaced(dims, axis, extent(plain(dims[axis]) * repeats)))


_REPEAT = moving("repeat", _repeat_type, lambda x, repeats, axis: np.repeat(x, repeats, axis))


def repeat(data: Expr, repeats: int, axis: int | None = None) -> Call:
    """Repeat each element along `axis`, by default of the flattened tensor."""
    attrs = {"repeats": integer(repeats, "repeats", 0), "axis": optional_integer(axis, "axis")}
    return _REPEAT.call((data,), attrs)


def _tile_type(args: Args, attrs: Attrs) -> TensorType:
    ty, repeats = tensor_of(args[0]), attrs["repeats"]
    dims = extents(ty)
    if ty.ndim < 0 or (len(repeats) <= ty.ndim and set(repeats) <= {1}):
        return ty
    if dims is None:
        return with_rank(ty, max(ty.ndim, len(repeats)))
    kept = max(len(dims) - len(repeats), 0)
    sizes = [1] * (len(repeats) - len(dims)) + [plain(dim) for dim in dims[kept:]]
    tiled = [extent(size * count) for size, count in zip(sizes, repeats, strict=True)]
    return with_dims(ty, (*dims[:kept], *tiled))


_TILE = moving("tile", _tile_type, lambda x, repeats: np.tile(x, repeats))


def tile(data: Expr, repeats: Ints) -> Call:
    """Repeat the whole tensor along its last axes, and along new ones if `repeats` is longer."""
    return _TILE.call((data,), {"repeats": integers(repeats, "repeats", 0)})


def _pad_type(args: Args, attrs: Attrs) -> TensorType:
    ty, widths = of_known_rank(tensor_of(args[0]), "data"), attrs["pad_width"]
    check_count(len(widths), 2 * ty.ndim, "width", "one before and one after each axis")
    dims = extents(ty)
    if dims is None:
        return TensorType(None, ty.dtype, ty.ndim)
    extra = map(sum, zip(widths[::2], widths[1::2], strict=True))
    sizes = [plain(dim) + more for dim, more in zip(dims, extra, strict=True)]
    return tensor_type([extent(size) if type(size) is int else size for size in sizes], ty.dtype)


def _pad(x: Array, pad_width: tuple[int, ...], pad_mode: str, pad_value: float) -> Array:
    widths = list(zip(pad_width[::2], pad_width[1::2], strict=True))
    if pad_mode == "constant":
        return padded(x, widths, pad_value)
    grown = np.pad(x, np.maximum(widths, 0), _PAD_MODES[pad_mode])
    return padded(grown, [(min(before, 0), min(after, 0)) for before, after in widths])


_PAD_WORDS = {"pad_mode": _PAD_MODES}
_PAD = moving("nn.pad", _pad_type, _pad, _PAD_WORDS)


def pad(
    data: Expr, pad_width: Sequence[int], pad_mode: str = "constant", pad_value: float = 0.0
) -> Call:
    """Pad each axis by two of `pad_width`: "constant", "reflect", "replicate" or "circular"."""
    attrs = {
        "pad_width": integers(pad_width, "pad_width"),
        "pad_value": real(0.0 if pad_value is None else pad_value, "pad_value"),
        "pad_mode": option(pad_mode, "pad_mode", _PAD_WORDS),
    }
    return _PAD.call((data,), attrs)
