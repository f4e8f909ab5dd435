"""Decoding and filtering the boxes of an object detector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, TupleType
from ...types import FLOAT32, INT32, INT64
from ..op import Args, as_dim, tensor_of
from ..types import TensorType
from .activation import probabilities
from .arguments import choice, flag, integer, real, reals
from .arrays import Array, checked_indices, computing, np, require_shape
from .rules import (
    agree_dims,
    common_dtype,
    described,
    extent,
    extents,
    of_known_rank,
    of_rank,
    plain,
    product,
)
from .search import order


def _result(like: TensorType, dims: Sequence[Any], dtype: object) -> TensorType:
    """A result on the device of `like`. Of its extents, those that are unknown are None."""
    known = all(dim is not None for dim in dims)
    return described(map(as_dim, dims) if known else None, len(dims), dtype, like.vdevice)


def _dims(ty: TensorType, name: str, rank: int) -> Sequence[Any]:
    return extents(of_rank(ty, name, rank)) or (None,) * rank


def _check_columns(width: object, attrs: Attrs) -> None:
    if type(width := plain(width)) is int:
        for name, least, used in (
            ("score_index", 0, 1),
            ("id_index", -1, 1),
            ("coord_start", 0, 4),
        ):
            if name in attrs and not least <= attrs[name] <= width - used:
                raise error(
                    "bad-argument", f"`{name}` is out of range for boxes of {width} numbers"
                )


def _valid_counts_type(args: Args, attrs: Attrs) -> TupleType:
    data = tensor_of(args[0])
    dims = _dims(data, "data", 3)
    _check_columns(dims[2], attrs)
    shapes = ((dims[:1], INT32), (dims, data.dtype), (dims[:2], INT32))
    return TupleType(tuple(_result(data, *shape) for shape in shapes))


def _valid_first(data: Array, valid: Array) -> tuple[Array, Array]:
    """The valid boxes of each image, followed by rows of -1, and where they were."""
    sources = np.argsort(~valid, 1, kind="stable")
    kept = np.take_along_axis(valid, sources, 1)
    boxes = np.take_along_axis(data, sources[..., None], 1)
    return np.where(kept[..., None], boxes, -1), np.where(kept, sources, -1)


def _valid_counts(data: Array, score_threshold: float, id_index: int, score_index: int) -> Any:
    valid = data[..., score_index] > score_threshold
    if id_index >= 0:
        valid &= data[..., id_index] >= 0
    return valid.sum(1), *_valid_first(data, valid)


_VALID_COUNTS = computing("vision.get_valid_counts", _valid_counts_type, _valid_counts)


def get_valid_counts(
    data: Expr, score_threshold: float = 0, id_index: int = 0, score_index: int = 1
) -> Call:
    """How many boxes of each image score above the threshold, those boxes, and their indices."""
    attrs = {
        "score_threshold": real(score_threshold, "score_threshold"),
        "id_index": integer(id_index, "id_index"),
        "score_index": integer(score_index, "score_index"),
    }
    return _VALID_COUNTS.call((data,), attrs)


def _overlaps(box: Array, boxes: Array) -> Array:
    """The intersection over union of a box with each of several, all given by two corners."""
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    start, end = np.minimum(box[:2], box[2:]), np.maximum(box[:2], box[2:])
    shared = np.maximum(np.minimum(high, end) - np.maximum(low, start), 0).prod(1)
    union = (high - low).prod(1) + (end - start).prod() - shared
    return np.where(union > 0, shared / union, 0)


def _survivors(
    boxes: Array, scores: Array, classes: Array, limit: int, overlap: float, **soft: float
) -> list[int]:
    """Pick the best box, drop those of its class that overlap it, and repeat.

    With a `sigma`, the `scores` of the others decay in place, and drop out at `floor`.
    """
    left = np.arange(len(boxes))
    kept: list[int] = []
    while len(left) and len(kept) != limit:
        best = left[np.argmax(scores[left])]
        kept.append(best)
        left = left[left != best]
        shares = np.where(classes[left] == classes[best], _overlaps(boxes[best], boxes[left]), -1)
        alive = shares < overlap
        if soft.get("sigma", 0) > 0:
            scores[left] *= np.exp(-0.5 * np.square(np.maximum(shares, 0)) / soft["sigma"])
            alive &= scores[left] > soft["floor"]
        left = left[alive]
    return kept


def _suppression_type(args: Args, attrs: Attrs) -> Any:
    data, counts, indices = map(tensor_of, args)
    dims = _dims(data, "data", 3)
    _check_columns(dims[2], attrs)
    for ty, name, rank in ((counts, "valid_count", 1), (indices, "indices", 2)):
        if ty.dtype not in (None, INT32):
            raise error("dtype-mismatch", f"`{name}` must hold int32, not {ty.dtype}")
        wanted = None if dims[0] is None else dims[:rank]
        what = f"the extents of `data` and `{name}`"
        agree_dims(wanted, extents(of_rank(ty, name, rank)), what, surely=True)
    boxes = _result(data, dims, data.dtype)
    if not attrs["return_indices"]:
        return boxes
    found = (_result(data, dims[:2], INT32), _result(data, (dims[0], 1), INT32))
    return TupleType((boxes, *found) if attrs["soft_nms_sigma"] > 0 else found)


def _suppress(data: Array, counts: Array, indices: Array, **attrs: Any) -> Any:
    require_shape(indices, data.shape[:2], "indices")
    require_shape(counts, data.shape[:1], "valid_count")
    score, label, start = attrs["score_index"], attrs["id_index"], attrs["coord_start"]
    sigma = attrs["soft_nms_sigma"]
    soft = {"sigma": sigma, "floor": attrs["score_threshold"] if sigma > 0 else 0}
    result, sources = np.full_like(data, -1), np.full(indices.shape, -1)
    for image, count in enumerate(checked_indices(counts, data.shape[1] + 1, 1, negative=False)):
        ranked = order(data[image, :count, score], 0, True)[
            : attrs["top_k"] if attrs["top_k"] > 0 else None
        ]
        slots = np.flatnonzero(data[image, ranked, score] > soft["floor"])
        rows = data[image, ranked[slots]]
        classes = rows[:, label] * (label >= 0 and not attrs["force_suppress"])
        limit, overlap = attrs["max_output_size"] or -1, attrs["iou_threshold"]
        kept = _survivors(
            rows[:, start : start + 4], rows[:, score], classes, limit, overlap, **soft
        )
        places = np.arange(len(kept)) if sigma > 0 else slots[kept]
        result[image, places], sources[image, places] = rows[kept], ranked[slots[kept]]
    valid = sources >= 0
    if not attrs["return_indices"]:
        return _valid_first(result, valid)[0] if attrs["invalid_to_bottom"] else result
    chosen = _valid_first(np.take_along_axis(indices, sources, 1)[..., None], valid)[0][..., 0]
    found = (chosen, valid.sum(1, keepdims=True))
    return (result, *found) if sigma > 0 else found


_SUPPRESSION = computing("vision.non_max_suppression", _suppression_type, _suppress)


def non_max_suppression(
    data: Expr,
    valid_count: Expr,
    indices: Expr,
    max_output_size: int = -1,
    iou_threshold: float = 0.5,
    force_suppress: bool = False,
    top_k: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = 0,
    return_indices: bool = True,
    invalid_to_bottom: bool = False,
    soft_nms_sigma: float = 0.0,
    score_threshold: float = 0.0,
) -> Call:
    """Drop boxes that overlap a better one. Gives the others' indices and count, or the boxes."""
    attrs = {
        "max_output_size": integer(max_output_size, "max_output_size"),
        "iou_threshold": real(iou_threshold, "iou_threshold"),
        "force_suppress": flag(force_suppress, "force_suppress"),
        "top_k": integer(top_k, "top_k"),
        "coord_start": integer(coord_start, "coord_start"),
        "score_index": integer(score_index, "score_index"),
        "id_index": integer(id_index, "id_index"),
        "return_indices": flag(return_indices, "return_indices"),
        "invalid_to_bottom": flag(invalid_to_bottom, "invalid_to_bottom"),
        "soft_nms_sigma": real(soft_nms_sigma, "soft_nms_sigma"),
        "score_threshold": real(score_threshold, "score_threshold"),
    }
    return _SUPPRESSION.call((data, valid_count, indices), attrs)


def _all_class_type(args: Args, attrs: Attrs) -> TupleType:
    boxes, scores, *_ = map(tensor_of, args)
    batch, count, _ = _dims(of_known_rank(boxes, "boxes"), "boxes", 3)
    classes = _dims(of_known_rank(scores, "scores"), "scores", 3)[1]
    known = batch is not None and classes is not None
    if attrs["output_format"] == "onnx":
        total = product((batch, classes, count)) if known else None
        return TupleType((_result(boxes, (total, 3), INT64), _result(boxes, (1,), INT64)))
    each = product((classes, count)) if known else None
    shapes = (((batch, each, 2), INT64), ((batch, each), FLOAT32), ((batch,), INT64))
    return TupleType(tuple(_result(boxes, *shape) for shape in shapes))


def _all_class(boxes: Array, scores: Array, *limits: Array, output_format: str) -> Any:
    limit, overlap, floor = (value.item() for value in limits)
    batch, classes, count = scores.shape
    require_shape(boxes, (batch, count, 4), "boxes")
    found = []
    for image, label in np.ndindex(batch, classes):
        rows = np.flatnonzero(scores[image, label] > floor)
        ranks, alike = scores[image, label, rows], np.zeros(len(rows))
        kept = _survivors(boxes[image, rows], ranks, alike, limit, overlap)
        found += [(image, label, row) for row in rows[kept]]
    chosen = np.array(found, np.int64).reshape(-1, 3)
    if output_format == "onnx":
        return np.pad(chosen, ((0, scores.size - len(chosen)), (0, 0))), np.array([len(chosen)])
    counts = np.bincount(chosen[:, 0], minlength=batch)
    filled = np.arange(classes * count) < counts[:, None]
    pairs, best = np.zeros((*filled.shape, 2), np.int64), np.zeros(filled.shape, np.float32)
    pairs[filled], best[filled] = chosen[:, 1:], scores[tuple(chosen.T)]
    return pairs, best, counts


_ALL_CLASS = computing("vision.all_class_non_max_suppression", _all_class_type, _all_class)


def all_class_non_max_suppression(
    boxes: Expr,
    scores: Expr,
    max_output_boxes_per_class: Expr,
    iou_threshold: Expr,
    score_threshold: Expr,
    output_format: str = "onnx",
) -> Call:
    """Suppress overlapping boxes in each class. Results are padded, and the last holds counts."""
    args = (boxes, scores, max_output_boxes_per_class, iou_threshold, score_threshold)
    attrs = {"output_format": choice(output_format, "output_format", ("onnx", "tensorflow"))}
    return _ALL_CLASS.call(args, attrs)


def _decode_type(args: Args, attrs: Attrs) -> TupleType:
    logits, offsets, anchors = types = list(map(tensor_of, args))
    common_dtype(types)
    batch, _, count = dims = _dims(logits, "cls_pred", 3)
    of_rank(offsets, "loc_pred", 2)
    of_rank(anchors, "anchor", 3)
    if count is not None:
        wanted = (batch, extent(plain(count) * 4))
        agree_dims(wanted, extents(offsets), "the shapes of four offsets a box and of `loc_pred`")
        agree_dims((1, count, 4), extents(anchors), "the shapes of the boxes and of `anchor`")
    shapes = ((batch, count, 4), dims)
    return TupleType(tuple(_result(logits, shape, logits.dtype) for shape in shapes))


def _decode(logits: Array, offsets: Array, anchors: Array, **attrs: object) -> Any:
    scores = probabilities(logits, 1) if attrs["apply_softmax"] else logits
    scores = np.where(scores >= attrs["threshold"], scores, 0)
    if not attrs["keep_background"]:
        scores[:, 0] = 0
    offsets = offsets.reshape(len(logits), logits.shape[2], 4) * np.float32(attrs["variances"])
    sizes = anchors[..., 2:] - anchors[..., :2]
    centres = (offsets[..., :2] * sizes + anchors[..., :2] + sizes / 2)[..., ::-1]
    halves = (np.exp(offsets[..., 2:]) * sizes / 2)[..., ::-1]
    boxes = np.concatenate([centres - halves, centres + halves], -1)
    return np.clip(boxes, 0, 1) if attrs["clip"] else boxes, scores


_DECODE = computing("vision.multibox_transform_loc", _decode_type, _decode)


def multibox_transform_loc(
    cls_pred: Expr,
    loc_pred: Expr,
    anchor: Expr,
    clip: bool = False,
    threshold: float = 0.0,
    variances: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
    keep_background: bool = True,
    apply_softmax: bool = True,
) -> Call:
    """Boxes `(top, left, bottom, right)` decoded from offsets to anchors, and class scores."""
    attrs = {
        "clip": flag(clip, "clip"),
        "threshold": real(threshold, "threshold"),
        "variances": reals(variances, "variances", 4),
        "keep_background": flag(keep_background, "keep_background"),
        "apply_softmax": flag(apply_softmax, "apply_softmax"),
    }
    return _DECODE.call((cls_pred, loc_pred, anchor), attrs)
