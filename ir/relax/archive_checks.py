"""What a Relax value from an archive must satisfy before any code is handed it."""

from __future__ import annotations

import math

from ..archive.invariants import invariant
from ..data import Data
from .constants import TensorData
from .nodes import Constant


@invariant(Constant, "its value is not a tensor or a dtype")
def _holds_data(constant: Constant) -> bool:
    return isinstance(constant.value, Data)


@invariant(TensorData, "the size of its array does not match its shape")
def _fills_its_shape(tensor: TensorData) -> bool:
    if len(tensor.shape) > 64 or not all(0 <= extent < 1 << 63 for extent in tensor.shape):
        return False
    element = -(-tensor.dtype.bits // 8) * tensor.dtype.lanes
    return element > 0 and len(tensor.raw) == element * math.prod(tensor.shape)
