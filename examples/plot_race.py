"""
Finding a missing barrier
=========================

A matrix product for a GPU, in tiles of shared memory. It runs on the CPU, where the sanitizer finds
its bug.
"""

import numpy as np

from irloom.runtime import build
from irloom.script import DiagnosticError
from irloom.script import tirx as T

N, TILE = 64, 16


def make_matmul(mended):
    @T.prim_func
    def matmul(A: T.Buffer((N, N)), B: T.Buffer((N, N)), C: T.Buffer((N, N))):
        T.device_entry()
        bx, by = T.cta_id([N // TILE, N // TILE])
        x, y = T.thread_id([TILE, TILE])
        left = T.alloc_shared((TILE, TILE), "float32")
        right = T.alloc_shared((TILE, TILE), "float32")
        total: T.float32 = 0.0
        for step in range(N // TILE):
            left[y, x] = A[by * TILE + y, step * TILE + x]
            right[y, x] = B[step * TILE + y, bx * TILE + x]
            T.cuda.cta_sync()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            if mended:
                T.cuda.cta_sync()
        C[by * TILE + y, bx * TILE + x] = total

    return matmul


random = np.random.default_rng(0)
a, b = random.random((2, N, N), "float32")
c = np.zeros_like(a)

# %%
# Without the sanitizer, the kernel gives the right answer here, as it may on a GPU for months: it
# only goes wrong if one thread gets a whole step ahead of another.

build(make_matmul(mended=False))(a, b, c)
print("right:", np.allclose(c, a @ b))

# %%
# The sanitizer does not depend on the order in which threads run. It shows that a thread can load
# the next tile while another still reads this one.

try:
    build(make_matmul(mended=False), sanitize=True)(a, b, c)
except DiagnosticError as error:
    print(error)
else:
    raise AssertionError("the race was not found")

# %%
# A second barrier, at the end of each step, mends it.

c[:] = 0
build(make_matmul(mended=True), sanitize=True)(a, b, c)
np.testing.assert_allclose(c, a @ b, rtol=1e-5)
print("clean")
