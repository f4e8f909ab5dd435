"""What irloom lacks goes to TVM's parser: counted, never if wrong, with no effect twice."""

# ruff: noqa: E741

import importlib

import pytest


def lacking_kernel(T, value=lambda: 1):
    @T.inline
    def put(A, i):
        A[i] = 2

    @T.prim_func
    def kernel(A: T.Buffer((2,), "int32")):
        A[0] = value()
        with T.block_name_suffix_context("_x"):
            put(A, 1)

    return kernel


def test_a_definition_that_is_handed_over_is_listed_with_its_place(tvm, switch, T, tvm_parses):
    kernel = lacking_kernel(T)
    tvm.ir.assert_structural_equal(kernel, lacking_kernel(tvm.script.tirx))
    [fallback] = switch.fallbacks()
    assert (fallback.name, fallback.span.text) == ("kernel", "T.block_name_suffix_context")


def test_a_helper_runs_once(T):
    calls = []
    lacking_kernel(T, lambda: calls.append(1) or 1)
    assert calls == [1]


def test_it_can_be_made_an_error(switch, T):
    with switch.allow_fallback(False), pytest.raises(switch.DiagnosticError, match="turned off"):
        lacking_kernel(T)
    assert switch.fallbacks() == []
    lacking_kernel(T)
    assert len(switch.fallbacks()) == 1


def test_a_module_and_a_text_are_handed_over_whole(switch, I, T):
    size = 2

    @I.ir_module
    class Module:
        I.module_attrs({"fast": True})

        @T.prim_func
        def kernel(A: T.Buffer((size,), "int32")):
            with T.block_name_suffix_context("_x"):
                A[0] = 1

    text = '@T.prim_func\ndef f():\n    with T.block_name_suffix_context("_x"):\n        pass\n'
    switch.from_source(text)
    assert (Module.attrs["fast"], Module["kernel"].params[0].ty.shape[0].value) == (True, 2)
    assert [each.name for each in switch.fallbacks()] == ["Module", "<str>"]


@pytest.mark.parametrize("inside", [False, True])
def test_a_wrong_program_is_never_handed_over(switch, T, tvm_parses, inside):
    with pytest.raises(switch.DiagnosticError) as caught:

        @T.prim_func
        def kernel(A: T.Buffer((2,), "int32")):
            with T.block_name_suffix_context("_x"):
                if inside:
                    A[-1] = 1
            if not inside:
                A[-1] = 1

    assert "-1" in [each.span.text for each in caught.value.diagnostics]
    assert tvm_parses == []


def test_nothing_is_handed_over_once_the_users_code_has_run(tvm, switch, T, tvm_parses):
    calls = []

    def element():
        calls.append(1)
        return tvm.te.placeholder((2,))[0] + 1.0

    with pytest.raises(switch.DiagnosticError, match="would run this Python code again"):

        @T.prim_func
        def kernel(A: T.Buffer((2,))):
            A[0] = element()

    assert (calls, tvm_parses) == ([1], [])


def test_nor_if_it_has_run_in_the_signature(switch, T):
    calls = []
    with pytest.raises(switch.DiagnosticError, match="would run this Python code again"):

        @T.prim_func
        def kernel(A: T.Buffer(calls.append(1) or (2,))):
            with T.block_name_suffix_context("_x"):
                A[0] = 1.0

    assert calls == [1]


def test_an_iterator_is_not_used_up_before_tvm_gets_it(T):
    values = iter([5, 6])

    @T.prim_func
    def kernel(A: T.Buffer((2,), "int32")):
        A[0] = list(values)[1]
        with T.block_name_suffix_context("_x"):
            A[1] = 1

    assert kernel.body.seq[0].value.value == 6


def test_an_operator_that_only_tvm_knows_is_kept_once_a_helper_has_run(tvm, R, tvm_parses):
    def rank(x):
        return tvm.ir.Call(tvm.ir.Op.get("relax.inspect.tensor_ndim"), [x])

    @R.function
    def main(x: R.Tensor):
        return rank(x)

    value = main.body.blocks[0].bindings[0].value
    assert (value.op.name, value.ty.dtype) == ("relax.inspect.tensor_ndim", "int32")
    assert tvm_parses == []


def test_any_name_or_keyword_that_only_tvm_has_is_a_gap(switch, T, monkeypatch):
    theirs = importlib.import_module("tvm.tirx.script")
    monkeypatch.setattr(theirs, "newest", theirs.int32, raising=False)
    monkeypatch.setattr(theirs, "exp", lambda x, fast=False: x)

    @T.prim_func
    def first(A: T.Buffer((1,), "int32")):
        A[0] = T.newest(1)

    @T.prim_func
    def second(A: T.Buffer((1,))):
        A[0] = T.exp(A[0], fast=True)

    assert [each.span.text for each in switch.fallbacks()] == ["T.newest", "fast=True"]
    with pytest.raises(switch.DiagnosticError, match="does not exist"):

        @T.prim_func
        def third(A: T.Buffer((1,), "int32")):
            A[0] = T.nowhere(1)


def test_a_dtype_that_only_tvm_has_is_a_gap(switch):
    text = '@R.function\ndef f(x: R.Tensor((2,), "{}")):\n    return x\n'
    assert switch.from_source(text.format("float8")).ret_ty.dtype.dtype == "float8"
    with pytest.raises(switch.DiagnosticError, match="is not a dtype"):
        switch.from_source(text.format("flaot32"))


def test_a_tensor_as_an_attribute_is_a_gap(tvm, switch, T):
    weight = tvm.runtime.empty((2,), "float32")

    @T.prim_func
    def holder():
        T.func_attr({"params": [weight]})

    assert holder.attrs["params"][0].same_as(weight)
    assert [each.name for each in switch.fallbacks()] == ["holder"]
