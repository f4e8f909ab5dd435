"""
A tile language
===============

``tiles.py``, beside this file, is a Triton-like language in 200 lines. Its kernels are templates
in SSA form, which lower to tirx and so run on both back ends.
"""

import numpy as np
from tiles import tl


@tl.jit
def normalized(x):
    return x / tl.sum(x)


@tl.jit
def softmax(source, target, columns, BLOCK: tl.constexpr = 16):
    offsets = tl.program_id(0) * columns + tl.arange(BLOCK)
    inside = tl.arange(BLOCK) < columns
    x = tl.load(source + offsets, mask=inside, other=float("-inf"))
    tl.store(target + offsets, normalized(tl.exp(x - tl.max(x))), mask=inside)


random = np.random.default_rng(0)
x = random.normal(size=(5, 11)).astype("float32")
y = np.zeros_like(x)
softmax[(5,)](x, y, 11)
np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)

# %%
# The accumulator and the two tiles of pointers are carried through the loop.


@tl.jit
def matmul(a, b, c, M, N, K, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(TILE)
    columns = tl.program_id(1) * TILE + tl.arange(TILE)
    steps = tl.arange(TILE)
    left = a + rows[:, None] * K + steps[None, :]
    right = b + steps[:, None] * N + columns[None, :]
    total = tl.zeros((TILE, TILE), "float32")
    for k in range(0, K, TILE):
        x = tl.load(left, mask=(rows[:, None] < M) & (steps[None, :] < K - k))
        y = tl.load(right, mask=(steps[:, None] < K - k) & (columns[None, :] < N))
        total += tl.dot(x, y)
        left += TILE
        right += TILE * N
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], total, mask=inside)


a, b = (random.normal(size=shape).astype("float32") for shape in ((10, 13), (13, 7)))
c = np.zeros((10, 7), "float32")
matmul[3, 2](a, b, c, 10, 7, 13, TILE=4)
np.testing.assert_allclose(c, a @ b, atol=1e-5)

# %%
# A load that lacks its mask fails at its own line.


@tl.jit
def copy(source, target):
    tl.store(target + tl.arange(8), tl.load(source + tl.arange(8)))


try:
    copy[(1,)](np.ones(5), np.ones(8))
except IndexError as error:
    print(error.span.line, error.span.text)
