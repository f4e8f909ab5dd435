"""The length of a slice of an axis whose extent is already a long formula.

TVM's formula repeats the old extent up to three times, so it grows without end along a chain of
slices. This one folds each slice into the constants of `min(max((n + offset) // step, 0), most)`.
"""

from __future__ import annotations

from typing import Any

from ...expr import Expr, IntImm, Var
from ...numbers.arith import maximum, minimum
from ...numbers.scalar import Add, FloorDiv, Max, Min, Sub
from ..op import as_dim

_LONGEST_SHORT = 128
_ENDLESS = 1 << 62
_MOST_FOLDED = 1 << 30
"""Constants are folded only while they are too small for the result to overflow."""


def is_long(size: object) -> bool:
    """Whether the extent, written out, has too many nodes to simplify at each slice."""
    pending = [size]
    for _ in range(_LONGEST_SHORT):
        if not pending:
            return False
        part = pending.pop()
        if isinstance(part, tuple):
            pending += part
        elif isinstance(part, Expr) and not isinstance(part, Var):
            pending += [
                x for x in type(part).children_reversed(part) if isinstance(x, Expr | tuple)
            ]
    return True


def folded_length(size: Expr, begin: object, end: object, stride: object) -> Expr | None:
    """The length of `begin:end:stride`, or None if it does not have this form."""
    if not type(begin) is type(end) is type(stride) is int:
        return None
    if stride < 0:  # The same elements, counted from the other end.
        begin, end, stride = -begin - 1, -end - 1, -stride
    begin = 0 if begin <= -_ENDLESS else begin
    if begin >= 0:
        dropped, kept = (begin, end - begin) if end >= 0 else (begin - end, _ENDLESS)
    elif end < 0 or end >= _ENDLESS:
        dropped, kept = -min(end, 0), min(end, 0) - begin
    else:
        return None
    if max(dropped, stride) > _MOST_FOLDED:
        return None
    base, offset, step, most = _parts(size)
    most = -(-max(min(most - dropped, kept), 0) // stride)
    offset += (stride - 1 - dropped) * step
    length = maximum((base + offset) // (step * stride), as_dim(0))
    is_bounded = most * step * stride < _ENDLESS // 2
    return minimum(length, as_dim(most)) if is_bounded else length


def _parts(size: Expr) -> tuple[Any, int, int, int]:
    """The `n`, `offset`, `step` and `most` that give `size`."""
    rest, most = _peeled(size, Min, _ENDLESS)
    rest, least = _peeled(rest, Max, -1)
    rest, step = _peeled(rest, FloorDiv, 1)
    rest, added = _peeled(rest, Add, 0)
    rest, taken = _peeled(rest, Sub, 0)
    if least == 0 and 0 < step <= _MOST_FOLDED and abs(added - taken) <= _MOST_FOLDED:
        return rest, added - taken, step, most
    return size, 0, 1, _ENDLESS


def _peeled(value: Any, kind: Any, neutral: int) -> tuple[Any, int]:
    """The operands of `kind(value, constant)`, or else `value` itself and `neutral`."""
    if type(value) is kind and type(value.b) is IntImm:
        return value.a, value.b.value
    return value, neutral
