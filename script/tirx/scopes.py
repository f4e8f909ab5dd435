"""Execution scopes: where device code starts, and which block, warp or thread is running.

Each function gives one index for each extent. Without extents it gives one index, whose extent
follows from the other calls.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr, Var, describe
from ...ir.numbers.convert import as_integer
from ...ir.tirx.device.nodes import SCOPE_IDS, ScopeIdDefStmt
from ...ir.tirx.nodes import DEVICE_ENTRY
from ...ir.types import prim_type
from ..meta import as_text
from .builder import active
from .statements import attr

Extents = Sequence[Any] | None


def device_entry() -> None:
    """The rest of this block runs on the device."""
    active("`T.device_entry`").open(attr({DEVICE_ENTRY: True}))


def _extents(given: object) -> tuple[Expr, ...] | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or not given:
        found = "an empty one" if isinstance(given, tuple | list) else describe(given)
        problem = error("bad-argument", f"expected a list of extents, found {found}")
        raise problem.about(given).help("write one for each dimension, as in `[128]` or `[16, 8]`")
    return tuple(as_integer(extent, "an extent") for extent in given)


def _define(parent: str, cur: str, extents: object, dtype: object, preferred: object = None) -> Any:
    if (parent, cur) not in SCOPE_IDS:
        problem = error("bad-argument", f"no id counts each {cur[:40]!r} of a {parent[:40]!r}")
        raise problem.help("the pairs are " + ", ".join(map("/".join, SCOPE_IDS)))
    name = f"`T.{SCOPE_IDS[parent, cur]}`"
    builder, sizes, ty = active(name), _extents(extents), prim_type(dtype)
    if ty.dtype not in ("int32", "uint32"):
        raise error("bad-argument", f"{name} gives int32 or uint32, not {ty}").about(dtype)
    if sizes and len(sizes) > 1 and cur.startswith("warp"):
        raise error("bad-argument", f"{name} takes one extent, not {len(sizes)}").about(extents)
    if preferred is not None and (parent != "cluster" or sizes is None):
        message = "`preferred` is only for `T.cta_id_in_cluster` with extents"
        raise error("bad-argument", message).about(preferred)
    ids = tuple(Var("", ty) for _ in sizes or (None,))
    builder.emit(ScopeIdDefStmt(parent, cur, sizes, _extents(preferred), ids))
    return ids[0] if len(ids) == 1 else ids


def scope_id(extents: Extents, parent: str, cur: str, dtype: object = "int32") -> Any:
    """The index of each `cur` within its `parent`, such as "thread" within "warp"."""
    if cur == "cta_pair" and not (isinstance(extents, tuple | list) and [*extents] == [2]):
        raise error("bad-argument", "the extents of a pair are `[2]`").about(extents)
    return _define(as_text(parent, "a scope"), as_text(cur, "a scope"), extents, dtype)


def cluster_id(extents: Extents = None, dtype: object = "int32") -> Any:
    """The cluster's index in the kernel."""
    return _define("kernel", "cluster", extents, dtype)


def cta_id(extents: Extents = None, preferred: Extents = None, dtype: object = "int32") -> Any:
    """The thread block's index in the kernel."""
    return _define("kernel", "cta", extents, dtype, preferred)


def cta_id_in_cluster(
    extents: Extents = None, preferred: Extents = None, dtype: object = "int32"
) -> Any:
    """The thread block's index in its cluster."""
    return _define("cluster", "cta", extents, dtype, preferred)


def cta_id_in_pair(dtype: object = "int32") -> Any:
    """Which of two neighbours in a cluster the thread block is."""
    return _define("cluster", "cta_pair", [2], dtype)


def warpgroup_id(extents: Extents = None, dtype: object = "int32") -> Any:
    """The warpgroup's index in its thread block."""
    return _define("cta", "warpgroup", extents, dtype)


def warp_id(extents: Extents = None, dtype: object = "int32") -> Any:
    """The warp's index in its thread block."""
    return _define("cta", "warp", extents, dtype)


def warp_id_in_wg(extents: Extents = None, dtype: object = "int32") -> Any:
    """The warp's index in its warpgroup."""
    return _define("warpgroup", "warp", extents, dtype)


def lane_id(extents: Extents = None, dtype: object = "int32") -> Any:
    """The thread's index in its warp."""
    return _define("warp", "thread", extents, dtype)


def thread_id(extents: Extents = None, dtype: object = "int32") -> Any:
    """The thread's index in its block."""
    return _define("cta", "thread", extents, dtype)


def thread_id_in_wg(extents: Extents = None, dtype: object = "int32") -> Any:
    """The thread's index in its warpgroup."""
    return _define("warpgroup", "thread", extents, dtype)
