"""The command loses nothing, writes only what it says, and keeps files' text as text."""

import os
import signal
import subprocess
import sys

import pytest

from irloom.tools.documents import Document

OLD = "from tvm.script import tir as T\n# größe\n"
MODULE = "@I.ir_module\nclass M:\n    @I.pyfunc\n    def g(self):\n        return {}\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, and any name for a file")


def in_cp1252(*arguments):
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    return subprocess.check_output([sys.executable, "-m", "irloom", *arguments], env=environment)


@pytest.mark.parametrize("place", ["env/lib/a.py", "lib/site-packages/a.py"])
def test_installed_packages_are_left_alone(irloom, write, place):
    write("env/conda-meta/history", "")
    path = write(place, OLD)
    assert (irloom("upgrade", ".").status, path.read_bytes()) == (0, OLD.encode())


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_upgrade_names_the_files_that_it_changed(irloom, write, monkeypatch, number):
    paths, original = [write(f"{name}.py", OLD) for name in "abc"], Document.write

    def write_and_signal(document, texts):
        if document.name == "b.py":
            signal.raise_signal(number)
        original(document, texts)

    monkeypatch.setattr(Document, "write", write_and_signal)
    result = irloom("upgrade", ".")
    assert result.status == 128 + number
    assert result.err.splitlines()[:-1] == ["upgraded a.py", "upgraded b.py"]
    assert [b"tirx" in path.read_bytes() for path in paths] == [True, True, False]


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_the_command(write, name):
    script = f"""
import os, signal, time
from irloom.tools.processes import each_file, interruptible

def work(item):
    if item == "0":
        os.kill(int(os.environ["COMMAND"]), signal.{name})
    time.sleep(0.01)

if __name__ == "__main__":
    os.environ["COMMAND"] = str(os.getpid())
    with interruptible():
        each_file(work, list(map(str, range(50_000))), 2)
"""
    # The pipes close only when the workers, which share them, have ended too.
    done = subprocess.run(
        [sys.executable, write("run.py", script)], capture_output=True, timeout=120
    )
    assert done.returncode != 0


def test_output_is_the_program_whatever_the_locale(write):
    write("k.tvmscript", "@T.prim_func\ndef f(値: T.Buffer((2,))):\n    値[0] = 値[1]\n")
    assert "値[0] = 値[1]".encode() in in_cp1252("print", "k.tvmscript")
    write("old.py", f"# coding: cp437\n{OLD}".encode("cp437"))
    assert " # größe\n".encode("cp437") in in_cp1252("upgrade", "--diff", "old.py")


def test_a_control_code_in_python_prints_as_an_escape_of_the_same_value(irloom, write):
    write("a.tvmscript", MODULE.format("r'\\\x1b[2J\x9b'  # \x07"))
    printed = irloom("print", "a.tvmscript").out
    assert all(line.isprintable() for line in printed.split("\n"))
    assert irloom("diff", "a.tvmscript", "-", stdin=printed).status == 0


@posix
@pytest.mark.parametrize(
    "command", ["check -v", "check --format github", "upgrade --diff", "upgrade", "print"]
)
def test_control_codes_in_a_name_or_a_message_are_not_sent(irloom, write, command):
    name = "a\x1b[2J\n::error::.py"
    new = "from irloom.script import tirx as L\n@L.prim_func\ndef f(A: L.Buffer(1, '\x1b')): pass\n"
    write(name, OLD + new)
    result = irloom(*command.split(), name)
    shown = result.out + result.err
    assert "[2J" in shown
    assert "\x1b" not in shown.replace(new.split("\n")[2], "")
    assert "\n::error::" not in shown


def test_diff_compares_python_members_but_not_their_layout(irloom, write):
    write("a.tvmscript", MODULE.format("1 + 2"))
    assert irloom("diff", "a.tvmscript", "-", stdin=MODULE.format("(1+2)  # c")).status == 0
    for other in ("1 - 2", "1 + 2.0", "2 + 1"):
        result = irloom("diff", "a.tvmscript", "-", stdin=MODULE.format(other))
        assert (result.status, "a.tvmscript:4:5" in result.out) == (1, True)


def test_a_file_that_python_cannot_decode_is_named_and_kept(irloom, write):
    path = write("old.py", OLD.encode("utf-16"))
    result = irloom("upgrade", "old.py")
    assert (result.status, path.read_bytes()) == (2, OLD.encode("utf-16"))
    assert "old.py:1:1" in result.err
    assert "not UTF-16" in result.err
