"""Where machine code finds the fields of NumPy's objects, and a check that they are there."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np

C_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400
_HEAD = object.__basicsize__
TYPE = _HEAD - 8
DATA, RANK, SHAPE, STRIDES, _BASE, DTYPE, FLAGS = range(_HEAD, _HEAD + 56, 8)
"""The offsets in an array."""
SCALAR_TYPE, BYTE_ORDER = _HEAD, _HEAD + 10
"""The offsets in a dtype."""
SWAPPED = ord(np.dtype("i4").newbyteorder().byteorder)


@cache
def is_known() -> bool:
    """Whether this NumPy is laid out as above. If not, only Python may look into an array."""
    whole = np.zeros((3, 5, 7), "int16")
    swapped = whole.view(whole.dtype.newbyteorder())[1:, ::-2, 2]
    swapped.flags.writeable = False
    fits = np.ndarray.__basicsize__ >= FLAGS + 4 and np.dtype.__basicsize__ > BYTE_ORDER
    return fits and _matches(whole) and _matches(swapped)


def _matches(array: np.ndarray[Any, Any]) -> bool:
    def word(owner: object, offset: int) -> int:
        return ctypes.c_uint64.from_address(id(owner) + offset).value

    def numbers(offset: int) -> tuple[int, ...]:
        return tuple((ctypes.c_int64 * array.ndim).from_address(word(array, offset)))

    rank, flags = (ctypes.c_int32.from_address(id(array) + at).value for at in (RANK, FLAGS))
    order = ctypes.c_uint8.from_address(id(array.dtype) + BYTE_ORDER).value
    return (
        word(array, TYPE) == id(np.ndarray)
        and word(array, DATA) == array.ctypes.data
        and rank == array.ndim
        and word(array, DTYPE) == id(array.dtype)
        and bool(flags & C_CONTIGUOUS) == array.flags.c_contiguous
        and bool(flags & WRITEABLE) == array.flags.writeable
        and word(array.dtype, SCALAR_TYPE) == id(array.dtype.type)
        and (order != SWAPPED) == array.dtype.isnative
        # These two are pointers, so they are followed only once the fields around them match.
        and numbers(SHAPE) == array.shape
        and numbers(STRIDES) == array.strides
    )
