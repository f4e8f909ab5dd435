"""Normalising over some axes, with a learned scale and shift."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, TupleType
from ..op import Args, tensor_of
from ..types import TensorType
from .arguments import Ints, flag, integer, integers, real
from .arrays import Array, computing, np, require_shape
from .rules import (
    agree_dims,
    axes_of,
    axis_of,
    extents,
    floating,
    of_known_rank,
    plain,
    with_rank,
)


def _parameters_fit(args: Args, axes: Sequence[int], names: Sequence[str]) -> bool:
    """Check the parameters against these axes of the data. False if symbolic extents may differ."""
    data = floating(args[0])
    chosen, dims = axes_of(axes, data.ndim), extents(data)
    wanted = None if dims is None else tuple([dims[axis] for axis in chosen])
    sure = True
    for operand, name in zip(args[1:], names, strict=True):
        ty = tensor_of(operand)
        if ty.dtype is not data.dtype:
            message = f"`{name}` holds {ty.dtype or 'an unknown dtype'}, unlike `data`"
            raise error("dtype-mismatch", message).about(operand)
        given = extents(of_known_rank(ty, name, len(axes)))
        if wanted is None:
            wanted = given
        elif given is not None:
            sure &= agree_dims(wanted, given, f"the extents of the normalised axes and of `{name}`")
    return sure


def _spread(parameter: Array, x: Array, axes: Sequence[int], name: str) -> Array:
    """A parameter that runs along `axes`, shaped to broadcast against `x`."""
    require_shape(parameter, [x.shape[axis] for axis in axes], name)
    if [axis % x.ndim for axis in axes] == list(range(x.ndim - len(axes), x.ndim)):
        return parameter
    whole = parameter.reshape(parameter.shape + (1,) * (x.ndim - len(axes)))
    return np.moveaxis(whole, range(len(axes)), axes)


def _mean(x: Array, axes: Sequence[int]) -> Array:
    """`np.mean` takes several times as long on a small array."""
    count = math.prod([x.shape[axis] for axis in axes])
    return np.add.reduce(x, tuple(axes), keepdims=True) / count


def _standardized(x: Array, axes: Sequence[int], epsilon: float) -> Array:
    centred = x - _mean(x, axes)
    return centred / np.sqrt(_mean(np.square(centred), axes) + epsilon)


def _affine(
    x: Array, gamma: Array, beta: Array, axes: Sequence[int], center: bool, scale: bool
) -> Array:
    if scale:
        x = x * _spread(gamma, x, axes, "gamma")
    return x + _spread(beta, x, axes, "beta") if center else x


def _affine_attrs(epsilon: float, center: bool, scale: bool) -> dict[str, Any]:
    return {
        "epsilon": real(epsilon, "epsilon"),
        "center": flag(center, "center"),
        "scale": flag(scale, "scale"),
    }


def _layer_type(args: Args, attrs: Attrs) -> TensorType:
    names = ("gamma", "beta") if len(args) == 3 else ("weight",)
    sure = _parameters_fit(args, attrs["axes"], names)
    data: TensorType = args[0].ty
    return data if sure else with_rank(data, data.ndim)


def _layer_norm(
    x: Array, gamma: Array, beta: Array, axes: Sequence[int], epsilon: float, **parts: bool
) -> Array:
    return _affine(_standardized(x, axes, epsilon), gamma, beta, axes, **parts)


def _rms_norm(x: Array, weight: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    size = np.sqrt(_mean(np.square(x), axes) + epsilon)
    return x / size * _spread(weight, x, axes, "weight")


_LAYER = computing("nn.layer_norm", _layer_type, _layer_norm)
_RMS = computing("nn.rms_norm", _layer_type, _rms_norm)


def layer_norm(
    data: Expr,
    gamma: Expr,
    beta: Expr,
    axes: Ints,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Call:
    """Give `data` mean 0 and variance 1 over `axes`; then scale by `gamma` and add `beta`."""
    attrs = {"axes": integers(axes, "axes"), **_affine_attrs(epsilon, center, scale)}
    return _LAYER.call((data, gamma, beta), attrs)


def rms_norm(data: Expr, weight: Expr, axes: Ints = -1, epsilon: float = 1e-5) -> Call:
    """Divide `data` by its root mean square over `axes`, and scale it by `weight`."""
    attrs = {"axes": integers(axes, "axes"), "epsilon": real(epsilon, "epsilon")}
    return _RMS.call((data, weight), attrs)


def _channel_type(args: Args, attrs: Attrs) -> TensorType:
    _parameters_fit(args, (attrs["channel_axis"],), ("gamma", "beta"))
    data: TensorType = args[0].ty
    if axis_of(attrs["channel_axis"], data.ndim) in axes_of(attrs["axes"], data.ndim):
        raise error("bad-axis", "`axes` must not hold `channel_axis`")
    return data


def _group_type(args: Args, attrs: Attrs) -> TensorType:
    data, groups = _channel_type(args, attrs), attrs["num_groups"]
    axis, dims = axis_of(attrs["channel_axis"], data.ndim), extents(data)
    if dims is not None and type(channels := plain(dims[axis])) is int and channels % groups:
        raise error("shape-mismatch", f"{channels} channels do not make {groups} equal groups")
    return data


def _group_norm(x: Array, gamma: Array, beta: Array, **attrs: Any) -> Array:
    channel, groups = attrs["channel_axis"] % x.ndim, attrs["num_groups"]
    shape = (*x.shape[:channel], groups, x.shape[channel] // groups, *x.shape[channel + 1 :])
    axes = [channel + 1, *(axis % x.ndim + (axis % x.ndim > channel) for axis in attrs["axes"])]
    result = _standardized(x.reshape(shape), axes, attrs["epsilon"]).reshape(x.shape)
    return _affine(result, gamma, beta, (channel,), attrs["center"], attrs["scale"])


def _instance_norm(x: Array, gamma: Array, beta: Array, **attrs: Any) -> Array:
    result = _standardized(x, attrs["axes"], attrs["epsilon"])
    return _affine(result, gamma, beta, (attrs["channel_axis"],), attrs["center"], attrs["scale"])


_GROUP = computing("nn.group_norm", _group_type, _group_norm)
_INSTANCE = computing("nn.instance_norm", _channel_type, _instance_norm)


def _channel_attrs(channel_axis: int, axes: Ints) -> dict[str, Any]:
    return {"channel_axis": integer(channel_axis, "channel_axis"), "axes": integers(axes, "axes")}


def group_norm(
    data: Expr,
    gamma: Expr,
    beta: Expr,
    num_groups: int,
    channel_axis: int,
    axes: Ints,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Call:
    """Normalise over `axes` and each group of channels; then scale and shift each channel."""
    attrs = {
        "num_groups": integer(num_groups, "num_groups", 1),
        **_channel_attrs(channel_axis, axes),
        **_affine_attrs(epsilon, center, scale),
    }
    return _GROUP.call((data, gamma, beta), attrs)


def instance_norm(
    data: Expr,
    gamma: Expr,
    beta: Expr,
    channel_axis: int,
    axes: Ints,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
) -> Call:
    """Normalise over `axes`; then scale and shift each channel."""
    attrs = {**_channel_attrs(channel_axis, axes), **_affine_attrs(epsilon, center, scale)}
    return _INSTANCE.call((data, gamma, beta), attrs)


def _batch_type(args: Args, attrs: Attrs) -> TupleType:
    sure = _parameters_fit(args, (attrs["axis"],), ("gamma", "beta", "moving_mean", "moving_var"))
    types = (args[0].ty, args[3].ty, args[4].ty)
    return TupleType(types if sure else tuple(with_rank(ty, ty.ndim) for ty in types))


def _batch_norm(x: Array, gamma: Array, beta: Array, *moving: Array, **attrs: Any) -> Any:
    axes, momentum = (attrs["axis"] % x.ndim,), attrs["momentum"]
    mean, variance = moving
    if attrs["training"]:
        others = tuple(axis for axis in range(x.ndim) if axis not in axes)
        mean, variance = np.mean(x, others), np.var(x, others)
        pairs = zip(moving, (mean, variance), strict=True)
        moving = tuple((1 - momentum) * old + momentum * new for old, new in pairs)
    deviation = np.sqrt(_spread(variance, x, axes, "moving_var") + attrs["epsilon"])
    result = (x - _spread(mean, x, axes, "moving_mean")) / deviation
    return _affine(result, gamma, beta, axes, attrs["center"], attrs["scale"]), *moving


_BATCH = computing("nn.batch_norm", _batch_type, _batch_norm)


def batch_norm(
    data: Expr,
    gamma: Expr,
    beta: Expr,
    moving_mean: Expr,
    moving_var: Expr,
    axis: int,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    momentum: float = 0.1,
    training: bool = True,
) -> Call:
    """A tuple of the normalised data and the new moving mean and variance of each channel.

    In `training` the batch's own statistics are used, and otherwise the moving ones.
    """
    attrs = {
        "axis": integer(axis, "axis"),
        **_affine_attrs(epsilon, center, scale),
        "momentum": real(momentum, "momentum"),
        "training": flag(training, "training"),
    }
    return _BATCH.call((data, gamma, beta, moving_mean, moving_var), attrs)
