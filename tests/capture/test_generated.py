"""Generated loop functions, against plain Python. IRLOOM_JIT_SEEDS=a:b tries other seeds."""

import os
import random

import numpy as np
import pytest

DTYPES = ["float64", "float32", "int64", "int32", "int8", "uint8", "uint64", "bool"]
SCALARS = [0, 1, -2, 7, 300, 0.0, -1.5, 2.25, True, np.float32(1.5), np.int8(-3), np.uint8(200)]
SCALARS += [2**40, -(2**62)]
OPERATORS = [*"+++--**/%", "//"]
FUNCTIONS = ["abs", "float", "int", "math.sqrt", "math.floor", "np.float32", "np.abs", "-", "round"]
ERRSTATES = [{}, {"all": "ignore"}, {"all": "raise"}, {"divide": "ignore", "over": "raise"}, {}]
NAMES = ["x", "y", "z"]
SEEDS = range(*map(int, os.environ.get("IRLOOM_JIT_SEEDS", "0:30").split(":")))
HELPERS = """
LIMIT = 3
seen = []

def clamp(value, low=-2):
    if value < low:
        return low
    return value

def first_above(array, bound):
    for position in range(len(array)):
        if array[position] > bound:
            return position
    return -1

def bump(array, position):
    array[position] += 1
    return array[position]
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choose = self.random.choice
        self.counters = []
        self.breaks = seed % 4 == 0

    def position(self):
        if not self.counters or self.random.random() < 0.1:
            return self.choose(["0", "-1", "1", "-2", "n", "first_above(a, x)"])
        return self.choose(self.counters) + self.choose(["", "", "", "", " - 1", " % 2", " - n"])

    def element(self):
        array = self.choose("aabbmt")
        return (
            f"m[{self.position()}, {self.position()}]"
            if array == "m"
            else f"{array}[{self.position()}]"
        )

    def value(self, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            constants = ["1", "2", "-3", "0.5", "n", "LIMIT", "len(a)", "m.shape[1]"]
            constants += [self.choose(["2654435761", "(1 << 62)", "1e300", "1e-300"])]
            return self.choose(
                [
                    self.element(),
                    self.element(),
                    self.choose(constants),
                    *NAMES[:2],
                    self.choose([*self.counters, "z"]),
                ]
            )
        a, b = self.value(depth - 1), self.value(depth - 1)
        return self.choose(
            [
                *[f"({a} {self.choose(OPERATORS)} {b})"] * 6,
                f"{self.choose(FUNCTIONS)}({a})",
                f"{self.choose(['min', 'max'])}({a}, {b})",
                f"({a} if {self.condition(0)} else {b})",
                f"({a} {self.choose(['and', 'or'])} {b})",
                self.choose([f"clamp({a})", f"clamp({a}, low={b})", f"bump(b, {self.position()})"]),
            ]
        )

    def condition(self, depth=1):
        test = f"{self.value(depth)} {self.choose(['<', '<=', '>', '==', '!='])} {self.value(0)}"
        return self.choose(
            [test, test, f"not {test}", f"{test} and {self.value(0)}", f"0 <= {test}"]
        )

    def block(self, depth):
        count = self.random.randint(1, 3)
        return [f"    {line}" for _ in range(count) for line in self.statement(depth)]

    def loop(self, depth):
        counter = f"i{depth}"
        header = self.choose(
            [
                *[[f"for {counter} in range(len(a)):"]] * 3,
                [f"for {counter} in range(n):"],
                [f"for {counter} in range(len(b) - 1, -1, {self.choose([-1, -2])}):"],
                [f"for {counter} in reversed(range(1, n)):"],
                [f"for {counter}, y in enumerate(a):"],
                [f"{counter} = -1", f"while {counter} < n - 1:", f"    {counter} += 1"],
            ]
        )
        self.counters.append(counter)
        body = self.block(depth - 1)
        self.counters.pop()
        return header + body

    def statement(self, depth):
        kind = self.random.random()
        if depth and kind < 0.2:
            return self.loop(depth)
        if depth and kind < 0.4:
            lines = [f"if {self.condition()}:", *self.block(depth - 1)]
            for header in (f"elif {self.condition(0)}:", "else:"):
                lines += [header, *self.block(depth - 1)] if self.random.random() < 0.3 else []
            return lines
        if kind > 0.9:
            jumps = ["break", "continue"] * bool(self.counters) + [f"return {self.value(1)}"]
            return [f"if {self.condition(0)}:", f"    {self.choose(jumps)}"]
        if self.breaks and kind > 0.82:
            return [self.choose([f"seen.append({self.value(1)})", "x = {0: y}[0]"])]
        if 0.73 < kind <= 0.76:
            return ["t, u = u, t"]
        target = self.choose([*NAMES, self.element(), self.element()])
        if kind > 0.76:
            return [f"x, {target} = {self.value(1)}, x"]
        return [f"{target} {self.choose(['=', '=', '+=', '+=', '-=', '*='])} {self.value()}"]

    def function(self):
        start = [f"t = np.zeros(6, np.{self.choose(DTYPES)})", f"y = {self.choose(['0', '1.0'])}"]
        start += ["u = np.ones(5, t.dtype)"] + ["z = 1"] * (self.random.random() < 0.8)
        lines = [*start, *self.loop(3), *self.statement(2), "return x, y, z, t, u"]
        return "@jit\ndef f(a, b, m, x, n):\n" + "".join(f"    {line}\n" for line in lines)


def arguments(seed):
    pick = random.Random(seed).choice
    numbers = np.random.default_rng(seed)

    def array(*shape):
        return (numbers.normal(size=shape) * 4).round(1).astype("float64").astype(pick(DTYPES[:5]))

    size = pick([0, 3, 5, 5, 5])
    a, m = array(size), array(5, 6)
    b = pick([array(5), array(5), array(10)[::-2], array(5).astype(pick(DTYPES)), a, a[::-1], m[1]])
    return a, b, pick([m, m, m.T]), pick(SCALARS), pick([0, 2, 3, 4, 7])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_function_agrees_with_python(seed, load, agree, native):
    writer = Writer(seed)
    text = writer.function()
    print(text)
    module = load(HELPERS + text)
    for trial in range(3 * seed, 3 * seed + 2):
        module.seen.clear()
        errstate = ERRSTATES[(seed + trial) % len(ERRSTATES)]
        agree(module.f, make=lambda trial=trial: arguments(trial), **errstate)
        half = len(module.seen) // 2
        assert repr(module.seen[:half]) == repr(module.seen[half:])
    if not writer.breaks:  # Nothing in it needs Python, unless NumPy itself refuses an operation.
        reasons = [line for line in module.f.explain().split("\n") if line.startswith("break at")]
        fair = "bool", "so many types", "not defined"
        assert all(any(words in line for words in fair) for line in reasons), reasons


def plain_loop(seed):
    """A loop of the kind that is first tried without its checks."""
    choose = random.Random(seed).choice

    def value(depth):
        if not depth:
            return choose(["a[i]", "b[i]", "a[i - 1]", "a[i]", "x", "total", "2", "0.5", "i"])
        function = choose(["", "", "", "", "abs", "math.sqrt", "np.float32", "int", "float"])
        return f"{function}({value(depth - 1)} {choose('++-**/')} {value(choose([0, depth - 1]))})"

    lines = [f"x = {value(2)}"] * choose([0, 1])
    lines += choose([[], [], [f"if {value(1)} > 3:", f"    x = {value(1)}"]])
    for _ in range(choose([1, 2])):
        lines.append(choose(["b[i] = ", "b[i] += ", "a[i - 1] = ", "total += "]) + value(1))
    body = "".join(f"        {line}\n" for line in lines)
    start = "    x = total = a[0]\n    for i in range(1, len(a)):\n"
    return f"@jit(strict=True)\ndef f(a, b):\n{start}{body}    return total, i\n"


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_rare_value_in_a_long_loop_has_pythons_effect(seed, load, agree, native):
    print(text := plain_loop(seed))
    f, numbers = load(text).f, np.random.default_rng(seed)
    dtype = np.dtype(DTYPES[seed % 5])
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    for rare in (1, 0, limits.max, limits.min, *[np.nan] * (dtype.kind == "f")):
        a, b = numbers.integers(1, 4, (2, 1200)).astype(dtype)
        a[numbers.integers(1200)] = rare
        agree(f, a, b, **ERRSTATES[seed % 3 * 2])
