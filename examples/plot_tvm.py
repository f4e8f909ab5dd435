"""
Define, schedule, compile and run with TVM
==========================================

One import makes irloom the parser of a TVM program. The decorators give TVM's own objects, so
everything after them is plain TVM.
"""

import numpy as np
import tvm

from irloom.script.tvm import ir as I  # In place of: from tvm.script import ...
from irloom.script.tvm import relax as R
from irloom.script.tvm import tirx as T

N = 64
bias = tvm.relax.const(np.linspace(-1, 1, N, dtype="float32"))

# %%
# A definition can use TVM's values, such as this constant, and call TVM's functions.


@I.ir_module
class Layer:
    @T.prim_func(s_tir=True, private=True)
    def matmul(A: T.Buffer((N, N)), B: T.Buffer((N, N)), C: T.Buffer((N, N))):
        for i, j, k in T.grid(N, N, N):
            with T.sblock("product"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    C[vi, vj] = 0.0
                C[vi, vj] += A[vi, vk] * B[vk, vj]

    @R.function
    def main(x: R.Tensor((N, N), "float32"), w: R.Tensor((N, N), "float32")):
        y = R.call_tir(Layer.matmul, (x, w), R.Tensor((N, N), "float32"))
        return tvm.relax.op.nn.relu(y + bias)


print(type(Layer))

# %%
# Schedule the kernel.

schedule = tvm.s_tir.Schedule(Layer)
block = schedule.get_sblock("product", func_name="matmul")
i, j, k = schedule.get_loops(block)
tile, lane = schedule.split(j, [None, 8])
schedule.reorder(i, tile, k, lane)
schedule.vectorize(lane)
schedule.decompose_reduction(block, k)
print(schedule.mod["matmul"].script())

# %%
# Compile the module, and run it.

machine = tvm.relax.VirtualMachine(tvm.compile(schedule.mod, "llvm"), tvm.cpu())
x, w = np.random.default_rng(0).standard_normal((2, N, N), dtype="float32")
y = machine["main"](tvm.runtime.tensor(x), tvm.runtime.tensor(w))
np.testing.assert_allclose(y.numpy(), np.maximum(x @ w + bias.value.numpy(), 0), atol=1e-4)
print("TVM's result agrees with NumPy")

# %%
# Every mistake is reported at once, and TVM's own class of error catches them.

try:

    @T.prim_func
    def broken(A: T.Buffer((4, 4))):
        for i in range(4):
            A[i] = 0.0
            A[i, i] = T.sqr(A[i, i])

except tvm.error.DiagnosticError as error:
    print(error)
