"""Every operator of ir/tirx/math.py at its edge values, through `build` on each back end."""

import math
from fractions import Fraction

import numpy as np
import pytest

from irloom.ir.tirx.math import OPERATORS
from irloom.script import DiagnosticError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIZES = [0.0, 1e-40, 0.5, 1.0, 1 + 2.0**-12, 1 + 2.0**-30, 2.5, 3.0, 1040.0, 1e300, math.inf]
EDGES = [math.nan, *SIZES, *(-size for size in SIZES)]


def fma(*operands):
    """The float nearest to the exact result. Rounding that by way of a float64 may miss by one."""
    x, y, z = map(float, operands)
    if not all(map(math.isfinite, (x, y, z))) or not x or not y:
        return z if math.isfinite(x) and math.isfinite(y) and z else x * y + z
    exact, kind = Fraction(x) * Fraction(y) + Fraction(z), type(operands[0])
    if abs(exact) > float(np.finfo(kind).max):
        return math.inf if exact > 0 else -math.inf
    close = kind(float(exact))
    around = close, np.nextafter(close, -np.inf), np.nextafter(close, np.inf)
    return min(around, key=lambda value: abs(Fraction(float(value)) - exact))


REFERENCES = {
    "clz": np.vectorize(lambda x: 32 - (int(x) % 2**32).bit_length()),
    "erf": np.vectorize(math.erf),
    "exp10": lambda x: 10**x,
    "fma": lambda *operands: np.array(list(map(fma, *operands))),
    "ldexp": lambda x, n: np.ldexp(x, n.clip(-5000, 5000).astype("int32")),
    "nearbyint": np.rint,
    "popcount": lambda x: np.bitwise_count(x.view("uint32")),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
"""For any other operator, it is NumPy's function of the same name."""
INTEGERS = np.array([0, 1, -1, 255, 2**31 - 1, -(2**31)], "int32")
EXACT = {"ceil", "copysign", "fabs", "floor", "fma", "fmod", "ldexp", "nearbyint", "nextafter"}
EXACT |= {"round", "sqrt", "trunc"}


def edges_of(name, count, dtype):
    if name in ("clz", "popcount"):
        return [INTEGERS]
    axes = [np.array(EDGES, dtype)] * count
    if name == "ldexp":
        axes[1] = np.array([0, 1, -3, 140, -140, 1040, -1040, 1e30, -1e30], dtype)
    return [axis.ravel() for axis in np.meshgrid(*axes)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", OPERATORS, ids=lambda function: function.__name__)
def test_an_operator_gives_what_ieee_says_at_the_edges(make, function, dtype):
    name, count = function.__name__, len(OPERATORS[function].signature)
    operands = np.array(edges_of(name, count, dtype))
    size, arguments = operands.shape[1], ", ".join(f"X[{k}, i]" for k in range(count))
    found = np.empty(size, dtype)
    make(f"""
        def f(X: T.Buffer({operands.shape}, "{operands.dtype}"), Y: T.Buffer(({size},), "{dtype}")):
            for i in range({size}):
                Y[i] = T.{name}({arguments})
    """)(operands, found)
    expected = (REFERENCES.get(name) or getattr(np, name))(*operands).astype(dtype)
    info = np.finfo(dtype)
    slack = 0 if name in EXACT else 4
    np.testing.assert_allclose(found, expected, slack * info.eps, slack * info.smallest_subnormal)
    zeros = (found == 0) & (expected == 0)
    np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


def test_fma_rounds_once(make):
    x = 1 + 2.0**-30
    values = np.array([x, x, -(x * x)])
    make('def f(A: T.Buffer((3,), "float64")):\n    A[0] = T.fma(A[0], A[1], A[2])')(values)
    assert values[0] == 2.0**-60


def test_a_formula_is_computed_afresh_in_each_lane(make):
    values = np.array([1, 4, 16, 64], "float16")
    lanes = "A[T.ramp(0, 1, 4)]"
    make(f'def f(A: T.Buffer((4,), "float16")):\n    {lanes} = T.rsqrt({lanes})')(values)
    assert values.tolist() == [1, 0.5, 0.25, 0.125]


@pytest.mark.parametrize("name", ["isinf", "isfinite"])
def test_the_tests_that_only_tvms_passes_make_run(make, name):
    values, found = np.array([1, np.inf, -np.inf, np.nan], "float16"), np.empty(4, bool)
    make(f"""
        def f(A: T.Buffer((4,), "float16"), B: T.Buffer((4,), "bool")):
            for i in range(4):
                B[i] = T.call_intrin("bool", "tirx.{name}", A[i])
    """)(values, found)
    assert found.tolist() == getattr(np, name)(values).tolist()


@pytest.mark.parametrize(
    ("call", "code"),
    [("T.popcount(A[0])", "bad-operand"), ("T.nextafter(A[0], A[1])", "cannot-run")],
)
def test_a_type_that_an_operator_cannot_work_in_is_refused_at_the_call(make, call, code):
    with pytest.raises(DiagnosticError) as caught:
        make(f'def f(A: T.Buffer((2,), "float16")):\n    A[0] = {call}')
    assert [(d.code, d.span.text) for d in caught.value.diagnostics] == [(code, call)]
