"""Views a DLPack tensor as a NumPy array.

`numpy.from_dlpack` knows neither bfloat16 nor float8, nor what PyTorch leaves out of a capsule.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

_HOST_DEVICES = (1, 3, 11)  # The CPU, and the pinned host memory of CUDA and ROCm.
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_FLOAT8_FORMATS = "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"
_FLOAT8 = {code: f"float8_{name}" for code, name in enumerate(_FLOAT8_FORMATS.split(), 7)}
_READ_ONLY, _COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Owner:
    """Keeps the capsule alive. It is never consumed, so its own destructor frees the tensor."""

    def __init__(self, capsule: object, interface: dict[str, Any]) -> None:
        self.capsule = capsule
        self.__array_interface__ = interface


def from_dlpack(producer: Any) -> np.ndarray[Any, Any]:
    """An array over the producer's own storage. Raises `BufferError` if there can be none."""
    torch = sys.modules.get("torch")
    is_torch = torch is not None and isinstance(producer, torch.Tensor)
    if is_torch and (producer.is_neg() or producer.is_conj()):
        # The sign is a flag on the view, which DLPack drops. A write to the copy would be lost.
        resolved = from_dlpack(producer.resolve_conj().resolve_neg())
        resolved.flags.writeable = False
        return resolved
    try:
        capsule = producer.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = producer.__dlpack__()
    if _is_named(capsule, b"dltensor_versioned"):
        managed = _Versioned.from_address(_address(capsule, b"dltensor_versioned"))
        if managed.version[0] != 1:
            raise BufferError(f"it uses version {managed.version[0]} of DLPack")
        tensor, read_only = managed.tensor, bool(managed.flags & (_READ_ONLY | _COPIED))
    elif _is_named(capsule, b"dltensor"):
        # This older capsule does not say whether it may be written, and JAX's must not be.
        tensor, read_only = _Tensor.from_address(_address(capsule, b"dltensor")), not is_torch
    else:
        raise BufferError("its `__dlpack__` gave no unused DLPack capsule")
    if tensor.device_type not in _HOST_DEVICES:
        raise BufferError("it is not in the CPU's memory")
    dtype = _dtype(tensor)
    shape = tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else ()
    if 0 in shape:
        return np.empty(shape, dtype)
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    interface = {
        "version": 3,
        "data": (tensor.data + tensor.byte_offset, read_only),
        "typestr": f"|V{dtype.itemsize}",
        "shape": shape,
        "strides": tuple(stride * dtype.itemsize for stride in strides) if strides else None,
    }
    return np.asarray(_Owner(capsule, interface)).view(dtype)


def _dtype(tensor: _Tensor) -> np.dtype[Any]:
    kind = _KINDS.get(tensor.code)
    name = _FLOAT8.get(tensor.code) or ("bool" if kind == "bool" else f"{kind}{tensor.bits}")
    if kind == "bfloat" or tensor.code in _FLOAT8:
        import ml_dtypes  # noqa: F401  (teaches NumPy the name)
    try:
        element = np.dtype(name)
    except TypeError:
        raise BufferError("NumPy has no such dtype") from None
    if tensor.lanes != 1 or element.itemsize * 8 != tensor.bits:
        raise BufferError("NumPy has no such dtype")
    return element
