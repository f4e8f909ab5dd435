"""Generated array programs, against NumPy. IRLOOM_JIT_SEEDS=a:b tries other seeds."""

import os
import random
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from irloom import jit
from irloom.script import DiagnosticError

DTYPES = ["f8", "f8", "f8", "f4", "f4", "i8", "i4", "i1", "u1", "?", "c16", "c8"]
SCALARS = [2, -3, 0.5, 2.0, 300, 2**62, True, np.float32(1.5), np.int8(3), np.float64(-2), 1 - 2j]
ERRSTATES = [{}, {"all": "ignore"}, {"all": "ignore"}, {"all": "raise"}]
UNARY = [
    *("-{}", "abs({})", "{} ** 2", "{} ** 0.5", "{} ** -1", "{} ** 3", "{} ** 1.5", "{}.copy()"),
    *("np.exp({})", "np.sqrt({})", "np.sin({})", "np.log({})", "np.tanh({})", "np.floor({})"),
    *("np.sign({})", "np.isnan({})", "np.conj({})", "{}.real", "np.clip({}, -1, 2)"),
    *("{}.astype(np.float32)", "{}.astype(int)", "np.flip({})", "np.ones_like({})", "{}[::-1]"),
]
BINARY = [
    *(f"{{}} {symbol} {{}}" for symbol in [*"++--***//<", "//", "%", "**", ">=", "=="]),
    *(f"np.{name}({{}}, {{}})" for name in ("maximum", "minimum", "arctan2", "logical_and")),
]
REDUCTIONS = [*["sum"] * 4, "max", "min", "mean", "mean", "prod", "any", "all", "std", "argmax"]
VIEWS = {
    "": ["s", "s", "2", "0.25", "v[1]", "m[1, 2]"],
    "n": ["v", "v", "w", "m[:, 1]", "t[1, :, 0]", "np.arange(len(v))", "v[order]"],
    "k": ["m[1]", "t[0, 1]", "m.T[:, -1]"],
    "nk": ["m", "m", "t[1]", "t[0, ::-1]", "m[order]", "np.triu(m, 1)"],
    "kn": ["m.T", "m.copy().reshape(-1, len(v))"],
    "cnk": ["t"],
}


class Writer:
    """An expression is written for a shape, which has a letter for each axis."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choose = self.random.choice

    def operand(self, shape, depth):
        """One that broadcasts to `shape`."""
        if shape == "nk" and self.random.random() < 0.2:
            return f"{self.value('n', depth)}[:, None]"
        return self.value(self.choose([shape, shape, shape[1:], ""]), depth)

    def reduced(self, shape, depth):
        sources = [(s, a) for s in VIEWS for a in range(len(s)) if s[:a] + s[a + 1 :] == shape]
        sources += [(s, None) for s in VIEWS if s] * (not shape)
        sources += [("cnk", (0, 2))] * (shape == "n") + [("cnk", (0, 1))] * (shape == "k")
        if not sources:
            return self.value(shape, depth)
        source, axis = self.choose(sources)
        name = self.choose(REDUCTIONS[: -1 if type(axis) is tuple else None])
        return f"np.{name}({self.value(source, depth)}, axis={axis})"

    def product(self, shape, depth):
        pairs = {"": ("n", "n"), "n": ("nk", "k"), "k": ("n", "nk")}
        if shape == "nk":
            return f"np.outer({self.value('n', depth)}.copy(), {self.value('k', depth)}.copy())"
        if shape not in pairs:
            return self.value(shape, depth)
        x, y = (self.value(part, depth) for part in pairs[shape])
        return self.choose([f"({x} @ {y})", f"np.dot({x}, {y})"])

    def value(self, shape, depth):
        kind, depth = self.random.random(), depth - 1
        if depth < 0 or kind < 0.1:
            return self.choose(VIEWS[shape])
        if kind < 0.22 or (not shape and kind < 0.6):
            return self.reduced(shape, depth)
        if kind < 0.32 or not shape:
            return self.product(shape, depth)
        own = self.value(shape, depth)
        if kind < 0.5:
            return f"({self.choose(UNARY).format(own)})"
        if kind < 0.56:
            return f"np.where({own} > 0, {self.operand(shape, depth)}, {self.operand(shape, 0)})"
        pair = [own, self.operand(shape, depth)]
        self.random.shuffle(pair)
        return f"({self.choose(BINARY).format(*pair)})"

    def statement(self):
        shape = self.choose(["n", "n", "k", "nk", "nk", "cnk", ""])
        value, kind = self.value(shape, 2), self.random.random()
        targets = {"n": ["v[:]", "m[:, 1]", "w[::-1]"], "k": ["m[1]", "t[0, 1]"], "cnk": ["t[...]"]}
        targets["nk"] = ["m[:]", "t[1]", "m[:, ::-1]"]
        if shape and kind < 0.4:
            return f"{self.choose(targets[shape])} {self.choose(['=', '=', '+=', '*='])} {value}"
        if shape == "n" and kind < 0.6:
            return self.choose(
                [f"v[1:] = {value}[:-1]", f"v[{value} > 0] = 1", f"y = v[{value} < 1]"]
            )
        return f"{self.choose('xyz')} = {value}"

    def function(self):
        lines = [self.statement() for _ in range(3)]
        if self.random.random() < 0.3:
            lines[1:] = ["for _ in range(2):", *(f"    {line}" for line in lines[1:])]
        names = "".join(f"{n}, " for n in "xyz" if any(f"{n} = " in line for line in lines))
        body = "".join(f"    {line}\n" for line in [*lines, f"return ({names})"])
        return f"def f(v, w, m, t, s, order):\n{body}"


def arguments(seed, trial):
    """The dtypes and the layouts follow from `seed`, and the sizes from `trial` too."""
    pick, numbers = random.Random(seed).choice, np.random.default_rng([seed, trial])
    usual = pick(DTYPES)
    n, k = int(numbers.choice([2, 3, 9, 40, 150])), int(numbers.choice([3, 3, 17, 33]))

    def array(*shape):
        dtype, layout = np.dtype(pick([usual, usual, pick(DTYPES)])), pick("CCCCFsr")
        values = numbers.normal(size=(2, 2 * shape[0], *shape[1:])) * 3
        values = values[0] + 1j * values[1] if dtype.kind == "c" else values[0]
        if dtype.kind == "f" and numbers.random() < 0.2:
            values.flat[::5] = numbers.choice([0.0, -0.0, np.nan, np.inf], len(values.flat[::5]))
        values = (values.astype(int) if dtype.kind in "iu" else values).astype(dtype)
        half = values[: shape[0]]
        return {"C": half, "F": np.asfortranarray(half), "s": values[::2], "r": half[::-1]}[layout]

    v, m, t = array(n), array(n, k), array(2, n, k)
    w = pick([array(n), array(n), v, m[:, 0]])
    return v, w, m, t, pick(SCALARS), numbers.integers(-n, n, n)


def program(seed):
    """A text that NumPy itself takes."""
    writer = Writer(seed)
    while True:
        exec(text := writer.function(), names := {"np": np})
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error")
            with suppress(TypeError, ValueError, OverflowError, np.exceptions.ComplexWarning):
                names["f"](*arguments(seed, 0))
                return text


@pytest.mark.parametrize(
    "seed", range(*map(int, os.environ.get("IRLOOM_JIT_SEEDS", "0:30").split(":")))
)
def test_a_generated_array_program_agrees_with_numpy(seed, load, agree, native):
    print(text := program(seed))
    plain = load(text).f
    f = jit(plain, strict=True)  # It runs natively even if that gains nothing.
    for trial in range(3):
        make = partial(arguments, seed, trial)
        try:
            agree(f, make=make, **ERRSTATES[seed % 4])
        except DiagnosticError as problem:
            assert all(found.code == "not-captured" for found in problem.diagnostics)
            agree(jit(plain), make=make, **ERRSTATES[seed % 4])
