"""What tensor operators compute: worked examples, NumPy's answers, and `tvm.compile`'s."""

import math
import subprocess
import sys

import numpy as np
import pytest

from irloom.runtime import build
from irloom.script import parse

RANDOM = np.random.default_rng(0)


def floats(*shape, dtype="float32"):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def ints(values, dtype="int64"):
    return np.array(values, dtype)


def reals(values):
    return np.array(values, "float32")


def text(call, arrays, known=True):
    params = [
        f'{name}: R.Tensor({array.shape if known else f"ndim={array.ndim}"}, dtype="{array.dtype}")'
        for name, array in arrays.items()
    ]
    return f"@R.function\ndef main({', '.join(params)}):\n    return {call}\n"


def run(call, *arrays, known=True):
    named = dict(zip("xyzw", arrays, strict=False))
    return build(parse(text(call, named, known)), backend="python")(*arrays)


def assert_same(actual, expected):
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    tolerance = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-13}.get(expected.dtype.name, 0)
    np.testing.assert_allclose(actual * 1.0, expected * 1.0, tolerance, tolerance)


A, B = ints([7, -7, 7, -7], "int8"), ints([2, 2, -2, -2], "int8")
M = reals([[1, 5, 2], [4, 3, 6]])
LINE = reals([[[1, 2, 3, 4, 5]]])
IMAGE, KERNEL = floats(2, 4, 5, 6), floats(6, 4, 1, 1)
POINTWISE = np.einsum("nchw,oc->nohw", IMAGE, KERNEL[..., 0, 0])
CENTRED = (M - M.mean(1, keepdims=True)) / M.std(1, keepdims=True)
POINTS = np.linspace(-7, 7, 1001)
VALUES = reals([1, 3, 8]).reshape(1, 3, 1, 1)
BOXES = reals([[[0, 0, 2, 2], [0, 0, 2, 1.9], [5, 5, 6, 6]]])

EXAMPLES = [
    (
        "(R.divide(x, y), x // y)",
        [A, B],
        (ints([3, -3, -3, 3], "int8"), ints([3, -4, -4, 3], "int8")),
    ),
    ("R.mod(x, y)", [A, B], ints([1, -1, 1, -1], "int8")),
    ("x % y", [A, B], ints([1, 1, -1, -1], "int8")),
    ("R.floor_mod(x, y)", [A, B], ints([1, 1, -1, -1], "int8")),
    ("x * 20", [A], ints([-116, 116, -116, 116], "int8")),
    ("x ** y", [ints([2, 2, -1]), ints([3, -1, -3])], ints([8, 0, -1])),
    ("R.ewise_fma(x, x, x)", [M], M * M + M),
    ("R.round(x)", [reals([0.5, 1.5, -2.5])], reals([0, 2, -2])),
    ("R.erf(x)", [POINTS], np.array([math.erf(point) for point in POINTS])),
    ("R.nn.softmax(x)", [reals([1000, 1000])], reals([0.5, 0.5])),
    ("R.sum(x)", [np.ones(4096, "float16")], np.array(4096, "float16")),
    ("R.mean(x)", [ints([-3, -4])], ints(-3)),
    ("R.median(x, 1)", [M], (reals([2, 4]), ints([2, 0]))),
    ("R.cumprod(x, 1, exclusive=True)", [M], reals([[1, 1, 5], [1, 4, 12]])),
    ("R.collapse_sum_to(x, (2, 1))", [M], reals([[8], [13]])),
    ("R.arange(5, 0, -2)", [], ints([5, 3, 1])),
    ("R.zeros(R.shape_of(x), 'bool')", [M], np.zeros((2, 3), bool)),
    ("R.one_hot(x, 5, 0, 3, axis=0)", [ints([2, 7])], ints([[0, 0], [0, 0], [5, 0]])),
    ("R.split(x, 3)", [ints(range(5))], (ints([0, 1]), ints([2, 3]), ints([4]))),
    ("R.nn.pixel_shuffle(x, 2)", [ints(range(4)).reshape(4, 1, 1)], ints([[[0, 1], [2, 3]]])),
    ("R.nn.pad(x, [2, -1], 'reflect')", [ints([1, 2, 3])], ints([3, 2, 1, 2])),
    ("R.take(x, y, 0, 'wrap')", [ints([4, 5, 6]), ints([-1, 4])], ints([6, 5])),
    ("R.index_put(x, (y,), y, True)", [ints([0, 0, 0]), ints([2, 2, 1])], ints([0, 1, 4])),
    ("R.argsort(x, descending=True)", [ints([1, 2, 1, 2])], ints([1, 3, 0, 2], "int32")),
    (
        "R.unique(x, False, True, True, True)",
        [ints([5, 2, 5])],
        (ints([5, 2]), ints([0, 1]), ints([0, 1, 0]), ints([2, 1])),
    ),
    (
        "R.layout_transform(x, lambda i: (i % 2, i // 2), pad_value=9)",
        [ints([1, 2, 3])],
        ints([[1, 3], [2, 9]]),
    ),
    ("R.matmul(x, x, 'int32')", [A * 10], ints(19600, "int32")),
    ("R.quantize(x, R.const(0.02), R.const(1, 'int8'))", [M[0]], ints([51, 127, 101], "int8")),
    ("R.nn.max_pool1d(x, 2, 2, ceil_mode=True)", [LINE], reals([[[2, 4, 5]]])),
    ("R.nn.max_pool1d(x, 2, 2, 1, ceil_mode=True)", [-LINE], reals([[[-1, -2, -4]]])),
    ("R.nn.avg_pool1d(x, 2, 2, 1)", [LINE], reals([[[0.5, 2.5, 4.5]]])),
    ("R.nn.avg_pool1d(x, 2, 2, 1, count_include_pad=False)", [LINE], reals([[[1, 2.5, 4.5]]])),
    ("R.nn.avg_pool1d(x, 70)", [reals([[range(70)]])], reals([[[34.5]]])),
    ("R.nn.adaptive_avg_pool1d(x, 2, out_layout='NWC')", [LINE], reals([[[2], [4]]])),
    (
        "R.nn.conv2d(x, y, data_layout='NCHW2c', out_layout='NHWC3c')",
        [IMAGE.reshape(2, 2, 2, 5, 6).transpose(0, 1, 3, 4, 2), KERNEL],
        POINTWISE.transpose(0, 2, 3, 1).reshape(2, 5, 6, 2, 3),
    ),
    (
        "R.nn.conv1d_transpose(x, y, strides=2, output_padding=1)",
        [reals([[[1, 2]]]), reals([[[1, 10, 100]]])],
        reals([[[1, 10, 102, 20, 200, 0]]]),
    ),
    ("R.nn.layer_norm(x, y, y, 1, 0.0, center=False)", [M, M[0]], CENTRED * M[0]),
    (
        "R.nn.attention(x, x, y, causal_mask='TopLeft', window_size=2)",
        [VALUES * 0, VALUES],
        reals([1, 2, 5.5]).reshape(VALUES.shape),
    ),
    (
        "R.nn.attention_var_len(x, x, y, z, R.const(2))",
        [VALUES * 0, VALUES, ints([0, 2, 3])],
        reals([2, 2, 8]).reshape(VALUES.shape),
    ),
    (
        "R.image.resize2d(x, (1, 4), out_dtype='float32')",
        [ints([[[[0, 2]]]], "uint8")],
        reals([[[[0, 0.5, 1.5, 2]]]]),
    ),
    (
        "R.vision.all_class_non_max_suppression(x, y, R.const(9), R.const(0.5), R.const(0.0))",
        [BOXES, reals([[[0.5, 0.9, 0.7]]])],
        (ints([[0, 0, 1], [0, 0, 2], [0, 0, 0]]), ints([2])),
    ),
]


@pytest.mark.parametrize(("call", "arrays", "expected"), EXAMPLES, ids=[e[0] for e in EXAMPLES])
def test_worked_example(call, arrays, expected):
    assert_same(run(call, *arrays), expected)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ("R.take(x, y, 1)", "index 3 is out of range for axis 1 of size 3"),
        ("R.take(x, -y, 1)", "index -3 is out of range"),
        ("R.gather_nd(x, y)", "index 3 is out of range for axis 1"),
        ("R.index_tensor(x, [y])", "index 3 is out of range for axis 0"),
        ("R.scatter_nd(x, y, R.const(1.0))", "index 3 is out of range"),
        ("R.nn.nll_loss(x, y)", "index 3 is out of range"),
        ("R.strided_slice(x, [0], [0], [5], assume_inbound=True)", "slice 0:5:1 is out of range"),
    ],
)
def test_an_index_out_of_range_raises(call, problem):
    with pytest.raises(IndexError, match=problem):
        run(call, M, ints([0, 3]))


@pytest.mark.parametrize("call", ["R.divide(x, y)", "x // y", "R.mod(x, y)", "R.floor_mod(x, y)"])
def test_integer_division_by_zero_raises(call):
    with pytest.raises(ZeroDivisionError):
        run(call, A, A * 0)


def test_a_shape_that_could_not_be_proved_is_not_broadcast_in_silence():
    with pytest.raises(ValueError, match="`weight` has shape"):
        run("R.nn.rms_norm(x, y)", M, reals([2]), known=False)


@pytest.mark.parametrize("call", ["R.squeeze(x, 0)", "R.topk(x, 3, 0)"])
def test_a_result_that_would_not_have_its_type_raises(call):
    script = f'@R.function\ndef main(x: R.Tensor(("n", 3), "float32")):\n    return {call}'
    with pytest.raises(ValueError, match="the result has shape"):
        build(parse(script), backend="python")(M)


def test_an_unknown_option_is_refused_when_it_is_run():
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="`pad_mode` must be one of"):
        run("R.nn.pad(x, [1, 1], 'mirror')", M[0])


@pytest.mark.parametrize("call", ["R.reshape(x, (3, 2))", "R.broadcast_to(x, (2, 3))"])
def test_a_result_is_a_new_array(call):
    result = run(call, M)
    assert result.flags.writeable and not np.shares_memory(result, M)


def test_bfloat16_is_computed_in_float32_and_rounded_once():
    import ml_dtypes

    result = run("R.sum(x)", np.ones(1024, ml_dtypes.bfloat16))
    assert (result.dtype, float(result)) == (ml_dtypes.bfloat16, 1024)


def test_parsing_operators_does_not_load_numpy():
    script = text("R.nn.gelu(x + 1)", {"x": M})
    check = f"import irloom, sys; irloom.parse({script!r}); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


SAMPLE_INPUTS = {
    "x": IMAGE,
    "k": floats(4, 2, 3, 2),
    "c": floats(4),
    "h": floats(3, 4, dtype="float16"),
    "i": ints(RANDOM.integers(0, 4, (2, 5, 6))),
    "grid": floats(2, 2, 3, 4) * 2,
    "rois": reals([[0, 0.5, 1, 4, 3.5], [1, -1, 2, 7, 4]]),
    "boxes": np.abs(floats(2, 5, 6)),
}
SAMPLE = [
    "R.nn.gelu(h)",
    "R.nn.conv2d(x, k, (2, 1), (1, 0, 2, 1), groups=2)",
    "R.nn.conv2d_transpose(x, k, 2, 1, 1, groups=2)",
    "R.nn.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=True)",
    "R.nn.batch_norm(x, c, c, c, R.abs(c), 1)[0]",
    "R.nn.group_norm(x, c, c, 2, 1, [2, 3])",
    "R.nn.attention(x, x, x, causal_mask='BottomRight')",
    "R.nn.nll_loss(x, i, R.abs(c), ignore_index=1)",
    "R.grad.nll_loss_backward(R.const(2.0), x, i)",
    "R.grad.max_pool2d_backward(x, x, (3, 3), (1, 1), (1, 1, 1, 1))",
    "R.scatter_elements(boxes, i, boxes, 1, 'mean')",
    "R.image.resize2d(x, (7, 4), method='cubic')",
    "R.image.resize2d(x, (10, 4), method='nearest_neighbor')",
    "R.image.grid_sample(x, grid, padding_mode='reflection')",
    "R.vision.roi_align(x, rois, 2, 0.9)",
    "R.vision.roi_pool(x, rois, 2, 0.9)",
    "R.vision.get_valid_counts(boxes, 0.4)[1]",
]


def test_a_sample_of_operators_computes_what_tvm_compiles(tvm):
    script = text(f"({', '.join(SAMPLE)})", SAMPLE_INPUTS)
    module = tvm.IRModule({"main": tvm.script.from_source(script)})
    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    expected = machine["main"](*map(tvm.runtime.tensor, SAMPLE_INPUTS.values()))
    actual = build(parse(script), backend="python")(*SAMPLE_INPUTS.values())
    assert_same(actual, tuple(result.numpy() for result in expected))


def annotated(call, dtype):
    body = f'y: R.Tensor(dtype="{dtype}") = {call}\n    return y'
    return build(parse(f"@R.function\ndef main(x: R.Tensor):\n    {body}"))


@pytest.mark.parametrize("call", ["R.abs(x)", "R.sum(x)", "R.concat((x, x))"])
def test_an_annotation_does_not_convert_a_tensor_of_unknown_dtype(call):
    function = annotated(call, "int32")
    assert function(ints([1, 2], "int32")).dtype == "int32"
    with pytest.raises(TypeError, match="annotated as int32, but its operand holds float32"):
        function(reals([1.5, 2.5]))


def test_an_operator_with_a_dtype_of_its_own_takes_a_tensor_of_unknown_dtype():
    assert annotated("R.less(x, x)", "bool")(reals([1.5])).tolist() == [False]
    assert annotated('R.astype(x, "int32")', "int32")(reals([1.5])).tolist() == [1]
