"""The methods of TVM's functions and modules, on irloom's nodes."""

import numpy as np
import pytest

from irloom.ir import assert_structural_equal
from irloom.runtime import build, to_tvm
from irloom.script import DiagnosticError, parse

KERNEL = """
@T.prim_func
def scale(a: T.handle, factor: T.float32, n: T.int32):
    A = T.match_buffer(a, (n, n * 2))
    for i, j in T.grid(n, n * 2):
        A[i, j] = A[i, j] * factor
"""
GRAPH = """
@R.function
def shift(x: R.Tensor(("n", 2), "float32"), w: R.Tensor(("n", 2), "float32")):
    n = T.int64()
    return R.reshape(R.add(x, w), (n * 2,))
"""
MODULE = "@I.ir_module\nclass M:" + (GRAPH + KERNEL).replace("\n", "\n    ")


@pytest.mark.parametrize("text", [KERNEL, GRAPH, MODULE])
def test_attributes_are_added_and_removed_in_a_copy(text):
    plain = parse(text)
    marked = plain.with_attr("sizes", [1, 2]).with_attrs({"fast": True})
    assert (marked.get_attr("sizes"), plain.get_attr("sizes")) == ((1, 2), None)
    assert_structural_equal(parse(marked.script()), marked)
    assert_structural_equal(marked.without_attr("sizes").without_attr("fast"), plain)


@pytest.mark.parametrize("values", [{"n": 2}, {"A": (2, 4)}])
def test_a_specialized_kernel_loses_the_parameter_and_folds_its_value(values):
    fixed = parse(KERNEL).specialize(values).specialize({"factor": 3})
    assert [param.name for param in fixed.params] == ["A"]
    assert "T.grid(2, 4)" in fixed.script()
    data = np.ones((2, 4), "float32")
    build(fixed)(data)
    assert (data == 3).all()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"m": 2}, "`m` is not a parameter"),
        ({"n": 2.5}, "`n` is int32, not float32"),
        ({"A": (2, 5)}, "cannot be `5`"),
        ({"A": (2, 4), "n": 3}, "`2` cannot be `3`"),
        ({"A": (2,)}, "another rank, dtype"),
    ],
)
def test_values_that_do_not_fit_a_kernel_are_refused(values, words):
    with pytest.raises(DiagnosticError, match=words):
        parse(KERNEL).specialize(values)


def test_a_bound_array_fixes_the_dimensions_of_its_parameter():
    weight = np.arange(6, dtype="float32").reshape(3, 2)
    bound = parse(GRAPH).bind_params({"w": weight})
    assert str(bound.params[0].ty) == 'R.Tensor((3, 2), dtype="float32")'
    assert build(bound)(np.ones((3, 2), "float32")).tolist() == [1, 2, 3, 4, 5, 6]
    with pytest.raises(DiagnosticError, match="`w` is R"):
        parse(GRAPH).bind_params({"w": weight.T})
    with pytest.raises(DiagnosticError, match="`x` is R"):
        parse(GRAPH).bind_params({"w": weight, "x": weight[:1]})


def test_the_methods_agree_with_tvms():
    tvm = pytest.importorskip("tvm")
    kernel, graph, weight = parse(KERNEL), parse(GRAPH), np.ones((3, 2), "float32")
    theirs, buffer = to_tvm(kernel), tvm.tirx.decl_buffer((2, 4))
    for ours, expected in [
        (kernel.specialize({kernel.params[2]: 2}), theirs.specialize({theirs.params[2]: 2})),
        (kernel.specialize({"A": buffer}), theirs.specialize({theirs.params[2]: 2})),
        (graph.bind_symbolic_vars({"n": 3}), to_tvm(graph).bind_symbolic_vars({"n": 3})),
        (graph.bind_params({"w": weight}), to_tvm(graph).bind_params({"w": weight})),
    ]:
        tvm.ir.assert_structural_equal(to_tvm(ours), expected)


def test_a_module_gives_its_global_variables_and_says_where_to_get_a_mutable_one():
    module = parse(MODULE)
    assert module[module.get_global_var("scale")] is module["scale"]
    assert [var.name_hint for var, _ in module.functions_items()] == ["scale", "shift"]
    with pytest.raises(TypeError, match=r"irloom\.script\.tvm"):
        module["other"] = module["scale"]
