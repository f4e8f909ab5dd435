"""Loss functions and their gradients."""

from __future__ import annotations

from typing import Any

from ...data import Attrs
from ...expr import Call, Expr
from ..op import Args, tensor_of
from ..types import UNKNOWN_RANK, TensorType, tensor_type
from .arguments import Words, choice, integer, option
from .arrays import Array, checked_indices, computing, np, require_shape
from .gather import gradient_type
from .rules import (
    agree,
    agree_dims,
    combined_dtype,
    common_device,
    described,
    extents,
    integral,
    of_rank,
    of_rank_at_least,
)


def _cross_entropy_type(args: Args, attrs: Attrs) -> TensorType:
    predictions, labels = types = list(map(tensor_of, args))
    if predictions.ndim >= 0:
        of_rank(labels, "labels", predictions.ndim)
    agree_dims(predictions.dims, labels.dims, "the shapes of `predictions` and `labels`")
    return tensor_type((), combined_dtype(*types), common_device(predictions, labels))


def _cross_entropy(predictions: Array, labels: Array) -> Array:
    require_shape(labels, predictions.shape, "labels")
    return -np.sum(predictions * labels) / (len(labels) if labels.ndim > 1 else 1)


_CROSS_ENTROPY = computing("nn.cross_entropy_with_logits", _cross_entropy_type, _cross_entropy)


def cross_entropy_with_logits(predictions: Expr, labels: Expr) -> Call:
    """`-sum(predictions * labels)`, divided by the batch size if there is a batch axis."""
    return _CROSS_ENTROPY.call((predictions, labels))


def _nll_type(args: Args, attrs: Attrs) -> TensorType:
    predictions = of_rank_at_least(tensor_of(args[0]), "predictions", 1)
    targets = integral(tensor_of(args[1]), "targets")
    dtype, vdevice, dims = predictions.dtype, predictions.vdevice, extents(predictions)
    class_axis = min(predictions.ndim - 1, 1)
    if predictions.ndim >= 0:
        of_rank(targets, "targets", predictions.ndim - 1)
    if len(args) > 2:
        weights = of_rank(tensor_of(args[2]), "weights", 1)
        dtype, vdevice = combined_dtype(predictions, weights), common_device(predictions, weights)
        if dims is not None and weights.dims is not None:
            agree(dims[class_axis], weights.dims[0], "the numbers of classes and of weights")
    losses = None
    if dims is not None:
        losses = dims[:class_axis] + dims[class_axis + 1 :]
        agree_dims(losses, targets.dims, "the shapes of the predictions' batch and of `targets`")
    if attrs["reduction"] != "none":
        return tensor_type((), dtype, vdevice)
    ndim = max(predictions.ndim - 1, UNKNOWN_RANK)
    return described(losses, ndim, dtype, vdevice)


def _targets(
    predictions: Array, targets: Array, weights: Array | None, ignore_index: int
) -> tuple[Array, int, Array]:
    """The class of each target, the axis that it indexes, and its weight."""
    axis = min(predictions.ndim - 1, 1)
    require_shape(targets, predictions.shape[:axis] + predictions.shape[axis + 1 :], "targets")
    counted = targets != ignore_index
    classes = checked_indices(targets * counted, predictions.shape[axis], axis, negative=False)
    shares = np.where(counted, 1 if weights is None else weights[classes], 0)
    return np.expand_dims(classes, axis), axis, shares.astype(predictions.dtype)


def _nll(predictions: Array, targets: Array, weights: Array = None, **attrs: Any) -> Array:
    classes, axis, shares = _targets(predictions, targets, weights, attrs["ignore_index"])
    chosen = np.take_along_axis(predictions, classes, axis).squeeze(axis)
    losses = np.where(targets == attrs["ignore_index"], 0, -chosen * shares)
    if attrs["reduction"] == "none":
        return losses
    return np.sum(losses) / (np.sum(shares) if attrs["reduction"] == "mean" else 1)


def _nll_backward(
    gradient: Array, predictions: Array, targets: Array, weights: Array = None, **attrs: Any
) -> Array:
    classes, axis, shares = _targets(predictions, targets, weights, attrs["ignore_index"])
    slopes = -gradient * shares / (np.sum(shares) if attrs["reduction"] == "mean" else 1)
    result = np.zeros_like(predictions)
    np.put_along_axis(result, classes, np.expand_dims(slopes, axis), axis)
    return result


_WORDS: Words = {"reduction": ("mean", "sum", "none")}
_NLL = computing("nn.nll_loss", _nll_type, _nll)
_NLL_BACKWARD = computing("grad.nll_loss_backward", gradient_type, _nll_backward, _WORDS)


def _nll_attrs(reduction: str, ignore_index: int) -> dict[str, Any]:
    return {"reduction": reduction, "ignore_index": integer(ignore_index, "ignore_index")}


def nll_loss(
    predictions: Expr,
    targets: Expr,
    weights: Expr | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
) -> Call:
    """The weighted negative log-likelihood of `targets`, given log-probabilities on axis 1."""
    args = (predictions, targets) if weights is None else (predictions, targets, weights)
    reduction = choice(reduction, "reduction", _WORDS["reduction"])
    return _NLL.call(args, _nll_attrs(reduction, ignore_index))


def nll_loss_backward(
    output_grad: Expr,
    predictions: Expr,
    targets: Expr,
    weights: Expr | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
) -> Call:
    """The gradient of `R.nn.nll_loss` with respect to `predictions`."""
    args = (output_grad, predictions, targets, *(() if weights is None else (weights,)))
    reduction = option(reduction, "reduction", _WORDS)
    return _NLL_BACKWARD.call(args, _nll_attrs(reduction, ignore_index))
