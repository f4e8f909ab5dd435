"""
A graph that calls a kernel
===========================

One module holds a Relax function and the tirx kernel that it calls. It runs on NumPy arrays, for
any batch size.
"""

import numpy as np

import irloom
from irloom.runtime import build
from irloom.script import ir as I
from irloom.script import relax as R
from irloom.script import tirx as T

WIDTH, CLASSES = 16, 4
batch = irloom.dims()

# %%
# ``R.call_tir`` allocates the kernel's output. Relax infers the type of every other value, as the
# print shows.


@I.ir_module
class Classifier:
    @T.prim_func(private=True)
    def rms_norm(X: T.Buffer((batch, WIDTH)), Y: T.Buffer((batch, WIDTH))):
        for i in range(batch):
            squares = 0.0
            for j in range(WIDTH):
                squares += X[i, j] * X[i, j]
            for j in range(WIDTH):
                Y[i, j] = X[i, j] / T.sqrt(squares / WIDTH + 1e-6)

    @R.function
    def main(x: R.Tensor((batch, WIDTH), "float32"), w: R.Tensor((WIDTH, CLASSES), "float32")):
        with R.dataflow():
            normal = R.call_tir(Classifier.rms_norm, (x,), R.Tensor((batch, WIDTH), "float32"))
            shares = R.nn.softmax(R.matmul(normal, w))
            R.output(shares)
        return shares


print(Classifier.script())

# %%
# One build serves every batch size.

classify = build(Classifier)
random = np.random.default_rng(0)
w = random.standard_normal((WIDTH, CLASSES), dtype="float32")

for size in (1, 5, 300):
    x = random.standard_normal((size, WIDTH), dtype="float32")
    powers = np.exp(x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) @ w)
    expected = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(classify(x, w), expected, atol=1e-5)
    print(f"a batch of {size} agrees with NumPy")

# %%
# An argument of the wrong shape is reported at its parameter.

try:
    classify(x, w.T)
except ValueError as error:
    print(error)
