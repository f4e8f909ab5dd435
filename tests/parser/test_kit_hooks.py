"""The hooks by which a dialect takes classes and any syntax, and underlines operands."""

import ast
import sys
import textwrap

import pytest

from irloom.ir import (
    Node,
    node,
    structural_equal,
)
from irloom.parser import (
    NOTHING,
    Members,
    Structured,
    decorate,
    definition,
    error,
    ignored,
    register_language,
)
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T


@node("hooks.Func")
class Func(Node):
    params: tuple = definition()
    body: tuple
    name: str = ignored()


@node("hooks.Say")
class Say(Node):
    what: object


class Plain(Structured):
    function = Func


hooks = register_language("hooks", func=Plain)


def parse_in(dialect, body, signature="n: T.int32", start="def"):
    lines = textwrap.indent(body, "    ")
    return parse(f"@take\n{start} f({signature}):\n{lines}\n", {"take": decorate(dialect)})


def errors(action):
    with pytest.raises(DiagnosticError) as caught:
        action()
    return [(each.code, each.span.text) for each in caught.value.diagnostics]


# Classes


class Record(Plain):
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
        hooks.Say(self.width)

@record
class Chip(Base):
    """A chip."""
    gain: "T.float32"
    if WIDE:
        lanes: T.int64 = 4

    class Pin:
        number: T.int8

    def step(self):
        hooks.Say(self.gain * 2)
'''


@pytest.mark.parametrize("wide", [True, False])
def test_a_running_class_and_text_give_the_same_definition(tmp_path, wide):
    names = {"T": T, "hooks": hooks, "record": decorate(Record), "WIDE": wide}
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


class Everything(Plain):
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
    parsed = parse_in(Everything, body, "n: T.int32 = 1, *rest: T.int8", "async def")
    assert [each.what for each in parsed.body] == [kind]
    assert [each.name for each in parsed.params] == ["n", "rest"]


@pytest.mark.parametrize("kind", [ast.Name, ast.Constant, ast.BinOp, ast.Call])
def test_syntax_that_would_only_sometimes_be_intercepted_is_refused(kind):
    with pytest.raises(TypeError, match=f"cannot intercept `ast.{kind.__name__}`"):
        type("Partly", (Plain,), {"intercepts": (kind,)})


def test_intercepted_syntax_has_bodies_names_and_places():
    parsed = parse_in(
        Everything, '"Doc."\ntry:\n    hooks.Say(k := 2)\nfinally:\n    pass\nhooks.Say(caught)'
    )
    assert [each.what for each in parsed.body[1].what] == ["NamedExpr", 2]
    assert parsed.body[-1].what == "Doc."
    assert errors(lambda: parse_in(Everything, "match n + 1:\n    case _: pass")) == [
        ("bad-subject", "n + 1")
    ]
    unseen = "try:\n    k = 1\nfinally:\n    pass\nhooks.Say(k)"
    assert errors(lambda: parse_in(Everything, unseen)) == [("out-of-scope", "k")]


# Errors


class Picky(Plain):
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
        parse_in(Picky, body)
    (found,) = caught.value.diagnostics
    assert (found.span.text, found.notes) == ("n + 2", [])
