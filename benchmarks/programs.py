"""TVMScript to time, in the five kinds that people parse. TVM makes and prints it."""

import tvm
from tvm import relax, te, topi
from tvm.relax.frontend import nn
from tvm.s_tir import dlight


def _kernel(build, *shapes):
    inputs = [te.placeholder(shape, name=name) for shape, name in zip(shapes, "ABC", strict=False)]
    return tvm.IRModule({"main": te.create_prim_func([*inputs, build(*inputs)])})


def _kernels():
    return [
        _kernel(topi.add, (64, 32), (32,)),
        _kernel(topi.nn.matmul, (64, 128), (128, 32)),
        _kernel(topi.nn.softmax, (16, 256)),
        _kernel(lambda x: topi.sum(x, axis=1), (128, 512)),
        _kernel(lambda x: topi.transpose(x, (2, 0, 1)), (4, 8, 16)),
        _kernel(lambda x, w: topi.nn.conv2d(x, w, 1, 1, 1), (1, 8, 14, 14), (16, 8, 3, 3)),
    ]


def _scheduled(module):
    rules = dlight.gpu.Matmul(), dlight.gpu.Reduction(), dlight.gpu.GeneralReduction()
    with tvm.target.Target("nvidia/nvidia-a100"):
        return dlight.ApplyDefaultSchedule(*rules, dlight.gpu.Fallback())(module)


def _lowered(module):
    passes = tvm.s_tir.transform
    for step in (
        passes.LowerInitBlock(),
        passes.PlanAndUpdateBufferAllocationLocation(),
        passes.ConvertBlocksToOpaque(),
        passes.CompactBufferAllocation(),
        passes.LowerOpaqueBlock(),
        tvm.tirx.transform.FlattenBuffer(),
    ):
        module = step(module)
    return module


class _Network(nn.Module):
    def __init__(self, depth):
        self.linears = nn.ModuleList([nn.Linear(32, 32) for _ in range(depth)])
        self.norms = nn.ModuleList([nn.LayerNorm(32) for _ in range(depth)])

    def forward(self, x):
        for linear, norm in zip(self.linears, self.norms, strict=True):
            x = x + nn.op.silu(linear(norm(x)))
        return nn.op.softmax(x)


def _graph(depth, batch):
    spec = {"forward": {"x": nn.spec.Tensor((batch, 32), "float32")}}
    return _Network(depth).export_tvm(spec)[0]


def by_kind():
    """Texts, under "kernels", "scheduled", "lowered", "graphs" and "mixed"."""
    graphs = [_graph(1, 4), _graph(2, "batch"), _graph(6, 8), _graph(24, "batch")]
    modules = {
        "kernels": _kernels(),
        "scheduled": map(_scheduled, _kernels()),
        "lowered": map(_lowered, _kernels()),
        "graphs": graphs,
        "mixed": map(relax.transform.LegalizeOps(), graphs),
    }
    return {kind: [module.script() for module in group] for kind, group in modules.items()}
