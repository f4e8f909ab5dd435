"""Fixtures for writing old scripts briefly."""

import runpy
import textwrap

import pytest

from irloom.tools import upgrade

OLD = "from tvm.script import tir as T\n@T.prim_func\n"
NEW = "from tvm.script import tirx as T\n@T.prim_func(s_tir=True)\n"
SIGNATURE = 'def f(A: T.Buffer((8,), "int32"), h: T.handle):\n'


def _function(header, body):
    return header + SIGNATURE + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n"


@pytest.fixture
def old_function():
    """The text of a file with one old `prim_func`, whose body starts at line 4."""
    return lambda body: _function(OLD, body)


@pytest.fixture
def new_function():
    return lambda body: _function(NEW, body)


@pytest.fixture
def upgraded():
    """`upgrade`, checking that a second run changes nothing."""

    def run(text, **options):
        result = upgrade(text, **options)
        assert upgrade(result, **options) == result
        return result

    return run


@pytest.fixture
def run_in_tvm(tvm, tmp_path):
    """Run a file's text with TVM installed, and return its globals."""

    def run(text):
        path = tmp_path / "script.py"
        path.write_text(text, encoding="utf-8")
        return runpy.run_path(str(path))

    return run
