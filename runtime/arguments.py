"""Checks the arguments of a call to a kernel, and turns them into those of its core function."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..ir.display.diagnostics import plural
from ..ir.expr import describe
from ..ir.numbers.convert import integer_range
from ..ir.numbers.numpy_dtypes import numpy_dtype
from ..ir.site import Place
from ..ir.types import PrimType
from .core.nodes import (
    LARGEST_EXTENT,
    ArrayParam,
    Const,
    Entry,
    Local,
    Memory,
    ScalarParam,
    Strided,
)
from .core.scalars import round_to
from .dlpack import from_dlpack
from .errors import located

Array: TypeAlias = np.ndarray[Any, Any]
_Values: TypeAlias = dict[Local | Memory, Any]


def as_array(value: Any, name: str, at: Place) -> Array:
    """An array over the storage of a NumPy array or scalar, a DLPack tensor or a buffer."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, np.generic):
        array = np.asarray(value)
        array.flags.writeable = False  # It is a copy, so a write would be lost.
        return array
    try:
        if hasattr(value, "__dlpack__"):
            return from_dlpack(value)
        return np.asarray(memoryview(value))
    except (BufferError, RuntimeError, ValueError) as cause:
        raise located(TypeError, f"`{name}` cannot be used as an array: {cause}", at) from None
    except TypeError:
        message = f"`{name}` must be a NumPy array or a DLPack tensor, not {describe(value)}"
        raise located(TypeError, message, at) from None


def as_scalar(value: object, ty: PrimType, name: str, at: Place) -> Any:
    """`value` as the Python number that a parameter of type `ty` holds."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if ty.is_float and isinstance(value, numbers.Real):
        try:
            return round_to(float(value), ty)
        except OverflowError:
            raise located(OverflowError, f"`{name}` is too large for {ty}", at) from None
    if not isinstance(value, numbers.Integral):
        raise located(TypeError, f"`{name}` must be {_a(ty)}, not {describe(value)}", at)
    number = operator.index(value)
    low, high = integer_range(ty)
    if not low <= number <= high:
        shown = f" is {number}, which" if number.bit_length() < 200 else ""
        raise located(OverflowError, f"`{name}`{shown} does not fit in {ty}", at)
    return bool(number) if ty.kind == "bool" else int(number)


def _a(ty: PrimType) -> str:
    return f"{'an' if ty.kind == 'int' else 'a'} {ty}"


def arrange(
    function: str, names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any], at: Place
) -> Sequence[Any]:
    """Positional and keyword arguments, in the order of the parameters `names`."""
    rest = names[len(args) :]
    for key in kwargs:
        if key not in rest:
            problem = "two values for" if key in names else "an unexpected argument"
            raise located(TypeError, f"`{function}` got {problem} `{key}`", at)
    if len(args) > len(names) or any(name not in kwargs for name in rest):
        wanted = plural(len(names), "argument") + (f" ({', '.join(names)})" if names else "")
        message = f"`{function}` takes {wanted}, but got {len(args) + len(kwargs)}"
        raise located(TypeError, message, at)
    return [*args, *(kwargs[name] for name in rest)]


def binder(entry: Entry) -> Callable[..., list[Any]]:
    """A function from the user's arguments to those of `entry.function`, or to a located error.

    A memory's value is a flat array over the user's storage, and a local's is a Python number.
    """
    params, function = entry.params, entry.function
    names = [param.name for param in params]
    rivals = entry.rivals() if function.noalias else []

    def bind(*args: object, **kwargs: object) -> list[Any]:
        given: Sequence[Any] = args
        if kwargs or len(args) != len(params):
            given = arrange(entry.name, names, args, kwargs, function.at)
        values: _Values = {}
        arrays: dict[ArrayParam, Array] = {}
        for param, value in zip(params, given, strict=True):
            if isinstance(param, ScalarParam):
                values[param.local] = as_scalar(value, param.local.ty, param.name, param.at)
            else:
                arrays[param] = as_array(value, param.name, param.at)
                _bind_array(entry, param, arrays[param], values)
        for written, other in rivals:
            if np.shares_memory(arrays[written], arrays[other]):
                message = f"`{written.name}` is written and overlaps `{other.name}`, but the kernel"
                raise located(ValueError, f'{message} is marked "tirx.noalias"', written.at)
        return [values[param] for param in function.params]

    return bind


def _bind_array(entry: Entry, param: ArrayParam, array: Array, values: _Values) -> None:
    name, dtype = param.name, numpy_dtype(param.memory.ty) if param.dtype is None else param.dtype
    if array.dtype != dtype and (not param.untyped or array.dtype.hasobject):
        wanted = "numbers" if param.untyped else dtype
        raise located(TypeError, f"`{name}` must hold {wanted}, not {array.dtype}", param.at)
    if param.shape is not None:
        _bind_shape(entry, param, param.shape, array.shape, values)
    if param.written and not array.flags.writeable:
        raise located(ValueError, f"`{name}` is read-only, but the kernel writes to it", param.at)
    if param.strided is not None:
        values[param.memory] = _bind_strides(param, param.strided, array, values)
        return
    if not array.flags.c_contiguous:
        message = (
            f"`{name}` must be C-contiguous, but has strides {array.strides} for shape"
            f" {array.shape}; pass `numpy.ascontiguousarray` of it, or declare `strides`"
        )
        raise located(ValueError, message, param.at)
    flat = array if array.ndim == 1 else array.reshape(-1)
    values[param.memory] = flat.view(dtype) if param.untyped else flat
    if param.size is not None:
        values[param.size] = array.nbytes


def _bind_shape(
    entry: Entry,
    param: ArrayParam,
    declared: tuple[Const | Local, ...],
    shape: tuple[int, ...],
    values: _Values,
) -> None:
    if len(shape) != len(declared):
        message = f"`{param.name}` must have rank {len(declared)}, but has shape {shape}"
        raise located(ValueError, message, param.at)
    for axis, (extent, actual) in enumerate(zip(declared, shape, strict=True)):
        wanted = extent.value if isinstance(extent, Const) else values.setdefault(extent, actual)
        if actual != wanted:
            if isinstance(extent, Local):
                arrays = (other for other in entry.params if isinstance(other, ArrayParam))
                source = next(other for other in arrays if extent in (other.shape or ()))
                wanted = f"`{extent.name}`, which `{source.name}` sets to {wanted}"
            message = f"`{param.name}` has shape {shape}, but axis {axis} must have extent {wanted}"
            raise located(ValueError, message, param.at)
        if actual > LARGEST_EXTENT:
            raise located(ValueError, f"`{param.name}` has an extent above 2**48", param.at)


def _bind_strides(param: ArrayParam, layout: Strided, array: Array, values: _Values) -> Array:
    itemsize, origin, size = array.itemsize, 0, 1
    for local, extent, step in zip(layout.strides, array.shape, array.strides, strict=True):
        values[local] = stride = step // itemsize if abs(step) <= LARGEST_EXTENT else 0
        if extent > 1 and stride * itemsize != step:
            message = f"`{param.name}` has strides {array.strides}, which are not whole elements"
            raise located(ValueError, message, param.at)
        size += abs(stride) * (extent - 1)
        origin += max(-stride, 0) * (extent - 1)
    if array.size == 0:
        origin = size = 0
    values[layout.origin], values[layout.size] = origin, size
    if array.flags.c_contiguous:
        return array.reshape(-1)
    ascending = array[tuple(slice(None, None, -1 if step < 0 else 1) for step in array.strides)]
    raw = np.lib.stride_tricks.as_strided(ascending.view(f"V{itemsize}"), (size,), (itemsize,))
    return raw.view(array.dtype)
