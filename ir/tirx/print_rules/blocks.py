"""Print rules for blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...equality import structural_equal
from ...expr import Expr, IntImm
from ...printer import Printer, statement
from ...printer.direct import Show, listed, standing_for
from ...printer.literals import quoted
from ...printer.shared_rules import explicit
from ..nodes import For, IterVar, SBlock, SBlockRealize, TensorRegion
from ..regions import infer_regions
from .buffers import declare, element, subscripts
from .ranges import is_constant, stop_of

_LETTERS = {"spatial": "S", "reduce": "R"}

_Axis = tuple[IterVar, Expr | None]
_Access = tuple[TensorRegion, list[Any]]


def _same(a: Expr, b: Expr) -> bool:
    if isinstance(a, IntImm) and isinstance(b, IntImm):
        return a.value == b.value and a.ty is b.ty
    return structural_equal(a, b)


def _copies_a_loop(p: Printer, axis: IterVar, value: Expr | None) -> bool:
    names, dom = p.names.of, axis.dom
    loop = names.get(names.get(id(value)))
    return (
        isinstance(loop, For)
        and dom is not None
        and axis.iter_type in _LETTERS
        and axis.var.ty is loop.loop_var.ty
        and (dom.extent is loop.extent or _same(dom.extent, loop.extent))
        and (dom.min is loop.min or _same(dom.min, loop.min))
    )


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


def _remap(p: Printer, run: list[_Axis], show: Show) -> str:
    letters, variables, values = "", [], []
    for axis, value in run:
        letters += _LETTERS[axis.iter_type]
        variables.append(axis.var)
        values.append(value)
    return f'{listed(p, variables, show)} = T.axis.remap("{letters}", [{listed(p, values, show)}])'


def _axis(p: Printer, run: list[_Axis], show: Show) -> str:
    ((axis, value),) = run
    name = show(p, axis.var)
    text = f"T.axis.{axis.iter_type}({show(p, _domain(axis))}, {show(p, value)})"
    return f"{name} = {standing_for(p, axis, text, show)}"


def _axes(p: Printer, axes: tuple[IterVar, ...], values: tuple[Expr | None, ...]) -> None:
    """Neighbours that each copy a loop share one line."""
    runs: list[list[_Axis]] = []
    last_copies = False
    for axis, value in zip(axes, values, strict=True):
        copies = _copies_a_loop(p, axis, value)
        if copies and last_copies:
            runs[-1].append((axis, value))
        else:
            runs.append([(axis, value)])
        last_copies = copies
    for run in runs:
        for axis, _ in run:
            p.names.bind(axis.var)
        p.write(_remap if len(run) > 1 else _axis, run)


def _spelled(regions: tuple[TensorRegion, ...]) -> tuple[list[_Access], bool]:
    """Each region with its subscripts, and whether parsing those gives the same regions."""
    accesses, are_exact = [], True
    for region in regions:
        indices, is_exact = subscripts(region)
        accesses.append((region, indices))
        are_exact &= is_exact
    return accesses, are_exact


def _regions(p: Printer, given: tuple[str, list[_Access]], show: Show) -> str:
    texts = []
    for region, indices in given[1]:
        texts.append(standing_for(p, region, element(p, region.source, indices, show), show))
    return f"T.{given[0]}({', '.join(texts)})"


def _is_inferred(block: SBlock, position: int, stated: tuple[TensorRegion, ...]) -> bool:
    """Whether the parser would find the reads (0) or the writes (1), if the others are `stated`."""
    inferred = infer_regions(
        block.body, block.init, block.match_buffers, block.alloc_buffers, block.iter_vars, stated
    )
    return structural_equal(inferred[position], block.writes if position else block.reads)


def _accesses(p: Printer, block: SBlock) -> None:
    """Slices are simplified when they are parsed, so one that would change is left to inference."""
    (reads, exact_reads), (writes, exact_writes) = _spelled(block.reads), _spelled(block.writes)
    if exact_reads or not _is_inferred(block, 0, block.writes if exact_writes else ()):
        p.write(_regions, ("reads", reads))
    if exact_writes or not _is_inferred(block, 1, block.reads if exact_reads else ()):
        p.write(_regions, ("writes", writes))


def allocations(p: Printer, block: SBlock) -> None:
    for buffer in block.alloc_buffers:
        declare(p, buffer, "T.sblock_alloc_buffer")


@statement(SBlockRealize, SBlock)
def _block(p: Printer, node: SBlockRealize | SBlock) -> Iterator[Any]:
    block = node.block if isinstance(node, SBlockRealize) else node
    p.also_shows(block)
    option = ", no_realize=True" if block is node else ""
    with p.block(f"with T.sblock({quoted(block.name_hint)}{option})"):
        if isinstance(node, SBlockRealize):
            _axes(p, block.iter_vars, node.iter_values)
            if not is_constant(node.predicate, 1):
                p.line("T.where({})", node.predicate)
        else:
            _axes(p, block.iter_vars, (None,) * len(block.iter_vars))
        allocations(p, block)
        yield from block.match_buffers
        _accesses(p, block)
        if block.annotations:
            p.line("T.sblock_attr({})", explicit(block.annotations))
        if block.init is not None:
            with p.block("with T.init()"):
                yield block.init
        yield block.body
