"""A bad checkpoint is refused with its cause, and never runs anything."""

import contextlib
import pickle
import random
import struct
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

from irloom.runtime import CheckpointError

FOUR = np.arange(4, dtype="float32")
SHARE = b"q\x00h\x00\x86"  # Pairs the top of the stack with itself.
HASH_MODULUS = sys.hash_info.modulus


@contextlib.contextmanager
def refused(cause):
    tracemalloc.start()
    try:
        with pytest.raises(CheckpointError, match=cause):
            yield
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("legacy", [False, True])
def test_a_function_that_the_file_names_is_not_called(writer, tmp_path, legacy):
    saved = {"w": writer.Call("os.mkdir", str(tmp_path / "made"))}
    with refused(r"model\.pt: .*'os\.mkdir' is not allowed"):
        writer.load(writer.legacy(saved) if legacy else writer.zip(writer.records(saved)))
    assert not (tmp_path / "made").exists()


def test_a_module_that_the_file_names_is_not_imported(writer):
    with refused("'this.s' is not allowed"):
        writer.round_trip(writer.Name("this.s"))
    assert "this" not in sys.modules


BAD_VALUES = {
    "state_dict": lambda w: w.Call("torch.nn.modules.linear.Linear"),
    "'__torch__.Net' is not allowed": lambda w: w.Call("__torch__.Net"),
    "calls 'numpy.ndarray'": lambda w: w.Call("numpy.ndarray", (1 << 40,)),
    "which is not data": lambda w: [w.Name("torch.Size")],
    "dtype 'O8' is not allowed": lambda w: np.array([None]),
    "encoding 'idna'": lambda w: w.Call("_codecs.encode", "a", "idna"),
    "bytes are made from": lambda w: w.Call("builtins.bytearray", 1 << 40),
    "meta": lambda w: w.Call("torch._utils._rebuild_meta_tensor_no_storage"),
    "out of range.*in 'w'": lambda w: {"w": w.view(w.Storage(FOUR), 1, (4,), (1,))},
    r"stride \(2,\).*out of range": lambda w: w.view(w.Storage(FOUR), 0, (3,), (2,)),
    "stride is out of range": lambda w: w.view(w.Storage(FOUR), 3, (4,), (-1,)),
    "offset is out of range": lambda w: w.view(w.Storage(FOUR), -1, (1,), (1,)),
    "has the strides": lambda w: w.view(w.Storage(FOUR), 0, (2, 2), (1,)),
    "declared size": lambda w: w.view(w.Storage(FOUR, declared=1 << 50), 0, (1,), (1,)),
    "expanded tensor": lambda w: w.view(w.Storage(FOUR), 0, (1 << 40,), (0,)),
    "made dense": lambda w: w.sparse("coo", w.indices([[0]]), w.tensor([1]), (1 << 40,)),
    "sparse index": lambda w: w.sparse("coo", w.indices([[-1]]), w.tensor([1]), (2,)),
    "offsets are out": lambda w: w.sparse(
        "csr", w.indices([0, 1 << 40, 1]), w.indices([0]), w.tensor([1]), (2, 2)
    ),
    "same hash": lambda w: dict.fromkeys(range(0, 100 * HASH_MODULUS, HASH_MODULUS)),
}


@pytest.mark.parametrize("cause", BAD_VALUES)
def test_a_bad_value_is_refused(writer, cause):
    with refused(cause):
        writer.round_trip(BAD_VALUES[cause](writer))


BAD_PICKLES = {
    "cycle": b"]q\x00h\x00a.",
    "nested more than": b")" + b"\x85" * 20_000 + b".",
    "shared containers expand": b")" + SHARE * 100 + b".",
    "key has more than": b"})" + SHARE * 100 + b"Ns.",
    "declares 1,152": pickle.BINBYTES8 + struct.pack("<Q", 1 << 60) + b".",
    "memo index": b"Nr\xff\xff\xff\x7fh\x07.",
    "protocol 6": b"\x80\x06N.",
    "unsupported opcode": pickle.EXT1 + b"\x01.",
    "truncated": b"]N",
    "sets the state": b"ctorch\nSize\n}b.",
}


@pytest.mark.parametrize("cause", BAD_PICKLES)
def test_a_bad_pickle_is_refused(writer, cause):
    with refused(cause):
        writer.load(writer.zip({"data.pkl": BAD_PICKLES[cause]}))


BAD_FILES = {
    "empty": lambda w: b"",
    "Git LFS": lambda w: b"version https://git-lfs.github.com/spec/v1\n",
    "did not write": lambda w: pickle.dumps({}),
    "no `data.pkl`": lambda w: w.zip({"other": b""}),
    "newer PyTorch": lambda w: w.zip(w.records(1) | {"version": b"11\n"}),
    "newer than 1001": lambda w: w.legacy(1, version=1002),
    "byte order 'middle'": lambda w: w.zip(w.records(1) | {"byteorder": b"middle"}),
    "'data/0' is missing": lambda w: w.zip({"data.pkl": w.records(w.tensor(1))["data.pkl"]}),
    "oddly compressed": lambda w: w.zip(w.records(1), zipfile.ZIP_BZIP2),
    "once parsed": lambda w: w.zip({"data.pkl": b"\x8f" * (1 << 21)}, zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused(writer, cause):
    with refused(cause):
        writer.load(BAD_FILES[cause](writer))


@pytest.mark.parametrize("length", [4, 1 << 19])
def test_changed_data_fails_its_checksum_unless_that_is_skipped(writer, length):
    data = writer.zip(writer.records(writer.tensor(np.full(length, 7))))
    data = data.replace(struct.pack("<f", 7), struct.pack("<f", 8), 1)
    with refused("'data/0' is corrupt"):
        writer.load(data)
    assert writer.load(data, verify=False)[0] == 8


def test_inflating_is_bounded_by_the_limit_and_by_the_declared_size(writer):
    data = writer.zip(writer.records(writer.tensor(np.zeros(1 << 20))), zipfile.ZIP_DEFLATED)
    assert writer.load(data).shape == (1 << 20,)
    with refused("memory_limit"):
        writer.load(data, memory_limit=1 << 20)
    records = writer.records(writer.tensor(0)) | {"data/0": bytes(1 << 22)}
    data = writer.zip(records, zipfile.ZIP_DEFLATED)
    with refused("longer than its declared size"):
        writer.load(data.replace(struct.pack("<I", 1 << 22), struct.pack("<I", 4)))


def test_copies_of_one_storage_count_against_one_limit(writer):
    storage = writer.Storage(np.zeros(1000, "float32"))
    saved = [writer.view(storage, 0, (1000,), (1,), {"neg": True}) for _ in range(100)]
    with refused("negated tensor"):
        writer.round_trip(saved, memory_limit=100_000)


def _sample(w):
    levels = w.Storage(np.arange(4, dtype="int8"), "QInt8Storage")
    channels = w.tensor([1, 2]), w.indices([0, 1]), 0
    return {
        "view": w.view(w.Storage(FOUR), 1, (2,), (2,), {"neg": True}),
        "wide": w.untyped(np.arange(2, dtype="uint32"), "complex32"),
        "coo": w.sparse("coo", w.indices([[0, 1]]), w.tensor([1, 2]), (2,)),
        "bsr": w.sparse("bsr", w.indices([0, 1]), w.indices([0]), w.tensor([[[1]]]), (1, 2)),
        "levels": w.quantized(levels, (2, 2), (2, 1), "per_channel_affine", *channels),
        (1, "key"): [{2}, FOUR, np.int8(1), b"x"],
    }


@pytest.mark.parametrize("legacy", [False, True])
def test_a_file_cut_anywhere_is_refused(writer, legacy):
    saved = {"w": writer.tensor(FOUR)}
    data = writer.legacy(saved) if legacy else writer.zip(writer.records(saved))
    for end in range(len(data)):
        with pytest.raises(CheckpointError):
            writer.load(data[:end])


def _mutated(data, generator):
    data = bytearray(data)
    for _ in range(generator.randint(1, 2)):
        at, other = generator.randrange(len(data)), generator.randrange(len(data))
        data[at : at + generator.choice([0, 1, 1, 1, 4])] = generator.choice(
            [generator.randbytes(1), bytes([generator.randrange(8)]), b"\xff" * 4, data[other:][:3]]
        )
    return bytes(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", ["zip", "deflated", "legacy", "pickle"])
def test_a_mutated_file_is_read_or_refused_and_nothing_else(writer, part):
    generator, records = random.Random(part), writer.records(_sample(writer), protocol=4)
    whole = {
        "zip": writer.zip(records),
        "deflated": writer.zip(records, zipfile.ZIP_DEFLATED),
        "legacy": writer.legacy(_sample(writer)),
        "pickle": records["data.pkl"],
    }[part]
    causes = set()
    for _ in range(600):
        data = _mutated(whole, generator)
        try:
            writer.load(writer.zip(records | {"data.pkl": data}) if part == "pickle" else data)
        except CheckpointError as error:
            causes.add(str(error).partition(": ")[2][:20])
    assert len(causes) > 5
