"""TVM's values inside irloom's definitions, and irloom's nodes given to TVM's functions."""

import functools

import numpy as np
import pytest

from irloom.ir import IntImm, Var
from irloom.parser import call_foreign
from irloom.runtime import build, to_tvm
from irloom.script import DiagnosticError, parse
from irloom.script import ir as I
from irloom.script import relax as R
from irloom.script import tirx as T


def test_constants_go_in_from_names_attributes_items_and_calls(tvm):
    one = tvm.tirx.const(1, "int32")
    table = {"two": tvm.tirx.const(2, "int32")}
    listed = [one + 2, one + 3]

    class Holder:
        five = tvm.tirx.const(5, "int32")

    @T.prim_func
    def fill(A: T.Buffer((one * 6,), "int32")):
        A[0] = one
        A[one] = table["two"]
        for k, item in enumerate(listed):
            A[k + 2] = item
        A[4] = Holder.five
        A[5] = tvm.tirx.max(A[4], 3) + 1

    out = np.zeros(6, "int32")
    build(fill)(out)
    assert out.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_captured_variable_is_the_same_variable_after_export(tvm):
    n = tvm.tirx.Var("n", "int64")

    @T.prim_func
    def fill(A: T.Buffer((n,), "int64")):
        for i in range(n):
            A[i] = n

    assert fill.body.extent is fill.params[0].ty.shape[0]
    assert to_tvm(fill).body.extent.same_as(n)


def helpers_that_know(tvm, n):
    """Each gives 1 for a constant of TVM's, or for `n`."""
    kinds = (tvm.tirx.IntImm, tvm.ir.Var)

    class Tiler:
        def is_known(self, e):
            return isinstance(e, kinds)

        def __call__(self, e):
            return self.is_known(e)

    def imports(e):
        from tvm.ir import Expr

        return isinstance(e, Expr)

    def matches(e):
        match e:
            case tvm.ir.Var():
                return 1
        return 0

    dispatched = functools.singledispatch(lambda e: 0)
    dispatched.register(tvm.ir.Var, lambda e: 1)
    tiler = Tiler()
    return [
        *(tiler, tiler.__call__, functools.partial(Tiler.is_known, tiler), lambda e: tiler(e)),
        *(imports, matches, dispatched, lambda e: n.same_as(e), lambda e: bool(e == n)),
    ]


def test_a_helper_that_tests_for_tvms_classes_or_variables_gets_them(tvm):
    n = tvm.tirx.Var("n", "int32")
    text = "@T.prim_func\ndef f(A: T.Buffer((n,), 'int32')):\n    A[0] = 1 if h(A.shape[0]) else 0"
    kernels = [parse(text, {"n": n, "h": h}, trusted=True) for h in helpers_that_know(tvm, n)]
    assert [kernel.body.value.value for kernel in kernels] == [1] * 9


def test_a_dtype_knows_its_width_as_in_tvm():
    text = "@T.prim_func\ndef f(A: T.Buffer((2,), 'int16')):\n    A[0] = A.dtype.bits"
    assert parse(text).body.value.value == 16


def test_a_helper_mixes_values_of_both_and_can_test_their_class(tvm):
    half = tvm.tirx.const(0.5, "float32")

    def is_expression(x):
        return isinstance(x, tvm.ir.Expr)

    def scaled(x):
        factor = 2.0 if is_expression(x) else 0.0
        t = tvm.tirx.Var("t", "float32")
        return tvm.tirx.Let(t, x * half, T.sqrt(t) * factor)

    def shifted(x):
        return x * half + tvm.tirx.floor(x)

    @T.prim_func
    def apply(A: T.Buffer((2,), "float32")):
        A[0] = scaled(A[0])
        A[1] = shifted(A[1])

    out = np.array([18, 3], "float32")
    build(apply)(out)
    assert out.tolist() == [6, 4.5]


def test_an_assigned_call_of_tvm_stays_in_the_program_at_its_line(tvm):
    @T.prim_func
    def main():
        status = tvm.tirx.call_extern("int32", "flush", 1)  # noqa: F841

    assert main.body.seq[-1].value.span.text.startswith("tvm.tirx.call_extern(")


def test_relax_operators_of_tvm_get_their_types(tvm):
    weight = tvm.relax.const(np.array([1, 2], "float32"))

    def layer(x):
        return tvm.relax.op.sum(tvm.relax.op.multiply(x, weight), axis=1)

    @R.function
    def main(x: R.Tensor((3, 2), "float32")):
        return tvm.relax.op.negative(layer(x))

    assert str(main.ret_ty) == 'R.Tensor((3,), dtype="float32")'
    assert build(main)(np.ones((3, 2), "float32")).tolist() == [-3, -3, -3]


def test_a_function_of_tvm_is_a_member_of_a_module(tvm):
    source = tvm.te.placeholder((2,), name="source")
    kernel = tvm.te.create_prim_func([source, tvm.te.compute((2,), lambda i: source[i] + 1)])

    @I.ir_module
    class Library:
        bump = kernel

        @R.function
        def run(x: R.Tensor((2,), "float32")):
            return R.call_tir(Library.bump, (x,), R.Tensor((2,), "float32"))

    assert build(Library)["run"](np.ones(2, "float32")).tolist() == [2, 2]


def test_what_has_no_form_is_refused_at_its_line(tvm):
    element = tvm.te.placeholder((2,))[0] + 1.0
    with pytest.raises(DiagnosticError) as caught:
        parse("@T.prim_func\ndef f():\n    x = element\n", {"element": element})
    assert [(d.code, d.span.text) for d in caught.value.diagnostics] == [
        ("cannot-import", "element")
    ]


def test_nodes_given_to_tvm_separately_share_their_variables(tvm):
    kernel = parse("@T.prim_func\ndef f(A: T.Buffer((2,)), k: T.int32):\n    A[k] = 1.0\n")
    undefined = tvm.tirx.analysis.undefined_vars
    assert len(undefined(kernel.body, kernel.params)) == 0
    assert len(undefined(kernel.body, kernel.params[:1])) == 1
    tvm.ir.assert_structural_equal(tvm.IRModule({"f": kernel})["f"], to_tvm(kernel))


def test_a_variable_that_tvm_makes_in_a_body_is_declared_there(tvm):
    @T.prim_func
    def fill(a: T.handle):
        rows, columns = tvm.te.var("r"), tvm.te.var("c")
        A = T.match_buffer(a, (rows, columns), "int32")
        A[0, 0] = rows * columns

    out = np.zeros((2, 3), "int32")
    build(fill)(out)
    assert out[0, 0] == 6


def test_a_languages_function_takes_tvms_values_deep_in_lists_and_keywords(tvm):
    four = tvm.tirx.IntImm("int64", 4)
    given = {"shape": [four, 2], "notes": {"sizes": [[four]]}}
    body = "    B = T.alloc_buffer(shape, annotations=notes)\n"
    allocation = parse(f"@T.prim_func\ndef f():\n{body}", given).body
    for found in allocation.buffer.shape[0], allocation.annotations["sizes"][0][0]:
        assert (type(found), found.value, found.dtype) == (IntImm, 4, "int64")


def test_call_foreign_lends_its_arguments_and_adopts_its_result(tvm):
    n = Var("n", "int32")
    assert call_foreign(tvm.tirx.Add, n, IntImm(1, "int32")).script() == "n + 1"
    with pytest.raises(TypeError, match="takes one of TVM's functions"):
        call_foreign(max, n, n)
