"""The result is what the plain function would give."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest

from irloom import jit

pytestmark = pytest.mark.usefixtures("native")
strict = jit(strict=True)

INTS = [0, 1, -1, -7, 3, 64, 300, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -2.5, 3.0, 300.7, 2.0**53, 2.0**63, 1e308, -math.inf, math.nan]


def samples(kind):
    if kind in (bool, np.bool_):
        return [kind(0), kind(1)]
    if kind is int or issubclass(kind, np.integer):
        return [kind(n) for n in INTS if np.iinfo(kind).min <= n <= np.iinfo(kind).max]
    with np.errstate(over="ignore"):
        return [kind(x) for x in FLOATS]


def chooser(load, expressions):
    """One function for many expressions, so that one compilation serves them all."""
    cases = "".join(f"    if k == {k}: return {text}\n" for k, text in enumerate(expressions))
    return load(f"@jit(strict=True)\ndef f(k, x, y):\n{cases}").f


@pytest.mark.parametrize(
    "kinds",
    [
        *[
            (int, int),
            (int, float),
            (float, float),
            (bool, int),
            (np.int8, int),
            (np.uint8, np.int8),
        ],
        *[(np.float32, float), (int, np.float32), (np.uint64, np.int64), (np.bool_, np.float64)],
    ],
    ids=lambda kinds: "-".join(kind.__name__ for kind in kinds),
)
def test_operators_follow_python_and_numpy(kinds, load, agree):
    symbols = ["+", "-", "*", "/", "//", "%", "<", ">=", "==", "!=", "and", "or"]
    if np.result_type(*kinds).kind in "iu":
        symbols += ["&", "^", ">>"]
    expressions = [
        *(f"x {symbol} y" for symbol in symbols),
        "min(x, y)",
        "max(x, y)",
        "x ** 2",
        "abs(x)",
    ]
    f = chooser(load, expressions)
    for k, x, y in itertools.product(range(len(expressions)), *map(samples, kinds)):
        agree(f, k, x, y)


@pytest.mark.parametrize("kind", [int, float, np.float32, np.int64])
def test_functions_and_conversions_follow_python_and_numpy(kind, load, agree):
    names = "int float round bool math.floor math.sqrt math.exp math.log math.sin math.acos"
    names += " math.isnan np.sqrt np.floor np.sign np.isinf np.int8 np.uint8 np.float32"
    expressions = [f"{name}(x)" for name in names.split()]
    expressions += ["math.pow(x, y)", "math.log(x, y)", "np.maximum(x, y)", "divmod(x, y)"]
    f = chooser(load, expressions)
    for k, x, y in itertools.product(range(len(expressions)), samples(kind), (-1.0, 2.5)):
        agree(f, k, x, y)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float32", "bool"])
def test_a_store_converts_as_numpy_does(dtype, agree):
    @strict
    def put(array, value):
        array[0] = value

    for kind in (int, float, np.int64, np.float64):
        for value in samples(kind):
            agree(put, np.zeros(1, dtype), value)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_numpys_functions_give_numpys_bits(kind, load, agree):
    names = ["exp", "log", "log1p", "sin", "tan", "tanh", "arcsin", "cbrt"]
    expressions = [f"np.{name}(x)" for name in names]
    f = chooser(
        load,
        [
            *expressions,
            "np.power(x, y)",
            "np.arctan2(x, y)",
            "x ** y",
            "k ** y",
            "math.hypot(x, y)",
        ],
    )
    for x, y in np.random.default_rng(0).normal(size=(100, 2)).astype(kind):
        for k in range(len(names) + 5):
            agree(f, k, x, y)


def test_integer_functions_of_math(load, agree):
    f = chooser(load, ["math.gcd(x, y)", "math.isqrt(x)"])
    for k, x, y in itertools.product((0, 1), (*INTS[:-1], (2**31 + 5) ** 2 - 1), INTS[:-1]):
        agree(f, k, x, y)


def test_pythons_complex_numbers(load, agree):
    expressions = ["x + y", "y - x", "x * y", "y * x", "-x", "x ** 2", "abs(x)", "x * x + 1j"]
    f = chooser(load, [*expressions, "complex(x.imag, x.real)"])
    numbers = [0j, complex(-0.0, 2.5), 0.3 - 1.7j, 1e150 + 1j]
    for k, x, y in itertools.product(range(len(expressions) + 1), numbers, (-2, -0.0, 0.1 + 2j)):
        agree(f, k, x, y)

    @strict
    def escape(x, y):
        z, c = 0j, complex(x, y)
        for turn in range(30):
            z = z * z + c
            if abs(z) > 2:
                return turn, z
        return -1, z

    for x in (-0.1, 0.4, 3.0):
        agree(escape, np.float64(x), 0.3)


def test_an_error_in_constants_waits_until_it_is_reached(agree):
    @strict
    def f(values, k):
        return 0 if k == 0 else 1 / len(values) if k == 1 else values.shape[1]

    for k in range(3):
        agree(f, np.ones(0), k)


def test_long_functions_are_captured(load, agree):
    arms = "".join(f"    elif x == {k}: y = {k} * 0.5\n" for k in range(1, 300))
    text = f"@jit(strict=True)\ndef f(x):\n    if x == 0: y = 1\n{arms}    return y{' + x' * 500}\n"
    f = load(text).f
    for x in (0, 299, 300):
        agree(f, x)


def test_powers_and_shifts(agree):
    @strict
    def power(x, y):
        return x**y

    @strict
    def shift(x, y):
        return x << y

    for kind, x, y in itertools.product((int, np.int8), (0, 1, -2, 3), (-1, 0, 5, 39)):
        agree(power, kind(x), y)
        agree(shift, kind(x), y)
    for x, y in itertools.product((0.0, 2.5, -2.5, 1e300), (-1.0, 2.0, 3.0)):
        agree(power, x, y)


def test_a_square_has_the_bits_that_pow_gives(agree):
    @strict
    def squares(values):
        for i in range(len(values)):
            values[i] = values[i] ** 2

    agree(squares, np.random.default_rng(0).normal(size=20_000))


@pytest.mark.parametrize("size", [0, 1, 4])
def test_a_variable_changes_type_as_it_does_in_python(size, agree):
    @strict
    def mean(values):
        total, best = 0, None
        for value in values:
            total += value
            if best is None or value > 0:
                best = value
        return total, best, isinstance(total, int), total / len(values)

    @strict
    def last(values):
        for i in range(len(values)):
            if values[i] > 1:
                found = i
        return i, found

    for function in (mean, last):
        agree(function, np.arange(size, dtype=np.float32))


def test_indices_from_data_may_be_negative_or_wrong(agree):
    @strict
    def gather(values, where):
        total = 0.0
        for k in where:
            total += values[k]
        return total

    for index in (0, 2, 3, -1, -3, -4, 2**63 - 1, -(2**63)):
        agree(gather, np.array([1.0, 2.0, 4.0]), np.array([0, index]))


def test_overlapping_and_strided_arrays(agree):
    @strict
    def shift(source, out):
        for i in range(len(out)):
            out[i] = source[i] + source[i - 1]
        return source is out

    views = [lambda a: a[:40], lambda a: a[1:41], lambda a: a[::2], lambda a: a[39::-1]]
    for first, second in itertools.product(views, repeat=2):
        agree(shift, make=lambda f=first, g=second: (f(a := np.arange(80.0)), g(a)))
    agree(shift, make=lambda: (np.arange(40.0),) * 2)


def test_rows_transposes_and_iterators(agree):
    @strict
    def f(matrix, weights):
        total = 0
        for i, (row, weight) in enumerate(zip(matrix, reversed(weights)), 1):  # noqa: B905
            x, y = row
            for step in (-1, 1):
                total += i * step * x + y * weight + matrix.T[1][0] + matrix.shape[step]
        return total, matrix.shape == (3, 2), matrix.size, matrix.dtype

    for shape in ((3, 2), (2, 3), (4, 2)):
        agree(f, np.arange(np.prod(shape)).reshape(shape), np.arange(4.0))
    agree(f, make=lambda: (np.asfortranarray(np.arange(6).reshape(3, 2)), np.arange(4.0)))


def test_ranges_of_every_direction(agree):
    @strict
    def f(start, stop, step):
        total, i = 0, -99
        for i in range(start, stop, step):
            total = total * 3 + i
        return total, i

    for args in itertools.product((-3, 0, 7), (-4, 0, 7), (-3, -1, 0, 1, 2)):
        agree(f, *args)


def test_new_arrays_are_numpys_own(agree):
    @strict
    def f(values, n):
        if n > 5:
            return values
        kept, ones = np.empty(n, values.dtype), np.ones((n, 2), dtype="int8")
        for i in range(n):
            scratch = np.zeros(i + 1)
            scratch[i] += values[i]
            kept[i] = scratch[0] + scratch[-1]
        return kept, ones, kept, values.copy(), np.full(2, 1.5), np.zeros_like(values)

    values = np.arange(4, dtype=np.float32)
    for n in (-1, 0, 3, 5, 6):
        agree(f, values, n)
    first, _, again, *_ = f(values, 3)
    assert first is again and first.flags.owndata and f(values, 6) is values


def test_a_callee_returns_from_inside_its_loops(agree):
    def locate(matrix, wanted):
        for i in range(len(matrix)):
            j = 0
            while j < matrix.shape[1]:
                if matrix[i, j] == wanted:
                    return i * 2, j
                j += 1
        raise KeyError("absent")

    @strict
    def f(matrix, n):
        total = 0
        for wanted in range(n):
            i, j = locate(matrix, wanted)
            total += matrix[i // 2, j] + i
        return total

    for n in (0, 5, 7):
        agree(f, np.arange(6).reshape(2, 3), n)


def test_names_may_trade_arrays(agree):
    @strict
    def smooth(a, b, steps):
        spare = np.zeros(len(a))
        for _ in range(steps):
            for i in range(len(a)):
                b[i] += (a[i - 1] + a[i]) / 2
            a, b, spare = b, spare, a
        return a, b if steps % 2 else spare

    for steps, size in itertools.product(range(5), (5, 6, 7)):
        agree(smooth, np.arange(6.0) ** 2, np.zeros(size), steps)
    agree(smooth, make=lambda: (*[np.arange(6.0)] * 2, 4))
    given = np.ones(6)
    assert smooth(np.ones(6), given, 1)[0] is given


def test_assert_and_raise(agree):
    @strict
    def f(x):
        assert_positive(x)
        if x > 10:
            raise ValueError("too {large}")
        return x

    for x in (-1, 1, 11):
        agree(f, x)
    with pytest.raises(ValueError, match=r"too \{large\}"):
        f(11)


def assert_positive(x):
    if x <= 0:
        raise ArithmeticError


def test_tests_on_guarded_values_fold_away_what_cannot_be_captured(agree):
    @strict
    def f(values, scale=None, mode="sum"):
        if not isinstance(values, np.ndarray) or values.ndim != 1 or mode != "sum":
            print("never")
        if scale is None:
            scale = 2
        return values[0] * scale

    agree(f, np.ones(2))
    agree(f, np.ones(2), 0.5)


def test_arguments_are_matched_as_python_does(agree):
    @strict
    def f(a, /, b=2, *rest, c=3.0, **others):
        return a + b + c + len(rest)

    @strict
    def g(a, b=2):
        return a - b

    assert (f(1), f(1, 5, 0, 0), f(1, c=1), f(1, b=0, a=4)) == (6.0, 11.0, 4, 4.0)
    assert (g(1), g(b=1, a=5), g(1, 1)) == (-1, 4, 0)
    g.__wrapped__.__defaults__ = (10,)
    assert g(1) == -9 and g.stats.calls == 4
    with pytest.raises(TypeError, match=r"g\(\) missing 1 required positional argument: 'a'"):
        g()


def test_methods_read_attributes_anew():
    class Filter:
        GAIN = 2

        def __init__(self):
            self.taps, self.offset = np.ones(2), 1

        def tap(self, i):
            return self.taps[i] * self.GAIN

        @strict
        def total(self):
            result = self.offset
            for i in range(len(self.taps)):
                result += self.tap(i)
            return result

        @strict
        @staticmethod
        def double(x):
            return Filter.GAIN * x

    one = Filter()
    assert (one.total(), one.double(2)) == (5, 4)
    one.taps, one.offset, Filter.GAIN = np.ones(3), 0.5, 3
    assert (one.total(), one.double(2)) == (9.5, 6)


def test_named_tuples_and_class_methods_are_captured(agree):
    class Step(NamedTuple):
        size: float

        @classmethod
        def half(cls, x):
            return x / 2

    f = strict(lambda step: step.half(step.size) + Step.half(1))
    for size in (1, 3, 0.5):
        agree(f, Step(size))


def test_a_uint64_may_have_its_top_bit_set(agree):
    f = strict(lambda seed: seed ^ (seed >> 7))
    for seed in (1, 2**63, 2**64 - 1, 2**63 - 1, 2**63 + 5):
        agree(f, np.uint64(seed))
    assert f.stats == (5, 2, 0, 0)


class Doubling(np.ndarray):
    def __getitem__(self, index):
        return 2 * super().__getitem__(index)


def read_only():
    array = np.ones(3)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ones(3).view(Doubling),
        lambda: np.ones(3, ">f8"),
        lambda: np.ones(3, "float16"),
        lambda: np.ones(3, "clongdouble"),
        lambda: np.ones(25, "i1")[1:].view("f8"),
        lambda: np.ones(3, "i1,f8")["f1"],
        lambda: np.ones(()),
        lambda: [1, 2**70, 3.0],
        read_only,
        lambda: None,
    ],
)
def test_what_is_not_a_plain_array_runs_in_python(make, agree):
    @jit
    def f(values):
        for i in range(len(values)):
            values[i] = values[i] + 1
        return values[0]

    agree(f, np.ones(3))
    agree(f, make=lambda: (make(),))
    assert f.stats.fallbacks == 1
