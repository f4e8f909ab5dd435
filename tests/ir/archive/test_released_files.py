"""Every archive that a release has written must open in all later ones."""

import json
import re
import zipfile
from pathlib import Path

import pytest

from irloom import parse
from irloom.ir import assert_structural_equal, load, walk
from irloom.ir.data import DATA_CLASSES
from irloom.ir.node import NODE_CLASSES

FILES = sorted((Path(__file__).parent / "files").glob("*.irloom"))
WITH_PROGRAMS = [path for path in FILES if "_" not in path.name]


@pytest.fixture(scope="module")
def first():
    return load(Path(__file__).parent / "files" / "version1.irloom")


@pytest.mark.parametrize("path", WITH_PROGRAMS, ids=lambda path: path.name)
def test_each_program_is_what_its_stored_text_parses_to(path):
    programs = load(path)["programs"]
    assert programs
    for program in programs.values():
        assert_structural_equal(program, parse(program.span.source_name.text))


def test_version_1_keeps_spans_and_their_callers(first):
    span = first["programs"]["inline"].body.span
    assert (str(span), span.text) == ("inline.py:3:5", 'A[0] = T.float32("nan")')
    assert (str(span.caller), span.caller.text) == ("inline.py:7:5", "put(A)")
    assert {node.span for node in walk(first["untracked"])} == {None}


def test_version_1_keeps_what_no_text_parses_to(first):
    assert (first["dimension"].name, first["dimension"].value) == ("rows", 7)
    assert (first["device"].device_type, first["device"].index) == (1, 1)
    assert "ratios" in first["jit"].script()


def test_stored_structured_control_flow_comes_back():
    let, branch, leaving = load(FILES[0].with_name("version1_ssa.irloom")).statements
    assert (let.value.value, branch.then.statements[0].stop.value) == (3, 4)
    assert leaving.values[0] is let.var


def test_a_stored_array_and_enum_member_come_back():
    array, member, _ = load(FILES[0].with_name("version1_values.irloom"))["values"]
    assert (array.tolist(), array.dtype, member) == ([[1, 2]], "int16", re.IGNORECASE)


def test_the_files_hold_every_class_of_node_and_data(first):
    stored = set()
    for path in FILES:
        with zipfile.ZipFile(path) as zipped:
            kinds = json.loads(zipped.read("irloom.json"))["kinds"]
        stored |= {"ir.Op" if kind.startswith("op ") else kind.split()[-1] for kind in kinds}
    classes = NODE_CLASSES | DATA_CLASSES
    own = {tag for tag, cls in classes.items() if cls.__module__.startswith("irloom.")}
    assert own - stored == {"prim.Binary"}  # It is only a base.
