"""Keeping the garbage collector from rescanning a large program while it is being made."""

from __future__ import annotations

import gc


class collector_paused:
    """Within the `with`, Python looks for no cycles. Afterwards it does if it did before.

    Trees of nodes hold no garbage, yet each full collection visits all of them. That can triple the
    time for a large program, and make it grow faster than the program does.
    """

    __slots__ = ("_paused",)

    def __enter__(self) -> None:
        self._paused = gc.isenabled()
        if self._paused:
            gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._paused:
            gc.enable()
