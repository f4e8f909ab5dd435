"""Text is data: it reaches nothing but the language, and can cause only so much work."""

import math
import os
import types

import numpy as np
import pytest

from irloom.script import DiagnosticError, parse

KERNEL = '@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n    A[0] = {}\n'


def codes(text, extra_vars=None):
    with pytest.raises(DiagnosticError) as caught:
        parse(text, extra_vars)
    return {diagnostic.code for diagnostic in caught.value.diagnostics}


@pytest.mark.parametrize(
    "expression",
    [
        "open('x')",
        "__import__('os')",
        "eval('1')",
        "getattr(T, 'int32')",
        "type(A)",
        "().__class__",
        "T.exp.__globals__",
        "(k for k in ()).gi_frame",
        "'{0.ty}'.format(A)",
        "A.span",
        "A.show()",
        "A.replace()",
        "n.ty.operators",
        "T.int32.mro()",
        "TypeVar.mro()",
        "[].append(1)",
        "(lambda: 1).scope",
        "helper.os",
        "T.prim_func(s_tir=True).func",
        "dict.fromkeys",
    ],
)
def test_text_cannot_reach_beyond_the_language(errors, expression):
    helper = types.SimpleNamespace(os=os)
    assert [code for code, _ in errors(f"A[0] = {expression}", {"helper": helper})] == [
        "not-allowed"
    ]


@pytest.mark.parametrize(
    "expression", ["T.math", "T.absent", "T.axis.active", "I.parse_module", "tvm.script.parse"]
)
def test_a_namespace_offers_only_its_public_names(errors, expression):
    assert errors(f"A[0] = {expression}") == [("unknown-attribute", expression)]


@pytest.mark.parametrize("line", ["import os", "from os import path", "import irloom.runtime"])
def test_text_cannot_import(line):
    assert codes(f"{line}\n{KERNEL.format(1)}") == {"not-allowed"}


def test_what_text_makes_of_the_standard_library_is_as_closed_as_the_rest():
    text = f"x = TypeVar('x', bound='1')\nx.evaluate_bound(1).evaluate()\n{KERNEL.format(1)}"
    assert codes(text, {"math": math}) <= {"not-allowed", "unknown-attribute"}


def test_a_list_that_doubles_in_a_kernel_is_refused(errors):
    assert [code for code, _ in errors("x = (1,)\n" + "x = (x, x)\n" * 60)] == ["limit-exceeded"]


def test_text_cannot_change_what_it_is_given():
    table = {"a": 1}
    assert codes(f"table['a'] = 2\n{KERNEL.format(1)}", {"table": table}) == {"not-allowed"}
    assert table == {"a": 1}


@pytest.mark.parametrize(
    "header",
    [
        "from tvm.script import tirx as K",
        "from irloom.script import tirx as K",
        "import tvm.script.tirx as K",
        "import tvm\nK = tvm.script.tirx",
        "from __future__ import annotations\nfrom typing import TypeVar\nK = T",
    ],
)
def test_imports_of_the_language_mean_irloom(header):
    function = parse(f"{header}\n@K.prim_func\ndef main(n: K.int8):\n    pass\n")
    assert function.params[0].dtype == "int8"


def test_what_the_user_passes_is_reachable():
    config = types.SimpleNamespace(size=9)
    text = KERNEL.format("math.isqrt(config.size) + np.linalg.matrix_rank([[1]])")
    assert parse(text, {"math": math, "config": config, "np": np}).body.value.value == 4


def test_trusted_text_has_all_of_python():
    text = "import math\nxs = []\nxs.append(math.isqrt(16))\n" + KERNEL.format(
        "getattr(xs, 'pop')()"
    )
    assert parse(text, trusted=True).body.value.value == 4


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "1 << 10**10",
        "pow(7, 10**9)",
        "len('x' * 10**10)",
        "len([0] * 10**10)",
        "len([[0] * 10**4] * 10**4)",
        "len(list(range(10**10)))",
        "sum(range(10**18))",
        "len([0 for a in range(10**4) for b in range(10**4) if False])",
        "len(f'{1:>9999999999}')",
        "len('%9999999999d' % 1)",
        "len('%*d' % (10**10, 1))",
        "len(('x' * 10**5).replace('x', 'y' * 10**5))",
        "len(('x' * 10**5).join(['y'] * 10**4))",
        "len(sum([[0] * 1000] * 90, []) * 1000)",
        "round(1, -(10**9))",
        "len({k * (2**61 - 1) for k in range(20000)})",
        "len(('a' * 400000).strip('b' * 400000))",
        "[T.alloc_buffer((d,)) for d in ['+'.join('n' * 300)] * 1000 for _ in 'abcd']",
        "int('1' * 10**5, 2)",
    ],
)
def test_a_computation_past_a_limit_is_refused(expression):
    assert codes(KERNEL.format(expression)) == {"limit-exceeded"}


@pytest.mark.parametrize(
    "preamble",
    [
        "while True:\n    pass",
        "b = [0] * 1000\nl = [b]\nwhile True:\n    x = l[0][0]",
        "x = [0]\nfor _ in range(200):\n    x = [x, x]",
        "x = 'ab'\nfor _ in range(200):\n    x = x + x",
        "x = slice(1)\nfor _ in range(200):\n    x = slice(x, x, x)",
        "def g():\n    pass\n[T.prim_func(g) for _ in range(9000)]",
        "x = 3\nfor _ in range(200):\n    x = x * x",
        "def f(k):\n    return 1 if k == 0 else f(k - 1) + f(k - 1)\nf(40)",
    ],
)
def test_endless_or_explosive_code_is_refused(preamble):
    assert codes(f"{preamble}\n{KERNEL.format(1)}") == {"limit-exceeded"}


@pytest.mark.parametrize("trusted", [False, True])
def test_endless_expansion_is_refused(trusted):
    text = f"@T.inline\ndef f():\n    f()\n    f()\n{KERNEL.format('f()')}"
    with pytest.raises(DiagnosticError) as caught:
        parse(text, trusted=trusted)
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == ["too-deep"]


def test_an_expression_that_doubles_at_each_step_parses_quickly(kernel):
    body = "x = T.meta_var(A[0])\n" + "x = T.meta_var(x + x)\n" * 200
    body += "for i in range(x):\n with T.sblock():\n  A[1] = x"
    assert kernel(body).body.block.body.extent.dtype == "int32"


def test_a_large_expression_is_charged_at_each_use(errors):
    found = errors("x = T.meta_var(sum([n] * 5000))\n" + "z = [x]\n" * 1500)
    assert [code for code, _ in found] == ["limit-exceeded"]


def test_an_oversized_file_is_refused_unread(tmp_path):
    path = tmp_path / "huge.py"
    with path.open("wb") as file:
        file.truncate(1 << 33)
    assert codes(path) == {"limit-exceeded"}


def test_a_table_of_constants_can_be_used_freely(kernel):
    body = (
        "t = T.meta_var([k * k for k in range(1000)])\nA[0] = sum([g(t, k) for k in range(len(t))])"
    )
    body = "g = lambda table, k: table[k % len(table)]\n" + body
    assert kernel(body).body.value.value == sum(k * k for k in range(1000))
