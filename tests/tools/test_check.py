"""Checking finds real mistakes without running a file, and never reports one that is not there."""

import json
import textwrap

import pytest

from irloom.tools import check

HEAD = "from irloom.script import ir as I, tirx as T\n"
KERNEL = '@T.prim_func\ndef main(A: T.Buffer(SHAPE, "int32")):\n    A[0] = 1\n'


def indented(text):
    return textwrap.indent(text, "    ")


def outcome(path):
    report = check(path)
    return [d.code for d in report.diagnostics], report.checked, len(report.skipped)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}SHAPE = (2, 2)\n{KERNEL}",
        f"{HEAD}SHAPE = (2,)\nSHAPE = SHAPE * 2\n{KERNEL}SHAPE = None\n",
        f"{HEAD}def make():\n{indented(KERNEL)}N: int = 2\nSHAPE = (N, N + 1)\n",
        f"{HEAD}class Tests:\n    SHAPE = (2, 2)\n{indented(KERNEL)}",
        f"{HEAD}SHAPE = (2, 2)\n@I.ir_module\nclass M:\n{indented(KERNEL)}",
        f"{HEAD}import pytest\nSHAPE = 2, 2\nif input():\n    @pytest.fixture\n{indented(KERNEL)}",
        f"import tvm.testing\nT = tvm.script.tirx\nSHAPE = (2, 2)\n{KERNEL}",
        f"def test():\n    from tvm.script import tirx as T\n    SHAPE = 2, 2\n{indented(KERNEL)}",
        KERNEL.replace("SHAPE", "(2, 2)"),
        f"try:\n    {HEAD}except ImportError:\n    {HEAD.replace('irloom', 'tvm')}"
        f"SHAPE = 2, 2\n{KERNEL}",
        f"{HEAD}SHAPE = 2, 2\nkernel = T.prim_func(s_tir=True)\n"
        + KERNEL.replace("T.prim_func", "kernel"),
        pytest.param(f"{HEAD}SHAPE = {'0 + ' * 1000}2, 2\n{KERNEL}", id="long constant"),
    ],
)
def test_a_mistake_is_found_through_constants_and_any_import(write, text):
    assert outcome(write("kernel.py", text)) == (["wrong-rank"], 1, 0)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}SHAPE = (2, 2)\ndef make(SHAPE):\n{indented(KERNEL)}",
        f"{HEAD}from config import SHAPE\n{KERNEL}",
        f"{HEAD}from config import *\n{KERNEL}",
        f"{HEAD}globals()['SHAPE'] = (2,)\n{KERNEL}",
        f"{HEAD}globals().update(SHAPE=(2,))\n{KERNEL}",
        f"{HEAD}exec('SHAPE = (2,)')\n{KERNEL}",
        f"{HEAD}SHAPE = 2, 2\n@T.inline\ndef g():\n    T.alloc_local(SHAPE)[0] = 1\n"
        f"SHAPE = 2\n{KERNEL}    g()\n",
        f"{HEAD}SHAPE = [2, 2]\nSHAPE.pop()\n{KERNEL}",
        f"{HEAD}SHAPE = (2, 2)\nif input():\n    SHAPE = (2,)\n{KERNEL}",
        f"{HEAD}SHAPE = (2, 2)\nfor SHAPE in [(2,)]:\n{indented(KERNEL)}",
        f"{HEAD}SHAPE = (2, 2)\ndef f():\n    global SHAPE\n    SHAPE = (2,)\nf()\n{KERNEL}",
        f"{HEAD}SHAPE = (2, 2)\ndef make():\n{indented(KERNEL)}SHAPE = (2,)\n",
        f"{HEAD}def shape():\n    return (2,)\nSHAPE = shape()\n{KERNEL}",
        f"{HEAD}SHAPE = eval('(2,)')\n{KERNEL}",
        f"{HEAD}import tvm\n{KERNEL.replace('SHAPE', 'tvm.runtime.shape(2)')}",
        f"{HEAD}@T.jit\ndef f(A: T.Buffer((1,)), *, K: T.constexpr):\n    A[0] = K\n",
        f"from tvm.script import tirx as T\n{KERNEL.replace('SHAPE', 'T.add_to_parent()')}",
    ],
)
def test_a_value_that_may_change_is_unknown(write, text):
    report = check(write("kernel.py", text))
    assert (report.diagnostics, report.checked, len(report.partly_checked)) == ([], 1, 1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"try:\n    {HEAD}except ImportError:\n    T = None\n{KERNEL}", "cannot be traced"),
        (
            f"{HEAD}from tracing import log\n" + KERNEL.replace("def", "@log\ndef"),
            "another decorator",
        ),
    ],
)
def test_a_definition_that_cannot_be_reached_is_skipped_with_the_reason(
    write, irloom, text, reason
):
    assert outcome(write("kernel.py", text)) == ([], 0, 1)
    said = irloom("check", "--verbose", "kernel.py").err
    assert ": skipped: " in said and reason in said


@pytest.mark.parametrize(
    ("head", "decorator"),
    [
        ("import irloom.script.tirx", "irloom.script.tirx.prim_func"),
        ("import tvm.script.tirx as K", "K.prim_func"),
        ("from tvm import script", "script.tirx.prim_func"),
        ("from irloom.script import *", "tirx.prim_func"),
        ("from irloom.script.tirx import *", "prim_func"),
        ("from numbers import *\nfrom irloom.script.tirx import prim_func as f", "f"),
        ("from library import K", "K.prim_func"),
        ("from library import *", "kernel"),
        ("import library.inner", "library.inner.K.prim_func"),
        ("from .inner import K", "K.prim_func"),
        ("from . import inner", "inner.kernel"),
    ],
)
def test_a_language_is_found_however_it_is_imported(write, tmp_path, head, decorator):
    write("library/__init__.py", "open('ran', 'w')\nfrom . import inner\nfrom .inner import *\n")
    write(
        "library/inner.py",
        "import library\nfrom irloom.script import tirx as K\nkernel = K.prim_func(s_tir=True)\n",
    )
    path = write("library/user.py", f"{head}\n@{decorator}\ndef main(n):\n    pass\n")
    assert outcome(path) == (["missing-annotation"], 1, 0)
    assert not (tmp_path / "ran").exists()


def test_a_star_import_that_can_be_read_hides_no_undefined_name(write):
    write("sizes.py", "__all__ = ['N']\nN = M = 2\n")
    text = f"from sizes import *\n{HEAD}" + KERNEL.replace("SHAPE", "(N, M)")
    assert [each.span.text for each in check(write("kernel.py", text)).diagnostics] == ["M"]


def test_a_language_that_is_not_installed_is_skipped(write):
    write("mine.py", "from irloom.parser import register_language\nmy = register_language('my')\n")
    report = check(write("kernel.py", "from mine import my\n@my.func\ndef f(): pass\n"))
    assert "no entry point" in report.gaps[0].reason.message and report.skipped


@pytest.mark.parametrize(
    "member",
    [
        "class Sizes:\n    n = 2\n    def twice(self):\n        return 4\nn = Sizes.n",
        "@dataclass\nclass Sizes:\n    n: int = 2\nn = Sizes().n",
        "class Sizes(metaclass=type):\n    n = 2\nn = Sizes.n",
        "try:\n    n = 2\nexcept ValueError:\n    n = 3",
    ],
)
def test_plain_python_in_a_modules_class_is_no_mistake(write, member):
    body = indented(f"{member}\n{KERNEL.replace('SHAPE', '(n,)')}")
    text = f"{HEAD}from dataclasses import dataclass\n@I.ir_module\nclass M:\n{body}"
    assert outcome(write("kernel.py", text)) == ([], 1, 0)
    assert outcome(write("kernel.py", text.replace("= 1", "= nope")))[0] == ["undefined-name"]


def test_nothing_in_the_file_is_run(write, tmp_path):
    effect = "open('ran', 'w')"
    path = write("kernel.py", f"{HEAD}{effect}\nSHAPE = {effect}\n{KERNEL}{KERNEL[:-2]}{effect}\n")
    assert outcome(path) == ([], 2, 0)
    assert not (tmp_path / "ran").exists()


def test_a_mistake_in_an_inline_function_is_found_where_it_is_used(write):
    inline = "@T.inline\ndef fill(A):\n    A[nope] = 1\n"
    path = write("kernel.py", f"{HEAD}SHAPE = 2\n{inline}{KERNEL}    fill(A)\n")
    (diagnostic,) = check(path).diagnostics
    assert (diagnostic.span.line, diagnostic.span.text) == (5, "nope")


def test_an_old_import_and_a_misspelt_decorator_are_errors(write):
    assert outcome(write("old.py", "from tvm.script import tir as T\n"))[0] == ["old-spelling"]
    assert outcome(write("typo.py", f"{HEAD}@T.prim_fun\ndef f(): pass\n"))[0] == [
        "unknown-attribute"
    ]


def test_a_warning_is_reported_and_is_not_a_failure(write):
    report = check(write("kernel.tvmscript", KERNEL.replace("SHAPE", "2").replace("[0]", "[2]")))
    assert [d.severity for d in report.diagnostics] == ["warning"]
    assert report.ok


def test_a_notebooks_cells_share_names_and_have_their_own_lines(write):
    cells = [
        f"%matplotlib inline\n{HEAD}",
        "%%bash\nSHAPE=1",
        "SHAPE = (2, 2)\n!ls",
        f"%%time\n{KERNEL}",
    ]
    (diagnostic,) = check(write("book.ipynb", cells)).diagnostics
    assert str(diagnostic.span).endswith("book.ipynb:cell 5:4:5")


def test_a_cell_under_the_magic_needs_no_imports(write):
    cells = ["import numpy\nSHAPE = (2, 2)", f"%%irloom\n{KERNEL}"]
    (diagnostic,) = check(write("book.ipynb", cells)).diagnostics
    assert (diagnostic.code, diagnostic.span.line) == ("wrong-rank", 4)


@pytest.mark.parametrize("text", ['{"cells": [', '{"worksheets": []}', "[]"])
def test_a_broken_notebook_is_an_error_at_its_place(write, text):
    assert outcome(write("book.ipynb", text))[0] == ["bad-notebook"]


def test_a_folder_is_searched_but_not_its_environments(write, tmp_path):
    wrong = f"{HEAD}SHAPE = (2, 2)\n{KERNEL}"
    for name in ("a/one.py", "a/b/two.py", ".hidden/x.py", "env/lib/x.py", "notes.txt"):
        write(name, wrong)
    write("env/pyvenv.cfg", "")
    write("python2.py", "@decorated\ndef f(): print 'old'\n")
    assert outcome(tmp_path) == (["wrong-rank"] * 2, 2, 0)


@pytest.mark.parametrize(
    "magic",
    [
        "%time SHAPE = (2,)",
        "%time from config import *",
        "%prun -l 3 SHAPE = (2,)",
        "SHAPE = %env SHAPE",
        "found = {}\nfound['files'], SHAPE = !ls",
        "_, SHAPE = !cat shape",
        "%%bash --out SHAPE\necho 2",
    ],
)
def test_a_name_that_a_magic_binds_is_unknown(write, magic):
    assert outcome(write("book.ipynb", [HEAD, magic, KERNEL])) == ([], 1, 0)


def test_a_name_that_a_magic_only_reads_is_known(write):
    cells = [HEAD + "SHAPE = 2, 2", "%time print(SHAPE)", KERNEL]
    assert outcome(write("book.ipynb", cells)) == (["wrong-rank"], 1, 0)


def test_a_notebook_in_another_language_is_left_alone(write):
    cell = {"cell_type": "code", "source": "@time sum(1:10) # irloom"}
    book = {"cells": [cell], "metadata": {"kernelspec": {"language": "julia"}}}
    assert outcome(write("book.ipynb", json.dumps(book))) == ([], 0, 0)
