"""Calls NumPy's own loops on one element. Its `exp` and the like round unlike the C library's."""

from __future__ import annotations

import numpy as np

from ..core.numpy_routines import inner_loop
from .text import Value

PREFIX = "numpy."
"""With a ufunc's name after it, this names an operator on float32 or float64."""


def call(op: str, operands: list[Value]) -> Value:
    ufunc, first = getattr(np, op.removeprefix(PREFIX)), operands[0]
    f, count, letter = first.function, len(operands) + 1, first.element[0]
    found = inner_loop(ufunc, (np.dtype(letter),) * count)
    assert found is not None
    loop, data = (f.constant("ptr", address) for address in found)
    # NumPy takes another path, which rounds otherwise, for operands that seem to overlap.
    cells, pointers = f.stack(f"[{8 * count} x i64]"), f.stack(f"[{count} x ptr]")
    sizes = f.stack(f"[{count + 1} x i64]")
    sizes.store(f.constant("i64", 1))
    for slot in range(count):
        pointers.at(slot).store(cells.at(8 * slot))
        sizes.at(slot + 1).store(f.constant("i64", 0))
    for slot, operand in enumerate(operands):
        cells.at(8 * slot).store(operand)
    f.call("void", loop, pointers, sizes, sizes.at(1), data)
    return cells.at(8 * len(operands)).load(first.element)
