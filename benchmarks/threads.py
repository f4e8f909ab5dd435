"""A matrix product in tiles of shared memory: irloom beside Numba's CUDA simulator, and sanitized.

The simulator runs a Python thread for each GPU thread, so it gets a small product. The sanitizer is
also timed on a large one, where the plain run has every core and the sanitized run has one.
"""

import os
from functools import partial

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

import numpy as np
from numba import cuda, float32
from timing import best_times, print_table

from irloom.runtime import build
from irloom.runtime.llvm.pool import thread_count
from irloom.script import tirx as T

TILE = 16
SMALL, LARGE = 32, 512


@T.prim_func
def matmul(A: T.Buffer(("n", "n")), B: T.Buffer(("n", "n")), C: T.Buffer(("n", "n"))):
    n = T.int32()
    T.device_entry()
    bx, by = T.cta_id([n // TILE, n // TILE])
    x, y = T.thread_id([TILE, TILE])
    left = T.alloc_shared((TILE, TILE), "float32")
    right = T.alloc_shared((TILE, TILE), "float32")
    total: T.float32 = 0.0
    for step in range(n // TILE):
        left[y, x] = A[by * TILE + y, step * TILE + x]
        right[y, x] = B[step * TILE + y, bx * TILE + x]
        T.cuda.cta_sync()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        T.cuda.cta_sync()
    C[by * TILE + y, bx * TILE + x] = total


@cuda.jit
def simulated(A, B, C):  # type: ignore[no-untyped-def]
    bx, by, x, y = cuda.blockIdx.x, cuda.blockIdx.y, cuda.threadIdx.x, cuda.threadIdx.y
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    total = float32(0)
    for step in range(len(A) // TILE):
        left[y, x] = A[by * TILE + y, step * TILE + x]
        right[y, x] = B[step * TILE + y, bx * TILE + x]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    C[by * TILE + y, bx * TILE + x] = total


def times(size: int) -> dict[str, float]:
    a, b = np.random.default_rng(0).random((2, size, size), "float32")
    kernels = {"plain": build(matmul, "llvm"), "sanitized": build(matmul, "llvm", sanitize=True)}
    if size == SMALL:
        kernels["simulator"] = simulated[(size // TILE,) * 2, (TILE, TILE)]
    calls = {}
    for name, kernel in kernels.items():
        calls[name] = partial(kernel, a, b, c := np.zeros_like(a))
        calls[name]()
        np.testing.assert_allclose(c, a @ b, rtol=1e-4)
    return best_times(calls, rounds=3)


def main() -> None:
    small, large = times(SMALL), times(LARGE)
    sooner = f"{small['simulator'] / small['plain']:,.0f}"
    print(f"The pool has {thread_count()} threads.\n")
    print_table(
        ["Measure", "Result"],
        [
            [f"Times as fast as Numba's simulator, n = {SMALL}", sooner],
            [f"Sanitized ÷ plain, n = {SMALL}", small["sanitized"] / small["plain"]],
            [f"Sanitized ÷ plain, n = {LARGE}", large["sanitized"] / large["plain"]],
            [f"Plain run, n = {LARGE} (ms)", large["plain"] * 1e3],
        ],
    )


if __name__ == "__main__":
    main()
