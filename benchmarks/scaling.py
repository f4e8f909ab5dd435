"""What ten times the program costs, in CPU time and peak memory, as a multiple of the small one.

`scaling.py 10000` starts from that size. It then takes one round, and measures only time.
"""

import ast
import gc
import sys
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

USUAL = 1000
SMALL = int(sys.argv[1]) if sys.argv[1:] else USUAL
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
        "`ast.parse`": partial(ast.parse, text),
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
    rounds = 3 if SMALL == USUAL else 1
    times = best_times({"small": small, "large": large}, rounds, clock=time.process_time)
    memory = f" / {peak_bytes(large) / peak_bytes(small):.1f}" if SMALL == USUAL else ""
    return f"{times['large'] / times['small']:.1f}{memory}"


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for warm_up in operations(bindings(10), Path(folder)).values():
            warm_up()
        for make in (statements, scalars, functions, bindings):
            small, large = (operations(make(size), Path(folder)) for size in (SMALL, 10 * SMALL))
            gc.freeze()  # Or the collector's passes over TVM and the inputs would be counted.
            rows.append([make.__name__, *(growth(small[name], large[name]) for name in small)])
            gc.unfreeze()
    print_table([f"{10 * SMALL} against {SMALL}: time / memory", *small], rows)


if __name__ == "__main__":
    main()
