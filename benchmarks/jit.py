"""`irloom.jit` against `numba.njit`: run time, first call, and the overhead of a cached call."""

import gc
import time
import warnings
from functools import partial
from statistics import geometric_mean
from types import FunctionType

import numba
import numpy as np
from jit_suite import array_cases, cases
from timing import best_times, print_table

import irloom

SCALE = 2.0


def fresh(function):
    """A copy that neither compiler has seen."""
    return FunctionType(function.__code__.replace(), function.__globals__)


def first_call(decorator, function, args):
    start = time.perf_counter()
    compiled = decorator(fresh(function))
    compiled(*args)
    return time.perf_counter() - start, compiled


def compare_runs():
    rows = []
    compilers = {"irloom": partial(irloom.jit, strict=True), "numba": numba.njit}
    for function, args in cases().items():
        first, compiled = dict.fromkeys(compilers, float("inf")), {}
        for _ in range(3):
            for name, decorator in compilers.items():
                seconds, compiled[name] = first_call(decorator, function, args)
                first[name] = min(first[name], seconds)
        compiled["symbolic"] = compilers["irloom"](fresh(function))
        for scale in (5, 10):
            compiled["symbolic"](*next(a for f, a in cases(scale).items() if f is function))
        gc.freeze()
        expected = np.copy(function(*args))
        for name in ("irloom", "symbolic"):
            np.testing.assert_array_equal(compiled[name](*args), expected, strict=True)
        run = best_times({name: partial(f, *args) for name, f in compiled.items()}, 25, 3)
        ratios = run["irloom"] / run["numba"], run["symbolic"] / run["numba"]
        firsts = first["irloom"] * 1e3, first["numba"] / first["irloom"]
        rows.append((function.__name__, run["numba"] * 1e3, *ratios, *firsts))
    means = [geometric_mean(column) for column in list(zip(*rows, strict=True))[1:]]
    header = "numba, ms", "time / numba's", "with symbolic sizes", "first call, ms", "times as fast"
    print_table(("function", *header), [*rows, ("geometric mean", *means)])


def add(x, y):
    return x + y


def scale(values, out):
    for i in range(len(values)):
        out[i] = values[i] * SCALE


def total(values):
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


def squares(values):
    out = np.empty(len(values))
    for i in range(len(values)):
        out[i] = values[i] * values[i]
    return out


def repeat(function, args):
    for _ in range(2000):
        function(*args)


def compare_overhead():
    values, rows = np.ones(4), []
    for label, function, args in (
        ("two numbers", add, (1, 2.0)),
        ("two arrays and a global", scale, (values, np.ones(4))),
        ("gives a NumPy scalar", total, (values,)),
        ("gives a new array", squares, (values,)),
    ):
        both = {"irloom": irloom.jit(function, strict=True), "numba": numba.njit(function)}
        for compiled in both.values():
            compiled(*args)
        gc.freeze()
        best = best_times({name: partial(repeat, f, args) for name, f in both.items()}, 100)
        ours, theirs = (best[name] / 2000 * 1e9 for name in both)
        rows.append((label, round(ours), round(theirs), ours / theirs))
    print_table(("cached call", "irloom, ns", "numba, ns", "ratio"), rows)


def compare_array_programs():
    rows = []
    for function, args in array_cases().items():
        compiled = {"numpy": function, "numba": numba.njit(fresh(function))}
        compiled["irloom"] = irloom.jit(function, strict=True)
        results = {name: f(*map(np.copy, args)) for name, f in compiled.items()}
        np.testing.assert_array_equal(results["irloom"], results["numpy"], strict=True)
        run = best_times({name: partial(f, *args) for name, f in compiled.items()}, 25, 3)
        rows.append((function.__name__, run["irloom"] / run["numpy"], run["irloom"] / run["numba"]))
    print_table(("array program", "time / numpy's", "time / numba's"), rows)


def lowest(items, count=2):
    return sorted(items)[:count]


def compare_fallback():
    rows = []
    with warnings.catch_warnings(action="ignore"):
        both = {"jit": irloom.jit(lowest), "plain": lowest}
        for label, args in (("all arguments", ([3, 1, 2], 2)), ("with a default", ([3, 1, 2],))):
            best = best_times({name: partial(repeat, f, args) for name, f in both.items()}, 100)
            rows.append((label, *(round(best[name] / 2000 * 1e9) for name in both)))
    print_table(("call that runs in Python", "jit, ns", "plain, ns"), rows)


if __name__ == "__main__":
    for decorator in (irloom.jit, numba.njit):  # Neither pays for its start-up in the figures.
        decorator(fresh(squares))(np.ones(4))
    gc.freeze()  # Timing collects often, and Numba has many objects.
    compare_runs()
    compare_overhead()
    compare_array_programs()
    compare_fallback()
