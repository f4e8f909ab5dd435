"""A block that does not list its reads and writes gets those that TVM would infer."""

from textwrap import indent

import pytest

from irloom.ir import assert_structural_equal, walk
from irloom.ir.tirx.nodes import SBlock
from irloom.script import parse

HEADER = """@T.prim_func(s_tir=True)
def f(A: T.Buffer((16, 16)), B: T.Buffer((16, 16)), X: T.Buffer((16,), "int32"), n: T.int32):
    for i, j in T.grid(16, 16):
        with T.sblock("b"):
            vi, vj = T.axis.remap("SS", [i, j])
"""
LOOP = "for k in range(8):\n    "


def kernel(body):
    return HEADER + indent(body, " " * 12) + "\n"


@pytest.mark.parametrize(
    "body",
    [
        "B[vi, vj] = A[1 + vi, 2 * vj]",
        "B[vi, vj] = A[vi - 1, vj] + A[vi + 1, vj] + A[vi, vj + 1]",
        "B[vi, vj] = A[vi, vj] + A[vj, vi]",
        'B[T.Cast("int32", vi), vj] = A[T.Cast("int32", vi * 2) + 1, vj]',
        "B[X[vi], vj] = A[X[vj], 0]",
        "v = T.axis.reduce(X[0], j)\nB[vi, v] = A[X[1], vj]",
        "T.writes(B[X[vi], 0])\nB[0, 0] = A[vi, vj]",
        "C = T.match_buffer(A[X[vi], 0:4], (4,))\nC[0] = B[vi, vj]",
        "y: T.let = vi + 1\nB[y, vj] = 0",
        "with T.init():\n    B[vi, 0] = 0\nB[vi, 0] += A[vi, vj]",
        "T.writes(B[0, 0])\nB[vi, vj] = A[vi, vj]",
        "B[vi, T.ramp(vj, 1, 4)] = A[vi, T.ramp(vj, 2, 4)]",
        'T.evaluate(T.call_extern("int32", "g", A.access_ptr("r"), B.access_ptr("w")))',
        "C = T.sblock_alloc_buffer((4,))\nC[0] = A[vi, vj]\nB[vi, vj] = C[0]",
        "C = T.match_buffer(A[vi, vj : vj + 8], (8,))\n" + LOOP + "C[k] = 0",
        "for k in range(n):\n    B[vi, k] = A[vi, vj + k]",
        "for k in range(vi):\n    for m in range(k):\n        B[k, m] = 0",
        "for k in range(1):\n    B[vi + k, k] = 0",
        LOOP + "B[7 - k, vi - k * 2] = A[(vi * 8 + k) // 4, (vi * 8 + k) % 16]",
        LOOP + "B[X[k], X[k] % 4] = A[T.max(k - 1, 0), T.min(k + 1, 7)]",
        LOOP + "if k < 3:\n        B[vi, k] = 0\n    else:\n        X[k] = 0",
        LOOP + "if k < n:\n        B[vi, k] = 0",
        LOOP + "B[vi, k] = T.if_then_else(1 <= k and k < 7, A[vi, k - 1], 0)",
        LOOP + 'with T.sblock("c"):\n        v = T.axis.S(16, vj + k)\n        B[vi, v] = A[v, 0]',
    ],
)
def test_regions_are_those_of_tvm(tvm, body):
    printed = parse(kernel(body)).script()
    tvm.ir.assert_structural_equal(*map(tvm.script.from_source, (printed, kernel(body))))


@pytest.mark.parametrize(
    ("body", "reads", "writes"),
    [
        ("y = A[vi, vj]\nB[vi, vj] = y", "A[vi, vj]", "B[vi, vj]"),
        ("T.evaluate(A.data)", "A[0:16, 0:16]", "A[0:16, 0:16]"),
        ("C = T.decl_buffer((4,), data=A.data)\nX[vi] = C[0]", "A[0:16, 0:16]", "X[vi]"),
        ('t = T.launch_thread("threadIdx.x", 4)\nB[vi, t] = 0', "", "B[vi, 0:4]"),
    ],
)
def test_blocks_that_tvm_gives_up_on_get_regions_that_cover_them(body, reads, writes):
    listed = f"T.reads({reads})\nT.writes({writes})\n{body}"
    assert_structural_equal(parse(kernel(body)), parse(kernel(listed)))


def test_a_region_is_placed_at_its_first_access():
    function = parse(kernel("B[vi, vj] = A[vi, 0] + A[vi, 1]"))
    block = [node for node in walk(function) if type(node) is SBlock][-1]
    assert block.reads[0].span.text == "A[vi, 0]"
    assert block.writes[0].span.text.startswith("B[vi, vj]")


def test_a_long_index_does_not_recurse():
    function = parse(kernel(LOOP + "X[" + " + ".join(["k"] * 2000) + "] = 0"))
    block = [node for node in walk(function) if type(node) is SBlock][-1]
    assert int(block.writes[0].region[0].extent) == 14001
