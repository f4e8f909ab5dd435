"""The GPU kernels that TVM schedules or ships: right, clean, and their mutants reported.

The tests take the quick ones. Run this file to count the mutants of all, or of those that you name.
"""

import sys
from collections import Counter
from functools import cache

import numpy as np
import pytest

from irloom.ir import rewrite, walk
from irloom.ir.tirx import nodes
from irloom.runtime import build, from_tvm
from irloom.script import DiagnosticError

tvm = pytest.importorskip("tvm")
pytest.importorskip("llvmlite")

from tvm import te, topi  # noqa: E402
from tvm.relax.backend import gpu_generic  # noqa: E402
from tvm.relax.frontend.nn.llm import _decode_kernels, _prefill_kernels  # noqa: E402
from tvm.s_tir import dlight  # noqa: E402

TARGET = tvm.target.Target("nvidia/nvidia-a100")
HEADS = 2, 4, 16, "float32", False, {}
OPERATORS = {
    "matmul": (topi.nn.matmul, [(40, 48), (48, 70)]),
    "wmma": (lambda a, b: topi.nn.matmul(a, b, transpose_b=True), [(128, 128), (128, 128)]),
    "gemv": (lambda a, b: topi.nn.matmul(a, b, transpose_b=True), [(1, 256), (48, 256)]),
    "gemv_by_columns": (topi.nn.matmul, [(1, 256), (256, 48)]),
    "softmax": (topi.nn.softmax, [(3, 300)]),
    "rms_norm": (lambda x, w: topi.nn.rms_norm(x, w, [2]), [(1, 3, 256), (256,)]),
    "transpose": (topi.transpose, [(40, 70)]),
    "row_sum": (lambda x: topi.sum(x, 1), [(3, 300)]),
    "column_sum": (lambda x: topi.sum(x, 0), [(300, 24)]),
}


def random(*shape, dtype="float32"):
    return np.random.default_rng(sum(shape)).random(shape, "float32").astype(dtype)


def integers(*values):
    return np.array(values, "int32")


def scheduled(name):
    compute, shapes = OPERATORS[name]
    dtype, gpu = "float16" if name == "wmma" else "float32", dlight.gpu
    inputs = [te.placeholder(shape, dtype, f"X{k}") for k, shape in enumerate(shapes)]
    output = compute(*inputs)
    plain = tvm.IRModule({"main": te.create_prim_func([*inputs, output])})
    rules = gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction()
    with TARGET:
        module = dlight.ApplyDefaultSchedule(*[gpu.Transpose()] * (name == "transpose"), *rules)(
            plain
        )
    given = [random(*shape, dtype=dtype) for shape in shapes]
    if name == "wmma":  # Small integers, whose sums float16 holds exactly in any order.
        given = [np.floor(3 * array) for array in given]
    args = [*given, np.zeros([int(extent) for extent in output.shape], dtype)]
    return module["main"], args, run(from_tvm(plain["main"]), args)


def cumsum():
    x = random(2, 700)
    kernel = gpu_generic.gpu_2d_continuous_cumsum(in_dtype="float32")
    return kernel, [x, np.zeros_like(x)], [x, x.cumsum(1)]


def sampling():
    weights, draws = random(2, 900), np.array([[0.1], [0.7], [0.95]], "float32")
    chances, rows = weights / weights.sum(1, keepdims=True), np.array([[1], [0], [1]])
    picked = (chances[rows[:, 0]].cumsum(1) < draws).sum(1, keepdims=True)
    args = [chances, draws, rows]
    return gpu_generic.gpu_multinomial_from_uniform(), [*args, 0 * picked], [*args, picked]


def attention_arguments(queries, starts, options):
    """Two sequences, of 149 and 7 keys, in pages of 16."""
    pages = [random(11, 2, 2, 16, 16), integers(0, 10, 11), integers(*range(10, -1, -1))]
    lengths = [integers(5, 7), integers(0, 0), integers(*range(queries))]
    outputs = [np.zeros((queries, 4, 16), "float32"), np.zeros((queries, 4), "float32")]
    return [random(queries, 4, 16), *starts, *pages, *lengths, *outputs, *options, 1.0, 1e4, 0.25]


def decode():
    args, on_cpu = attention_arguments(2, [], [1]), _decode_kernels._attention_decode_cpu(*HEADS)
    return _decode_kernels._attention_decode(*HEADS, TARGET), args, run(from_tvm(on_cpu), args)


def prefill():
    """NumPy is the reference, since TVM's kernel for the CPU reads past the end of `scale_O`."""
    args = attention_arguments(15, [integers(0, 11, 15)], [1, 0])
    queries, _, pages, _, order = args[:5]
    output, log_sum = np.zeros_like(args[8]), np.zeros_like(args[9])
    for rows, used, length in [(range(11), order[:10], 149), (range(11, 15), order[10:], 7)]:
        keys, values = pages[used].transpose(1, 2, 0, 3, 4).reshape(2, 2, -1, 16).repeat(2, 1)
        for row in rows:
            seen = length - (rows[-1] - row)
            weights = np.exp(0.25 * np.einsum("hd,hkd->hk", queries[row], keys[:, :seen]))
            output[row] = np.einsum("hk,hkd->hd", weights, values[:, :seen])
            output[row] /= weights.sum(1, keepdims=True)
            log_sum[row] = np.log2(weights.sum(1))
    expected = [*args[:8], output, log_sum, *args[10:]]
    return _prefill_kernels._attention_prefill(*HEADS, TARGET), args, expected


SHIPPED = {case.__name__: case for case in (cumsum, sampling, decode, prefill)}
# TVM takes a minute to load what "wmma" needs.
NAMES = [name for name in (*OPERATORS, *SHIPPED) if name != "wmma"]


@cache
def case(name):
    """TVM's function, its arguments, and what they hold afterwards."""
    return SHIPPED[name]() if name in SHIPPED else scheduled(name)


def run(kernel, args, **options):
    args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    build(kernel, **options)(*args)
    return args


def check(kernel, name, **options):
    _, args, expected = case(name)
    for found, wanted in zip(run(kernel, args, **options), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=2e-4, atol=1e-6)


@pytest.mark.parametrize("sanitize", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_matches_its_original(name, sanitize):
    kernel = from_tvm(case(name)[0])
    assert "threadIdx.x" in kernel.script()
    check(kernel, name, sanitize=sanitize)


@pytest.mark.parametrize("name", ["gemv", "softmax", "transpose"])
def test_the_python_back_end_agrees(name):
    check(from_tvm(case(name)[0]), name, backend="python", sanitize=True)


@cache
def with_stated_barriers(name):
    """As TVM's passes leave it. It is no longer `s_tir`, so it has only the barriers in it."""
    names = """
        CanonicalizeLoop LowerCrossThreadReduction LowerInitBlock
        PlanAndUpdateBufferAllocationLocation ConvertBlocksToOpaque LiftThreadBinding
        CompactBufferAllocation UnifyThreadBinding LowerMatchBuffer StmtSimplify LowerOpaqueBlock
        FlattenBuffer VectorizeLoop InjectVirtualThread StorageRewrite StmtSimplify RemoveNoOp
    """
    passes = vars(tvm.tirx.transform) | vars(tvm.s_tir.transform)
    steps = [passes[name]() for name in names.split()]
    steps += map(passes["ThreadSync"], ("shared", "shared.dyn"))
    module = tvm.IRModule({"main": case(name)[0]})
    with TARGET:
        for step in steps:
            module = step(module)
    return from_tvm(module["main"]).without_attr("s_tir")


def replaced(kernel, old, new):
    return rewrite(kernel, lambda node: new if node is old else None)


def without_a_barrier(name):
    kernel = with_stated_barriers(name)
    for node in walk(kernel):
        if type(node) is nodes.Evaluate and "tvm_storage_sync" in str(node.value):
            yield replaced(kernel, node, nodes.Evaluate(0))


def without_an_init(name):
    kernel = from_tvm(case(name)[0])
    for node in walk(kernel):
        if type(node) is nodes.SBlock and node.init is not None:
            yield replaced(kernel, node, node.replace(init=None))
        elif type(node) is nodes.SBlock and node.name_hint.endswith(("_init", "_init_o")):
            yield replaced(kernel, node, node.replace(body=nodes.Evaluate(0)))


def with_a_narrowed_region(name):
    """The first region of each kind in each block loses its first index on the last axis."""
    kernel = from_tvm(case(name)[0])
    for node in walk(kernel):
        for kind in ("reads", "writes") * (type(node) is nodes.SBlock):
            for first in [region for region in getattr(node, kind) if region.region][:1]:
                *rest, last = first.region
                last = last.replace(min=last.min + 1, extent=last.extent - 1)
                regions = [
                    r.replace(region=(*rest, last)) if r is first else r
                    for r in getattr(node, kind)
                ]
                yield replaced(kernel, node, node.replace(**{kind: tuple(regions)}))


def verdict(kernel, name, **options):
    try:
        check(kernel, name, sanitize=True, **options)
    except DiagnosticError as problem:
        return problem.diagnostics[0].code
    except AssertionError:
        return "only a wrong result"
    return None


MUTATIONS = {
    without_a_barrier: {"data-race"},
    without_an_init: {"uninitialized-read"},
    with_a_narrowed_region: {"undeclared-access"},
}


@pytest.mark.parametrize("mutation", MUTATIONS)
@pytest.mark.parametrize("name", ["matmul", "softmax"])
def test_each_mutant_is_reported(name, mutation):
    assert verdict(with_stated_barriers(name), name) is None
    assert {verdict(mutant, name) for mutant in mutation(name)} == MUTATIONS[mutation]


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        # A scan that counts on a warp's lockstep races even with all of TVM's barriers.
        is_clean = verdict(with_stated_barriers(name), name) is None
        for mutation in list(MUTATIONS)[0 if is_clean else 1 :]:
            verdicts = [verdict(mutant, name) for mutant in mutation(name)]
            missed = [k for k, found in enumerate(verdicts) if found is None]
            print(name, mutation.__name__, dict(Counter(verdicts)), *missed, flush=True)
