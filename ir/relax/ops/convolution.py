"""Convolutions and transposed convolutions over one, two or three spatial axes."""

from __future__ import annotations

import math
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr
from ..op import Args, RelaxOp, as_dtype, tensor_of
from ..types import TensorType, tensor_type
from .arguments import DType, Ints, integer, per_axis, per_side, string
from .arrays import Array, converted, moving, np, padded
from .layouts import SPATIAL, Layout, image_layout, layout_of, reach, sides, windows
from .rules import agree, combined_dtype, common_device, extent, plain


def _layouts(attrs: dict[str, Any]) -> tuple[Layout, Layout, Layout]:
    """Of the data, the weight and the result. A transposed weight has its inputs first."""
    rank = len(attrs["strides"])
    channels = "IO" if "output_padding" in attrs else "OI"
    return (
        image_layout(attrs["data_layout"], rank),
        layout_of(attrs["kernel_layout"], channels + SPATIAL[rank]),
        image_layout(attrs["out_layout"], rank),
    )


def _check_groups(channels: object, groups: int, what: str) -> None:
    if type(channels) is int and channels % groups:
        message = f"the {channels} {what} channels of the weight do not make {groups} equal groups"
        raise error("shape-mismatch", message)


def _forward_dims(data: list[Any], weight: list[Any], attrs: Attrs) -> list[Expr]:
    groups, padding, rank = attrs["groups"], attrs["padding"], len(data) - 2
    taken = weight[1] if groups == 1 else extent(plain(weight[1]) * groups)
    agree(data[1], taken, "the channels of the data and those that the weight's groups take")
    _check_groups(plain(weight[0]), groups, "output")
    dims = [data[0], weight[0]]
    for axis, (stride, dilation) in enumerate(
        zip(attrs["strides"], attrs["dilation"], strict=True)
    ):
        size = plain(data[axis + 2]) + padding[axis] + padding[axis + rank]
        dims.append(extent((size - dilation * (plain(weight[axis + 2]) - 1) - 1) // stride + 1))
    return dims


def _transposed_dims(data: list[Any], weight: list[Any], attrs: Attrs) -> list[Expr]:
    agree(data[1], weight[0], "the channels of the data and the input channels of the weight")
    _check_groups(plain(weight[0]), attrs["groups"], "input")
    dims = [data[0], extent(plain(weight[1]) * attrs["groups"])]
    for axis, (before, after) in enumerate(sides(attrs["padding"])):
        stride, extra = attrs["strides"][axis], attrs["output_padding"][axis]
        if extra >= stride:
            raise error("bad-argument", "`output_padding` must be less than `strides`")
        size = (plain(data[axis + 2]) - 1) * stride - before - after
        dims.append(
            extent(size + attrs["dilation"][axis] * (plain(weight[axis + 2]) - 1) + extra + 1)
        )
    return dims


def _convolution_type(args: Args, attrs: Attrs) -> TensorType:
    data, weight = tensor_of(args[0]), tensor_of(args[1])
    data_layout, kernel_layout, out_layout = _layouts(attrs)
    image = data_layout.standard_dims(data, "data")
    kernel = kernel_layout.standard_dims(weight, "weight")
    dtype, vdevice = attrs["out_dtype"] or combined_dtype(data, weight), common_device(data, weight)
    if image is None or kernel is None:
        return TensorType(None, dtype, out_layout.rank, vdevice)
    dims = (_transposed_dims if "output_padding" in attrs else _forward_dims)(image, kernel, attrs)
    return tensor_type(out_layout.laid_out(dims), dtype, vdevice)


def _correlate(x: Array, weight: Array, strides: Any, dilation: Any, groups: int) -> Array:
    """One matrix product for each group, of the weights and the windows of a padded array."""
    if x.shape[1] != weight.shape[1] * groups:
        raise ValueError(f"the data has {x.shape[1]} channels, not {weight.shape[1] * groups}")
    rank = x.ndim - 2
    view = windows(x, weight.shape[2:], strides, dilation)
    positions, taps = view.shape[2 : 2 + rank], math.prod(weight.shape[1:])
    columns = np.moveaxis(view, range(2, 2 + rank), range(-rank, 0))
    columns = columns.reshape(len(x), groups, taps, math.prod(positions))
    result = weight.reshape(groups, len(weight) // groups, taps) @ columns
    return result.reshape(len(x), len(weight), *positions)


def _transposed(x: Array, weight: Array, attrs: dict[str, Any]) -> Array:
    """A convolution of the spread-out data with the mirrored weight."""
    strides, dilation, groups = attrs["strides"], attrs["dilation"], attrs["groups"]
    spread = np.zeros((*x.shape[:2], *map(reach, x.shape[2:], strides)), x.dtype)
    spread[(..., *(slice(None, None, stride) for stride in strides))] = x
    inputs, outputs, *sizes = weight.shape
    edges = zip(
        map(reach, sizes, dilation), sides(attrs["padding"]), attrs["output_padding"], strict=True
    )
    widths = [(span - 1 - before, span - 1 - after + more) for span, (before, after), more in edges]
    swapped = weight.reshape(groups, inputs // groups, outputs, *sizes).swapaxes(1, 2)
    swapped = swapped.reshape(groups * outputs, inputs // groups, *sizes)
    mirrored = np.flip(swapped, tuple(range(2, weight.ndim)))
    return _correlate(padded(spread, widths), mirrored, [1] * len(sizes), dilation, groups)


def _convolve(x: Array, weight: Array, **attrs: Any) -> Array:
    data_layout, kernel_layout, out_layout = _layouts(attrs)
    x = data_layout.unpack(converted(x, attrs["out_dtype"]))
    weight = kernel_layout.unpack(converted(weight, attrs["out_dtype"]))
    if "output_padding" in attrs:
        return out_layout.pack(_transposed(x, weight, attrs))
    x = padded(x, sides(attrs["padding"]))
    result = _correlate(x, weight, attrs["strides"], attrs["dilation"], attrs["groups"])
    return out_layout.pack(result)


_OPS: dict[tuple[int, bool], RelaxOp] = {
    (rank, bool(suffix)): moving(f"nn.conv{rank}d{suffix}", _convolution_type, _convolve)
    for rank in (1, 2, 3)
    for suffix in ("", "_transpose")
}


def _call(rank: int, given: dict[str, Any]) -> Call:
    """The call for the arguments of one of the functions below."""
    attrs: dict[str, Any] = {
        "strides": per_axis(given["strides"], "strides", rank),
        "padding": per_side(given["padding"], rank),
    }
    transposed = "output_padding" in given
    if transposed:
        attrs["output_padding"] = per_axis(given["output_padding"], "output_padding", rank, 0)
    attrs["dilation"] = per_axis(given["dilation"], "dilation", rank)
    attrs["groups"] = integer(given["groups"], "groups", 1)
    attrs["data_layout"] = string(given["data_layout"], "data_layout")
    attrs["kernel_layout"] = string(given["kernel_layout"], "kernel_layout")
    out_layout = given["out_layout"]
    attrs["out_layout"] = (
        attrs["data_layout"] if out_layout is None else string(out_layout, "out_layout")
    )
    attrs["out_dtype"] = as_dtype(given["out_dtype"])
    return _OPS[rank, transposed].call((given["data"], given["weight"]), attrs)


def conv1d(
    data: Expr,
    weight: Expr,
    strides: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_layout: str = "NCW",
    kernel_layout: str = "OIW",
    out_layout: str | None = None,
    out_dtype: DType | None = None,
) -> Call:
    """Correlate `data` with `weight` over one spatial axis."""
    return _call(1, locals())


def conv2d(
    data: Expr,
    weight: Expr,
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "OIHW",
    out_layout: str | None = None,
    out_dtype: DType | None = None,
) -> Call:
    """Correlate `data` with `weight` over two spatial axes."""
    return _call(2, locals())


def conv3d(
    data: Expr,
    weight: Expr,
    strides: Ints = (1, 1, 1),
    padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    groups: int = 1,
    data_layout: str = "NCDHW",
    kernel_layout: str = "OIDHW",
    out_layout: str | None = None,
    out_dtype: DType | None = None,
) -> Call:
    """Correlate `data` with `weight` over three spatial axes."""
    return _call(3, locals())


def conv1d_transpose(
    data: Expr,
    weight: Expr,
    strides: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_layout: str = "NCW",
    kernel_layout: str = "IOW",
    out_layout: str | None = None,
    out_dtype: DType | None = None,
) -> Call:
    """The transpose of `conv1d`. `output_padding` adds to the end of each spatial axis."""
    return _call(1, locals())


def conv2d_transpose(
    data: Expr,
    weight: Expr,
    strides: Ints = (1, 1),
    padding: Ints = (0, 0),
    output_padding: Ints = (0, 0),
    dilation: Ints = (1, 1),
    groups: int = 1,
    data_layout: str = "NCHW",
    kernel_layout: str = "IOHW",
    out_layout: str | None = None,
    out_dtype: DType | None = None,
) -> Call:
    """The transpose of `conv2d`. `output_padding` adds to the end of each spatial axis."""
    return _call(2, locals())


def conv3d_transpose(
    data: Expr,
    weight: Expr,
    strides: Ints = (1, 1, 1),
    padding: Ints = (0, 0, 0),
    output_padding: Ints = (0, 0, 0),
    dilation: Ints = (1, 1, 1),
    groups: int = 1,
    data_layout: str = "NCDHW",
    kernel_layout: str = "IODHW",
    out_layout: str | None = None,
    out_dtype: DType | None = None,
) -> Call:
    """The transpose of `conv3d`. `output_padding` adds to the end of each spatial axis."""
    return _call(3, locals())
