"""Memory for the Python back end: flat `memoryview`s, which give and take plain Python numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...ir.numbers.ieee import STRUCTS
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.types import PrimType
from ..arguments import Array

_HELD_AS = {"bool": "uint8", "float16": "uint16", "bfloat16": "uint16"}
_LARGEST_BYTEARRAY = 1 << 16
"""Above it NumPy is quicker, since the system zeroes its pages only when they are touched."""


def _format(ty: PrimType) -> Any:
    return STRUCTS[_HELD_AS.get(ty.dtype, ty.dtype)].format[1:]


def from_array(array: Array, ty: PrimType) -> Any:
    return array.view(np.uint8).data.cast(_format(ty))


def to_array(memory: Any, ty: PrimType, count: int) -> Array:
    return np.asarray(memory[:count]).view(numpy_dtype(ty))


def allocator(ty: PrimType, fail: Callable[..., BaseException]) -> Callable[[int], Any]:
    code, size = _format(ty), ty.bits // 8

    def allocate(count: int) -> Any:
        total = count * size
        try:
            raw: Any = (
                bytearray(total) if total <= _LARGEST_BYTEARRAY else np.zeros(total, np.uint8)
            )
        except MemoryError:
            raise fail(count) from None
        return memoryview(raw).cast(code)

    return allocate


@cache
def viewer(ty: PrimType) -> Callable[[Any, int], Any]:
    code, size = _format(ty), ty.bits // 8

    def view(base: Any, offset: int) -> Any:
        raw = base.cast("B")[offset:]
        return raw[: len(raw) // size * size].cast(code)

    return view


@cache
def decoded(ty: PrimType) -> list[float]:
    """The value of each bit pattern of a 16-bit float."""
    with np.errstate(invalid="ignore"):
        values = np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype(ty)).astype(np.float64)
    return list(values.tolist())
