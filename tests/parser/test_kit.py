"""The services for authors of languages: SSA, templates, operators and printing."""

import copy
import enum
import pickle
import subprocess
import sys
import textwrap
from typing import TypeVar

import cloudpickle
import pytest

from irloom.ir import (
    Expr,
    GlobalVar,
    KernelBuilder,
    Node,
    SSALowering,
    Var,
    node,
    structural_equal,
    walk,
)
from irloom.parser import (
    NOTHING,
    SSA,
    Operators,
    Template,
    Type,
    constexpr,
    definition,
    ignored,
    register_language,
)
from irloom.runtime import build
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T


class Mode(enum.Flag):
    FAST = 1
    SAFE = 2


@node("kit.Func")
class Func(Node):
    params: tuple = definition()
    body: tuple
    name: str = ignored()

    def lower(self):
        lowering = SSALowering(KernelBuilder(self.name))
        lowering.homes |= {p: lowering.builder.scalar(p.name, p.ty) for p in self.params}
        lowering.run(self.body[:-1])
        return lowering.builder.finish(lowering.value(self.body[-1].values[0]))


@node("kit.Say")
class Say(Node):
    what: object


@node("kit.Set")
class Set(Node):
    mode: Mode


@node("kit.Each")
class Each(Node):
    var: Var = definition()
    body: tuple = ()


@node("kit.Row")
class Row(Node, Type):
    size: Expr


@node("kit.Bit")
class Bit(Node, Type):
    operators = Operators("a bit")


@node("kit.Gate")
class Gate(Expr):
    symbol: str
    args: tuple
    ty: object


class Kit(SSA):
    language = "the kit's language"
    function = Func
    option_names = ("fast",)

    def operator(self, symbol, left, right=NOTHING):
        bits = [each for each in (left, right) if isinstance(getattr(each, "ty", None), Bit)]
        if not bits:
            return super().operator(symbol, left, right)
        return Gate(symbol, (left, right), bits[0].ty)

    def call(self, callee, args, kwargs):
        if isinstance(callee, Generic):
            self.emit(Say(callee.specialize(*args, **kwargs)))
            return None
        return super().call(callee, args, kwargs)


class Generic(Template):
    dialect = Kit


kit = register_language("kit", func=Kit, generic=Generic, constexpr=constexpr)


def function(body, signature="n: T.int32, x: T.float32", decorator="kit.func", **names):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return parse(f"@{decorator}\ndef f({signature}):\n{lines}\n", names)


def errors(action):
    with pytest.raises(DiagnosticError) as caught:
        action()
    return [(each.code, each.span.text) for each in caught.value.diagnostics]


# SSA


@pytest.mark.parametrize(
    "body",
    [
        "a, b = 0, 1\nfor i in range(n):\n    a, b = b, a + b\nreturn a * 100 + b",
        "s = 0\nfor i in range(n):\n for j in range(i):\n  if j % 2:\n   s += j\nreturn s",
        "k = 0\nwhile n > 1:\n    n = n // 2 if n % 2 == 0 else 3 * n + 1\n    k += 1\nreturn k",
        "if n < 2:\n    y = 1\nelif n < 5:\n    y = n * 2\nelse:\n    y = n - 1\nreturn y",
        "y = n + 1\nif n > 3:\n    return y\nelse:\n    y = y * y\nreturn y",
        "s = x\nfor i in range(n, 0, -2):\n    t = s * 2\n    s = t + 1\nreturn s",
        "if n < 3:\n    return 0\nreturn n * 0.1",
        "s = 0.0\nt: T.float64 = 0\nfor i in range(n):\n s += x\n t += max(i, 2)\nreturn s + t",
        "y = n and n + 5\nreturn y",
    ],
)
def test_ssa_computes_what_python_does_and_prints_back(body):
    parsed, namespace = function(body), {"T": T}
    exec("def f(n, x):\n" + textwrap.indent(body, "    "), namespace)
    built = build(parsed, backend="python")
    assert [built(n, 0.5) for n in range(7)] == [namespace["f"](n, 0.5) for n in range(7)]
    assert structural_equal(parse(parsed.script()), parsed)


def test_each_loop_body_is_parsed_once_however_deep():
    calls = []
    nest = "".join(f"{' ' * k}for i{k} in range(n):\n" for k in range(15))
    function(f"s = 0\n{nest}{' ' * 15}s += count()", count=lambda: calls.append(0) or 1)
    assert len(calls) == 1


def test_types_that_do_not_meet_are_an_error_only_if_the_name_is_read():
    branch = "if n:\n    y = n + 1\nelse:\n    y = x + 1\n"
    assert len(function(branch).body) == 1
    assert errors(lambda: function(branch + "return y")) == [("type-mismatch", "y")]
    loop = "s = 0\nfor i in range(n):\n    s += x"
    assert [code for code, _ in errors(lambda: function(loop))] == ["type-mismatch"]


# Templates


@kit.generic
def power(x, exponent: constexpr = 2):
    if exponent == 0:
        return 1
    return x * power.inline(x, exponent - 1)


@kit.generic
def countdown(n, *rest):
    if n > 0:
        countdown(n - 1, *rest)


def test_a_template_is_parsed_for_each_set_of_constants_and_types():
    square = power.specialize(1.5)
    assert [(each.name, each.ty) for each in square.params] == [("x", "float64")]
    assert square.body[0].values[0].script() == "x * x"
    assert power.specialize(2.5, exponent=2) is square
    assert power.specialize(1).params[0].ty == "int32"
    assert power.specialize(1, 0).body[0].values[0].value == 1
    assert power.arguments(7, exponent=3) == [7]


def test_a_template_is_not_parsed_again_until_what_it_reads_changes(monkeypatch):
    scale, parses = 2, []
    monkeypatch.setattr(Kit, "declare", lambda self, *_: parses.append(self.name))

    @kit.generic
    def scaled(x):
        kit.Say(T.float32(scale))

    assert scaled.specialize(1) is scaled.specialize(2)
    assert parses == ["scaled"]
    scale = 3
    assert scaled.specialize(1).body[0].what.value == 3


def test_a_template_can_call_itself_and_take_starred_arguments():
    parsed = countdown.specialize(3, 1.0, 2)
    assert [each.name for each in parsed.params] == ["n", "rest_0", "rest_1"]
    assert [each.name_hint for each in walk(parsed) if type(each) is GlobalVar] == ["countdown"]


class Plain(SSA):
    function = Func


class plain(Template):
    dialect = Plain


def test_a_recursive_template_runs():
    @plain(check_well_formed=True)
    def factorial(n) -> T.int64:
        if n < 2:
            return 1
        return n * factorial(n - 1)

    assert build(factorial.specialize(1), backend="python")(20) == 2432902008176640000


def test_a_function_that_returns_a_value_must_do_so_on_every_path():
    assert [code for code, _ in errors(lambda: function("if n:\n    return 1"))] == [
        "missing-return"
    ]


def test_an_error_in_a_template_says_who_called_it():
    @kit.generic
    def inner(x):
        kit.Say(x.nope)

    @kit.generic
    def outer(x):
        inner(x)

    with pytest.raises(DiagnosticError) as caught:
        outer.specialize(1)
    (found,) = caught.value.diagnostics
    assert found.span.text == "x.nope"
    assert [note.span.text for note in found.notes] == ["inner(x)", "outer.specialize(1)"]


def test_text_gives_a_template():
    template = function("return x + k", "x, k: kit.constexpr", "kit.generic")
    assert template.specialize(1, 5).body[0].values[0].script() == "x + 5"


def test_a_return_that_is_decided_while_parsing_ends_the_body():
    parsed = function("for k in (1, 0):\n    if k == 0:\n        return n\nreturn 1 // k")
    assert len(parsed.body) == 1


# Operators, printing and pickling


def test_an_operator_in_a_plain_helper_reaches_the_dialect():
    parsed = function("return g(b, n)", "b: kit.Bit(), n: T.int32", g=lambda b, n: (n & b) == 1)
    (gate,) = parsed.body[0].values
    assert (gate.symbol, gate.args[0].symbol) == ("==", "&")


def test_definitions_and_enums_print_back():
    parsed = function("with kit.Each(k := T.int8):\n    kit.Say(k)\nkit.Set(kit.Mode.SAFE)")
    both = parsed.replace(body=(*parsed.body, Set(Mode.FAST | Mode.SAFE)))
    assert structural_equal(parse(both.script()), both)


def test_a_symbolic_size_in_a_parameters_type_prints_back():
    parsed = function("kit.Say(n)", "a: kit.Row(n), b: kit.Row(n * 2)", n=TypeVar("n"))
    assert structural_equal(parse(parsed.script()), parsed)


def test_a_misspelt_option_is_refused():
    with pytest.raises(DiagnosticError, match="did you mean `fast`"):
        kit.func(fsat=True)


def test_a_language_of_main_goes_to_another_process(tmp_path):
    script = """
        import enum, subprocess, sys, cloudpickle
        from irloom.ir import Node, node
        from irloom.parser import Structured, definition, ignored, register_language

        @node("tiny.Func")
        class Func(Node):
            params: tuple = definition()
            body: tuple
            name: str = ignored()

        @node("tiny.Say")
        class Say(Node):
            what: str

        class Tiny(Structured):
            function = Func

        tiny = register_language("tiny", func=Tiny)

        def task():
            from irloom import parse
            print(tiny.Say("a").what, parse('@tiny.func\\ndef f():\\n    tiny.Say("b")').body[0])

        worker = "import pickle, sys; pickle.load(sys.stdin.buffer)()"
        command = [sys.executable, "-P", "-c", worker]
        subprocess.run(command, input=cloudpickle.dumps(task), check=True)
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(script))
    said = subprocess.check_output([sys.executable, tmp_path / "main.py"], text=True)
    assert said == 'a tiny.Say("b")\n'
    assert copy.deepcopy(kit) is pickle.loads(cloudpickle.dumps(kit)) is kit
