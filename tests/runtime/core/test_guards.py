"""The pass that removes and hoists guards."""

import random
import re
import textwrap

import numpy as np
import pytest

from irloom.runtime import build
from irloom.runtime.core import nodes as core
from irloom.runtime.core.guards import optimize
from irloom.runtime.lowering import lower
from irloom.script import parse

pytestmark = pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")


def kernel(body, params='A: T.Buffer(("n",), "int32"), B: T.Buffer(("m",), "int32")', dims="n m"):
    declared = "".join(
        f"    {dim} = T.{'int64' if 'L' in dim else 'int32'}()\n" for dim in dims.split()
    )
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return parse(f"@T.prim_func(s_tir={'sblock' in body})\ndef main({params}):\n{declared}{body}\n")


def fates(function, **options):
    """What became of the guards of the body, leaving out those of the signature."""
    lines = build(function, "python", **options).explain().splitlines()[1:]
    return [line.split()[0] for line in lines if ".shape[" not in line.partition("`: ")[2]]


PROVED = {
    "a loop's range": "for i in range(n):\n  A[i] = A[n - 1 - i]",
    "a stencil": "for i in range(1, n - 1):\n  A[i] = A[i - 1] + A[i + 1]",
    "a triangle": "for i in range(n):\n  for j in range(i):\n    A[i - j] += A[j]",
    "a condition": "for i in range(n):\n  if i < m:\n    B[i] = A[i]",
    "an else": "for i in range(n):\n  if i >= m:\n    A[i] = 0\n  else:\n    B[i] = 0",
    "a break": "for i in range(n):\n  if i >= m:\n    break\n  B[i] = 0",
    "a short circuit": "for i in range(n):\n  if i > 0 and A[i - 1] > 0:\n    A[i] = 0",
    "padding": "for i in range(m):\n  B[i] = T.if_then_else(2 <= i and i - 2 < n, A[i - 2], 0)",
    "padding by or": "for i in range(m):\n  B[i] = T.if_then_else(i == 0 or i > n, 0, A[i - 1])",
    "a clamp": "for i in range(n):\n  A[i] = A[T.max(T.min(i - 3, n - 1), 0)]",
    "a reflection": "for i in range(n):\n  A[i] = A[T.Select(i < 1, 0, i - 1)]",
    "a remainder": "for i in range(n):\n  A[A[i] % n] = 1",
    "a step": "for i in range(0, n, 3):\n  A[i] = 1",
    "a backward step": "for i in range(n - 1, -1, -1):\n  A[i] = 1",
    "a while": "k = 0\nwhile 0 <= k and k < n:\n  k = A[k]",
    "a mask": "C = T.alloc_buffer((16,), 'int32')\nfor i in range(n):\n  C[A[i] & 15] = 1",
}


@pytest.mark.parametrize("body", PROVED.values(), ids=PROVED)
def test_a_proved_guard_is_there_without_the_pass_and_gone_with_it(body):
    function = kernel(body)
    assert set(fates(function, optimize_guards=False)) == {"kept"}
    assert fates(function) == []


SCHEDULED = {
    "fused": "for f in range(nL * mL):\n  A[f // mL, f % mL] = 1",
    "split with a predicate": """
        for i, jo, ji in T.grid(nL, (mL + 7) // 8, 8):
            with T.sblock():
                vj = T.axis.spatial(mL, jo * 8 + ji)
                vi = T.axis.spatial(nL, i)
                T.where(jo * 8 + ji < mL)
                A[vi, vj] = 1
    """,
    "split with a tail": """
        for i, jo in T.grid(nL, (mL + 7) // 8):
            for ji in range(T.min(8, mL - jo * 8)):
                A[i, jo * 8 + ji] = 1
    """,
    "fused and split": """
        for fo, fi in T.grid((nL * mL + 31) // 32, 32):
            if fo * 32 + fi < nL * mL:
                A[(fo * 32 + fi) // mL, (fo * 32 + fi) % mL] = 1
    """,
    "flattened": """
        Flat = T.decl_buffer((nL * mL,), "int32", data=A.data)
        for i, j in T.grid(nL, mL):
            Flat[i * mL + j] = 1
    """,
}


@pytest.mark.parametrize("body", SCHEDULED.values(), ids=SCHEDULED)
def test_scheduled_loops_over_symbolic_shapes_keep_no_guard(body):
    matched = f'A = T.match_buffer(a, (nL, mL), "int32")\n{textwrap.dedent(body)}'
    function = kernel(matched, "a: T.handle", "nL mL")
    assert fates(function, optimize_guards=False)
    assert fates(function) == []
    array = np.zeros((3, 13), "int32")
    build(function, "python")(array)
    assert array.all()


def test_an_earlier_guard_proves_a_later_one():
    function = kernel("k: T.let = B[0]\nA[k] = 1\nA[k] += 1\nA[k // 2] = 0")
    assert len(fates(function, optimize_guards=False)) == 9
    assert fates(function) == ["kept"] * 3


def test_a_hoisted_guard_makes_the_same_writes_before_the_same_error(backend):
    function = kernel("for i in range(n):\n  B[i] = A[i]")
    assert fates(function) == ["hoisted"]
    source, target = np.arange(1, 6, dtype="int32"), np.zeros(3, "int32")
    with pytest.raises(IndexError, match=r"index 3 is out of bounds for `B`"):
        build(function, backend)(source, target)
    assert target.tolist() == [1, 2, 3]


def test_a_hoisted_guard_does_not_raise_for_an_access_that_never_happens(backend):
    function = kernel("for i in range(n):\n  if A[i] > 0:\n    B[i] = A[i]")
    target = np.zeros(1, "int32")
    build(function, backend)(np.array([7, 0, 0], "int32"), target)
    assert target.tolist() == [7]


def test_an_invariant_divisor_and_assertion_are_hoisted():
    params = 'A: T.Buffer((8,), "int32"), d: T.int32, x: T.float32'
    function = kernel("for i in range(8):\n  assert x > 0.5, 'small'\n  A[i] //= d", params, "")
    assert fates(function) == ["hoisted"] * 2


def test_explain_says_why_a_guard_stays():
    text = build(kernel("for i in range(m):\n  B[i] = A[B[i]]"), "python").explain()
    assert re.search(r"kept +line 6, `A\[B\[i\]\]`: .* below its extent \(it depends on data", text)


@pytest.mark.parametrize("index", ["i * k", "i * k // k", "(i * k + 1) % 2147483647", "i + k + k"])
def test_an_index_that_wraps_is_still_checked(index, backend):
    params = 'A: T.Buffer((4,), "int32"), k: T.int32'
    body = f"for i in range(2, 3):\n  if {index} < 4:\n    A[{index}] = 1"
    if "%" in index:
        body = f"for i in range(2, 3):\n  A[{index}] = 1"
    with pytest.raises(IndexError):
        build(kernel(body, params, ""), backend)(np.zeros(4, "int32"), 2**30 + 8)


def test_a_hoisted_test_does_not_overflow(backend):
    params = 'A: T.Buffer((4,), "int32"), k: T.int64, count: T.int64'
    built = build(kernel("for i in range(count):\n  A[i * k] = 1", params, ""), backend)
    with pytest.raises(IndexError):
        built(np.zeros(4, "int32"), 2**62, 5)


@pytest.mark.parametrize(
    ("fill", "zeroed"),
    [
        ("for i, j in T.grid(n, 4):\n  C[i, j] = 1", False),
        ("for i, j in T.grid(n, 3):\n  C[i, j] = 1", True),
        ("C[0, 0] = 1\nfor i, j in T.grid(n, 4):\n  C[i, j] += 1", True),
        ("for i, j in T.grid(n, 4):\n  C[i, 0] = 1", True),
        ("for i, j in T.grid(n, 4):\n  if A[i] > 0:\n    C[i, j] = 1", True),
        ("for i, j in T.grid(n, 4):\n  if A[i] > 0:\n    break\n  C[i, j] = 1", True),
        ("for i, j in T.grid(n, 4):\n  C[i, j] = C[i - 1, j] if i > 0 else 1", True),
    ],
)
def test_scratch_is_zeroed_unless_it_is_filled_first(fill, zeroed):
    program = lower(kernel(f"C = T.alloc_buffer((n, 4), 'int32')\n{fill}\nA[0] = C[0, 0]"))
    optimize(program)
    statements = core.statements(program.functions["main"].body)
    assert [s.zeroed for s in statements if isinstance(s, core.Allocate)] == [zeroed]


class RandomKernel:
    """Loops and conditions around accesses that are mostly, but not always, in bounds."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.dtype = self.random.choice(["int32", "int32", "int64"])
        self.lines = []
        self.block(["n", "m", "k"], 1, in_loop=False)

    def integer(self, names, depth=2):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.3:
            return pick(
                [*names[-3:], *names[3:], *names, "s", f"T.{self.dtype}({pick([0, 1, 2])})"]
            )
        a, b, small = self.integer(names, depth - 1), self.integer(names, depth - 1), pick("1234")
        forms = [f"({a} + {b})", f"({a} - {b})", f"({a} + {small})", f"({a} - {small})"] * 2
        forms += [f"({a} * {small})", f"({a} * {b})", f"({a} // {small})", f"({a} % {small})"]
        forms += [f"({a} {pick(['//', '%'])} {pick(names)})", f"T.truncmod({a}, {pick(names)})"]
        forms += [f"T.min({a}, {b})", f"T.max({a}, {b})", f"({a} & 3)", f"({a} >> 1)"]
        forms += [f"T.if_then_else({self.condition(names, 0)}, {a}, {b})", f"B[{a}]"]
        forms += [f"T.{self.dtype}(T.{pick(['int8', 'uint8', 'uint32'])}({pick(names)} + {a}))"]
        return pick(forms)

    def condition(self, names, depth=1):
        symbol = self.random.choice(["<", "<", "<=", ">", ">=", "==", "!="])
        text = f"{self.random.choice(names[-2:])} {symbol} {self.integer(names, depth)}"
        if depth and self.random.random() < 0.3:
            text += f" {self.random.choice(['and', 'or', 'and not'])} {self.condition(names, 0)}"
        return text

    def index(self, names, extent):
        text, roll = self.integer(names), self.random.random()
        if roll < 0.3:
            return names[-1]
        return f"T.max(T.min({text}, {extent} - 1), 0)" if roll < 0.5 else text

    def block(self, names, depth, in_loop):
        pad, pick = "    " * depth, self.random.choice
        for _ in range(self.random.randint(1, 2)):
            kinds = ["for"] * (6 - 2 * depth) + ["if", "safe"] * (depth < 5) + ["store", "set"]
            kind = pick(kinds + ["jump", "store"] * in_loop)
            if kind == "for":
                name, start = f"i{len(self.lines)}", pick(["0", "0", "0", "1", names[-1]])
                start = f"T.max(T.min({start}, 9), -2)" if start == "k" else start
                stop = pick(["n", "m", "n - 1", "3", f"T.min({self.integer(names, 1)}, 6)"])
                stop = f"T.max({stop}, -3)" if "T." in stop else stop
                step = pick(["", "", "", ", 2", ", -1"])
                bounds = f"T.{self.dtype}({start}), T.{self.dtype}({stop}){step}"
                self.lines.append(f"{pad}for {name} in range({bounds}):")
                self.block([*names, name], depth + 1, True)
            elif kind == "if":
                self.lines.append(f"{pad}if {self.condition(names)}:")
                self.block(names, depth + 1, in_loop)
                if self.random.random() < 0.4:
                    self.lines.append(f"{pad}else:")
                    self.block(names, depth + 1, in_loop)
            elif kind == "safe":
                at, slack = self.integer(names), pick(["<", "<", "<="])
                self.lines.append(f"{pad}if 0 <= {at} and {at} {slack} n:\n{pad}    A[{at}] += 1")
            elif kind == "jump":
                self.lines.append(f"{pad}if {self.condition(names)}: {pick(['break', 'continue'])}")
            elif kind == "set":
                self.lines.append(f"{pad}s = {self.integer(names)}")
            else:
                buffer, extent = pick([("A", "n"), ("B", "m")])
                value = self.integer(names, 1)
                self.lines.append(f"{pad}{buffer}[{self.index(names, extent)}] += {value}")

    def text(self):
        ty = self.dtype
        params = f"a: T.handle, b: T.handle, k: T.{ty}"
        head = f"    n = T.{ty}()\n    m = T.{ty}()\n    s = k - k\n"
        head += f"    A = T.match_buffer(a, n, '{ty}')\n    B = T.match_buffer(b, m, '{ty}')\n"
        return f"@T.prim_func\ndef main({params}):\n{head}" + "\n".join(self.lines) + "\n"

    def inputs(self):
        top = np.iinfo(self.dtype).max
        for k in (0, 1, 2, 3, -1, -2, top, -top - 1, top // 2 + 1, 5):
            sizes = [self.random.randint(0, 7) for _ in range(2)]
            yield (
                *(
                    np.array([self.random.randint(-1, 4) for _ in range(n)], self.dtype)
                    for n in sizes
                ),
                k,
            )


def outcome(built, first, second, k):
    """The arrays afterwards and the error. Cells beyond their ends must be left alone."""
    padded = [np.pad(array, 64, constant_values=77) for array in (first, second)]
    try:
        built(padded[0][64:-64], padded[1][64:-64], k)
        problem = None
    except (IndexError, ZeroDivisionError) as caught:
        problem = repr(caught)
    assert all((array[:64] == 77).all() and (array[-64:] == 77).all() for array in padded)
    return [array.tolist() for array in padded], problem


def compare_on_random_kernel(seed, backend):
    """Gives the fates of the kernel's guards, and whether each of its runs failed."""
    generated = RandomKernel(seed)
    function = parse(generated.text())
    reference = build(function, "python", optimize_guards=False)
    optimised, failed = build(function, backend), []
    for inputs in generated.inputs():
        expected = outcome(reference, *inputs)
        assert outcome(optimised, *inputs) == expected, f"{generated.text()}\n{inputs}"
        failed.append(expected[1] is not None)
    return fates(function), failed


def test_the_pass_never_changes_a_result_or_loses_an_error(backend):
    runs = [compare_on_random_kernel(s, backend) for s in range(150 if backend == "python" else 15)]
    assert {fate for found, _ in runs for fate in found} == {"kept", "hoisted"}
    assert 0.1 < np.mean([failed for _, failures in runs for failed in failures]) < 0.9
