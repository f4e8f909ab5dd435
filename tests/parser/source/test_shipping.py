"""Code that is shipped without its source is refused at the user's line, with what to bundle."""

import py_compile
import subprocess
import sys

import pytest

from irloom.parser import SourceUnavailableError
from irloom.script import tirx as T

KERNELS = """\
from irloom.script import tirx as T

@T.prim_func
def fill(A: T.Buffer((1,), "int32")):
    A[0] = 7
"""


@pytest.mark.parametrize(
    ("start", "advice"),
    [("", "Bundle `kernels.py`"), ("import sys; sys.frozen = True; ", "module_collection_mode")],
)
def test_a_lone_pyc_is_refused(tmp_path, start, advice):
    source = tmp_path / "kernels.py"
    source.write_text(KERNELS)
    py_compile.compile(source, tmp_path / "kernels.pyc")
    source.unlink()
    command = [sys.executable, "-c", f"{start}import kernels"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "kernels.py, line 3" in said and advice in said


@pytest.mark.parametrize("kind", ["cython_function_or_method", "compiled_function"])
def test_a_function_in_machine_code_is_refused(kind):
    """The classes are named as Cython's and Nuitka's are, which keep only an empty code object."""
    code = (lambda: None).__code__.replace(co_filename="kernels.py", co_firstlineno=3)
    with pytest.raises(SourceUnavailableError, match=r"kernels.py, line 3.*bundle `kernels.py`"):
        T.prim_func(type(kind, (), {"__code__": code})())
