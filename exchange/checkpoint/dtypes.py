"""PyTorch's element types, and the NumPy types that hold their stored bits."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...ir.numbers.numpy_dtypes import numpy_dtype
from .limits import CheckpointError

Array = NDArray[Any]

_NUMPY = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64
    complex64 complex128"""
_ML = "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
_OTHERS = {
    "qint8": "int8",
    "qint32": "int32",
    "bits16": "uint16",
    "complex32": "uint32",
    **dict.fromkeys(("quint8", "quint4x2", "quint2x4", "float4_e2m1fn_x2"), "uint8"),
    **dict.fromkeys(("bits8", "bits1x8", "bits2x4", "bits4x2"), "uint8"),
}
STORED_AS = {
    **{f"torch.{name}": name for name in f"{_NUMPY} {_ML}".split()},
    **{f"torch.{name}": stored for name, stored in _OTHERS.items()},
}
QUANTIZED_BITS = {
    "torch.qint8": 8,
    "torch.quint8": 8,
    "torch.qint32": 32,
    "torch.quint4x2": 4,
    "torch.quint2x4": 2,
}

_TYPED_STORAGES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexDouble": "complex128",
    "ComplexFloat": "complex64",
    "QInt8": "qint8",
    "QUInt8": "quint8",
    "QInt32": "qint32",
    "QUInt4x2": "quint4x2",
    "QUInt2x4": "quint2x4",
}
STORAGE_CLASSES = {
    **{
        f"{module}.{name}Storage": f"torch.{dtype}"
        for name, dtype in _TYPED_STORAGES.items()
        for module in ("torch", "torch.cuda")
    },
    "torch.storage.UntypedStorage": "torch.uint8",
    "torch.UntypedStorage": "torch.uint8",
}


def stored_dtype(dtype: str) -> np.dtype[Any]:
    return numpy_dtype(STORED_AS[dtype])


def word_size(dtype: str) -> int:
    """The bytes that byte order applies to: the two parts of a complex number are not swapped."""
    return stored_dtype(dtype).itemsize // (2 if "complex" in dtype else 1)


def check_elements(array: Array) -> None:
    """NumPy takes any bits for a character or a date, and fails only when one is read."""
    for name in array.dtype.names or ():
        check_elements(array[name])
    is_text = array.dtype.kind == "U" and array.nbytes
    if is_text and np.ravel(array).view(np.uint32).max() > sys.maxunicode:
        raise CheckpointError("a NumPy array of text has a character out of range")
    is_unitless = array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] == "generic"
    if is_unitless and not np.isnat(array).all():
        raise CheckpointError("a NumPy array of dates has no unit")


def unpack_bits(packed: Array, bits: int) -> Array:
    """Split each byte into fields of `bits`, lowest first, along a new last axis."""
    fields: Array = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)
    fields &= (1 << bits) - 1
    return fields


def _widen_complex32(stored: Array) -> Array:
    parts = stored.reshape(-1).copy().view(np.float16)
    return parts.astype(np.float32).view(np.complex64).reshape(stored.shape)


def _unpack_float4(stored: Array) -> Array:
    *outer, last = stored.shape or (1,)
    values: Array = unpack_bits(stored, 4).view(numpy_dtype("float4_e2m1fn"))
    return values.reshape((*outer, 2 * last))


# Types that NumPy cannot view in place. Each conversion is exact and doubles the size.
CONVERSIONS = {"torch.complex32": _widen_complex32, "torch.float4_e2m1fn_x2": _unpack_float4}
