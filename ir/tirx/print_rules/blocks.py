"""Print rules for blocks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ...equality import structural_equal
from ...expr import Expr, IntImm
from ...printer import Printer, call, statement
from ...printer.direct import Show, listed
from ...printer.literals import quoted
from ...printer.shared_rules import explicit
from ..nodes import For, IterVar, SBlock, SBlockRealize, Stmt
from ..regions import infer_regions
from .buffers import declare, read_back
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


def _remap(p: Printer, run: list[tuple[IterVar, Expr]], show: Show) -> str:
    letters = "".join([_LETTERS[axis.iter_type] for axis, _ in run])
    names = listed(p, [axis.var for axis, _ in run], show)
    return f'{names} = T.axis.remap("{letters}", [{listed(p, [x for _, x in run], show)}])'


def _axis(p: Printer, pair: tuple[IterVar, Expr | None], show: Show) -> str:
    axis, value = pair
    name, function = show(p, axis.var), f"T.axis.{axis.iter_type}"
    if p.tracks:
        return f"{name} = {show(p, call(function, _domain(axis), value).standing_for(axis))}"
    return f"{name} = {function}({show(p, _domain(axis))}, {show(p, value)})"


def _axes(p: Printer, axes: tuple[IterVar, ...], values: tuple[Expr | None, ...]) -> None:
    pairs = zip(axes, values, strict=True)
    for copied, group in groupby(pairs, lambda pair: _copies_a_loop(p, *pair)):
        run = list(group)
        if copied and len(run) > 1:
            for axis, _ in run:
                p.names.scoped(axis.var.name, axis.var)
            p.write(_remap, run)
            continue
        for pair in run:
            p.names.scoped(pair[0].var.name, pair[0].var)
            p.write(_axis, pair)


def _regions(p: Printer, given: tuple[str, Any], show: Show) -> str:
    return f"T.{given[0]}({listed(p, given[1], show)})"


def _accesses(p: Printer, block: SBlock) -> None:
    for position, (name, regions) in enumerate((("reads", block.reads), ("writes", block.writes))):
        # Slices are simplified when they are parsed; inferred regions need not be.
        if not read_back(p, regions):
            other = block.reads if position else block.writes
            stated = other if read_back(p, other) else ()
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
        p.write(_regions, (name, regions))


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
    with p.block(f"with T.sblock({quoted(block.name_hint)})"):
        _axes(p, block.iter_vars, node.iter_values)
        if not is_constant(node.predicate, 1):
            p.line("T.where({})", node.predicate)
        yield from _contents(p, block)


@statement(SBlock)
def _block(p: Printer, node: SBlock) -> Iterator[Stmt]:
    with p.block("with T.sblock({}, no_realize=True)", node.name_hint):
        _axes(p, node.iter_vars, (None,) * len(node.iter_vars))
        yield from _contents(p, node)
