"""Files and notebooks as people save them, and what is reported."""

import subprocess
import sys

import pytest

from irloom.ir.display.diagnostics import DiagnosticError
from irloom.tools.codemod import upgrade_cells, upgrade_text

OLD = "with T.LetStmt(A[0]) as x:  # é\n    y = x\n    A[1] = y"
NEW = "x: T.let = A[0]  # é\ny: T.let = x\nA[1] = y"
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1),
    "byte order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("    ", "\t"),
    "no last line end": lambda text: text.rstrip("\n"),
    "form feed": lambda text: text + "\fz = 1\ntry: z\nexcept E : pass\n",
    "declared encoding": lambda text: "# coding: latin-1\n" + text,
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_a_file_is_saved_is_kept(way, upgraded, old_function, new_function):
    assert upgraded(SAVED[way](old_function(OLD))) == SAVED[way](new_function(NEW))


def test_text_that_is_not_python_is_refused_at_its_place():
    with pytest.raises(DiagnosticError) as caught:
        upgrade_text("import tvm\r\nx = = 1\r\n", "bad.py")
    assert str(caught.value.diagnostics[0].span) == "bad.py:2:5"


def test_long_sums_and_elif_chains_are_upgraded(old_function):
    limit = sys.getrecursionlimit()
    body = "x = 1" + " + 1" * 2000 + "\nif x: pass\n" + "elif x: y = 1\n" * 500
    assert upgrade_text(old_function(body), "f.py").text.count(": T.let =") == 501
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize(
    ("call", "mention"),
    [
        ("T.allocate_const([1], 'int8', [1])", "allocate_const"),
        ("T.realize(A[0:1], '')", "realize"),
        ("T.float8(1)", "float8"),
        ("T.ptx_mma(1)", "T.ptx_legacy"),
        ("T.simdgroup_load(1)", "T.metal"),
        ("T.allocate([1], 'int8', condition=c)", "condition="),
        ("T.decl_buffer((1,), buffer_type='auto')", "buffer_type="),
        ("T.decl_buffer((1, 1), axis_separators=[1])", "axis_separators="),
        ("T.decl_buffer(*arguments)", "by keyword"),
        ("T.buffer_store(A, 1, [0], predicate=p)", "predicate="),
        ("A.vload([0], predicate=p)", "T.masked_load"),
        ("T.call_llvm_pure_intrin('int8', 1, T.uint32(1), x)", "0.22"),
        ("A[2:] += 1", "T.Ramp"),
        ("T.store(A.data, 0, 1)", "T.store"),
        ("T.ret(1) + 1", "T.ret"),
        ("R.call_tir(f, x, t, tir_vars=v)", "tir_vars="),
        ("R.Prim(value='n')", "value="),
        ("R.image.resize2d(x, s)", "cubic_alpha"),
        ("R.nn.avg_pool3d(x)", "count_include_pad"),
        ("R.nn.pad(x, w, either)", "order changed"),
        ("tvm.tir.Schedule(m)", "not TVMScript"),
    ],
)
def test_what_cannot_be_converted_stays_and_is_reported(call, mention, old_function):
    text = "import tvm; from tvm.script import relax as R\n" + old_function(call)
    result = upgrade_text(text, "f.py")
    assert result.text.endswith(f"    {call}\n")
    [(line, column, message)] = result.leftovers
    assert (line, column) == (5, 5)
    assert mention in message


def test_a_script_that_converts_fully_reports_nothing(old_function):
    assert upgrade_text(old_function(OLD), "f.py").leftovers == []


def test_printed_text_without_its_import_is_reported():
    [leftover] = upgrade_text("with T.block('a'):\n    pass\n", "f.py").leftovers
    assert "not imported" in leftover.message


def test_cells_share_their_imports_and_keep_their_magics():
    kernel = "%%time\n@tir.prim_func\ndef f():\n    x = (7\n% 4)\n    tir.realize()\nf?"
    cells = [
        "!pip install 'a \\\n  b\n%load_ext x\nfrom tvm.script import tir\nfiles = !ls",
        "%%bash\ntir.block",
        "tir.block is not Python at all",
        "if tir:\n    %time tir.block\n    tir.block",
        kernel,
    ]
    results = upgrade_cells(cells, "n.ipynb")
    texts = [result.text for result in results]
    assert texts == [
        cells[0].replace("tir", "tirx"),
        *cells[1:3],
        "if tirx:\n    %time tir.block\n    tirx.sblock",
        kernel.replace("tir", "tirx")
        .replace("_func", "_func(s_tir=True)")
        .replace("x =", "x: tirx.let ="),
    ]
    assert [[left.line for left in result.leftovers] for result in results] == [[], [], [], [], [6]]
    assert [result.text for result in upgrade_cells(texts, "n.ipynb")] == texts


def test_a_broken_cell_with_a_kernel_is_reported():
    [result] = upgrade_cells(["@T.prim_func\ndef f(:"], "n.ipynb")
    assert [leftover.line for leftover in result.leftovers] == [2]


def test_libcst_loads_only_when_upgrade_is_used():
    program = (
        "import sys, irloom.tools as t; assert 'libcst' not in sys.modules;"
        "assert t.upgrade('x') == 'x'; assert 'libcst' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
