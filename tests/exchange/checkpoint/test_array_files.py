"""safetensors, npz and sharded checkpoints."""

import json
import random

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from irloom.runtime import CheckpointError, load_checkpoint

ARRAYS = {
    "fc.weight": np.arange(6, dtype="float32").reshape(2, 3),
    "odd": np.array([1, 2, 3], "int8"),
    "empty": np.zeros((0, 2), "float16"),
    "step": np.array(7),
    "mask": np.array([True, False]),
}


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, strict=True)
        assert actual[name].flags.writeable


def by_hand(path, code, shape, data, header_size=0):
    header = json.dumps({"w": {"dtype": code, "shape": shape, "data_offsets": [0, len(data)]}})
    header = header.ljust(header_size).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + data)
    return path


@pytest.mark.parametrize("mmap", [False, True])
def test_safetensors(tmp_path, mmap):
    arrays = ARRAYS | {"big": np.arange(1 << 18, dtype="float32")}
    arrays["half"] = np.array([1.5, -2], ml_dtypes.bfloat16)
    save_file(arrays, tmp_path / "model", {"format": "pt"})
    assert_same(load_checkpoint(tmp_path / "model", mmap=mmap), arrays)


@pytest.mark.parametrize(
    ("code", "data", "values"),
    [
        ("F8_E4M3", b"\x38\xc0", [1, -2]),
        ("F8_E5M2", b"\x3c\xc0", [1, -2]),
        ("F4", b"\xc2", [1, -2]),
    ],
)
def test_narrow_floats_in_safetensors(tmp_path, code, data, values):
    loaded = load_checkpoint(by_hand(tmp_path / "model", code, [2], data))
    assert loaded["w"].astype(float).tolist() == values


@pytest.mark.parametrize("start", [b"PK", b"\x80", b"{"])
def test_the_length_of_a_header_is_not_taken_for_another_format(tmp_path, start):
    path = by_hand(tmp_path / "model", "U8", [1], b"\x05", int.from_bytes(start, "little"))
    assert path.read_bytes().startswith(start) and load_checkpoint(path)["w"].tolist() == [5]


@pytest.mark.parametrize(
    ("code", "shape", "cause"),
    [("U8", [4], "safetensors"), ("F6_E2M3", [4], "F6_E2M3"), ("U8", [3] + [1] * 70, "bad shape")],
)
def test_a_bad_safetensors_file_is_refused(tmp_path, code, shape, cause):
    with pytest.raises(CheckpointError, match=f"model: .*{cause}"):
        load_checkpoint(by_hand(tmp_path / "model", code, shape, b"abc"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    save(tmp_path / "model.npz", **ARRAYS, swapped=np.array([1, 2], ">i4"))
    assert_same(load_checkpoint(tmp_path / "model.npz"), ARRAYS | {"swapped": np.int32([1, 2])})


def test_an_npz_whose_directory_hides_an_array_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", a=np.ones(2), b=np.ones(2))
    data = bytearray((tmp_path / "model.npz").read_bytes())
    data[data.index(b"PK\x01\x02") + 32] = 200  # The length of the first entry's comment.
    (tmp_path / "model.npz").write_bytes(data)
    with pytest.raises(CheckpointError, match="corrupt"):
        load_checkpoint(tmp_path / "model.npz")


@pytest.mark.parametrize("dtype", ["<U1", ">U1", [("name", "U1")]])
def test_an_npz_of_text_with_no_such_character_is_refused(tmp_path, dtype):
    good = np.array([["a", "é"]] * 2).astype(dtype).T
    np.savez(tmp_path / "text.npz", w=good)
    assert load_checkpoint(tmp_path / "text.npz")["w"].tolist() == good.tolist()
    np.savez(tmp_path / "text.npz", w=np.frombuffer(b"\x7f" * 8, dtype))
    with pytest.raises(CheckpointError, match=r"array 'w'.*character out of range"):
        load_checkpoint(tmp_path / "text.npz")


def test_an_npz_of_dates_with_no_unit_is_refused(tmp_path):
    np.savez(path := tmp_path / "dates.npz", w=np.array([1], "M8[D]"))
    assert str(load_checkpoint(path)["w"][0]) == "1970-01-02"
    np.savez(path, w=np.int64([1]).view("M8"))
    with pytest.raises(CheckpointError, match=r"array 'w'.*no unit"):
        load_checkpoint(path)


def test_an_npz_whose_damaged_header_leaves_out_data_is_refused(tmp_path):
    np.savez(path := tmp_path / "model.npz", w=np.ones(90_000))
    path.write_bytes(path.read_bytes().replace(b"(90000,)", b"(10000,)"))
    with pytest.raises(CheckpointError, match=r"array 'w'.*more data than its header"):
        load_checkpoint(path)


def test_an_npz_is_never_unpickled_and_is_inflated_within_the_limit(tmp_path):
    np.savez(tmp_path / "objects.npz", w=np.array([{}]))
    with pytest.raises(CheckpointError, match=r"array 'w'.*allow_pickle"):
        load_checkpoint(tmp_path / "objects.npz")
    np.savez_compressed(tmp_path / "zeros.npz", w=np.zeros(100_000))
    with pytest.raises(CheckpointError, match="memory_limit"):
        load_checkpoint(tmp_path / "zeros.npz", memory_limit=100_000)


@pytest.mark.parametrize("name", ["model.safetensors", "model.npz"])
def test_a_damaged_file_loads_or_is_refused(tmp_path, name):
    path, chance, refusals = tmp_path / name, random.Random(0), 0
    np.savez_compressed(path, **ARRAYS) if name.endswith("npz") else save_file(ARRAYS, path)
    whole = path.read_bytes()
    for _ in range(150):
        damaged = bytearray(whole[: chance.choice([None, None, chance.randrange(1, len(whole))])])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        path.write_bytes(damaged)
        try:
            load_checkpoint(path)
        except CheckpointError:
            refusals += 1
    assert refusals > 75


@pytest.fixture
def index(tmp_path):
    """`index(weight_map)` is the path of an index beside the shards "a" and "b"."""
    save_file({"x": np.ones(100)}, tmp_path / "a")
    save_file({"y": np.zeros(100), "unlisted": np.ones(1)}, tmp_path / "b")

    def written(places):
        text = json.dumps({"metadata": {}, "weight_map": places}, indent=2)
        (tmp_path / "index.json").write_text(text, "utf-8-sig")
        return tmp_path / "index.json"

    return written


def test_shards_are_joined_under_one_limit(index):
    path = index({"x": "a", "y": "b"})
    assert_same(load_checkpoint(path), {"x": np.ones(100), "y": np.zeros(100)})
    with pytest.raises(CheckpointError, match="memory_limit"):
        load_checkpoint(path, memory_limit=1000)


@pytest.mark.parametrize(
    ("places", "cause"),
    [
        ({"x": "a", "y": "c"}, "shard 'c' is missing"),
        ({"y": "a"}, "shard 'a' does not hold 'y'"),
        ({"x": "../a"}, "not a path in its folder"),
        ({"x": "/a"}, "not a path in its folder"),
        ({"x": "index.json"}, "not a checkpoint"),
        (["a"], "no `weight_map`"),
    ],
)
def test_a_bad_index_is_refused(index, places, cause):
    with pytest.raises(CheckpointError, match=cause):
        load_checkpoint(index(places))
