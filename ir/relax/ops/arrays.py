"""The parts that reference meanings share. NumPy is imported when the first one runs."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...data import Attrs
from ...expr import IntImm
from ...numbers.numpy_dtypes import numpy_dtype
from ...types import VOID, PrimType
from ..op import RelaxOp, Spelling, TypeRule
from ..types import UNKNOWN_RANK, TensorType, type_text
from .arguments import Words, unknown_word

Array = Any
Reference = Callable[..., Any]
"""Takes the operands' values, and the attributes as keywords."""
_NO_DTYPE = (None, VOID)
"""Older scripts write "void" for the operand's own dtype."""


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(importlib.import_module("numpy"), name)
        setattr(self, name, value)
        return value


np: Any = _NumPy()


def moving(path: str, rule: TypeRule, function: Reference, words: Words | None = None) -> RelaxOp:
    """Declare an operator whose meaning takes its operands as they are."""
    return RelaxOp(path, rule, NumPyMeaning(function, words or {}, widens=False))


def computing(
    path: str,
    rule: TypeRule,
    function: Reference,
    words: Words | None = None,
    spell: Spelling | None = None,
) -> RelaxOp:
    """Declare an operator whose meaning gets narrow floats as float32, and is rounded once."""
    return RelaxOp(path, rule, NumPyMeaning(function, words or {}, widens=True), spell=spell)


class NumPyMeaning:
    """A `Meaning` that changes no operand. Its result may be a view of one, and strided."""

    def __init__(self, function: Reference, words: Words, widens: bool) -> None:
        self.function = function
        self.words = words
        self.widens = widens

    def __call__(self, values: Sequence[Any], attrs: Attrs, ty: Any) -> Any:
        return finished(self._checked(attrs, *values), ty, values)

    def prepared(self, attrs: Attrs, types: Sequence[Any]) -> Reference:
        """A function of operands of these types, whose result has yet to be `finished`."""
        dtypes = [ty.dtype if type(ty) is TensorType else None for ty in types]
        are_wide = all(dtype is not None and dtype.bits >= 32 for dtype in dtypes)
        if self._unknown_words(attrs) or (self.widens and not are_wide):
            return partial(self._checked, attrs)
        return partial(self.function, **attrs) if attrs else self.function

    def _unknown_words(self, attrs: Attrs) -> list[str]:
        return [
            unknown_word(attrs[name], name, choices)
            for name, choices in self.words.items()
            if attrs[name] is not None and attrs[name] not in choices
        ]

    def _checked(self, attrs: Attrs, *values: object) -> Any:
        if self.words and (problems := self._unknown_words(attrs)):
            raise ValueError(problems[0])
        return self.function(*(map(widened, values) if self.widens else values), **attrs)


def finished(result: Any, ty: Any, values: Sequence[Any]) -> Any:
    """`result` in the dtype of `ty`, once its shape is checked. `values` are the operands."""
    if isinstance(result, tuple | list):
        return tuple([finished(*pair, values) for pair in zip(result, ty.fields, strict=True)])
    result = np.asarray(result)
    if isinstance(ty, PrimType):
        return result.astype(numpy_dtype(ty)).item()
    _check_result(result.shape, ty)
    if ty.dtype not in _NO_DTYPE:
        return result.astype(numpy_dtype(ty.dtype), copy=False)
    operands = [item for value in values for item in (value if type(value) is tuple else (value,))]
    floats = [x.dtype for x in operands if isinstance(x, np.ndarray) and is_float(x)]
    return result.astype(floats[0], copy=False) if floats and is_float(result) else result


def _check_result(shape: tuple[int, ...], ty: TensorType) -> None:
    """A rule takes on trust what it cannot prove, such as that a squeezed `n` is 1."""
    pairs = zip(ty.dims or shape, shape, strict=False)
    constants = (dim.value if type(dim) is IntImm else size for dim, size in pairs)
    if ty.ndim not in (UNKNOWN_RANK, len(shape)) or tuple(constants) != shape:
        raise ValueError(f"the result has shape {shape}, but its type is {type_text(ty)}")


def is_float(array: Array) -> bool:
    return "float" in array.dtype.type.__name__


def widened(value: object) -> Any:
    if isinstance(value, np.ndarray) and value.itemsize < 4 and is_float(value):
        return value.astype(np.float32)
    return value


def converted(array: Array, dtype: object) -> Array:
    """`array` in the dtype in which a result of `dtype` is accumulated."""
    return widened(array if dtype in _NO_DTYPE else array.astype(numpy_dtype(dtype), copy=False))


def divides_floats(a: Array, b: Array) -> bool:
    """Whether a division is of floats. One of integers must not be by zero."""
    are_floats: bool = np.result_type(a, b).kind == "f"
    if not are_floats and not np.all(b):
        raise ZeroDivisionError("integer division by zero")
    return are_floats


def quotient(a: Array, b: Array) -> Array:
    """`a / b`, which for integers is rounded towards zero."""
    return np.divide(a, b) if divides_floats(a, b) else np.floor_divide(a - np.fmod(a, b), b)


def lowest(array: Array) -> Any:
    """A value that no element of this dtype is below."""
    kind = array.dtype.kind
    return np.iinfo(array.dtype).min if kind in "iu" else False if kind == "b" else -np.inf


def checked_indices(indices: object, size: int, axis: int, negative: bool = True) -> Array:
    """`indices` as int64 positions on an axis of this size; `negative` ones count from the end."""
    indices = np.asarray(indices)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    if indices.size:
        for index in (int(indices.min()), int(indices.max())):
            if not (-size if negative else 0) <= index < size:
                raise IndexError(f"index {index} is out of range for axis {axis} of size {size}")
    indices = indices.astype(np.int64, copy=False)
    return np.where(indices < 0, indices + size, indices) if negative else indices


def along(vector: Array, axis: int, ndim: int) -> Array:
    """A vector shaped so that it broadcasts along `axis` of an array of rank `ndim`."""
    shape = [1] * ndim
    shape[axis] = -1
    return np.reshape(vector, shape)


def padded(array: Array, widths: Sequence[tuple[int, int]], value: object = 0) -> Array:
    """`array` with `value` before and after each of its last axes. A negative width crops."""
    if not any(before or after for before, after in widths):
        return array
    widths = [(0, 0)] * (array.ndim - len(widths)) + list(widths)
    grown = [(max(before, 0), max(after, 0)) for before, after in widths]
    array = np.pad(array, grown, constant_values=np.asarray(value).astype(array.dtype))
    kept = zip(widths, array.shape, strict=True)
    return array[tuple(slice(max(-before, 0), n + min(after, 0)) for (before, after), n in kept)]


def require_shape(array: Array, shape: Sequence[int], name: str) -> None:
    """Check what a type rule could not prove, where NumPy would broadcast in silence."""
    if array.shape != tuple(shape):
        raise ValueError(f"`{name}` has shape {array.shape}, but {tuple(shape)} is needed")
