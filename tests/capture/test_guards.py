"""Nothing stale runs, and the cache stays small."""

import gc
import os
import signal
import threading
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from irloom import dims, jit
from irloom.ir import structural_equal, walk
from irloom.script import DiagnosticError
from irloom.script import tirx as T

pytestmark = pytest.mark.usefixtures("native")

SCALED = """
SCALE = 1

def helper(x, offset=0):
    return x * SCALE + offset

@jit(strict=True, max_variants=3)
def f(x):
    return helper(abs(x))

other = lambda x, offset=0: x - offset
plus_100 = lambda x: x + 100
"""


def total(values):
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


def test_constants_compare_by_type_and_value(load, agree):
    module = load(SCALED)
    for module.SCALE in (1, 1.0, True, 0.0, -0.0, np.float32(1), 1000.5):
        agree(module.f, 3)
    compiles = module.f.stats.compiles
    module.SCALE = float("1000.5")
    assert module.f(2) == 2001 and module.f.stats.compiles == compiles
    assert "`SCALE` was np.float32(1.0), and is now 1000.5" in module.f.explain()


def test_callees_and_builtins_are_guarded(load):
    module = load(SCALED)
    assert module.f(-3) == 3
    assert "inlined: `helper` at line 9" in module.f.explain()
    module.helper.__defaults__ = (10,)
    assert module.f(-3) == 13
    module.helper.__code__ = module.other.__code__
    assert module.f(-3) == -7
    module.abs = lambda x: x
    assert module.f(-3) == -13
    module.helper = lambda x: 0
    assert module.f(-3) == 0
    module.f.__wrapped__.__code__ = module.plus_100.__code__
    assert module.f(-3) == 97 and module.f.stats.calls == 6


def test_cells_module_attributes_and_outer_arrays_are_guarded():
    settings, table, offset = types.ModuleType("settings"), np.arange(3), 1
    settings.gain = 2

    @jit(strict=True)
    def f(i):
        return table[i] * settings.gain + offset

    results = [f(1)]
    offset = 2
    results.append(f(1))
    settings.gain = 3
    results.append(f(1))
    table[1] = 5
    results.append(f(1))
    table = np.ones(2)
    assert [*results, f(1), f(1)] == [3, 4, 5, 17, 5.0, 5.0]
    table = np.ones(1)
    with pytest.raises(IndexError):
        f(1)
    table = [0, 1]
    with pytest.raises(DiagnosticError):
        f(1)
    assert f.stats.calls == 8


def test_a_function_argument_is_inlined_once_for_all_its_closures():
    @jit(strict=True)
    def twice(function, x):
        return function(function(x))

    def adder(k, n):
        return lambda x, k=k: x + k + n

    assert [twice(adder(k, n), 0) for k in (1, 2) for n in (0, 10)] == [2, 22, 4, 24]
    assert twice.stats.compiles == 1


def test_a_global_that_never_settles_stops_causing_compilations(load):
    module = load(SCALED)
    for module.SCALE in range(60):
        assert module.f(2) == 2 * module.SCALE
    assert module.f.stats.compiles <= 34


@pytest.mark.filterwarnings("ignore:.*runs in Python")
def test_a_split_function_compiles_each_loop_once_for_all_sizes():
    @jit
    def f(values, label):
        label.upper()
        return total(values)

    assert [f(np.ones(n), str(n)) for n in range(1, 30)] == [*range(1, 30)]
    assert f.stats == (29, 1, 1, 0)


def test_a_hundred_sizes_take_three_compilations_at_most():
    @jit(strict=True)
    def corner(a, b):
        return a[-1, -1] + b[-1] + a.shape[0]

    for n in range(100):
        a, b = np.ones((2 + n, 2 + n // 10)), np.ones(1 + n // 20)
        assert corner(a, b) == 4 + n
    assert corner.stats.compiles <= 3 and corner.stats.calls == 100


@pytest.mark.parametrize("form", ["list", "dict", "buffer"])
def test_a_signature_makes_sizes_symbolic_from_the_start(form):
    n = dims()
    shapes = {"list": [(n,), (n,)], "dict": {"a": n, "b": (n,)}, "buffer": [T.Buffer((n,))] * 2}

    @jit(signature=shapes[form])
    def dot(a, b):
        result = 0
        for i in range(len(a)):
            result += a[i] * b[i]
        return result

    assert [dot(np.ones(size), np.ones(size)) for size in (1, 5, 9)] == [1, 5, 9]
    assert dot.stats.compiles == 1
    with pytest.raises(IndexError):
        dot(np.ones(3), np.ones(2))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"signature": [None, None]}, "2 shapes for 1 parameter"),
        ({"signature": {"nope": None}}, "`nope`"),
        ({"signature": [("n",)]}, "ints and `dims"),
        ({"signature": "float64[:]"}, "a list or a dict"),
        ({"max_variants": 0}, "positive"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        jit(total, **options)


def test_the_least_recently_used_variant_is_evicted(load):
    f = load(SCALED).f
    for x in (1, 1.0, np.int8(1), 1, np.float32(1), 1):
        f(x)
    assert f.stats.compiles == 4 and "1 variant evicted" in f.explain()
    f(1.0)
    assert f.stats.compiles == 5


def test_variants_with_equal_ir_share_machine_code(load):
    module = load(SCALED)
    first = module.f.ir(1), module.f(1)
    module.helper = lambda x: x * 1 + 0
    assert module.f(1) == first[1] and structural_equal(module.f.ir(1), first[0])
    assert module.f.stats.compiles == 1
    assert "shares the machine code of variant 1" in module.f.explain()


def test_an_argument_that_is_not_read_is_not_guarded():
    f = jit(lambda x, unused: x + 1)
    assert [f(1, other) for other in (1, "a", np.ones(2))] == [2, 2, 2]
    assert f.stats.compiles == 1 and "unused" not in f.explain()


def test_overlap_is_a_reason_to_compile_again():
    @jit
    def copy(source, out):
        for i in range(len(out)):
            out[i] = source[i]

    a = np.arange(9.0)
    copy(a[:8], np.zeros(8))
    assert "no written array overlaps another" in copy.explain()
    copy(a[:8], a[1:])
    assert not a.any() and "`out` and `source` overlap" in copy.explain()


@pytest.mark.filterwarnings("ignore:.*runs in Python")
def test_the_cache_holds_no_arrays_and_dies_with_its_function():
    def noisy(values):
        str(values)
        for i in range(len(values)):
            values[i] += 1

    gc.disable()
    try:
        for function in (jit(total), jit(noisy)):
            array = np.ones(3)
            function(array)
            watched = weakref.ref(array)
            del array
            assert watched() is None
    finally:
        gc.enable()
    watched = weakref.ref(function), weakref.ref(noisy)
    del function, noisy
    gc.collect()
    assert [reference() for reference in watched] == [None, None]


@pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
def test_the_cache_does_not_hold_an_array_through_its_method():
    f, values = jit(lambda method: method()), np.ones(3)
    alive = weakref.ref(values)
    assert f(values.sum) == 3
    del values
    assert alive() is None


def test_a_new_array_is_freed_if_the_call_fails_or_leaves_it_behind():
    @jit(strict=True)
    def f(n):
        out = np.zeros(1 << 16)
        out[n] = 1
        if n:
            return out
        return None

    tracemalloc = pytest.importorskip("tracemalloc")
    f(1)
    tracemalloc.start()
    for _ in range(20):
        f(0), f(1)
        with pytest.raises(IndexError):
            f(1 << 20)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1 << 19


def test_threads_share_one_cache():
    f = jit(total, max_variants=2)
    arrays = [np.ones(3 + k % 2, dtype) for k in range(60) for dtype in ("f4", "f8")]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(f, arrays)) == [total(array) for array in arrays]
    assert f.stats.calls == len(arrays)


def test_a_long_loop_lets_threads_run_and_signals_arrive():
    @jit(strict=True)
    def spin(x):
        while x != 0.5:
            x = x * x
        return x

    def interrupt():
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    assert spin(0.5) == 0.5
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            spin(1.0)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_the_ir_has_places_and_prints(load):
    f = load(SCALED).f
    function = f.ir(2.0)
    spans = {node.span.text: node.span for node in walk(function)}
    assert spans["x * SCALE"].line == 5 and spans["x * SCALE"].caller.line == 9
    assert function.script().startswith("def f(x: float64):")
    assert "for i in range(0, 3):" in jit(total).ir(np.ones(3)).script()
    assert f.stats == (0, 0, 0, 0)
