"""Scratch buffers move into loops and shrink, and never lose a value by it."""

import random
import textwrap

import numpy as np
import pytest

from irloom.runtime import build, lowering
from irloom.runtime.core import nodes as core
from irloom.runtime.lowering import lower
from irloom.runtime.placement import Plan
from irloom.script import parse


def kernel(body, scratch="(16, 16)"):
    return parse(f"""
@T.prim_func(s_tir=True)
def main(A: T.Buffer((16, 16), "int32"), B: T.Buffer((16, 16), "int32"), n: T.int32):
    S = T.sblock_alloc_buffer({scratch}, "int32")
{textwrap.indent(textwrap.dedent(body), "    ")}
""")


def shape_of(function):
    """The number of elements in each allocation, and the kind of the first loop."""
    found = list(core.statements(lower(function).functions["main"].body))
    counts = [getattr(s.count, "value", None) for s in found if isinstance(s, core.Allocate)]
    return counts, next(s.kind for s in found if isinstance(s, core.Loop))


def result(function, backend):
    out = np.zeros((16, 16), "int32")
    try:
        build(function, backend)(np.arange(1, 257, dtype="int32").reshape(16, 16), out, 16)
    except IndexError as problem:
        return out.tolist(), str(problem)
    return out.tolist(), None


@pytest.fixture(autouse=True)
def reads_of_zeros(monkeypatch):
    """A move must keep even those reads of unwritten scratch that `build` could refuse."""
    monkeypatch.setattr(lowering.program, "refuse_unwritten_reads", lambda *args: None)


def unplanned(function, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(lowering.program, "plan_allocations", lambda *args: Plan())
        return result(function, "python")


CASES = {
    "overlapping rows": (
        """
        for i in T.parallel(n - 2):
            for r, j in T.grid(3, 16):
                S[i + r, j] = A[i + r, j] * 2
            for j in range(16):
                B[i, j] = S[i, j] + S[i + 2, 15 - j]
        """,
        ([48], "parallel"),
    ),
    "tiles of a fused loop": (
        """
        for f in T.parallel(16):
            for g in range(16):
                S[f // 4 * 4 + g // 4, f % 4 * 4 + g % 4] = f + g
            for i, j in T.grid(4, 4):
                B[f // 4 * 4 + i, f % 4 * 4 + j] = S[f // 4 * 4 + i, f % 4 * 4 + j]
        """,
        ([16], "parallel"),
    ),
    "sums that start from zeros": (
        """
        for i in T.parallel(16):
            for k, j in T.grid(3, 16):
                S[i, j] += A[k, j]
                B[i, j] = S[i, j]
        """,
        ([16], "parallel"),
    ),
    "a sum that starts in the first turn": (
        """
        for i in T.parallel(16):
            for k, j in T.grid(3, 16):
                if k == 0:
                    S[0, j] = i
                S[0, j] += A[k, j]
                B[i, j] = S[0, j]
        """,
        ([16], "parallel"),
    ),
    "a matched region": (
        """
        for i in T.parallel(8):
            with T.sblock("fill"):
                M = T.match_buffer(S[i : i + 2, 4:8], (2, 4), "int32")
                for r, j in T.grid(2, 4):
                    M[r, j] = A[i, j] + r
            B[i, 0] = S[i + 1, 7]
        """,
        ([8], "parallel"),
    ),
    "a sliding window": (
        """
        for i in range(1, 16):
            for j in range(16):
                S[i, j] = A[i, j]
            for j in range(16):
                B[i, j] = S[i, j] - S[i - 1, j]
        """,
        ([256], "serial"),
    ),
    "a value carried in a parallel loop": (
        """
        for i in T.parallel(1, 16):
            S[i, 0] = S[i - 1, 0] + A[i, 0]
            B[i, 0] = S[i, 0]
        """,
        ([256], "serial"),
    ),
    "a value kept between inner turns": (
        """
        for i in T.parallel(16):
            for t in range(16):
                if A[t, i] % 3 == 0:
                    S[i, 0] = t
                B[i, t] = S[i, 0]
        """,
        ([], "parallel"),
    ),
    "a fill that breaks off": (
        """
        for i in range(16):
            for j in range(16):
                if j > 15 - i:
                    break
                S[0, j] = A[i, j]
            B[i, 0] = S[0, 9]
        """,
        ([256], "serial"),
    ),
    "an index that wraps": (
        """
        for i in range(n):
            S[i * 1103515245 % 7, 0] = A[i, 0]
            B[i, 0] = S[i * 1103515245 % 7, 0]
        """,
        ([256], "serial"),
    ),
    "an index past the declared shape": (
        """
        for i in range(16):
            for r in range(2):
                S[i + r, 0] = A[i, r]
            B[i, 0] = S[i + 1, 0]
        """,
        ([2], "serial"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_buffer_takes_what_a_turn_needs_and_gives_the_same_result(name, backend, monkeypatch):
    body, expected = CASES[name]
    function = kernel(body)
    assert shape_of(function) == expected
    assert result(function, backend) == unplanned(function, monkeypatch)


def test_a_symbolic_buffer_shrinks_too():
    function = kernel(CASES["overlapping rows"][0], "(n, 16)")
    assert shape_of(function) == ([48], "parallel")


def random_body(chance):
    def index(names):
        a, b = chance.choice(names), chance.choice(names)
        forms = [a, a, a, f"{a} + 1", f"{a} + {b}", f"{a} * 2 + {b}", f"{a} // 2", f"{a} % 2", "0"]
        return chance.choice([*forms, f"3 - {a}", f"T.min({a}, {b})", f"A[{a}, {b}] % 4"])

    def lines(names, rows, may_test):
        found = []
        for _ in range(chance.randint(1, 3)):
            kind, name = chance.random(), "jkm"[len(names) - 1]
            element = f"S[{chance.choice(rows)}, {index(names)}]"
            if kind < 0.35 and len(names) < 3:
                bounds = chance.choice(["4", "4", "2", "1, 4", f"{names[-1]} + 1", "0, 4, 2"])
                found += [f"for {name} in range({bounds}):", *inside([*names, name], rows)]
            elif kind < 0.5 and may_test:
                test = chance.choice(["== 0", "== 1", "< 2", "> 0", "!= 1"])
                found += [f"if {index(names)} {test}:", *inside(names, rows, may_jump=True)]
            elif kind < 0.8:
                found.append(f"{element} {chance.choice(['=', '=', '+='])} A[i, {names[-1]}]")
            else:
                found.append(f"B[i, 0] = B[i, 0] * 3 + {element}")
        return found

    def inside(names, rows, may_jump=False):
        jump = [chance.choice(["break", "continue"])] * (may_jump and chance.random() < 0.15)
        return [f"    {line}" for line in (*lines(names, rows, not may_jump), *jump)]

    rows = chance.choice([["0"], ["i"], ["i", "i + 1"], ["i // 2"], ["i * 2", "i * 2 + 1"]])
    last = f"    B[i, 1] = S[{chance.choice(rows)}, {index(['i'])}]"
    return "\n".join(["for i in range(4):", *inside(["i"], rows), last])


def test_random_loops_give_the_same_results_with_and_without_a_plan(monkeypatch):
    moved = 0
    for seed in range(120):
        body = random_body(random.Random(seed))
        function = kernel(body)
        moved += shape_of(function)[0] != [256]
        assert result(function, "python") == unplanned(function, monkeypatch), body
    assert 20 < moved < 100


@pytest.mark.parametrize(
    ("loops", "axes", "kind"),
    [
        ("for k in T.parallel(16):\n    for j in range(16):", "k, j", "serial"),
        ("for f in T.parallel(256):\n    for _ in range(1):", "f // 16, f % 16", "serial"),
        ("for j in T.parallel(16):\n    for k in range(16):", "k, j", "parallel"),
    ],
)
def test_a_parallel_loop_over_a_reduce_axis_runs_in_order(loops, axes, kind, backend):
    k, j = axes.split(", ")
    function = kernel(f"""
{loops}
        with T.sblock("sum"):
            vk = T.axis.reduce(16, {k})
            vj = T.axis.spatial(16, {j})
            with T.init():
                B[0, vj] = 0
            B[0, vj] += A[vk, vj]
""")
    assert shape_of(function)[1] == kind
    assert result(function, backend)[0][0] == [16 * j + 1936 for j in range(16)]


def test_a_buffer_whose_address_is_taken_stays_where_it_is():
    body = (
        "for i in range(16):\n    S[i, 0] = i\n    T.evaluate(T.isnullptr(T.address_of(S[i, 0])))"
    )
    assert shape_of(kernel(body))[0] == [256]
