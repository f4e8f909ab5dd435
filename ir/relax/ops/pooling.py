"""Pooling over one, two or three spatial axes, and its gradients."""

from __future__ import annotations

import math
from typing import Any

from ...data import Attrs
from ...expr import Call, Expr
from ...numbers.arith import if_then_else
from ..op import Args, RelaxOp, TypeRule, as_dim, tensor_of
from ..types import TensorType
from .arguments import Ints, flag, integers, per_axis, per_side, string
from .arrays import Array, Reference, along, computing, lowest, np, padded, quotient, require_shape
from .gather import gradient_type
from .layouts import image_layout, reach, sides, windows
from .rules import extent, plain, with_dims, with_rank

Options = dict[str, Any]


def _positions(size: object, axis: int, attrs: Options) -> Any:
    """How many windows there are along a spatial axis."""
    before, after = attrs["padding"][axis :: len(attrs["strides"])]
    stride, span = attrs["strides"][axis], reach(attrs["pool_size"][axis], attrs["dilation"][axis])
    if not attrs["ceil_mode"]:
        return (size + (before + after - span)) // stride + 1
    slack = after + stride - span - 1
    length = size + (before + slack)
    count = length // stride + 1
    if not 0 <= slack < stride - 1:
        return count if slack < 0 else count - 1
    # A last window that starts in the padding is dropped.
    outside = length % stride == 0 if slack == 0 else length % stride <= slack
    return count - outside if type(size) is int else if_then_else(outside, count - 1, count)


def _pool_type(args: Args, attrs: Attrs) -> TensorType:
    ty, rank = tensor_of(args[0]), len(attrs["strides"])
    dims = image_layout(attrs["layout"], rank).standard_dims(ty, "data")
    out_layout = image_layout(attrs["out_layout"], rank)
    if dims is None:
        return with_rank(ty, out_layout.rank)
    dims[2:] = [extent(_positions(plain(dim), axis, attrs)) for axis, dim in enumerate(dims[2:])]
    return with_dims(ty, out_layout.laid_out(dims))


def _windows(x: Array, fill: object, attrs: Options) -> Array:
    widths = []
    for axis, (before, _) in enumerate(sides(attrs["padding"])):
        size, span = x.shape[axis + 2], reach(attrs["pool_size"][axis], attrs["dilation"][axis])
        last = (_positions(size, axis, attrs) - 1) * attrs["strides"][axis]
        widths.append((before, last + span - before - size))
    return windows(padded(x, widths, fill), attrs["pool_size"], attrs["strides"], attrs["dilation"])


def _taps(view: Array) -> list[Array]:
    """For each place in a window, that element of every window."""
    return [view[(..., *tap)] for tap in np.ndindex(view.shape[view.ndim // 2 + 1 :])]


def _combined(view: Array, combine: Any) -> Array:
    """Each window, reduced. NumPy is slow on short axes, so a small window goes tap by tap."""
    rank = view.ndim // 2 - 1
    if math.prod(view.shape[-rank:]) > 64:
        return combine.reduce(view, tuple(range(-rank, 0)), view.dtype)
    first, *rest = _taps(view)
    result = first.copy()
    for tap in rest:
        combine(result, tap, out=result)
    return result


def _counts(shape: tuple[int, ...], attrs: Options) -> Array:
    """How many elements each window averages."""
    counts = 1
    for axis, (before, after) in enumerate(sides(attrs["padding"])):
        size = shape[axis + 2]
        starts = np.arange(_positions(size, axis, attrs)) * attrs["strides"][axis] - before
        places = starts[:, None] + np.arange(attrs["pool_size"][axis]) * attrs["dilation"][axis]
        low, high = (-before, size + after) if attrs["count_include_pad"] else (0, size)
        counts = counts * along(np.sum((places >= low) & (places < high), 1), axis + 2, len(shape))
    return np.maximum(counts, 1)


def _average(totals: Array, counts: Array) -> Array:
    if totals.dtype.kind == "f":
        return totals / counts.astype(totals.dtype)
    return quotient(totals, counts).astype(totals.dtype)


def _max_pool(x: Array, attrs: Options) -> Array:
    return _combined(_windows(x, lowest(x), attrs), np.maximum)


def _avg_pool(x: Array, attrs: Options) -> Array:
    return _average(_combined(_windows(x, 0, attrs), np.add), _counts(x.shape, attrs))


def _adaptive_pool(x: Array, attrs: Options) -> Array:
    counts = np.ones((), np.int64)
    for axis, wanted in enumerate(attrs["output_size"] or (), 2):
        size, cells = x.shape[axis], np.arange(wanted)
        starts, ends = cells * size // wanted, -(-(cells + 1) * size // wanted)
        widths = [(0, 1)] + [(0, 0)] * (x.ndim - axis - 1)
        edges = np.stack([starts, ends], 1).ravel()
        totals = np.add.reduceat(padded(x, widths), edges, axis, x.dtype)
        x = np.take(totals, 2 * cells, axis)
        counts = counts * along(ends - starts, axis, x.ndim)
    return _average(x, counts)


def _in_layout(function: Reference, rank: int) -> Reference:
    def run(x: Array, **attrs: Any) -> Array:
        result = function(image_layout(attrs["layout"], rank).unpack(x), attrs)
        return image_layout(attrs["out_layout"], rank).pack(result)

    return run


def _adaptive_type(rank: int) -> TypeRule:
    def infer(args: Args, attrs: Attrs) -> TensorType:
        ty, sizes = tensor_of(args[0]), attrs["output_size"]
        dims = image_layout(attrs["layout"], rank).standard_dims(ty, "data")
        out_layout = image_layout(attrs["out_layout"], rank)
        if sizes is None and attrs["layout"] == attrs["out_layout"] and ty.shape is not None:
            return ty
        if dims is None:
            return with_rank(ty, out_layout.rank)
        return with_dims(ty, out_layout.laid_out([*dims[:2], *map(as_dim, sizes or dims[2:])]))

    return infer


def _backward(is_max: bool) -> Reference:
    def run(gradient: Array, x: Array, **attrs: Any) -> Array:
        attrs["padding"] = per_side(attrs["padding"], 2)
        layout = image_layout(attrs["layout"], 2)
        x, gradient = layout.unpack(x), image_layout(attrs["out_layout"], 2).unpack(gradient)
        # The padding's share goes to a spare element at the end.
        sources = _windows(np.arange(x.size).reshape(x.shape), x.size, attrs)
        require_shape(gradient, sources.shape[:4], "output_grad")
        sources = sources.reshape(*gradient.shape, -1)
        if is_max:
            peaks = _windows(x, lowest(x), attrs).reshape(sources.shape).argmax(-1, keepdims=True)
            sources = np.take_along_axis(sources, peaks, -1)
        else:
            gradient = _average(gradient, _counts(x.shape, attrs))
        result = np.zeros(x.size + 1, gradient.dtype)
        np.add.at(result, sources, gradient[..., None])
        return layout.pack(result[:-1].reshape(x.shape))

    return run


def _family(name: str, function: Reference) -> dict[int, RelaxOp]:
    return {
        rank: computing(
            f"nn.{name}_pool{rank}d",
            _adaptive_type(rank) if function is _adaptive_pool else _pool_type,
            _in_layout(function, rank),
        )
        for rank in (1, 2, 3)
    }


_MAX = _family("max", _max_pool)
_AVG = _family("avg", _avg_pool)
_ADAPTIVE = _family("adaptive_avg", _adaptive_pool)
_MAX_BACKWARD = computing("grad.max_pool2d_backward", gradient_type, _backward(is_max=True))
_AVG_BACKWARD = computing("grad.avg_pool2d_backward", gradient_type, _backward(is_max=False))


def _layout_attrs(layout: str, out_layout: str | None) -> Options:
    result = layout if out_layout is None else out_layout
    return {"layout": string(layout, "layout"), "out_layout": string(result, "out_layout")}


def _attrs(rank: int, given: Options) -> Options:
    """The attributes for the arguments of one of the functions below."""
    return {
        "pool_size": per_axis(given["pool_size"], "pool_size", rank),
        "strides": per_axis(given["strides"], "strides", rank),
        "dilation": per_axis(given["dilation"], "dilation", rank),
        "padding": per_side(given["padding"], rank),
        "ceil_mode": flag(given["ceil_mode"], "ceil_mode"),
        "count_include_pad": flag(given["count_include_pad"], "count_include_pad"),
        **_layout_attrs(given["layout"], given["out_layout"]),
    }


def _backward_attrs(given: Options) -> Options:
    """TVM keeps a gradient's padding as it was written."""
    return {**_attrs(2, given), "padding": integers(given["padding"], "padding")}


def _adaptive(rank: int, data: Expr, size: Ints | None, layout: str, out: str | None) -> Call:
    sizes = None if size is None else per_axis(size, "output_size", rank)
    return _ADAPTIVE[rank].call((data,), {"output_size": sizes, **_layout_attrs(layout, out)})


def max_pool1d(
    data: Expr,
    pool_size: Ints = (1,),
    strides: Ints = (1,),
    padding: Ints = (0, 0),
    dilation: Ints = (1,),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NCW",
    out_layout: str | None = None,
) -> Call:
    """The largest element of each window over one spatial axis."""
    return _MAX[1].call((data,), _attrs(1, locals()))


def max_pool2d(
    data: Expr,
    pool_size: Ints = (1, 1),
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NCHW",
    out_layout: str | None = None,
) -> Call:
    """The largest element of each window over two spatial axes."""
    return _MAX[2].call((data,), _attrs(2, locals()))


def max_pool3d(
    data: Expr,
    pool_size: Ints = (1, 1, 1),
    strides: Ints = (1, 1, 1),
    padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NCDHW",
    out_layout: str | None = None,
) -> Call:
    """The largest element of each window over three spatial axes."""
    return _MAX[3].call((data,), _attrs(3, locals()))


def avg_pool1d(
    data: Expr,
    pool_size: Ints = (1,),
    strides: Ints = (1,),
    padding: Ints = (0, 0),
    dilation: Ints = (1,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    layout: str = "NCW",
    out_layout: str | None = None,
) -> Call:
    """The mean of each window over one spatial axis."""
    return _AVG[1].call((data,), _attrs(1, locals()))


def avg_pool2d(
    data: Expr,
    pool_size: Ints = (1, 1),
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NCHW",
    out_layout: str | None = None,
) -> Call:
    """The mean of each window over two spatial axes."""
    return _AVG[2].call((data,), _attrs(2, locals()))


def avg_pool3d(
    data: Expr,
    pool_size: Ints = (1, 1, 1),
    strides: Ints = (1, 1, 1),
    padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    layout: str = "NCDHW",
    out_layout: str | None = None,
) -> Call:
    """The mean of each window over three spatial axes."""
    return _AVG[3].call((data,), _attrs(3, locals()))


def adaptive_avg_pool1d(
    data: Expr, output_size: Ints | None = None, layout: str = "NCW", out_layout: str | None = None
) -> Call:
    """The means of the windows that cut one spatial axis into `output_size` cells."""
    return _adaptive(1, data, output_size, layout, out_layout)


def adaptive_avg_pool2d(
    data: Expr, output_size: Ints | None = None, layout: str = "NCHW", out_layout: str | None = None
) -> Call:
    """The means of the windows that cut two spatial axes into `output_size` cells."""
    return _adaptive(2, data, output_size, layout, out_layout)


def adaptive_avg_pool3d(
    data: Expr,
    output_size: Ints | None = None,
    layout: str = "NCDHW",
    out_layout: str | None = None,
) -> Call:
    """The means of the windows that cut three spatial axes into `output_size` cells."""
    return _adaptive(3, data, output_size, layout, out_layout)


def max_pool2d_backward(
    output_grad: Expr,
    data: Expr,
    pool_size: Ints = (1, 1),
    strides: Ints = (1, 1),
    padding: Ints = (0, 0, 0, 0),
    dilation: Ints = (1, 1),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NCHW",
    out_layout: str | None = None,
) -> Call:
    """The gradient of `R.nn.max_pool2d` with respect to `data`."""
    return _MAX_BACKWARD.call((output_grad, data), _backward_attrs(locals()))


def avg_pool2d_backward(
    output_grad: Expr,
    data: Expr,
    pool_size: Ints = (1, 1),
    strides: Ints = (1, 1),
    padding: Ints = (0, 0, 0, 0),
    dilation: Ints = (1, 1),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NCHW",
    out_layout: str | None = None,
) -> Call:
    """The gradient of `R.nn.avg_pool2d` with respect to `data`."""
    return _AVG_BACKWARD.call((output_grad, data), _backward_attrs(locals()))
