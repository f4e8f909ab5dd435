"""Gives every way of launching threads one form, a regular launch.

That is a perfect nest of `thread_binding` loops, one for each axis in use: those of blocks, and
then those of threads. Its body is what one thread runs, and binds the user's own indices.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from ...ir.algebra.simplify import provably_equal
from ...ir.expr import Expr, IntImm, Var
from ...ir.node import Node
from ...ir.numbers import arith
from ...ir.numbers.convert import cast
from ...ir.site import Place, placed_at
from ...ir.tirx import nodes
from ...ir.tirx.device.nodes import ScopeIdDefStmt
from ...ir.traversal import pre_order, replaced, transform, walk
from ...ir.types import INT32
from ..core.markers import WARP, WARPGROUP
from ..errors import cannot_run
from .faults import digits

_BLOCKS = ("blockIdx.z", "blockIdx.y", "blockIdx.x")
_VIRTUAL = ("vthread", "vthread.z", "vthread.y", "vthread.x", "cthread")
_THREADS = ("threadIdx.z", "threadIdx.y", "threadIdx.x")
_KEYS = ("thread_extent", "virtual_thread")
_SIZES = {"thread": 1, "warp": WARP, "warpgroup": WARPGROUP}


def with_regular_launches(kernel: nodes.PrimFunc) -> nodes.PrimFunc:
    regular: dict[int, nodes.Stmt] = {}
    for statement in filter(_launches, pre_order(kernel.body, _statements_outside_launches)):
        with placed_at(statement):
            regular[id(statement)] = _Launch(statement).regular()
    return replaced(kernel, regular) if regular else kernel


def _launches(statement: nodes.Stmt) -> bool:
    return _is_entry(statement) or _thread_loop(statement) is not None


def _statements_outside_launches(statement: nodes.Stmt) -> Sequence[nodes.Stmt]:
    if _launches(statement):
        return ()
    if type(statement) is nodes.SeqStmt:
        return statement.seq
    fields = ("body", "then_case", "else_case", "block", "init")
    return [inner for name in fields if (inner := getattr(statement, name, None)) is not None]


def _only_work(node: Node) -> Any:
    """The one statement in `node` that does more than declare, if there is one."""
    if type(node) is nodes.SBlockRealize and node.block.init is None:
        return node.block.body
    declarations = nodes.AllocBuffer, nodes.DeclBuffer, nodes.Bind, ScopeIdDefStmt
    if type(node) is nodes.SeqStmt and all(type(each) in declarations for each in node.seq[:-1]):
        return node.seq[-1]
    return None


def _is_entry(node: Node) -> bool:
    return type(node) is nodes.AttrStmt and node.attr_key == nodes.DEVICE_ENTRY


def _thread_loop(node: Node) -> tuple[str, Var, Expr] | None:
    """The axis, the variable and the extent of a statement that runs its body on threads."""
    if type(node) is nodes.For and node.kind == "thread_binding" and node.thread_binding:
        return node.thread_binding.thread_tag, node.loop_var, node.extent
    if type(node) is nodes.AttrStmt and node.attr_key in _KEYS:
        if not isinstance(node.node, nodes.IterVar):
            raise cannot_run("a launch of something that is not a thread", node)
        return node.node.thread_tag, node.node.var, node.value
    return None


def _sequence(*statements: nodes.Stmt) -> nodes.Stmt:
    flat = [part for each in statements for part in getattr(each, "seq", (each,))]
    return flat[0] if len(flat) == 1 else nodes.SeqStmt(tuple(flat))


def _product(factors: Sequence[Any]) -> Expr:
    one: Expr = IntImm(1, INT32)
    return reduce(arith.multiply, factors, one)


class _Launch:
    def __init__(self, root: Any) -> None:
        self.root = root
        inside = list(walk(root))
        self.lets = {id(node.var): node.value for node in inside if type(node) is nodes.Bind}
        self.extents: dict[str, Expr] = {}
        self.places: dict[str, Any] = {}
        self.concurrent = {id(loop) for loop in self._concurrent_virtual_loops()}
        for node in inside:
            loop = _thread_loop(node)
            if loop and loop[0] not in (*_BLOCKS, *_VIRTUAL, *_THREADS):
                raise cannot_run(f"the thread axis {loop[0]!r}", node)
            if loop and (loop[0] not in _VIRTUAL or id(node) in self.concurrent):
                self._need(loop[0], loop[2], node)
        definitions = [node for node in inside if type(node) is ScopeIdDefStmt]
        self.scopes = {(d.parent, d.cur): d for d in reversed(definitions) if d.extents}
        self._need_scopes()
        for tags in (_BLOCKS, _THREADS):
            if not self.extents.keys() & tags:
                self._need(tags[-1], IntImm(1, INT32), root)
        used = tuple(tag for tag in (*_BLOCKS, *_VIRTUAL, *_THREADS) if tag in self.extents)
        self.indices = {tag: Var(tag, self.extents[tag].ty, at=self.places[tag]) for tag in used}

    def _concurrent_virtual_loops(self) -> Iterator[Any]:
        """A virtual loop around the whole launch runs as threads. Any other is a plain loop.

        So is one that allocates shared memory, of which each virtual thread has its own.
        """
        node = self.root
        while node is not None:
            loop = _thread_loop(node)
            if loop and loop[0] in _VIRTUAL and not any(map(_allocates_shared, walk(node))):
                yield node
            node = node.body if _launches(node) else _only_work(node)

    def _outside(self, extent: Expr) -> Expr:
        """The same value, without the names that are bound inside the launch."""
        while any(id(part) in self.lets for part in walk(extent)):
            extent = replaced(extent, self.lets)
        return extent

    def _need(self, tag: str, extent: Expr, at: Place) -> None:
        extent = self._outside(extent)
        known = self.extents.setdefault(tag, extent)
        self.places.setdefault(tag, at)
        if not provably_equal(known, extent):
            self.extents[tag] = arith.maximum(known, extent)

    def _stated(self, parent: str, cur: str) -> tuple[Expr, ...]:
        definition = self.scopes.get((parent, cur))
        return (definition and definition.extents) or ()

    def _need_scopes(self) -> None:
        if not self.scopes:
            return
        stated, at = self._stated, next(iter(self.scopes.values()))
        clusters, members = stated("kernel", "cluster"), stated("cluster", "cta")
        dimensions = range(max(len(clusters), len(members)))
        grid = [_product([*clusters[k : k + 1], *members[k : k + 1]]) for k in dimensions]
        warp = _product(stated("warp", "thread") or [WARP])
        warps = stated("warpgroup", "warp")
        group = stated("warpgroup", "thread") or ([*warps, warp] if warps else [])
        sizes = (
            [*stated("cta", "warp"), warp] * bool(stated("cta", "warp"))
            or [*stated("cta", "warpgroup"), *(group or [IntImm(WARPGROUP, INT32)])]
            * bool(stated("cta", "warpgroup"))
            or group
            or stated("warp", "thread")
        )
        block = stated("cta", "thread") or [_product(sizes)]
        for tags, extents in ((_BLOCKS, stated("kernel", "cta") or grid), (_THREADS, block)):
            if len(extents) > len(tags):
                raise cannot_run("a launch in more than three dimensions", at)
            for tag, extent in zip(tags[::-1], extents, strict=False):
                self._need(tag, extent, at)

    def regular(self) -> nodes.Stmt:
        body: nodes.Stmt = transform(self.root, self._for_one_thread, {})
        for tag, index in reversed(self.indices.items()):
            with placed_at(self.places[tag]):
                axis = nodes.IterVar(None, Var("", index.ty), "thread", tag)
                start, extent = IntImm(0, index.ty), self.extents[tag]
                body = nodes.For(start, extent, index, body, "thread_binding", None, axis)
        return body

    def _for_one_thread(self, old: object, node: Any) -> Any:
        if type(node) is nodes.SeqStmt:
            return _sequence(*node.seq)
        if _is_entry(node):
            return node.body
        if type(node) is ScopeIdDefStmt:
            pairs = zip(self._scope_indices(node), node.def_ids, strict=True)
            return _sequence(*[nodes.Bind(cast(value, var.ty), var) for value, var in pairs])
        loop = _thread_loop(node)
        if loop is None:
            return None
        tag, variable, extent = loop
        start = getattr(node, "min", IntImm(0, variable.ty))
        if getattr(node, "step", None) is not None and not provably_equal(node.step, 1):
            raise cannot_run("a loop over threads that has a step", node)
        if tag in _VIRTUAL and id(old) not in self.concurrent:
            return nodes.For(start, cast(extent, variable.ty), variable, node.body)
        index = self.indices[tag]
        value = cast(arith.add(start, index), variable.ty)
        body = _sequence(nodes.Bind(value, variable), node.body)
        if provably_equal(self._outside(extent), self.extents[tag]):
            return body
        return nodes.IfThenElse(index < extent, body)

    def _scope_indices(self, node: ScopeIdDefStmt) -> list[Expr]:
        """The first index is the one that changes fastest."""
        tags = _THREADS if node.cur in _SIZES else _BLOCKS
        axes = [(self.indices[t], self.extents[t]) for t in tags[::-1] if t in self.indices]
        if tags is _BLOCKS and (node.parent, node.cur) != ("kernel", "cta"):
            axes = self._in_clusters(axes, node.cur == "cluster")
        wanted = [self._outside(extent) for extent in node.extents or ()]
        if node.cur in ("cta", "cluster") or (node.parent, node.cur) == ("cta", "thread"):
            extents = [extent for _, extent in axes]
            if len(wanted) == len(axes) and all(map(provably_equal, wanted, extents)):
                return [index for index, _ in axes]
        flat: Expr = IntImm(0, INT32)
        for index, extent in reversed(axes):
            flat = flat * extent + index
        if node.cur == "cta_pair":
            return [flat % 2]
        if node.parent in _SIZES:
            flat = flat % self._threads_in(node.parent)
        if node.cur in _SIZES:
            flat = flat // self._threads_in(node.cur)
        return digits(flat, wanted[::-1])[::-1] or [flat]

    def _threads_in(self, unit: str) -> Any:
        warps = self._stated("warpgroup", "warp") if unit == "warpgroup" else ()
        sizes = self._stated(unit, "thread") or (warps and (*warps, self._threads_in("warp")))
        return _product(sizes) if sizes else _SIZES[unit]

    def _in_clusters(self, axes: list[tuple[Any, Expr]], whole: bool) -> list[tuple[Any, Expr]]:
        """The axes of the clusters themselves, or of the blocks in one."""
        members, clusters = self._stated("cluster", "cta"), self._stated("kernel", "cluster")
        found = []
        for k, (index, extent) in enumerate(axes):
            rest = extent // _product(clusters[k : k + 1]) if clusters else _product(())
            size = _product(members[k : k + 1]) if members else rest
            found.append((index // size, extent // size) if whole else (index % size, size))
        return found


def _allocates_shared(node: Node) -> bool:
    buffers = (node.buffer,) if type(node) is nodes.AllocBuffer else ()
    return any(b.scope().startswith("shared") for b in getattr(node, "alloc_buffers", buffers))
