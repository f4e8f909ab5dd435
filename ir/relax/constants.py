"""The contents of tensor constants. Plain numbers and lists need no NumPy."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from ..data import Data
from ..display.diagnostics import error
from ..expr import IntImm, describe
from ..numbers.convert import integer_range, python_number
from ..numbers.ieee import FORMATS
from ..numbers.numpy_dtypes import numpy_dtype
from ..types import BOOL, FLOAT32, INT32, INT64, PrimType, prim_type
from .nodes import Constant
from .types import tensor_type

_NOT_FINITE = ("inf", "+inf", "-inf", "nan", "-nan")
"""TVM prints these as strings."""
_MOST_DIMS = 64
_MOST_ITEMS = 1 << 24


class TensorData(Data, tag="relax.TensorData"):
    """A tensor's elements as little-endian bytes, in row-major order."""

    __slots__ = ("dtype", "shape", "raw")  # noqa: RUF023  (the order of `parts`)
    exposed = ("dtype", "shape")

    def __init__(self, dtype: PrimType, shape: tuple[int, ...], raw: bytes) -> None:
        self.dtype = dtype
        self.shape = shape
        self.raw = raw

    def numpy(self) -> Any:
        """The elements as a read-only array."""
        import numpy

        return numpy.frombuffer(self.raw, numpy_dtype(self.dtype)).reshape(self.shape)

    def items(self) -> list[Any]:
        """The elements as a flat list of Python numbers."""
        if code := FORMATS.get(self.dtype.dtype):
            return list(struct.unpack(f"<{math.prod(self.shape)}{code}", self.raw))
        wide = self.numpy().astype("float64" if self.dtype.is_float else "int64")
        return list(wide.ravel().tolist())

    def __repr__(self) -> str:
        shown = self.items() if len(self.raw) <= 64 else "..."
        return f"TensorData({self.dtype}, {self.shape}, {shown})"


def const(value: object, dtype: object = None, *, shape: Sequence[int] | None = None) -> Constant:
    """What `R.const` makes, on no device."""
    ty = None if dtype is None else prim_type(dtype)
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        contents = _from_array(value, ty)
    else:
        extents, items = _flatten(value)
        ty = ty or _default_dtype(items)
        contents = TensorData(ty, extents, _pack(items, ty))
    if shape is not None:
        extents = natural_numbers(shape)
        if math.prod(extents) != math.prod(contents.shape):
            raise error("bad-constant", "the elements do not fill this shape").about(shape)
        contents = TensorData(contents.dtype, extents, contents.raw)
    return constant_of(contents)


def constant_of(contents: TensorData, vdevice: object = None) -> Constant:
    dims = [IntImm(extent, INT64) for extent in contents.shape]
    return Constant(contents, tensor_type(dims, contents.dtype, vdevice))


def natural_numbers(given: object) -> tuple[int, ...]:
    """A list of integers that are known now, none of them negative."""
    if isinstance(given, tuple | list):
        numbers: list[Any] = [n.value if isinstance(n, IntImm) else python_number(n) for n in given]
        if all(type(number) is int and 0 <= number < 1 << 62 for number in numbers):
            return tuple(numbers)
    raise error("bad-argument", "expected a list of integers, none negative").about(given)


def _from_array(value: Any, ty: PrimType | None) -> TensorData:
    import numpy

    array = numpy.asarray(value) if hasattr(value, "__array__") else numpy.from_dlpack(value)
    ty = ty or prim_type(array.dtype.name)
    return TensorData(ty, array.shape, array.astype(numpy_dtype(ty), copy=False).tobytes())


def _flatten(value: Any) -> tuple[tuple[int, ...], list[Any]]:
    shape: list[int] = []
    items = [value]
    while items and isinstance(items[0], list | tuple):
        shape.append(len(items[0]))
        if any(not isinstance(row, list | tuple) or len(row) != shape[-1] for row in items):
            raise error("bad-constant", "the rows of a constant differ in length").about(value)
        if len(shape) > _MOST_DIMS or len(items) * shape[-1] > _MOST_ITEMS:
            message = f"a list gives at most {_MOST_DIMS} dimensions and {_MOST_ITEMS} elements"
            raise error("bad-constant", message).about(value).help("pass a NumPy array")
        items = [item for row in items for item in row]
    return tuple(shape), [
        item if type(item) in (float, int, bool) else _number(item) for item in items
    ]


def _number(item: Any) -> int | float:
    is_spelled = isinstance(item, str) and item in _NOT_FINITE
    number = float(item) if is_spelled else python_number(item)
    if number is None:
        raise error("bad-constant", f"a constant holds numbers, not {describe(item)}").about(item)
    return number


def _default_dtype(items: list[Any]) -> PrimType:
    kinds = set(map(type, items))
    return BOOL if kinds == {bool} else INT32 if kinds and float not in kinds else FLOAT32


def _pack(items: list[Any], ty: PrimType) -> bytes:
    if ty.is_integer:
        low, high = integer_range(ty)
        for item in items:
            if not low - 1 < item < high + 1:
                raise error("out-of-range", f"this number does not fit in {ty}").about(item)
        items = [int(item) for item in items]
    if code := FORMATS.get(ty.dtype):
        try:
            return struct.pack(f"<{len(items)}{code}", *items)
        except OverflowError:
            pass  # NumPy rounds such a float to infinity, as TVM does.
    import numpy

    with numpy.errstate(over="ignore"):
        return bytes(numpy.array(items).astype(numpy_dtype(ty)).tobytes())
