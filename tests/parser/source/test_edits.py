"""A file that changes under a running program never gives the wrong definition."""

import ast
import importlib
import linecache
import os
import py_compile
import sys
import time
from pathlib import Path

import pytest

from irloom.parser import SourceUnavailableError, locate

FACTORY = """
def build(n=1, m=2):
    @locate
    def kernel(a: (n, 4), b: "n", c=1):
        total: int = 0
        for i in a:
            if i < 3 and b:
                total += i - c
            else:
                break
        return total
    return kernel
"""
VISIBLE_EDITS = [
    ("i - c", "i + c"),
    ("i - c", "c - i"),
    ("< 3", "< 4"),
    ("= 0", "= 0.0"),
    (" and ", " or  "),
    ("break", "pass "),
    ("else:", "#    "),
    ("        return total\n", "\n"),
    ("(n, 4)", "(n, 5)"),
    ("(n, 4)", "(m, 4)"),
    ('"n"', '"m"'),
    ("c=1", "c=2"),
    ("def build", "\ndef build"),
    ("def kernel", "def kernel("),
]


def edit(module, old, new):
    path = Path(module.__file__)
    text = path.read_text()
    assert old in text
    time.sleep(0.02)  # File times advance in ticks.
    path.write_text(text.replace(old, new))


@pytest.fixture
def with_bytecode(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
@pytest.mark.parametrize(("old", "new"), VISIBLE_EDITS)
def test_an_edit_is_caught_by_the_code_alone(tmp_path, header, old, new):
    path = tmp_path / "job.py"
    namespace = {"locate": locate}
    exec(compile(header + FACTORY, str(path), "exec"), namespace)
    path.write_text((header + FACTORY).replace(old, new))
    with pytest.raises(SourceUnavailableError, match="file has changed"):
        namespace["build"]()


def test_an_edit_elsewhere_in_the_file_does_no_harm(load):
    module = load(FACTORY.replace("total: int", "total") + "other = 1\n")
    edit(module, "other = 1", "other = 22")
    assert module.build().tree.name == "kernel"


def test_the_text_first_seen_outlives_an_edit(load):
    module = load(FACTORY + "def other(): pass\n")
    locate(module.other)
    edit(module, "total: int = 0", "total: str = 9")
    assert "total: int = 0" in module.build().text


def test_text_that_a_traceback_has_read_is_still_found(load):
    module = load("\ndef f(): return 1\n")
    linecache.getlines(module.__file__)
    edit(module, "1", "22")
    assert ast.unparse(locate(module.f).tree.body[0]) == "return 1"


@pytest.mark.parametrize("writes_bytecode", [True, False])
def test_a_module_that_imports_irloom_keeps_the_text_that_it_ran(
    load, monkeypatch, writes_bytecode
):
    monkeypatch.setattr(sys, "dont_write_bytecode", not writes_bytecode)
    module = load(FACTORY)
    edit(module, "total: int", "total: str")
    py_compile.compile(module.__file__)  # As another process would.
    assert "total: int" in module.build().text


@pytest.mark.parametrize("writes_bytecode", [True, False])
def test_in_any_other_module_an_annotated_local_is_refused(load, monkeypatch, writes_bytecode):
    monkeypatch.setattr(sys, "dont_write_bytecode", not writes_bytecode)
    module = load(FACTORY.encode())
    module.locate = locate
    edit(module, "total: int", "total: str")
    py_compile.compile(module.__file__)
    for _ in range(2):
        with pytest.raises(SourceUnavailableError, match=r"has changed.*`str` on line 5"):
            module.build()


def test_a_function_from_before_a_reload_keeps_its_own_text(load):
    module = load(FACTORY)
    old_build = module.build
    edit(module, "total: int", "total: str")
    importlib.reload(module)
    assert "total: str" in module.build().text
    assert "total: int" in old_build().text


@pytest.mark.parametrize("call", ["", "found = build()\n"])
@pytest.mark.parametrize("is_registered", [True, False])
@pytest.mark.parametrize("first_line", ["", "from irloom.parser import locate"])
def test_an_unsaved_buffer_is_never_read_from_the_saved_file(
    tmp_path, monkeypatch, first_line, is_registered, call
):
    path = tmp_path / "job.py"
    path.write_text(first_line + FACTORY + call)
    buffer = path.read_text().replace("total: int", "total: str")
    namespace = {"locate": locate, "__file__": str(path)}
    with monkeypatch.context() as running:
        if is_registered:
            entry = 0, None, buffer.splitlines(True), str(path)
            running.setitem(linecache.cache, str(path), entry)
        exec(compile(buffer, path, "exec"), namespace)
    if call or (first_line and is_registered):
        assert "total: str" in namespace["build"]().text
    else:
        with pytest.raises(SourceUnavailableError, match="leaves no trace"):
            namespace["build"]()


def test_a_name_in_linecache_that_is_used_again_never_gives_the_newer_text(monkeypatch):
    def define(name, text):
        monkeypatch.setitem(linecache.cache, name, (0, None, text.splitlines(True), name))
        namespace = {"locate": locate}
        exec(compile(text, name, "exec"), namespace)
        return namespace["build"]

    newer, header = FACTORY.replace("total: int", "total: str"), "import irloom.parser"
    first, second = define("<a>", header + FACTORY), define("<a>", header + newer)
    assert "total: int" in first().text
    assert "total: str" in second().text
    first, second = define("<b>", FACTORY), define("<b>", newer)
    with pytest.raises(SourceUnavailableError, match="leaves no trace"):
        first()
    assert "total: int" in define("<c>", FACTORY)().text


CLASS = b"class Chip:\n    width: int = 8\n    kind = 'fast'\n"


@pytest.mark.parametrize("method", [b"", b"    def area(self): return 1\n"])
@pytest.mark.parametrize(
    ("old", "new"), [("8", "9"), ("int", "str"), ("width", "depth"), ("kind", "sort")]
)
def test_a_class_is_not_found_in_a_text_with_other_fields(load, method, old, new):
    assert locate(load(CLASS + method).Chip).tree.name == "Chip"
    module = load(CLASS + method)
    edit(module, old, new)
    with pytest.raises(SourceUnavailableError, match="may have changed"):
        locate(module.Chip)


def test_a_class_made_by_other_code_is_not_found_at_a_namesake(load):
    module = load(CLASS)
    for members in {}, {"width": 8, "kind": "slow", "__annotations__": {"width": int}}:
        with pytest.raises(SourceUnavailableError, match="other code made this class"):
            locate(type("Chip", (), {"__module__": module.__name__, **members}))
        module.Chip = type("Chip", (), {"__module__": module.__name__, **members})
        with pytest.raises(SourceUnavailableError, match="other code made this class"):
            locate(module.Chip)


@pytest.mark.parametrize("writes_bytecode", [True, False])
def test_reloading_picks_up_an_edit_that_bytecode_does_not_show(load, monkeypatch, writes_bytecode):
    monkeypatch.setattr(sys, "dont_write_bytecode", not writes_bytecode)
    module = load(FACTORY + "first = build()\n")
    old_build = module.build
    edit(module, "total: int", "total: str")
    earlier = time.time() - 10  # Python itself misses an edit of equal size in the same second.
    os.utime(module.__file__, (earlier, earlier))
    importlib.reload(module)
    assert "total: str" in module.first.text
    assert "total: str" in module.build().text
    assert "total: int" in old_build().text


def test_a_script_may_be_edited_while_it_runs(host):
    shown = host.run("""\
        from showing import show
        open(__file__, "w").write("gone")
        @show
        def f():
            x: int = 1
    """)
    assert shown == ["5: x: int = 1"]


def test_a_text_that_was_edited_on_its_way_to_exec_is_not_taken_for_what_runs():
    from irloom.script import tirx as T

    text = "@T.prim_func\ndef f(D: T.Buffer((1,))):\n    t: T.float16 = D[0]\n    D[0] = t\n"
    edited, namespace = text.replace("float16", "float64"), {"T": T}
    exec(edited, namespace)
    assert "t: T.float64" in namespace["f"].script()
    with pytest.raises(OSError, match="leaves no trace"):
        exec(text.replace("float16", "float32"), namespace)
