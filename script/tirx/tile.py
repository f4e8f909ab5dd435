"""Tile primitives, which work on whole regions: `from irloom.script.tirx import tile as Tx`.

`Tx.copy` is done by one thread, and `Tx.cta.copy` by all those of a block. After its operands each
takes `workspace`, a dict of buffers, `dispatch`, the name of an implementation, and options for it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...parser import missing_name
from .tile_calls import Scope

__all__ = [
    "add", "binary_chain", "binary_reduce", "cast", "cluster", "copy", "copy_async", "cta", "exp",
    "exp2", "fdiv", "fill", "fma", "gemm", "gemm_async", "log2", "max", "maximum", "memset", "min",
    "minimum", "mul", "permute_layout", "reciprocal", "reduce_negate", "select", "silu", "sqrt",
    "sub", "sum", "thread", "unary_reduce", "warp", "warpgroup", "wg", "zero",
]  # fmt: skip

cluster, cta, warp, thread = Scope("cluster"), Scope("cta"), Scope("warp"), Scope("thread")
warpgroup = wg = Scope("warpgroup")

copy, copy_async, permute_layout = thread.copy, thread.copy_async, thread.permute_layout
cast, fill, memset, zero = thread.cast, thread.fill, thread.memset, thread.zero
add, sub, mul, fdiv, fma = thread.add, thread.sub, thread.mul, thread.fdiv, thread.fma
maximum, minimum, select = thread.maximum, thread.minimum, thread.select
exp, exp2, log2, sqrt = thread.exp, thread.exp2, thread.log2, thread.sqrt
reciprocal, silu = thread.reciprocal, thread.silu
sum, max, min = thread.sum, thread.max, thread.min
gemm, gemm_async = thread.gemm, thread.gemm_async
binary_chain, binary_reduce = thread.binary_chain, thread.binary_reduce
unary_reduce, reduce_negate = thread.unary_reduce, thread.reduce_negate

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        lacking = ("TensorRegion", "functools", "is_buffer_var")
        raise missing_name("Tx", name, __all__, unsupported=lacking)
