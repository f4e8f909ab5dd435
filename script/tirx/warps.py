"""Intrinsics by which GPU threads work together: barriers, shuffles and matrix fragments."""

from __future__ import annotations

from typing import Any

from ...ir.expr import Expr
from ...ir.tirx import ops

__all__ = [
    "cooperative_tensor_fill", "cooperative_tensor_load", "cooperative_tensor_multiply_accumulate",
    "cooperative_tensor_store", "filter", "selector", "thread_return", "tvm_bmma_sync",
    "tvm_fill_fragment", "tvm_global_barrier_kinit", "tvm_kernel_replace_point",
    "tvm_load_matrix_sync", "tvm_mma_sync", "tvm_storage_sync", "tvm_store_matrix_sync",
    "tvm_thread_allreduce", "tvm_thread_invariant", "tvm_warp_activemask", "tvm_warp_shuffle",
    "tvm_warp_shuffle_down", "tvm_warp_shuffle_up", "tvm_warp_shuffle_xor",
]  # fmt: skip


def tvm_storage_sync(
    storage_scope: Any, is_load: Any = False, num_blocks: Any = -1, *, dtype: object = None
) -> Expr:
    """Wait for all threads that share this kind of memory."""
    return ops.STORAGE_SYNC(storage_scope, is_load, num_blocks)


def tvm_global_barrier_kinit(*, dtype: object = None) -> Expr:
    """Prepare a barrier across all blocks."""
    return ops.GLOBAL_BARRIER_KINIT()


def tvm_kernel_replace_point(*, dtype: object = None) -> Expr:
    """Mark where a later pass puts a kernel."""
    return ops.KERNEL_REPLACE_POINT()


def tvm_thread_allreduce(*freduce_args: Any, dtype: object = None) -> Expr:
    """Reduce across threads: a count, the values, a condition, the results and the threads."""
    return ops.THREAD_ALLREDUCE(*freduce_args)


def tvm_thread_invariant(cond: Any, *, dtype: object = None) -> Expr:
    """`cond`, which is the same in every thread."""
    return ops.THREAD_INVARIANT(cond)


def thread_return(*, dtype: object = None) -> Expr:
    """End this thread."""
    return ops.THREAD_RETURN()


def filter(var: Any, pred: Any, *, dtype: object = None) -> Expr:
    """`pred`, as a choice among the threads that `var` counts."""
    return ops.FILTER(var, pred)


def selector(var: Any, pred: Any, *, dtype: object = None) -> Expr:
    """The one value of `var` for which `pred` holds."""
    return ops.SELECTOR(var, pred)


def tvm_warp_activemask(*, dtype: object = None) -> Expr:
    """A bit for each active thread of the warp."""
    return ops.WARP_ACTIVEMASK()


def tvm_warp_shuffle(
    mask: Any, value: Any, warp_id: Any, width: Any, warp_size: Any, *, dtype: object = None
) -> Expr:
    """`value` as the thread `warp_id` has it."""
    return ops.WARP_SHUFFLE(mask, value, warp_id, width, warp_size)


def tvm_warp_shuffle_up(
    mask: Any, value: Any, offset: Any, width: Any, warp_size: Any, *, dtype: object = None
) -> Expr:
    """`value` as the thread `offset` lanes earlier has it."""
    return ops.WARP_SHUFFLE_UP(mask, value, offset, width, warp_size)


def tvm_warp_shuffle_down(
    mask: Any, value: Any, offset: Any, width: Any, warp_size: Any, *, dtype: object = None
) -> Expr:
    """`value` as the thread `offset` lanes later has it."""
    return ops.WARP_SHUFFLE_DOWN(mask, value, offset, width, warp_size)


def tvm_warp_shuffle_xor(
    mask: Any, value: Any, lane_mask: Any, width: Any, warp_size: Any, *, dtype: object = None
) -> Expr:
    """`value` as the thread in lane `lane ^ lane_mask` has it."""
    return ops.WARP_SHUFFLE_XOR(mask, value, lane_mask, width, warp_size)


def tvm_fill_fragment(
    fragment: Any, m: Any, n: Any, k: Any, index: Any, value: Any, *, dtype: object = None
) -> Expr:
    """Set every element of a matrix fragment."""
    return ops.FILL_FRAGMENT(fragment, m, n, k, index, value)


def tvm_load_matrix_sync(
    fragment: Any,
    m: Any,
    n: Any,
    k: Any,
    index: Any,
    buffer_ptr: Any,
    stride: Any,
    layout: Any,
    *,
    dtype: object = None,
) -> Expr:
    """Load a matrix fragment from memory."""
    return ops.LOAD_MATRIX_SYNC(fragment, m, n, k, index, buffer_ptr, stride, layout)


def tvm_store_matrix_sync(
    fragment: Any,
    m: Any,
    n: Any,
    k: Any,
    index: Any,
    buffer_ptr: Any,
    stride: Any,
    layout: Any,
    *,
    dtype: object = None,
) -> Expr:
    """Store a matrix fragment to memory."""
    return ops.STORE_MATRIX_SYNC(fragment, m, n, k, index, buffer_ptr, stride, layout)


def tvm_mma_sync(
    fragment_d: Any,
    index_d: Any,
    fragment_a: Any,
    index_a: Any,
    fragment_b: Any,
    index_b: Any,
    fragment_c: Any,
    index_c: Any,
    *,
    dtype: object = None,
) -> Expr:
    """`d = a @ b + c` on fragments."""
    return ops.MMA_SYNC(
        fragment_d, index_d, fragment_a, index_a, fragment_b, index_b, fragment_c, index_c
    )


def tvm_bmma_sync(
    fragment_d: Any,
    index_d: Any,
    fragment_a: Any,
    index_a: Any,
    fragment_b: Any,
    index_b: Any,
    fragment_c: Any,
    index_c: Any,
    *,
    dtype: object = None,
) -> Expr:
    """`d = a @ b + c` on fragments of single bits."""
    return ops.BMMA_SYNC(
        fragment_d, index_d, fragment_a, index_a, fragment_b, index_b, fragment_c, index_c
    )


def cooperative_tensor_fill(
    d: Any, index: Any, value: Any, rows: Any, cols: Any, *, dtype: object = None
) -> Expr:
    """Set every element of a cooperative tensor."""
    return ops.COOPERATIVE_FILL(d, index, value, rows, cols)


def cooperative_tensor_load(
    d: Any,
    index: Any,
    ptr: Any,
    stride: Any,
    rows: Any,
    cols: Any,
    transpose_matrix: Any = False,
    mma_M: Any = 0,
    mma_N: Any = 0,
    mma_K: Any = 0,
    operand_role: Any = 0,
    *,
    dtype: object = None,
) -> Expr:
    """Load a cooperative tensor from memory."""
    return ops.COOPERATIVE_LOAD(
        d, index, ptr, stride, rows, cols, transpose_matrix, mma_M, mma_N, mma_K, operand_role
    )


def cooperative_tensor_store(
    d: Any,
    index: Any,
    ptr: Any,
    stride: Any,
    rows: Any,
    cols: Any,
    transpose_matrix: Any = False,
    mma_M: Any = 0,
    mma_N: Any = 0,
    mma_K: Any = 0,
    operand_role: Any = 0,
    *,
    dtype: object = None,
) -> Expr:
    """Store a cooperative tensor to memory."""
    return ops.COOPERATIVE_STORE(
        d, index, ptr, stride, rows, cols, transpose_matrix, mma_M, mma_N, mma_K, operand_role
    )


def cooperative_tensor_multiply_accumulate(
    d: Any,
    index_d: Any,
    a: Any,
    index_a: Any,
    b: Any,
    index_b: Any,
    c: Any,
    index_c: Any,
    M: Any,
    N: Any,
    K: Any,
    transpose_a: Any = False,
    transpose_b: Any = False,
    *,
    dtype: object = None,
) -> Expr:
    """`d = a @ b + c` on cooperative tensors."""
    return ops.COOPERATIVE_MULTIPLY_ACCUMULATE(
        d, index_d, a, index_a, b, index_b, c, index_c, M, N, K, transpose_a, transpose_b
    )
