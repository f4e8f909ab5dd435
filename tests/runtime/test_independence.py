"""A parallel loop uses threads only if no two of its turns can meet in an element."""

import itertools
import random
import textwrap

import numpy as np
import pytest

from irloom.runtime.core import nodes as core
from irloom.runtime.lowering import lower
from irloom.script import parse

HEAD = """
@T.prim_func
def main(
    A: T.Buffer((4096,), "int32"),
    B: T.Buffer((4096,), "int32"),
    C: T.Buffer((64, 64, 64), "int32"),
    n: T.int32,
    m: T.int32,
):
"""


def has_threads(body):
    program = lower(parse(HEAD + textwrap.indent(textwrap.dedent(body), "    ")))
    statements = core.statements(program.functions["main"].body)
    return any(isinstance(s, core.Loop) and s.kind == "parallel" for s in statements)


def loop(*lines, over="64"):
    return "\n    ".join([f"for i in T.parallel({over}):", *lines])


FLAT = 'F = T.decl_buffer((4096,), "int32", data=B.data)\n'
INDEPENDENT = {
    "elements": loop("B[i] += A[i + 1]"),
    "shifted and reversed": loop("B[n - i] = A[A[i]]"),
    "with a step": loop("B[i] = 1", over="1, n, step=3"),
    "pairs": loop("B[2 * i] = B[2 * i + 1]"),
    "a column, at places that data gives": loop("for j in range(n):", "    C[A[j], i, 0] += 1"),
    "flat rows": loop("for j in range(n):", "    B[i * n + j] = 1", over="m"),
    "flat columns": loop("for j in range(n):", "    B[j * m + i] = 1", over="m"),
    "flat planes": loop("for j, k in T.grid(n, m):", "    B[(i * n + j) * m + k] = 1"),
    "chunks": loop("for j in range(i * 8, T.min(i * 8 + 8, n)):", "    B[j] = 1"),
    "a tested bound": loop("for j in range(n):", "    if j < 8:", "        B[i * 8 + j] = 1"),
    "a scalar": loop("base = i * 4", "for j in range(4):", "    B[base + 3 - j] = 1"),
    "vectors": loop("B[T.Ramp(i * 4, 1, 4)] = A[T.Ramp(i, 1, 4)]"),
    "fused": loop("C[i // 16, i % 16 // 4, i % 4] += 1"),
    "fused, otherwise": loop("C[i // 16, i // 4 % 4, i % 4] += 1"),
    "fused tiles": loop("for j, k in T.grid(4, 8):", "    C[0, i // 8 * 4 + j, i % 8 * 8 + k] = 1"),
    "fused, then split": loop(
        "for j in range(6):", "    C[0, (i * 6 + j) // 9, (i * 6 + j) % 9] = 1"
    ),
    "fused sizes": loop(
        "C[i % (n * m * 4) // (m * 4), i % (m * 4) // 4, i % 4] = 1", over="n * m * 4"
    ),
    "a declared view": FLAT + loop("F[i] = A[i + 1]"),
    "its own scratch": loop('S = T.alloc_buffer((2,), "int32")', "S[0] = i", "B[i] = S[0]"),
}
DEPENDENT = {
    "one element": loop("B[0] += A[i]"),
    "the last wins": loop("B[0] = i"),
    "a remainder": loop("B[i % 8] += 1"),
    "a quotient": loop("C[0, i // 8, 0] += 1"),
    "a histogram": loop("B[A[i]] += 1"),
    "a scatter": loop("B[A[i] + i] = i"),
    "a diagonal": loop("for j in range(8):", "    B[i + j] += 1"),
    "a recurrence": loop("B[i + 1] = B[i] + 1"),
    "a transpose": loop("for j in range(64):", "    C[0, i, j] = C[0, j, i]"),
    "the sum of the digits": loop("B[i // 8 + i % 8] += 1"),
    "a missing digit": loop("C[0, i // 16, i % 4] += 1"),
    "a mask": loop("B[i & 7] += 1"),
    "through a scalar": loop("old = B[0]", "B[0] = old + i"),
    "a scalar that changes": loop("k = i", "if i > 3:", "    k = 0", "B[k] += 1"),
    "a stride that may be zero": loop("B[i * n] += 1"),
    "a product that wraps": loop("B[i * 65536 * 65536] += 1"),
    "long rows": loop("for j in range(n + 1):", "    B[i * n + j] += 1"),
    "long vectors": loop("B[T.Ramp(i * 3, 1, 4)] = A[T.Ramp(i, 1, 4)]"),
    "two views": FLAT + loop("F[i + 1] = B[i]"),
    "strides": 'F = T.decl_buffer((64,), "int32", data=B.data, strides=(n,))\n' + loop("F[i] += 1"),
    "a pointer": 'F = T.decl_buffer((64,), "int32", data=T.address_of(B[1]))\n'
    + loop("B[i] = F[i]"),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_turns_that_are_apart_keep_their_threads(name):
    assert has_threads(INDEPENDENT[name])


@pytest.mark.parametrize("name", DEPENDENT)
def test_turns_that_may_meet_run_in_order(name):
    assert not has_threads(DEPENDENT[name])


def random_index(chance, depth):
    if not depth or chance.random() < 0.2:
        return chance.choice("iiij")
    a, b = (random_index(chance, depth - 1) for _ in range(2))
    size = chance.choice(["2", "3", "4", "6", "n"])
    forms = [f"{a} // {size}", f"{a} % {size}", f"{a} * {size} + {b}", f"{a} + 1", f"20 - {a}"]
    return f"({chance.choice(forms)})"


def turns_meet(elements, inner, n):
    owners = {}
    for i, element in itertools.product(range(12), elements):
        for j in range(n if inner == "n" else int(inner)):
            if owners.setdefault(eval(element, {"i": i, "j": j, "n": n}), i) != i:
                return True
    return False


def test_no_random_loop_whose_turns_meet_gets_threads():
    threaded = 0
    for chance in map(random.Random, range(300)):
        written = [random_index(chance, 2) for _ in range(3)]
        read = [index if chance.random() < 0.8 else random_index(chance, 2) for index in written]
        elements, inner = [", ".join(written), ", ".join(read)], chance.choice("234n")
        body = loop(f"for j in range({inner}):", "    C[{}] = C[{}] + 1".format(*elements), over=12)
        if has_threads(body):
            threaded += 1
            assert not any(turns_meet(elements, inner, n) for n in (1, 2, 5)), body
    assert threaded > 60


SHIFT = """
@I.ir_module
class Module:
    @T.prim_func
    def shift(A: T.Buffer((400_001,), "int32"), B: T.Buffer((400_001,), "int32")):
        for i in T.parallel(400_000):
            B[i + 1] = A[i] + 1

    @T.prim_func
    def main(A: T.Buffer((400_001,), "int32"), B: T.Buffer((400_001,), "int32")):
        Module.shift(A, {})
"""


@pytest.mark.parametrize(("name", "passed"), [("shift", "B"), ("main", "B"), ("main", "A")])
def test_a_loop_over_arguments_that_overlap_runs_in_order(make, backend, name, passed):
    kernel = make(SHIFT.format(passed))[name]
    for _ in range(20 if backend == "llvm" else 1):
        values = np.zeros(400_001, "int32")
        kernel(values, values if passed == "B" else values.copy())
        assert values[-1] == 400_000
