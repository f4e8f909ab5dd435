"""A definition reads outer names as Python would, and its own names win."""

import functools
import pickle
import threading

import numpy as np
import pytest

from irloom import dims, parse
from irloom.ir import Var, assert_structural_equal
from irloom.runtime import build
from irloom.script import DiagnosticError
from irloom.script import ir as I
from irloom.script import relax as R
from irloom.script import tirx as T

Pair = T.Buffer((2,), "int32")
Vector = R.Tensor((2,), "float32")
width = 7
GAIN = 2
out = threading.Lock()  # It has a parameter's name, and cannot be pickled.


def after(kernel):
    array = np.array([3, 4], "int32")
    build(kernel, backend="python")(array)
    return array.tolist()


def only(caught):
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


def test_a_parameter_wins_over_an_outer_name_wherever_it_stands():
    A = np.zeros(9)

    @T.prim_func
    def kernel(A: T.Buffer((width,), "int32"), B: T.Buffer(A.shape, "int32"), width: T.int32):
        B[0] = A[0]

    first, second, extent = kernel.params
    assert first.ty.shape[0] is second.ty.shape[0] is extent
    assert A.shape == (9,)


def test_a_constant_wins_over_a_global_and_over_a_builtin():
    @T.jit
    def kernel(A: T.Buffer((width, len), "int32"), *, width: T.constexpr, len: T.constexpr):
        A[0, 0] = 1

    assert [each.value for each in kernel.specialize(width=2, len=3).params[0].ty.shape] == [2, 3]


def test_a_quoted_dimension_is_a_symbol_whatever_number_has_its_name_outside():
    text = """
        @R.function
        def flat(x: R.Tensor(("width", "width * 2"), "float32")):
            return R.reshape(x, (width * width * 2,))
    """

    @R.function
    def flat(x: R.Tensor(("width", "width * 2"), "float32")):
        return R.reshape(x, (width * width * 2,))

    assert isinstance(flat.params[0].ty.shape[0], Var)
    assert_structural_equal(flat, parse(text))
    assert_structural_equal(flat, parse(text, {"width": np.int64(3)}))


def test_a_quoted_dimension_still_sees_constants_and_sized_dimensions():
    rows = dims(sizes=[5])

    @T.jit
    def kernel(A: T.Buffer(("rows", "width + 1"), "int32"), *, width: T.constexpr):
        A[0, 0] = 1

    shape = kernel.specialize(width=2).params[0].ty.shape
    assert [each.value for each in shape] == [int(rows), 3]


def test_a_wrapper_with_a_signature_is_applied_under_the_wrapped_name():
    def negated(function):
        @functools.wraps(function)
        def wrapper(x: Vector):
            return R.negative(function(x))

        return wrapper

    @I.ir_module
    class Module:
        @R.function
        @negated
        def main(x: Vector):
            return x + x

    assert Module["main"].attrs["global_symbol"] == "main"
    assert build(Module)["main"](np.ones(2, "float32")).tolist() == [-2, -2]


def test_a_wrapper_without_a_signature_is_refused_at_its_line():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            return function(*args)

        return wrapper

    with pytest.raises(DiagnosticError, match="`wrapper` wraps `kernel`") as caught:

        @T.prim_func
        @logged
        def kernel(A: Pair):
            A[0] = 1

    assert "def wrapper" in only(caught).span.text


def test_an_inline_wrapper_is_applied_and_wraps_lends_no_body():
    def other(x):
        return x * 100

    @T.inline
    @functools.wraps(other)
    def step(x):
        return other(x) + 1

    @T.prim_func
    def kernel(A: Pair):
        A[0] = step(A[1])

    assert after(kernel) == [401, 4]


@I.ir_module
class Library:
    @R.function
    def step(x: Vector) -> Vector:
        return x + x

    @R.function
    def entry(x: Vector) -> Vector:
        return Library.step(x)


def test_a_borrowed_member_may_not_call_a_namesake():
    with pytest.raises(DiagnosticError, match="`step` of its own module") as caught:

        @I.ir_module
        class Module:
            entry = Library["entry"]

            @R.function
            def step(x: Vector) -> Vector:
                return x * x

    assert only(caught).span.text == 'entry = Library["entry"]'


def test_a_borrowed_function_in_a_body_may_not_call_a_namesake():
    with pytest.raises(DiagnosticError, match="`step` of its own module"):

        @I.ir_module
        class Module:
            @R.function
            def step(x: Vector) -> Vector:
                borrowed = Library["entry"]
                return borrowed(x)


def test_a_function_may_be_borrowed_with_its_callees():
    @I.ir_module
    class Module:
        step = Library["step"]

        @R.function
        def main(x: Vector):
            @R.function
            def local(y: Vector) -> Vector:
                return Module.step(y)

            return Library["entry"](local(x))

    assert build(Module)["main"](np.ones(2, "float32")).tolist() == [4, 4]


def test_specializing_and_inlining_see_globals_cells_and_objects_as_they_are(monkeypatch):
    offset, table = 0, [1]

    @T.inline
    def scaled(x):
        return x * GAIN + offset

    @T.jit
    def kernel(A: Pair, *, n: T.constexpr):
        A[0] = scaled(A[0]) + table[0] + n

    @T.jit
    def simple(A: Pair):
        A[0] = GAIN

    first = kernel.specialize(n=0)
    assert (after(first)[0], after(simple.specialize())[0]) == (7, 2)
    assert kernel.specialize(n=0) is first
    monkeypatch.setitem(globals(), "GAIN", 10)
    offset, table[0] = 100, 2
    assert (after(kernel.specialize(n=0))[0], after(simple.specialize())[0]) == (132, 10)


def test_private_attributes_are_those_of_the_class_that_holds_the_text():
    class _Base:
        __step = 2

        @T.inline
        def bump(self, A):
            A[1] = A[1] + self.__step

    class Derived(_Base):
        __step = 50

        def kernel(self):
            @T.prim_func
            def kernel(A: Pair):
                A[0] = self.__step
                self.bump(A)

            return kernel

    assert after(Derived().kernel()) == [50, 6]


def test_plain_pickle_takes_only_what_a_definition_reads():
    @T.inline
    def repeat(out, times):
        if times:
            out[0] = out[0] * GAIN
            repeat(out, times - 1)

    @T.jit
    def kernel(out: T.Buffer((2,), "int32"), *, times: T.constexpr = 1):
        repeat(out, times)

    @R.macro
    def twice(out):
        return R.add(out, out)

    kernel.specialize()
    data = pickle.dumps((kernel, twice))
    assert b"threading" not in data
    copy, macro = pickle.loads(data)
    assert after(copy.specialize(times=3)) == [24, 4]
    assert copy.specialize().span.line == kernel.specialize().span.line

    @R.function
    def main(x: Vector):
        return macro(x)

    assert build(main)(np.ones(2, "float32")).tolist() == [2, 2]
