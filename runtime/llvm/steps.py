"""The native half of a call from Python: one `METH_FASTCALL` function that follows a table.

A table is a run of steps, each a word that says what to do followed by its operands. Checks and
conversions fill a frame, and `RUN` hands it to a kernel. When a check fails, the table resumes at
the next variant. So no entry code is compiled for a kernel, and no buffer is acquired: arrays are
read through NumPy's own structs, whose layout `array_layout` checks.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..core import array_layout as fields
from ..core.nodes import LARGEST_EXTENT
from .callbacks import define_bridge
from .interrupts import define_poll
from .machine_code import LOCK, Effort, Library
from .text import Module, Value

START, END, SIZE, ORIGIN, EXTENTS = range(5)
"""An array's words in the frame. Its strides follow its extents."""
AS_INT, AS_UINT, AS_FLOAT, AS_BOOL, AS_OBJECT = range(5)
"""What a result becomes."""
GIL_BYTES = 1 << 15
"""Arrays of this many bytes in all are worth letting other threads run."""
SUPPORT = ("call_python", "discard", "poll_watch", "share_watch", "stop_call")
"""The functions that kernels and the thread pool may call."""

_METH_FASTCALL_WITH_KEYWORDS = 0x80 | 0x2


def _field(address: Value, offset: int, element: str = "i64") -> Value:
    return address.at(offset, "i8").load(element)


def _pointer(word: Value) -> Value:
    return word.convert("inttoptr", "ptr")


class _Interpreter:
    """Writes `dispatch`. Each public method writes the step of its name, given its operands."""

    def __init__(self, module: Module) -> None:
        f = self.f = module.function("dispatch", "ptr", "ptr", "ptr", "i64", "ptr", exported=True)
        holder, self.args, self.count, self.keywords = f.params
        self.null, zero = f.constant("ptr", 0), f.constant("i64", 0)
        self.step, self.resume, self.result = (f.variable("ptr") for _ in range(3))
        self.bytes = f.variable("i64")
        self.follow, self.miss, self.clear, self.done = (f.label() for _ in range(4))
        # This reference keeps the table, and all that it points to, alive until the call ends.
        plan = f.call("ptr", "PySequence_GetItem", holder, zero)
        f.require(plan.compare("ne", self.null), self.done)
        table = f.call("ptr", "PyBytes_AsString", f.call("ptr", "PyTuple_GetItem", plan, zero))
        self.frame = f.let("ptr", f"alloca i64, {table.load()}")
        self.step.set(table.at(1))
        f.enter(self.follow)
        step, labels = self.step.get(), [f.label() for _ in STEPS]
        cases = " ".join(f"i64 {code}, label %{label}" for code, label in enumerate(labels))
        f.do(f"switch {step.load()}, label %{self.done} [{cases}]")
        for name, label in zip(STEPS, labels, strict=True):
            f.start(label)
            write = getattr(self, name)
            length = write.__code__.co_argcount
            self.step.set(step.at(length))
            write(*(step.at(i).load() for i in range(1, length)))
            f.do(f"br label %{self.follow}")
        f.start(self.clear)
        f.call("void", "PyErr_Clear")
        f.enter(self.miss)
        self.step.set(self.resume.get())
        f.jump(self.follow, self.done)
        f.call("void", "Py_DecRef", plan)
        f.do(f"ret {self.result.get()}")

    def _check(self, condition: Value) -> None:
        self.f.require(condition, self.miss)

    def _arg(self, position: Value) -> Value:
        return self.args.at(position).load("ptr")

    def _no_error(self, suspect: Value) -> None:
        with self.f.when(suspect):
            self.f.require(self.f.call("ptr", "PyErr_Occurred").compare("eq", 0), self.clear)

    def variant(self, count: Value, length: Value) -> None:
        """The next `length` words apply to calls with `count` arguments and no keywords.

        With a negative `count`, they apply to any call.
        """
        self.resume.set(self.step.get().at(length))
        self.bytes.set(0)
        matches = self.count.compare("eq", count) & self.keywords.compare("eq", 0)
        self._check(matches | count.compare("slt", 0))

    def called(self, count: Value, named: Value) -> None:
        """The call has `count` positional arguments, and after them `named` with keywords."""
        f, found = self.f, self.f.variable("i64")
        found.set(0)
        with f.when(self.keywords.compare("ne", 0)):
            found.set(f.call("i64", "PyTuple_Size", self.keywords))
        self._check(self.count.compare("eq", count) & found.get().compare("eq", named))

    def keyword(self, place: Value, name: Value) -> None:
        found = self.f.call("ptr", "PyTuple_GetItem", self.keywords, place)
        self._check(found.compare("eq", _pointer(name)))

    def array(
        self, position: Value, scalar: Value, rank: Value, flags: Value, item: Value, slot: Value
    ) -> None:
        """An ndarray whose elements are of the class `scalar`. A negative `rank` allows any."""
        array, words = self._arg(position), self.frame.at(slot)
        self._check(_field(array, fields.TYPE).compare("eq", id(np.ndarray)))
        dtype = _field(array, fields.DTYPE, "ptr")
        found = _field(array, fields.RANK, "i32").convert("zext", "i64")
        ranked = rank.compare("sge", 0)
        self._check(_field(dtype, fields.SCALAR_TYPE).compare("eq", scalar))
        self._check(_field(dtype, fields.BYTE_ORDER, "i8").compare("ne", fields.SWAPPED))
        self._check(found.replaced(ranked, rank).compare("eq", found))
        set_flags = _field(array, fields.FLAGS, "i32").convert("zext", "i64")
        self._check((set_flags & flags).compare("eq", flags))
        shape, size = _field(array, fields.SHAPE, "ptr"), words.at(SIZE)
        size.store(item)
        axes = self.f.open_loop(rank.like(0), found)
        extent = shape.at(axes.index).load()
        self._check(extent.compare("ule", LARGEST_EXTENT))
        size.store(size.load() * extent)
        with self.f.when(ranked):
            words.at(axes.index + EXTENTS).store(extent)
        axes.close()
        start, total = _field(array, fields.DATA), size.load()
        words.at(START).store(start)
        words.at(END).store(start + total)
        self.bytes.set(self.bytes.get() + total)

    def strides(self, position: Value, rank: Value, item: Value, slot: Value) -> None:
        """Turn the words of an array into those of a `core.Strided` one."""
        steps, words = _field(self._arg(position), fields.STRIDES, "ptr"), self.frame.at(slot)
        size, origin = words.at(SIZE), words.at(ORIGIN)
        empty = size.load().compare("eq", 0)
        size.store(rank.like(1))
        origin.store(rank.like(0))
        axes = self.f.open_loop(rank.like(0), rank)
        step, last = steps.at(axes.index).load(), words.at(axes.index + EXTENTS).load() - 1
        small = (step + LARGEST_EXTENT).compare("ule", 2 * LARGEST_EXTENT)
        self._check(small & (step & item - 1).compare("eq", 0))
        stride = step.binary("sdiv", item)
        words.at(axes.index + rank + EXTENTS).store(stride)
        reach = (stride * last).replaced(empty, 0)
        behind = (rank.like(0) - reach).replaced(reach.compare("sge", 0), 0)
        origin.store(origin.load() + behind)
        size.store(size.load() + reach + behind + behind)
        axes.close()
        size.store(size.load().replaced(empty, 0))
        start = words.at(START).load() - origin.load() * item
        words.at(START).store(start)
        words.at(END).store(start + size.load() * item)

    def data(self, position: Value, slot: Value) -> None:
        """The address of an ndarray that Python has checked."""
        self.frame.at(slot).store(_field(self._arg(position), fields.DATA))

    def constant(self, slot: Value, value: Value) -> None:
        self._check(self.frame.at(slot).load().compare("eq", value))

    def equal(self, slot: Value, other: Value) -> None:
        self.constant(slot, self.frame.at(other).load())

    def disjoint(self, slot: Value, other: Value) -> None:
        first, second = self.frame.at(slot), self.frame.at(other)
        before = first.at(END).load().compare("ule", second.load())
        self._check(before | second.at(END).load().compare("ule", first.load()))

    def typed(self, position: Value, first: Value, second: Value, third: Value) -> None:
        """The argument's class is exactly one of three."""
        found = _field(self._arg(position), fields.TYPE)
        either = found.compare("eq", first) | found.compare("eq", second)
        self._check(either | found.compare("eq", third))

    def integer(self, position: Value, low: Value, high: Value, slot: Value) -> None:
        number = self.f.call("i64", "PyLong_AsLongLong", self._arg(position))
        self._no_error(number.compare("eq", -1))
        self._check(number.compare("sge", low) & number.compare("sle", high))
        self.frame.at(slot).store(number)

    def low_bits(self, position: Value, slot: Value) -> None:
        """An int that Python has checked."""
        number = self.f.call("i64", "PyLong_AsUnsignedLongLongMask", self._arg(position))
        self.frame.at(slot).store(number)

    def real(self, position: Value, slot: Value) -> None:
        number = self.f.call("double", "PyFloat_AsDouble", self._arg(position))
        self._no_error(number.compare("oeq", -1))
        self.frame.at(slot).store(number)

    def truth(self, position: Value, slot: Value) -> None:
        truth = self.f.call("i32", "PyObject_IsTrue", self._arg(position))
        self.f.require(truth.compare("sge", 0), self.clear)
        self.frame.at(slot).store(truth.convert("zext", "i64"))

    def same(self, position: Value, expected: Value) -> None:
        self._check(self._arg(position).compare("eq", _pointer(expected)))

    def item(self, mapping: Value, key: Value, expected: Value) -> None:
        """A dict maps `key` to that very object, or lacks it if `expected` is null."""
        found = self.f.call("ptr", "PyDict_GetItem", _pointer(mapping), _pointer(key))
        self._check(found.compare("eq", _pointer(expected)))

    def attribute(self, owner: Value, name: Value, expected: Value) -> None:
        found = self.f.call("ptr", "PyObject_GetAttr", _pointer(owner), _pointer(name))
        self.f.require(found.compare("ne", 0), self.clear)
        self.f.call("void", "Py_DecRef", found)
        self._check(found.compare("eq", _pointer(expected)))

    def predicate(self, test: Value) -> None:
        """A Python function of the arguments returns True. What it raises ends the call."""
        answer = self._call(test)
        self.f.require(answer.compare("ne", 0), self.done)
        self.f.call("void", "Py_DecRef", answer)
        self._check(answer.compare("eq", id(True)))

    def tally(self, counter: Value) -> None:
        _pointer(counter).store(_pointer(counter).load() + 1)

    def run(self, code: Value, gil_bytes: Value, caught: Value, recover: Value) -> None:
        """Call a kernel, without the GIL if the arrays have at least `gil_bytes` bytes.

        If it fails with an error of the class `caught`, give `recover(error, *arguments)`.
        """
        f, thread = self.f, self.f.variable("ptr")
        with f.when(self.bytes.get().compare("uge", gil_bytes)):
            thread.set(f.call("ptr", "PyEval_SaveThread"))
        status = f.call("ptr", _pointer(code), self.frame)
        with f.when(thread.get().compare("ne", 0)):
            f.call("void", "PyEval_RestoreThread", thread.get())
        with f.when(status.compare("ne", 0)):
            with f.when(_field(status, fields.TYPE).compare("eq", caught)):
                self.result.set(status)
                self.finish(recover)
                f.jump(self.done)
            f.call("void", "PyErr_SetObject", _field(status, fields.TYPE, "ptr"), status)
            f.call("void", "Py_DecRef", status)
            f.jump(self.done)

    def share(self, value: Value) -> None:
        """The result is this object."""
        self.f.call("void", "Py_IncRef", _pointer(value))
        self.result.set(_pointer(value))

    def pack(self, length: Value) -> None:
        """The result is a tuple, which `box` fills."""
        self._keep(self.f.call("ptr", "PyTuple_New", length))

    def box(self, kind: Value, slot: Value, place: Value) -> None:
        """A word becomes the result, or the item at `place` in it if that is not negative."""
        f, boxed = self.f, self.f.variable("ptr")
        for code, maker, element in (
            (AS_INT, "PyLong_FromLongLong", "i64"),
            (AS_UINT, "PyLong_FromUnsignedLongLong", "i64"),
            (AS_FLOAT, "PyFloat_FromDouble", "double"),
            (AS_BOOL, "PyBool_FromLong", "i64"),
        ):
            with f.when(kind.compare("eq", code)):
                boxed.set(f.call("ptr", maker, self.frame.at(slot).load(element)))
        with f.when(kind.compare("eq", AS_OBJECT)):
            boxed.set(self.frame.at(slot).load("ptr"))
            with f.when(boxed.get().compare("eq", 0)):
                boxed.set(f.constant("ptr", id(None)))
                f.call("void", "Py_IncRef", boxed.get())
        with f.when(place.compare("slt", 0) | boxed.get().compare("eq", 0)):
            self._keep(boxed.get())
            f.jump(self.follow)
        f.call("i32", "PyTuple_SetItem", self.result.get(), place, boxed.get())

    def finish(self, function: Value) -> None:
        """The result becomes `function(result, *arguments)`."""
        f = self.f
        count = self.count + 1
        args = f.let("ptr", f"alloca ptr, {count}")
        args.store(self.result.get())
        copy = f.open_loop(count.like(0), self.count)
        args.at(copy.index + 1).store(self._arg(copy.index))
        copy.close()
        self._keep(f.call("ptr", "PyObject_Vectorcall", _pointer(function), args, count, self.null))

    def leave(self) -> None:
        self.f.jump(self.done)

    def fallback(self, function: Value) -> None:
        """Hand the call to Python as it came."""
        self.result.set(self._call(function))
        self.leave()

    def _call(self, function: Value) -> Value:
        operands = _pointer(function), self.args, self.count, self.keywords
        return self.f.call("ptr", "PyObject_Vectorcall", *operands)

    def _keep(self, result: Value) -> None:
        """Replace the result with a new reference, or end the call if making it failed."""
        self.f.call("void", "Py_DecRef", self.result.get())
        self.result.set(result)
        self.f.require(result.compare("ne", 0), self.done)


STEPS = {
    name: code for code, name in enumerate(n for n in vars(_Interpreter) if not n.startswith("_"))
}
"""The word that stands for each step."""


def support_address(name: str) -> int:
    """The address of one of `SUPPORT`, or of the `method` that describes `dispatch`."""
    with LOCK:
        return _library()[name]


def new_builtin(holder: list[tuple[bytes, object]]) -> Callable[..., Any]:
    """A built-in that follows the table `holder[0][0]`, whose first word sizes the frame."""
    function: Callable[..., Any] = _new_function(support_address("method"), holder, None)
    return function


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


@cache
def _library() -> Library:
    module = Module()
    define_bridge(module)
    define_poll(module)
    _Interpreter(module)
    module.declare("name", '@name = internal constant [7 x i8] c"kernel\\00"')
    members = f"ptr @name, ptr @dispatch, i32 {_METH_FASTCALL_WITH_KEYWORDS}, ptr null"
    module.declare("method", f"@method = global {{ ptr, ptr, i32, ptr }} {{ {members} }}")
    library = Library(str(module), [*SUPPORT, "method"], effort=Effort.NONE)
    library.keep_forever()
    return library
