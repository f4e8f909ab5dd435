"""Makes arrays from storages: views, and the dense values of quantized and nested tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .dtypes import (
    CONVERSIONS,
    QUANTIZED_BITS,
    STORAGE_CLASSES,
    STORED_AS,
    Array,
    stored_dtype,
    unpack_bits,
    word_size,
)
from .limits import Budget, CheckpointError, quoted
from .unpickler import Global

_MAX_RANK = 64  # NumPy's.
_ARRAY_OVERHEAD = 256


class StorageId(NamedTuple):
    key: str
    dtype: str
    size: int  # In bytes.
    part: tuple[int, ...] | None  # Before PyTorch 0.4, a storage could be a part of another.


def storage_id(written: object) -> StorageId:
    match written:
        case (str("storage"), Global(name), str(key), _, length, *rest) if (
            name in STORAGE_CLASSES and len(rest) < 2
        ):
            dtype = STORAGE_CLASSES[name]
            size = natural(length, "a storage's size") * stored_dtype(dtype).itemsize
            view = rest[0] if rest else None
            part = naturals(view[1:], "a storage's offset") if isinstance(view, tuple) else None
            return StorageId(key, dtype, size, part)
    raise CheckpointError("the pickle refers to something that is not a storage")


def natural(value: object, what: str) -> int:
    if type(value) is not int:
        raise CheckpointError(f"{what} is {quoted(value)}, not an integer")
    if not 0 <= value < 1 << 63:
        raise CheckpointError(f"{what} is out of range: {value}")
    return value


def naturals(values: object, what: str) -> tuple[int, ...]:
    if not isinstance(values, tuple | list) or len(values) > _MAX_RANK:
        raise CheckpointError(f"{what} is not a sequence of at most {_MAX_RANK} integers")
    return tuple([natural(value, what) for value in values])


def tensor(value: object, what: str) -> Array:
    if not isinstance(value, np.ndarray):
        raise CheckpointError(f"{what} is {quoted(value)}, not a tensor")
    return value


class Tensors:
    """The storages of one file, each read once so that the tensors that share one still do.

    A storage is handed out as a flat array, which is also how a bare one is returned.
    """

    def __init__(self, read: Callable[[str, int], Array], swapped: bool, budget: Budget) -> None:
        self.read, self.swapped, self.budget = read, swapped, budget
        self.raw: dict[str, Array] = {}
        self.arrays: dict[StorageId, Array] = {}
        self.ids: dict[int, StorageId] = {}
        self.swapped_copies: dict[tuple[str, int], Array] = {}

    def storage(self, written: object) -> Array:
        return self._elements(storage_id(written))

    def _elements(self, storage: StorageId) -> Array:
        if storage in self.arrays:
            return self.arrays[storage]
        key, dtype, size, part = storage
        if key not in self.raw:
            self.raw[key] = self.read(key, size)
        raw, stored = self.raw[key], stored_dtype(dtype)
        if raw.size < size:
            raise CheckpointError(f"storage {quoted(key)} is declared with two different sizes")
        if self.swapped and (word := word_size(dtype)) > 1:
            if (key, word) not in self.swapped_copies:
                self.budget.spend(raw.size, "a storage in the other byte order")
                words = raw[: raw.size - raw.size % word].view(f"u{word}")
                self.swapped_copies[key, word] = words.byteswap().view(np.uint8)
            raw = self.swapped_copies[key, word]
        array = raw[: size - size % stored.itemsize].view(stored)
        if part:
            array = self._view(array, part[0], part[1:], (1,))
        self.arrays[storage], self.ids[id(array)] = array, storage
        return array

    def _identify(self, storage: object) -> StorageId:
        if id(storage) not in self.ids:
            raise CheckpointError(f"a tensor's storage is {quoted(storage)}")
        return self.ids[id(storage)]

    def _view(self, flat: Array, offset: object, size: object, stride: object) -> Array:
        start = natural(offset, "a tensor's offset")
        shape, steps = naturals(size, "a tensor's size"), naturals(stride, "a tensor's stride")
        if len(shape) != len(steps):
            raise CheckpointError(f"a tensor of size {shape} has the strides {steps}")
        count, width = math.prod(shape), flat.itemsize
        if count == 0:
            return np.empty(shape, flat.dtype)
        last = start + sum([(extent - 1) * step for extent, step in zip(shape, steps, strict=True)])
        if last >= flat.size:
            raise CheckpointError(
                f"a tensor of size {shape}, stride {steps} and offset {start} is out of range "
                f"for its storage of {flat.size:,} elements"
            )
        overlaps = count > last - start + 1
        if overlaps and count * width > self.budget.limit:
            raise self.budget.exceeded(count * width, "an expanded tensor")
        # The stride of an axis of one element is arbitrary, and may not fit in bytes.
        strides = [min(step, flat.size) * width for step in steps]
        view: Array = np.ndarray(shape, flat.dtype, flat.view(np.uint8), start * width, strides)
        if overlaps:
            view.flags.writeable = False  # As `np.broadcast_to` does.
        return view

    def typed(
        self, storage: object, offset: object, size: object, stride: object, *rest: object
    ) -> Array:
        """A tensor of its storage's type. `rest` is `requires_grad`, hooks and maybe flags."""
        dtype = self._identify(storage).dtype
        return self.untyped(storage, offset, size, stride, None, None, dtype, *rest[2:])

    def untyped(
        self,
        storage: object,
        offset: object,
        size: object,
        stride: object,
        _requires_grad: object,
        _hooks: object,
        dtype: object,
        flags: Any = None,
    ) -> Array:
        if not isinstance(dtype, str) or dtype not in STORED_AS or dtype in QUANTIZED_BITS:
            raise CheckpointError(f"{quoted(dtype)} is not the dtype of a plain tensor")
        flat = self._elements(self._identify(storage)._replace(dtype=dtype))
        array = self._view(flat, offset, size, stride)
        if dtype in CONVERSIONS:
            self.budget.spend(3 * array.nbytes, f"a tensor of {dtype}")
            array = CONVERSIONS[dtype](array)
        for name, is_set in (flags or {}).items():
            if name not in ("conj", "neg"):
                raise CheckpointError(f"a tensor has the unknown flag {quoted(name)}")
            if is_set:
                self.budget.spend(array.nbytes, "a conjugated or negated tensor")
                operation = np.conjugate if name == "conj" else np.negative
                array = operation(array, out=np.empty(array.shape, array.dtype))
        return array

    @np.errstate(all="ignore")
    def quantized(
        self, storage: Any, offset: Any, size: Any, stride: Any, parameters: object, *_: object
    ) -> Array:
        dtype = self._identify(storage).dtype
        if dtype not in QUANTIZED_BITS:
            raise CheckpointError(f"a quantized tensor has a storage of {dtype}")
        if (bits := QUANTIZED_BITS[dtype]) < 8:
            self.budget.spend(storage.nbytes * 8 // bits, "a packed tensor")
            storage = unpack_bits(storage, bits).reshape(-1)
        levels = self._view(storage, offset, size, stride)
        scale, zero = _quantization(parameters, levels.shape)
        self.budget.spend(4 * levels.size + scale.nbytes + zero.nbytes, "a dequantized tensor")
        values = np.empty(levels.shape, np.float32)
        np.subtract(levels, zero, out=values, casting="unsafe")
        return np.multiply(values, scale, out=values, casting="unsafe")

    def nested(
        self, buffer: object, sizes: object, strides: object, offsets: object
    ) -> list[Array]:
        """The tensors of a nested tensor, which may differ in shape."""
        flat = tensor(buffer, "a nested tensor's data")
        if flat.ndim != 1 or not flat.flags.c_contiguous:
            raise CheckpointError("a nested tensor's data is not flat")
        parts = [tensor(part, "a nested tensor's layout") for part in (offsets, sizes, strides)]
        cost = sum(part.size + len(part) for part in parts)
        self.budget.spend(_ARRAY_OVERHEAD * cost, "a nested tensor")
        if parts[0].ndim != 1 or parts[1].ndim != 2 or parts[2].ndim != 2:
            raise CheckpointError("a nested tensor's layout has the wrong rank")
        return [self._view(flat, *row) for row in zip(*(p.tolist() for p in parts), strict=True)]


def _quantization(parameters: object, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The scale and zero point, shaped to broadcast."""
    match parameters:
        case ("torch.per_tensor_affine", float(scale), int(zero)):
            return np.array(scale, np.float32), np.array(zero, np.float32)
        case (
            "torch.per_channel_affine" | "torch.per_channel_affine_float_qparams",
            scales,
            zeros,
            int(axis),
        ):
            if not -len(shape) <= axis < len(shape):
                raise CheckpointError(f"the quantization axis {axis} is out of range for {shape}")
            spread = [1] * len(shape)
            spread[axis] = shape[axis]
            return _per_channel(scales, spread, axis), _per_channel(zeros, spread, axis)
    raise CheckpointError("a tensor has an unknown kind of quantization")


def _per_channel(values: object, shape: list[int], axis: int) -> Array:
    if isinstance(values, list) and all(type(value) in (int, float) for value in values):
        values = np.array(values, np.float64)  # As early releases wrote them.
    array = tensor(values, "a quantization parameter")
    if array.shape != (shape[axis],) or array.dtype.kind not in "iuf":
        raise CheckpointError(
            f"a quantized tensor needs a number for each of {shape[axis]} channels"
        )
    return array.reshape(shape)
