"""The LLVM back end's arithmetic: each operator, the half floats and the elementary functions."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest

from irloom.ir.numbers.ieee import C_FUNCTIONS
from irloom.ir.types import BOOL, INT64, prim_type
from irloom.runtime import build, llvm, python
from irloom.runtime.core import nodes as core
from irloom.runtime.llvm import halves
from irloom.script import parse

INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
LANES = 8
AT = parse("@T.prim_func\ndef f():\n    T.evaluate(0)\n").span

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        sizes = [0, 1e-45, 0.5, 1, 2.5, 127.9, 256, 2**31, 2**32, 2**63, 2**64, 3e38, math.inf]
        return np.array([math.nan, *sizes, *(-float(size) for size in sizes)], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    near = {low, low + 1, -7, -2, -1, 0, 1, 2, 7, high // 2 + 1, high - 1, high, 2**60 + 2**36 + 1}
    return np.array(sorted(value for value in near if low <= value <= high), dtype)


def outcomes(backend, kind, formulas, *inputs):
    """Each of `formulas(*operands)` on all of the inputs, as one core function."""
    row, lane = core.Local("row", INT64), core.Local("lane", INT64)
    zero, lanes = core.Const(0, INT64), core.Const(LANES, INT64)
    rows = -(-len(inputs[0]) // LANES)
    index = core.apply("add", INT64, core.apply("mul", INT64, row, lanes), lane)
    sources = [core.Memory("x", prim_type(values.dtype.name)) for values in inputs]
    values = formulas(*(core.load(source, index) for source in sources))
    targets = [core.Memory("y", value.ty) for value in values]
    stores = [core.Store(AT, y, index, value) for y, value in zip(targets, values, strict=True)]
    inner = core.Loop(AT, lane, zero, lanes, stores, kind)
    body = [core.Loop(AT, row, zero, core.Const(rows, INT64), [inner])]
    function = core.Function("f", AT, (*sources, *targets), (), body)
    params = tuple(core.ArrayParam("", AT, m, None, m in targets) for m in function.params)
    program = core.Program({"f": function}, {"f": core.Entry("f", params, function)})
    results = [np.zeros(rows * LANES, value.ty.dtype) for value in values]
    backend.compile_program(program)["f"](*(np.resize(x, rows * LANES) for x in inputs), *results)
    return [(v.op, list(map(repr, r.tolist()))) for v, r in zip(values, results, strict=True)]


def assert_agree(formulas, *inputs):
    expected = outcomes(python, "serial", formulas, *inputs)
    for kind in ("serial", "vectorized"):
        assert outcomes(llvm, kind, formulas, *inputs) == expected


def pairs(dtype):
    return np.array(list(itertools.product(edge_values(dtype), repeat=2)), dtype).T


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators_match_the_reference_at_the_edges(dtype):
    def formulas(a, b, divisor, count):
        ty = a.ty
        known = [core.Const(n, ty) for n in (1, 4, 7, *((-1, -4) if ty.kind == "int" else ()))]
        dividing = itertools.product(("div", "mod", "floordiv", "floormod"), [divisor, *known])
        plain = ("add", "sub", "mul", "min", "max", "and", "or", "xor")
        return [
            *(core.apply(op, ty, a, b) for op in plain),
            *(core.apply(op, ty, a, by) for op, by in dividing),
            *(core.apply(op, ty, a, count) for op in ("shl", "shr")),
            *(core.apply(op, ty, a) for op in ("popcount", "clz")),
            *(core.apply(op, BOOL, a, b) for op in core.COMPARISONS + core.OVERFLOW_TESTS),
        ]

    a, b = pairs(dtype)
    assert_agree(formulas, a, b, b + (b == 0), b % (8 * b.itemsize))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_operators_match_the_reference_on_nans_infinities_and_signed_zeros(dtype):
    def formulas(a, b):
        exact = ("sqrt", "fabs", "floor", "ceil", "trunc", "nearbyint")
        return [
            *(core.apply(op, a.ty, a, b) for op in (*core.ARITHMETIC_OPS, "copysign")),
            *(core.apply(op, a.ty, a) for op in exact),
            *(core.apply(op, BOOL, a, b) for op in core.COMPARISONS),
        ]

    assert_agree(formulas, *pairs(dtype))


@pytest.mark.parametrize("source", ["bool", *INTEGERS, *FLOATS])
def test_casts_match_the_reference_out_of_range(source):
    targets = [prim_type(dtype) for dtype in ("bool", *INTEGERS, *FLOATS) if dtype != source]
    assert_agree(lambda x: [core.apply("cast", ty, x) for ty in targets], edge_values(source))


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_math_function_is_close_to_the_reference(dtype):
    def formulas(a, b):
        more = dict.fromkeys(("pow", "fmod", "atan2", "hypot", "copysign", "nextafter"), (b,))
        more["fma"] = b, a
        return [core.apply(op, a.ty, a, *more.get(op, ())) for op in C_FUNCTIONS]

    runs = [outcomes(backend, "serial", formulas, *pairs(dtype)) for backend in (llvm, python)]
    for (op, found), (_, expected) in zip(*runs, strict=True):
        found, expected = np.array(found, float), np.array(expected, float)
        np.testing.assert_allclose(found, expected, 4 * np.finfo(dtype).eps, 2e-45, err_msg=op)


def mapped(formula, values, dtype):
    text = f"""
@T.prim_func
def f(X: T.Buffer(({len(values)},), "{values.dtype}"), Y: T.Buffer(({len(values)},), "{dtype}")):
    for i in range({len(values)}):
        Y[i] = {formula}
"""
    result = np.empty(len(values), dtype)
    build(parse(text), backend="llvm")(values, result)
    return result


def assert_same_floats(found, expected):
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(found), ~numbers)
    bits = f"u{found.itemsize}"
    np.testing.assert_array_equal(found[numbers].view(bits), expected[numbers].view(bits))


@pytest.mark.parametrize(
    ("half", "hardware"), [(np.float16, True), (np.float16, False), (ml_dtypes.bfloat16, False)]
)
def test_half_floats_convert_as_in_numpy_at_every_rounding_boundary(half, hardware, monkeypatch):
    if not hardware:
        monkeypatch.setattr(halves, "has_float16_instructions", lambda: False)
    every, name = np.arange(1 << 16, dtype=np.uint16).view(half), np.dtype(half).name
    for wide in FLOATS:
        exact = every.astype(wide)
        assert_same_floats(mapped(f'T.Cast("{wide}", X[i])', every, wide), exact)
        ties = np.append(exact[:-1] / 2 + exact[1:] / 2, np.array([65520, 1e30, 3.4e38], wide))
        around = [exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]
        values = np.concatenate(around)
        expected = values.astype("float32" if name == "bfloat16" else wide).astype(half)
        assert_same_floats(mapped(f'T.Cast("{name}", X[i])', values, name), expected)


BOUNDS = {"exp": 1.1, "log": 1.0, "tanh": 2.7, "erf": 1.1}


@pytest.mark.parametrize(
    ("name", "dtype"), [*itertools.product(("exp", "log", "tanh"), FLOATS), ("erf", "float32")]
)
def test_elementary_functions_keep_their_documented_error_bound(name, dtype):
    random, count, info = np.random.default_rng(0), 50_000, np.finfo(dtype)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, info.smallest_subnormal, info.tiny, info.max, 1]
    ranges = [random.uniform(-reach, reach, count) for reach in (1, 5, 110, 750)]
    anything = np.frombuffer(random.bytes(count * info.dtype.itemsize), dtype)
    values = np.concatenate([special, anything, *ranges]).astype(dtype)
    wide = np.dtype(np.float64 if dtype == "float32" else np.longdouble)
    exact = (np.vectorize(math.erf) if name == "erf" else getattr(np, name))(values.astype(wide))
    found, nearest = mapped(f"T.{name}(X[i])", values, dtype), exact.astype(dtype)
    finite = np.isfinite(nearest)
    assert_same_floats(found[~finite | (exact == 0)], nearest[~finite | (exact == 0)])
    errors = abs(found - exact)[finite] / np.spacing(abs(nearest[finite]))
    # Where a long double is only a double, the reference has an error of its own.
    assert errors.max() <= BOUNDS[name] + 2 * (np.finfo(wide).eps == info.eps)
