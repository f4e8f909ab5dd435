"""The regions that a block reads and writes, for when its text does not list them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ..algebra.simplify import Analyzer, constant_difference, extent_between, is_alike, simplify
from ..expr import Call, Expr, FloatImm, IntImm, Range, Var
from ..node import Node
from ..numbers import arith
from ..numbers.scalar import IF_THEN_ELSE, Binary, Let
from ..site import placed_at
from ..types import INT32
from .intervals import ANYTHING, Interval, Loops, union
from .nodes import (
    AllocBuffer,
    AttrStmt,
    Bind,
    Buffer,
    BufferStore,
    DeclBuffer,
    For,
    IfThenElse,
    IterVar,
    MatchBufferRegion,
    SBlockRealize,
    Stmt,
    TensorLoad,
    TensorRegion,
)
from .ops import ACCESS_PTR, BUFFER_DATA

Regions = tuple[TensorRegion, ...]
_Accesses = dict[int, tuple[Buffer, Node, list[Interval]]]
"""By the id of a buffer: the buffer, its first access, and what is touched in each dimension."""
_READ, _WRITE = 1, 2


def infer_regions(
    body: Stmt,
    init: Stmt | None = None,
    match_buffers: Iterable[MatchBufferRegion] = (),
    alloc_buffers: Iterable[Buffer] = (),
    axes: Iterable[IterVar] = (),
    stated: Iterable[TensorRegion] = (),
) -> tuple[Regions, Regions]:
    """`(reads, writes)` of a block, each buffer once, in the order of first access.

    The block's own buffers are left out. A buffer whose address is taken counts in full.
    Loads in the domains of `axes`, and in the regions that the block has `stated`, count too.
    """
    with placed_at(body) as cursor:
        finder = _Finder(cursor, match_buffers, alloc_buffers)
        ranges = [part for region in (*stated, *finder.matches.values()) for part in region.region]
        finder.visit((*[axis.dom for axis in axes], *ranges, init, body))
        if init is not None:  # A reduction is not said to read its own result.
            for key in finder.writes:
                finder.reads.pop(key, None)
        return finder.regions(finder.reads), finder.regions(finder.writes)


class _Finder:
    def __init__(
        self, cursor: placed_at, matches: Iterable[MatchBufferRegion], own: Iterable[Buffer]
    ) -> None:
        self.cursor = cursor
        self.reads: _Accesses = {}
        self.writes: _Accesses = {}
        self.matches = {id(match.buffer): match.source for match in matches}
        self.own: dict[int, Buffer | None] = {id(buffer): None for buffer in own}
        """The buffers that are declared inside, each with the outer one that it views, if any."""
        self.loops = Loops({}, {})

    def visit(self, root: tuple[Node | None, ...]) -> None:
        stack: list[Any] = [root]
        while stack:
            item = stack.pop()
            kind = type(item)
            if kind is Var or kind is IntImm or kind is FloatImm:
                continue
            if kind is Loops:
                self.loops = item
            elif kind is BufferStore:
                self.access(self.writes, item.buffer, item)
                stack += item.indices[::-1]
                stack.append(item.value)
            elif isinstance(item, Expr):
                if id(item) not in self.loops.seen:
                    self.loops.seen.add(id(item))
                    if isinstance(item, Binary):
                        stack += item.b, item.a
                    elif type(item) is TensorLoad:
                        self.access(self.reads, item.source, item)
                        stack += item.indices[::-1]
                    else:
                        stack += self.expression(item)[::-1]
            elif isinstance(item, Stmt):
                self.cursor.move(item)
                stack += self.statement(item)[::-1]
            elif kind is Range:
                stack += item.extent, item.min
            elif kind is tuple:
                stack += item[::-1]

    def expression(self, item: Any) -> tuple[Any, ...]:
        """Note what `item` itself touches, and give what is to be visited next."""
        kind = type(item)
        if kind is Call:
            self.cursor.move(item)
            if item.op is IF_THEN_ELSE:
                return self.branches(*item.args)
            if item.op is ACCESS_PTR and (buffer := _pointee(item.args[-4])) is not None:
                mask = item.args[-1]
                self.whole(buffer, item, mask.value if type(mask) is IntImm else _READ | _WRITE)
                return ()
            if (buffer := _pointee(item)) is not None:
                self.whole(buffer, item, _READ | _WRITE)
            return (item.args,)
        if kind is Let:
            self.loops.values[id(item.var)] = item.value
        return () if isinstance(item, Var) else kind.children_reversed(item)[::-1]

    def statement(self, item: Any) -> tuple[Any, ...]:
        kind, loops = type(item), self.loops
        if kind is For:
            inside = loops.with_loop(item.loop_var, item.min, item.extent)
            return inside, item.min, item.extent, item.step, item.body, loops
        if kind is IfThenElse:
            return self.branches(item.condition, item.then_case, item.else_case)
        if kind is SBlockRealize:
            block = item.block
            for axis, value in zip(block.iter_vars, item.iter_values, strict=True):
                loops.values[id(axis.var)] = value
            for table, regions in ((self.reads, block.reads), (self.writes, block.writes)):
                for region in regions:
                    self.cursor.move(region)
                    ranges = [loops.spanning(part.min, part.extent) for part in region.region]
                    self.record(table, region.source, region, ranges)
            return ()
        if kind is AttrStmt:
            if type(item.node) is IterVar and item.attr_key in ("thread_extent", "virtual_thread"):
                var = item.node.var
                loops = loops.with_loop(var, IntImm(0, var.ty), item.value)
            return item.value, loops, item.body, self.loops
        if kind is Bind:
            loops.values[id(item.var)] = item.value
        elif kind is AllocBuffer or kind is DeclBuffer:
            self.own[id(item.buffer)] = _pointee(item.data) if kind is DeclBuffer else None
            return ()
        return kind.children_reversed(item)[::-1]  # type: ignore[no-any-return]

    def branches(self, condition: Expr, then: object, otherwise: object) -> tuple[Any, ...]:
        loops = self.loops
        failed = loops if otherwise is None else loops.assuming(condition, False)
        return condition, loops.assuming(condition, True), then, failed, otherwise, loops

    def access(self, table: _Accesses, buffer: Buffer, item: Any) -> None:
        loops = self.loops
        plain = not (loops.ranges or loops.values)
        self.cursor.move(item)
        ranges = [
            Interval(index, index)
            if type(index) is IntImm or (plain and type(index) is Var)
            else loops.interval(index)
            for index in item.indices
        ]
        self.record(table, buffer, item, ranges)

    def whole(self, buffer: Buffer, item: Node, mask: int) -> None:
        for table, bit in ((self.reads, _READ), (self.writes, _WRITE)):
            if mask & bit:
                self.record(table, buffer, item, [ANYTHING] * len(buffer.shape))

    def record(self, table: _Accesses, buffer: Any, item: Node, ranges: list[Interval]) -> None:
        while id(buffer) in self.own:
            if (buffer := self.own[id(buffer)]) is None:
                return
            ranges = [ANYTHING] * len(buffer.shape)
        if (source := self.matches.get(id(buffer))) is not None:
            buffer, ranges = source.source, self.in_source(source, buffer, ranges)
            if id(buffer) in self.own:
                return
        if (earlier := table.get(id(buffer))) is None:
            table[id(buffer)] = buffer, item, ranges
        else:
            earlier[2][:] = map(self.joined, earlier[2], ranges)

    @cached_property
    def analyzer(self) -> Analyzer:
        """Shared, so that a union that keeps growing is not simplified from scratch each time."""
        return Analyzer()

    def joined(self, a: Interval, b: Interval) -> Interval:
        if a.is_point and b.is_point and is_alike(a.low, b.low):
            point = a.low if type(a.low) in (Var, IntImm) else self.analyzer.simplify(a.low)
            return Interval(point, point)
        low, high, _ = union(a, b)
        if low is None or high is None:
            return ANYTHING
        return Interval(self.analyzer.simplify(low), self.analyzer.simplify(high))

    def in_source(self, source: TensorRegion, view: Buffer, ranges: list[Interval]) -> list[Any]:
        """The same elements, in the buffer that `view` matches. It may lack leading dimensions."""
        parts = [(part.min, part.extent) for part in source.region]
        dropped = len(parts) - len(ranges)
        for axis, (touched, size) in enumerate(zip(ranges, view.shape, strict=True), dropped):
            start, extent = _covering(touched, size)
            parts[axis] = arith.add(parts[axis][0], start), extent
        return [self.loops.spanning(start, extent) for start, extent in parts]

    def regions(self, table: _Accesses) -> Regions:
        found = []
        for buffer, first, ranges in table.values():
            self.cursor.move(first)
            parts = []
            for touched, size in zip(ranges, buffer.ty.shape, strict=True):
                start, end, _ = touched
                if touched.is_bounded and (start is end or constant_difference(start, end) == 0):
                    parts.append(Range(start, IntImm(1, start.ty)))
                else:
                    parts.append(Range(*_covering(touched, size)))
            found.append(TensorRegion(buffer, tuple(parts)))
        return tuple(found)


def _pointee(pointer: object) -> Any:
    if type(pointer) is Call and pointer.op is BUFFER_DATA:
        return pointer.args[0]
    return None


def _covering(touched: Interval, size: Expr) -> tuple[Expr, Expr]:
    if not touched.is_bounded:
        return IntImm(0, INT32), size
    return simplify(touched.low), extent_between(touched.low, arith.add(touched.high, 1))
