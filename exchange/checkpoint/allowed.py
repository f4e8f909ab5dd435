"""The globals that a checkpoint may name, and the functions of ours that stand for them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import records
from .dtypes import STORAGE_CLASSES, STORED_AS, Array, check_elements, stored_dtype
from .limits import CheckpointError, quoted
from .sparse import densify
from .tensors import Tensors, naturals, tensor
from .unpickler import Global, Keys, Unfinished

_SCHEMES = """per_tensor_affine per_tensor_symmetric per_channel_affine per_channel_symmetric
    per_channel_affine_float_qparams"""
_LAYOUTS = "strided sparse_coo sparse_csr sparse_csc sparse_bsr sparse_bsc"
_CONSTANTS = {*STORED_AS, *(f"torch.{name}" for name in f"{_SCHEMES} {_LAYOUTS}".split())}
# These are only ever passed as arguments.
_CLASSES = {
    *STORAGE_CLASSES,
    *("torch.Tensor", "torch.nn.parameter.Parameter", "numpy.ndarray"),
    *("builtins.dict", "builtins.list", "builtins.int", "builtins.long", "builtins.float"),
}
_RESPELT = {
    "__builtin__.": "builtins.",
    "numpy.core.": "numpy._core.",
    "pathlib._local.": "pathlib.",
}
_NUMPY_CODE = re.compile(r"[biufcmMUS]\d{1,6}")
_ITEM_BYTES = 64


class Allowed:
    """Resolves globals. Each function checks its arguments, since the file chooses them."""

    def __init__(self, tensors: Tensors, keys: Keys, torchscript: bool) -> None:
        self.budget, self.keys, self.torchscript = tensors.budget, keys, torchscript
        self.functions: dict[str, Callable[..., Any]] = {
            **records.makers(self.budget),
            "torch._utils._rebuild_tensor": tensors.typed,
            "torch._utils._rebuild_tensor_v2": tensors.typed,
            "torch._utils._rebuild_tensor_v3": tensors.untyped,
            "torch._utils._rebuild_qtensor": tensors.quantized,
            "torch._utils._rebuild_nested_tensor": tensors.nested,
            "torch._utils._rebuild_sparse_tensor": partial(densify, self.budget),
            "torch._utils._rebuild_sparse_csr_tensor": partial(densify, self.budget),
            "torch._utils._rebuild_parameter": _first,
            "torch._utils._rebuild_parameter_with_state": _first,
            "torch._utils._rebuild_device_tensor_from_cpu_tensor": self._from_device,
            "torch._utils._rebuild_device_tensor_from_numpy": self._from_device,
            "torch._utils._rebuild_meta_tensor_no_storage": _refuse_meta,
            "torch._tensor._rebuild_from_type": _with_attributes,
            "torch._tensor._rebuild_from_type_v2": _with_attributes,
            "torch.serialization._get_layout": _text,
            "torch.torch_version.TorchVersion": _text,
            "torch.device": _device,
            "torch.Size": lambda size: naturals(size, "a size"),
            "torch.jit._pickle.build_intlist": _first,
            "torch.jit._pickle.build_doublelist": _first,
            "torch.jit._pickle.build_boollist": _first,
            "torch.jit._pickle.build_tensorlist": _first,
            "torch.jit._pickle.restore_type_tag": _first,
            "collections.OrderedDict": self._dict,
            "collections.Counter": self._dict,
            "collections.defaultdict": lambda _factory=None: {},
            "builtins.set": lambda items=(): set(keys.each(self._copied(items))),
            "builtins.frozenset": lambda items=(): frozenset(keys.each(self._copied(items))),
            "builtins.complex": _complex,
            "builtins.bytes": lambda: b"",
            "builtins.bytearray": lambda data=b"": bytearray(self._bytes(data)),
            "_codecs.encode": self._encode,
            "numpy.dtype": _numpy_dtype,
            "numpy._core.multiarray.scalar": lambda dtype, data: self._array(data, dtype, ())[()],
            "numpy._core.multiarray._reconstruct": lambda *_: Unfinished(self._array_from_state),
            "numpy._core.numeric._frombuffer": self._array,
        }

    def resolve(self, written: str) -> object:
        name = written
        for old, new in _RESPELT.items():
            if name.startswith(old):
                name = new + name.removeprefix(old)
        if name in _CONSTANTS:
            return name
        if name in self.functions or name in _CLASSES:
            return Global(name, self.functions.get(name))
        if self.torchscript and name.startswith("__torch__."):
            return Global(name, _script_object)
        advice = "; save the model's `state_dict()` instead" if ".nn." in name else ""
        raise CheckpointError(f"the class or function {quoted(written)} is not allowed{advice}")

    def _copied(self, items: object) -> Any:
        if not isinstance(items, list | tuple | dict):
            raise CheckpointError(f"a container is made from {quoted(items)}")
        self.budget.spend(_ITEM_BYTES * len(items), "a container")
        return items

    def _dict(self, items: object = ()) -> dict[Any, Any]:
        pairs = self._copied(items).items() if isinstance(items, dict) else self._copied(items)
        return {self.keys.checked(key): value for key, value in pairs}

    def _bytes(self, data: object) -> bytes | bytearray:
        if not isinstance(data, str | bytes | bytearray):
            raise CheckpointError(f"bytes are made from {quoted(data)}")
        self.budget.spend(len(data), "a string of bytes")
        return data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data

    def _encode(self, text: object, encoding: object) -> bytes:
        if _text(encoding) != "latin1":  # Looking up any other would import its codec.
            raise CheckpointError(f"the encoding {quoted(encoding)} is not allowed")
        self.budget.spend(len(_text(text)), "a string of bytes")
        return _text(text).encode("latin-1")

    def _from_device(self, data: object, dtype: object, *_: object) -> Array:
        array, wanted = tensor(data, "a device's tensor"), stored_dtype(_text(dtype))
        if array.dtype != wanted:
            self.budget.spend(array.size * wanted.itemsize, "a converted tensor")
        return array.astype(wanted, copy=False)

    def _array_from_state(self, state: Any) -> Array:
        _version, shape, dtype, is_fortran, data = state
        return self._array(data, dtype, shape, "F" if is_fortran else "C")

    def _array(
        self, data: object, dtype: object, size: object, order: object = "C", axes: object = None
    ) -> Array:
        shape, raw = naturals(size, "an array's size"), self._bytes(data)
        if not isinstance(dtype, np.dtype) or math.prod(shape) * dtype.itemsize != len(raw):
            raise CheckpointError(f"a NumPy array of size {shape} has {len(raw):,} bytes of data")
        if dtype.itemsize == 0:
            raise CheckpointError("a NumPy array has elements of no size")
        flat = np.frombuffer(raw, dtype).astype(dtype.newbyteorder("="))
        check_elements(flat)
        if axes is not None:
            return flat.reshape(shape).transpose(naturals(axes, "an array's axes"))
        return flat.reshape(shape, order="F" if order == "F" else "C")


def _first(value: object, *_: object) -> object:
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise CheckpointError(f"a name is {quoted(value)}, not text")
    return value


def _device(kind: object, index: object = None) -> str:
    return f"{_text(kind)[:32]}:{index}" if isinstance(index, int) else _text(kind)


def _complex(real: object, imaginary: object) -> complex:
    if not (isinstance(real, float) and isinstance(imaginary, float)):
        raise CheckpointError("a complex number is not made from two floats")
    return complex(real, imaginary)


def _refuse_meta(*_: object) -> None:
    raise CheckpointError("a tensor was saved from the `meta` device, so it has no data")


def _with_attributes(rebuild: object, _class: object, arguments: object, _state: object) -> object:
    """A tensor that had Python attributes, which are dropped."""
    match rebuild, arguments:
        case Global(name, function), tuple() if function and name.startswith("torch._utils."):
            return function(*arguments)
    raise CheckpointError("a tensor with attributes is not made by a function for tensors")


def _script_object(*value: object) -> object:
    """A TorchScript object is its state, and the member of an enum is its value."""
    return value[0] if value else Unfinished(_first)


def _numpy_dtype(code: object, *_: object) -> Unfinished:
    if not (isinstance(code, str) and _NUMPY_CODE.fullmatch(code)):
        raise CheckpointError(f"the NumPy dtype {quoted(code)} is not allowed")
    return Unfinished(partial(_dtype_from_state, code))


def _dtype_from_state(code: str, state: Any) -> np.dtype[Any]:
    if code[0] in "mM":  # A date or a duration, whose unit comes last.
        unit, count, *_ = state[8][1]
        unit = unit if isinstance(unit, str) else unit.decode()
        if not (re.fullmatch(r"[A-Za-z]{1,7}", unit) and type(count) is int and count > 0):
            raise CheckpointError(f"a NumPy date has the unit {quoted(unit)}")
        code += "" if unit == "generic" else f"[{count}{unit}]"
    return np.dtype((">" if _text(state[1]) == ">" else "<") + code)
