"""What cannot be captured runs in Python: once, in order, and with a reason."""

import functools
import pickle
import subprocess
import sys
import textwrap
import warnings

import numpy as np
import pytest

from irloom import jit
from irloom.script import DiagnosticError, DiagnosticWarning

quiet = pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")

NOISY = """
def f(values):
    total = 0
    for i in range(len(values)):
        total += values[i]
    print("total", total, i)
    for i in range(len(values)):
        values[i] /= total
    print("done")
    return total
"""


def test_loops_around_a_break_run_natively(load, capsys, native):
    f, values = jit(load(NOISY).f), np.ones(4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert (f(values), f(values)) == (4, 1)
    assert capsys.readouterr().out == "total 4.0 3\ndone\ntotal 1.0 3\ndone\n"
    assert [(w.category, w.lineno) for w in caught] == [(DiagnosticWarning, 6)]
    assert f.stats._asdict() == {"calls": 2, "compiles": 2, "breaks": 2, "fallbacks": 0}
    for words in (
        'break at line 6, `print("total", total, i)`: the call of `print` cannot be captured',
        "break at line 9",
        "loop at line 4\n  variant 1, native, 2 calls",
        "loop at line 7\n  variant 1, native, 2 calls",
    ):
        assert words in f.explain()


def test_strict_refuses_before_anything_runs(load, capsys, native):
    f, values = jit(load(NOISY).f, strict=True), np.ones(4)
    for attempt in (f, f, f.ir):
        with pytest.raises(DiagnosticError) as caught:
            attempt(values)
        assert [problem.span.line for problem in caught.value.diagnostics] == [6, 9]
    assert capsys.readouterr().out == "" and values.tolist() == [1] * 4


@quiet
def test_a_global_changed_by_a_break_is_seen_by_the_next_loop(load, agree, native):
    module = load("""
        STEP = 0

        @jit
        def f(values):
            global STEP
            for STEP in range(3):
                for i in range(len(values)):
                    values[i] = values[i] * 10 + STEP
            STEP = 0.5
            for i in range(len(values)):
                values[i] += STEP
    """)
    agree(module.f, np.ones(2))
    assert module.f.stats.compiles == 4


@quiet
def test_the_loops_of_callees_run_natively_around_a_break(agree, native):
    def rolled(a):
        out = np.empty_like(a)
        for i in range(len(a)):
            out[i] = a[i - 1]
        return out

    @jit
    def f(a, steps):
        for _ in range(steps):
            a = rolled(a)
            str(a)
        return rolled(a)

    agree(f, np.arange(6.0), 3)
    assert f.stats.fallbacks == 0 and "variant 1, native, 3 calls" in f.explain()


@quiet
def test_the_loops_of_methods_run_natively_around_a_break(native):
    class Grid:
        def __init__(self):
            self.cells, self.steps = np.zeros(3), 0

        def sweep(self):
            for i in range(len(self.cells)):
                self.cells[i] += i

        def advance(self):
            self.sweep()

        @jit
        def step(self):
            self.advance()
            self.steps += 1

    grid = Grid()
    grid.step()
    assert (grid.cells.tolist(), grid.steps, Grid.step.stats.fallbacks) == ([0, 1, 2], 1, 0)


@quiet
def test_a_callee_finds_a_loops_number_by_its_name(agree, native):
    def evaluate(text):
        return eval(text, {}, sys._getframe(1).f_locals)

    @jit
    def f(values):
        total = 0
        for value in values:
            total += value
        return evaluate("2 * total")

    agree(f, np.ones(3))
    assert f.stats.fallbacks == 0


@quiet
def test_the_else_of_a_loop_may_continue_one_that_runs_in_python(agree):
    @jit
    def f(values):
        found = []
        for k in range(4):
            for value in values:
                if value == k:
                    break
            else:
                continue
            found.append(k)
        return found

    agree(f, np.array([1, 3]))


@quiet
@pytest.mark.parametrize("n", [0, 2, 9])
def test_loops_inside_other_statements(n, agree):
    @jit
    def f(values, n):
        log, done, seen = [], 0, lambda: shared
        try:
            for i in range(n):
                done += 1
                values[i] = done
        except IndexError:
            log.append(done)
        with np.errstate(all="ignore"):
            for k in range(n):
                if k == 5:
                    return k, log
        for shared in range(n):  # noqa: B007
            values[0] += seen()
        while n > 0:
            n -= 2
        else:
            log.append([n * x for x in range(2)])
        return log, i

    agree(f, np.zeros(3), n)


@quiet
def test_a_nested_function_is_inlined_into_the_loop_that_calls_it(agree, native):
    @jit
    def f(values, gain):
        def amplified(x):
            return x * gain

        for i in range(len(values)):
            values[i] = amplified(values[i])

    for gain in (2, 3):
        agree(f, np.ones(3), gain)
    assert f.stats == (2, 1, 1, 0)


@quiet
def test_methods_keep_their_private_names_and_super():
    class Base:
        def size(self):
            return 3

    class Counter(Base):
        __start = 5

        @jit
        def size(self, *, step=1):
            __total = self.__start
            for _ in range(super().size()):
                __total += step
            return __total

    assert (Counter().size(), Counter().size(step=2)) == (8, 11)


@quiet
def test_what_could_go_stale_or_have_effects_is_left_to_python():
    table, calls = [1], []

    class Sensor:
        @property
        def value(self):
            calls.append("read")
            return len(calls)

    def logged(function):
        @functools.wraps(function)
        def wrapper(x):
            calls.append("wrapped")
            return function(x)

        return wrapper

    double = logged(lambda x: 2 * x)
    first, read, twice = jit(lambda: table[0]), jit(lambda s: s.value), jit(lambda x: double(x))
    assert first() == 1
    table[0] = 2
    assert (first(), read(Sensor()), read(Sensor()), twice(4)) == (2, 1, 2, 8)
    assert calls == ["read", "read", "wrapped"]


@quiet
def test_recursion_generators_and_large_ints_fall_back():
    @jit
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    @jit
    def count(n):
        yield from range(n)

    assert (fibonacci(10), list(count(2)), jit(lambda x: x + 1)(2**70)) == (55, [0, 1], 2**70 + 1)
    assert fibonacci.stats.fallbacks == fibonacci.stats.calls == 1
    assert "generator" in count.explain()


def test_a_function_with_no_source_warns_once_and_runs():
    namespace = {}
    exec(compile("def f(x):\n    return x + 1\n", "made-up", "exec"), namespace)
    f = jit(namespace["f"])
    with pytest.warns(DiagnosticWarning, match="source code of `f` is not available") as caught:
        assert (f(1), f(2)) == (2, 3)
    assert len(caught) == 1 and f.stats.fallbacks == 2
    with pytest.raises(DiagnosticError):
        jit(namespace["f"], strict=True)(1)


def python(folder, text, *args):
    (folder / "main.py").write_text(textwrap.dedent(text))
    done = subprocess.run(
        [sys.executable, "main.py", *args], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_without_llvmlite_results_are_right(tmp_path):
    done = python(tmp_path, """
        import sys
        sys.modules["llvmlite"] = None
        import irloom, irloom.script
        assert "irloom.capture" not in sys.modules

        @irloom.jit
        def f(n):
            return n * 2

        print(f(4), f.stats.fallbacks, "return" in f.ir(1).script())
    """)  # fmt: skip
    assert done.stdout == "8 1 True\n" and "llvmlite is not installed" in done.stderr


def test_a_function_of_main_pickles_for_a_worker_with_no_source(tmp_path, native):
    pytest.importorskip("cloudpickle")
    python(tmp_path, """
        import pickle, cloudpickle, irloom
        OFFSET = 10

        @irloom.jit(strict=True, signature=[irloom.dims(1)])
        def f(n):
            return n + OFFSET

        assert f(1) == 11 and pickle.loads(pickle.dumps(f)) is f
        open("f.pickle", "wb").write(cloudpickle.dumps(f))
    """)  # fmt: skip
    done = python(tmp_path, """
        import pickle
        f = pickle.load(open("f.pickle", "rb"))
        print(f(2), f.stats.compiles, f.__qualname__)
    """)  # fmt: skip
    assert done.stdout == "12 1 f\n"


@quiet
def test_an_importable_function_pickles_by_name(load, monkeypatch):
    module = load("@jit\ndef f(x):\n    return -x\ndef g(x):\n    return x * x\n")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    assert pickle.loads(pickle.dumps(module.f)) is module.f
    assert pickle.loads(pickle.dumps(jit(module.g)))(3) == 9


@quiet
def test_a_call_that_gains_nothing_meets_no_python_but_its_own(native):
    @jit
    def f(items, scale=1, *, start=0):
        if isinstance(items, list):
            return sorted(items)[start] * scale
        return items[start] * scale

    @jit
    def g(items, scale=1):
        found = []
        for item in items:
            found.append(item * scale)
        return found[1]

    def frames(call):
        names = []
        sys.setprofile(
            lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name)
        )
        try:
            return call(), names[1:]
        finally:
            sys.setprofile(None)

    for call, name in (
        (lambda: f([3, 2], start=1), "f"),
        (lambda: f([1, 5], scale=3), "f"),
        (lambda: g([5, 3]), "g"),
        (lambda: g([5, 1], 3), "g"),
    ):
        assert call() == 3 and frames(call) == (3, [name])
    assert f(np.arange(5), start=3) == 3 and (f.stats.calls, f.stats.fallbacks) == (5, 4)
    g.__wrapped__.__defaults__ = (2,)
    assert g([5, 3]) == 6 and g.stats.calls == g.stats.fallbacks == 5
