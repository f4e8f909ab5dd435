"""Results, errors and the cell magic, in a real Jupyter kernel."""

import html
import importlib.util
import re

import pytest

from irloom.script import parse

STORE = "@T.prim_func\ndef {}(A: T.Buffer((N,), 'int32'), i: T.int32):\n    A[i] = {}\n"
CELLS = {
    "load": "%load_ext irloom\nN = 3\ndef twice(x): return x * 2",
    "magic": "%%irloom\n\n" + STORE.format("put", "twice(i)"),
    "bound": "put.body.span.line, put.params[0].shape[0].value, 'T' in globals()",
    "magic error": "%%irloom\n" + STORE.format("put", "nope"),
    "kept": "put.body.value.span.text",
    "magic explore": "%%irloom --explore\n" + STORE.format("other", "1"),
    "magic option": "%%irloom --nope\n" + STORE.format("other", "1"),
    "error": "from irloom.script import tirx as T\n" + STORE.format("bad", "T.sqroot(i)"),
    "run": (
        "import numpy, irloom.runtime\n"
        "def call(): irloom.runtime.build(put, 'python')(numpy.zeros(3, 'int32'), 5)\ncall()"
    ),
    "no source": "T.prim_func(eval(compile('lambda: 0', 'nowhere.py', 'eval')))",
    "helper": "@T.inline\ndef one(A): A[0] = 1",
    "two cells": "@T.prim_func\ndef f(A: T.Buffer((1,))): one(A)\nf.explore()",
    "fake tvm": "import types\nT = types.ModuleType('tvm.script.tirx')",
    "beside tvm": "%%irloom\n" + STORE.format("last", "1"),
    "template": "%%irloom\n@T.jit\ndef g(A: T.Buffer((K,)), *, K: T.constexpr):\n    A[0] = 1",
    "specialized": "g.specialize(K=5).params[0].shape[0].value",
}


@pytest.fixture(scope="module")
def outputs(require, tmp_path_factory):
    require(all(map(importlib.util.find_spec, ("nbclient", "ipykernel"))), "Jupyter is missing")
    from nbclient import NotebookClient
    from nbformat import v4

    notebook = v4.new_notebook(cells=[v4.new_code_cell(text) for text in CELLS.values()])
    folder = {"metadata": {"path": str(tmp_path_factory.mktemp("notebook"))}}
    NotebookClient(notebook, kernel_name="python3", allow_errors=True, resources=folder).execute()
    return {name: c.outputs[-1] for name, c in zip(CELLS, notebook.cells, strict=True) if c.outputs}


def shown(output):
    return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(output.traceback))


def text_of(markup):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.S))


def test_a_definition_displays_as_its_highlighted_script(outputs):
    data = outputs["magic"].data
    assert "A[i] = i * 2" in data["text/plain"]
    assert text_of(data["text/html"]) == data["text/plain"]
    assert '<span class="ir-keyword">def</span>' in data["text/html"]


def test_the_magic_binds_the_name_with_the_cells_line_numbers(outputs):
    assert outputs["bound"].data["text/plain"] == "(5, 3, False)"


def test_an_error_in_the_magic_has_its_place_and_keeps_the_old_definition(outputs):
    assert shown(outputs["magic error"]).startswith("error[undefined-name]")
    assert "--> In[4]:4:12" in shown(outputs["magic error"])
    assert outputs["kept"].data["text/plain"] == "'twice(i)'"


def test_the_magic_can_explore_and_refuses_other_options(outputs):
    assert "irloom-explore" in outputs["magic explore"].data["text/html"]
    assert "takes only --explore" in str(outputs["magic option"])


def test_the_magic_means_irloom_where_tvm_is_imported(outputs):
    assert "def last(" in outputs["beside tvm"].data["text/plain"]


def test_a_parse_error_shows_only_the_diagnostic(outputs):
    lines = shown(outputs["error"]).splitlines()
    assert lines[0].startswith("error[")
    assert lines[1].strip().startswith("--> In[8]:4:")
    assert lines[-1] == "help: did you mean `sqrt`?"


def test_a_run_time_error_shows_the_users_frames_and_the_kernels_line(outputs):
    assert outputs["run"].ename == "IndexError"
    assert re.findall(r"(?m)^\S+, in \S+", shown(outputs["run"])) == [
        "In[9]:3, in <module>",
        "In[9]:2, in call",
    ]
    assert "--> In[2]:5:5" in shown(outputs["run"])


def test_missing_source_shows_no_frame_of_ours(outputs):
    _, _, message = shown(outputs["no source"]).split("\n", 2)
    assert message.startswith("SourceUnavailableError: source code not available")


def test_the_explorer_names_each_cell(outputs):
    page = outputs["two cells"].data["text/html"]
    assert re.findall(r"<header.*?<span>(.*?)<", page) == ["In[12]", "In[11]", "IR"]


def test_a_very_long_result_is_cut_short_and_says_so():
    function = parse("@T.prim_func\ndef f(A: T.Buffer((1,))):\n" + "    A[0] = 1\n" * 2500)
    lines = text_of(function._repr_html_()).split("\n")
    hidden = function.script().count("\n") + 1 - 2000
    assert len(lines) == 2001
    assert lines[-1].startswith(f"# ... and {hidden} more lines")


def test_the_magic_binds_a_template_and_shows_its_text(outputs):
    assert outputs["template"].data["text/plain"].startswith("@T.jit\ndef g(")
    assert outputs["specialized"].data["text/plain"] == "5"
