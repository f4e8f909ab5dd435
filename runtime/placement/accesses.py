"""Lists where a kernel reads and writes its scratch buffers, and under which loops and tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...ir.expr import Call, Op, Var
from ...ir.node import Node
from ...ir.numbers import polynomial as poly
from ...ir.numbers.polynomial import Poly
from ...ir.tasks import Task, run
from ...ir.tirx import nodes
from ...ir.tirx.ops import JUMPS
from ...ir.traversal import children, nodes_in, pre_order, walk
from .indices import Indices, is_index


@dataclass(slots=True, eq=False)
class Loop:
    """`counter` is the unknown for its variable. Unless `regular`, it may leave out values."""

    node: nodes.For | nodes.While
    counter: int
    regular: bool


@dataclass(slots=True, frozen=True)
class Site:
    """Code runs here exactly if none of `facts` is negative. Some say `equalities` are zero."""

    loops: tuple[Loop, ...] = ()
    facts: tuple[Poly, ...] = ()
    equalities: tuple[Poly, ...] = ()

    def shared_loops(self, other: Site) -> int:
        pairs = enumerate(zip(self.loops, other.loops, strict=False))
        return next(
            (k for k, (a, b) in pairs if a is not b), min(len(self.loops), len(other.loops))
        )


@dataclass(slots=True)
class Access:
    """`writes` is None for a `match_buffer`, which needs the buffer but touches no element."""

    site: Site
    indices: list[Poly]
    writes: bool | None


@dataclass(slots=True, eq=False)
class Scratch:
    """A buffer that is allocated inside `depth` loops, with its accesses in the order written."""

    buffer: nodes.Buffer
    depth: int
    shape: list[Poly]
    movable: bool
    in_block: bool
    """Whether a block allocates it. TVM moves no other buffer."""
    accesses: list[Access] = field(default_factory=list)


class Survey:
    def __init__(self, kernel: nodes.PrimFunc) -> None:
        self.indices = Indices()
        self.scratch: dict[int, Scratch] = {}
        self._views: dict[int, tuple[Scratch, list[Poly]]] = {}
        """For each scratch buffer and each match of one, where its first element lies."""
        for part in walk(kernel.params):
            if type(part) is Var:
                self.indices.name(part, self.indices.fresh(0))
        run(self._statement(kernel.body, Site()))

    def _statement(self, node: Any, site: Site) -> Task[None]:
        indices, kind = self.indices, type(node)
        self._enter(site)
        if kind is nodes.SeqStmt:
            for statement in node.seq:
                yield self._statement(statement, site)
        elif kind is nodes.BufferStore:
            self._read((node.value, node.indices), site)
            self._access(node.buffer, node.indices, site, writes=True)
        elif kind is nodes.For:
            yield self._statement(node.body, self._inside(node, site))
        elif kind is nodes.While:
            loop = Loop(node, indices.fresh(indices.level + 1), regular=False)
            inside = replace(site, loops=(*site.loops, loop))
            yield self._statement(node.condition, inside)
            yield self._statement(node.body, inside)
        elif kind is nodes.IfThenElse:
            inside = self._under(node.condition, site)
            facts = inside.facts[len(site.facts) :]
            held = facts[0] if len(facts) == 1 else poly.unknown(indices.fresh(indices.level))
            otherwise = replace(site, facts=(*site.facts, poly.add(poly.number(-1), held, -1)))
            yield self._statement(node.then_case, inside)
            yield self._statement(node.else_case, otherwise)
        elif kind is nodes.SBlockRealize:
            site = self._under(node.predicate, site)
            for axis, value in zip(node.block.iter_vars, node.iter_values, strict=True):
                self._bind(axis.var, value, site)
            yield self._statement(node.block, site)
        elif kind is nodes.SBlock:
            yield self._block(node, site)
        elif kind is nodes.Bind:
            self._bind(node.var, node.value, site)
        elif kind is nodes.AllocBuffer:
            self._allocate(node.buffer, site, in_block=False)
        elif kind is nodes.AttrStmt:
            self._read((node.node, node.value), site)
            yield self._statement(node.body, site)
        else:
            self._read(node, site)

    def _enter(self, site: Site) -> None:
        self.indices.level = 2 * len(site.loops) + 1
        self.indices.converted.clear()

    def _inside(self, node: nodes.For, site: Site) -> Site:
        indices, regular = self.indices, node.step is None
        self._read((node.min, node.extent, node.step), site)
        first = indices.polynomial(node.min)
        last = poly.plus(poly.add(first, indices.polynomial(node.extent)), -1)
        level = indices.level + 1
        counter = indices.counter(level, first, last) if regular else indices.fresh(level)
        indices.name(node.loop_var, counter)
        return replace(site, loops=(*site.loops, Loop(node, counter, regular)))

    def _under(self, condition: object, site: Site) -> Site:
        self._read(condition, site)
        facts, equalities = self.indices.conditions(condition)
        return Site(site.loops, (*site.facts, *facts), (*site.equalities, *equalities))

    def _bind(self, variable: Var, value: Any, site: Site) -> None:
        indices = self.indices
        self._read(value, site)
        if type(value) is nodes.TensorLoad and is_index(value):
            indices.name(variable, indices.fresh(indices.level))
        else:
            indices.values[id(variable)] = indices.polynomial(value)

    def _block(self, block: nodes.SBlock, site: Site) -> Task[None]:
        indices = self.indices
        for buffer in block.alloc_buffers:
            self._allocate(buffer, site, in_block=True)
        for match in block.match_buffers:
            region = match.source.region
            self._read(region, site)
            if id(match.source.source) in self._views:
                starts = [part.min for part in region]
                scratch, _ = self._views[id(match.source.source)]
                self._views[id(match.buffer)] = scratch, self._element(match.source.source, starts)
                scratch.movable &= not match.buffer.ty.strides
                self._access(match.source.source, starts, site, writes=None)
        if block.init is not None:
            gaps = [
                poly.add(indices.polynomial(axis.var), indices.polynomial(axis.dom.min), -1)
                if axis.dom
                else indices.polynomial(axis.var)
                for axis in block.iter_vars
                if axis.iter_type == "reduce"
            ]
            facts = (*site.facts, *gaps, *(poly.scale(gap, -1) for gap in gaps))
            yield self._statement(block.init, Site(site.loops, facts, (*site.equalities, *gaps)))
        yield self._statement(block.body, site)

    def _allocate(self, buffer: nodes.Buffer, site: Site, in_block: bool) -> None:
        ty = buffer.ty
        self._read(ty.shape, site)
        shape = [self.indices.polynomial(extent) for extent in ty.shape]
        plain = not ty.strides and ty.layout in (None, nodes.DEFAULT_LAYOUT)
        plain &= getattr(ty.elem_offset, "value", None) == 0 and not ty.allocated_addr
        # One node may stand in two places of a kernel, and a plan has one entry for it.
        movable = plain and id(buffer) not in self.scratch
        scratch = Scratch(buffer, len(site.loops), shape, movable, in_block)
        self.scratch[id(buffer)] = scratch
        self._views[id(buffer)] = scratch, [{}] * len(shape)

    def _read(self, root: object, site: Site) -> None:
        """Note the loads in `root`. A buffer that is used in any other way may change anywhere."""
        for part in pre_order(root, _operands):
            if type(part) is nodes.TensorLoad:
                self._access(part.source, part.indices, site, writes=False)
            elif id(part) in self._views:
                scratch, _ = self._views[id(part)]
                scratch.movable = False
                anywhere = [poly.unknown(self.indices.fresh(self.indices.level))]
                scratch.accesses.append(Access(site, anywhere * len(scratch.shape), True))
            elif type(part) is Call and isinstance(part.op, Op) and part.op in JUMPS and site.loops:
                site.loops[-1].regular = False

    def _element(self, buffer: Var, given: Sequence[Any]) -> list[Poly]:
        """The indices in the scratch buffer itself. A match may lack its leading dimensions."""
        _, starts = self._views[id(buffer)]
        steps = [*[{}] * (len(starts) - len(given)), *map(self.indices.polynomial, given)]
        return [poly.add(start, step) for start, step in zip(starts, steps, strict=False)]

    def _access(self, buffer: Var, given: Sequence[Any], site: Site, writes: bool | None) -> None:
        if id(buffer) in self._views:
            scratch, _ = self._views[id(buffer)]
            scratch.accesses.append(Access(site, self._element(buffer, given), writes))


def _operands(part: object) -> Sequence[Node]:
    """What is evaluated for `part`. That leaves out a load's buffer and a variable's type."""
    if type(part) is nodes.TensorLoad:
        return part.indices
    if isinstance(part, Var):
        return ()
    return [*(children(part) if isinstance(part, Node) else nodes_in(part))]
