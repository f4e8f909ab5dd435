"""`T.sblock` and what describes one: its regions, predicate, `init` and attributes."""

from __future__ import annotations

from typing import Any

from ...ir.data import NO_ATTRS, Attrs
from ...ir.display.diagnostics import error
from ...ir.equality import structural_equal
from ...ir.expr import Expr, IntImm
from ...ir.numbers.arith import truth
from ...ir.site import Place, here
from ...ir.tirx.buffers import as_region
from ...ir.tirx.nodes import (
    Buffer,
    IterVar,
    MatchBufferRegion,
    SBlock,
    SBlockRealize,
    Stmt,
    TensorRegion,
)
from ...ir.tirx.regions import infer_regions
from ...ir.types import BOOL
from ..meta import as_attrs, as_text
from .builder import Builder, Frame, active

__all__ = ["init", "reads", "sblock", "sblock_attr", "where", "writes"]

_REDETECT = "tirx.script_parsing_detect_access"


class Block(Frame):
    """A block being described."""

    spelling = "`T.sblock`"

    def __init__(self, name: str, realize: bool) -> None:
        self.name = name
        self.realize = realize

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        self.axes: list[IterVar] = []
        self.bindings: list[Expr] = []
        self.allocations: list[Buffer] = []
        self.matches: list[MatchBufferRegion] = []
        self.regions: dict[str, tuple[TensorRegion, ...]] = {}
        self.annotations = NO_ATTRS
        self.predicate: Expr | None = None
        self.init: Stmt | None = None
        self.nesting = builder.nesting + 1
        self._said: dict[str, Place] = {}
        builder.blocks.append(self)
        return ()

    def once(self, what: str) -> None:
        if what in self._said:
            problem = error("duplicate", f"the block already has {what}")
            raise problem.note("the first is here", at=self._said[what])
        self._said[what] = here()

    def _forget_regions(self) -> None:
        """Drop the stated regions that TVM's annotation asks to infer, if both are stated."""
        annotations = dict(self.annotations)
        mask = annotations.pop(_REDETECT)
        self.annotations = Attrs(annotations)
        if len(self.regions) == 2 and isinstance(mask, int | IntImm):
            for bit, field in ((1, "reads"), (2, "writes")):
                if int(mask) & bit:
                    del self.regions[field]

    def wrap(self, builder: Builder, body: Stmt) -> Stmt:
        builder.blocks.pop()
        regions, matches, allocations = self.regions, tuple(self.matches), tuple(self.allocations)
        if _REDETECT in self.annotations:
            self._forget_regions()
        unstated = len(regions) < 2 and dict.fromkeys(("reads", "writes") - regions.keys(), ())
        if unstated:
            found: tuple[tuple[TensorRegion, ...], ...] = ((), ())
            if self.realize or builder.blocks:
                stated = next(iter(regions.values()), ())
                found = infer_regions(body, self.init, matches, allocations, self.axes, stated)
            regions = {"reads": found[0], "writes": found[1]} | regions
        name = self.name + builder.block_suffix if self.name else ""
        block = SBlock.unchecked(
            tuple(self.axes),
            allocations,
            matches,
            regions["reads"],
            regions["writes"],
            self.annotations,
            self.init,
            body,
            name,
        )
        if not self.realize:
            if self.axes or self.predicate is not None:
                message = "a block with `no_realize` cannot bind axes or have `where`"
                raise error("misplaced", message)
            return block
        if unstated:
            builder.unstated_regions[id(block)] = unstated
        builder.has_blocks = True
        predicate = IntImm.unchecked(1, BOOL) if self.predicate is None else self.predicate
        return SBlockRealize.unchecked(tuple(self.bindings), predicate, block)


def with_root_block(builder: Builder, body: Stmt) -> Stmt:
    """A function's blocks and allocations lie in one root block, written or not."""
    if not builder.root_allocations:
        if isinstance(body, SBlockRealize) and not body.iter_values:
            unstated = builder.unstated_regions.get(id(body.block))
            return body.replace(block=body.block.replace(**unstated)) if unstated else body
        if not builder.has_blocks:
            return body
    allocations = tuple(builder.root_allocations)
    root = SBlock.unchecked((), allocations, (), (), (), NO_ATTRS, None, body, "root")
    return SBlockRealize.unchecked((), IntImm.unchecked(1, BOOL), root)


def innermost_block(what: str) -> Block:
    blocks = active(what).blocks
    if not blocks:
        problem = error("misplaced", f"{what} belongs inside a block")
        raise problem.help('put it under `with T.sblock("name"):`')
    block: Block = blocks[-1]
    return block


def _directly_in_block(what: str) -> Block:
    """Under a condition or a loop, `what` would still hold for the whole block."""
    block = innermost_block(what)
    if active(what).nesting != block.nesting:
        raise error("misplaced", f"{what} belongs directly in its block, not in a loop or a branch")
    return block


def sblock(name: str = "", no_realize: bool = False, exec_scope: str = "") -> Block:
    """A unit of computation that schedules move as a whole."""
    if exec_scope:
        message = "irloom does not support a block's `exec_scope`"
        raise error("not-implemented", message).about(exec_scope)
    return Block(name if type(name) is str else as_text(name, "a block's name"), not no_realize)


class _Init(Frame):
    __slots__ = ("block",)
    spelling = "`T.init`"
    runs_once = may_repeat = False

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        self.block = _directly_in_block(self.spelling)
        self.block.once(self.spelling)
        return ()

    def wrap(self, builder: Builder, body: Stmt) -> None:
        self.block.init = body


def init() -> Frame:
    """Statements that run once before a reduction's first step."""
    return _Init()


def where(predicate: Any) -> None:
    """Run the block only where `predicate` holds."""
    block = _directly_in_block("`T.where`")
    block.once("`T.where`")
    block.predicate = truth(predicate)


def _state_regions(field: str, what: str, parts: Any) -> None:
    block = innermost_block(what)
    block.once(what)
    if len(parts) == 1 and isinstance(parts[0], (list, tuple)):
        parts = parts[0]
    block.regions[field] = tuple(map(as_region, parts))


def reads(*buffer_slices: object) -> None:
    """What the block reads. Left out, it is inferred."""
    _state_regions("reads", "`T.reads`", buffer_slices)


def writes(*buffer_slices: object) -> None:
    """What the block writes. Left out, it is inferred."""
    _state_regions("writes", "`T.writes`", buffer_slices)


def sblock_attr(attrs: dict[str, Any]) -> None:
    """Add annotations to the block. Dicts under the same key are merged."""
    block = innermost_block("`T.sblock_attr`")
    block.annotations = _merged(block.annotations, as_attrs(attrs))


def _merged(old: Attrs, new: Attrs) -> Attrs:
    from_both = {}
    for key in old.keys() & new.keys():
        first, second = old[key], new[key]
        if isinstance(first, Attrs) and isinstance(second, Attrs):
            from_both[key] = _merged(first, second)
        elif not structural_equal(first, second):
            raise error("duplicate", f"the block already has another value for {key!r}")
    return Attrs({**old, **new, **from_both})
