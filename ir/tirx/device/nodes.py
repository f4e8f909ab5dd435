"""The statements of device code, and the operators on whole tiles."""

from __future__ import annotations

from typing import Any

from ...data import NO_ATTRS, Attrs
from ...expr import Expr, Op, Var
from ...node import data, definition, node
from ...types import OpaqueType
from ..nodes import Stmt

LAMBDA = OpaqueType("lambda")
SCOPE_IDS = {
    ("kernel", "cluster"): "cluster_id",
    ("kernel", "cta"): "cta_id",
    ("cluster", "cta"): "cta_id_in_cluster",
    ("cta", "warpgroup"): "warpgroup_id",
    ("cta", "warp"): "warp_id",
    ("warpgroup", "warp"): "warp_id_in_wg",
    ("warp", "thread"): "lane_id",
    ("cta", "thread"): "thread_id",
    ("warpgroup", "thread"): "thread_id_in_wg",
    ("cluster", "cta_pair"): "cta_id_in_pair",
}
"""The function that counts each unit within a larger one, in the order that TVM numbers them."""


@node("tirx.ScopeIdDefStmt")
class ScopeIdDefStmt(Stmt):
    """`def_ids` say which `cur` of its `parent` is running, such as which thread of a warp.

    There is one for each of `extents`, which is None if the other definitions imply it.
    """

    parent: str
    cur: str
    extents: tuple[Expr, ...] | None
    preferred_extents: tuple[Expr, ...] | None
    def_ids: tuple[Var, ...] = definition()


@node("tirx.LambdaExpr")
class LambdaExpr(Expr):
    """A condition on the indices of a tile."""

    vars: tuple[Var, ...] = definition()
    pred: Expr
    ty: OpaqueType = data(default=LAMBDA)


@node("tirx.TilePrimitiveCall")
class TilePrimitiveCall(Stmt):
    """All the threads of one `scope` apply `op` to regions of buffers.

    `dispatch` names an implementation, which `workspace` and `config` are for.
    """

    op: Op
    args: tuple[Any, ...]
    scope: str = "thread"
    workspace: Attrs = NO_ATTRS
    config: Attrs = NO_ATTRS
    dispatch: str | None = None


class TileOp(Op):
    """An operator of `TilePrimitiveCall`."""

    __slots__ = ()

    @property
    def written(self) -> str:
        return self.name.rpartition(".")[2]


TILE_OPS = {
    name: TileOp(f"tirx.tile.{name}")
    for name in (
        *("copy", "copy_async", "permute_layout", "cast", "fill", "memset", "zero", "select"),
        *("add", "sub", "mul", "fdiv", "maximum", "minimum", "fma"),
        *("exp", "exp2", "log2", "sqrt", "reciprocal", "silu", "sum", "max", "min"),
        *("gemm", "gemm_async", "binary_chain", "binary_reduce", "unary_reduce", "reduce_negate"),
    )
}
