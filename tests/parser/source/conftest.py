"""Writing modules, and running programs in other interpreters."""

import importlib
import itertools
import os
import subprocess
import sys
from textwrap import dedent

import pytest

_numbers = itertools.count()

# For programs in other hosts: `@show` prints the line and the last statement that were recovered.
SHOW = """\
import ast, os
from irloom.parser import SourceUnavailableError, locate

def show(item):
    try:
        found = locate(item)
        names = {k: v for k, v in found.names.items() if isinstance(v, int)}
        last = found.tree.body[-1]
        line = f"{last.lineno}: {ast.unparse(last).splitlines()[-1].strip()}"
        line += f" {names}" if names else ""
    except SourceUnavailableError as error:
        line = f"refused: {error}"
    log(line)
    return item

def log(line):
    with open(os.environ["SHOWN"], "a", encoding="utf-8") as file:
        print(line, file=file)
"""


class Host:
    """A folder in which programs run. Each run returns the lines that `show` has written."""

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "shown.log"
        self.log.touch()
        self.write("showing.py", SHOW)
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self.env = {
            **os.environ,
            "SHOWN": str(self.log),
            "HOME": str(folder),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": os.pathsep.join([str(folder), *filter(None, inherited)]),
        }

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text), encoding="utf-8")
        return path

    def python(self, *arguments, **options):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=180,
            **options,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return self.shown()

    def run(self, text):
        return self.python(self.write("main.py", text).name)

    def shown(self):
        return self.log.read_text(encoding="utf-8").splitlines()


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import text, after a line that imports `locate`, or bytes as they are, as a new module."""
    monkeypatch.syspath_prepend(tmp_path)
    names = []

    def load(text):
        name = f"recovered_{next(_numbers)}"
        names.append(name)
        if isinstance(text, str):
            first, _, rest = dedent(text).partition("\n")
            text = f"{first}{'; ' * bool(first)}from irloom.parser import locate\n{rest}".encode()
        (tmp_path / f"{name}.py").write_bytes(text)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield load
    for name in names:
        sys.modules.pop(name, None)
