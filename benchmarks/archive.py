"""How many times as fast as parsing it is to load, unpickle, save and pickle a program."""

import pickle
import tempfile
from pathlib import Path

from timing import best_times, print_table

from irloom import parse
from irloom.ir import load, save, walk

KERNEL = """\
@T.prim_func(s_tir=True)
def matmul{k}(A: T.Buffer((64, {n})), B: T.Buffer(({n}, 64)), C: T.Buffer((64, 64))):
    for i, j, k in T.grid(64, 64, {n}):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            T.reads(A[vi, vk], B[vk, vj])
            T.writes(C[vi, vj])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""


def kernels(count: int) -> str:
    lines = "".join(KERNEL.format(k=k, n=k + 2) for k in range(count)).splitlines(keepends=True)
    return "@I.ir_module\nclass Module:\n" + "".join(f"    {line}" for line in lines)


def graph(layers: int) -> str:
    head = '@R.function\ndef main(x0: R.Tensor(("n", 8), "int32"), w: R.Tensor((8, 8), "int32")):\n'
    body = "".join(f"    x{k + 1} = R.nn.relu(R.matmul(x{k}, w)) + x{k}\n" for k in range(layers))
    return f"{head}{body}    return x{layers}\n"


def measure(text: str, calls: int, path: Path) -> list[object]:
    program = parse(text)
    save(program, path)
    pickled = pickle.dumps(program)
    times = best_times(
        {
            "parse": lambda: parse(text),
            "load": lambda: load(path),
            "loads": lambda: pickle.loads(pickled),
            "save": lambda: save(program, path),
            "dumps": lambda: pickle.dumps(program),
        },
        rounds=7,
        calls=calls,
    )
    parsing = times.pop("parse")
    nodes = sum(1 for _ in walk(program))
    return [nodes, path.stat().st_size, parsing * 1e3, *(parsing / t for t in times.values())]


def main() -> None:
    programs = {
        "One small kernel": (KERNEL.format(k=0, n=64), 100),
        "200 kernels": (kernels(200), 1),
        "A graph of 1,000 layers": (graph(1000), 1),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "program.irloom"
        rows = [[name, *measure(*given, path)] for name, given in programs.items()]
    steps = ["load", "pickle.loads", "save", "pickle.dumps"]
    print_table(["Program", "Nodes", "Bytes", "parse, ms", *steps], rows)


if __name__ == "__main__":
    main()
