"""Moves each scratch buffer into the loops that use it, and shrinks it to what one turn uses.

A schedule leaves its buffers at the root, whole, and counts on this. A buffer moves into a loop
only if no value passes from one turn to another: each turn reads only what it has stored, or the
turns touch different elements. So the results are those of running every loop in order.
"""

from __future__ import annotations

import math
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from ...ir.expr import Expr
from ...ir.numbers import polynomial as poly
from ...ir.numbers.polynomial import Poly
from ...ir.site import placed_at
from ...ir.tirx import nodes
from .accesses import Access, Loop, Survey, Uses
from .coverage import covered_depth
from .indices import Indices

_LONG = 1 << 20
"""Stands for an extent that is not a constant."""
_DEEPEST = 32
"""No buffer moves into more loops than this."""

_Window: TypeAlias = list[tuple[Poly, int] | None]


@dataclass(slots=True)
class Placement:
    """Allocate `buffer` at the start of each turn of a loop.

    For each dimension, `window` has the first index that the turn uses and how many, or None for
    all. Unless it is to be `zeroed`, every element is stored before it is read.
    """

    buffer: nodes.Buffer
    window: list[tuple[Expr, int] | None]
    zeroed: bool


@dataclass(slots=True)
class Plan:
    """Nodes are known by `id`."""

    placements: dict[int, list[Placement]] = field(default_factory=dict)
    """What each `For` allocates."""
    moved: set[int] = field(default_factory=set)
    """The buffers in `placements`."""
    reused: set[int] = field(default_factory=set)
    """The buffers in which a parallel loop's turns may meet, though TVM gives each its own."""

    in_order: set[int] = field(default_factory=set)
    """The parallel loops and the launches that must not use threads."""

    def add(
        self, indices: Indices, loop: Loop, scratch: Uses, window: _Window, zeroed: bool
    ) -> None:
        parts = [part and (indices.expression(part[0]), part[1]) for part in window]
        placement = Placement(scratch.buffer, parts, zeroed)
        self.placements.setdefault(id(loop.node), []).append(placement)
        self.moved.add(id(scratch.buffer))


def plan_allocations(
    kernel: nodes.PrimFunc, totals: Container[int] = (), as_in_tvm: bool = False
) -> Plan:
    """`totals` are the buffers that threads reduce into. `as_in_tvm` moves only those of blocks."""
    plan, survey = Plan(), Survey(kernel, Indices())
    for scratch in survey.scratch.values():
        scope = scratch.buffer.scope()
        launches = [_launch(access.site.loops) for access in scratch.accesses]
        with placed_at(scratch.buffer):
            if launches and all(launches) and not scope.startswith("global"):
                is_private = not scope.startswith(("shared", "warp", "wmma"))
                _place_in_launches(
                    survey.indices, scratch, plan, is_private and id(scratch.buffer) not in totals
                )
            elif launches and (scratch.in_block or not as_in_tvm):
                _place(survey.indices, scratch, plan)
    return plan


def _launch(loops: tuple[Loop, ...]) -> Loop | None:
    return next((loop for loop in loops if loop.axis), None)


def _place_in_launches(indices: Indices, scratch: Uses, plan: Plan, is_private: bool) -> None:
    """Each launch has the buffer for itself, cut down to what one block or one thread touches."""
    groups: dict[Loop | None, list[Access]] = {}
    for access in scratch.accesses:
        groups.setdefault(_launch(access.site.loops), []).append(access)
    for launch, accesses in groups.items():
        loops, own = accesses[0].site.loops, replace(scratch, accesses=accesses)
        owners = [k for k, loop in enumerate(loops, 1) if loop.axis.startswith("block")]
        threads = max(k for k, loop in enumerate(loops, 1) if loop.axis)
        if is_private and _place(indices, replace(own, depth=max(own.depth, threads)), plan):
            continue
        if launch is not None and scratch.depth < threads:
            touches = [access for access in accesses if access.writes is not None]
            window: _Window = [None] * len(scratch.shape)
            if scratch.movable and touches:
                window = _window(indices, own, touches, threads if is_private else owners[-1])
            plan.add(indices, launch, scratch, window, zeroed=True)


def _place(indices: Indices, scratch: Uses, plan: Plan) -> bool:
    """Whether the buffer moves."""
    first = scratch.accesses[0].site
    shared = min(first.shared_loops(access.site) for access in scratch.accesses)
    if shared <= scratch.depth or not any(access.writes for access in scratch.accesses):
        return False
    touches = [access for access in scratch.accesses if access.writes is not None]
    stores = [access for access in touches if access.writes]
    covered = covered_depth(indices, scratch) if scratch.movable else 0
    zeroed = covered <= scratch.depth
    best: tuple[Loop, _Window] | None = None
    size, movable = _size(scratch, [None] * len(scratch.shape)), scratch.movable
    for depth in range(scratch.depth + 1, min(shared, scratch.depth + _DEEPEST) + 1):
        loop = first.loops[depth - 1]
        kind = loop.kind
        if kind == "thread_binding":
            break
        if not movable and kind != "parallel":
            continue
        window = _window(indices, scratch, stores if depth <= covered else touches, depth)
        apart = any(part and _moves_on(indices, loop, *part) for part in window)
        movable &= kind not in ("while", "vectorized") and (depth <= covered or apart)
        if movable and (kind == "parallel" or _size(scratch, window) < size):
            best, size = (loop, window), _size(scratch, window)
        elif kind == "parallel" and not apart:
            plan.reused.add(id(scratch.buffer))
    if best is not None:
        plan.add(indices, best[0], scratch, best[1], zeroed)
    return best is not None


def _window(indices: Indices, scratch: Uses, accesses: list[Access], depth: int) -> _Window:
    """For each dimension, a range of constant length that holds what a turn at `depth` touches."""
    window: _Window = []
    for axis, extent in enumerate(scratch.shape):
        found = {poly.key(access.indices[axis]): access.indices[axis] for access in accesses}
        bounds = [indices.bound(p, 2 * depth, sign) for p in found.values() for sign in (-1, 1)]
        ends = [end for end in bounds if end is not None]
        if len(ends) < len(bounds):
            window.append(None)
            continue
        offsets = [indices.facts.bounds(poly.add(end, ends[0], -1)) for end in ends]
        low, high = min(low for low, _ in offsets[::2]), max(high for _, high in offsets[1::2])
        count = max(high - low + 1, 1)
        shrinks = count < (poly.as_number(extent) or _LONG)
        window.append((poly.plus(ends[0], low), count) if shrinks else None)
    return window


def _size(scratch: Uses, window: _Window) -> int:
    pairs = zip(window, scratch.shape, strict=True)
    return math.prod(part[1] if part else poly.as_number(extent) or _LONG for part, extent in pairs)


def _moves_on(indices: Indices, loop: Loop, start: Poly, count: int) -> bool:
    """Whether the ranges of different turns of `loop` have nothing in common."""
    stride = start.get((loop.counter,), 0)
    rest = poly.add(start, poly.unknown(loop.counter), -stride)
    return abs(stride) >= count and loop.counter not in indices.reach(rest)
