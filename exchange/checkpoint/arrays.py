"""The formats that hold only named arrays: safetensors and npz."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path

import numpy as np

from ...ir.numbers.numpy_dtypes import numpy_dtype
from .container import File
from .dtypes import Array, check_elements, unpack_bits
from .limits import CheckpointError, quoted

_DTYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BOOL": "bool",
    "C64": "complex64",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn",
}


def is_safetensors(head: bytes) -> bool:
    """It starts with the length of a JSON object, whose low bytes may look like any signature."""
    return head[4:9] == b"\0\0\0\0{"


def read_safetensors(file: File, path: Path) -> dict[str, Array]:
    """The library checks the header, and that the tensors fill the rest of the file in order.

    It would give NumPy no float8, and map nothing, so their bytes are taken from `file`.
    """
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy") as opened:
            slices = {name: opened.get_slice(name) for name in opened.offset_keys()}
            types = {name: (part.get_dtype(), part.get_shape()) for name, part in slices.items()}
    except (safetensors.SafetensorError, OSError) as error:
        message = f"it cannot be read as a safetensors file: {quoted(str(error))}"
        raise CheckpointError(message) from None
    start, tensors = 8 + int.from_bytes(file[:8], "little"), {}
    for name, (code, shape) in types.items():
        if code not in _DTYPES:
            raise CheckpointError(f"tensor {quoted(name)} has the unsupported dtype {code}")
        dtype, count = numpy_dtype(_DTYPES[code]), math.prod(shape)
        size = count // 2 if code == "F4" else count * dtype.itemsize
        stored, start = file.array(start, size), start + size
        if code == "F4":
            file.budget.spend(count, f"tensor {quoted(name)}")
            stored = unpack_bits(stored, 4).ravel()
        try:
            tensors[name] = _native(stored.view(dtype.newbyteorder("<"))).reshape(shape)
        except ValueError as error:
            raise CheckpointError(f"tensor {quoted(name)} has a bad shape: {error}") from None
    return tensors


def is_npz(entries: list[zipfile.ZipInfo]) -> bool:
    return all(entry.filename.endswith(".npy") for entry in entries)


def read_npz(file: File, entries: list[zipfile.ZipInfo]) -> dict[str, Array]:
    # A damaged length in the directory makes `zipfile` take the later entries for a comment.
    if any(b"PK\x01\x02" in entry.comment + entry.extra for entry in entries):
        raise CheckpointError("the zip is corrupt: its directory hides some of its arrays")
    archive, arrays = zipfile.ZipFile(file.stream), {}
    for entry in entries:
        name = entry.filename.removesuffix(".npy")
        file.budget.spend(entry.file_size, f"array {quoted(name)}")
        try:
            with archive.open(entry) as stream:
                arrays[name] = _native(np.lib.format.read_array(stream, allow_pickle=False))
                if stream.read(1):  # Also, `zipfile` compares the checksum only at the end.
                    raise ValueError("it has more data than its header declares")
            check_elements(arrays[name])
        except Exception as error:  # Damage surfaces as any error of a decompressor or a parser.
            message = f"array {quoted(name)} cannot be read: {quoted(str(error))}"
            raise CheckpointError(message) from None
    return arrays


def _native(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
