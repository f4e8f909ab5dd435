"""Rules for execution scopes, tile primitives and swizzled layouts."""

from __future__ import annotations

from typing import Any

import tvm
from tvm import tirx as theirs

from ...ir.tirx.device import nodes, ptx  # noqa: F401  (`ptx` declares the intrinsics)
from ...ir.tirx.layout import ComposeLayout
from .converters import Exporter, Importer, Steps, exports, imports, mirror

mirror(
    ComposeLayout,
    theirs.layout.ComposeLayout,
    "per_element swizzle_len atom_len tile_layout swizzle_inner",
    span=False,
)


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
