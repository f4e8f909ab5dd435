"""After any edit, the server says what `check` would, and parses only what the edit bears on."""

import random

import pytest

from irloom.ir.span import Source
from irloom.script.tirx.dialect import Tirx
from irloom.tools import check
from irloom.tools.lsp.analysis import Analysis

SCRIPT = """\
from irloom.script import ir as I, relax as R, tirx as T
from config import size
SHAPE = (2, 2)

@T.inline
def fill(A):
    A[0, 0] = 1

@T.prim_func
def alone(A: T.Buffer(SHAPE)):
    fill(A)

@T.prim_func
def unknown(A: T.Buffer((size,))):
    A[0] = 1

@I.ir_module
class Module:
    I.module_attrs({"a": 1})

    @T.prim_func
    def first(
        A: T.Buffer((2, 2)),
        B: T.Buffer((2, 2)),
    ):
        for i in range(2):
            B[i, 0] = A[0, i]

    @T.prim_func
    def second(A: T.Buffer((4,))):
        A[3] = 2

    @R.function
    def main(x: R.Tensor((2, 2), "float32")):
        cls = Module
        y = R.call_tir(cls.first, (x,), R.Tensor((2, 2), "float32"))
        return y
"""
EDITS = [
    ("SHAPE = (2, 2)", "SHAPE = (2,)"),
    ("A[0, 0] = 1", "A[0, 0] = nope"),
    ("def fill", "def fil"),
    ("from config", "\n\nfrom config"),
    ("import size", "import other"),
    ("B: T.Buffer((2, 2))", "B: T.Buffer((2, 3))"),
    ("A[0, i]", "A[0, j]"),
    ("    @T.prim_func\n    def second", "\n\n    @T.prim_func\n    def second"),
    ("A[3]", "A[4]"),
    ("cls.first", "cls.secnd"),
    ('{"a": 1}', "{1: 1}"),
    ("(x,)", "(x, x)"),
]


def analysed(text, earlier=None, path="script.py"):
    return Analysis(path, [Source(path, text)], False, earlier)


@pytest.mark.parametrize("path", ["script.py", "module.tvmscript"])
def test_any_series_of_edits_gives_what_check_gives(write, path):
    generator, analysis, applied = random.Random(0), None, set()
    for _ in range(40):
        applied ^= {generator.choice(EDITS)}
        applied -= set(generator.sample(sorted(applied), len(applied) // 4))
        text = SCRIPT if path == "script.py" else SCRIPT[SCRIPT.index("@I.") :]
        for old, new in applied:
            text = text.replace(old, new)
        analysis = analysed(text, analysis, path)
        expected = check(write(path, text).name).diagnostics
        assert [*map(str, analysis.diagnostics)] == [*map(str, expected)], text


@pytest.mark.parametrize(
    ("old", "new", "parsed"),
    [
        ("A[3] = 2", "A[3] = 3", {"second"}),
        ("A[0, i]", "A[1, i]", {"first"}),
        ("return y", "return x", set()),
        ("SHAPE = (2, 2)", "SHAPE = (3, 3)", {"alone"}),
        ("from config", "import os\n\nfrom config", set()),
    ],
)
def test_only_the_kernels_that_changed_are_parsed_again(monkeypatch, old, new, parsed):
    before, names, define = analysed(SCRIPT), set(), Tirx.define
    monkeypatch.setattr(
        Tirx, "define", lambda self, body: names.add(self.name) or define(self, body)
    )
    assert analysed(SCRIPT.replace(old, new), before).diagnostics == []
    assert names == parsed


def test_no_half_typed_line_hides_or_causes_an_error_in_another_definition():
    lines = SCRIPT.replace("A[3] = 2", "A[3] = nope").split("\n")
    mistake = lines.index("        A[3] = nope")
    needed = (0, lines.index("@I.ir_module"), lines.index("class Module:"))
    whole, broken = analysed("\n".join(lines)), 0
    for index, line in enumerate(lines):
        for end in range(len(line) - len(line.lstrip()) + 1, len(line), 5):
            analysis = analysed("\n".join([*lines[:index], line[:end], *lines[index + 1 :]]), whole)
            found = [(each.code, each.span.line) for each in analysis.diagnostics]
            others = [each for each in found if each[0] != "syntax-error"]
            if others != found and index not in (*needed, mistake - 2, mistake - 1, mistake):
                broken += 1
                assert others == [("undefined-name", mistake + 1)], line[:end]
    assert broken > 50
