"""Scaled dot-product attention, over tensors of shape `(batch, sequence, heads, features)`."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, FloatImm, IntImm
from ...numbers.convert import as_prim
from ...types import FLOAT32
from ..op import Args, tensor_of
from ..types import TensorType
from .activation import probabilities
from .arguments import integer, option, real
from .arrays import Array, checked_indices, computing, np
from .rules import agree, extents, is_one, of_known_rank, plain, with_dims, with_rank


def _attention_type(args: Args, attrs: Attrs) -> TensorType:
    types = list(map(tensor_of, args))
    for ty, name in zip(types, ("query", "key", "value"), strict=False):
        of_known_rank(ty, name, 4)
    bias = of_known_rank(types[3], "bias", 4) if len(types) == 4 else None
    query, key, value = map(extents, types[:3])
    if query is None or key is None or value is None:
        return with_rank(types[0], 4)
    for other, name in ((key, "key"), (value, "value")):
        agree(query[0], other[0], f"the batch sizes of `query` and `{name}`")
        heads, shared = plain(query[2]), plain(other[2])
        if type(heads) is type(shared) is int and (shared == 0 or heads % shared):
            message = f"the {heads} heads of `query` are no multiple of the {shared} of `{name}`"
            raise error("shape-mismatch", message)
    agree(key[1], value[1], "the sequence lengths of `key` and `value`")
    agree(query[3], key[3], "the feature sizes of `query` and `key`")
    if bias is not None and (given := extents(bias)) is not None:
        for axis, wanted in enumerate((query[0], query[2], query[1], key[1])):
            if axis == 3 or not is_one(given[axis]):
                agree(wanted, given[axis], f"the extents of the scores and `bias` on axis {axis}")
    return with_dims(types[0], (*query[:3], value[3]))


def _by_head(left: Array, right: Array) -> Array:
    """A product for each head of `left`. Neighbouring ones may share a head of `right`."""
    batch, heads, rows, inner = left.shape
    shared = right.shape[1]
    if shared == heads:
        return left @ right
    grouped = left.reshape(batch, shared, heads // shared * rows, inner) @ right
    return grouped.reshape(len(grouped), heads, rows, right.shape[3])


def _attend(query: Array, key: Array, value: Array, bias: Array = None, **attrs: Any) -> Array:
    scale = query.shape[3] ** -0.5 if attrs["scale"] is None else float(attrs["scale"])
    scores = _by_head(query.transpose(0, 2, 1, 3), key.transpose(0, 2, 3, 1)) * scale
    if bias is not None:
        scores = scores + bias
    rows, columns = scores.shape[2:]
    sees_all = rows == 1 and attrs["causal_mask"] == "BottomRight" and attrs["window_size"] is None
    if attrs["causal_mask"] is not None and not sees_all:
        offset = 0 if attrs["causal_mask"] == "TopLeft" else abs(columns - rows)
        seen = np.tri(rows, columns, offset, bool)
        if attrs["window_size"] is not None:
            seen &= ~np.tri(rows, columns, offset - int(attrs["window_size"]), bool)
        scores = np.where(seen, scores, -np.inf)
    return _by_head(probabilities(scores, -1), value.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)


def _attend_each(query: Array, key: Array, value: Array, *starts: Array, **attrs: object) -> Array:
    result = np.zeros((*query.shape[:3], value.shape[3]), query.dtype)
    sequences = (
        pairwise(checked_indices(edges, x.shape[1] + 1, 1, negative=False))
        for edges, x in zip(starts, (query, key), strict=False)
    )
    for asking, asked in zip(*sequences, strict=True):
        rows, columns = np.s_[:, slice(*asking)], np.s_[:, slice(*asked)]
        result[rows] = _attend(query[rows], key[columns], value[columns], **attrs)
    return result


def _spell_var_len(call: Call) -> tuple[Args, dict[str, Any]]:
    *tensors, start_q, start_k, longest_q, longest_k = call.args
    return (*tensors, start_q, longest_q, start_k, longest_k), call.attrs


_WORDS = {"causal_mask": ("TopLeft", "BottomRight")}
_ATTENTION = computing("nn.attention", _attention_type, _attend, _WORDS)
_BIASED = computing("nn.attention_bias", _attention_type, _attend, _WORDS)
_VAR_LEN = computing("nn.attention_var_len", _attention_type, _attend_each, _WORDS, _spell_var_len)


def _attrs(scale: object, causal_mask: str | None, window_size: object) -> dict[str, Any]:
    """The two numbers are held as constants, because TVM keeps their dtypes."""
    if scale is not None and type(scale) is not FloatImm:
        scale = FloatImm(real(scale, "scale"), FLOAT32)
    if causal_mask is not None:
        causal_mask = option(causal_mask, "causal_mask", _WORDS)
    if window_size is not None and type(window_size) is not IntImm:
        window_size = as_prim(integer(window_size, "window_size"))
    return {"scale": scale, "causal_mask": causal_mask, "window_size": window_size}


def attention(
    query: Expr,
    key: Expr,
    value: Expr,
    bias: Expr | None = None,
    scale: float | FloatImm | None = None,
    causal_mask: str | None = None,
    window_size: int | IntImm | None = None,
) -> Call:
    """`softmax(query @ key.T * scale + bias) @ value` for each head.

    `causal_mask` is "TopLeft" or "BottomRight", and `window_size` limits how far back it sees.
    """
    attrs = _attrs(scale, causal_mask, window_size)
    if bias is None:
        return _ATTENTION.call((query, key, value), attrs)
    return _BIASED.call((query, key, value, bias), attrs)


attention_bias = attention


def attention_var_len(
    queries: Expr,
    keys: Expr,
    values: Expr,
    seqstart_q: Expr,
    max_seqlen_q: Expr,
    seqstart_k: Expr | None = None,
    max_seqlen_k: Expr | None = None,
    scale: float | FloatImm | None = None,
    causal_mask: str | None = None,
    window_size: int | IntImm | None = None,
) -> Call:
    """Attention within each of the sequences that are packed along axis 1, from `seqstart_*` on."""
    starts = (seqstart_q, seqstart_q if seqstart_k is None else seqstart_k)
    longest = (max_seqlen_q, max_seqlen_q if max_seqlen_k is None else max_seqlen_k)
    attrs = _attrs(scale, causal_mask, window_size)
    return _VAR_LEN.call((queries, keys, values, *starts, *longest), attrs)
