"""Pooling regions of interest, each a row `(image, left, top, right, bottom)`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...data import Attrs
from ...expr import Call, Expr
from ..op import Args, as_dim, tensor_of
from ..types import TensorType
from .arguments import Ints, choice, flag, integer, per_axis, real
from .arrays import Array, Reference, checked_indices, computing, np, require_shape
from .layouts import image_layout
from .rules import agree, extents, of_rank, with_dims, with_rank


def _regions_type(args: Args, attrs: Attrs) -> TensorType:
    data, rois = tensor_of(args[0]), extents(of_rank(tensor_of(args[1]), "rois", 2))
    layout = image_layout(attrs["layout"], 2)
    dims = layout.standard_dims(data, "data")
    if rois is not None:
        agree(rois[1], 5, "the columns of `rois` and the numbers in a region")
    if dims is None or rois is None:
        return with_rank(data, 4)
    return with_dims(data, layout.laid_out([rois[0], dims[1], *map(as_dim, attrs["pooled_size"])]))


def _each_region(pool: Callable[[Array, Array, dict[str, Any]], Array]) -> Reference:
    """Regions differ in how many elements they read, so each is pooled on its own."""

    def run(x: Array, rois: Array, **attrs: Any) -> Array:
        layout = image_layout(attrs["layout"], 2)
        x = layout.unpack(x)
        require_shape(rois, (len(rois), 5), "rois")
        if not np.isfinite(rois).all():
            raise ValueError("`rois` must be finite")
        images = checked_indices(rois[:, 0].astype(np.int64), len(x), 0, negative=False)
        result = np.empty((len(rois), x.shape[1], *attrs["pooled_size"]), x.dtype)
        for index, image in enumerate(images):
            # The rows are the start and the end, and the columns are y and x.
            corners = rois[index, 1:].reshape(2, 2)[:, ::-1] * attrs["spatial_scale"]
            result[index] = pool(x[image], corners, attrs)
        return layout.pack(result)

    return run


def _align(image: Array, corners: Array, attrs: dict[str, Any]) -> Array:
    inside = True
    for axis, cells in enumerate(attrs["pooled_size"]):
        start, end = corners[:, axis]
        length = end - start if attrs["aligned"] else max(end - start, 1)
        count = attrs["sample_ratio"] if attrs["sample_ratio"] > 0 else math.ceil(length / cells)
        steps = np.arange(cells)[:, None] + (np.arange(max(count, 1)) + 0.5) / max(count, 1)
        places, size = start + steps * length / cells, image.shape[1]
        inside = np.multiply.outer(inside, (places >= -1) & (places <= size))
        places = np.clip(places, 0, size - 1)
        low = places.astype(np.intp)
        rows, share = np.moveaxis(image, 1, -1), places - low
        image = rows[..., low] * (1 - share) + rows[..., np.minimum(low + 1, size - 1)] * share
    samples = np.where(inside, image, 0)
    return samples.mean((2, 4)) if attrs["mode"] == "avg" else samples.max((2, 4))


def _pool(image: Array, corners: Array, attrs: dict[str, Any]) -> Array:
    corners = np.floor(corners + 0.5)  # A half goes up, whatever its sign.
    for axis, cells in enumerate(attrs["pooled_size"]):
        start, end = corners[:, axis]
        edges = np.arange(cells + 1, dtype=np.float32) * np.float32(max(end - start + 1, 1) / cells)
        places = np.arange(image.shape[1]) - start
        member = (places >= np.floor(edges[:-1, None])) & (places < np.ceil(edges[1:, None]))
        rows = np.moveaxis(image, 1, -1)[..., None, :]
        image = np.where(member, rows, -np.inf).max(-1, initial=-np.inf)
    return np.where(image == -np.inf, 0, image)


_ALIGN = computing("vision.roi_align", _regions_type, _each_region(_align))
_POOL = computing("vision.roi_pool", _regions_type, _each_region(_pool))


def _attrs(pooled_size: Ints, spatial_scale: float) -> dict[str, Any]:
    return {
        "pooled_size": per_axis(pooled_size, "pooled_size", 2),
        "spatial_scale": real(spatial_scale, "spatial_scale"),
    }


def roi_align(
    data: Expr,
    rois: Expr,
    pooled_size: Ints,
    spatial_scale: float,
    sample_ratio: int = -1,
    aligned: bool = False,
    layout: str = "NCHW",
    mode: str = "avg",
) -> Call:
    """Cut each region into `pooled_size` cells, and pool bilinear samples in each.

    A region is widened to one element unless `aligned`, which does not shift it by half of one.
    """
    attrs = {
        **_attrs(pooled_size, spatial_scale),
        "sample_ratio": integer(sample_ratio, "sample_ratio"),
        "aligned": flag(aligned, "aligned"),
        "layout": choice(layout, "layout", ("NCHW", "NHWC")),
        "mode": choice(mode, "mode", ("avg", "max")),
    }
    return _ALIGN.call((data, rois), attrs)


def roi_pool(
    data: Expr, rois: Expr, pooled_size: Ints, spatial_scale: float, layout: str = "NCHW"
) -> Call:
    """Cut each region into `pooled_size` cells, and take the largest element of each."""
    attrs = {**_attrs(pooled_size, spatial_scale), "layout": choice(layout, "layout", ("NCHW",))}
    return _POOL.call((data, rois), attrs)
