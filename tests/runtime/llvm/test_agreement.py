"""Random kernels give the same results, the same writes and the same errors on both back ends."""

import random

import numpy as np
import pytest

from irloom.runtime import build
from irloom.script import parse

BUFFERS = {
    "A": "int32", "B": "int32", "C": "int8", "D": "uint16", "E": "int64", "U": "uint64",
    "F": "float32", "G": "float64", "H": "float16", "K": "bfloat16",
}  # fmt: skip
SIZE = 24

pytestmark = pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")


class Author:
    """Writes one random kernel. Its indices and divisors are mostly, but not always, valid."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops, self.scalars, self.buffers, self.names = [], {}, dict(BUFFERS), 0
        self.fuses = False

    def kernel(self):
        params = ", ".join(f'{name}: T.Buffer(({SIZE},), "{ty}")' for name, ty in BUFFERS.items())
        lines = ["@T.prim_func", f"def f({params}, n: T.int32):", *self.block(3, False, 4)]
        return "\n".join(lines)

    def block(self, depth, jumps, length=2):
        outer = dict(self.scalars), dict(self.buffers)
        count = self.random.randint(1, length)
        lines = [f"    {line}" for _ in range(count) for line in self.statement(depth, jumps)]
        self.scalars, self.buffers = outer
        return lines

    def statement(self, depth, jumps):
        choose, self.names = self.random.choice, self.names + 1
        name, ty = f"x{self.names}", choose(list(BUFFERS.values()))
        kinds = ["store"] * 4 + ["scalar", "update", "scratch"] + ["jump"] * jumps
        kind = choose(kinds + (["for"] * (3 * depth) + ["if", "while"] if depth else []))
        if kind == "for":
            loop = choose(["range", "range", "T.vectorized", "T.unroll"])
            bounds = choose(["8", "2, 7", "1", "16"] + ["n", "n - 2, 9"] * (loop == "range"))
            self.loops.append(name)
            self.fuses = loop == "T.vectorized"
            body = self.block(0 if loop == "T.vectorized" else depth - 1, loop != "T.vectorized")
            self.fuses = False
            return [f"for {self.loops.pop()} in {loop}({bounds}):", *body]
        if kind == "while":
            head = [f"{name} = 0", f"while {name} < n and {self.test()}:", f"    {name} += 1"]
            return head + self.block(depth - 1, True)
        if kind == "if":
            head = f"if {self.test()}:"
            return [head, *self.block(depth - 1, jumps), "else:", *self.block(depth - 1, jumps)]
        if kind == "jump":
            return [f"if {self.test()}:", f"    {choose(['break', 'continue'])}"]
        if kind == "scratch":
            self.buffers[name] = ty
            size = choose([SIZE, "n + 20"])
            fill = [f"for z in range({size}):", f"    {name}[z] = 0"]
            return [f'{name} = T.alloc_buffer(({size},), "{ty}")', *fill]
        if kind != "store":
            if kind == "update" and self.scalars:
                name, ty = choose(list(self.scalars.items()))
            line = f"{name} = {self.value(ty, 2)}"
            self.scalars[name] = ty
            return [line]
        name, ty = choose(list(self.buffers.items()))
        return [f"{name}[{self.index()}] = {self.value(ty, 3)}"]

    def index(self):
        choose = self.random.choice
        i, j = (self.loops or ["n"])[-1], choose([*self.loops, "n"])
        usual = [i] * 12 + [
            j,
            f"{i} + 1",
            f"20 - {i}",
            f"({i} * 3 + {j}) % {SIZE}",
            "3",
            "A[5] % 9",
        ]
        return choose(usual * 3 + [f"{i} + {j}", f"{i} * 2", f"{i} - 1", f"C[{i}] // 5"])

    def test(self):
        ty = self.random.choice(list(BUFFERS.values()))
        symbol = self.random.choice(["<", "<=", "==", "!=", ">"])
        return f"{self.value(ty, 1)} {symbol} {self.value(ty, 0)}"

    def value(self, ty, depth):
        choose = self.random.choice
        if depth == 0:
            loads = [(f"{name}[{self.index()}]", held) for name, held in self.buffers.items()]
            leaves = [*loads, *self.scalars.items(), *((i, "int32") for i in [*self.loops, "n"])]
            text, held = choose([leaf for leaf in leaves if leaf[1] == ty] * 6 + leaves)
            return text if held == ty else f'T.Cast("{ty}", {text})'
        a, b = self.value(ty, depth - 1), self.value(ty, self.random.randrange(depth))
        forms = ["({} + {})", "({} - {})", "({} * {})", "T.min({}, {})", "T.max({}, {})"]
        if "float" in ty:
            forms += ["({} / {})", "T.floor({})", "T.abs({})"]
            del forms[: self.fuses]  # There, a sum with a product may be rounded only once.
        else:
            forms += ["({} // ({} | 1))", "({} % ({} | 1))", "({} ^ {})", "({} // {})"]
            forms += ["({} >> ({} & 7))", "({} << ({} & 7))", "T.truncmod({}, {} | 1)"]
        if self.random.random() < 0.1:
            return f"T.{choose(['Select', 'if_then_else'])}({self.test()}, {a}, {b})"
        return choose(forms).format(a, b)


class VectorAuthor(Author):
    """Writes `T.vectorized` loops, of which many can become vector instructions."""

    def block(self, depth, jumps, length=2):
        if self.loops:
            return super().block(0, False)
        self.loops, self.fuses = ["i"], True
        head = f"    for i in T.vectorized({self.random.choice(['8', '2, 7', '11'])}):"
        return [head, *(f"    {line}" for line in super().block(0, False, 3))]

    def index(self):
        return self.random.choice(["i"] * 30 + ["i + 1", "20 - i", "i * 2", "3", "i % 3", "n + i"])


def outcome(kernel, seed, overlapping):
    """The arrays after a call, as text so that NaNs are equal, and the error if there was one."""
    generator, arrays = np.random.default_rng(seed), []
    for ty in BUFFERS.values():
        if "float" in ty:
            values = generator.choice(
                [0, -0.0, 0.1, -1.5, 3, 700, np.inf, np.nan, -6e4, 1e-6], SIZE
            )
        else:
            values = generator.choice(
                [0, 1, -1, 2, 5, -7, 100, -(2**31), 2**63 - 1, -(2**63)], SIZE
            )
        arrays.append(values.astype(ty))
    if overlapping:
        shared = np.append(arrays[0], arrays[1])
        arrays[:2] = shared[:SIZE], shared[1 : SIZE + 1]
    error = None
    try:
        kernel(*arrays, int(generator.integers(0, 13)))
    except (IndexError, ArithmeticError) as caught:
        error = type(caught), str(caught)
    return error, [repr(array.tolist()) for array in arrays]


@pytest.mark.parametrize("author", [Author, VectorAuthor])
@pytest.mark.parametrize("seed", range(30))
def test_the_back_ends_agree(author, seed):
    text = author(seed).kernel()
    function = parse(text)
    reference = build(function, backend="python", optimize_guards=False)
    native = build(function, backend="llvm", optimize_guards=seed % 4 != 0)
    for trial in range(4):
        inputs = (seed, trial), trial == 3 and seed % 2
        assert outcome(native, *inputs) == outcome(reference, *inputs), text
