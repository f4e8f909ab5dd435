"""Calls from machine code into Python: for externs, to make errors and to compile on demand.

Compiled functions return a status: null, or an exception of which the caller now owns a reference.
Numbers cross in a frame of 64-bit words, as an int64, a uint64 or a float64.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.types import PrimType
from ..core import nodes as core
from .text import Module

Callback: TypeAlias = Callable[[int], object]
"""A function that machine code calls with the address of a frame."""
_ALL_MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(1))
"""A buffer for any address. Making one of the right size each time takes microseconds."""
STOPPED = 1
"""A status that is no object: the call was interrupted, and the exception is kept elsewhere."""


def define_bridge(module: Module) -> None:
    """Add `status call_python(callback, frame)` and `discard(status)`, for any thread."""
    function = module.function("call_python", "ptr", "ptr", "ptr", exported=True)
    callback, frame = function.params
    call, null = function.call, function.constant("ptr", 0)
    kind, problem, traceback = (function.variable("ptr") for _ in range(3))
    failed, done = function.label(), function.label()
    state = call("i32", "PyGILState_Ensure")
    address = call("ptr", "PyLong_FromVoidPtr", frame)
    function.require(address.compare("ne", null), failed)
    result = call("ptr", "PyObject_CallOneArg", callback, address)
    call("void", "Py_DecRef", address)
    function.require(result.compare("ne", null), failed)
    call("void", "Py_DecRef", result)
    function.jump(done, failed)
    for step in ("PyErr_Fetch", "PyErr_NormalizeException"):
        call("void", step, kind.pointer, problem.pointer, traceback.pointer)
    with function.when(traceback.get().compare("ne", null)):
        call("i32", "PyException_SetTraceback", problem.get(), traceback.get())
    call("void", "Py_DecRef", kind.get())
    call("void", "Py_DecRef", traceback.get())
    function.enter(done)
    call("void", "PyGILState_Release", state)
    function.do(f"ret {problem.get()}")

    function = module.function("discard", "void", "ptr", exported=True)
    with function.when(function.params[0].compare("ugt", STOPPED)):
        state = function.call("i32", "PyGILState_Ensure")
        function.call("void", "Py_DecRef", function.params[0])
        function.call("void", "PyGILState_Release", state)
    function.do("ret void")


def _code(ty: PrimType) -> str:
    return "d" if ty.is_float else "Q" if ty.kind == "uint" else "q"


def _unpacker(args: Sequence[core.Expr | core.Slice]) -> Callable[[int], list[Any]]:
    """Gives the numbers and the arrays that a frame holds for `args`."""
    types: list[PrimType | None] = []
    for arg in args:
        types += (None, arg.count.ty) if isinstance(arg, core.Slice) else (arg.ty,)
    layout = struct.Struct("".join("Q" if ty is None else _code(ty) for ty in types))

    def unpack(frame: int) -> list[Any]:
        words = iter(layout.unpack(ctypes.string_at(frame, layout.size)))
        return [
            _array(word, next(words), arg.memory.ty)
            if isinstance(arg, core.Slice)
            else bool(word)
            if arg.ty.kind == "bool"
            else word
            for arg, word in zip(args, words, strict=False)
        ]

    return unpack


def raiser(fail: Callable[..., BaseException], args: Sequence[core.Expr | core.Slice]) -> Callback:
    """Raises what `fail` makes of what is in the frame."""
    unpack = _unpacker(args)

    def raise_failure(frame: int) -> None:
        raise fail(*unpack(frame))

    return raise_failure


def caller(call: core.CallPython) -> Callback:
    """Calls the function with what is in the frame, and leaves the result in its first word."""
    unpack = _unpacker(call.args)

    def call_function(frame: int) -> None:
        result = call.function(*unpack(frame))
        if call.target is not None:
            ctypes.memmove(frame, struct.pack(_code(call.target.ty), result), 8)

    return call_function


def _array(address: int, count: int, ty: PrimType) -> np.ndarray[Any, Any]:
    dtype = numpy_dtype(ty)
    if count <= 0:
        return np.empty(0, dtype)
    return np.ndarray(count, dtype, _ALL_MEMORY, address - 1)
