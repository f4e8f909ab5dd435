"""Makes the checks that the guard pass has left as cheap as they can be."""

from __future__ import annotations

from ...runtime import core


def tune(function: core.Function) -> None:
    pass
