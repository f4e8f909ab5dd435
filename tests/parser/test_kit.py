"""The services for authors of languages: SSA, templates, classes and the hook for any syntax."""

import ast
import copy
import enum
import pickle
import subprocess
import sys
import textwrap

import cloudpickle
import numpy as np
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
    Members,
    Operators,
    Structured,
    Template,
    Type,
    constexpr,
    decorate,
    definition,
    error,
    ignored,
    register_language,
)
from irloom.runtime import build
from irloom.script import DiagnosticError, Frame, Tirx, parse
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


# Classes


class Record(Structured):
    function = Func

    def define_class(self, cls):
        fields = {}
        for field in cls.fields:
            with field:
                fields[field.name] = self.parameter(field.name, field.type), field.value
        body = [Say((name, value)) for name, (_, value) in fields.items() if value is not NOTHING]
        body += [Say(("class", each.name, len(each.value.fields))) for each in cls.classes]
        body += [Say(("base", base.name)) for base in cls.bases] + [Say(cls.docstring)]
        variables = {name: variable for name, (variable, _) in fields.items()}
        for method in cls.methods:
            with method:
                body += method.parse(self=Members(cls.name, variables)).body
        return Func(tuple(variables.values()), tuple(body), cls.name)


CLASSES = '''
class Base:
    width: T.int32 = 8

    def start(self):
        kit.Say(self.width)

@record
class Chip(Base):
    """A chip."""
    gain: "T.float32"
    if WIDE:
        lanes: T.int64 = 4

    class Pin:
        number: T.int8

    def step(self):
        kit.Say(self.gain * 2)
'''


@pytest.mark.parametrize("wide", [True, False])
def test_a_running_class_and_text_give_the_same_definition(tmp_path, wide):
    names = {"T": T, "kit": kit, "record": decorate(Record), "WIDE": wide}
    (tmp_path / "chip.py").write_text(CLASSES)
    module = type(sys)("chip")
    vars(module).update(names, __file__=str(tmp_path / "chip.py"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "chip", module)
        exec(compile(CLASSES, module.__file__, "exec"), vars(module))
    running = module.Chip
    assert structural_equal(running, parse(CLASSES, names))
    assert [each.name for each in running.params] == ["width", "gain", "lanes"][: 2 + wide]
    assert running.params[0].span.text == "width: T.int32 = 8"
    said = [each.what for each in running.body]
    assert said[-5:-2] == [("class", "Pin", 1), ("base", "Base"), "A chip."]
    assert said[-2] is running.params[0]


def test_the_errors_of_all_members_are_pooled():
    text = "@record\nclass C:\n    a: 3\n    b: nope\n    def f(self):\n        oops\n"
    found = errors(lambda: parse(text, {"record": decorate(Record)}))
    assert found == [
        ("bad-annotation", "3"),
        ("undefined-name", "nope"),
        ("undefined-name", "oops"),
    ]


# Any syntax


class Everything(Structured):
    function = Func
    intercepts = (
        *(ast.Match, ast.Try, ast.Delete, ast.Yield, ast.Await, ast.AsyncFunctionDef, ast.For),
        *(ast.AugAssign, ast.Raise, ast.Compare, ast.ListComp, ast.JoinedStr, ast.arguments),
        *(ast.Assign, ast.NamedExpr),
    )

    def syntax(self, written):
        tree = written.tree
        self.emit(Say(type(tree).__name__))
        if isinstance(tree, ast.Try):
            self.emit(Say(self.block(written.body(tree.body))))
            return {"caught": self.docstring}
        if isinstance(tree, ast.Match):
            subject = written.evaluate(tree.subject)
            raise error("bad-subject", "no").about(subject)
        if isinstance(tree, ast.NamedExpr):
            written.assign(tree.target, value := written.evaluate(tree.value))
            return value
        if isinstance(tree, ast.Assign) and isinstance(tree.targets[0], ast.Name):
            return written.default()
        return None


def everything(body, signature="n: T.int32", start="def"):
    lines = textwrap.indent(body, "    ")
    return parse(f"@take\n{start} f({signature}):\n{lines}\n", {"take": decorate(Everything)})


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("del n", "Delete"),
        ("yield n", "Yield"),
        ("await n", "Await"),
        ("n += 1", "AugAssign"),
        ("n.a = 1", "Assign"),
        ("1 in n", "Compare"),
        ("raise n from n", "Raise"),
        ("[k for k in n]", "ListComp"),
        ('f"{n}"', "JoinedStr"),
        ("for k in n:\n    pass\nelse:\n    pass", "For"),
    ],
)
def test_a_dialect_can_take_any_syntax(body, kind):
    parsed = everything(body, "n: T.int32 = 1, *rest: T.int8", "async def")
    assert [each.what for each in parsed.body] == [kind]
    assert [each.name for each in parsed.params] == ["n", "rest"]


def test_intercepted_syntax_has_bodies_names_and_places():
    parsed = everything('"Doc."\ntry:\n    kit.Say(k := 2)\nfinally:\n    pass\nkit.Say(caught)')
    assert [each.what for each in parsed.body[1].what] == ["NamedExpr", 2]
    assert parsed.body[-1].what == "Doc."
    assert errors(lambda: everything("match n + 1:\n    case _: pass")) == [
        ("bad-subject", "n + 1")
    ]
    unseen = "try:\n    k = 1\nfinally:\n    pass\nkit.Say(k)"
    assert errors(lambda: everything(unseen)) == [("out-of-scope", "k")]


# Operators, printing and errors


def test_an_operator_in_a_plain_helper_reaches_the_dialect():
    parsed = function("return g(b, n)", "b: kit.Bit(), n: T.int32", g=lambda b, n: (n & b) == 1)
    (gate,) = parsed.body[0].values
    assert (gate.symbol, gate.args[0].symbol) == ("==", "&")


def test_definitions_and_enums_print_back():
    parsed = function("with kit.Each(k := T.int8):\n    kit.Say(k)\nkit.Set(kit.Mode.SAFE)")
    both = parsed.replace(body=(*parsed.body, Set(Mode.FAST | Mode.SAFE)))
    assert structural_equal(parse(both.script()), both)


class Picky(Structured):
    function = Func

    def refuse(self, value):
        raise error("picky", "not this").about(value)

    def if_(self, branches):
        self.refuse([condition for condition, _ in branches][-1])

    def while_(self, condition, body):
        self.refuse(condition())

    def assert_(self, condition, message):
        self.refuse(message)

    def raise_(self, exception):
        self.refuse(exception)

    def choose(self, condition, then, otherwise):
        self.refuse(otherwise())

    def logical(self, keyword, left, right):
        self.refuse(right())

    def identical(self, left, right):
        self.refuse(right)


@pytest.mark.parametrize(
    "body",
    [
        "if n:\n    pass\nelif n + 2:\n    pass",
        "while n + 2:\n    pass",
        "assert n, n + 2",
        "raise n + 2",
        "n if n else n + 2",
        "n and n + 2",
        "n is n + 2",
    ],
)
def test_every_hook_can_underline_its_operand_and_is_not_quoted(body):
    with pytest.raises(DiagnosticError) as caught:
        function(body, decorator="picky", picky=decorate(Picky))
    (found,) = caught.value.diagnostics
    assert (found.span.text, found.notes) == ("n + 2", [])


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


# Extending tirx


class Twice(Frame):
    runs_once = False

    def wrap(self, builder, body):
        return Repeat(body)


@node("more.Repeat")
class Repeat(Node):
    body: Node

    def lower(self):
        from irloom.ir import For

        return For(T.int32(0), T.int32(2), Var("turn", T.int32.ty), self.body)


class More(Tirx):
    language = "tirx with more"


@T.inline
def increment(A, i):
    A[i] += 1


more = register_language("more", T, kernel=More, twice=Twice, increment=increment)


def test_tirx_can_be_extended_and_run():
    @more.kernel
    def count(A: more.Buffer((2,), "int32"), n: more.int32):
        with more.twice():
            more.increment(A, more.min(n, 5))

    out = np.zeros(2, "int32")
    build(count)(out, 1)
    assert out.tolist() == [0, 2]
    with pytest.raises(IndexError) as caught:
        build(count)(out, 3)
    assert caught.value.span.callers[0].text == "more.increment(A, more.min(n, 5))"
