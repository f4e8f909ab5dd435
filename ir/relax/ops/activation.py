"""Activation functions, softmax and dropout."""

from __future__ import annotations

import math

from ...data import Attrs
from ...expr import Call, Expr, TupleType
from ..op import Args, tensor_of
from ..types import TensorType
from .arguments import integer, real
from .arrays import Array, along, computing, moving, np
from .rules import axis_of, float_type, floating, same_type
from .unary import clip, error_function, logistic

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


def _gelu_tanh(x: Array) -> Array:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))


def _selu(x: Array) -> Array:
    return _SELU_SCALE * np.where(x > 0, x, _SELU_ALPHA * np.expm1(x))


def _softplus(x: Array, beta: float, threshold: float) -> Array:
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


def _leaky(x: Array, alpha: Array) -> Array:
    return np.where(x > 0, x, alpha * x)


def _along_axis_type(args: Args, attrs: Attrs) -> TensorType:
    ty = floating(args[0])
    axis_of(attrs["axis"], ty.ndim)
    return ty


def _prelu_type(args: Args, attrs: Attrs) -> TensorType:
    tensor_of(args[1])
    return _along_axis_type(args, attrs)


def _prelu(x: Array, alpha: Array, axis: int) -> Array:
    return _leaky(x, np.broadcast_to(along(alpha, axis, x.ndim), x.shape))


def _below_peak(x: Array, axis: int) -> Array:
    return x - np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)


def probabilities(x: Array, axis: int) -> Array:
    """The softmax of an array."""
    powers = np.exp(_below_peak(x, axis))
    return powers / np.add.reduce(powers, axis, keepdims=True)


def _log_softmax(x: Array, axis: int) -> Array:
    shifted = _below_peak(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def _dropout_type(args: Args, attrs: Attrs) -> TupleType:
    return TupleType((tensor_of(args[0]),) * 2)


_RELU = computing("nn.relu", same_type, lambda x: np.maximum(x, 0))
_GELU = computing("nn.gelu", float_type, lambda x: 0.5 * x * (1 + error_function(x * 0.5**0.5)))
_GELU_TANH = computing("nn.gelu_tanh", float_type, _gelu_tanh)
_SELU = computing("nn.selu", float_type, _selu)
_SILU = computing("nn.silu", float_type, lambda x: x * logistic(x))
_LEAKY_RELU = computing("nn.leakyrelu", float_type, _leaky)
_SOFTPLUS = computing("nn.softplus", float_type, _softplus)
_PRELU = computing("nn.prelu", _prelu_type, _prelu)
_SOFTMAX = computing("nn.softmax", _along_axis_type, probabilities)
_LOG_SOFTMAX = computing("nn.log_softmax", _along_axis_type, _log_softmax)
_DROPOUT = moving("nn.dropout", _dropout_type, lambda x, rate: (x, np.ones_like(x)))


def relu(data: Expr) -> Call:
    """`max(data, 0)`."""
    return _RELU.call((data,))


def relu6(data: Expr) -> Call:
    """`R.clip(data, 0, 6)`."""
    return clip(data, 0, 6)


def gelu(data: Expr) -> Call:
    """`data` times its standard normal distribution function."""
    return _GELU.call((data,))


def gelu_tanh(data: Expr) -> Call:
    """The approximation of `gelu` that uses tanh."""
    return _GELU_TANH.call((data,))


def selu(data: Expr) -> Call:
    """The scaled exponential linear unit."""
    return _SELU.call((data,))


def silu(data: Expr) -> Call:
    """`data * sigmoid(data)`."""
    return _SILU.call((data,))


def leakyrelu(data: Expr, alpha: float = 0.01) -> Call:
    """`data`, with its negative elements multiplied by `alpha`."""
    return _LEAKY_RELU.call((data,), {"alpha": real(alpha, "alpha")})


def softplus(data: Expr, beta: float = 1.0, threshold: float = 20.0) -> Call:
    """`log(1 + exp(beta * data)) / beta`, or just `data` where `beta * data > threshold`."""
    attrs = {"beta": real(beta, "beta"), "threshold": real(threshold, "threshold")}
    return _SOFTPLUS.call((data,), attrs)


def prelu(data: Expr, alpha: Expr, axis: int = 1) -> Call:
    """Like `leakyrelu`, with a slope in `alpha` for each position on `axis`."""
    return _PRELU.call((data, alpha), {"axis": integer(axis, "axis")})


def softmax(data: Expr, axis: int = -1) -> Call:
    """`exp(data)`, scaled to sum to 1 along `axis`."""
    return _SOFTMAX.call((data,), {"axis": integer(axis, "axis")})


def log_softmax(data: Expr, axis: int = -1) -> Call:
    """The logarithm of `softmax`."""
    return _LOG_SOFTMAX.call((data,), {"axis": integer(axis, "axis")})


def dropout(data: Expr, rate: float = 0.5) -> Call:
    """A tuple of the result and the mask. It runs as in inference, where nothing is dropped."""
    return _DROPOUT.call((data,), {"rate": real(rate, "rate")})
