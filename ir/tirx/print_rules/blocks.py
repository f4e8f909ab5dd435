"""Print rules for blocks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ...equality import structural_equal
from ...expr import Expr, IntImm
from ...printer import Printer, call, commas, statement
from ...printer.shared_rules import explicit
from ..nodes import For, IterVar, SBlock, SBlockRealize, Stmt
from ..regions import infer_regions
from .buffers import declare, reads_back
from .ranges import is_constant, stop_of

_LETTERS = {"spatial": "S", "reduce": "R"}


def _same(a: Expr, b: Expr) -> bool:
    if isinstance(a, IntImm) and isinstance(b, IntImm):
        return a.value == b.value and a.ty is b.ty
    return a is b or structural_equal(a, b)


def _copies_a_loop(p: Printer, axis: IterVar, value: Expr | None) -> bool:
    loop: For | None = p.context.get((For, id(value)))
    if loop is None or axis.dom is None or axis.iter_type not in _LETTERS:
        return False
    bounds = _same(axis.dom.extent, loop.extent) and _same(axis.dom.min, loop.min)
    return bounds and axis.var.ty is loop.loop_var.ty


def _domain(axis: IterVar) -> Any:
    dom = axis.dom
    if dom is None or dom.min.ty is not dom.extent.ty:
        return dom
    if is_constant(dom.min, 0):
        return dom.extent
    if isinstance(dom.min, IntImm) and isinstance(dom.extent, IntImm):
        stop, exact = stop_of(dom.min, dom.extent)
        return (dom.min, stop) if exact else dom
    return dom


def _axes(p: Printer, axes: tuple[IterVar, ...], values: tuple[Expr | None, ...]) -> None:
    pairs = zip(axes, values, strict=True)
    for copied, group in groupby(pairs, lambda pair: _copies_a_loop(p, *pair)):
        run = list(group)
        if copied and len(run) > 1:
            letters = "".join(_LETTERS[axis.iter_type] for axis, _ in run)
            names = commas([p.define(axis.var) for axis, _ in run])
            p.line("{} = T.axis.remap({}, {})", names, letters, [value for _, value in run])
            continue
        for axis, value in run:
            binding = call(f"T.axis.{axis.iter_type}", _domain(axis), value)
            p.line("{} = {}", p.define(axis.var), binding.standing_for(axis))


def _accesses(p: Printer, block: SBlock) -> None:
    for position, (name, regions) in enumerate((("reads", block.reads), ("writes", block.writes))):
        # Slices are simplified when they are parsed; inferred regions need not be.
        if not all(map(reads_back, regions)):
            other = block.reads if position else block.writes
            stated = other if all(map(reads_back, other)) else ()
            inferred = infer_regions(
                block.body,
                block.init,
                block.match_buffers,
                block.alloc_buffers,
                block.iter_vars,
                stated,
            )
            if structural_equal(inferred[position], regions):
                continue
        p.line("{}", call(f"T.{name}", *regions))


def allocations(p: Printer, block: SBlock) -> None:
    for buffer in block.alloc_buffers:
        declare(p, buffer, "T.sblock_alloc_buffer")


def _contents(p: Printer, block: SBlock) -> Iterator[Any]:
    allocations(p, block)
    yield from block.match_buffers
    _accesses(p, block)
    if block.annotations:
        p.line("T.sblock_attr({})", explicit(block.annotations))
    if block.init is not None:
        with p.block("with T.init()"):
            yield block.init
    yield block.body


@statement(SBlockRealize)
def _realize(p: Printer, node: SBlockRealize) -> Iterator[Stmt]:
    block = node.block
    p.also_shows(block)
    with p.block("with T.sblock({})", block.name_hint):
        _axes(p, block.iter_vars, node.iter_values)
        if not is_constant(node.predicate, 1):
            p.line("T.where({})", node.predicate)
        yield from _contents(p, block)


@statement(SBlock)
def _block(p: Printer, node: SBlock) -> Iterator[Stmt]:
    with p.block("with T.sblock({}, no_realize=True)", node.name_hint):
        _axes(p, node.iter_vars, (None,) * len(node.iter_vars))
        yield from _contents(p, node)
