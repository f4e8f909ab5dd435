"""Print rules for execution scopes and tile primitives."""

from __future__ import annotations

from typing import Any

from ...equality import structural_equal
from ...printer import (
    Doc,
    Printer,
    call,
    code,
    commas,
    expression,
    lambda_,
    operator,
    statement,
    subscript,
    unless,
)
from ...printer.shared_rules import explicit
from ...types import INT32
from ..buffers import as_region
from ..nodes import TensorRegion
from ..print_rules.ranges import is_constant, stop_of
from ..print_rules.scalars import raw_call
from .nodes import SCOPE_IDS, LambdaExpr, ScopeIdDefStmt, TileOp, TilePrimitiveCall

operator(TileOp)(lambda p, node: raw_call(node))


@statement(ScopeIdDefStmt)
def _scope_ids(p: Printer, node: ScopeIdDefStmt) -> None:
    extents, preferred = node.extents, node.preferred_extents
    counted = call(
        f"T.{SCOPE_IDS[node.parent, node.cur]}",
        *([] if extents is None or node.cur == "cta_pair" else [list(extents)]),
        preferred=unless(preferred and list(preferred), None),
        dtype=unless(node.def_ids[0].ty, INT32),
    )
    p.line("{} = {}", commas(map(p.define, node.def_ids)), counted)


@expression(LambdaExpr)
def _predicate(p: Printer, node: LambdaExpr) -> Doc:
    return lambda_([p.define(index) for index in node.vars], explicit(node.pred))


def _region(region: TensorRegion) -> Any:
    """Elsewhere a region of one element is printed as that element, which here is a number."""
    if structural_equal(region.region, as_region(region.source).region):
        return code("{}", region.source).standing_for(region)
    if not all(is_constant(part.extent, 1) for part in region.region):
        return region
    slices = [code("{}:{}", r.min, stop_of(r.min, r.extent)[0]) for r in region.region]
    return subscript(region.source, slices).standing_for(region)


def _argument(value: object) -> Any:
    if isinstance(value, TileOp):
        return value.written
    return _region(value) if isinstance(value, TensorRegion) else explicit(value)


@statement(TilePrimitiveCall)
def _tile_call(p: Printer, node: TilePrimitiveCall) -> None:
    name, args = node.op.name.rpartition(".")[2], [_argument(value) for value in node.args]
    if name == "reduce_negate":
        args.insert(2, args.pop())
    elif name == "gemm_async" and len(args) == 6:
        args[3:3] = None, None
    while name in ("exp", "exp2", "log2", "sqrt") and args and args[-1] is None:
        args.pop()
    keywords = {"workspace": unless(node.workspace, {}), "dispatch": unless(node.dispatch, None)}
    keywords |= {key: explicit(value) for key, value in node.config.items()}
    scope = "tile" if node.scope == "thread" else node.scope
    p.line("{}", call(f"T.{scope}.{name}", *args, **keywords))
