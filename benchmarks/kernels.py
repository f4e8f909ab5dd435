"""Kernels built by irloom's LLVM back end, beside TVM compiled for this CPU and beside Numba.

All three get the same memory and the same number of threads, and must give the same result. Only
irloom checks its indices. Give parts of kernels' names to time just those.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean, median
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import tvm
from kernels_suite import CASES, Array, Case
from timing import best_times, print_table
from tvm.script import tirx as tvm_tirx

from irloom.runtime import build
from irloom.runtime.llvm.pool import thread_count
from irloom.script import parse

CPU = llvmlite.binding.get_host_cpu_name()
SMALL = """
@T.prim_func
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32"), C: T.Buffer((8,), "float32")):
    for i in range(8):
        C[i] = A[i] + B[i]
"""


def arrays_for(case: Case) -> list[Array]:
    """Aligned to 64 bytes, so that TVM takes them without a copy."""
    random = np.random.default_rng(0)
    arrays: list[Array] = []
    for place, shape in enumerate(case.shapes):
        size = 4 * int(np.prod(shape))
        raw = np.empty(size + 64, np.uint8)
        raw = raw[-raw.ctypes.data % 64 :][:size]
        if place == case.index:
            arrays.append(raw.view(np.int32).reshape(shape))
            arrays[-1][...] = random.integers(0, case.shapes[0][0], shape)
        else:
            arrays.append(raw.view(np.float32).reshape(shape))
            arrays[-1][...] = random.uniform(-2, 2, shape)
    return arrays


def with_irloom(text: str, arrays: list[Array], checks: bool = True) -> Callable[[], object]:
    return partial(build(parse(text), backend="llvm", checks=checks), *arrays)


def with_tvm(text: str, arrays: list[Array]) -> Callable[[], object]:
    function = tvm.script.from_source(text, {"T": tvm_tirx})
    built = tvm.compile(function, target={"kind": "llvm", "mcpu": CPU})
    return partial(built["main"], *map(tvm.runtime.from_dlpack, arrays))


def run_times(case: Case, arrays: list[Array]) -> dict[str, float]:
    contenders: dict[str, Callable[[], object]] = {
        "irloom": with_irloom(case.text, arrays),
        "unchecked": with_irloom(case.text, arrays, checks=False),
        "tvm": with_tvm(case.text, arrays),
        "numba": partial(numba.njit(parallel=case.parallel)(case.loops), *arrays),
    }
    results = []
    for name, contender in contenders.items():
        arrays[-1][...] = 0
        contender()
        results.append(arrays[-1].copy())
        np.testing.assert_allclose(results[-1], results[0], rtol=1e-3, atol=1e-4, err_msg=name)
    # Each pool's threads spin for a while after a loop, and must not be timed with the next one's.
    return quickest_calls(contenders, rest=0.1 if case.parallel else 0)


def quickest_calls(contenders: dict[str, Callable[[], object]], rest: float) -> dict[str, float]:
    """The quickest single call of each, from short turns. A call is seldom interrupted."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(5 if rest else 25):
        for name, contender in contenders.items():
            time.sleep(rest)
            now = time.perf_counter()
            end = now + (0.05 if rest else 0.005)
            while now < end:
                before = now
                contender()
                now = time.perf_counter()
                best[name] = min(best[name], now - before)
    return best


def first_result_times(case: Case, arrays: list[Array]) -> dict[str, float]:
    contenders = {
        "irloom": lambda: with_irloom(case.text, arrays)(),
        "tvm": lambda: with_tvm(case.text, arrays)(),
    }
    return best_times(contenders, rounds=3)


def fresh_process_times() -> dict[str, float]:
    """From starting Python to the result of one small kernel, imports included."""
    scripts = {
        "irloom": "from irloom.script import parse; from irloom.runtime import build;"
        "build(parse(text), backend='llvm')(*arrays)",
        "tvm": "import tvm.script; from tvm.script import tirx as T;"
        "function = tvm.script.from_source(text, {'T': T});"
        f"built = tvm.compile(function, target={{'kind': 'llvm', 'mcpu': {CPU!r}}});"
        "built['main'](*map(tvm.runtime.tensor, arrays))",
    }
    head = f"import numpy; text = {SMALL!r}; arrays = numpy.ones((3, 8), 'float32');"
    contenders = {
        name: partial(subprocess.run, [sys.executable, "-c", head + script], check=True)
        for name, script in scripts.items()
    }
    return best_times(contenders, rounds=2)


def small_call_times() -> dict[str, float]:
    def add(a: Array, b: Array, c: Array) -> None:
        for i in range(8):
            c[i] = a[i] + b[i]

    arrays: list[Any] = [np.ones(8, np.float32) for _ in range(3)]
    contenders = {
        "irloom": with_irloom(SMALL, arrays),
        "numba": partial(numba.njit(add), *arrays),
    }
    return best_times(contenders, rounds=15, calls=20_000)


def main() -> None:
    threads = min(thread_count(), numba.get_num_threads())
    os.environ.update(
        IRLOOM_NUM_THREADS=str(threads), TVM_NUM_THREADS=str(threads), TVM_BIND_THREADS="0"
    )
    numba.set_num_threads(threads)
    print(f"CPU: {CPU}, with {threads} threads for parallel loops\n")
    rows: list[tuple[Any, ...]] = []
    affine = []
    for case in CASES:
        if any(part in case.name for part in sys.argv[1:] or [""]):
            arrays = arrays_for(case)
            first, run = first_result_times(case, arrays), run_times(case, arrays)
            ratios = [run["irloom"] / run[peer] for peer in ("tvm", "numba", "unchecked")]
            sooner = first["tvm"] / first["irloom"]
            rows.append((case.name, run["irloom"] * 1e6, *ratios, first["irloom"] * 1e3, sooner))
            affine += ratios[2:] if case.index is None else []
    _, _, to_tvm, to_numba, _, _, soonest = zip(*rows, strict=True)
    header = ["Kernel", "Run (µs)", "÷ TVM", "÷ Numba", "÷ unchecked"]
    print_table([*header, "Text to first result (ms)", "Times sooner than TVM"], rows)
    small, fresh = small_call_times(), fresh_process_times()
    summary = [
        ("Run time ÷ TVM's, geometric mean", geometric_mean(to_tvm)),
        ("Run time ÷ TVM's, median", median(to_tvm)),
        ("Run time ÷ TVM's, worst", max(to_tvm)),
        ("Run time ÷ Numba's, geometric mean", geometric_mean(to_numba)),
        ("Run time ÷ unchecked, worst with affine indices", max(affine or [1.0])),
        ("First result, times sooner than TVM, geometric mean", geometric_mean(soonest)),
        ("First result, times sooner than TVM, worst", min(soonest)),
        ("The same from a new process, imports included", fresh["tvm"] / fresh["irloom"]),
        ("Call with three small arrays (ns)", small["irloom"] * 1e9),
        ("That call ÷ Numba's", small["irloom"] / small["numba"]),
    ]
    print_table(["Measure", "Result"], summary)


if __name__ == "__main__":
    main()
