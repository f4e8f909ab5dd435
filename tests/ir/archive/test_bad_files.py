"""A damaged or hostile archive gives an `ArchiveError` that names the cause."""

import contextlib
import random
import struct
import tracemalloc
import zipfile

import pytest

from irloom import parse
from irloom.ir import ArchiveError, load, save, structural_equal, structural_hash, walk
from irloom.ir.numbers.scalar import IF_THEN_ELSE
from irloom.script import DiagnosticError


def refusal(path):
    with pytest.raises(ArchiveError) as caught:
        load(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


@pytest.fixture
def archive(module, opened):
    return opened(module)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "empty"), (b"@T.prim_func\n", "not an irloom archive"), (b"PK\x03\x04", "truncated")],
)
def test_other_files_are_named_as_such(tmp_path, contents, cause):
    (tmp_path / "file").write_bytes(contents)
    assert cause in refusal(tmp_path / "file")


def test_another_kind_of_zip_is_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "file", "w") as zipped:
        zipped.writestr("data.pkl", b"")
    assert "no irloom.json" in refusal(tmp_path / "file")


def test_a_file_cut_anywhere_is_truncated(archive):
    whole = archive.path.read_bytes()
    for length in (*range(2, len(whole), 97), len(whole) - 1):
        archive.path.write_bytes(whole[:length])
        assert "truncated" in refusal(archive.path)


def test_a_newer_version_asks_for_an_upgrade(archive):
    assert "version 2, which is newer" in refusal(archive.write(version=2, kinds="changed"))


@pytest.mark.parametrize("key", ["version", "width", "lengths", "kinds", "constants", "sources"])
@pytest.mark.parametrize("value", [None, -1, "text", [[]], {}])
def test_a_malformed_header_is_corrupt(archive, key, value):
    assert "header is corrupt" in refusal(archive.write(**{key: value}))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tirx.For", "os.system", "unknown class 'os.system': import the module that declares"),
        ("tirx.For", "tirx.Spiral", "unknown class 'tirx.Spiral': it may be from a newer version"),
        ("op tirx.exp", "op garden.prune", "unknown operator 'garden.prune'"),
        ("loop_var,", "loop_var,colour,", "tirx.For the unknown field 'colour'"),
        ("loop_var,", "", "lacks the field 'loop_var' of tirx.For"),
        ("loop_var,body", "body,loop_var", "of tirx.For holds a value of the wrong type"),
        ("tuple 2", "tuple 4000000000", "size of 4,000,000,000"),
        ("tuple 2", "eval 2", "'eval 2' is not a kind of row"),
        ("data 3 relax.TensorData", "data 3 ir.PrimType", "ir.PrimType is malformed"),
    ],
)
def test_a_bad_kind_of_row_is_named(archive, old, new, cause):
    archive.respell(old, new)
    assert cause in refusal(archive.write())


@pytest.mark.parametrize(
    ("column", "position", "cause"),
    [
        ("rows", 0, "index 4000000 of a kind is out of range"),
        ("operands", 0, "index 4000000 of an operand is out of range"),
        ("places", 0, "span is out of range"),
        ("spans", 0, "source is out of range"),
        ("spans", 3, "line or column is out of range"),
    ],
)
def test_an_index_out_of_range_is_named(archive, column, position, cause):
    getattr(archive, column)[position] = 4_000_000
    assert cause in refusal(archive.write())


@pytest.mark.parametrize("column", ["operands", "places"])
def test_a_short_column_is_truncated(archive, column):
    getattr(archive, column).pop()
    assert "truncated" in refusal(archive.write())


def test_cycles_are_refused(archive):
    archive.spans[5] = 1
    assert "cycle" in refusal(archive.write())
    archive.spans[5] = 0
    archive.add_row("tuple 1", len(archive.rows))
    assert "cycle" in refusal(archive.write())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("serial", "spiral", "'kind' of tirx.For"), ("float32", "float33", "not a dtype")],
)
def test_a_word_that_means_nothing_is_refused(archive, old, new, cause):
    constants = [new if value == old else value for value in archive.header["constants"]]
    assert cause in refusal(archive.write(constants=constants))


def test_an_array_must_fill_its_shape(archive):
    archive.members["arrays/0.bin"] += b"\x00"
    assert "does not match its shape" in refusal(archive.write())
    del archive.members["arrays/0.bin"]
    assert "truncated" in refusal(archive.write())


def test_containers_cannot_be_shared_exponentially(archive):
    row = 0
    for _ in range(64):
        row = archive.add_row("tuple 2", row, row)
    assert "container is used twice" in refusal(archive.write())


def test_data_cannot_be_shared_exponentially(opened):
    archive = opened({"kind": "llvm"})
    target = archive.add_row("data 1 ir.Target", len(archive.rows) - 1)
    for _ in range(45):
        options = archive.add_row('attrs ["kind","a","b"]', 0, target, target)
        target = archive.add_row("data 1 ir.Target", options)
    assert "expands to over" in refusal(archive.write())


def test_nesting_is_bounded(archive):
    row = 0
    for _ in range(5000):
        row = archive.add_row("tuple 1", row)
    assert "nested more than" in refusal(archive.write())


def test_a_declared_size_far_beyond_the_files_is_refused(archive):
    assert "not its declared size" in refusal(archive.write(lengths=[1 << 60, 0, 0, 0]))


@pytest.mark.parametrize("is_honest", [True, False])
def test_a_zip_bomb_is_not_inflated(tmp_path, is_honest):
    path = tmp_path / "bomb"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("irloom.json", b" " * 30_000_000)
    if not is_honest:
        size = struct.pack("<I", 30_000_000)
        path.write_bytes(path.read_bytes().replace(size, struct.pack("<I", 100)))
    tracemalloc.start()
    try:
        message = refusal(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ("30,000,000 bytes" if is_honest else "corrupt") in message
    assert peak < 2_000_000


@pytest.mark.parametrize("padding", [0, 40_000], ids=["small", "compressed"])
def test_changed_bytes_never_give_another_program(module, tmp_path, padding):
    path, original = tmp_path / "file", (module, "x" * padding)
    save(original, path)
    whole, chance, refused = path.read_bytes(), random.Random(padding), 0
    for _ in range(600):
        changed = bytearray(whole)
        for _ in range(chance.randint(1, 3)):  # Most of a zip's structure is near its ends.
            position = chance.choice([chance.randrange(len(whole)), chance.randint(-250, 50)])
            changed[position] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(changed)
        try:
            assert structural_equal(load(path), original)
        except ArchiveError:
            refused += 1
    assert refused > 200


def test_an_edited_table_is_refused_or_can_be_walked(module, opened):
    chance, loaded = random.Random(1), 0
    archive = opened(module)
    columns = [getattr(archive, name) for name in archive.COLUMNS]
    columns += [archive.operands] * 4 + [archive.header["constants"], archive.header["kinds"]]
    for _ in range(500):
        column = chance.choice(columns)
        position = chance.randrange(len(column))
        old, column[position] = column[position], chance.choice(column)
        with contextlib.suppress(ArchiveError):
            ir = load(archive.write())
            assert structural_equal(ir, ir)
            assert structural_hash(ir) == structural_hash(ir)
            assert all(isinstance(node.span.text, str) for node in walk(ir))
            loaded += 1
        column[position] = old
    assert 0 < loaded < 350


def test_global_infos_that_are_not_lists_are_refused(opened):
    text = '@I.ir_module\nclass M:\n    I.module_global_infos({"vdevice": [I.vdevice("llvm")]})\n'
    archive = opened(parse(text))
    archive.respell("tuple 1", 'attrs ["x"]')
    assert "`global_infos` is not a list" in refusal(archive.write())


def test_global_infos_may_list_other_things_beside_devices(tmp_path):
    placed = parse(
        "@I.ir_module\nclass M:\n"
        '    I.module_global_infos({"vdevice": [I.dummy_global_info(), I.vdevice("llvm")]})\n'
        '    @R.function\n    def main(x: R.Tensor((1,), "int8", "llvm")):\n        return x\n'
    )
    save(placed, tmp_path / "placed.irl")
    assert structural_equal(parse(load(tmp_path / "placed.irl").script()), placed)


def test_a_malformed_node_that_loads_is_refused_by_the_printer_at_its_place(opened):
    text = "@T.prim_func\ndef f(A: T.Buffer((2,))):\n    A[0] = T.pow(A[1], A[0])\n"
    archive = opened(parse(text))
    archive.header["kinds"] = [
        f"op {IF_THEN_ELSE.name}" if kind.startswith("op ") else kind
        for kind in archive.header["kinds"]
    ]
    function = load(archive.write())
    with pytest.raises(DiagnosticError, match="cannot be printed") as caught:
        function.script()
    assert caught.value.diagnostics[0].span.line == 3
    assert repr(function.body.value).startswith("<Call at ")
