"""The names of `T.` that few programs use. Each one's module is imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import tile
    from .fragments import alloc_cast_frag, alloc_tcgen05_ldst_frag, wg_reg_tile
    from .frames import Else, If, Then, While
    from .instructions import ptx
    from .pools import SMEMPool, TMEMPool
    from .scopes import (
        cluster_id,
        cta_id,
        cta_id_in_cluster,
        cta_id_in_pair,
        device_entry,
        lane_id,
        scope_id,
        thread_id,
        thread_id_in_wg,
        warp_id,
        warp_id_in_wg,
        warpgroup_id,
    )
    from .tile import cluster, cta, thread, warp, warpgroup, wg
    from .vendors import cuda, metal, nki, nvshmem, ptx_legacy, s_tir, webgpu

__all__ = [
    "Else",
    "If",
    "SMEMPool",
    "TMEMPool",
    "Then",
    "While",
    "alloc_cast_frag",
    "alloc_tcgen05_ldst_frag",
    "cluster",
    "cluster_id",
    "cta",
    "cta_id",
    "cta_id_in_cluster",
    "cta_id_in_pair",
    "cuda",
    "device_entry",
    "lane_id",
    "metal",
    "nki",
    "nvshmem",
    "ptx",
    "ptx_legacy",
    "s_tir",
    "scope_id",
    "thread",
    "thread_id",
    "thread_id_in_wg",
    "tile",
    "warp",
    "warp_id",
    "warp_id_in_wg",
    "warpgroup",
    "warpgroup_id",
    "webgpu",
    "wg",
    "wg_reg_tile",
]  # fmt: skip

_HOMES = {
    **dict.fromkeys(("If", "Then", "Else", "While"), "frames"),
    **dict.fromkeys(("tile", "cluster", "cta", "warpgroup", "wg", "warp", "thread"), "tile"),
    **dict.fromkeys(
        ("cuda", "metal", "nki", "nvshmem", "ptx_legacy", "s_tir", "webgpu"), "vendors"
    ),
    **dict.fromkeys(("alloc_cast_frag", "alloc_tcgen05_ldst_frag", "wg_reg_tile"), "fragments"),
    **dict.fromkeys(("SMEMPool", "TMEMPool"), "pools"),
    "ptx": "instructions",
}


def load(name: str) -> Any:
    module = importlib.import_module(f".{_HOMES.get(name, 'scopes')}", __package__)
    return module if name == "tile" else getattr(module, name)


def load_operators() -> None:
    """Declare the operators that these names build."""
    importlib.import_module("...ir.tirx.device.ptx", __package__)
