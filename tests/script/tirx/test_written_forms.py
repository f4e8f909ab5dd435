"""Forms that people write and TVM's printer does not, each compared with TVM."""

from textwrap import indent

import pytest

from irloom.ir import assert_structural_equal
from irloom.script import parse

HEADER = """@T.prim_func(s_tir=True)
def f(X: T.Buffer((16,), "int32"), Y: T.Buffer((T.int64(16),), "int64"), u: T.uint8, h: T.handle):
"""
BLOCK = 'for i in range(4):\n    with T.sblock("b"):\n        '


@pytest.mark.parametrize(
    "body",
    [
        'n = T.Var("count", "int64")\nC = T.match_buffer(h, (n,))\nY[0] = n',
        'C = T.match_buffer(h, (4, 4), strides=("s0", "s1"))\nX[0] = C.strides[0]',
        'C = T.match_buffer(h, (4, 4), strides=("s", "s"))\nX[0] = C.strides[1]',
        "n = T.int32()\nC = T.match_buffer(h, (4, n), strides=(n, 1))",
        "n = T.int64()\nC = T.match_buffer(h, (T.int64(4), n), strides=(n * 2, T.int64(1)))",
        'n = T.int32()\nC = T.match_buffer(h, (4, n), strides=("n", 1))',
        'T.evaluate(T.reinterpret("handle", h))',
        "for i in range(1, u):\n    X[i] = 0",
        "for i in T.serial((X[0] * 256 + 1023) // 1024):\n    X[i] = 0",
        "X[0 : 4 * T.vscale()] = T.broadcast(1, 4 * T.vscale())",
        "pair = X[T.ramp(0, 1, 2)]\nX[2:4] = pair",
        "if X.shape[0] == 16:\n    X[0] = 0",
        'T.func_attr({"target": T.target("nvidia/nvidia-a100", host="c")})',
        BLOCK + 'v = T.axis.remap("S", [i], dtype="int64")\n        Y[v] = v',
        BLOCK + "T.reads(Y[:4])\n        X[0] = 0",
        BLOCK + 'T.sblock_attr({"tirx.script_parsing_detect_access": 3})\n        X[0] = X[1]',
        BLOCK + 'with T.sblock("c", no_realize=True):\n            X[0] = 0',
    ],
)
def test_the_print_means_to_tvm_what_the_text_does(tvm, body):
    text = HEADER + indent(body, "    ") + "\n"
    tvm.ir.assert_structural_equal(*map(tvm.script.from_source, (parse(text).script(), text)))


@pytest.mark.parametrize(
    "view", ["T.decl_buffer((4,), data=S.data)", 'T.decl_buffer((4,), data=S.data, scope="local")']
)
def test_a_view_is_in_the_scope_of_its_pointer(view):
    function = parse(f"{HEADER}    S = T.alloc_shared((4,))\n    V = {view}\n    V[0] = 1\n")
    assert function.body.seq[1].buffer.ty.storage_scope == "shared"


def test_text_can_use_tvms_own_name_for_a_target():
    spellings = "tvm.target.Target", "T.target"
    text = HEADER + '    T.func_attr({{"target": {}("llvm", host="c")}})\n'
    assert_structural_equal(*(parse(text.format(name)) for name in spellings))
