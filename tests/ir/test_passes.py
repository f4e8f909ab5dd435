"""The tools for passes: what they give, the places that they keep, and programs of any length."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irloom import ir, parse
from irloom.ir import assert_structural_equal, normalize, rewrite, simplify, substitute, verify
from irloom.ir.pass_rules import retypes, verifies
from irloom.parser import definition, error
from irloom.runtime import build
from irloom.script import DiagnosticError
from irloom.script import relax as R
from irloom.script import tirx as T

_, *LISTED = re.split(
    r"^# (\w+)\n",
    (Path(__file__).parents[1] / "exchange/bridge/programs.txt").read_text(encoding="utf-8"),
    flags=re.M,
)
PROGRAMS = dict(zip(LISTED[::2], LISTED[1::2], strict=True))


def kernel(*lines, params='A: T.Buffer((16,), "int32"), k: T.int32'):
    body = "".join(f"    {line}\n" for line in lines)
    return parse(f"@T.prim_func\ndef f({params}):\n{body}", filename="f.py")


def graph(*lines, params='x: R.Tensor((2, 3), "float32")', options=""):
    body = "".join(f"    {line}\n" for line in lines)
    return parse(f"@R.function{options}\ndef f({params}):\n{body}", filename="f.py")


def replacing(name, make):
    def rule(node):
        if isinstance(node, ir.Call) and getattr(node.op, "name", "") == f"relax.{name}":
            return make(*node.args)

    return rule


def problems(root):
    with pytest.raises(DiagnosticError) as caught:
        verify(root)
    return [(found.code, found.span.line) for found in caught.value.diagnostics]


def files(root):
    return {node.span.source_name.name for node in ir.walk(root)}


class Trace(ir.Visitor):
    def __init__(self, each_occurrence=False, pruned=()):
        self.each_occurrence, self.pruned, self.events = each_occurrence, pruned, []

    def enter(self, node):
        self.events.append(f"<{type(node).__name__} {self.field} {len(self.parents)}")
        return not isinstance(node, self.pruned)

    def leave(self, node):
        self.events.append(f"{self.field} {len(self.parents)}>")


def traced(root, **options):
    trace = Trace(**options)
    trace.visit(root)
    return " ".join(trace.events)


def test_a_visitor_enters_and_leaves_with_parents_and_can_prune():
    i = ir.Var("i", "int32")
    value = i * i + 1
    once = "<Add None 0 <Mul a 1 <Var a 2 a 2> a 1> <IntImm b 1 b 1> None 0>"
    assert traced(value) == once
    assert traced(value, each_occurrence=True) == once.replace("a 2>", "a 2> <Var b 2 b 2>")
    assert traced(value, pruned=ir.Mul) == once.replace("<Var a 2 a 2> ", "")


def test_a_visitor_tells_a_definition_from_its_uses_and_may_visit_from_a_hook():
    class Uses(ir.Visitor):
        each_occurrence = True

        def enter(self, node):
            if type(node) is ir.Var:
                found.append((self.is_definition, type(self.parent).__name__))
            if type(node) is ir.BufferStore:
                self.visit(node.value)
                assert self.field == "body"
                return False

    found = []
    Uses().visit(kernel("for i in range(4):", "    A[i] = i * 2").body)
    assert found == [(True, "For"), (False, "Mul")]


def test_substitute_replaces_all_at_once_and_converts_to_the_variables_dtype():
    i, j, small = ir.Var("i", "int64"), ir.Var("j", "int64"), ir.Var("s", "int32")
    assert str(substitute(i - j, {i: j, j: i + 1})) == "j - (i + 1)"
    assert_structural_equal(substitute(i - j, {j: 2}), i - T.int64(2))
    assert_structural_equal(substitute(i - j, {j: small}), i - small.astype("int64"))
    for wrong in (2.5, "x", T.float32(), None):
        with pytest.raises(DiagnosticError, match="`j`"):
            substitute(i - j, {j: wrong})
    with pytest.raises(TypeError, match="not a str"):
        substitute(i - j, {"j": 1})


def test_substitute_reaches_types_and_keeps_places():
    function = kernel("for i in range(n):", "    A[i] = n", params='A: T.Buffer(("n",), "int32")')
    fixed = substitute(function, {function.params[0].shape[0]: 4})
    expected = kernel("for i in range(4):", "    A[i] = 4", params='A: T.Buffer((4,), "int32")')
    assert_structural_equal(fixed, expected)
    assert files(fixed) == {"f.py"}
    with pytest.raises(DiagnosticError, match="`loop_var` takes Var"):
        substitute(function, {function.body.loop_var: 0})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("A[(i * 4 + j) // 4] = (i * 4 + j) % 4", "A[i] = j"),
        ("A[k * 2 - k] = A[j % 4] + (j + 4) // 4", "A[k] = A[j] + 1"),
        ("A[0] = T.if_then_else(i + j < 7 and k > 0, 1, 2)", "A[0] = T.if_then_else(k > 0, 1, 2)"),
        ("A[0] = T.Select(not (j != 4), 1, 2)", "A[0] = 2"),
        # These may wrap around, divide by zero, or fail a bounds check.
        ("A[0] = k * 4 // 4", None),
        ("A[0] = A[1] * 4 // 4", None),
        ("A[0] = A[k] - A[k]", None),
        ("A[0] = i // j - i // j", None),
        ("A[i * 1073741824 // 1073741824] = 0", None),
        ("A[0] = T.if_then_else(k + 1 > k, 1, 2)", None),
    ],
)
def test_simplify_uses_ranges_and_leaves_what_may_overflow(line, expected):
    function = kernel("for i, j in T.grid(4, 4):", f"    {line}")
    simpler = simplify(function)
    assert_structural_equal(simpler, kernel("for i, j in T.grid(4, 4):", f"    {expected or line}"))
    assert files(simpler) == {"f.py"}
    assert (simpler is function) == (expected is None)


def test_simplify_drops_decided_branches_and_keeps_each_line():
    function = kernel(
        "for i in range(4):",
        *("    if i > 5:", "        A[0] = 0"),
        *("    if i < 4:", "        A[i % 4 + 1] = 1", "        A[i % 4 + 1] = 2"),
    )
    first, second = simplify(function).body.body.seq
    assert [(str(s.indices[0]), s.indices[0].span.line) for s in (first, second)] == [
        ("i + 1", 7),
        ("i + 1", 8),
    ]


def test_a_variable_of_two_loops_has_no_range():
    loop = kernel("for i in range(4):", "    A[i % 4] = 1").body
    both = ir.SeqStmt([loop, loop.replace(extent=8)])
    assert simplify(both) is both


TERMS = st.recursive(
    st.sampled_from(["i", "j", "k", "3", "4", "65536", "A[1]"]),
    lambda part: st.one_of(
        st.tuples(part, st.sampled_from("+-*"), part).map(lambda x: f"({' '.join(x)})"),
        st.tuples(part, st.sampled_from(["//", "%"]), st.sampled_from("348")).map(
            lambda x: f"({' '.join(x)})"
        ),
        st.tuples(part, st.sampled_from(["<", "==", ">="]), part).map(
            lambda x: f"T.if_then_else({' '.join(x)}, i, j)"
        ),
    ),
    max_leaves=8,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(TERMS)
def test_a_simplified_kernel_computes_the_same(term):
    try:
        function = kernel("for i, j in T.grid(4, 4):", f"    A[i * 4 + j] = {term}")
    except DiagnosticError:  # Its constants overflow.
        return
    before, after = np.full(16, 1 << 30, "int32"), np.full(16, 1 << 30, "int32")
    build(function, backend="python")(before, 2**31 - 2)
    build(simplify(function), backend="python")(after, 2**31 - 2)
    assert after.tolist() == before.tolist()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PROGRAMS)
def test_what_was_parsed_verifies_before_and_after_each_tool(name):
    program = parse(PROGRAMS[name])
    verify(program)
    normal = normalize(program)
    verify(normal)
    assert normalize(normal) is normal
    verify(simplify(program))


def test_normalize_binds_nested_calls_in_their_block_and_infers_types_again():
    lines = ["with R.dataflow():", "    y = R.add(x, x)", "    z = R.exp(y)", "    R.output(z)"]
    rule = replacing("add", lambda a, b: R.sum(R.multiply(a, b), axis=1))
    nested = rewrite(graph(*lines, "return z"), rule)
    assert problems(nested) == [("not-a-name", 4)]
    assert build(nested)(np.zeros((2, 3), "float32")).tolist() == [1, 1]
    normal = normalize(nested)
    lines[1] = "    y = R.sum(R.multiply(x, x), axis=1)"
    assert_structural_equal(normal, graph(*lines, "return z"))
    assert [binding.span.line for binding in normal.body.blocks[0].bindings] == [4, 4, 5]
    assert files(normal) == {"f.py"}


def test_normalize_keeps_a_nested_call_in_its_branch_and_computes_a_shared_one_once():
    lines = ["if c:", "    {}", "else:", "    y = x", "return y"]
    params = 'x: R.Tensor((2,), "float32"), c: R.Tensor((), "bool")'
    function = graph(*[line.format("y = R.abs(x)") for line in lines], params=params)
    rule = replacing("abs", lambda a: R.add(shared := R.exp(a), shared))
    branch = "t = R.exp(x); y = R.add(t, t)"
    expected = graph(*[line.format(branch) for line in lines], params=params)
    assert_structural_equal(normalize(rewrite(function, rule)), expected)


def test_a_new_type_reaches_the_callers_in_a_module():
    text = """
@I.ir_module
class M:
    @R.function
    def inner(x: R.Tensor((2, 3), "float32")):
        return {}
    @R.function
    def main(x: R.Tensor((2, 3), "float32")):
        return R.exp(M.inner(x))
"""
    changed = rewrite(parse(text.format("R.abs(x)")), replacing("abs", R.permute_dims))
    backwards = changed.replace(functions=dict(reversed(changed.items())))
    assert_structural_equal(normalize(backwards), parse(text.format("R.permute_dims(x)")))


def test_normalize_reports_an_operator_that_refuses_its_new_operand():
    function = graph("y = R.abs(x)", "z = R.add(y, x)", "return z")
    changed = rewrite(function, replacing("abs", R.permute_dims))
    assert problems(changed) == [("type-mismatch", 3)]
    with pytest.raises(DiagnosticError) as caught:
        normalize(changed)
    assert caught.value.diagnostics[0].span.text == "R.add(y, x)"


def test_normalize_follows_a_buffers_new_dtype_through_a_kernel():
    lines = ["x: T.let = A[0] + B[1]", "B[0] = T.exp(x)"]
    params = 'A: T.Buffer((2,), "{}"), B: T.Buffer((2,), "float32")'
    function = kernel(*lines, params=params.format("float32"))
    wide = ir.Buffer("A", T.Buffer((2,), "float64"))
    stale = substitute(function, {function.params[0]: wide})
    assert problems(stale) == [("type-mismatch", 3)]
    assert_structural_equal(normalize(stale), kernel(*lines, params=params.format("float64")))


def test_verify_reports_each_fault_of_a_kernel_at_its_place():
    function = kernel("for i in range(4):", "    A[i] = 1", "A[0] = 2")
    loop, store = function.body.seq
    escaped = store.replace(indices=[loop.loop_var])
    assert problems(function.replace(body=[loop, escaped])) == [("out-of-scope", 5)]
    assert problems(store.replace(indices=[0, 0])) == [("wrong-rank", 5)]
    assert problems(store.replace(value=T.float32(1))) == [("type-mismatch", 5)]
    assert problems(loop.replace(extent=T.float32(1))) == [("not-an-integer", 3)]
    assert problems(loop.replace(kind="thread_binding")) == [("bad-argument", 3)]


def test_a_rule_may_give_several_statements_but_not_a_truth_value():
    function = kernel("A[0] = 1", "A[1] = 2")
    doubled = rewrite(function, lambda n: [n, n] if type(n) is ir.BufferStore else None)
    verify(doubled)
    assert_structural_equal(normalize(doubled), kernel(*["A[0] = 1"] * 2, *["A[1] = 2"] * 2))
    with pytest.raises(TypeError, match="not False"):
        rewrite(function, lambda n: isinstance(n, ir.Mul) and n.a + n.a)


@ir.node("passes.Pair")
class Pair(ir.Expr):
    first: ir.Expr
    ty: object


@retypes(Pair)
def _like_its_first(pair):
    return None if pair.ty is pair.first.ty else pair.replace(ty=pair.first.ty)


@verifies(Pair)
def _is_not_zero(pair, lookup):
    if pair.first.value == 0:
        yield error("bad-operand", "zero", at=pair)


def test_another_dialect_plugs_in_through_the_tables():
    pair = Pair(T.int64(0), T.int32(0).ty)
    assert [code for code, _ in problems(pair)] == ["bad-operand", "type-mismatch"]
    assert normalize(pair).dtype == "int64"


@ir.node("passes.Function")
class Plain(ir.Node):
    params: tuple = definition()
    body: ir.Expr


def test_a_function_of_a_dialect_without_rules_must_define_its_variables():
    n, stray = ir.Var("n", "int32"), ir.Var("stray", "int32")
    A = ir.Buffer("A", T.Buffer((n,), "int32"))
    verify(Plain([A], A[n - 1]))
    with pytest.raises(DiagnosticError, match="`stray` has no value") as caught:
        verify(Plain([A], A[stray] + stray))
    assert [found.span.text for found in caught.value.diagnostics] == ["A[stray]"]


def test_a_built_kernel_is_what_its_text_parses_to():
    k = ir.KernelBuilder("f")
    A, limit = k.buffer("A", (16,), "int32"), k.scalar("k")
    with k.loop("i", 2, limit, kind="unroll") as i:
        x = k.let("x", A[i])
        with k.if_(x > 0):
            k.store(A, i, 1.0)
        with k.else_(), k.while_(A[i] < 0):
            k.store(A, i, A[i] + 3)
    built = k.finish()
    expected = kernel(
        *("for i in T.unroll(2, k):", "    x: T.let = A[i]", "    if x > 0:", "        A[i] = 1"),
        *("    else:", "        while A[i] < 0:", "            A[i] = A[i] + 3"),
    )
    assert_structural_equal(built, expected)
    assert built.body.span.text == 'k.loop("i", 2, limit, kind="unroll")'
    assert built.body.body.seq[1].then_case.span.text == "k.store(A, i, 1.0)"


def test_a_builder_refuses_what_would_be_the_wrong_program():
    k = ir.KernelBuilder()
    A = k.buffer("A", (4,))
    with k.loop("i", 4) as i, pytest.raises(DiagnosticError, match="must directly follow"):
        k.else_()
    k.store(A, i, 0)
    with pytest.raises(DiagnosticError, match="outside its scope"):
        k.finish()
    k.if_(A[0] > 0)
    with pytest.raises(DiagnosticError, match="use it in a `with`"):
        k.statement()


def test_a_built_graph_is_what_its_text_parses_to():
    g = ir.GraphBuilder("f")
    x = g.parameter("x", R.Tensor((2, 3), "float32"))
    y = g.let("y", R.exp(R.negative(x)))
    expected = graph("y = R.exp(R.negative(x))", "return (R.add(y, x), y)")
    assert_structural_equal(g.finish((R.add(y, x), y)), expected)


def test_nothing_recurses_on_a_programs_length():
    k = ir.KernelBuilder()
    A, total = k.buffer("A", (4,), "int32"), (n := k.scalar("n"))
    statement = ir.BufferStore(A, [0], 0)
    for count in range(1500):
        total = total + n
        statement = ir.IfThenElse(A[0] < count, ir.BufferStore(A, [1], 1), statement)
    k.emit(statement)
    k.store(A, total, 0)
    function = k.finish()
    assert traced(function).count("<IfThenElse") == 1500
    assert str(simplify(normalize(function)).body.seq[1].indices[0]) == "n * 1501"
    assert str(simplify(substitute(total, {n: 2}))) == "3002"

    g = ir.GraphBuilder()
    value = g.parameter("x", R.Tensor((2,), "float32"))
    for _ in range(1500):
        value = R.add(value, value)
    assert len(g.finish(value).body.blocks[0].bindings) == 1500
