"""Makes sparse tensors dense."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .dtypes import Array
from .limits import Budget, CheckpointError, quoted
from .tensors import naturals, tensor

# For each compressed layout: whether it compresses rows, and whether its values are blocks.
_COMPRESSED = {
    "torch.sparse_csr": (True, False),
    "torch.sparse_csc": (False, False),
    "torch.sparse_bsr": (True, True),
    "torch.sparse_bsc": (False, True),
}
_INDEX_BYTES = 8


def densify(budget: Budget, *written: Any) -> Array:
    match written:
        case ("torch.sparse_coo", (indices, values, size, *_)) | (1, size, _, indices, values, *_):
            dense = _zeros(budget, size, values)
            _add_coordinates(dense, _indices(budget, indices), values)
            return dense
        case (2, size, _, starts, indices, values, *_):  # TorchScript numbers its layouts.
            layout = "torch.sparse_csr"
        case (str(layout), (starts, indices, values, size)) if layout in _COMPRESSED:
            pass
        case _:
            raise CheckpointError(f"a sparse tensor has the unknown layout {quoted(written[0])}")
    dense = _zeros(budget, size, values)
    starts, indices = _indices(budget, starts), _indices(budget, indices)
    _add_compressed(dense, starts, indices, values, *_COMPRESSED[layout])
    return dense


def _zeros(budget: Budget, size: object, values: object) -> Array:
    shape, stored = naturals(size, "a sparse tensor's size"), tensor(values, "a sparse value")
    budget.spend(math.prod(shape) * stored.itemsize + stored.nbytes, "a sparse tensor made dense")
    return np.zeros(shape, stored.dtype)


def _indices(budget: Budget, written: object) -> Array:
    indices = tensor(written, "a sparse index")
    if indices.dtype.kind != "i" or indices.ndim == 0:
        raise CheckpointError("a sparse tensor's indices are not a sequence of integers")
    # Each becomes up to three coordinates, and each of these is an array to add at.
    budget.spend(3 * _INDEX_BYTES * indices.size, "a sparse tensor's indices")
    return indices


def _add_at(dense: Array, coordinates: tuple[Array, ...], values: Array) -> None:
    """Add up the values, since one place may be given more than once."""
    expected = (len(coordinates[0]), *dense.shape[len(coordinates) :])
    if len(coordinates) > dense.ndim or values.shape != expected:
        raise CheckpointError(f"a sparse tensor's values have size {values.shape}, not {expected}")
    if values.size == 0:
        return
    for along, extent in zip(coordinates, dense.shape, strict=False):
        if along.min() < 0 or along.max() >= extent:
            raise CheckpointError(f"a sparse index is out of range for an axis of size {extent}")
    with np.errstate(all="ignore"):
        np.add.at(dense, coordinates, values)


def _add_coordinates(dense: Array, indices: Array, values: Array) -> None:
    if indices.ndim != 2 or len(indices) > dense.ndim or indices.shape[1] != len(values):
        raise CheckpointError(f"a sparse tensor's indices have the wrong size, {indices.shape}")
    if len(indices):
        _add_at(dense, tuple(indices), values)
    else:  # Every axis is dense.
        _add_at(dense[None], (np.broadcast_to(0, len(values)),), values)


def _add_compressed(
    dense: Array, starts: Array, indices: Array, values: Array, by_row: bool, blocked: bool
) -> None:
    batch, count = indices.shape[:-1], indices.shape[-1]
    rank, batches = len(batch), math.prod(batch)
    if (
        dense.ndim < rank + 2
        or dense.shape[:rank] != batch
        or values.shape[: rank + 1] != indices.shape
    ):
        raise CheckpointError("a sparse tensor's indices, values and size do not agree")
    rows, columns, *inner = dense.shape[rank:]
    height, width = values.shape[rank + 1 : rank + 3] if blocked else (1, 1)
    if not height or not width or rows % height or columns % width:
        raise CheckpointError("a sparse tensor's blocks do not divide its size")
    grid = dense.reshape(batches, rows // height, height, columns // width, width, *inner)
    grid = grid.swapaxes(2, 3) if by_row else np.moveaxis(grid, 3, 1)
    lines = grid.shape[1]
    if starts.shape != (*batch, lines + 1):
        raise CheckpointError(f"a sparse tensor's offsets have the wrong size, {starts.shape}")
    starts = starts.reshape(batches, lines + 1).astype(np.int64)
    lengths = np.diff(starts)
    if (
        (starts < 0).any()
        or (lengths < 0).any()
        or starts[:, 0].any()
        or (starts[:, -1] != count).any()
    ):
        raise CheckpointError("a sparse tensor's offsets are out of range or out of order")
    batch_of, line_of = np.divmod(np.repeat(np.arange(lengths.size), lengths.ravel()), lines or 1)
    blocks = values.reshape(batches * count, height, width, *inner)
    _add_at(grid, (batch_of, line_of, indices.reshape(-1)), blocks)
