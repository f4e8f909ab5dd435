"""Resizing and sampling images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm
from ...types import INT64
from ..op import Args, as_dtype, as_shape, tensor_of
from ..types import ShapeExpr, TensorType
from .arguments import DType, Shape, Words, flag, integer, option, real, reals, string
from .arrays import Array, along, computing, np, require_shape
from .layouts import image_layout
from .rules import agree_dims, described, extents, of_rank, with_dims, with_rank

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round": lambda x: np.rint(x),
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    # The margin keeps a place that should be whole from falling to its neighbour.
    "floor": lambda x: np.floor(x + 1e-5),
    "ceil": lambda x: np.ceil(x - 1e-5),
}
_RESIZE_WORDS: Words = {
    "method": ("nearest_neighbor", "linear", "cubic"),
    "coordinate_transformation_mode": (
        *("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel"),
        *("tf_half_pixel_for_nn", "tf_crop_and_resize"),
    ),
    "rounding_method": (*_ROUNDINGS, ""),
}
_SAMPLE_WORDS = {
    "method": ("bilinear", "nearest", "bicubic"),
    "padding_mode": ("zeros", "border", "reflection"),
}
Taps = list[tuple[Array, Any]]
"""Whole places, each with the weight of the element there."""


def _linear_taps(places: Array) -> Taps:
    whole = np.floor(places)
    return [(whole, 1 - (places - whole)), (whole + 1, places - whole)]


def _cubic_taps(places: Array, alpha: float) -> Taps:
    taps = []
    for offset in (-1, 0, 1, 2):
        whole = np.floor(places) + offset
        gap = np.abs(places - whole)
        near = ((alpha + 2) * gap - (alpha + 3)) * gap * gap + 1
        taps.append(
            (whole, near if offset in (0, 1) else alpha * (((gap - 5) * gap + 8) * gap - 4))
        )
    return taps


def _clamped(places: Array, size: int) -> Array:
    return np.clip(np.nan_to_num(places), 0, size - 1).astype(np.intp)


def _sources(size: int, wanted: int, mode: str, start: float, end: float) -> Array:
    """Where each element of a resized axis lies on the old one. TVM works this out in float32."""
    steps, scale = np.arange(wanted, dtype=np.float32), np.float32(size) / np.float32(wanted)
    if mode == "align_corners":
        return np.float32(size - 1) / np.float32(max(wanted - 1, 1)) * steps
    if mode == "asymmetric":
        return scale * steps
    if mode == "tf_half_pixel_for_nn":
        return (steps + 0.5) * scale
    if mode == "tf_crop_and_resize":
        if wanted == 1:
            return steps + 0.5 * (start + end) * (size - 1)
        return start * (size - 1) + steps * (end - start) * (size - 1) / (wanted - 1)
    return steps if mode == "pytorch_half_pixel" and wanted == 1 else (steps + 0.5) * scale - 0.5


def _resize_taps(places: Array, size: int, attrs: dict[str, Any]) -> Taps:
    if attrs["method"] == "linear":
        return _linear_taps(places)
    taps = _cubic_taps(places, attrs["cubic_alpha"])
    if not attrs["cubic_exclude"]:
        return taps
    taps = [(whole, weight * ((whole >= 0) & (whole < size))) for whole, weight in taps]
    total = sum(weight for _, weight in taps)
    return [(whole, weight / total) for whole, weight in taps]


def _resize(x: Array, sizes: Sequence[int], **attrs: Any) -> Array:
    rank, mode, dtype = len(sizes), attrs["coordinate_transformation_mode"], x.dtype
    layout = image_layout(attrs["layout"], rank)
    x, inside = layout.unpack(x), True
    for axis, wanted in enumerate(sizes, 2):
        size = x.shape[axis]
        places = _sources(size, wanted, mode, *attrs["roi"][axis - 2 :: rank])
        inside = inside & along((places >= 0) & (places <= size - 1), axis, x.ndim)
        if attrs["method"] == "nearest_neighbor":
            rounding = attrs["rounding_method"] or ("round" if mode == "align_corners" else "floor")
            x = np.take(x, _clamped(_ROUNDINGS[rounding](places), size), axis)
        else:
            x = sum(
                np.take(x, _clamped(whole, size), axis) * along(weight, axis, x.ndim)
                for whole, weight in _resize_taps(places, size, attrs)
            )
    if mode == "tf_crop_and_resize":
        x = np.where(inside, x, attrs["extrapolation_value"])
    return layout.pack(x if attrs["out_dtype"] else x.astype(dtype, copy=False))


def _resize_type(args: Args, attrs: Attrs) -> TensorType:
    ty, size, rank = tensor_of(args[0]), args[1], len(attrs["roi"]) // 2
    if size.ty.ndim != rank:
        raise error("wrong-rank", f"`size` must have {rank} extents").about(size)
    layout = image_layout(attrs["layout"], rank)
    dims = layout.standard_dims(ty, "data")
    known = dims and type(size) is ShapeExpr and layout.laid_out([*dims[:2], *size.values])
    return described(known or None, layout.rank, attrs["out_dtype"] or ty.dtype, ty.vdevice)


_RESIZE = {
    rank: computing(f"image.resize{rank}d", _resize_type, _resize, _RESIZE_WORDS) for rank in (2, 3)
}


def _as_size(size: object, rank: int) -> Expr:
    """A shape, for which a single extent stands on every axis."""
    if isinstance(size, list | tuple):
        return as_shape(size * rank if len(size) == 1 else size)
    is_shape = isinstance(size, Expr) and hasattr(size.ty, "values")
    return as_shape(size if is_shape else [size] * rank)


def _resize_call(rank: int, given: dict[str, Any]) -> Call:
    roi = given["roi"]
    if not isinstance(roi, list | tuple):
        roi = [0.0 if roi is None else roi] * (2 * rank)
    attrs = {
        "roi": reals(roi, "roi", 2 * rank),
        "layout": string(given["layout"], "layout"),
        **{name: option(given[name], name, _RESIZE_WORDS) for name in _RESIZE_WORDS},
        "cubic_alpha": real(given["cubic_alpha"], "cubic_alpha"),
        "cubic_exclude": integer(given["cubic_exclude"], "cubic_exclude"),
        "extrapolation_value": real(given["extrapolation_value"], "extrapolation_value"),
        "out_dtype": as_dtype(given["out_dtype"]),
    }
    return _RESIZE[rank].call((given["data"], _as_size(given["size"], rank)), attrs)


def resize2d(
    data: Expr,
    size: Shape | int,
    roi: Sequence[float] | float | None = None,
    layout: str = "NCHW",
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str = "round",
    cubic_alpha: float = -0.75,
    cubic_exclude: int = 0,
    extrapolation_value: float = 0.0,
    out_dtype: DType | None = None,
) -> Call:
    """Resample the two spatial axes to `size`, with the options of ONNX's Resize."""
    return _resize_call(2, locals())


def resize3d(
    data: Expr,
    size: Shape | int,
    roi: Sequence[float] | float | None = None,
    layout: str = "NCDHW",
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str = "",
    cubic_alpha: float = -0.75,
    cubic_exclude: int = 0,
    extrapolation_value: float = 0.0,
    out_dtype: DType | None = None,
) -> Call:
    """Resample the three spatial axes to `size`, with the options of ONNX's Resize."""
    return _resize_call(3, locals())


def _affine_grid_type(args: Args, attrs: Attrs) -> TensorType:
    ty, size = of_rank(tensor_of(args[0]), "data", 3), args[1]
    rank, dims = size.ty.ndim, extents(ty)
    if rank not in (2, 3):
        raise error("wrong-rank", "`size` must have 2 or 3 extents").about(size)
    agree_dims(dims and dims[1:], (rank, rank + 1), "the shapes of a matrix and of a transform")
    if dims is None or type(size) is not ShapeExpr:
        return with_rank(ty, rank + 2)
    return with_dims(ty, (dims[0], IntImm(rank, INT64), *size.values))


def _affine_grid(matrices: Array, sizes: Sequence[int], align_corners: bool) -> Array:
    ends = [1 if align_corners else 1 - 1 / max(size, 1) for size in sizes]
    lines = [np.linspace(-end, end, size) for end, size in zip(ends, sizes, strict=True)]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)])
    return np.tensordot(matrices, points, 1)


_AFFINE_GRID = computing("image.affine_grid", _affine_grid_type, _affine_grid)


def affine_grid(data: Expr, size: Shape | int, align_corners: bool = True) -> Call:
    """The grid for `grid_sample` that a batch of affine matrices makes of the square `[-1, 1]`."""
    attrs = {"align_corners": flag(align_corners, "align_corners")}
    return _AFFINE_GRID.call((data, _as_size(size, 2)), attrs)


def _grid_sample_type(args: Args, attrs: Attrs) -> TensorType:
    data, grid = map(tensor_of, args)
    rank = 3 if "D" in attrs["layout"] else 2
    layout = image_layout(attrs["layout"], rank)
    dims, points = layout.standard_dims(data, "data"), extents(of_rank(grid, "grid", rank + 2))
    if dims is None or points is None:
        return with_rank(data, layout.rank)
    return with_dims(data, layout.laid_out([*dims[:2], *points[2:]]))


def _folded(places: Array, size: int, padding_mode: str, align_corners: bool) -> Array:
    """Places beyond the edges, brought back as `padding_mode` says."""
    if padding_mode == "zeros":
        return places
    if padding_mode == "reflection" and size > 1:
        low, span = (0, size - 1) if align_corners else (-0.5, size)
        places = low + span - np.abs((places - low) % (2 * span) - span)
    return np.clip(places, 0, size - 1)


def _grid_taps(grid: Array, size: int, method: str, padding_mode: str, align_corners: bool) -> Taps:
    places = (grid + 1) * (size - 1) / 2 if align_corners else ((grid + 1) * size - 1) / 2
    edges = (size, padding_mode, align_corners)
    if method == "bicubic":
        taps = [(_folded(whole, *edges), weight) for whole, weight in _cubic_taps(places, -0.75)]
    else:
        places = _folded(places, *edges)
        taps = [(np.rint(places), 1)] if method == "nearest" else _linear_taps(places)
    return [(_clamped(at, size), weight * ((at >= 0) & (at < size))) for at, weight in taps]


def _grid_sample(x: Array, grid: Array, layout: str, **how: Any) -> Array:
    axes = image_layout(layout, grid.ndim - 2)
    x = np.moveaxis(axes.unpack(x), 1, -1)
    require_shape(grid, (len(x), grid.ndim - 2, *grid.shape[2:]), "grid")
    batch = along(np.arange(len(x)), 0, x.ndim - 1)
    taps = [_grid_taps(grid[:, -i], x.shape[i], **how) for i in range(1, x.ndim - 1)]
    result = 0
    for corner in itertools.product(*taps):
        places, weights = zip(*corner, strict=True)
        result = result + x[(batch, *places)] * np.expand_dims(math.prod(weights), -1)
    return axes.pack(np.moveaxis(result, -1, 1))


_GRID_SAMPLE = computing("image.grid_sample", _grid_sample_type, _grid_sample, _SAMPLE_WORDS)


def grid_sample(
    data: Expr,
    grid: Expr,
    method: str = "bilinear",
    layout: str = "NCHW",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Call:
    """Sample `data` at the points of `grid`, whose axis 1 holds x, y and z from -1 to 1."""
    attrs = {
        "method": option(method, "method", _SAMPLE_WORDS),
        "layout": string(layout, "layout"),
        "padding_mode": option(padding_mode, "padding_mode", _SAMPLE_WORDS),
        "align_corners": flag(align_corners, "align_corners"),
    }
    return _GRID_SAMPLE.call((data, grid), attrs)
