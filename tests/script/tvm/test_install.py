"""`install()` makes `tvm.script` parse with irloom, and can be undone."""

import subprocess
import sys

import pytest

TEXT = "@T.prim_func\ndef f(A: T.Buffer((1,))):\n    A[0] = 1.0\n"


def define(tvm, T):
    @tvm.script.ir_module
    class Module:
        @T.prim_func
        def kernel(A: T.Buffer((1,))):
            A[0] = T.float32(1)

    return Module, tvm.script.from_source(TEXT), tvm.script.parser.parse(TEXT)


def test_it_reaches_names_that_were_imported_before_and_is_undone(tvm, switch, tvm_parses):
    from tvm.script import tirx
    from tvm.script.parser import tirx as by_parser

    switch.install()
    switch.install()
    ours = define(tvm, tirx), define(tvm, by_parser)
    assert tvm_parses == []
    switch.uninstall()
    theirs = define(tvm, tirx)
    assert len(tvm_parses) == 3
    for each in ours:
        tvm.ir.assert_structural_equal(each, theirs)


def test_a_with_restores_what_was_before(tvm, switch, tvm_parses):
    with switch.install():
        with switch.install():
            pass
        tvm.script.from_source(TEXT)
    assert tvm_parses == []
    tvm.script.from_source(TEXT)
    assert tvm_parses == [1]


def test_a_kernel_of_tvms_library_is_the_same(tvm, switch, tvm_parses):
    from tvm.relax.backend.gpu_generic import gpu_2d_continuous_cumsum

    with switch.install(fallback=False):
        ours = gpu_2d_continuous_cumsum()
    assert tvm_parses == []
    tvm.ir.assert_structural_equal(ours, gpu_2d_continuous_cumsum())


def test_a_helper_emits_through_tvms_builder_module(tvm, switch):
    from tvm.script import tirx as T
    from tvm.script.ir_builder import tirx as builder

    def put(A):
        builder.buffer_store(A, builder.float32(2), [0])

    with switch.install():

        @T.prim_func
        def kernel(A: T.Buffer((1,))):
            put(A)

    assert kernel.body.value.value == 2


def test_the_ipython_extension_installs(tvm, switch, tvm_parses):
    from IPython.core.extensions import ExtensionManager

    shell = pytest.importorskip("IPython").InteractiveShell()
    ExtensionManager(shell).load_extension("irloom.script.tvm")
    tvm.script.from_source(TEXT)
    assert tvm_parses == []


def test_the_pytest_plugin_covers_conftest_and_lists_fallbacks(tvm, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "import tvm\n"
        "tvm.script.from_source('@T.prim_func\\ndef f():\\n    T.evaluate(2 ** T.float32(1))')\n"
    )
    (tmp_path / "test_it.py").write_text(
        "from tvm.script import tirx as T\n"
        "def test_it():\n"
        "    @T.prim_func\n"
        "    def f():\n"
        "        with T.block_name_suffix_context('_x'):\n"
        "            T.evaluate(0)\n"
    )
    command = [sys.executable, "-P", "-m", "pytest", "-p", "irloom.script.tvm"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "test_it.py:5:14: `f`: TVM has `T.block_name_suffix_context`" in done.stdout
