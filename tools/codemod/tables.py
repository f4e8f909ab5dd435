"""The table of old spellings, read by the codemod's names for members, such as "tir.block"."""

from __future__ import annotations

from ...script import old_spellings
from .facts import member_of
from .kinds import SCALAR_TYPE

_LANGUAGES = {"tir": "T", "relax": "R"}
STATEMENT_ONLY = frozenset(f"tir.{written[2:]}" for written in old_spellings.STATEMENTS)
_RULED = """
    tir.prim_func tir.macro tir.Buffer tir.decl_buffer tir.match_buffer tir.let
    tir.evaluate tir.func_attr tir.call_intrin tir.Call tir.var tir.handle tir.ptr tir.Ptr tir.axis
    tir.buffer_var tir.meta_var tir.env_thread tir.launch_thread tir.iter_var tir.buffer_store
    tir.call_llvm_pure_intrin relax.Tensor relax.Prim relax.nn relax.image relax.dist relax.const
    relax.match_cast relax.layout_transform relax.matmul relax.zeros_like relax.ones_like
    relax.full relax.full_like relax.call_tir relax.call_tir_inplace relax.call_tir_with_grad
    relax.call_dps_packed relax.call_packed relax.call_pure_packed relax.call_inplace_packed
    relax.call_builtin_with_ctx relax.invoke_closure
"""
_STARRED = frozenset({*_RULED.split(), *STATEMENT_ONLY})


def new_name(member: str) -> str | None:
    """The last part of the member's name in 0.27, if only that changed."""
    if member == "tir":
        return "tirx"
    module, _, name = member.partition(".")
    return old_spellings.new_name(f"{_LANGUAGES.get(module)}.{name}")


def why_gone(member: str) -> str | None:
    """What to tell the user about a member that nothing replaces."""
    module, _, name = member.partition(".")
    advice = old_spellings.why_removed(f"T.{name}") if module in ("tir", "tirx") else None
    return advice and f"`T.{name}` is not in TVM 0.27; {advice}"


def comes_with_star(module: str, name: str) -> bool:
    """Whether `from module import *` gave this name, of those that some rule looks for."""
    member = f"{member_of(module)}.{name}"
    if member in _STARRED or new_name(member) or why_gone(member):
        return True
    is_type = member.startswith("tir.") and SCALAR_TYPE.fullmatch(name)
    return bool(is_type) or member_of(f"{module}.{name}") == name
