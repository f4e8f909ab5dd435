"""What a tirx node from an archive must satisfy before any code is handed it."""

from __future__ import annotations

from ..archive.invariants import invariant
from .nodes import For, SBlockRealize


@invariant(For, "its kind is `thread_binding`, but it lacks a thread")
def _has_its_thread(loop: For) -> bool:
    return loop.kind != "thread_binding" or loop.thread_binding is not None


@invariant(SBlockRealize, "it does not have one value for each axis")
def _binds_each_axis(realize: SBlockRealize) -> bool:
    return len(realize.iter_values) == len(realize.block.iter_vars)
