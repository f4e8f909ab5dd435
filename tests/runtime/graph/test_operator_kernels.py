"""The kernels that stand in for operators compute what the operators' NumPy meanings do."""

import numpy as np
import pytest

from irloom.runtime import build
from irloom.runtime.graph import planning
from irloom.script import parse

pytest.importorskip("llvmlite")
RANDOM = np.random.default_rng(0)


@pytest.fixture
def served(monkeypatch):
    """A list that gets each kernel's recipe when the kernel accepts a call."""
    found, compile_recipe = [], planning.compile_recipe

    def watched(recipe, at):
        kernel = compile_recipe(recipe, at)
        return lambda *arrays: kernel(*arrays) and not found.append(recipe)

    monkeypatch.setattr(planning, "compile_recipe", watched)
    return found


def function(lines, shapes, dtype="float32"):
    """In `shapes`, "n5" is a symbolic extent, which is 5 in the arrays that are also returned."""
    pairs = zip("xyz", shapes, strict=False)
    params = ", ".join(f'{name}: R.Tensor({shape}, "{dtype}")' for name, shape in pairs)
    *bindings, result = lines.split("; ")
    body = "\n    ".join([*bindings, f"return {result}"])
    sizes = [[int(str(extent).lstrip("n")) for extent in shape] for shape in shapes]
    arrays = [RANDOM.uniform(-3, 3, size).astype(dtype) for size in sizes]
    return parse(f"@R.function\ndef main({params}):\n    {body}"), arrays


def assert_agree(source, arrays):
    actual, expected = (build(source, name)(*arrays) for name in ("llvm", "python"))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    tolerance = 2e-5 if expected.dtype == "float32" else 1e-12
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


NHWC = "data_layout='NHWC', kernel_layout='HWIO'"
CASES = [
    ("R.nn.gelu(x * y + z)", [(2, 3, 5, 7), (3, 1, 1), (7,)]),
    ("R.nn.silu(x - y) / 3", [("n4", 1, "n19"), (1, 1, "n19")]),
    ("a = R.nn.gelu_tanh(x); R.maximum(a, -a * y) - R.minimum(x, y)", [(40,), (40,)]),
    ("R.clip(R.round(x * 2), -1, 2.5) + R.nn.leakyrelu(x, 0.3) + R.nn.relu(x)", [(40,)]),
    ("R.rsqrt(R.square(x)) + R.log(R.abs(x)) * R.sigmoid(R.exp(x)) + R.erf(x)", [(40,)]),
    ("R.floor(x) + R.ceil(x) * R.trunc(x) + R.sqrt(x) + R.tanh(x)", [(40,)]),
    ("R.sigmoid(R.permute_dims(x) + R.const(2.0, x.ty.dtype))", [(3, 4)]),
    ("R.sigmoid(x)", [()]),
    ("R.nn.softmax(x)", [(3, 2, "n37")]),
    ("R.nn.softmax(x, 1)", [("n9", 5)]),
    ("R.nn.layer_norm(x, y, z, [1, 2])", [("n3", 4, 9), (4, 9), (4, 9)]),
    ("R.nn.layer_norm(x, y, z, -1, scale=False)", [(5, 16), (16,), (16,)]),
    ("R.nn.rms_norm(x, y)", [(5, "n21"), ("n21",)]),
    ("R.nn.max_pool2d(x, 3, 2, 1)", [(2, 3, 12, 41)]),
    ("R.nn.max_pool2d(x, 2, 2)", [(2, 3, 7, 8)]),
    ("R.nn.max_pool2d(x, (3, 2), 2, (0, 1, 2, 0), (2, 1), True)", [("n2", 3, "n9", "n8")]),
    ("R.nn.max_pool2d(x, 2, 1, 1, layout='NCHW4c')", [(1, 2, 5, 5, 4)]),
    ("R.nn.max_pool3d(x, 2, 3, 1)", [(2, 2, 4, 5, 6)]),
    ("R.nn.avg_pool1d(x, 70, 3, 2)", [(2, 2, 90)]),
    ("R.nn.avg_pool1d(x, 2, 1, 3, count_include_pad=False)", [(2, 2, 4)]),
    ("R.nn.avg_pool2d(x, 3, 2, 1, ceil_mode=True)", [(2, 3, 8, "n10")]),
    ("R.nn.avg_pool2d(x, 3, 1, 1, count_include_pad=False, layout='NHWC')", [(2, 5, 6, 3)]),
    ("R.nn.adaptive_avg_pool2d(x, (1, 2))", [("n2", 3, 7, 6)]),
    ("R.nn.adaptive_avg_pool2d(x, 1)", [(2, 19, 7, 7)]),
    ("R.nn.conv2d(x, y, 1, 1, groups=4)", [("n2", 4, 7, 9), (4, 1, 3, 3)]),
    ("R.nn.conv2d(x, y, (2, 3), (2, 0, 1, 3), (1, 2), 3)", [(2, 3, "n9", 11), (6, 1, 3, 2)]),
    (f"R.nn.conv2d(x, y, 2, 1, groups=5, {NHWC})", [(2, 6, 7, 5), (3, 3, 1, 5)]),
    ("R.nn.conv1d(x, y, 1, (3, 0), groups=3)", [(2, 3, 20), (3, 1, 4)]),
]


@pytest.mark.parametrize(("lines", "shapes"), CASES, ids=[lines for lines, _ in CASES])
def test_a_kernel_agrees_with_numpy_also_on_nan_and_infinity(lines, shapes, served):
    source, arrays = function(lines, shapes)
    for special in (np.nan, np.inf, -np.inf)[: arrays[0].size // 12]:
        arrays[0].flat[RANDOM.integers(arrays[0].size)] = special
    assert_agree(source, arrays)
    assert len(served) == 1


def test_kernels_compute_in_float64(served):
    lines = "R.nn.avg_pool1d(R.nn.softmax(R.nn.gelu(x * 0.1)), 3, 1, 1)"
    assert_agree(*function(lines, [(2, 3, 20)], "float64"))
    assert len(served) == 3


def test_a_chain_is_rounded_after_each_operator(served):
    source, arrays = function("x * y + z", [(100,)] * 3)
    x, y, z = arrays
    assert build(source, "llvm")(x, y, z).tobytes() == (x * y + z).tobytes()
    assert served


def test_a_value_that_is_read_elsewhere_ends_its_chain(served):
    assert_agree(*function("a = x * x + y; R.sum(a) * R.nn.relu(a)", [(8,), (8,)]))
    assert len(served) == 2


def test_equal_layers_share_a_kernel(served):
    assert_agree(*function("; ".join(["x = R.tanh(x + y)"] * 64 + ["x"]), [(8,), (8,)]))
    assert len(served) == 4 and len(set(served)) == 1


def test_compiling_stops_in_a_graph_of_many_different_chains(served, monkeypatch):
    monkeypatch.setattr(planning, "_MOST_KERNELS", 2)
    assert_agree(*function("; ".join([f"x = x + {k}" for k in range(1, 200)] + ["x"]), [(8,)]))
    assert len(served) == 2


def test_empty_and_impossible_shapes_are_left_to_numpy(served):
    source, _ = function("R.nn.max_pool1d(R.nn.softmax(x), 3)", [("n1", 2, "n5")])
    assert_agree(source, [np.zeros((0, 2, 4), "float32")])
    assert not served
    for length in (1, 2):
        with pytest.raises(ValueError, match=r"`R\.nn\.max_pool1d`"):
            build(source, "llvm")(np.zeros((1, 2, length), "float32"))


def test_a_kernel_does_not_trust_an_annotation():
    text = """
@R.function
def main(x: R.Tensor(dtype="float32", ndim=1)):
    y: R.Tensor((64,), "float32") = R.negative(x)
    return R.nn.gelu(y)
"""
    with pytest.raises(ValueError, match=r"has shape \(2,\)"):
        build(parse(text), "llvm")(np.zeros(2, "float32"))
