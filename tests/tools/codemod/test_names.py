"""Names resolve through imports and scopes, and imports can switch package."""

import pytest

from irloom.tools import upgrade

KERNEL = """
@{T}prim_func
def f(A: {T}Buffer((4,), "int32")):
    first = A[0]
    with {T}allocate([1], "int32") as p:
        {T}evaluate(p)
    for i in range(4):
        with {T}block("b"):
            v = {T}axis.spatial(4, i)
            A[v] = first
"""
SPELLINGS = [
    ("from tvm.script import tir as S", "S."),
    ("from tvm.script import tir", "tir."),
    ("from tvm.script import tir\ntirx = 1", "tir."),
    ("import tvm", "tvm.script.tir."),
    ("import tvm.script.tir", "tvm.script.tir."),
    ("import tvm as t", "t.script.tir."),
    ("from tvm import script", "script.tir."),
    ("import tvm.script.parser.tir as T", "T."),
    ("from tvm.script.parser import tir as T", "T."),
    ("import tvm\nT = tvm.script.tir", "T."),
    ("try:\n    from tvm.script import tir as T\nexcept ImportError:\n    T = None", "T."),
    ("from tvm.script.tir import prim_func, Buffer, allocate, evaluate, block, axis", ""),
    ("from tvm.script.tir import *", ""),
]


@pytest.mark.parametrize(("imports", "prefix"), SPELLINGS)
def test_every_way_to_import_gives_the_same_function(imports, prefix, upgraded, run_in_tvm, tvm):
    usual = run_in_tvm(upgrade("from tvm.script import tir as T" + KERNEL.format(T="T.")))["f"]
    assert "first: T.let[T.int32] = A[0]" in usual.script()
    function = run_in_tvm(upgraded(imports + KERNEL.format(T=prefix)))["f"]
    tvm.ir.assert_structural_equal(function, usual)


@pytest.mark.parametrize(
    "text",
    [
        "def g(T):\n    return T.block\n",
        "g = lambda T: T.block\n",
        "g = [T.block for T in rows]\n",
        "def g():\n    T = load()\n    return T.block\n",
        "def g():\n    x = 1\n    x += 1\n    return x\n",
        "other.T.block\n",
        "T = Table()\nT.block\n",
    ],
)
def test_another_object_of_the_same_name_is_left_alone(text, upgraded):
    assert upgraded("import tvm.script.tir as T\n" + text) == "import tvm.script.tirx as T\n" + text


def test_old_and_new_scripts_can_share_a_file(upgraded):
    new = "@N.prim_func\ndef g():\n    x = 1\n    B = N.alloc_buffer((1,))\n"
    old = "@O.macro(hygienic=False)\ndef m(a, b):\n    x = a\n    B = b\n    B[0] = x\n"
    result = upgraded("from tvm.script import tir as O, tirx as N\n" + new + old)
    assert result.endswith(new + old.replace("x = a", "x: O.let = a"))


def test_a_factory_may_come_before_the_import_and_apply_the_decorator_itself(upgraded):
    text = """
def outer(n):
    def inner():
        half = n // 2
        def f():
            x = half
        return T.prim_func(f)
    return inner
from tvm.script import tir as T
private = T.prim_func(private=True)
@private
def g():
    y = 1
"""
    assert upgraded(text) == (
        text.replace("x =", "x: T.let =")
        .replace("y =", "y: T.let =")
        .replace("(f)", "(f, s_tir=True)")
        .replace("=True)\n@", "=True, s_tir=True)\n@")
        .replace("tir as", "tirx as")
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from tvm.script import tir as T  # c", "from irloom.script import tirx as T  # c"),
        ("import tvm.script.relax as R", "import irloom.script.relax as R"),
        ("from tvm.script.parser import ir, ir_module", "from irloom.script import ir, ir_module"),
        ("from tvm.script.tirx import *", "from irloom.script.tirx import *"),
        ("from tvm.relax import BasePyModule", "from irloom.script import BasePyModule"),
        ("from tvm import te, script", "from tvm import te\nfrom irloom import script"),
        (
            "from tvm.script import highlight, ir as I",
            "from tvm.script import highlight\nfrom irloom.script import ir as I",
        ),
        ("import tvm\ntvm.script.ir_module(M)", "import irloom.script\nirloom.script.ir_module(M)"),
        (
            "import tvm\ntvm.script.parser.tir.block\ntvm.cpu()",
            "import tvm\nimport irloom.script.tvm\nirloom.script.tvm.tirx.sblock\ntvm.cpu()",
        ),
        (
            "from tvm import te\nfrom tvm.script import tirx as T\nte.var(T)",
            "from tvm import te\nfrom irloom.script.tvm import tirx as T\nte.var(T)",
        ),
        (
            "import tvm\nfrom tvm.script.tirx import tile\ntvm.relax.BasePyModule(tvm.cpu)",
            "import tvm\nfrom irloom.script.tvm.tirx import tile\ntvm.relax.BasePyModule(tvm.cpu)",
        ),
        ("import tvm\ntvm.cpu()", "import tvm\ntvm.cpu()"),
    ],
)
def test_imports_switch_to_irloom(old, new, upgraded):
    assert upgraded(old, imports="irloom") == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from irloom.script import ir as I, tirx", "from tvm.script import ir as I, tirx"),
        ("from irloom.script.tvm import tirx as T", "from tvm.script import tirx as T"),
        ("from irloom.script import BasePyModule", "from tvm.relax import BasePyModule"),
        ("import irloom.script\nirloom.script.tirx.exp", "import tvm.script\ntvm.script.tirx.exp"),
        ("from irloom.runtime import build", "from irloom.runtime import build"),
    ],
)
def test_imports_switch_to_tvm(old, new, upgraded):
    assert upgraded(old, imports="tvm") == new


def test_an_unknown_package_is_refused():
    with pytest.raises(ValueError, match="'irloom', 'tvm' or None"):
        upgrade("", imports="numpy")
