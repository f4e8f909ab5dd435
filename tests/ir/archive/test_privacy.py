"""What leaves the process holds the definitions' own lines, and nothing else of their file."""

import pickle
import zipfile

import pytest

from irloom import parse
from irloom.ir import load, save
from irloom.script import DiagnosticError

TEXT = """\
BEFORE = "hunter2"
@T.inline
def fill(A):
    A[0] = 1  # größe
BETWEEN = "hunter2"
@T.prim_func
def main(A: T.Buffer((1,), "int32")):
    fill(A)
AFTER = "hunter2"
"""


def test_an_archive_has_only_the_lines_of_its_spans(tmp_path, assert_same):
    save(function := parse(TEXT), path := tmp_path / "f.irloom")
    with zipfile.ZipFile(path) as zipped:
        assert not any(b"hunter2" in zipped.read(name) for name in zipped.namelist())
    assert_same(loaded := load(path), function)
    assert [span.text for span in loaded.body.span.callers] == ["fill(A)"]


def test_nor_has_a_pickle_or_a_page_any_other(assert_same):
    function = parse(TEXT)
    assert b"hunter2" not in pickle.dumps([function, function.span, function.span.source_name])
    assert_same(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(function)))), function)
    page = function.explore()._repr_html_()
    assert ("größe" in page, "hunter2" in page) == (True, False)


def test_a_pickled_error_reads_the_same_without_the_rest_of_the_file():
    with pytest.raises(DiagnosticError) as caught:
        parse("\n" * 50_000 + TEXT.replace("= 1", "= nope"))
    pickled = pickle.dumps(caught.value)
    assert (b"hunter2" in pickled, len(pickled) < 2000) == (False, True)
    assert str(pickle.loads(pickled)) == str(caught.value)


def test_kernels_of_a_script_travel_without_its_other_lines(python):
    script = """
import cloudpickle, numpy as np, irloom
from irloom.runtime import build
from irloom.script import tirx as T

PASSWORD = "hunter" "2"  # hunter2

@T.inline
def fill(A):
    A[1] = LATER

LATER = 7

@T.prim_func
def kernel(A: T.Buffer((2,), "int32"), i: T.int32):
    A[i] = 1

@T.jit
def template(A: T.Buffer((2,), "int32"), *, K: T.constexpr):
    fill(A)

@irloom.jit
def double(x):
    return x * 2

built = build(kernel, backend="python")
try:
    built(np.zeros(2, "int32"), 5)
except IndexError as error:
    pickled = cloudpickle.dumps([fill, kernel, template, double, built, error])
print(b"hunter" in pickled, cloudpickle.loads(pickled)[2].specialize(K=1).body.span.text)
"""
    assert python(script) == "False A[1] = LATER"
