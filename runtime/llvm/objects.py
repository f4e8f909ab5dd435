"""NumPy arrays that machine code makes for its caller. The GIL may or may not be held."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..core.array_layout import DATA
from ..core.nodes import Owner
from .text import Value


def new_array(
    frame: Value, owner: Owner, shape: Sequence[Value], keep: Callable[[Any], int]
) -> Value:
    """A new reference, or null with no error set. `frame` has room for two words."""
    f = frame.function
    array, null = f.variable("ptr"), f.constant("ptr", 0)
    state = f.call("i32", "PyGILState_Ensure")
    extents = f.call("ptr", "PyTuple_New", f.constant("i64", len(shape)))
    with f.when(extents.compare("ne", 0)):
        for axis, extent in enumerate(shape):
            number = f.call("ptr", "PyLong_FromLongLong", extent)
            f.call("i32", "PyTuple_SetItem", extents, extent.like(axis), number)
        frame.store(extents)
        frame.at(1).store(f.constant("ptr", keep(owner.dtype)))
        with f.when(f.call("ptr", "PyErr_Occurred").compare("eq", 0)):
            make = f.constant("ptr", keep(owner.make))
            array.set(f.call("ptr", "PyObject_Vectorcall", make, frame, f.constant("i64", 2), null))
        f.call("void", "Py_DecRef", extents)
    f.call("void", "PyErr_Clear")
    f.call("void", "PyGILState_Release", state)
    return array.get()


def data_of(array: Value) -> Value:
    return array.at(DATA, "i8").load("ptr")


def release(references: Sequence[Value]) -> None:
    """Give up references, any of which may be null."""
    f = references[0].function
    state = f.call("i32", "PyGILState_Ensure")
    for reference in references:
        f.call("void", "Py_DecRef", reference)
    f.call("void", "PyGILState_Release", state)
