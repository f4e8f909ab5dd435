"""Statements and calls of old TIR keep their meaning, and TVM 0.27 accepts the result."""

import pytest

CASES = {
    "plain assignment": ("x = A[0]\nA[1] = x", "x: T.let = A[0]\nA[1] = x"),
    "annotated": ("x: T.int32 = A[0]\nA[1] = x", "x: T.let[T.int32] = A[0]\nA[1] = x"),
    "constant": ("x = T.int32(3)\nA[1] = x", "x: T.let = T.int32(3)\nA[1] = x"),
    "augmented": (
        "x = A[0]\nif x > 0:\n    x *= 1 + x\n    A[1] = x",
        "x: T.let = A[0]\nif x > 0:\n    x: T.let = x * (1 + x)\n    A[1] = x",
    ),
    "rebound in one scope": (
        "x = A[0]\nx += 1\nA[1] = x",
        "x: T.let = A[0]\nx_1: T.let = x + 1\nA[1] = x_1",
    ),
    "mixed unpacking": (
        "n, (B, x) = T.int32(), (A, A[0])\nC = T.match_buffer(h, (n,))\nB[0] = x",
        "n, (B, x) = T.int32(), (A, T.bind(A[0]))\nC = T.match_buffer(h, (n,))\nB[0] = x",
    ),
    "unpacked shape": ("(n,) = A.shape\nA[0] = n", "(n,) = T.bind(A.shape[0]),\nA[0] = n"),
    "unpacked comprehension": (
        "a, b = [A[i] for i in (0, 1)]\nA[0] = a + b",
        "a, b = [T.bind(value) for value in ([A[i] for i in (0, 1)])]\nA[0] = a + b",
    ),
    "annotated declaration": (
        "n: T.int32 = T.int32()\nB = T.match_buffer(h, (n,))\nB[0] = 1",
        "n = T.int32()\nB = T.match_buffer(h, (n,))\nB[0] = 1",
    ),
    "untyped pointer": ("p: T.handle = A.data\nT.evaluate(p)", "p: T.let = A.data\nT.evaluate(p)"),
    "typed pointer": (
        'p: T.handle("int8") = T.call_extern("handle", "g")\nT.evaluate(p)',
        'p: T.let[T.handle("int8")] = '
        'T.reinterpret(T.handle("int8").ty, T.call_extern("handle", "g"))\nT.evaluate(p)',
    ),
    "workspace pointer": (
        'p: T.handle("int32") = A.access_ptr("r")\nT.evaluate(p)',
        'p: T.let[T.handle("int32")] = T.reinterpret(T.handle("int32").ty, A.access_ptr("r"))\n'
        "T.evaluate(p)",
    ),
    "subscripted pointer": (
        "p: T.Ptr[T.int8] = h\nT.evaluate(p)",
        "p: T.let[T.Ptr[T.int8]] = T.reinterpret(T.Ptr[T.int8].ty, h)\nT.evaluate(p)",
    ),
    "string and power": (
        'T.call_extern("int32", "g", T.StringImm("x"), T.power(2.0, 3.0))',
        'T.call_extern("int32", "g", "x", T.pow(2.0, 3.0))',
    ),
    "slices as values": (
        "for i in range(2):\n    A[0:4] = T.max(A[i * 4 : (i + 1) * 4], 1 + A[:7:2])",
        "for i in range(2):\n    A[0:4] = T.max(A[T.Ramp(i * 4, 1, 4)], 1 + A[T.Ramp(0, 2, 4)])",
    ),
    "slices as the printer wrote them": (
        "for i in range(T.int64(2)):\n"
        "    v: T.int32x4 = A[i + T.int64(1):i + T.int64(1) + T.int64(4)]\n    A[0:4] += v",
        "for i in range(T.int64(2)):\n"
        "    v: T.let[T.int32x4] = A[T.Ramp(i + T.int64(1), 1, 4)]\n    A[T.Ramp(0, 1, 4)] += v",
    ),
    "slice with a step as a statement": ("A[0:8:2]", "A[T.Ramp(0, 2, 4)]"),
    "named slice": (
        "v = A[4:8]\nA[0:4] = v\nA[0] = A[1:2]",
        "v: T.let = A[T.Ramp(4, 1, 4)]\nA[0:4] = v\nA[0] = A[1]",
    ),
    "slices as regions": (
        "with T.block():\n    T.reads([A[0:4]])\n    B = T.match_buffer(A[0:4], (4,), 'int32')\n"
        "    B[0:4:2] = T.Broadcast(1, 2)",
        "with T.sblock():\n    T.reads([A[0:4]])\n    B = T.match_buffer(A[0:4], (4,), 'int32')\n"
        "    B[0:4:2] = T.Broadcast(1, 2)",
    ),
    "target with options": (
        'T.func_attr({"target": T.target("cuda -arch=sm_80 -max_num_threads 64", '
        'host="llvm -mattr=+avx,+fma --fast-math")})\nA[0] = 1',
        'T.func_attr({"target": T.target({"kind": "cuda", "arch": "sm_80", "max_num_threads": 64}, '
        'host={"kind": "llvm", "mattr": ["+avx", "+fma"], "fast-math": True})})\nA[0] = 1',
    ),
    "allocation": (
        'p = T.allocate(extents=[4], dtype="int32")\nB = T.Buffer((4,), "int32", p)\nB[0] = 1',
        'p = T.alloc_buffer(shape=[4], dtype="int32")\n'
        'B = T.decl_buffer((4,), "int32", p.data)\nB[0] = 1',
    ),
    "pointer named like a keyword": (
        'data = T.allocate([4], "int32", "local")\n'
        'B = T.decl_buffer((4,), "int32", data=data)\nT.evaluate(B.data)',
        'data = T.alloc_buffer([4], "int32", scope="local")\n'
        'B = T.decl_buffer((4,), "int32", data=data.data)\nT.evaluate(B.data)',
    ),
    "pointer hidden by a loop": (
        'p = T.allocate([4], "int32")\nfor p in range(2):\n    A[p] = 0\nT.evaluate(p)',
        'p = T.alloc_buffer([4], "int32")\nfor p in range(2):\n    A[p] = 0\nT.evaluate(p.data)',
    ),
    "two withs of one name": (
        'with T.allocate([1], "int8") as p:\n    T.evaluate(p)\n'
        'with T.allocate([2], "int8") as p: T.evaluate(p)',
        'p = T.alloc_buffer([1], "int8")\nT.evaluate(p.data)\n'
        'p_1 = T.alloc_buffer([2], "int8")\nT.evaluate(p_1.data)',
    ),
    "with that hid an outer name": (
        "x = A[0]\nfor i in range(2):\n    with T.LetStmt(x + 1) as x:\n        A[1] = x\n"
        "    A[2] = x",
        "x: T.let = A[0]\nfor i in range(2):\n    x_1: T.let = x + 1\n    A[1] = x_1\n    A[2] = x",
    ),
    "several with items": (
        'with T.LetStmt(A[0]) as x, T.attr(0, "k", x), T.LetStmt(x, T.int32) as y:\n    A[1] = y',
        'x: T.let = A[0]\nwith T.attr(0, "k", x):\n    y: T.let[T.int32] = x\n    A[1] = y',
    ),
    "let of a declared variable": (
        "x = T.int32()\nwith T.LetStmt(A[0], var=x):\n    A[1] = x",
        "x = T.int32()\nT.bind(A[0], var=x)\nA[1] = x",
    ),
    "let expression": (
        'x = T.var("int32")\nA[0] = T.let(x, 2, body=x * x)',
        "x = T.int32()\nA[0] = T.Let(x * x, where={x: 2})",
    ),
    "return over two lines": ("T.ret(A[0] +\n  1)", "return (A[0] +\n  1)"),
    "semicolons": ("x = A[0]; y = x; T.ret(y)", "x: T.let = A[0]; y: T.let = x; return y"),
    "positional buffer arguments": (
        'B = T.decl_buffer((4,), "int32", None, None, None, "local", 8, axis_separators=[])\n'
        "B[0] = 1",
        'B = T.decl_buffer((4,), "int32", None, None, None, scope="local", align=8)\nB[0] = 1',
    ),
    "size variable": (
        "n = T.int64(is_size_var=True)\nB = T.match_buffer(h, (n,))\nB[0] = 1",
        "n = T.int64()\nB = T.match_buffer(h, (n,))\nB[0] = 1",
    ),
    "attribute keys but not values": (
        'T.func_attr({"tir.noalias": True, "about": "tir.noalias"})\nA[0] = 1',
        'T.func_attr({"tirx.noalias": True, "about": "tir.noalias"})\nA[0] = 1',
    ),
    "comments of a with": (
        "# above\nwith T.LetStmt(  # inside\n    A[0]\n) as x:  # beside\n"
        "    A[1] = x\n    # below\nA[2] = 0",
        "# above\n# inside\nx: T.let = A[0]  # beside\nA[1] = x\n# below\nA[2] = 0",
    ),
    "comment of a dropped argument": (
        "n = T.int32(\n    is_size_var=True,  # why\n)\nB = T.match_buffer(h, (n,))\nB[0] = 1",
        "# why\nn = T.int32()\nB = T.match_buffer(h, (n,))\nB[0] = 1",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_body_is_rewritten(name, upgraded, old_function, new_function):
    old, new = CASES[name]
    assert upgraded(old_function(old)) == new_function(new)


@pytest.mark.parametrize("name", CASES)
def test_tvm_reads_the_result_with_no_mutable_cell(name, upgraded, old_function, run_in_tvm):
    printed = run_in_tvm(upgraded(old_function(CASES[name][0])))["f"].script()
    assert ": T.int32 =" not in printed


@pytest.mark.parametrize(
    "body",
    [
        "n = T.int32()",
        'p = T.handle("int32")',
        "B = A",
        "B = A[0:4]",
        "B = T.match_buffer(h, (4,))",
        'B = T.Buffer((4,), "int32")',
        "v = T.axis.spatial(4, 0)",
        'v, w = T.axis.remap("SS", [i, j])',
        't = T.env_thread("threadIdx.x")',
        't = T.launch_thread("threadIdx.x", 4)',
        "a, b = T.meta_var((1, 2))",
        "B = T.meta_var(A)\nC = B",
        "shape = (4, 4)\nsame = shape",
        "B = outer\nB[0] = 1",
        "s = outer\nB = T.match_buffer(h, s)",
        "s = outer\nT.grid(*s)",
        "A[0] += 1",
    ],
)
def test_what_is_not_a_let_stays(body, upgraded, old_function, new_function):
    assert upgraded(old_function(body)) == new_function(body)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('T.Buffer[(4, 2), "int8"]', 'T.Buffer((4, 2), "int8")'),
        ("T.Buffer[(4,), dtype]", "T.Buffer((4,), dtype)"),
        ('T.Buffer[n, "int8"]', 'T.Buffer(n, "int8")'),
        ("T.Buffer[(4, 2)]", "T.Buffer((4, 2))"),
        ("T.Buffer[4, 2]", "T.Buffer[4, 2]"),
        ("T.e4m3_float8x4", "T.float8_e4m3fnx4"),
        ("'e5m2_float8x2'", "'float8_e5m2x2'"),
        ('f"e5m2_float8x{n}"', 'f"float8_e5m2x{n}"'),
        ('T.block("e5m2_float8")', 'T.sblock("e5m2_float8")'),
        ('T.call_intrin(t, f"tir.{op}", "tir.x")', 'T.call_intrin(t, f"tirx.{op}", "tir.x")'),
    ],
)
def test_an_expression_is_rewritten_outside_scripts_too(old, new, upgraded):
    result = upgraded(f"from tvm.script import tir as T\nx = {old}\n")
    assert result == f"from tvm.script import tirx as T\nx = {new}\n"


def test_strings_are_followed_to_where_they_are_written(upgraded, old_function):
    top = 'BASE = {"tir.noalias": True}\nOP = "tir.exp"\nCONFIG = {"tir.disable_vectorize": 1}\n'
    body = 'T.func_attr({**BASE})\nA[0] = T.call_intrin("int32", OP, 1)'
    assert upgraded(top + old_function(body)).startswith(
        'BASE = {"tirx.noalias": True}\nOP = "tirx.exp"\nCONFIG = {"tir.disable_vectorize": 1}\n'
    )


def test_a_helper_is_judged_by_what_it_returns(upgraded, old_function):
    helpers = "def meta(i):\n    return T.meta_var(i)\ndef twice(i):\n    return i * 2\n"
    result = upgraded(helpers + old_function("a = meta(1)\nb = twice(a)\nc = a"))
    assert result.endswith("    a = meta(1)\n    b: T.let = twice(a)\n    c: T.let = a\n")


def test_raw_calls_and_variables_take_their_types_by_the_new_names(
    old_function, new_function, upgraded
):
    old = 'n = T.Var("n", dtype="int32")\nA[0] = T.Call("int32", "tir.popcount", [n])'
    new = 'n = T.Var("n", ty="int32")\nA[0] = T.Call("tirx.popcount", [n], ret_ty="int32")'
    assert upgraded(old_function(old)) == new_function(new)
