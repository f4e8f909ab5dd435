"""What ten times the program costs, in CPU time and peak memory, as a multiple of the small one."""

import gc
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

from timing import best_times, print_table

from irloom.ir import save, structural_equal
from irloom.runtime import build, to_tvm
from irloom.script import parse
from irloom.tools import check

SMALL = 1000
KERNEL = '@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n'


def statements(count):
    return KERNEL + "".join(f"    A[{k % 4}] += {k}\n" for k in range(count))


def scalars(count):
    lines = (f"    s{k + 1} = s{k} + A[{k % 4}]\n" for k in range(count))
    return f"{KERNEL}    s0 = 0\n{''.join(lines)}    A[0] = s{count}\n"


def functions(count):
    member = "    @T.prim_func\n    def f{0}(A: T.Buffer((4,))):\n        A[0] = {0}\n"
    return "@I.ir_module\nclass Module:\n" + "".join(map(member.format, range(count)))


def bindings(count):
    lines = (f"    x{k + 1} = R.add(x{k}, x0)\n" for k in range(count))
    header = '@R.function\ndef main(x0: R.Tensor((4,), "float32")):\n'
    return f"{header}{''.join(lines)}    return x{count}\n"


def operations(text, folder):
    program, twin = parse(text), parse(text)
    file = folder / f"{len(text)}.tvmscript"
    file.write_text(text, encoding="utf-8")
    return {
        "parse": partial(parse, text),
        "print": program.script,
        "equality": partial(structural_equal, program, twin),
        "save": partial(save, program, folder / "program.irloom"),
        "build": partial(build, program, backend="python"),
        "sanitize": partial(build, program, backend="python", sanitize=True),
        "check": partial(check, file),
        "export": partial(to_tvm, program),
    }


def peak_bytes(operation):
    gc.collect()  # Empties CPython's free lists, from which a small run would draw unseen.
    tracemalloc.start()
    operation()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(small, large):
    times = best_times({"small": small, "large": large}, rounds=3, clock=time.process_time)
    return f"{times['large'] / times['small']:.1f} / {peak_bytes(large) / peak_bytes(small):.1f}"


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for make in (statements, scalars, functions, bindings):
            small, large = (operations(make(size), Path(folder)) for size in (SMALL, 10 * SMALL))
            rows.append([make.__name__, *(growth(small[name], large[name]) for name in small)])
    print_table([f"{10 * SMALL} against {SMALL}: time / memory", *small], rows)


if __name__ == "__main__":
    main()
