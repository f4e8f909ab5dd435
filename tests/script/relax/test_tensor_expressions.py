"""`R.emit_te` adds the kernel that TVM's parser would add."""

import numpy as np
import pytest

from irloom.ir import assert_structural_equal
from irloom.runtime import build, to_tvm
from irloom.script import parse

HEAD = """@I.ir_module
class M:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32"), y: R.Tensor(("n * 2",), "float32")):
"""


def module(*lines):
    return HEAD + "".join(f"        {line}\n" for line in lines)


@pytest.fixture
def names(tvm):
    from tvm import te, topi

    return {"te": te, "topi": topi, "halve": lambda a: te.compute(a.shape, lambda i: a[i] / 2)}


@pytest.mark.parametrize(
    "lines",
    [
        ["a = R.emit_te(topi.add, x, x)", "return R.emit_te(topi.multiply, a, 2.0)"],
        ["return R.emit_te(topi.split, x, 2, axis=1)"],
        ["return R.emit_te(topi.concatenate, [x, x], axis=0)"],
        ['return R.emit_te(halve, y, primfunc_name_hint="half", primfunc_attrs={"a": 1})'],
        [
            "return R.emit_te(lambda a: te.compute(a.shape, lambda i, j: te.exp(a[i, j]) + 1), x, "
            'primfunc_name_hint="more")'
        ],
    ],
)
def test_the_module_is_the_one_that_tvm_makes(tvm, names, lines):
    ours = parse(module(*lines), names, trusted=True)
    languages = {"I": tvm.script.ir, "R": tvm.script.relax}
    tvm.ir.assert_structural_equal(
        to_tvm(ours), tvm.script.from_source(module(*lines), names | languages)
    )
    assert_structural_equal(parse(ours.script()), ours)


def test_two_kernels_of_one_name_both_run_and_have_the_place_of_their_call(names):
    ours = parse(
        module("a = R.emit_te(topi.add, x, 1.0)", "return R.emit_te(topi.add, a, a)"), names
    )
    assert list(ours) == ["main", "add", "add1"]
    assert ours["add1"].body.span.line == 6
    result = build(ours)(np.ones((1, 4), "float32"), np.ones(2, "float32"))
    assert result.tolist() == [[4] * 4]


def test_a_function_outside_a_module_has_nowhere_to_put_the_kernel(names, refusal):
    text = "@R.function\ndef f(x: R.Tensor((2,))):\n    return R.emit_te(topi.add, x, x)\n"
    assert refusal(text, extra_vars=names).code == "misplaced"
