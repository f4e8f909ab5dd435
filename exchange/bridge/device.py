"""Rules for execution scopes, tile primitives and layouts."""

from __future__ import annotations

from functools import reduce
from operator import add
from typing import Any

import tvm
from tvm import tirx as theirs

from ...ir.tirx.device import nodes, ptx  # noqa: F401  (`ptx` declares the intrinsics)
from ...ir.tirx.layout import ComposeLayout, TileLayout, tile_layout
from ...ir.tirx.steps import Axis, Distance, Iter, Spec
from .converters import Exporter, Importer, Steps, exports, imports, mirror, spanless

mirror(
    ComposeLayout,
    theirs.layout.ComposeLayout,
    "per_element swizzle_len atom_len tile_layout swizzle_inner",
    spanless(theirs.layout.ComposeLayout),
)
mirror(Iter, theirs.layout.Iter, "extent stride axis", spanless(theirs.layout.Iter))
exports(Axis)(lambda out, axis: theirs.layout.Axis.get(axis.name))
imports(theirs.layout.Axis)(lambda into, axis: Axis(str(axis.name)))


@exports(TileLayout)
def _export_layout(out: Exporter, tiles: TileLayout) -> Steps:
    return theirs.layout.TileLayout.from_iters(*(yield tiles.shard, tiles.replica, tiles.offset))


@imports(theirs.layout.TileLayout)
def _import_layout(into: Importer, tiles: Any) -> Steps:
    offset = {str(axis.name): term for axis, term in tiles.offset.items()}
    return tile_layout(*(yield tiles.shard, tiles.replica, offset))


@imports(type(theirs.layout.S[1]))
def _import_spec(into: Importer, spec: object) -> Steps:
    tiles = yield theirs.layout.TileLayout(spec)
    given = {"shard": tiles.shard, "replica": list(tiles.replica)}
    return Spec({part: steps for part, steps in given.items() if steps}, Distance(tiles.offset))


@exports(Spec)
def _export_spec(out: Exporter, spec: Spec) -> Steps:
    terms = [(yield spec.offset)] if spec.offset.terms else []
    for part, steps in spec.steps.items():
        made = yield steps
        key = slice(tuple(s.extent for s in made), tuple(s.stride @ s.axis for s in made))
        terms.insert(0, (theirs.layout.S if part == "shard" else theirs.layout.R)[key])
    return reduce(add, terms)


@exports(Distance)
def _export_distance(out: Exporter, distance: Distance) -> Steps:
    terms = yield distance.terms
    return reduce(add, [term @ theirs.layout.Axis.get(name) for name, term in terms.items()])


@imports(type(1 @ theirs.layout.m), type(1 @ theirs.layout.m + 1))
def _import_distance(into: Importer, distance: object) -> Steps:
    """What TVM's `4 @ laneid`, or a sum of such terms, gives in a script."""
    return (yield theirs.layout.S[1] + distance).offset


@exports(nodes.ScopeIdDefStmt)
def _export_ids(out: Exporter, ids: nodes.ScopeIdDefStmt) -> Steps:
    variables, extents, preferred = yield ids.def_ids, ids.extents, ids.preferred_extents
    definition = theirs.exec_scope.ScopeIdDef(variables, extents, ids.parent, ids.cur, preferred)
    return theirs.stmt.ScopeIdDefStmt(definition, out.span(ids))


@imports(theirs.stmt.ScopeIdDefStmt)
def _import_ids(into: Importer, statement: Any) -> Steps:
    ids = getattr(statement, "def")
    parts = yield ids.extents, ids.preferred_extents, ids.def_ids
    return nodes.ScopeIdDefStmt(*list(nodes.SCOPE_IDS)[ids.scope], *parts)


@exports(nodes.LambdaExpr)
def _export_predicate(out: Exporter, predicate: nodes.LambdaExpr) -> Steps:
    return tvm.get_global_func("tirx.LambdaExpr")(*(yield predicate.vars, predicate.pred))


@imports(theirs.tile_primitive.LambdaExpr)
def _import_predicate(into: Importer, predicate: Any) -> Steps:
    return nodes.LambdaExpr(*(yield predicate.vars, predicate.pred))


@exports(nodes.TilePrimitiveCall)
def _export_tile_call(out: Exporter, call: nodes.TilePrimitiveCall) -> Steps:
    op, args, workspace, config = yield call.op, call.args, call.workspace, call.config
    scope = theirs.exec_scope.ExecScope(call.scope)
    return theirs.TilePrimitiveCall(
        *args, op=op, workspace=workspace, config=config, dispatch=call.dispatch, scope=scope
    )


@imports(theirs.TilePrimitiveCall)
def _import_tile_call(into: Importer, call: Any) -> Steps:
    fields = call.op, call.args, call.scope.name, call.workspace, call.config, call.dispatch
    return nodes.TilePrimitiveCall(*(yield fields))
