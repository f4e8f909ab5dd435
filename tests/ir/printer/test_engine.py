import ast
import importlib
import io
import pkgutil
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irloom.ir
from irloom.ir import Call, IntImm, Node, Var, node, walk
from irloom.ir.expr import OPS
from irloom.ir.node import NODE_CLASSES
from irloom.ir.numbers.scalar import Max
from irloom.ir.printer import call, code, expression, lambda_, script, script_with_ranges, statement
from irloom.ir.printer.rules import EXPRESSIONS, OPERATORS, STATEMENTS, inherited
from irloom.ir.tirx.nodes import Evaluate, PrimFunc, SeqStmt, While
from irloom.ir.types import INT32
from irloom.script import DiagnosticError, parse


def variable(name):
    return Var(name, INT32)


def test_a_dialect_adds_rules_and_the_core_does_the_rest():
    @node("test.Repeat")
    class Repeat(Node):
        counter: Var
        body: tuple

    @node("test.Shout")
    class Shout(Node):
        words: str
        times: Var

    @statement(Repeat)
    def _repeat(p, loop):
        with p.scope(), p.block("for {} in forever()", p.define(loop.counter)):
            yield from loop.body

    @expression(Shout)
    def _shout(p, shout):
        return call("shout", shout.words, times=shout.times + 1)

    outer, inner = variable("if"), variable("if")
    program = Repeat(outer, (Repeat(inner, (Shout('say "{}"', outer),)), Repeat(inner, ())))
    assert program.script().split("\n") == [
        "for if_ in forever():",
        "    for if__1 in forever():",
        '        shout("say \\"{}\\"", times=if_ + 1)',
        "    for if__1 in forever():",
        "        pass",
    ]


def test_a_class_without_a_rule_prints_its_fields():
    @node("test.Guarded")
    class Guarded(Node):
        label: str
        limit: Var
        body: Node

    x = variable("x")
    assert str(Guarded("a", x, x * 2)) == 'Guarded(label="a", limit=x, body=x * 2)'
    assert (
        str(Guarded("a", x, Evaluate(x))) == 'with Guarded(label="a", limit=x):\n    T.evaluate(x)'
    )


def test_every_node_class_and_operator_has_a_rule():
    for module in pkgutil.walk_packages(irloom.ir.__path__, "irloom.ir."):
        importlib.import_module(module.name)
    ours = [cls for cls in NODE_CLASSES.values() if cls.__module__.startswith("irloom.ir.")]
    ours.remove(NODE_CLASSES["ssa.Block"])  # The statement that holds it prints it.
    assert len(ours) > 60
    assert [c for c in ours if not (inherited(EXPRESSIONS, c) or inherited(STATEMENTS, c))] == []
    operators = [op for name, op in OPS.items() if name.startswith(("prim.", "tirx."))]
    assert [op for op in operators if not (op in OPERATORS or inherited(OPERATORS, type(op)))] == []


DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary(max_size=4)
    | st.text(st.characters() | st.sampled_from("\\'\"{}\n")),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)  # fmt: skip


@given(DATA)
def test_any_python_data_prints_as_a_literal(value):
    assert repr(eval(script(code("{}", value)))) == repr(value)


def test_operators_get_the_parentheses_that_they_need_and_no_more():
    a, b, c = map(variable, "abc")
    for text in ("a - b - c", "a - (b - c)", "(a + b) * c", "a * -1", "(a < b) == (b < c)"):
        assert str(eval(text, {"a": a, "b": b, "c": c})) == text
    assert str(~(a & b) | c << 1) == "~(a & b) | c << 1"


def test_repr_is_short_however_large_the_node_is():
    value = variable("x")
    assert repr(value + 1) == "<Add x + 1>"
    for _ in range(200):
        value = value * value
    assert re.fullmatch(r"<Mul at .*test_engine.py:\d+:\d+>", repr(value))
    assert repr(parse("@T.prim_func\ndef scale(): pass", filename="k.py")).startswith(
        "<PrimFunc scale at k.py:"
    )


def test_an_exponentially_shared_expression_is_refused():
    value = variable("x")
    for _ in range(200):
        value = value * value
    with pytest.raises(DiagnosticError) as caught:
        value.script()
    assert caught.value.diagnostics[0].code == "too-large"
    assert caught.value.diagnostics[0].span.text == "value * value"


def test_a_long_sum_round_trips(round_trip, kernel):
    round_trip(parse(kernel("A[0] = " + " + ".join(f"A[{i % 8}]" for i in range(2000)))))


def test_a_long_chain_of_conditions_round_trips(round_trip, kernel):
    branches = "".join(f"elif n == {i}:\n    A[0] = {i}\n" for i in range(500))
    text = round_trip(parse(kernel(f"if n < 0:\n    pass\n{branches}")))
    assert text.count("\n    elif ") == 500


def test_many_statements_round_trip(round_trip, kernel):
    round_trip(parse(kernel("A[0] = n\n" * 10_000)))


def test_nesting_that_python_cannot_read_is_split_over_lines(round_trip):
    value = n = variable("n")
    for i in range(3000):
        value = Max(IntImm(i, INT32), value, INT32)
    body = SeqStmt((Evaluate(value), While(value < 0, Evaluate(n))))
    text = round_trip(PrimFunc((n,), None, irloom.ir.data.NO_ATTRS, body))
    assert ast.parse(text).body[0].name == "main"


@pytest.mark.parametrize("depth", [1, 30, 37, 45, 300])
def test_a_line_has_one_text_at_any_depth_with_or_without_ranges(depth):
    @node(f"test.Function{depth}")
    class Function(Node):
        parameter: Var
        body: Node

    @expression(Function)
    def _function(p, function):
        return lambda_([p.define(function.parameter)], function.body)

    value = x = variable("x")
    for _ in range(depth):
        value = Max(IntImm(-1, INT32), value, INT32)
    function = Function(x, value)
    expected = "lambda x: " + "T.max(-1, " * depth + "x" + ")" * depth
    assert script(function) == script_with_ranges(function)[0] == expected


def test_ranges_lead_from_each_node_to_its_text(kernel):
    function = parse(kernel("for i in range(8):\n    A[i] = T.max(A[i] * (n + 1), 0)"))
    text, ranges = script_with_ranges(function)
    assert text == function.script()
    shown = {id(found): text[start:end] for found, start, end in ranges}
    store = function.body.body
    assert shown[id(function)] == text[text.index("@") :]
    assert shown[id(function.body)] == text[text.index("for") :]
    for part in walk(store.value):
        if isinstance(part, irloom.ir.Expr) and id(part) in shown:
            assert shown[id(part)] == str(part)
    assert shown[id(store.value.a.b)] == "n + 1"
    assert [start for _, start, _ in ranges] == sorted(start for _, start, _ in ranges)


def test_a_call_that_its_function_would_fold_is_printed_in_full():
    folded = Call(OPS["tirx.floor"], (variable("i"),), INT32)
    assert str(folded) == 'T.call_intrin("int32", "tirx.floor", i)'


@pytest.mark.parametrize(
    ("terminal", "no_colour", "coloured"),
    [(True, "", True), (True, "1", False), (False, "", False)],
)
def test_show_uses_colour_only_on_a_terminal(monkeypatch, kernel, terminal, no_colour, coloured):
    class Output(io.StringIO):
        def isatty(self):
            return terminal

    function = parse(kernel("A[0] = " + " + ".join(["n"] * 60)))
    monkeypatch.setattr(sys, "stdout", output := Output())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_colour)
    function.show()
    assert ("\x1b[" in output.getvalue()) == coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", output.getvalue()) == function.script() + "\n"


def test_the_parts_of_a_deep_elif_go_above_the_whole_chain(round_trip, kernel):
    deep = "T.max(1, " * 45 + "n" + ")" * 45
    branches = "".join(f"elif {deep} == {i}:\n    if n:\n        A[0] = {i}\n" for i in range(3))
    lines = round_trip(parse(kernel(f"A[1] = 0\nif n < 0:\n    pass\n{branches}"))).split("\n")
    first = lines.index("    A[1] = 0") + 1
    assert [line.split()[0] for line in lines[first : first + 4]] == [
        "part", "part_1", "part_2", "if",
    ]  # fmt: skip


def test_a_long_name_that_is_used_often_is_refused(kernel):
    name = "n" * 100_000
    function = parse(kernel("pass", params=f"{name}: T.int32"))
    uses = Call(
        OPS["tirx.call_extern"], (irloom.ir.StringImm("f"), *function.params * 20_000), INT32
    )
    with pytest.raises(DiagnosticError) as caught:
        function.with_body(Evaluate(uses)).script()
    assert caught.value.diagnostics[0].code == "too-large"
