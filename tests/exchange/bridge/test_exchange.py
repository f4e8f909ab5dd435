"""`to_tvm` gives what TVM's own parser gives, and `from_tvm` what ours does."""

import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from irloom import jit, parse
from irloom.ir import Call, Expr, Stmt, StringImm, assert_structural_equal, node, save, walk
from irloom.runtime import build, from_tvm, to_tvm
from irloom.script import DiagnosticError
from irloom.script import ir as I
from irloom.script import relax as R
from irloom.script import tirx as T

_, *_PARTS = re.split(
    r"^# (\w+)\n", (Path(__file__).parent / "programs.txt").read_text(), flags=re.M
)
PROGRAMS = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))
KERNEL = '@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n'
MATMUL = """\
@T.prim_func(s_tir=True)
def main(A: T.Buffer((8, 8)), B: T.Buffer((8, 8)), C: T.Buffer((8, 8))):
    for i, j, k in T.grid(8, 8, 8):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0.0
            C[vi, vj] += A[vi, vk] * B[vk, vj]
"""

pytestmark = pytest.mark.usefixtures("tvm")


def refusal(convert, value):
    with pytest.raises(DiagnosticError) as caught:
        convert(value)
    (found,) = caught.value.diagnostics
    return found


@pytest.mark.parametrize("name", PROGRAMS)
def test_both_directions_agree_with_the_parsers(tvm, name):
    ours, theirs = parse(PROGRAMS[name]), tvm.script.from_source(PROGRAMS[name])
    tvm.ir.assert_structural_equal(to_tvm(ours), theirs)
    assert_structural_equal(from_tvm(theirs), ours)
    assert from_tvm(to_tvm(ours)).script() == ours.script()


def test_every_class_has_a_rule_and_every_operator_a_counterpart(tvm):
    from irloom.exchange.bridge.converters import Exporter
    from irloom.exchange.bridge.shared import CALL_RULES
    from irloom.ir.data import DATA_CLASSES
    from irloom.ir.expr import OPS
    from irloom.ir.jit import nodes as jit_nodes
    from irloom.ir.node import NODE_CLASSES

    to_tvm(parse(PROGRAMS["graph"]))
    own = [c for c in (NODE_CLASSES | DATA_CLASSES).values() if c.__module__.startswith("irloom.")]
    refused = {cls.tag for cls in own if cls.__module__ in (jit_nodes.__name__, "irloom.ir.ssa")}
    never_crosses = {"prim.Binary", "ir.Live", "ir.Array", "ir.EnumMember", *refused}
    assert {cls.tag for cls in own if cls not in Exporter.rules} == never_crosses
    declared = {name for name, op in OPS.items() if op._module.startswith("irloom.")}
    assert declared - set(tvm.ir.Op.list_op_names()) <= set(CALL_RULES)


def test_an_exported_kernel_is_scheduled_compiled_and_brought_back(tvm):
    schedule = tvm.s_tir.Schedule(to_tvm(parse(MATMUL, filename="matmul.py")))
    rows, _, _ = schedule.get_loops(schedule.get_sblock("product"))
    schedule.split(rows, [None, 4])
    a, b = np.random.default_rng(0).random((2, 8, 8), "float32")
    theirs, ours = np.zeros((2, 8, 8), "float32")
    tensors = [tvm.runtime.tensor(array) for array in (a, b, theirs)]
    tvm.compile(schedule.mod, "llvm")["main"](*tensors)
    scheduled = from_tvm(schedule.mod)
    build(scheduled, "python")(a, b, ours)
    np.testing.assert_allclose([tensors[2].numpy(), ours], [a @ b] * 2, rtol=1e-5)
    assert "C[vi, vj] += A[vi, vk] * B[vk, vj]" in {part.span.text for part in walk(scheduled)}


def test_an_exported_graph_runs_and_its_legalized_form_comes_back(tvm):
    weight = np.arange(6, dtype="float32").reshape(3, 2)

    @I.ir_module
    class Layer:
        @R.function
        def main(x: R.Tensor(("n", 3), "float32")):
            return R.nn.relu(Layer.linear(x))

        @R.function
        def linear(x: R.Tensor(("n", 3), "float32")) -> R.Tensor(("n", 2), "float32"):
            return R.matmul(x, R.const(weight))

    x = np.array([[1, -2, 0.5]], "float32")
    machine = tvm.relax.VirtualMachine(tvm.compile(to_tvm(Layer), "llvm"), tvm.cpu())
    legalized = from_tvm(tvm.relax.transform.LegalizeOps()(to_tvm(Layer)))
    results = [machine["main"](tvm.runtime.tensor(x)).numpy(), build(legalized, "python")(x)]
    np.testing.assert_allclose(results, [np.maximum(x @ weight, 0)] * 2)


def test_spans_cross_with_their_chains_of_inline_calls(tvm):
    text = f"@T.inline\ndef put(A):\n    A[0] = 1\n{KERNEL}    put(A)\n"
    kernel = parse(text, filename="inline.py")
    exported = to_tvm(kernel)
    assert [
        (s.source_name.name, s.line, s.column, s.end_line, s.end_column)
        for s in exported.body.span.spans
    ] == [("inline.py", 6, 5, 6, 11), ("inline.py", 3, 5, 3, 13)]
    span = from_tvm(exported).body.span
    assert span == kernel.body.span
    assert (span.text, span.caller.text) == ("A[0] = 1", "put(A)")


@pytest.mark.parametrize("name", ["x", "\u00e9\u4e2d"])
def test_columns_count_characters_in_tvm_too(name):
    kernel = parse(f"{KERNEL}    {name}: T.let = A[1]; A[0] = {name} + 1\n")
    ours, theirs = (each.body.seq[1].value.span for each in (kernel, to_tvm(kernel)))
    assert ours.text == f"{name} + 1"
    for part in ("line", "column", "end_line", "end_column"):
        assert getattr(theirs, part) == getattr(ours, part)


def test_text_is_not_guessed_when_two_programs_share_a_name():
    first, _ = (to_tvm(parse(f"{KERNEL}    A[0] = {k}\n", filename="twice.py")) for k in (1, 2))
    span = from_tvm(first).body.span
    assert (span.line, span.text) == (3, "")


def test_without_spans_nodes_take_the_place_of_the_call():
    exported = to_tvm(parse(MATMUL, track_span=False))
    assert exported.body.span is None
    imported = from_tvm(exported)
    assert {part.span.text for part in walk(imported)} == {"from_tvm(exported)"}


@pytest.mark.parametrize("dtype", ["bool", "uint64", "float16", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_tensor_constants_cross_both_ways(dtype, shape):
    constant = R.const(np.arange(math.prod(shape)).reshape(shape), dtype)
    exported = to_tvm(constant)
    assert exported.value.numpy().tobytes() == constant.value.numpy().tobytes()
    assert_structural_equal(from_tvm(exported), constant)


@pytest.mark.parametrize(
    "body",
    [
        f"    A[0] = {' + '.join(['A[1]'] * 2000)}\n",
        "    if A[0]:\n        A[1] = 0\n" + "    elif A[2]:\n        A[1] = 1\n" * 500,
    ],
    ids=["sum", "branches"],
)
def test_length_costs_no_recursion(body):
    kernel = parse(KERNEL + body)
    assert_structural_equal(from_tvm(to_tvm(kernel)), kernel)


def test_shared_expressions_stay_shared():
    value = T.Var("x", "int32")
    for _ in range(100):
        value = value * value
    assert len(list(walk(from_tvm(to_tvm(value))))) == 101


def test_a_python_member_keeps_its_callable(tvm):
    @I.ir_module
    class Hybrid:
        @I.pyfunc
        def twice(self, x):
            return x + x

    exported = to_tvm(Hybrid)
    assert exported.pyfuncs["twice"](None, 4) == 8
    assert from_tvm(exported)["twice"].function is Hybrid["twice"].function
    assert from_tvm(exported.clone())["twice"].source == Hybrid["twice"].source


def test_a_node_of_another_dialect_is_refused_at_its_line():
    @node("bridge.Note")
    class Note(Stmt):
        about: Expr

    note = Note(StringImm("x"))
    found = refusal(to_tvm, parse(KERNEL + "    pass\n").replace(body=note))
    assert (found.message, found.span) == ("TVM has no form for `bridge.Note`", note.span)


def test_the_jits_ir_is_refused_by_name():
    @jit
    def successor(n):
        return n + 1

    found = refusal(to_tvm, successor.ir(1))
    assert found.message == "TVM has no form for `jit.Function`"
    assert "successor" in found.span.text


def test_an_operator_that_tvm_lacks_is_refused_at_its_line():
    from irloom.ir.expr import Op

    call = Call(Op("bridge.wish"), (), T.int32(0).ty)
    found = refusal(to_tvm, call + 1)
    assert (found.message, found.span) == (
        "TVM has no form for the operator `bridge.wish`",
        call.span,
    )


def test_what_tvm_rejects_is_reported_at_its_line():
    found = refusal(to_tvm, parse(f'{KERNEL}    A[0] = T.call_llvm_intrin("int32", "llvm.nope")\n'))
    assert "llvm.nope" in found.message
    assert found.span.line == 3


def test_what_irloom_lacks_is_refused_by_name(tvm):
    x = tvm.relax.Var("x", tvm.relax.TensorType((2,), "float32"))
    assert "`BlockBuilder`" in refusal(from_tvm, tvm.relax.BlockBuilder()).message
    unknown = tvm.ir.Call("te.tensor_load", [], ret_ty="int32")
    assert "operator `te.tensor_load`" in refusal(from_tvm, unknown).message
    assert "Normalize" in refusal(from_tvm, tvm.relax.op.add(x, x)).help


def test_the_wrong_sides_ir_is_a_type_error():
    kernel = parse(MATMUL)
    with pytest.raises(TypeError, match="takes TVM's IR"):
        from_tvm(kernel)
    with pytest.raises(TypeError, match="takes irloom's IR, not tvm"):
        to_tvm(to_tvm(kernel))


def test_without_tvm_the_error_names_the_extra():
    program = (
        "import sys\nsys.modules['tvm'] = None\n"
        "from irloom.runtime import to_tvm\nfrom irloom.ir import StringImm\nto_tvm(StringImm(''))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "`to_tvm` needs Apache TVM; install irloom with its `tvm` extra" in done.stderr


def test_a_barrier_that_tvm_inserted_prints_and_parses(tvm):
    barrier = tvm.tirx.Evaluate(tvm.tirx.call_intrin("int32", "tirx.tvm_storage_sync", "shared"))
    kernel = from_tvm(tvm.tirx.PrimFunc([], barrier))
    assert_structural_equal(parse(kernel.script()), kernel)


def test_a_hint_takes_one_of_tvms_devices(tvm):
    @R.function
    def main(x: R.Tensor((2,), "float32")):
        return R.hint_on_device(x, tvm.cuda(1))

    theirs = to_tvm(main).body.blocks[0].bindings[0].value.attrs
    assert (theirs.device_type, theirs.index) == (2, 1)


def test_saving_tvms_ir_points_to_from_tvm(tmp_path):
    with pytest.raises(TypeError, match="convert it with `from_tvm`"):
        save(to_tvm(parse(MATMUL)), tmp_path / "kernel.irl")


def test_a_script_takes_tvms_tensors_and_its_nodes(tvm):
    text = "@R.function\ndef f():\n    return {}\n"
    values = np.arange(3, dtype="int32")
    theirs = {"tensor": tvm.runtime.tensor(values), "node": tvm.relax.const(values)}
    expected = parse(text.format("R.const([0, 1, 2])"))
    assert_structural_equal(parse(text.format("R.const(tensor)"), theirs), expected)
    assert_structural_equal(parse(text.format("c"), {"c": from_tvm(theirs["node"])}), expected)
    assert_structural_equal(parse(text.format("node"), theirs), expected)
