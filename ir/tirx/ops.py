"""The intrinsics of tirx."""

from __future__ import annotations

from ..expr import Op


class Intrinsic(Op):
    """An operator of tirx."""

    __slots__ = ()


BUFFER_DATA = Intrinsic("tirx.buffer_data")
BREAK_LOOP = Intrinsic("tirx.break_loop")
CONTINUE_LOOP = Intrinsic("tirx.continue_loop")
