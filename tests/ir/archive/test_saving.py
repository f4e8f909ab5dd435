"""`save` and `load` keep everything, and `save` loses nothing."""

import math
import os
import stat
import struct
import zipfile

import numpy as np
import pytest

from irloom import parse
from irloom.ir import ArchiveError, Expr, Node, assert_structural_equal, load, node, save, walk
from irloom.ir.archive.saving import is_archive
from irloom.script import relax as R

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
DIALECT = """\
from irloom.ir import Node, node

@node("garden.Bed")
class Bed(Node):
    plants: tuple[Node, ...]
    area: float
"""


@node("storing.Box")
class Box(Node):
    contents: object


@node("storing.Pair")
class Pair(Node):
    left: Expr
    right: Expr | None = None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "program.irl"


@pytest.fixture
def again(path):
    def round_trip(ir):
        save(ir, path)
        return load(path)

    return round_trip


def test_structure_sharing_and_spans_survive(module, again, assert_same):
    assert_same(again(module), module)
    assert_same(again(again(module)), module)


def test_untracked_nodes_stay_untracked(untracked_module, again):
    assert {part.span for part in walk(again(untracked_module))} == {None}


def test_length_costs_no_recursion(long_program, again):
    assert_structural_equal(again(long_program), long_program)


def test_exponential_sharing_is_stored_once(again, path):
    root = Box(None)
    for _ in range(200):
        root = Box((root, root))
    assert len(list(walk(again(root)))) == 201
    assert path.stat().st_size < 50_000


def test_several_roots_share_their_nodes(module, again):
    loaded = again({"all": module, "parts": [module["double"].body]})
    assert loaded["parts"][0] is loaded["all"]["double"].body


def test_plain_values_come_back_exactly(again):
    payload = struct.unpack("<d", bytes.fromhex("010000000000f8ff"))[0]
    floats = (payload, math.inf, -math.inf, -0.0, 0.1, 1.0)
    others = (None, True, 1, -(1 << 100), "", "\x00\ud800é", b"\x00raw", (), {"a b": {}})
    loaded = again(Box((floats, others))).contents
    assert struct.pack("<6d", *loaded[0]) == struct.pack("<6d", *floats)
    assert repr(loaded[1]) == repr(others)


@pytest.mark.parametrize("dtype", ["bool", "uint64", "float16", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_tensor_constant_is_a_raw_array(again, path, dtype, shape):
    constant = R.const(np.arange(math.prod(shape)).reshape(shape), dtype)
    assert_structural_equal(again(constant), constant)
    assert zipfile.ZipFile(path).read("arrays/0.bin") == constant.value.numpy().tobytes()


def test_the_same_ir_gives_the_same_bytes(module, path):
    save(module, path)
    first = path.read_bytes()
    save(load(path), path)
    assert path.read_bytes() == first


def test_very_regular_ir_is_not_mistaken_for_a_zip_bomb(again):
    assert again(Box("a" * 5_000_000)).contents == "a" * 5_000_000


def test_an_archive_that_another_tool_zipped_again_loads(module, path, assert_same):
    save(module, path)
    with zipfile.ZipFile(path) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.comment = b"repacked"
        for name in ("arrays/", *sorted(members)):
            zipped.writestr(name, members.get(name, b""))
    assert_same(load(path), module)


def test_a_python_member_is_text_and_is_not_run(again, tmp_path):
    marker = tmp_path / "ran"
    text = (
        "@I.ir_module\nclass M:\n    @I.pyfunc\n"
        f"    def f(self, x=open({str(marker)!r}, 'w').close()):\n        return 1\n"
    )
    trusted = parse(text, trusted=True)
    marker.unlink()
    member = again(trusted)["f"]
    assert (member.source, member.function) == (trusted["f"].source, None)
    assert not marker.exists()


def test_load_imports_its_own_dialects_and_no_others(module, tmp_path, python):
    save(module, tmp_path / "module.irl")
    (tmp_path / "garden.py").write_text(DIALECT)
    python("import garden, irloom.ir\nirloom.ir.save(garden.Bed((), 2), 'bed.irl')")
    printed = python(
        "import sys\nfrom irloom.ir import ArchiveError, load\n"
        "print(ascii(load('module.irl').script()))\n"
        "try:\n    load('bed.irl')\nexcept ArchiveError as problem:\n    print(problem)\n"
        "print('garden' in sys.modules)\nimport garden\nprint(load('bed.irl').area)"
    )
    assert printed.split("\n") == [
        ascii(module.script()),
        "cannot load bed.irl: it holds the unknown class 'garden.Bed': "
        "import the module that declares the dialect 'garden' first",
        "False",
        "2.0",
    ]


def test_parsing_does_not_load_the_archives_libraries(python):
    program = "import sys\nbefore = set(sys.modules)\nimport irloom.script\n"
    assert python(program + "print({'json', 'zipfile'} & set(sys.modules) - before)") == "set()"


def test_a_field_that_the_file_lacks_takes_its_default(opened):
    archive = opened(Pair(R.const(1), R.const(2)))
    archive.respell("left,right", "left")
    archive.operands.pop()
    pair = load(archive.write())
    assert (pair.left.value.items(), pair.right) == ([1], None)


def test_fields_are_matched_by_name(opened):
    archive = opened(Pair(R.const(1), R.const(2)))
    archive.respell("left,right", "right,left")
    assert load(archive.write()).left.value.items() == [2]


@pytest.mark.parametrize(
    ("ir", "cause"),
    [
        (Box(print), "builtin_function_or_method, which is not a node"),
        (Box({1: 2}), "keys are not strings"),
        (Box(1 << 9000), "integer of over"),
        (
            Pair.unchecked("left"),
            "the field 'left' of storing.Pair holds a value of the wrong type, str",
        ),
    ],
    ids=["function", "keys", "integer", "field"],
)
def test_what_would_not_load_is_not_saved(path, ir, cause):
    path.write_bytes(b"old")
    with pytest.raises(ArchiveError, match=cause):
        save(ir, path)
    assert path.read_bytes() == b"old"


def test_swapped_arguments_are_pointed_out(module, path):
    with pytest.raises(TypeError, match="IR first"):
        save(path, module)


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(module, path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(module, path)
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]


def test_a_missing_folder_is_reported_with_the_users_path(module, tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        save(module, tmp_path / "absent" / "a.irl")
    assert caught.value.filename == str(tmp_path / "absent" / "a.irl")


@posix
def test_saving_keeps_permissions_and_follows_links(module, path, tmp_path):
    path.write_bytes(b"old")
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path.name)
    save(module, link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert_structural_equal(load(path), module)


@posix
def test_a_new_file_has_the_usual_permissions(module, path, tmp_path):
    save(module, path)
    (tmp_path / "usual").touch()
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_archives_are_told_from_text(module, path, tmp_path):
    save(module, path)
    (tmp_path / "text.py").write_text("PK = 1\n")
    names = ("program.irl", "text.py", "absent", "")
    assert [is_archive(tmp_path / name) for name in names] == [True, False, False, False]
