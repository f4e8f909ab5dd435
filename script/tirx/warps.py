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
    storage_scope: object, is_load: object = False, num_blocks: object = -1, *, dtype: object = None
) -> Expr:
    """Wait for all threads that share this kind of memory."""
    return ops.STORAGE_SYNC(storage_scope, is_load, num_blocks)


def tvm_global_barrier_kinit(*, dtype: object = None) -> Expr:
    """Prepare a barrier across all blocks."""
    return ops.GLOBAL_BARRIER_KINIT()


def tvm_kernel_replace_point(*, dtype: object = None) -> Expr:
    """Mark where a later pass puts a kernel."""
    return ops.KERNEL_REPLACE_POINT()


def tvm_thread_allreduce(*freduce_args: object, dtype: object = None) -> Expr:
    """Reduce across threads: a count, the values, a condition, the results and the threads."""
    return ops.THREAD_ALLREDUCE(*freduce_args)


def tvm_thread_invariant(cond: object, *, dtype: object = None) -> Expr:
    """`cond`, which is the same in every thread."""
    return ops.THREAD_INVARIANT(cond)


def thread_return(*, dtype: object = None) -> Expr:
    """End this thread."""
    return ops.THREAD_RETURN()


def filter(var: Any, pred: object, *, dtype: object = None) -> Expr:
    """`pred`, as a choice among the threads that `var` counts."""
    return ops.FILTER(var, pred)


def selector(var: Any, pred: object, *, dtype: object = None) -> Expr:
    """The one value of `var` for which `pred` holds."""
    return ops.SELECTOR(var, pred)


def tvm_warp_activemask(*, dtype: object = None) -> Expr:
    """A bit for each active thread of the warp."""
    return ops.WARP_ACTIVEMASK()


def tvm_warp_shuffle(
    mask: object,
    value: object,
    warp_id: object,
    width: object,
    warp_size: object,
    *,
    dtype: object = None,
) -> Expr:
    """`value` as the thread `warp_id` has it."""
    return ops.WARP_SHUFFLE(mask, value, warp_id, width, warp_size)


def tvm_warp_shuffle_up(
    mask: object,
    value: object,
    offset: object,
    width: object,
    warp_size: object,
    *,
    dtype: object = None,
) -> Expr:
    """`value` as the thread `offset` lanes earlier has it."""
    return ops.WARP_SHUFFLE_UP(mask, value, offset, width, warp_size)


def tvm_warp_shuffle_down(
    mask: object,
    value: object,
    offset: object,
    width: object,
    warp_size: object,
    *,
    dtype: object = None,
) -> Expr:
    """`value` as the thread `offset` lanes later has it."""
    return ops.WARP_SHUFFLE_DOWN(mask, value, offset, width, warp_size)


def tvm_warp_shuffle_xor(
    mask: object,
    value: object,
    lane_mask: object,
    width: object,
    warp_size: object,
    *,
    dtype: object = None,
) -> Expr:
    """`value` as the thread in lane `lane ^ lane_mask` has it."""
    return ops.WARP_SHUFFLE_XOR(mask, value, lane_mask, width, warp_size)


def tvm_fill_fragment(
    fragment: object,
    m: object,
    n: object,
    k: object,
    index: object,
    value: object,
    *,
    dtype: object = None,
) -> Expr:
    """Set every element of a matrix fragment."""
    return ops.FILL_FRAGMENT(fragment, m, n, k, index, value)


def tvm_load_matrix_sync(
    fragment: object,
    m: object,
    n: object,
    k: object,
    index: object,
    buffer_ptr: object,
    stride: object,
    layout: object,
    *,
    dtype: object = None,
) -> Expr:
    """Load a matrix fragment from memory."""
    return ops.LOAD_MATRIX_SYNC(fragment, m, n, k, index, buffer_ptr, stride, layout)


def tvm_store_matrix_sync(
    fragment: object,
    m: object,
    n: object,
    k: object,
    index: object,
    buffer_ptr: object,
    stride: object,
    layout: object,
    *,
    dtype: object = None,
) -> Expr:
    """Store a matrix fragment to memory."""
    return ops.STORE_MATRIX_SYNC(fragment, m, n, k, index, buffer_ptr, stride, layout)


def tvm_mma_sync(
    fragment_d: object,
    index_d: object,
    fragment_a: object,
    index_a: object,
    fragment_b: object,
    index_b: object,
    fragment_c: object,
    index_c: object,
    *,
    dtype: object = None,
) -> Expr:
    """`d = a @ b + c` on fragments."""
    return ops.MMA_SYNC(
        fragment_d, index_d, fragment_a, index_a, fragment_b, index_b, fragment_c, index_c
    )


def tvm_bmma_sync(
    fragment_d: object,
    index_d: object,
    fragment_a: object,
    index_a: object,
    fragment_b: object,
    index_b: object,
    fragment_c: object,
    index_c: object,
    *,
    dtype: object = None,
) -> Expr:
    """`d = a @ b + c` on fragments of single bits."""
    return ops.BMMA_SYNC(
        fragment_d, index_d, fragment_a, index_a, fragment_b, index_b, fragment_c, index_c
    )


def cooperative_tensor_fill(
    d: object, index: object, value: object, rows: object, cols: object, *, dtype: object = None
) -> Expr:
    """Set every element of a cooperative tensor."""
    return ops.COOPERATIVE_FILL(d, index, value, rows, cols)


def cooperative_tensor_load(
    d: object,
    index: object,
    ptr: object,
    stride: object,
    rows: object,
    cols: object,
    transpose_matrix: object = False,
    mma_M: object = 0,
    mma_N: object = 0,
    mma_K: object = 0,
    operand_role: object = 0,
    *,
    dtype: object = None,
) -> Expr:
    """Load a cooperative tensor from memory."""
    return ops.COOPERATIVE_LOAD(
        d, index, ptr, stride, rows, cols, transpose_matrix, mma_M, mma_N, mma_K, operand_role
    )


def cooperative_tensor_store(
    d: object,
    index: object,
    ptr: object,
    stride: object,
    rows: object,
    cols: object,
    transpose_matrix: object = False,
    mma_M: object = 0,
    mma_N: object = 0,
    mma_K: object = 0,
    operand_role: object = 0,
    *,
    dtype: object = None,
) -> Expr:
    """Store a cooperative tensor to memory."""
    return ops.COOPERATIVE_STORE(
        d, index, ptr, stride, rows, cols, transpose_matrix, mma_M, mma_N, mma_K, operand_role
    )


def cooperative_tensor_multiply_accumulate(
    d: object,
    index_d: object,
    a: object,
    index_a: object,
    b: object,
    index_b: object,
    c: object,
    index_c: object,
    M: object,
    N: object,
    K: object,
    transpose_a: object = False,
    transpose_b: object = False,
    *,
    dtype: object = None,
) -> Expr:
    """`d = a @ b + c` on cooperative tensors."""
    return ops.COOPERATIVE_MULTIPLY_ACCUMULATE(
        d, index_d, a, index_a, b, index_b, c, index_c, M, N, K, transpose_a, transpose_b
    )
