"""Each definition is made twice, by TVM's languages and by irloom's, and must come out the same."""

# ruff: noqa: E741

import numpy as np
import pytest

import irloom.script


def module_with_everything(tvm, I, T, R):
    n = tvm.tirx.Var("n", "int64")
    dtype, activation, result = T.float32, R.nn.relu, R.Tensor((4,), "float32")
    weight = R.const(np.arange(4, dtype="float32"))

    @T.inline
    def put(B, i, value):
        scratch = T.alloc_buffer((1,), "float32", scope="local")
        scratch[0] = value
        B[i] = scratch[0]

    @I.ir_module
    class Module:
        @T.prim_func
        def double(A: T.Buffer((n,), "float32"), B: T.Buffer((n,), "float32"), unused: T.handle):
            for i in range(n):
                put(B, i, A[i] * dtype(2))

        @R.function
        def main(x: R.Tensor(("m", 4), "float32"), y: result) -> R.Tuple(R.Tensor, result):
            nonlocal weight
            z: result = R.add(y, weight)
            return activation(x), z

    return Module


def blocks_and_helpers(tvm, I, T, R):
    zero = T.float32(0)

    def accumulator():
        return T.sblock_alloc_buffer((4,), "float32")

    def clipped(x):
        return T.max(tvm.tirx.min(x, 6.0), zero)

    @T.prim_func(s_tir=True)
    def kernel(A: T.Buffer((4,), "float32")):
        B = accumulator()
        for i in range(4):
            with T.sblock("clip"):
                vi = T.axis.remap("S", [i])
                B[vi] = clipped(A[vi])

    return kernel


def specialized(tvm, I, T, R):
    @T.jit
    def fill(A: T.Buffer((4,), "int32"), *, value: T.constexpr):
        A[0] = T.int32(value)

    return fill.specialize(value=7)


def in_a_class(tvm, I, T, R):
    class Holder:
        @T.prim_func
        def kernel(A: T.Buffer((1,), "int32")):
            A[0] = T.int32(1)

        marked = kernel.with_attr("fast", True)

    return [Holder.kernel, Holder.marked]


def by_builder(tvm, I, T, R):
    from tvm.script.ir_builder import IRBuilder, tirx

    with IRBuilder() as builder, tirx.prim_func():
        T.func_name("main")
        A = T.arg("A", T.Buffer((4,), "int32"))
        with T.serial(4) as i:
            T.buffer_store(A, T.int32(1), [i])
    return builder.get()


@pytest.mark.parametrize(
    "define",
    [module_with_everything, blocks_and_helpers, specialized, in_a_class, by_builder],
)
def test_a_definition_is_the_one_that_tvm_makes(tvm, I, T, R, tvm_parses, monkeypatch, define):
    ours = define(tvm, I, T, R)
    assert tvm_parses == []
    for name, language in {"T": tvm.script.tirx, "R": tvm.script.relax}.items():
        monkeypatch.setitem(globals(), name, language)  # TVM misses a name that no body uses.
    theirs = define(tvm, tvm.script.ir, tvm.script.tirx, tvm.script.relax)
    tvm.ir.assert_structural_equal(ours, theirs)


def test_a_captured_variable_is_the_same_in_the_result_which_has_spans(tvm, T):
    n = tvm.tirx.Var("n", "int32")

    @T.prim_func
    def fill(A: T.Buffer((n,), "int32")):
        for i in range(n):
            A[i] = 0

    assert fill.body.extent.same_as(n)
    assert (fill.__name__, fill.body.body.span.source_name.name) == ("fill", __file__)


def test_a_class_body_takes_tvms_values_as_settings_and_members(tvm, I, T):
    @T.prim_func(private=True)
    def ready(A: T.Buffer((T.int64(2),), "int8")):
        A[0] = T.int8(1)

    @I.ir_module
    class Module:
        I.module_attrs({"size": T.int64(4)})
        I.module_global_infos({"vdevice": [I.vdevice("llvm")]})
        borrowed = ready

    tvm.ir.assert_structural_equal(Module["borrowed"], ready)
    assert Module.attrs["size"].value == 4
    assert Module.global_infos["vdevice"][0].target.kind.name == "llvm"


def test_outside_a_definition_the_languages_give_tvms_values(tvm, T, R):
    assert isinstance(T.int64(3), tvm.tirx.IntImm)
    assert isinstance(T.Buffer((2,)), tvm.ir.Var)
    assert tvm.relax.Var("x", R.Tensor((2,), "int8")).ty.ndim == 1


def test_text_may_use_tvm_and_outer_names(tvm, switch, tvm_parses):
    text = "@T.prim_func\ndef f(A: T.Buffer((1,))):\n    A[0] = tvm.tirx.exp(start)\n"
    kernel = switch.from_source(text, {"start": tvm.tirx.const(2.0)})
    assert (kernel.body.value.op.name, tvm_parses) == ("tirx.exp", [])


def test_all_errors_come_at_once_in_a_class_that_both_packages_catch(tvm, T):
    with pytest.raises(tvm.error.DiagnosticError) as caught:

        @T.prim_func
        def wrong(A: T.Buffer((2,))):
            A[0] = missing  # noqa: F821
            A[0, 1] = 1.0

    assert isinstance(caught.value, irloom.script.DiagnosticError)
    assert [each.code for each in caught.value.diagnostics] == ["undefined-name", "wrong-rank"]


def test_tvms_own_module_decorator_takes_members_with_ours(tvm, T):
    @tvm.script.ir_module
    class HalfMoved:
        @T.prim_func
        def fill(A: T.Buffer((2,))):
            A[0] = T.float32(1)

    assert isinstance(HalfMoved["fill"].body, tvm.tirx.BufferStore)


def test_a_module_with_python_members_runs(tvm, I, T):
    @I.ir_module
    class Mixed(tvm.relax.BasePyModule):
        @I.pyfunc
        def twice(self, x):
            return 2 * x

        @T.prim_func
        def fill(A: T.Buffer((2,))):
            A[0] = 1.0

    assert "fill" in Mixed.script()
    assert Mixed(tvm.cpu()).twice(4) == 8


def test_a_base_that_is_only_named_like_tvms_gives_a_plain_module(tvm, I, T):
    class BasePyModule:
        pass

    @I.ir_module
    class Plain(BasePyModule):
        @T.prim_func
        def fill(A: T.Buffer((2,))):
            A[0] = 1.0

    assert isinstance(Plain, tvm.IRModule)


def test_a_buffer_or_a_variable_of_tvm_is_an_annotation(tvm, T):
    row, n = T.Buffer((4,), "int32"), tvm.tirx.Var("n", "int32")

    @T.prim_func
    def fill(A: row, B: T.buffer((4,), "int32"), count: n):
        A[0] = B[0] + count

    assert fill.params[2].same_as(n)
    assert fill.body.buffer.same_as(fill.params[0])


def test_a_wrong_annotation_only_warns_if_checks_are_off(tvm, I, R):
    with pytest.warns(irloom.script.DiagnosticWarning, match="is annotated as"):

        @I.ir_module(check_well_formed=False)
        class Module:
            @R.function
            def main(x: R.Tensor((2,), "float32")):
                y: R.Tensor((2,), "int32") = R.add(x, x)
                return y

    assert not tvm.relax.analysis.check_well_formed(Module)
