"""Python takes over where native code stands: nothing is lost, and nothing happens twice."""

import doctest
import itertools
import math
import subprocess
import sys
import textwrap
import threading
import traceback

import numpy as np
import pytest

from irloom import jit

pytestmark = pytest.mark.usefixtures("native")
strict = jit(strict=True)
quiet = pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
BIG = 2**62


def bump(counts, x=1):
    counts[0] += 1
    return x


def grow(counts, x):
    for i in range(1, len(counts)):
        counts[i] += 1
        x *= 2
    return x


def test_an_int_grows_past_64_bits(hand_overs):
    @strict
    def factorial(n):
        product = 1
        for k in range(2, n + 1):
            product *= k
        return product

    assert [factorial(n) for n in (20, 21, 50)] == [math.factorial(n) for n in (20, 21, 50)]
    assert hand_overs(factorial) == 2 and factorial.stats == (3, 1, 0, 0)


@pytest.mark.parametrize(
    "body",
    [
        "return (x * 2654435761) & 0xFFFFFFFF, x * x % 1000003, 1.0 / x**2, (-x) ** 0.5",
        "return bump(c) + x * 4 + bump(c)",
        "return c[0] + bump(c) + int(c[0]) * x * 4",
        "c[0] += bump(c) + x * 4 % 5",
        "c[bump(c)] += grow(c, x) % 7",
        "c[1], c[2], x = bump(c), x * 2 % 5, x * 3\n    return x",
        "c[1], c[x % 7] = c[2], 5",
        "y = c[0] = c[x % 7] = bump(c, x) % 9\n    return y",
        "y = 1\n    return y + (y := y + 1) + x * 4, y",
        "if x and bump(c) and x * 4 > 0:\n        return 1\n    return 2",
        "if bump(c) > 5:\n        return 0\n    elif bump(c) and x * 4 > 0:\n        return 1",
        "while bump(c, c[0]) < 3 and x * (int(c[0]) + 1) > 0:\n        c[1] += 1\n    return x",
        "for i in range(bump(c), grow(c, x) % 5):\n        c[1] += i",
        "return 1 + grow(c, grow(c, x // 8)) + grow(c, 1)",
        "d = c * 2 + 1\n    e = d[1:]\n    x *= 4\n    e += 1\n    return d, e, x",
        "return (c * 2) + bump(c) + (x * 4 > 0)",
        "return (c[1:] if x else c[:1] * 2).sum() + (bump(c) if x else 0) + x * 4 % 3",
        "if x < 9:\n        y = 1\n    x *= 4\n    return y",
    ],
)
def test_what_a_statement_has_done_is_not_done_again(body, load, agree, hand_overs):
    module = load(f"@jit\ndef f(c, x):\n    {body}\n")
    module.bump, module.grow = bump, grow
    for x in (0, 3, BIG, BIG + 2, BIG // 2):
        agree(module.f, np.arange(4.0), x)
    assert hand_overs(module.f) > 0 or "c[1:] if" in body


@pytest.mark.parametrize(
    "header",
    [
        "for i in range(9, -9, -3)",
        "for i in reversed(range(6))",
        "for _, i in enumerate((0, 1, 2, 3, 4, 5), 7)",
        "for i, _ in zip(c, c[::-1])",
        "while (i := i + 1) < 6",
    ],
)
def test_a_loop_goes_on_from_the_turn_that_handed_over(header, load, agree):
    f = load(f"""
        @jit(strict=True)
        def f(c, x, stop):
            i = 0
            for outer in range(3):
                {header}:
                    c[0] += 1
                    x *= 3
                    if i == 2:
                        continue
                    if i == stop:
                        break
                    for k in range(3):
                        c[k] += i
                else:
                    c[5] += 100
                    continue
                c[4] += 10
            return x, i, outer
    """).f
    for shift, stop in itertools.product(range(30, 63, 2), (3, 99)):
        agree(f, np.arange(6), 1 << shift, stop)


def test_later_loops_run_natively_again(agree):
    @strict
    def f(values, steps):
        for _ in range(steps):
            for i in range(len(values)):
                values[i] = 1 / values[i] + 1
        return values

    values = np.arange(100_000.0)
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        f(values, 1000)  # Python alone would take minutes.
    assert values[5] == pytest.approx((1 + 5**0.5) / 2)


@quiet
def test_a_loop_between_breaks_gives_its_variables_back(agree):
    @jit
    def f(values, x):
        log, last = [], None
        for i in range(len(values)):
            x *= 2
            if values[i] < 0:
                return log, x
            last = values[i:]
        log.append(x)
        for i in range(3):
            x += i
        return log, x, i, last is None

    for x, end in itertools.product((1, BIG), (1, -1)):
        agree(f, np.array([1, 1, end]), x)


@quiet
def test_a_branch_that_only_python_reaches_may_assign_a_global(load):
    module = load("""
        @jit
        def f(x):
            global SEEN
            for _ in range(2):
                x = x**0.5
                if isinstance(x, complex):
                    SEEN = x
    """)
    module.f(-4.0)
    assert module.SEEN == ((-4.0) ** 0.5) ** 0.5 and module.f.stats.breaks == 0


def test_an_error_has_pythons_own_traceback():
    def put(out, i):
        out[i] = i + 1

    @strict
    def fill(out, n):
        for i in range(n):
            put(out, i)

    with pytest.raises(IndexError, match=r"^index 3 is out of bounds for axis 0") as caught:
        fill(out := np.zeros(3), 5)
    frames = [(frame.name, frame.line) for frame in traceback.extract_tb(caught.tb)[-2:]]
    assert frames == [("fill", "put(out, i)"), ("put", "out[i] = i + 1")]
    assert out.tolist() == [1, 2, 3] and not hasattr(caught.value, "__notes__")


def test_any_error_may_be_raised(agree):
    class Refused(Exception):
        pass

    @strict
    def f(values, limit):
        for i in range(len(values)):
            if values[i] > limit:
                raise Refused({i: [v for v in values if v > limit]}, f"{limit!r:>5}") from None

    for limit in (9, 1):
        agree(f, np.arange(4), limit)
    text = ">>> f(5)\nTraceback (most recent call last):\nValueError: 5\n"
    g = strict(lambda x: fail(x))
    test = doctest.DocTestParser().get_doctest(text, {"f": g}, "f", None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test) == (0, 1)


def fail(x):
    raise ValueError(x)


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int8, np.uint8])
def test_numpys_warnings_and_errstate_are_obeyed(kind, load, agree):
    texts = ["x + y", "x - y", "x * y", "x / y", "x // y", "x % y", "-x", "abs(x)", "1 / (x * y)"]
    texts += ["np.float32(x)", "min(x * x, y)", "np.sqrt(x * 1.0)", "np.log(y * 1.0)", "x * x > 0"]
    cases = "".join(f"    if k == {k}: return {text}\n" for k, text in enumerate(texts))
    f = load(f"@jit(strict=True)\ndef f(k, x, y):\n{cases}").f
    if issubclass(kind, np.floating):
        values = [0, -1, np.finfo(kind).max, np.finfo(kind).tiny, math.inf, math.nan]
    else:
        values = [0, 1, np.iinfo(kind).min, np.iinfo(kind).max]
    for errstate in ({}, {"all": "raise"}, {"divide": "ignore", "invalid": "ignore"}):
        for k, x, y in itertools.product(range(len(texts)), values, values):
            agree(f, k, kind(x), kind(y), **errstate)


def test_what_numpy_would_not_warn_of_stays_native(hand_overs):
    @strict
    def f(values, step):
        for i in range(len(values)):
            values[i] = values[i] * 2 / step

    f(np.array([math.inf, math.nan, 1]), 3)
    with np.errstate(divide="ignore"):
        f(values := np.ones(2), 0)
    assert hand_overs(f) == 0 and np.isinf(values).all()


@pytest.mark.parametrize("size", [10, 3000])
@pytest.mark.parametrize("errstate", [{}, {"all": "raise"}])
def test_a_loop_stores_nothing_past_an_error(size, errstate, agree):
    @strict
    def f(a, b, counts):
        total = 0
        for i in range(1, len(a)):
            b[i] = 1 / a[i] + b[i]
            counts[i] += counts[i]
            total += 2
        for i in range(1, len(a)):
            a[i] = a[i - 1] * 1e300
        return total

    for bad in (1, size // 2, size - 1):
        a, counts = np.ones(size), np.ones(size, np.int8)
        a[bad], counts[size - bad] = 0, 100
        agree(f, a, np.arange(size) * 1.0, counts, **errstate)


@quiet
def test_a_generator_expression_sees_what_a_loop_assigned(agree):
    @jit
    def f(values):
        k = 1
        lazy = (k * v for v in (1, 2))
        try:
            for k in range(10):
                values[k] = 0
        except IndexError:
            pass
        return list(lazy)

    agree(f, np.ones(6))


def test_a_function_that_keeps_handing_over_goes_to_python():
    scramble = jit(lambda key: key * key % 1000003)
    keys = range(2**40, 2**40 + 5000)
    assert [*map(scramble, keys)] == [*map(scramble.__wrapped__, keys)]
    assert scramble.stats.calls == 5000 and scramble.stats.fallbacks > 2500


@pytest.mark.parametrize("waits", ["while not STOP", "while not box.stop", "for _ in range(BIG)"])
def test_a_loop_sees_another_thread_set_a_name(waits, load):
    module = load(f"""
        STOP, BIG = False, 2**62

        class Box:
            stop = False

        @jit(strict=True)
        def f(box, running):
            {waits}:
                running[0] = 1
                if STOP:
                    break
            return "stopped"
    """)
    box, running, results = module.Box(), np.zeros(1), []
    thread = threading.Thread(target=lambda: results.append(module.f(box, running)), daemon=True)
    thread.start()
    while not running[0] and thread.is_alive():
        thread.join(0.01)
    box.stop = True
    module.STOP = "box" not in waits
    thread.join(60)
    assert results == ["stopped"]


def output_of(folder, text, *options):
    (folder / "main.py").write_text("import irloom, sys\n" + textwrap.dedent(text))
    command = [sys.executable, *options, "-W", "ignore", "main.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_recursion_goes_as_deep_as_in_python(tmp_path):
    text = """
        @irloom.jit
        def depth(n, step=1):
            return 0 if n == 0 else step + depth(n - 1)

        @irloom.jit
        def is_even(n):
            return n == 0 or is_odd(n - 1)

        def is_odd(n):
            return n != 0 and is_even(n - 1)

        class Chain:
            @irloom.jit
            def length(self, n):
                return n and 1 + [self][0].length(n - 1)

        for n in (950, 100_000):
            print(depth(n), is_even(n), Chain().length(n))
            sys.setrecursionlimit(10**6)
    """
    assert output_of(tmp_path, text) == ["950", "True", "950", "100000", "True", "100000"]


def test_under_dash_o_an_assert_is_nothing(tmp_path):
    text = """
        @irloom.jit(strict=True)
        def f(x):
            assert print(x)
            return x * 4

        print(f(1), f(2**62))
    """
    assert output_of(tmp_path, text, "-O") == ["4", str(2**64)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_child_forked_while_a_thread_captures_can_compile(tmp_path):
    text = """
        import os, signal, threading
        import numpy as np

        f = irloom.jit(lambda a: a.sum() + a[0], max_variants=1)
        f(np.ones(2))

        def compile_for_ever():
            while True:
                for code in "bhild":
                    f(np.ones(2, code))

        threading.Thread(target=compile_for_ever, daemon=True).start()
        for _ in range(3):
            if not (child := os.fork()):
                signal.alarm(100)
                os._exit(int(f(np.ones(2, "f"))))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        os._exit(0)
    """
    assert output_of(tmp_path, text) == ["3"] * 3
