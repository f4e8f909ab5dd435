"""The kernels that kernels.py times: each as TVMScript, and as the same loops for Numba."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import prange

Array = np.ndarray[Any, Any]
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


@dataclass
class Case:
    """The last of `shapes` is the output. Arrays hold float32, except the indices at `index`."""

    name: str
    shapes: tuple[tuple[int, ...], ...]
    text: str
    loops: Callable[..., None]
    index: int | None

    @property
    def parallel(self) -> bool:
        return "T.parallel" in self.text


CASES: list[Case] = []


def case(
    body: str, index: int | None = None, **shapes: tuple[int, ...]
) -> Callable[[Callable[..., None]], None]:
    """A body that matches its own buffers gets handles, and so has symbolic shapes."""

    def add(loops: Callable[..., None]) -> None:
        params = [
            f"{name}: T.handle"
            if name.islower()
            else f'{name}: T.Buffer({shape}, "{"int32" if place == index else "float32"}")'
            for place, (name, shape) in enumerate(shapes.items())
        ]
        head = f"@T.prim_func(s_tir=True)\ndef main({', '.join(params)}):"
        text = f'{head}\n    T.func_attr({{"tirx.noalias": True}}){body}'
        name = loops.__name__.replace("_", " ")
        CASES.append(Case(name, tuple(shapes.values()), text, loops, index))

    return add


@case(
    """
    n = T.int64()
    A, B, C = T.match_buffer(a, (n,)), T.match_buffer(b, (n,)), T.match_buffer(c, (n,))
    for i in range(n):
        C[i] = A[i] + B[i]
    """,
    a=(50_000,),
    b=(50_000,),
    c=(50_000,),
)
def add(a: Array, b: Array, c: Array) -> None:
    for i in range(len(a)):
        c[i] = a[i] + b[i]


@case(
    """
    for i, j in T.grid(256, 256):
        with T.sblock("relu"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = T.max(X[vi, vj] + B[vj], T.float32(0))
    """,
    X=(256, 256),
    B=(256,),
    Y=(256, 256),
)
def bias_and_relu(x: Array, b: Array, y: Array) -> None:
    for i in range(256):
        for j in range(256):
            y[i, j] = max(x[i, j] + b[j], ZERO)


@case(
    """
    for i, j in T.grid(128, 512):
        x = X[i, j]
        Y[i, j] = 0.5 * x * (1.0 + T.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
    """,
    X=(128, 512),
    Y=(128, 512),
)
def gelu(xs: Array, y: Array) -> None:
    for i in range(128):
        for j in range(512):
            x = xs[i, j]
            inner = np.float32(0.7978846) * (x + np.float32(0.044715) * x * x * x)
            y[i, j] = HALF * x * (ONE + np.tanh(inner))


@case(
    """
    for i, k in T.grid(256, 512):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = T.float32(0)
            S[vi] = S[vi] + X[vi, vk]
    """,
    X=(256, 512),
    S=(256,),
)
def row_sum(x: Array, s: Array) -> None:
    for i in range(256):
        total = ZERO
        for k in range(512):
            total += x[i, k]
        s[i] = total


@case(
    """
    for k, j in T.grid(256, 512):
        with T.sblock("max"):
            vk, vj = T.axis.remap("RS", [k, j])
            with T.init():
                M[vj] = T.min_value("float32")
            M[vj] = T.max(M[vj], X[vk, vj])
    """,
    X=(256, 512),
    M=(512,),
)
def column_max(x: Array, m: Array) -> None:
    m[:] = -np.inf
    for k in range(256):
        for j in range(512):
            m[j] = max(m[j], x[k, j])


@case(
    """
    top = T.sblock_alloc_buffer((128,))
    raised = T.sblock_alloc_buffer((128, 512))
    total = T.sblock_alloc_buffer((128,))
    for i, k in T.grid(128, 512):
        with T.sblock("top"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                top[vi] = T.min_value("float32")
            top[vi] = T.max(top[vi], X[vi, vk])
    for i, j in T.grid(128, 512):
        with T.sblock("raised"):
            vi, vj = T.axis.remap("SS", [i, j])
            raised[vi, vj] = T.exp(X[vi, vj] - top[vi])
    for i, k in T.grid(128, 512):
        with T.sblock("total"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                total[vi] = T.float32(0)
            total[vi] = total[vi] + raised[vi, vk]
    for i, j in T.grid(128, 512):
        with T.sblock("share"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = raised[vi, vj] / total[vi]
    """,
    X=(128, 512),
    Y=(128, 512),
)
def softmax(x: Array, y: Array) -> None:
    raised = np.empty((128, 512), np.float32)
    for i in range(128):
        top, total = x[i, 0], ZERO
        for k in range(512):
            top = max(top, x[i, k])
        for j in range(512):
            raised[i, j] = np.exp(x[i, j] - top)
        for k in range(512):
            total += raised[i, k]
        for j in range(512):
            y[i, j] = raised[i, j] / total


@case(
    """
    for i in range(128):
        total = T.float32(0)
        squares = T.float32(0)
        for k in range(768):
            total = total + X[i, k]
            squares = squares + X[i, k] * X[i, k]
        mean = total / 768.0
        scale = T.rsqrt(squares / 768.0 - mean * mean + 1e-5)
        for j in range(768):
            Y[i, j] = (X[i, j] - mean) * scale * G[j] + B[j]
    """,
    X=(128, 768),
    G=(768,),
    B=(768,),
    Y=(128, 768),
)
def layer_norm(x: Array, g: Array, b: Array, y: Array) -> None:
    for i in range(128):
        total, squares = ZERO, ZERO
        for k in range(768):
            total += x[i, k]
            squares += x[i, k] * x[i, k]
        mean = total / np.float32(768)
        scale = ONE / np.sqrt(squares / np.float32(768) - mean * mean + np.float32(1e-5))
        for j in range(768):
            y[i, j] = (x[i, j] - mean) * scale * g[j] + b[j]


@case(
    """
    for i, j, k in T.grid(128, 128, 128):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
    """,
    A=(128, 128),
    B=(128, 128),
    C=(128, 128),
)
def naive_matmul(a: Array, b: Array, c: Array) -> None:
    for i in range(128):
        for j in range(128):
            total = ZERO
            for k in range(128):
                total += a[i, k] * b[k, j]
            c[i, j] = total


@case(
    """
    padded = T.sblock_alloc_buffer((16, 34, 34))
    for c, y, x in T.grid(16, 34, 34):
        with T.sblock("pad"):
            vc, vy, vx = T.axis.remap("SSS", [c, y, x])
            padded[vc, vy, vx] = T.if_then_else(
                1 <= vy and vy < 33 and 1 <= vx and vx < 33, X[vc, vy - 1, vx - 1], T.float32(0)
            )
    for f, y, x, c, dy, dx in T.grid(16, 32, 32, 16, 3, 3):
        with T.sblock("conv"):
            vf, vy, vx, vc, vdy, vdx = T.axis.remap("SSSRRR", [f, y, x, c, dy, dx])
            with T.init():
                Y[vf, vy, vx] = T.float32(0)
            Y[vf, vy, vx] = Y[vf, vy, vx] + padded[vc, vy + vdy, vx + vdx] * W[vf, vc, vdy, vdx]
    """,
    X=(16, 32, 32),
    W=(16, 16, 3, 3),
    Y=(16, 32, 32),
)
def convolution(image: Array, w: Array, out: Array) -> None:
    padded = np.zeros((16, 34, 34), np.float32)
    padded[:, 1:33, 1:33] = image
    for f in range(16):
        for y in range(32):
            for x in range(32):
                total = ZERO
                for c in range(16):
                    for dy in range(3):
                        for dx in range(3):
                            total += padded[c, y + dy, x + dx] * w[f, c, dy, dx]
                out[f, y, x] = total


@case(
    """
    n, m = T.int64(), T.int64()
    A, B = T.match_buffer(a, (n, m)), T.match_buffer(b, (n, m))
    for i in range(1, n - 1):
        for j in range(1, m - 1):
            B[i, j] = (A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1]) * 0.25
    """,
    a=(250, 300),
    b=(250, 300),
)
def stencil(a: Array, b: Array) -> None:
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            b[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) * np.float32(0.25)


@case(
    """
    for i, j in T.grid(200, 300):
        B[j, i] = A[i, j]
    """,
    A=(200, 300),
    B=(300, 200),
)
def transpose(a: Array, b: Array) -> None:
    for i in range(200):
        for j in range(300):
            b[j, i] = a[i, j]


@case(
    """
    for i, j in T.grid(1024, 64):
        Y[i, j] = Table[Rows[i], j]
    """,
    index=1,
    Table=(2000, 64),
    Rows=(1024,),
    Y=(1024, 64),
)
def gather_rows(table: Array, rows: Array, y: Array) -> None:
    for i in range(1024):
        for j in range(64):
            y[i, j] = table[rows[i], j]


@case(
    """
    for i in range(50000):
        Y[i] = X[Places[i]]
    """,
    index=1,
    X=(50_000,),
    Places=(50_000,),
    Y=(50_000,),
)
def gather_elements(x: Array, places: Array, y: Array) -> None:
    for i in range(50_000):
        y[i] = x[places[i]]


@case(
    """
    for io in T.parallel(96):
        for jo in range(6):
            tile = T.alloc_buffer((4, 64), "float32", scope="local")
            for i in T.unroll(4):
                for j in T.vectorized(64):
                    tile[i, j] = T.float32(0)
            for k in range(384):
                for i in T.unroll(4):
                    for j in T.vectorized(64):
                        tile[i, j] = tile[i, j] + A[io * 4 + i, k] * B[k, jo * 64 + j]
            for i in T.unroll(4):
                for j in T.vectorized(64):
                    C[io * 4 + i, jo * 64 + j] = tile[i, j]
    """,
    A=(384, 384),
    B=(384, 384),
    C=(384, 384),
)
def scheduled_matmul(a: Array, b: Array, c: Array) -> None:
    for io in prange(96):
        tile = np.empty((4, 64), np.float32)
        for jo in range(6):
            tile[:] = 0
            for k in range(384):
                row = b[k, jo * 64 : jo * 64 + 64]
                for i in range(4):
                    factor = a[io * 4 + i, k]
                    for j in range(64):
                        tile[i, j] += factor * row[j]
            c[io * 4 : io * 4 + 4, jo * 64 : jo * 64 + 64] = tile


@case(
    """
    Patches = T.sblock_alloc_buffer((128, 128, 144))
    for y in T.parallel(128):
        for x in range(128):
            for p in range(144):
                with T.sblock("patches"):
                    vy, vx, vp = T.axis.remap("SSS", [y, x, p])
                    Patches[vy, vx, vp] = X[vy + vp // 48, vx + vp // 16 % 3, vp % 16]
            for p in range(144):
                for f in T.vectorized(16):
                    with T.sblock("product"):
                        vy, vx, vp, vf = T.axis.remap("SSRS", [y, x, p, f])
                        with T.init():
                            Y[vy, vx, vf] = T.float32(0)
                        Y[vy, vx, vf] = Y[vy, vx, vf] + Patches[vy, vx, vp] * W[vp, vf]
    """,
    X=(130, 130, 16),
    W=(144, 16),
    Y=(128, 128, 16),
)
def scheduled_im2col(x: Array, w: Array, y: Array) -> None:
    for row in prange(128):
        patch = np.empty(144, np.float32)
        for column in range(128):
            for p in range(144):
                patch[p] = x[row + p // 48, column + p // 16 % 3, p % 16]
            y[row, column] = 0
            for p in range(144):
                for f in range(16):
                    y[row, column, f] += patch[p] * w[p, f]
