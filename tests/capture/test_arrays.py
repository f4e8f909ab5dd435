"""Operations on whole arrays run natively, and give NumPy's very bits, dtypes and layouts."""

import numpy as np
import pytest

from irloom import jit
from irloom.ir import walk

pytestmark = pytest.mark.usefixtures("native")
strict = jit(strict=True)


def operands(dtype, rows=7, columns=20):
    numbers = np.random.default_rng(0)

    def array(*shape):
        values = numbers.normal(size=shape) * 3
        return (values + 1j * values[::-1] if "complex" in dtype else abs(values) + 1).astype(dtype)

    return array(rows, columns), array(columns), array(rows)


EVERY_DTYPE = [
    "m * v + 2 - u[:, None], -m.T * 3, m[1:, ::2] - m[:-1, 1::2], m ** 2, m / v, abs(m), m == v",
    "m @ v, u @ m, m @ m.T, m[:, 1] @ u, np.dot(v[::-1], v), np.dot(m, v), np.outer(u, v)",
    "m.sum(), m.sum(0), np.sum(m * m, axis=-1, keepdims=True), m.T.sum(axis=0), m[:, 2].sum()",
    "m.reshape(-1, 5)[1], m.T, m[None, ..., 1], m.ravel()[3:], m.T.flatten(), np.flip(m, 1)",
    "np.hstack((m, u[:, None])), np.vstack([m, v]), np.stack((v, v), 1), np.triu(m, 1), np.tril(m)",
    "(m != 1).all(1), (m == v).any(), np.logical_or(m == 1, v), m.swapaxes(0, 1).copy()",
    "np.zeros_like(m.T), np.ones_like(v), np.full((2, 2), v[0]), np.eye(3, k=1, dtype=m.dtype)",
    "m[np.arange(5, 0, -2)], v[v == v[1]], np.where(m == v, 0, m), m.astype(complex), m.real",
]
REAL = [
    "m.max(), m.min(axis=0), m.max(1), m[:2, :2].max(), m.argmax(), np.argmin(m.T), m.mean(0)",
    "np.exp(m), np.sin(v[::2]), np.log(m.T), np.arctan2(m, v), m ** 1.5, np.sqrt(m), m // 2, m % v",
    "np.maximum(m, 2), np.clip(m, 2, 3), np.count_nonzero(m > 2), m.astype(np.int16), m.mean()",
    "m.std(), np.cumsum(m, 1), np.sort(v), np.histogram(v, 4), np.linalg.norm(m), np.median(m, 0)",
]


@pytest.mark.parametrize(
    ("dtype", "text"),
    [(dtype, text) for dtype in ("float32", "int32", "complex128") for text in EVERY_DTYPE]
    + [(dtype, text) for dtype in ("float64", "uint16") for text in REAL],
)
def test_an_operation_is_native_and_exact(dtype, text, load, agree, hand_overs):
    f = load(f"@jit(strict=True)\ndef f(m, v, u):\n    return {text}\n").f
    agree(f, *operands(dtype))
    assert hand_overs(f) == 0


def test_long_sums_are_pairwise_with_any_sizes(agree, hand_overs):
    f = strict(lambda m, v, u: (m.sum(), m.sum(0), m.sum(1), m[:, 1].sum(), (m - v).mean(1)))
    for shape in ((3, 9000), (9000, 3), (130, 131), (20, 2)):
        agree(f, *operands("float32", *shape))
    assert hand_overs(f) == 0
    for shape in ((300, 1), (1, 300), (0, 3)):
        agree(strict(lambda m: (m.sum(0), m.sum(1))), np.random.default_rng(0).random(shape, "f"))
        agree(f, *operands("float32", *shape))


def test_a_chain_is_one_loop_with_no_temporaries():
    @strict
    def step(out, a, b):
        out[1:-1] = np.maximum(0.25 * a[:-2] + 0.5 * a[1:-1] / b[2:], 0)

    with np.errstate(all="ignore"):
        kinds = [type(node).__name__ for node in walk(step.ir(*np.ones((3, 9))))]
    assert (kinds.count("For"), kinds.count("Store"), kinds.count("Allocate")) == (1, 1, 0)
    assert "Allocate" not in [type(node).__name__ for node in walk(step.ir(*np.ones((3, 9))))]


@pytest.mark.parametrize(
    "statement",
    [
        "v[1:] = v[:-1] * 2 + 1",
        "v += v[::-1]",
        "m[1:] -= m[:-1] * m[0]",
        "m[:, :7] = m[:, :7].T + 1",
        "m[0] = m[1] = m[0] + m[1]",
        "np.add(v, m[0], out=m[1])",
        "m[m > 3] = 0",
        "v[v > 3] *= 2",
        "m[2, :7] = m[:, 2] * 1",
        "x = v\n    x *= 2\n    y = v * 1\n    v.fill(3)\n    return x is v, y",
    ],
)
def test_an_assignment_reads_before_it_writes(statement, load, agree, hand_overs):
    f = load(f"@jit(strict=True)\ndef f(m, v, u):\n    {statement}\n").f
    agree(f, *operands("float64"))
    assert hand_overs(f) == 0


def test_a_complex_product_in_place_rounds_as_numpys_does(agree):
    @strict
    def f(m):
        m[0] *= m[1]
        m[:, 0] *= m[:, 1]

    agree(f, operands("complex128", 20)[0])


@pytest.mark.parametrize("errstate", [{}, {"all": "raise"}, {"all": "ignore"}])
@pytest.mark.parametrize(
    "statement",
    [
        "out[:] = 1 / a + 1",
        "out += np.minimum(1 / a, 5)",
        "out[:] = np.where(a > 0, 1 / a, 0)",
        "unused = np.log(a) * 2",
        "out[0] = (a * 1e308).sum() + a @ (a * 1e300)",
        "out *= a * 1e-320",
        "out[:] = (a * 1e300).astype(np.float32)",
        "out[:] = a[:2] + a",
    ],
)
def test_warnings_and_errors_come_before_the_same_writes(statement, errstate, load, agree):
    f = load(f"@jit(strict=True)\ndef f(a, out):\n    out[1] = 7\n    {statement}\n").f
    agree(f, np.arange(30.0)[::-1] / 7, np.ones(30), **errstate)


def test_an_array_outlives_the_turn_that_made_it(agree, hand_overs):
    @strict
    def f(x, steps):
        before = x
        for k in range(steps):
            before, x = x, np.maximum(x[::-1] - before * 0.5, 0.25) + k
            kept = x[x > 1]
        return before, x, x[1:], kept

    for steps in (1, 2, 5):
        agree(f, np.arange(600.0), steps)
    assert hand_overs(f) == 0
    agree(f, np.arange(600.0), 0)
    given = np.arange(600.0)
    before, x, tail, _ = f(given, 1)
    assert before is given and x.flags.owndata and tail.base is x


def test_memory_is_reused_and_freed():
    resource = pytest.importorskip("resource")

    @strict
    def f(x, steps):
        for _ in range(steps):
            x = x[::-1] + 1
        return x[steps]

    x = np.zeros(1 << 18)
    f(x, 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert [f(x, 300), *{f(x, 3) for _ in range(100)}] == [300, 3]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.2 * before


def test_a_view_that_is_returned_shares_its_memory():
    f, m = strict(lambda m: m[1:, ::2].T), np.zeros((4, 6))
    for given in (m, m[::-1, 1:]):
        f(given)[0, 0] += 1
        assert given[1, 0] == 1
    m.flags.writeable = False
    assert not f(m).flags.writeable and not f(m[::-1, 1:]).flags.writeable


def test_an_extent_of_one_broadcasts_when_sizes_are_symbolic(agree, hand_overs):
    f = strict(lambda m, column: m * column + m[:, 0:1])
    for n in range(2, 7):
        agree(f, np.arange(n * n * 1.0).reshape(n, n), np.ones((n, 1)))
    agree(f, np.ones((4, 4)), np.ones((4, 4)))
    assert hand_overs(f) == 0


def test_numpys_complex_numbers(agree):
    @strict
    def f(z, w):
        return z[0] * w + 1, z[1] ** 2, z[0] / z[1], w ** z[0], abs(z[1]), np.exp(z[0]), z[0].imag

    for dtype in ("complex64", "complex128"):
        for w in (0.5, 1 - 2j, np.float32(3)):
            agree(f, operands(dtype)[1], w)


def test_a_function_that_only_calls_numpy_is_left_alone():
    f = jit(lambda m: np.linalg.inv(m) + 1)
    assert [f(np.eye(2))[0, 0] for _ in range(3)] == [2] * 3
    assert f.stats == (3, 0, 0, 3) and "would gain nothing" in f.explain()
