"""The addresses of NumPy's own C routines, which machine code calls to get NumPy's very bits."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np

ERROR_BITS = {"divide": 1, "over": 2, "under": 4, "invalid": 8}
"""What `error_flags` gives for each category of `np.errstate`."""
_GET_ERRORS = 28
"""The place of `PyUFunc_getfperr` in the table of NumPy's C API for ufuncs."""


class _Ufunc(ctypes.Structure):
    """The start of `PyUFuncObject`, which is part of NumPy's ABI."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


@cache
def inner_loop(ufunc: np.ufunc, dtypes: tuple[np.dtype[Any], ...]) -> tuple[int, int] | None:
    """The address of `loop(pointers, sizes, steps, data)` for these operands, and its `data`."""
    for position, signature in enumerate(ufunc.types):
        if tuple(map(np.dtype, signature.replace("->", ""))) == dtypes:
            fields = _Ufunc.from_address(id(ufunc))
            if address := fields.functions[position]:
                return address, (fields.data and fields.data[position]) or 0
    return None


@cache
def error_flags() -> int:
    """The address of `int flags(void)`, which reads and clears the processor's float errors."""
    open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    table = open_capsule(np._core._multiarray_umath._UFUNC_API, None)  # type: ignore[attr-defined]
    return int(ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[_GET_ERRORS])
