"""The example language gets everything from irloom through public names."""

import ast
import importlib
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from irloom import ir
from irloom.script import DiagnosticError, parse
from irloom.script import ir as I
from irloom.script import tirx as T

EXAMPLE = Path(__file__).parents[2] / "examples" / "state_machines.py"
TEXT = """\
@fsm.machine
def counter(count: T.int32):
    with fsm.State("low"), fsm.On("tick"):
        count += 1
        if count > 2 and count != 9:
            return "high"
        elif count == 2:
            count = count * 2
        else:
            pass
    fsm.State("high")
"""


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE.parent)
        return importlib.import_module("state_machines")


def test_it_is_short_and_imports_only_public_names():
    text = EXAMPLE.read_text()
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    assert text.count("\n") < 200
    assert {node.module for node in imports} == {"irloom", "irloom.ir", "irloom.parser"}
    for node in (node for node in imports if node.module != "irloom"):
        assert {alias.name for alias in node.names} <= set(sys.modules[node.module].__all__)


def test_it_runs_prints_compares_and_is_stored(example, tmp_path):
    machine = parse(TEXT)
    assert example.run(machine, ["tick", "other", "tick", "tick"]) == ("high", {"count": 5})
    ir.save(machine, tmp_path / "machine.irloom")
    for copy in (ir.load(tmp_path / "machine.irloom"), pickle.loads(pickle.dumps(machine))):
        ir.assert_structural_equal(copy, parse(machine.script()))
        assert [n.span for n in ir.walk(copy)] == [n.span for n in ir.walk(machine)]
    assert not ir.structural_equal(machine, parse(TEXT.replace("9", "8")))


def test_it_shares_a_module_with_kernels(example):
    fsm = example.fsm

    @I.ir_module
    class Module:
        @fsm.machine
        def idle():
            with fsm.State("only"), fsm.On("poke"):
                return "only"

        @T.prim_func
        def clear(A: T.Buffer((1,))):
            A[0] = 0.0

    assert Module["idle"].body[0].body[0].body[0].span.text == 'return "only"'
    ir.assert_structural_equal(parse(Module.script()), Module)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('return "high"', 'return "hihg"', [("unknown-state", 'return "hihg"')]),
        ('return "high"', "return 3", [("bad-argument", "3")]),
        ('fsm.State("high")', 'fsm.On("x")', [("unknown-state", None), ("misplaced", None)]),
        (
            "pass",
            "while nope:\n                nada",
            [("unsupported", None), ("undefined-name", "nada")],
        ),
        ("pass", "count, count = 1, count + 1", [("unsupported", None)]),
        ("pass", "fsm.When(True, (1,))", [("bad-call", None)]),
        (
            "pass",
            "for k in (1, 2):\n                if count > k: break",
            [("unsupported", "break")],
        ),
        ("fsm.On", "fsm.on", [("unknown-attribute", "fsm.on")]),
        ("pass", "fsm.Goto.replace", [("not-allowed", None)]),
    ],
)
def test_its_mistakes_are_diagnostics(example, old, new, expected):
    with pytest.raises(DiagnosticError) as caught:
        parse(TEXT.replace(old, new))
    for found, (code, text) in zip(caught.value.diagnostics, expected, strict=True):
        assert (found.code, found.span.text) == (code, text or found.span.text)


def test_another_package_registers_it_through_an_entry_point(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    info = tmp_path / "machines-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: machines\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[irloom.dialects]\nfsm = state_machines:fsm\n")
    (tmp_path / "bare.tvmscript").write_text(TEXT)
    imports = "from state_machines import fsm\nfrom irloom.script import tirx as T\n"
    (tmp_path / "imported.py").write_text(imports + TEXT)
    command = [sys.executable, "-P", "-m", "irloom", "check", "bare.tvmscript", "imported.py"]
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    for order in (command, [*command[:-2], *command[:-3:-1]]):
        output = subprocess.check_output(
            order, cwd=tmp_path, env={**os.environ, "PYTHONPATH": search}
        )
        assert output.startswith(b"2 definitions in 2 files: 0 errors")


@pytest.mark.parametrize(("name", "most_lines"), [("tiles", 200), ("circuits", 100)])
def test_an_example_language_is_short_uses_public_names_and_runs(name, most_lines):
    text = EXAMPLE.with_name(f"{name}.py").read_text(encoding="utf-8")
    assert text.count("\n") <= most_lines
    assert not re.search(r"irloom\.\w+\.\w+ import|\._[a-z]", text)
    subprocess.run([sys.executable, EXAMPLE.with_name(f"plot_{name}.py")], check=True)
