"""Sound checkpoints come back as the values that were saved."""

import collections
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from irloom.runtime import load_checkpoint

GRID = np.arange(6, dtype="float32").reshape(2, 3)
DTYPES = """bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64
    complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"""


def assert_same(found, expected):
    assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ["zip", "legacy", "script"])
def test_files_that_pytorch_wrote_are_read(name):
    # Each is `fc.weight = arange(6.).reshape(2, 3)` and `fc.bias = [1, 2]`, from PyTorch 2.13.
    found = load_checkpoint(Path(__file__).parent / "files" / f"{name}.pt")
    assert_same(found["fc"]["weight"] if name == "script" else found["fc.weight"], GRID)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("form", ["stored", "deflated", "legacy"])
def test_plain_data_keeps_its_values_and_order(writer, form, protocol):
    plain = [None, True, -1, 2**70, 0.5, 1j, "é", b"\xff", b"", bytearray(b"a"), {1, (2, 3)}]
    state = collections.OrderedDict(z=writer.tensor(GRID), a=plain, m=np.float32(2), n=GRID.T)
    state._metadata = {"version": 1}
    if form == "legacy":
        data = writer.legacy(state, protocol)
    else:
        data = writer.zip(writer.records(state, protocol), getattr(zipfile, f"ZIP_{form.upper()}"))
    found = writer.load(data)
    assert list(found) == ["z", "a", "m", "n"]
    assert found["a"] == plain
    for key, expected in {"z": GRID, "m": np.float32(2), "n": GRID.T}.items():
        assert_same(found[key], expected)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("name", DTYPES.split())
def test_every_dtype_is_read_in_both_byte_orders(writer, name, order):
    values = [1, 2 + 4j] if "complex" in name else [1, 2]
    array = np.array(values).astype(getattr(ml_dtypes, name, name) if "float" in name else name)
    word = array.itemsize // (2 if "complex" in name else 1)
    stored = array.view(f"u{word}").byteswap().view(array.dtype) if order == "big" else array
    found = writer.round_trip(writer.untyped(stored, name), {"byteorder": order.encode()})
    assert (found.dtype, found.tobytes()) == (array.dtype, array.tobytes())


def test_types_that_numpy_lacks_are_converted_exactly(writer):
    halves = np.array([1, -2], "float16").view("uint32")
    nibbles = np.array([0x21, 0xF7], "uint8")
    wide, narrow = writer.round_trip(
        [writer.untyped(halves, "complex32"), writer.untyped(nibbles, "float4_e2m1fn_x2")]
    )
    assert_same(wide, np.array([1 - 2j], "complex64"))
    assert narrow.astype("float32").tolist() == [0.5, 1, 6, -6]


@pytest.mark.parametrize("order", ["little", "big"])
def test_views_share_their_storage(writer, order):
    storage = writer.Storage(GRID.byteswap() if order == "big" else GRID)
    base = writer.view(storage, 0, (2, 3), (3, 1))
    layouts = [(0, (3, 2), (1, 3)), (1, (2,), (3,)), (3, (2, 3), (0, 1)), (4, (), ())]
    saved = [base, base, *(writer.view(storage, *layout) for layout in layouts)]
    first, tied, *views = writer.round_trip(saved, {"byteorder": order.encode()})
    assert first is tied
    first += 1
    grid = GRID + 1
    expected = [grid.T, grid[:, 1], grid[[1, 1]], np.array(grid[1, 1])]
    for view, values in zip(views, expected, strict=True):
        assert_same(view, values)
    assert not views[2].flags.writeable


def test_conjugate_and_negated_views_are_resolved(writer):
    flags = [{"conj": True}, {"neg": True}, {"conj": True, "neg": True}]
    saved = [writer.tensor(1 + 2j, "complex64", "ComplexFloatStorage", flag) for flag in flags]
    assert [array.item() for array in writer.round_trip(saved)] == [1 - 2j, -1 - 2j, -1 + 2j]


def test_wrappers_give_what_they_wrap(writer):
    call, name, tensor = writer.Call, writer.Name, writer.tensor(GRID)
    attributed = (name(tensor.path), name("torch.Tensor"), tensor.arguments, {"note": 1})
    parameter, with_attributes, *others = writer.round_trip(
        [
            call("torch._utils._rebuild_parameter", tensor, True, {}),
            call("torch._tensor._rebuild_from_type_v2", *attributed),
            call("torch.Size", (2, 3)),
            call("torch.device", "cuda", 1),
            name("torch.float16"),
        ]
    )
    assert_same(parameter, GRID)
    assert_same(with_attributes, GRID)
    assert others == [(2, 3), "cuda:1", "torch.float16"]


def test_torchscript_objects_become_dicts(writer):
    call = writer.Call
    child = call("__torch__.nn.Linear", state={"weight": writer.tensor(GRID)})
    state = {
        "fc": child,
        "again": child,
        "sizes": call("torch.jit._pickle.build_intlist", [4, 3]),
        "labels": call("torch.jit._pickle.restore_type_tag", {"cat": 0}, "Dict[str, int]"),
    }
    found = writer.round_trip(call("__torch__.Net", state=state), {"constants.pkl": b""})
    assert_same(found["fc"]["weight"], GRID)
    assert found["again"] is found["fc"]
    assert (found["sizes"], found["labels"]) == ([4, 3], {"cat": 0})


@pytest.mark.parametrize(
    ("layout", "indices", "values"),
    [
        ("coo", [[[0, 1, 1], [2, 0, 0]]], [5, 3, 4]),
        ("coo", [[[1, 0]]], [[7, 0, 0, 0], [0, 0, 5, 0]]),
        ("csr", [[0, 1, 2], [2, 0]], [5, 7]),
        ("csc", [[0, 1, 1, 2, 2], [1, 0]], [7, 5]),
        ("bsr", [[0, 1, 2], [1, 0]], [[[5, 0]], [[7, 0]]]),
        ("bsc", [[0, 1, 2], [1, 0]], [[[7, 0]], [[5, 0]]]),
    ],
)
def test_sparse_tensors_are_made_dense(writer, layout, indices, values):
    saved = writer.sparse(layout, *map(writer.indices, indices), writer.tensor(values), (2, 4))
    assert_same(writer.round_trip(saved), np.array([[0, 0, 5, 0], [7, 0, 0, 0]], "float32"))


@pytest.mark.filterwarnings("error")
def test_a_scale_too_large_for_float32_gives_infinities_and_no_warning(writer):
    levels = writer.Storage(np.array([-1, 1], "int8"), "QInt8Storage")
    found = writer.round_trip(writer.quantized(levels, (2,), (1,), "per_tensor_affine", 1e300, 0))
    assert found.tolist() == [-np.inf, np.inf]


def test_quantized_tensors_are_dequantized(writer):
    levels = writer.Storage(np.array([-128, 0, 4, 127], "int8"), "QInt8Storage")
    packed = writer.Storage(np.array([0x21, 0x0F], "uint8"), "QUInt4x2Storage")
    channels = writer.tensor([1, 2], "float64", "DoubleStorage"), writer.indices([0, 1]), 1
    found = writer.round_trip(
        [
            writer.quantized(levels, (4,), (1,), "per_tensor_affine", 0.5, 2),
            writer.quantized(levels, (2, 2), (2, 1), "per_channel_affine", *channels),
            writer.quantized(packed, (3,), (1,), "per_tensor_affine", 2.0, 1),
        ]
    )
    expected = [[-65, -1, 1, 62.5], [[-128, -2], [4, 252]], [0, 2, 28]]
    for array, values in zip(found, expected, strict=True):
        assert_same(array, np.array(values, "float32"))


@pytest.mark.parametrize("legacy", [False, True])
def test_a_large_storage_is_mapped_on_request_and_writes_do_not_reach_the_file(writer, legacy):
    saved = writer.tensor(np.arange(1 << 21))
    data = writer.legacy(saved) if legacy else writer.zip(writer.records(saved))
    writer.load(data)
    tracemalloc.start()
    found = load_checkpoint(writer.path, mmap=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < found.nbytes / 8
    assert found[-1] == (1 << 21) - 1
    found[:] = 0
    assert writer.path.read_bytes() == data


def test_small_tensors_outlive_their_file(writer):
    found = writer.round_trip(writer.tensor(GRID))
    writer.path.write_bytes(b"")
    assert_same(found, GRID)


def test_ordinary_dtypes_do_not_need_ml_dtypes(writer):
    writer.round_trip(writer.tensor(GRID))
    program = (
        "import sys, irloom.runtime; irloom.runtime.load_checkpoint(sys.argv[1]);"
        "assert not {'ml_dtypes', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, writer.path], check=True)
