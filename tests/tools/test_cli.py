"""The `irloom` command."""

import json
import os
import subprocess
import sys

import pytest

import irloom as package
from irloom.ir import save

HEAD = "from irloom.script import tirx as T\n"
GOOD = '@T.prim_func\ndef main(A: T.Buffer((4,), "float32")):\n    A[0] = T.sqrt(A[1])  # größe\n'
BAD = GOOD.replace("sqrt", "sqrtt")
RENAMED = GOOD.replace("float32", "float8_e5m2").replace("T.sqrt", "T.float8_e5m2")
OUTDATED = RENAMED.replace("float8_e5m2", "e5m2_float8")
OLD = "from tvm.script import tir as T\n" + GOOD


def test_it_runs_as_a_module_and_knows_its_version():
    output = subprocess.check_output([sys.executable, "-P", "-m", "irloom", "--version"], text=True)
    assert output == f"irloom {package.__version__}\n"


def test_the_exit_status_tells_findings_from_trouble(irloom, write):
    assert irloom("check", write("good.py", HEAD + GOOD)).status == 0
    assert irloom("check", write("bad.py", HEAD + BAD)).status == 1
    assert irloom("check").status == irloom("nonsense").status == 2
    missing = irloom("check", "missing.py")
    assert (missing.status, missing.err) == (2, "irloom: missing.py: No such file or directory\n")


def test_standard_input_can_be_text_or_python(irloom):
    for text in (BAD, HEAD + "import os\n" + BAD):
        result = irloom("check", "-", stdin=text)
        assert (result.status, result.out.count("<stdin>:")) == (1, 1)


def test_json_has_the_place_and_the_fix(irloom, write):
    write("bad.ipynb", [HEAD, GOOD.replace("sqrt", "e5m2_float8")])
    (found,) = json.loads(irloom("check", "--format", "json", "bad.ipynb").out)["diagnostics"]
    assert [found[key] for key in ("file", "cell", "line", "column")] == ["bad.ipynb", 3, 3, 12]
    assert (found["fix"]["column"], found["fix"]["text"]) == (14, "float8_e5m2")


def test_a_github_annotation_keeps_names_and_messages_as_text(irloom, write):
    write("a,b.tvmscript", BAD)
    assert irloom("check", "--format", "github", "a,b.tvmscript").out == (
        "::error file=a%2Cb.tvmscript,title=unknown-attribute,line=3,endLine=3,col=12,endColumn=19"
        "::`T.sqrtt` does not exist%0Adid you mean `sqrt`?\n"
    )


def test_several_processes_give_the_same_report(irloom, write):
    for k in range(20):
        write(f"tree/{k}.py", HEAD + (BAD if k % 3 else GOOD))
    alone = irloom("check", "tree")
    assert alone.out.endswith("20 definitions in 20 files: 13 errors, 0 warnings, 0 skipped\n")
    assert irloom("check", "tree", "--jobs", "2") == alone


def test_a_terminal_gets_a_progress_bar_and_colour(write, require):
    pty = pytest.importorskip("pty")
    write("a.py", HEAD + BAD), write("b.py", HEAD + GOOD)
    reader, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    command = [sys.executable, "-m", "irloom", "check", "."]
    subprocess.run(command, stdout=terminal, stderr=terminal, env=environment)
    shown = os.read(reader, 1 << 16).decode(errors="replace")
    os.close(reader), os.close(terminal)
    assert "Reading" in shown
    assert "\x1b[1;31merror" in shown


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: ("# coding: latin-1\n\f\n" + text).rstrip().encode("latin-1"),
    ],
)
def test_fixing_and_upgrading_change_nothing_else_in_a_file(irloom, write, saved):
    path = write("kernel.py", saved(HEAD + OUTDATED))
    result = irloom("check", "--fix", path)
    assert (result.status, path.read_bytes()) == (0, saved(HEAD + RENAMED))
    assert "2 fixed" in result.out

    path = write("old.py", saved(OLD))
    assert irloom("upgrade", "--imports", "irloom", path).status == 0
    assert path.read_bytes() == saved(HEAD + GOOD.replace("func", "func(s_tir=True)"))


def test_fixing_a_notebook_changes_only_its_cell(irloom, write):
    path = write("book.ipynb", [HEAD, f"%time 1\n{OUTDATED}"])
    irloom("check", "--fix", path)
    assert path.read_bytes() == write("right.ipynb", [HEAD, f"%time 1\n{RENAMED}"]).read_bytes()


@pytest.mark.parametrize("layout", [{"separators": (",", ":")}, {}, {"indent": "\t"}])
def test_fixing_a_notebook_keeps_the_spacing_of_its_json(irloom, tmp_path, layout):
    def saved(code):
        cell = {"cell_type": "code", "source": (HEAD + code).splitlines(keepends=True)}
        return json.dumps({"cells": [cell]}, **layout)

    (path := tmp_path / "book.ipynb").write_text(saved(OUTDATED))
    irloom("check", "--fix", path)
    assert path.read_text() == saved(RENAMED)


def test_no_fix_is_offered_for_a_name_whose_place_is_not_exact(irloom, write):
    text = f'{HEAD}@T.prim_func\ndef f(A: r"T.e5m2_float8"):\n    T.evaluate(0)\n'
    report = irloom("check", "--fix", "--format", "json", path := write("a.py", text))
    (found,) = json.loads(report.out)["diagnostics"]
    assert (found["code"], found["fix"], path.read_text()) == ("old-spelling", None, text)


def test_fixing_standard_input_writes_the_text_to_standard_output(irloom):
    indented = "".join(f"  {line}" for line in OUTDATED.splitlines(keepends=True))
    fixed = indented.replace("e5m2_float8", "float8_e5m2")
    assert irloom("check", "--fix", "-", stdin=indented).out == fixed


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BAD,
        HEAD + GOOD + "    weight1 = 0.0\n    A[0] = weight2\n",
        "import tvm\n" + GOOD.replace("T.prim_func", "tvm.script.tir.prim_func"),
    ],
)
def test_what_may_change_the_meaning_is_not_applied(irloom, write, text):
    path = write("kernel.py", text)
    assert (irloom("check", "--fix", path).status, path.read_bytes()) == (1, text.encode())


def test_upgrade_can_show_or_check_without_writing(irloom, write):
    path = write("old.ipynb", [OLD])
    before = path.read_bytes()
    assert "+from tvm.script import tirx as T\n" in irloom("upgrade", "--diff", path).out
    assert (irloom("upgrade", "--check", path).status, path.read_bytes()) == (1, before)
    assert irloom("upgrade", path).status == irloom("upgrade", "--check", path).status == 0


def test_upgrade_reports_what_it_leaves_and_goes_on_past_a_bad_file(irloom, write):
    write("a.py", "import tvm\ndef (")
    path = write("b.py", OLD + "    T.realize(A)\n")
    assert irloom("upgrade", "b.py").status == 1
    result = irloom("upgrade", ".")
    assert (result.status, "b.py:5:5: " in result.err, "a.py:2" in result.err) == (2, True, True)
    assert "tirx" in path.read_text(encoding="utf-8")


def test_print_gives_the_same_text_for_a_script_a_notebook_and_an_archive(irloom, write):
    program = package.parse(GOOD)
    sources = write("a.py", HEAD + GOOD), write("a.ipynb", [HEAD, GOOD]), "a.irloom"
    save(program, "a.irloom")
    assert {irloom("print", path).out.strip() for path in sources} == {program.script().strip()}
    assert irloom("print", write("bad.tvmscript", BAD)).status == 1
    assert irloom("print", write("empty.py", "")).status == 2


def test_diff_shows_both_places(irloom, write):
    write("a.py", HEAD + GOOD)
    assert irloom("diff", "a.py", "-", stdin=GOOD.replace("A", "B")).status == 0
    result = irloom("diff", "a.py", write("b.tvmscript", GOOD.replace("A[1]", "A[2]")).name)
    assert result.status == 1
    assert "a.py:4:19" in result.out
    assert "b.tvmscript:3:19" in result.out
    assert irloom("diff", "a.py", write("bad.py", HEAD + BAD)).status == 2
    assert irloom("diff", "a.py", write("twice.py", HEAD + GOOD * 2)).status == 1


def test_diff_does_not_call_files_equal_if_it_skipped_a_definition(irloom, write):
    unknown = HEAD + GOOD + "from config import N\n" + GOOD.replace("(4,)", "(N,)")
    write("a.py", unknown)
    result = irloom("diff", "a.py", write("b.py", unknown.replace("(N,)", "(N + 1,)")).name)
    assert result.status == 2
    assert "not compared" in result.err
