"""The names that changed between TVM 0.12-0.23 and 0.27."""

from __future__ import annotations

import re

from .facts import member_of
from .kinds import SCALAR_TYPE

_RENAMED = {
    "tir.block": "sblock",
    "tir.block_attr": "sblock_attr",
    "tir.alloc_buffer": "sblock_alloc_buffer",
    "tir.power": "pow",
    "relax.gpu": "cuda",
    "relax.emit_with_sinfo": "emit_with_ty",
    "relax.func_ret_struct_info": "func_ret_ty",
    "relax.Object": "Any",
}
_FLOAT8 = {"e4m3_float8": "float8_e4m3fn", "e5m2_float8": "float8_e5m2"}
_OLD_FLOAT8 = re.compile(r"(e4m3_float8|e5m2_float8)(x\d*)?")
_REMOVED = re.compile(
    r"tirx?\.(allocate_const|realize|prefetch|Prefetch|ProducerLoad|SizeVar|float8(x\d+)?"
    r"|tvm_check_return|preflattened_buffer|[lL]oad|[sS]tore|logaddexp)"
)
_MOVED = re.compile(
    r"tirx?\.(ptx_(?!legacy)\w+|mma_fill|mma_store|create_barriers|simdgroup_\w+"
    r"|make_filled_simdgroup_matrix)"
)

# These have no counterpart by name: a rule rewrites the statement around them.
STATEMENT_ONLY = frozenset({"tir.allocate", "tir.LetStmt", "tir.ret"})

_RULED = """
    tir.prim_func tir.macro tir.Buffer tir.buffer_decl tir.decl_buffer tir.match_buffer tir.let
    tir.evaluate tir.func_attr tir.call_intrin tir.Call tir.var tir.handle tir.ptr tir.Ptr tir.axis
    tir.buffer_var tir.meta_var tir.env_thread tir.launch_thread tir.iter_var tir.buffer_store
    tir.call_llvm_pure_intrin relax.Tensor relax.Prim relax.nn relax.image relax.dist relax.const
    relax.match_cast relax.layout_transform relax.matmul relax.zeros_like relax.ones_like
    relax.full relax.full_like relax.call_tir relax.call_tir_inplace relax.call_tir_with_grad
    relax.call_dps_packed relax.call_packed relax.call_pure_packed relax.call_inplace_packed
    relax.call_builtin_with_ctx relax.invoke_closure
"""
_STARRED = frozenset({*_RULED.split(), *_RENAMED, *STATEMENT_ONLY})


def new_dtype(text: str) -> str | None:
    match = _OLD_FLOAT8.fullmatch(text)
    return _FLOAT8[match[1]] + (match[2] or "") if match else None


def new_name(member: str) -> str | None:
    """The last part of the member's name in 0.27, if only that changed."""
    if member == "tir":
        return "tirx"
    return _RENAMED.get(member) or (new_dtype(member[4:]) if member.startswith("tir.") else None)


def why_gone(member: str) -> str | None:
    """What to tell the user about a member that nothing replaces."""
    name = member.partition(".")[2]
    if _REMOVED.fullmatch(member):
        return f"`T.{name}` was removed and has no replacement"
    if _MOVED.fullmatch(member):
        return f"`T.{name}` is gone under this name; see `T.ptx`, `T.ptx_legacy` and `T.metal`"
    return None


def comes_with_star(module: str, name: str) -> bool:
    """Whether `from module import *` gave this name, of those that some rule looks for."""
    member = f"{member_of(module)}.{name}"
    if member in _STARRED or new_name(member) or why_gone(member):
        return True
    is_type = member.startswith("tir.") and SCALAR_TYPE.fullmatch(name)
    return bool(is_type) or member_of(f"{module}.{name}") == name
