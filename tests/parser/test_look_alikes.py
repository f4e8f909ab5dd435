"""An object that is only named like one of irloom's is treated as the user's."""

from functools import wraps

import numpy as np
import pytest

from irloom.ir import Expr, Node, node
from irloom.parser import Structured, decorate, definition, ignored
from irloom.runtime import build
from irloom.script import DiagnosticError
from irloom.script import tirx as T


def test_a_wrapper_of_a_language_function_is_watched_for_changes():
    calls = []

    @wraps(T.exp)
    def counted(x):
        calls.append(None)
        return x + len(calls)

    with pytest.raises(DiagnosticError) as caught:

        @T.prim_func
        def kernel(A: T.Buffer((4,))):
            for i in range(4):
                A[i] = counted(A[i])

    assert [each.code for each in caught.value.diagnostics] == ["run-time-change"]


def test_a_wrapper_of_a_language_function_keeps_pythons_order():
    @wraps(T.buffer_store)
    def swap(A):
        first, second = A[0], A[1]
        T.buffer_store(A, second, [0])
        T.buffer_store(A, first, [1])

    @T.prim_func
    def kernel(A: T.Buffer((2,), "int32")):
        swap(A)

    out = np.array([1, 2], "int32")
    build(kernel, "python")(out)
    assert out.tolist() == [2, 1]


@node("alike.AddImm")
class AddImm(Expr):
    value: Expr
    ty: object


@node("alike.Program")
class Program(Node):
    params: tuple = definition()
    body: tuple
    name: str = ignored()


class Programs(Structured):
    function = Program


def test_a_node_that_is_named_like_a_constant_is_not_formatted_as_one():
    with pytest.raises(DiagnosticError) as caught:

        @decorate(Programs)
        def program(n: T.int32):
            len(f"{AddImm(n, n.ty)}")

    assert [each.code for each in caught.value.diagnostics] == ["run-time-value"]
