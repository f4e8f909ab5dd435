"""What does not depend on an unknown value is checked, and what does is never reported."""

import json
import textwrap

import pytest

from irloom.tools import check

FACTORY = """\
from irloom.script import ir as I, relax as R, tirx as T
from helpers import helper

def make(config, n, dtype):
    shape = (n, config.width // 2)

    @T.prim_func(s_tir=True)
    def kernel(A: T.Buffer(shape, dtype), F: T.Buffer((n,), "float32"), B: T.Buffer((4,), "int32")):
"""
GRAPH = """\
from irloom.script import relax as R

def make(n, dtype, activation):
    @R.function
    def main(x: R.Tensor((n, 4), dtype), k: R.Tensor((2, 3), "float32")):
"""


@pytest.fixture
def mistakes(write):
    """The codes of the errors in a body. They must be on the lines that are marked with `#`."""

    def run(body, head=FACTORY):
        text = head + textwrap.indent(body, " " * 8)
        report = check(write("factory.py", text))
        assert (report.checked, len(report.partly_checked), report.skipped) == (1, 1, [])
        marked = [k + 1 for k, line in enumerate(text.split("\n")) if line.endswith("#")]
        assert [each.span.line for each in report.diagnostics] == marked, report.diagnostics
        return [each.code for each in report.diagnostics]

    return run


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("A[0, 0] = T.sqroot(config.x)  #", "unknown-attribute"),
        ("A[0, 0] = helper(config.x, nope)  #", "undefined-name"),
        ("A[0, 0] = config.x if config.y else nope  #", "undefined-name"),
        ("A[0, 0] = config.x if B[0] > 0 else nope  #", "undefined-name"),
        ("A[0, 0] = config.x and nope  #", "undefined-name"),
        ("helper(*config.x, [k + nope for k in config.y])  #", "undefined-name"),
        ("helper(lambda k: k + nope)  #", "undefined-name"),
        ("config.buffer[nope] = 0  #", "undefined-name"),
        ("A[0, 0] = T.max(config.x)  #", "bad-call"),
        ("T.cuda.warpgroup_sync(config.x, 1, 2)  #", "bad-call"),
        ("C = T.alloc_buffer((n,), dtype, scop='local')  #", "unknown-keyword"),
        ("A[0, 0] = T.cast(config.x, 'flaot32')  #", "unknown-dtype"),
        ("A[config.i, 0, 0] = 0  #", "wrong-rank"),
        ("A[config.i,] = 0  #", "wrong-rank"),
        ("C = T.alloc_local((n, n), dtype)\nF[0] = C[0, config.i, 1]  #", "wrong-rank"),
        ("for i in range(n):\n    A[F[i], 0] = 0  #", "not-an-integer"),
        ("for i in range(n):\n    F[i] = i / 2  #", "integer-division"),
        ("x: T.let[T.float32] = B[0]  #", "dtype-mismatch"),
        ("for i, j in T.grid(n, n, n):  #\n    pass", "bad-unpacking"),
        ("for i in range(n):\n    pass\nF[i] = 0  #", "out-of-scope"),
        ("for i in range(n):\n    v = T.axis.spatial(n, i)  #", "misplaced"),
        ("if config.x:\n    try:  #\n        helper()\n    finally:\n        pass", "unsupported"),
        ("if config.x:\n    pass\nelif n:\n    pass\nelse:\n    B[0, 0] = 1  #", "wrong-rank"),
        ("for k in config.list:\n    B[k, k] = 1  #", "wrong-rank"),
        ("while config.x:\n    B[0] = nope  #", "undefined-name"),
        ("with helper() as k:\n    B[k] = nope  #", "undefined-name"),
        ("for i in range(n):\n    with T.sblock():\n        v = T.axis.spatial(n, i)\n"
         "        F[i] = 0  #", "loop-variable-in-block"),
    ],
)  # fmt: skip
def test_a_mistake_beside_an_unknown_value_is_reported(mistakes, body, code):
    assert mistakes(body) == [code]


def test_both_arms_are_checked(mistakes):
    assert len(mistakes("if config.x:\n    B[0] = one  #\nelse:\n    B[0] = two  #")) == 2


@pytest.mark.parametrize(
    "body",
    [
        "B[A[0, 0]] = A[0, 0] / 2 + (A[0, 1] << 1)",
        "for i in range(n):\n    x: T.let[T.int64] = i",
        "F[0:n] = T.Broadcast(0.0, n)\nA[config.index] = A[(*config.index,)]",
        "C = T.alloc_buffer(config.shape)\nC[0, 0, 0] = C[0]",
        "if F.shape[0] == 4:\n    x = 1\nB[0] = x",
        "s = 0\ns += config.x\nF[0] = s / 2",
        "index = T.meta_var([0])\nindex.append(0)\nA[tuple(index)] = 0",
        "index = T.meta_var([0])\nhelper(index)\nA[tuple(index)] = 0",
        "if config.x:\n    C = T.alloc_local((2, 2))\nelse:\n    C = T.alloc_local((2,))\nC[0] = 0",
        "if config.x:\n    raise ValueError('no')\nif config.y:\n    T.static_assert(False)",
        "if config.x and len(B.shape) == 2:\n    B[0, 0] = 1",
        "B[0] = B[0, 0] if len(B.shape) == 2 else (B[0] if config.x else 0)",
        "if len(A.shape) == 1 or len(shape) == 1:\n    A[0] = 1",
        "for k in config.list:\n    if k:\n        B[0] = last\n    last = k",
        "with helper():\n    v = T.axis.spatial(4, 0)",
        "with T.sblock():\n    if config.x:\n        T.reads()\n    else:\n        T.reads(B[0])",
        "@T.inline\ndef get(C, flat):\n    if flat:\n        return C[0]\n    return C[0, 0]\n"
        "B[0] = get(B, config.flat)",
        "config.counter = B[0]\nB[0] = f'{config.x}' in ('a', n)",
    ],
)
def test_what_some_value_would_make_right_is_not_reported(mistakes, body):
    assert mistakes(body) == []


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("y = activation(x)\nreturn R.matmull(y, k)  #", ["unknown-attribute"]),
        ("y = R.matmul(k, k)  #\nreturn activation(y)", ["shape-mismatch"]),
        ("return R.add(activation(x))  #", ["bad-call"]),
        ("with R.dataflow():\n    y = activation(x)\n    z = k\n    R.output(y, z)\nreturn z", []),
        ("if n > 1:\n    return x\nreturn R.matmul(k, R.permute_dims(x))", []),
    ],
)
def test_a_relax_function_is_checked_too(mistakes, body, codes):
    assert mistakes(body, GRAPH) == codes


def test_a_template_is_checked_without_its_constants(mistakes):
    head = (
        "from irloom.script import tirx as T\nif True:\n    @T.jit\n"
        "    def f(A: T.Buffer((N, 2)), *, N: T.constexpr, flag: T.constexpr = False):\n"
    )
    assert mistakes("if flag:\n    A[N, 0, 0] = 1  #\nA[N - 1, 0] = 1", head) == ["wrong-rank"]


def test_a_member_under_an_unknown_condition_is_checked(mistakes):
    head = (
        "from irloom.script import ir as I, tirx as T\ndef make(flag):\n"
        "    @I.ir_module\n    class Module:\n"
    )
    body = "if flag:\n    @T.prim_func\n    def f(A: T.Buffer((2,))):\n        A[0, 0] = 1  #"
    assert mistakes(body, head) == ["wrong-rank"]


def test_an_unknown_value_in_one_member_leaves_the_next_one_exact(mistakes):
    head = (
        "from irloom.script import ir as I, relax as R, tirx as T\ndef make(dtype):\n"
        "    @I.ir_module\n    class Module:\n"
    )
    kernel = "@T.prim_func\ndef f(A: T.Buffer((2,), dtype)):\n    A[0] = 1\n"
    graph = "@R.function\ndef g(x: R.Tensor((2, 3), 'int8')):\n    return R.matmul(x, x)  #"
    assert mistakes(kernel + graph, head) == ["shape-mismatch"]


def test_recursion_on_an_unknown_value_ends(mistakes):
    halves = "@T.inline\ndef f(k):\n    if k:\n        f(k - 1)\n        f(k - 2)\n"
    assert mistakes(f"{halves}f(n)\nB[0] = nope  #") == ["undefined-name"]


def test_an_inline_function_that_nothing_calls_is_checked_but_not_counted(write):
    text = "from irloom.script import tirx as T\n@T.inline\ndef f(A, i):\n    A[i] = T.sqroot(i)\n"
    report = check(write("library.py", text))
    (found,) = report.diagnostics
    assert (found.span.line, found.span.callers, report.checked) == (4, (), 0)


def test_the_reason_and_its_place_are_given(write, irloom):
    write("factory.py", f"{FACTORY}        pass\n")
    done = irloom("check", "--verbose", "factory.py")
    reason = "`shape` is known only when the file runs"
    assert done.err == f"factory.py:8:5: partly checked: {reason} (factory.py:8:28)\n"
    assert "1 definition in 1 file: 0 errors, 0 warnings, 1 partly checked, 0 skipped" in done.out
    data = json.loads(irloom("check", "--format", "json", "factory.py").out)
    assert (data["checked"], data["skipped"]) == (1, [])
    assert data["partly_checked"][0]["reason"]["message"] == reason


def test_a_partly_checked_definition_is_never_printed(write, irloom):
    write("factory.py", f"{FACTORY}        pass\n")
    done = irloom("print", "factory.py")
    assert (done.status, done.out) == (2, "")
