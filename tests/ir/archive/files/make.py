"""Writes an archive that holds every class: `python make.py NAME.irloom`.

A released file is never written again. When classes are added, write another beside it.
"""

import re
import sys
from pathlib import Path

import numpy as np

from irloom import jit, parse
from irloom.ir import Var, save, ssa, walk
from irloom.ir.expr import NamedInt
from irloom.ir.tirx.steps import Iter
from irloom.ir.types import INT64
from irloom.script import relax as R

OTHERS = """\
@T.inline
def put(A):
    A[0] = T.float32("nan")  # größer

@T.prim_func
def main(A: T.Buffer((4,), "float32"), name: T.handle):
    put(A)
"""


@jit
def ratios(values, count):
    out = np.zeros(count)
    for k in range(count):
        if values[k] < 0:
            continue
        while count > 100:
            count -= 1
        out[k] = values[k] + k / count
    return out


def structured():
    flag, index, total = Var("flag", "bool"), Var("i", "int64"), Var("total", "int64")
    empty = ssa.Block((), (), ())
    loops = ssa.For(0, 4, 1, (), index, empty, ()), ssa.While((), empty, flag, ())
    steps = ssa.Let(3, total), ssa.If(flag, ssa.Block((), loops, ()), empty, ())
    return ssa.Block((flag,), (*steps, ssa.Return((total,))), ())


def contents():
    listed = (Path(__file__).parents[3] / "exchange" / "bridge" / "programs.txt").read_text(
        encoding="utf-8"
    )
    _, *parts = re.split(r"^# (\w+)\n", listed, flags=re.M)
    texts = {**dict(zip(parts[::2], parts[1::2], strict=True)), "inline": OTHERS}
    found = {
        "programs": {name: parse(text, filename=f"{name}.py") for name, text in texts.items()},
        "untracked": parse(OTHERS, filename="untracked.py", track_span=False),
        "jit": ratios.ir(np.zeros(3), 3),
        "dimension": NamedInt(7, INT64, "rows"),
        "device": R.cpu(1),
        "ssa": structured(),
        "values": (np.array([[1, 2]], "int16"), re.IGNORECASE, Iter(4, 1)),
    }
    for node in walk([found["jit"], found["dimension"]]):
        node.span.source_name.name = "make.py"
    return found


if __name__ == "__main__":
    save(contents(), sys.argv[1])
