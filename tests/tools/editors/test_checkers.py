"""pyright and mypy, with the settings of docs/editors.md, on a correct script and a wrong one."""

import importlib.util
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from irloom.ir.types import NARROW_FLOATS
from irloom.script import tirx as T
from irloom.script.tirx import dtype_names

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
SCRIPTS = {f"{name}.py": (HERE / f"{name}.txt").read_text() for name in ("correct", "wrong")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's folder. A link stands in for the installed package."""
    packages = tmp_path_factory.mktemp("packages")
    (packages / "irloom").symlink_to(ROOT, target_is_directory=True)
    folder = tmp_path_factory.mktemp("project")
    settings = re.search(
        r"```toml\n([^`]*\[tool\.[^`]*)```", (ROOT / "docs/editors.md").read_text(), re.S
    )[1]
    (folder / "pyproject.toml").write_text(settings)
    for name, text in SCRIPTS.items():
        (folder / name).write_text(text)
    return folder, {
        **os.environ,
        "PYTHONPATH": str(packages),
        "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",
    }


def run(project, tool, *arguments):
    folder, env = project
    command = [sys.executable, "-m", tool, *arguments, *SCRIPTS]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout


def pyright(project):
    output = run(project, "pyright", "--outputjson", "--pythonpath", sys.executable)
    return [
        (Path(each["file"]).name, each["range"]["start"]["line"] + 1, each["message"])
        for each in json.loads(output)["generalDiagnostics"]
    ]


def mypy(project):
    output = run(project, "mypy", "--output=json", "--check-untyped-defs")
    reports = map(json.loads, filter(None, output.splitlines()))
    return [(each["file"], each["line"], each["message"]) for each in reports]


@pytest.mark.parametrize("checker", [pyright, mypy])
def test_a_checker_reports_the_mistakes_and_nothing_else(checker, project, require):
    name = checker.__name__
    require(importlib.util.find_spec(name), f"{name} is not installed")
    lines = enumerate(SCRIPTS["wrong.py"].splitlines(), 1)
    mistakes = {("wrong.py", n) for n, line in lines if line.endswith(("# both", f"# {name}"))}
    reports = checker(project)
    assert [report for report in reports if report[:2] not in mistakes] == []
    assert {report[:2] for report in reports} == mistakes


def test_the_correct_script_runs(project, capsys):
    runpy.run_path(str(project[0] / "correct.py"))
    assert "[4. 4.]" in capsys.readouterr().out


def test_checkers_know_exactly_the_dtypes_that_exist():
    usual = [name for name in T.__all__ if getattr(getattr(T, name), "dtype", None) == name]
    lanes = ["", *(f"x{count}" for count in range(129))]
    spellings = {element + suffix for element in (*usual, *NARROW_FLOATS) for suffix in lanes}
    existing = {name for name in spellings if hasattr(T, name)} - {"handle"}
    assert {name for name in vars(dtype_names) if name[0].islower()} == existing
    assert set(dtype_names.__all__) == existing - set(usual)
