"""Lists where a kernel reads and writes its buffers, and under which loops and tests."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...ir.expr import Call, Expr, IntImm, Op, Var
from ...ir.node import Node
from ...ir.numbers import polynomial as poly
from ...ir.numbers.polynomial import Poly
from ...ir.tasks import Task, run
from ...ir.tirx import nodes
from ...ir.tirx.ops import ADDRESS_OF, BUFFER_DATA, JUMPS
from ...ir.traversal import pre_order, walk
from ...ir.types import HANDLE, PointerType
from .indices import Indices, is_index


@dataclass(slots=True, eq=False)
class Loop:
    """`counter` is the unknown for its variable. Unless `regular`, it may leave out values."""

    node: nodes.For | nodes.While
    counter: int
    regular: bool

    @property
    def kind(self) -> str:
        return self.node.kind if isinstance(self.node, nodes.For) else "while"

    @property
    def axis(self) -> str:
        """The thread axis that it is bound to, such as "blockIdx.x", if there is one."""
        binding = getattr(self.node, "thread_binding", None)
        return binding.thread_tag if binding else ""


@dataclass(slots=True, frozen=True)
class Site:
    """Code runs here exactly if none of `facts` is negative. Some say `equalities` are zero."""

    loops: tuple[Loop, ...] = ()
    facts: tuple[Poly, ...] = ()
    equalities: tuple[Poly, ...] = ()
    reduces: bool = False
    """Whether it is in a block that has a reduce axis."""

    def knowing(self, facts: Sequence[Poly], equalities: Sequence[Poly] = ()) -> Site:
        return Site(
            self.loops, (*self.facts, *facts), (*self.equalities, *equalities), self.reduces
        )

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
class Uses:
    """A buffer that begins inside `depth` loops, with its accesses in the order written."""

    buffer: nodes.Buffer
    depth: int
    shape: list[Poly]
    is_plain: bool
    """Whether it is row-major, so that different indices give different elements."""
    movable: bool = False
    in_block: bool = False
    """Whether a block allocates it. TVM moves no other buffer."""
    base: Uses | None = None
    """The argument or the scratch whose data it was declared on."""
    accesses: list[Access] = field(default_factory=list)

    @property
    def storage(self) -> Uses:
        return self.base or self


class Survey:
    """Follows scratch and, if it `follows_arguments`, all other memory too."""

    def __init__(
        self,
        kernel: nodes.PrimFunc,
        indices: Indices,
        set_once: Container[int] = (),
        follows_arguments: bool = False,
    ) -> None:
        self.indices, self._set_once = indices, set_once
        self.buffers: list[Uses] = []
        self.scratch: dict[int, Uses] = {}
        self._views: dict[int, tuple[Uses, list[Poly]]] = {}
        """For each buffer and each match of one, where its first element lies."""
        self._births: dict[int, Site] = {}
        """Where each of `set_once` is allocated. A store there gives it its value for good."""
        self._stray: Uses | None = None
        """Stands for what is reached through a pointer of unknown origin."""
        for part in walk(kernel.params):
            if type(part) is Var:
                indices.name(part, indices.fresh(0))
        if follows_arguments:
            for param in filter(_is_memory, kernel.params):
                self._follow(param, Site())
            self._stray = self._follow(Var("", HANDLE), Site())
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
            if self._births.get(id(node.buffer)) is site:
                indices.values[id(node.buffer)] = indices.polynomial(node.value)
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
            otherwise = site.knowing([poly.add(poly.number(-1), held, -1)])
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
        elif kind is nodes.DeclBuffer and self._stray:
            self._declare(node, site)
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
        if type(condition) is IntImm and condition.value:
            return site
        self._read(condition, site)
        facts, equalities = self.indices.conditions(condition)
        return site.knowing(facts, equalities)

    def _bind(self, variable: Var, value: object, site: Site) -> None:
        indices = self.indices
        self._read(value, site)
        if (
            type(value) is nodes.TensorLoad
            and is_index(value)
            and id(value.source) not in indices.values
        ):
            indices.name(variable, indices.fresh(indices.level))
        else:
            indices.values[id(variable)] = indices.polynomial(value)

    def _block(self, block: nodes.SBlock, site: Site) -> Task[None]:
        indices = self.indices
        if any(axis.iter_type == "reduce" for axis in block.iter_vars):
            site = replace(site, reduces=True)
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
            facts = [*gaps, *(poly.scale(gap, -1) for gap in gaps)]
            yield self._statement(block.init, site.knowing(facts, gaps))
        yield self._statement(block.body, site)

    def _follow(self, buffer: Any, site: Site) -> Uses:
        """Begin the uses of a buffer, or of a pointer, which has no shape."""
        ty = buffer.ty
        shape = [self.indices.polynomial(extent) for extent in getattr(ty, "shape", ())]
        is_plain = (
            isinstance(ty, nodes.BufferType)
            and not ty.strides
            and ty.layout in (None, nodes.DEFAULT_LAYOUT)
        )
        self.buffers.append(uses := Uses(buffer, len(site.loops), shape, is_plain))
        self._views[id(buffer)] = uses, [{}] * len(shape)
        return uses

    def _allocate(self, buffer: nodes.Buffer, site: Site, in_block: bool) -> None:
        ty = buffer.ty
        self._read(ty.shape, site)
        uses = self._follow(buffer, site)
        is_at_zero = getattr(ty.elem_offset, "value", None) == 0 and not ty.allocated_addr
        # One node may stand in two places of a kernel, and a plan has one entry for it.
        uses.movable = uses.is_plain and is_at_zero and id(buffer) not in self.scratch
        uses.in_block, self.scratch[id(buffer)] = in_block, uses
        if id(buffer) in self._set_once:
            self._births[id(buffer)] = site

    def _declare(self, node: nodes.DeclBuffer, site: Site) -> None:
        self._read(data := node.data, site)
        source = data.args[0] if type(data) is Call and data.op is BUFFER_DATA else data
        if id(source) in self._views:
            self._follow(node.buffer, site).base = self._views[id(source)][0].storage

    def _read(self, root: object, site: Site) -> None:
        """Note the loads in `root`. Memory that is used in any other way may change anywhere."""
        for part in pre_order(root, _operands):
            if type(part) is nodes.TensorLoad:
                self._access(part.source, part.indices, site, writes=False)
            elif isinstance(part, Var) and _is_memory(part):
                self._change_anywhere(part, site)
            elif type(part) is Call and isinstance(part.op, Op) and part.op in JUMPS and site.loops:
                site.loops[-1].regular = False

    def _change_anywhere(self, memory: object, site: Site) -> None:
        if uses := self._views[id(memory)][0] if id(memory) in self._views else self._stray:
            uses.movable = False
            anywhere = [poly.unknown(self.indices.fresh(self.indices.level))]
            uses.accesses.append(Access(site, anywhere * len(uses.shape), True))

    def _element(self, buffer: Var, given: Sequence[Expr]) -> list[Poly]:
        """The indices in the whole buffer. A match may lack its leading dimensions."""
        _, starts = self._views[id(buffer)]
        steps = [*[{}] * (len(starts) - len(given)), *map(self.indices.polynomial, given)]
        return [poly.add(start, step) for start, step in zip(starts, steps, strict=False)]

    def _access(self, buffer: Var, given: Sequence[Expr], site: Site, writes: bool | None) -> None:
        if id(buffer) in self._views:
            uses, _ = self._views[id(buffer)]
            uses.accesses.append(Access(site, self._element(buffer, given), writes))
        else:
            self._change_anywhere(buffer, site)


def _operands(part: object) -> Sequence[object]:
    """What is evaluated for `part`. That leaves out a load's buffer and a variable's type."""
    if type(part) is nodes.TensorLoad:
        return part.indices
    if type(part) is Call and part.op is ADDRESS_OF and type(part.args[0]) is nodes.TensorLoad:
        return part.args[0].source, *part.args[0].indices
    if isinstance(part, Node):
        return () if isinstance(part, Var) else type(part).children_reversed(part)[::-1]
    return part if isinstance(part, (tuple, list)) else ()


def _is_memory(variable: Var) -> bool:
    return type(variable.ty) in (nodes.BufferType, PointerType)
