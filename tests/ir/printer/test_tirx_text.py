"""Programs whose print is easy to get wrong, read back by irloom, by TVM and by Python."""

import re
import runpy

import pytest

from irloom.ir import assert_structural_equal, walk
from irloom.ir.printer import script_with_ranges
from irloom.ir.tirx.nodes import Stmt
from irloom.script import parse

STATEMENTS = [
    "A[0] = T.Add(n, 0) + T.Mul(1, n) + T.Sub(2, 1) + T.Div(n, 2) + T.Min(n, n) + T.FloorMod(n, 1)",
    "T.evaluate(T.And(T.bool(True), n < 1) or T.Not(T.bool(False)) or not (n < 1 or 1 < n))",
    'T.evaluate(T.Cast("int32", n) + T.Cast("int32", T.int64(1)))',
    "T.evaluate(w * 2 + T.int64(4294967296) - (1 << w))",
    'T.evaluate(T.max_value("uint64"))\nT.evaluate(T.min_value("bfloat16"))',
    'T.evaluate(T.IntImm("int4", -3))\nT.evaluate(T.max_value("float64"))',
    "for i in T.grid((1, 2147483647)):\n    pass",
    "B = A.view(2, 4).permute(1, 0)\nB[0, 1] = 1",
    "T.evaluate(T.Shuffle([T.Ramp(n, 2, 4), T.Broadcast(1, 4)], [0, 7]))",
    "x = T.int32()\nA[0] = T.Let(x * x, where={x: n + 1})",
    "for i in T.grid(n + 1 + 1):\n    A[i] = 0",
    "for i, j in T.grid((1, n + 1 + 1), T.int8(3)):\n    A[i] = 0",
    "for i in range(1, n):\n    for j in range(i):\n        for k in range(j):\n            pass",
    "for i in range(n, n + 4):\n    for j in range(0, w, 2):\n        continue",
    "for i in T.parallel(1, w, step=2, annotations={'a': [1, T.int32(1)]}):\n    pass",
    "for i in T.thread_binding(1, 4, 'vthread.x'):\n  for j in T.unroll(T.uint32(2)):\n    pass",
    "while T.int32(1):\n    if T.int32(0):\n        break\n    else:\n        pass",
    "if n:\n    A[0] = 1\nelse:\n    if w:\n        A[0] = 2\n    A[1] = 3",
    "assert n < 1, 'big'\nassert T.bool(True), ('IndexError', ['a', 'b'])",
    "x: T.int32 = n\nA[0] = T.Min(x, x) + T.max(x, A[1])",
    "x: T.int32\nx = x + 1\ny: T.float32 = 0\nT.evaluate(T.address_of(y))",
    "x = T.alloc_local((1,), 'int32')\nx[n] = 1\nT.evaluate(x.data)",
    "x: T.let = n + 1\ny: T.let = A.data\nz: T.let = T.Cast('int4', x)",
    "B = T.alloc_buffer((w, 2), 'bool', strides=(4, 1), align=8, layout=None, scope='shared')",
    "B = T.decl_buffer((w,), 'int32', data=A.data, elem_offset=0, offset_factor=4)",
    "B = T.alloc_buffer((), annotations={'k': I.StringImm('v')})\nB[()] = 1",
    "T.attr({'a': 1, 'b': 's'})\nwith T.attr(T.int32(0), 'c', 1.5):\n    A[0] = 1\nA[1] = 1",
    "with T.hint('m', level=2):\n    A[0] = 1\nT.hint(only=True)",
    "T.attr(T.iter_var(n, T.Range(0, 4), 'DataPar', ''), 'a', 1)",
    "with T.launch_thread('vthread', 2) as v:\n    A[v] = 0\nt = T.launch_thread('threadIdx.x', w)",
    "t = T.env_thread('threadIdx.x')\nwith T.launch_thread(t, 4):\n    A[t] = 0\n"
    "T.launch_thread(t, 4)\nA[t] = 1",
    "t = T.env_thread('threadIdx.x', 'int64')\nT.launch_thread(t, 4)\nA[t] = 1",
    "T.attr(T.comm_reducer(lambda a, b, c, d: (a + c, T.max(b, d)), [T.int32(0), T.float32(0)]), "
    "'reduce_scope', 0)",
    "T.func_attr({'m': T.index_map(lambda i: (i // 2, i % 2), index_dtype='int32')})",
    "T.func_attr({'global_symbol': 'not a name', 'r': I.Range(1, 5), 't': T.target('llvm')})",
]
BLOCKS = [
    "B = T.alloc_buffer((2, 3), layout=T.TileLayout(T.S[2, 3]))\nB[0, 0] = 1",
    "with T.sblock('only'):\n    A[0] = 1",
    "with T.sblock('root'):\n    with T.sblock('inner'):\n        A[0] = 1",
    "with T.sblock('root'):\n    T.reads(A[0])\n    for i in range(2):\n        A[i] = 1",
    "B = T.sblock_alloc_buffer((w,))\nwith T.sblock(''):\n    T.reads()\n    B[0] = B[1]",
    "with T.sblock(''):\n    i = T.axis.S((1, n), 1)\n    j = T.axis.scan((2, 4), 2)\n"
    "    T.where(n < 1)\n    T.reads(A[i:n], A[0:w], A[T.int64(1)])",
    "for i, j in T.grid(2, w):\n    with T.sblock(''):\n        a, b = T.axis.remap('SR', [i, j])\n"
    "        c = T.axis.S(3, i)\n        with T.init():\n            A[a] = 0\n        A[a] += 1",
    "for i in range(2):\n    with T.sblock(''):\n        s = T.int32()\n"
    "        B = T.match_buffer(A[i : i + 4], (4,), 'int32', strides=(s,), offset_factor=1)\n"
    "        T.evaluate(B.elem_offset + s)",
    "x: T.int32 = 0\nfor i in range(2):\n    with T.sblock(''):\n        x = x + A[i]\n"
    "T.evaluate(x.source.data)",
]
SIGNATURES = [
    ('A: T.Buffer(("n + 1", "n")), B: T.Buffer(("n",))', "T.evaluate(n)"),
    ('A: T.Buffer((size, "size * 2"), strides=(step, 1), offset_factor=4)',
     "T.evaluate(A.elem_offset)"),
    ('A: T.Buffer(("n",), layout=None), n: T.int64', "pass"),
    ('p: T.handle, q: T.handle("int8", "shared"), r: T.TensorMap(), s: T.float16x4', "pass"),
    ("a: T.handle", "n = T.uint32()\nA = T.match_buffer(a, (n,))"),
    ("a: T.handle, n: T.int32", "A = T.match_buffer(a, (4,), layout=T.TileLayout(T.S[4:n]))"),
    ("a: T.handle, n: T.int32", "A = T.match_buffer(a, (4,), elem_offset=n)"),
    ("a: T.handle, b: T.handle", "e = T.int32()\nA = T.match_buffer(a, (4,), elem_offset=e)\n"
     "B = T.match_buffer(b, (e,), elem_offset=e)"),
]  # fmt: skip
TYPE_VARS = 'size = TypeVar("size")\nstep = TypeVar("step")\n'
MODULE = """
n = TypeVar("n")
@I.ir_module
class Module:
    I.module_attrs({"version": T.int32(2)})
    I.module_global_infos({"vdevice": [I.vdevice("llvm")], "other": [I.dummy_global_info()]})

    @T.prim_func(private=True)
    def wide(A: T.Buffer((n,))) -> T.int64:
        return n

    @T.prim_func
    def narrow(a: T.handle, b: T.handle):
        n = T.int32()
        narrow = T.int64()
        A = T.match_buffer(a, (n,))
        B = T.match_buffer(b, (narrow,))
        T.evaluate(Module.wide(B))

    @T.prim_func
    def last(a: T.handle):
        narrow = T.int64()
        A = T.match_buffer(a, (narrow,))
"""


@pytest.fixture(params=[*STATEMENTS, *BLOCKS, *SIGNATURES, MODULE], ids=lambda case: str(case)[:40])
def source(request, kernel):
    case = request.param
    if isinstance(case, tuple):
        return TYPE_VARS + kernel(case[1], params=case[0])
    return case if case is MODULE else kernel(case, options=f"s_tir={case in BLOCKS}")


def test_irloom_reads_the_print_as_the_same_program(source, round_trip):
    text = round_trip(parse(source))
    assert parse(text).script() == text


def test_tvm_reads_the_print_as_the_same_program(source, tvm):
    printed = tvm.script.from_source(parse(source).script())
    tvm.ir.assert_structural_equal(printed, tvm.script.from_source(source))


def test_the_print_runs_as_a_file_given_its_imports(source, tmp_path):
    ir = parse(source)
    path = tmp_path / "printed.py"
    path.write_text(re.sub(r"(?m)^# from", "from", ir.script()), encoding="utf-8")
    assert_structural_equal(runpy.run_path(str(path))[ir.name], ir)


def test_every_part_of_a_program_prints_alone(source):
    for part in walk(parse(source)):
        assert str(part).strip()
        assert repr(part).startswith(f"<{type(part).__name__} ")


def test_every_statement_has_a_range_in_the_text(source):
    ir = parse(source)
    shown = {id(found.node) for found in script_with_ranges(ir)[1]}
    assert [part for part in walk(ir) if isinstance(part, Stmt) and id(part) not in shown] == []


def test_short_forms_are_kept():
    text = """\
# from typing import TypeVar
# from irloom.script import tirx as T

n = TypeVar("n")

@T.prim_func(s_tir=True)
def main(A: T.Buffer((n, T.int64(4)), "float32"), B: T.Buffer((n,), "float32")):
    for i, k in T.grid(n, T.int64(4)):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            T.reads(A[vi, vk])
            T.writes(B[vi])
            with T.init():
                B[vi] = T.float32(0.0)
            B[vi] = B[vi] + A[vi, vk]
    count: T.int32 = 0
    for i in range(T.int64(1), n):
        if B[i] < B[i - 1]:
            count = count + 1
        elif count > 2:
            break"""
    assert parse(text).script() == text


def test_a_product_that_could_be_nan_stays_one_in_tvm(kernel, tvm):
    function = parse(kernel("B[0] = B[0] * 0.0", params="B: T.Buffer((1,))"))
    assert isinstance(tvm.script.from_source(function.script()).body.value, tvm.tirx.Mul)
