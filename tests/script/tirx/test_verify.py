"""Ill-formed kernels are refused at the offending name, once for each cause."""

from textwrap import indent

import pytest

from irloom.ir import Var
from irloom.ir.tirx.nodes import Evaluate, SeqStmt
from irloom.ir.tirx.verify import verify
from irloom.ir.types import INT32
from irloom.script import DiagnosticError, parse

HEADER = """@T.prim_func(s_tir=True)
def f(A: T.Buffer((16, 16)), X: T.Buffer((16,), "int32"), n: T.int32, h: T.handle):
"""
BLOCK = """for i, j in T.grid(16, 16):
    with T.sblock("b"):
        vi = T.axis.spatial(16, i)
"""


def kernel(body):
    return HEADER + indent(body, "    ") + "\n"


def in_block(body):
    return BLOCK + indent(body, " " * 8)


def problems(text):
    with pytest.raises(DiagnosticError) as caught:
        parse(text)
    return caught.value.diagnostics


ILL_FORMED = [
    (in_block("A[vi, j] = A[j, j]"), "loop-variable-in-block", "j"),
    (in_block("T.reads(A[j, 0])\nX[vi] = 0"), "loop-variable-in-block", "j"),
    (in_block('with T.sblock("c"):\n    X[j] = 0'), "loop-variable-in-block", "j"),
    ("m = T.int32()\nX[0] = m + m\nX[1] = m", "undefined-variable", "m"),
    ("m = T.int32()\nC = T.alloc_buffer((m,))", "undefined-variable", "m"),
    ("m = T.int32()\nfor i in range(m):\n    X[i] = 0", "undefined-variable", "m"),
    ("C = T.Buffer((4,))\nC[0] = 0", "undefined-variable", "C"),
    ('t = T.env_thread("threadIdx.x")\nX[t] = 0', "undefined-variable", "t"),
    (
        't = T.env_thread("threadIdx.x")\nwith T.launch_thread(t, 4):\n    X[t] = 0\nX[t] = 1',
        "out-of-scope",
        "t",
    ),
    ("m = T.int32()\nX[0] = T.Let(m, where={m: 2})\nX[1] = m", "undefined-variable", "m"),
    ("m = T.int32()\nT.bind(3, var=m)\nT.bind(4, var=m)", "redefined-variable", "m"),
]
WELL_FORMED = [
    in_block("T.where(j < 3)\nX[vi] = 0"),
    in_block('for k in range(4):\n    with T.sblock("c"):\n        A[vi, k] = 0'),
    in_block("X[vi] = 0") + "\n    A[i, j] = 0",
    in_block("m = T.int32()\nC = T.match_buffer(A[vi, 0:4], (m,))\nC[m - 1] = 0"),
    "m = T.int32()\nC = T.match_buffer(h, (m * 2,))\nX[0] = m",
    't = T.env_thread("threadIdx.x")\n' + "with T.launch_thread(t, 4):\n    X[t] = 0\n" * 2,
    "while X[0] < 3:\n    if n > 0:\n        break",
]


@pytest.mark.parametrize(("body", "code", "name"), ILL_FORMED)
def test_the_offending_name_is_underlined_once(body, code, name):
    (found,) = problems(kernel(body))
    assert (found.code, found.span.text) == (code, name)
    assert found.notes[0].message == "declared here"
    assert found.notes[0].span.line < found.span.line


def test_tvm_draws_the_same_line(tvm):
    for body, _, _ in ILL_FORMED:
        with pytest.raises(Exception, match="well-formed"):
            tvm.script.from_source(kernel(body))
    for body in WELL_FORMED:
        tvm.script.from_source(kernel(body))


@pytest.mark.parametrize("body", [*WELL_FORMED, in_block("y = A[vi, 0]\nA[vi, 1] = y")])
def test_well_formed_kernels_pass(body):
    assert verify(parse(kernel(body), check_well_formed=False)) == []


def test_blocks_need_s_tir():
    (found,) = problems(kernel(in_block("X[vi] = 0")).replace("(s_tir=True)", ""))
    assert "s_tir=True" in found.render()


def test_a_jump_needs_a_loop():
    (found,) = problems(kernel("for i in range(4):\n    X[i] = 0\nT.evaluate(T.break_loop())"))
    assert (found.code, found.span.line) == ("misplaced", 5)


def test_heavily_shared_expressions_are_not_expanded():
    function = parse(kernel("T.evaluate(n)"))
    shared = function.params[2] + Var("stray", INT32)
    body = SeqStmt(tuple(Evaluate(shared := shared * shared) for _ in range(2000)))
    grown = function.replace(body=body)
    assert [found.message for found in verify(grown)] == ["`stray` has no value here"]


def test_a_large_expression_is_checked_again_outside_its_loop():
    function = parse(kernel("for i in range(4):\n    T.evaluate(i)"))
    loop = function.body
    large = Evaluate(sum([loop.loop_var] * 500))
    escaped = function.replace(body=SeqStmt((loop.replace(body=large), large)))
    assert [found.code for found in verify(escaped)] == ["out-of-scope"]


def test_each_line_that_uses_a_loop_variable_in_a_block_is_reported():
    found = problems(kernel(in_block("with T.init():\n    X[j] = 0\nX[j] += X[j]")))
    assert [(each.span.line, each.span.text) for each in found] == [(7, "j"), (8, "j")]
