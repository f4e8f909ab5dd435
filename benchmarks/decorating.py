"""The cost of decorating, source checks included, as the number of definitions in a file grows.

Run with no arguments. The peer is Apache TVM, if it is installed.
"""

import argparse
import ast
import gc
import importlib.util
import itertools
import sys
import tempfile
from pathlib import Path
from textwrap import indent

from timing import best_times, print_table

COUNTS = (50, 125, 250, 500)
ROUNDS = 4
KERNEL = """\
@{decorator}
def kernel_{number}(A: T.Buffer((N, 64), "float32"), B: T.Buffer((N,), "float32")):
    for i, k in T.grid(N, 64):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi] = T.float32(0)
            B[vi] = B[vi] + A[vi, vk] * T.float32({number})
"""
LAYOUTS = {
    "functions": lambda kernels: "N = 8\n" + "".join(kernels),
    "classes": lambda kernels: (
        "N = 8\n"
        + "".join(f"@I.ir_module\nclass Module:\n{indent(each, '    ')}" for each in kernels)
    ),
    "in a factory": lambda kernels: f"def build(N):\n{indent(''.join(kernels), '    ')}build(8)\n",
}
_numbers = itertools.count()


def program(package: str, layout: str, count: int) -> str:
    decorator = "T.prim_func(s_tir=True)"
    kernels = [KERNEL.format(decorator=decorator, number=number) for number in range(count)]
    return f"from {package}.script import ir as I, tirx as T\n" + LAYOUTS[layout](kernels)


def importer(folder: Path, text: str):
    """Each call runs a file that has not been seen before, compiled beforehand as if cached."""
    ready = []
    for _ in range(ROUNDS):
        path = folder / f"kernels_{next(_numbers)}.py"
        path.write_text(text)
        ready.append((path, compile(text, path, "exec")))

    def run() -> None:
        path, code = ready.pop()
        module = importlib.util.module_from_spec(
            importlib.util.spec_from_file_location(path.stem, path)
        )
        sys.modules[path.stem] = module
        exec(code, vars(module))
        del sys.modules[path.stem]

    return run


def main(folder: Path) -> None:
    rows = []
    for layout in LAYOUTS:
        contenders = {count: importer(folder, program("irloom", layout, count)) for count in COUNTS}
        # Whether a full collection falls into a round depends on what earlier rounds have left.
        gc.disable()
        times = best_times(contenders, ROUNDS)
        gc.enable()
        each = [times[count] / count * 1e6 for count in COUNTS]
        rows.append([layout, *map(round, each), each[-1] / each[0]])
    header = [f"µs each, of {count}" for count in COUNTS]
    print_table(["layout (collector off)", *header, "last / first"], rows)

    text = program("irloom", "functions", 200)
    contenders = {"ast.parse": lambda: ast.parse(text), "irloom": importer(folder, text)}
    if importlib.util.find_spec("tvm"):
        contenders["tvm"] = importer(folder, program("tvm", "functions", 200))
    times = best_times(contenders, ROUNDS)
    rows = [[name, time * 1e3, time / times["irloom"]] for name, time in times.items()]
    print_table(["200 definitions", "ms", "times irloom's"], rows)

    text = Path(argparse.__file__).read_text(encoding="utf-8") + program("irloom", "functions", 1)
    contenders = {"compile": lambda: compile(text, "", "exec"), "import": importer(folder, text)}
    times = best_times(contenders, ROUNDS)
    rows = [[name, time * 1e3, time / times["compile"]] for name, time in times.items()]
    print_table(["One definition after all of argparse.py", "ms", "times compile's"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
