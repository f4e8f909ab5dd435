"""What a tirx node from an archive must satisfy before any code is handed it."""

from __future__ import annotations

from ..archive.invariants import invariant
from .nodes import Buffer, BufferType, For, IterVar, SBlockRealize


@invariant(Buffer, "its type is not a buffer's")
def _has_buffer_type(buffer: Buffer) -> bool:
    return isinstance(buffer.ty, BufferType)


@invariant(For, "its kind is unknown, or lacks a thread")
def _has_known_kind(loop: For) -> bool:
    if loop.kind == "thread_binding":
        return loop.thread_binding is not None
    return loop.kind in ("serial", "parallel", "vectorized", "unroll")


@invariant(IterVar, "its `iter_type` is unknown")
def _has_known_type(axis: IterVar) -> bool:
    return axis.iter_type in ("spatial", "reduce", "scan", "opaque", "thread")


@invariant(SBlockRealize, "it does not have one value for each axis")
def _binds_each_axis(realize: SBlockRealize) -> bool:
    return len(realize.iter_values) == len(realize.block.iter_vars)
