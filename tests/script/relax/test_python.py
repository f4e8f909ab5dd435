"""Relax in running Python: eager annotations, macros, helpers and forms that TVM refuses."""

import pickle
import re
import runpy
import subprocess
import sys
from typing import TypeVar

import numpy as np
import pytest

from irloom import dims
from irloom.ir import assert_structural_equal, walk
from irloom.script import ir as I
from irloom.script import parse
from irloom.script import relax as R
from irloom.script import tirx as T

FLATTENED = """
@R.function
def f(x: R.Tensor(("n", 4), "float32")) -> R.Tensor(("n * 4",), "float32"):
    return R.reshape(x, (n * 4,))
"""


def test_a_dimension_may_be_a_string_declared_again_in_the_body():
    @R.function
    def f(x: R.Tensor(("n", 4), "float32")) -> R.Tensor(("n * 4",), "float32"):
        n = T.int64()
        return R.reshape(x, (n * 4,))

    assert_structural_equal(f, parse(FLATTENED))
    assert f.params[0].ty.span.text == 'R.Tensor(("n", 4), "float32")'
    assert f.params[0].ty.shape[0].span.text == "n"


@pytest.mark.parametrize("make", [lambda: TypeVar("n"), lambda: dims(1), T.int64])
def test_a_dimension_may_come_from_outside(make):
    n = make()
    Matrix = R.Tensor((n, 4), "float32")

    @R.function
    def f(x: Matrix):
        return R.reshape(x, (n * 4,))

    assert_structural_equal(f, parse(FLATTENED))
    assert all(node.span.source_name.name == __file__ for node in walk(f))


def test_a_macro_is_expanded_where_its_value_is_used():
    @R.macro
    def softplus(v):
        grown = R.exp(v)
        return R.log(grown)

    @R.function
    def f(x: R.Tensor((2,), "float32")):
        with R.dataflow():
            y = R.add(R.sin(x), softplus(x))
            R.output(y)
        return y

    (block,) = f.body.blocks
    calls = [binding.value for binding in block.bindings if hasattr(binding.value, "op")]
    assert [call.op.name[6:] for call in calls] == ["sin", "exp", "log", "add"]
    assert calls[1].span.caller.text == "softplus(x)"
    assert_structural_equal(parse(f.script()), f)


def test_a_macro_that_is_not_hygienic_sees_the_names_of_its_caller():
    @R.macro(hygienic=False)
    def shifted():
        return x + x  # noqa: F821

    @R.function
    def f(x: R.Tensor((2,), "float32")):
        return shifted()

    assert f.body.blocks[0].bindings[0].value.args[0] is f.params[0]


def test_a_python_helper_can_build_expressions_and_emit_bindings():
    def layers(value, count):
        for _ in range(count):
            value = R.emit(R.nn.relu(value * value))
        return value

    @R.function
    def f(x: R.Tensor((2,), "float32")):
        return layers(x, 3)

    assert len(f.body.blocks[0].bindings) == 6


def test_a_function_that_a_helper_makes_meanwhile_is_not_local():
    made = []

    def factory():
        @R.function
        def other(x: R.Tensor(("n",))):
            return x

        made.append(other)

    @R.function
    def f(x: R.Tensor(("n",))):
        factory()
        return x

    assert made[0].attrs["global_symbol"] == "other"
    assert not f.body.blocks


@pytest.mark.parametrize(
    "array",
    [
        np.random.default_rng(0).normal(size=(3, 5)).astype("float32").T,
        np.array([np.inf, -0.0, np.nan]),
        np.zeros((0, 3), "int8"),
        np.array(2**63 + 1, "uint64"),
        np.arange(4, dtype=">i4"),
    ],
)
def test_an_array_constant_survives_printing_and_pickling(array):
    @R.function
    def f():
        return R.const(array)

    for copy in (parse(f.script()), pickle.loads(pickle.dumps(f))):
        assert_structural_equal(copy, f)
        np.testing.assert_array_equal(copy.body.body.value.numpy(), array)


def test_a_print_runs_as_a_file(tmp_path):
    @I.ir_module
    class Module:
        I.module_global_infos({"vdevice": [I.vdevice("llvm")]})

        @R.function
        def main(k: R.Prim("int64"), x: R.Tensor(("n", "n + 1", "k"), "float32", "llvm")):
            @R.function
            def inner(v: R.Tensor(("n", "q", "k"), "float32")):
                return -v

            m = T.int64()
            y = R.match_cast(inner(x), R.Tensor((m, m, m)))
            return Module.main(k, x), y

    path = tmp_path / "printed.py"
    path.write_text(re.sub(r"(?m)^# (from )", r"\1", Module.script()))
    assert_structural_equal(runpy.run_path(str(path))["Module"], Module)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("x += x ; return x", "y = x + x ; return y"),
        ('y = z = R.call_packed("f")', 'y = R.call_packed("f") ; z = y'),
        ("y = t[-1]", "y = t[1]"),
        ("y, z = R.split(x, 2, 1)", "g = R.split(x, 2, 1) ; y = g[0] ; z = g[1]"),
        ("R.match_cast(a, R.Tensor)", "_ = R.match_cast(a, R.Tensor)"),
        (
            'y = -R.match_cast(a, R.Tensor(("j",)))',
            'z = R.match_cast(a, R.Tensor(("j",))) ; y = -z',
        ),
        ("y = R.shape([s[0], R.shape([3])[0]])", "y = R.shape([m, 3])"),
        ("if False: y = a ; else: y = x", "y = x"),
        ("return", "return ()"),
    ],
)
def test_ordinary_python_that_tvm_refuses_has_its_usual_meaning(written, meant, function):
    assert_structural_equal(parse(function(written)), parse(function(meant)))


def test_every_branch_may_return():
    head = '@R.function\ndef f(c: R.Prim("bool"), x: R.Tensor):\n'
    assert_structural_equal(
        parse(head + "  if c: return -x\n  else: return x"),
        parse(head + "  if c: y = -x\n  else: y = x\n  return y"),
    )


@pytest.mark.parametrize(
    "body",
    [
        "y = " + " + ".join(["k"] * 2000),
        "if c: y = k ; " + "elif R.sum(k) > R.max(k): y = -k ; " * 500 + "else: y = k",
    ],
    ids=["sum", "elif"],
)
def test_a_long_program_needs_no_deep_recursion(body, function):
    parsed = parse(function(body))
    assert_structural_equal(parse(parsed.script()), parsed)


def test_relax_is_loaded_only_on_demand_and_needs_no_numpy():
    program = (
        "import sys\nfrom irloom.script import ir, parse, tirx\n"
        "assert 'irloom.ir.relax' not in sys.modules\n"
        "parse('@R.function\\ndef f(): return R.exp(R.const([1.0]))').script()\n"
        "assert 'numpy' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_loop_over_python_values_is_written_out():
    header = '@R.function\ndef main(x: R.Tensor((2,), "float32")):\n'
    looped = parse(f"{header}    for _ in range(2):\n        x = R.exp(x)\n    return x\n")
    assert_structural_equal(
        looped, parse(f"{header}    a = R.exp(x)\n    b = R.exp(a)\n    return b\n")
    )


def test_a_function_that_a_helper_defines_during_a_parse_has_its_own_dimensions():
    made = []

    def rows():
        return R.Tensor(("n", 2), "float32")

    def helper():
        @R.function
        def inner(y: rows(), t: R.Tuple(R.Shape(["n * 2"]))):
            return y

        made.append(inner)
        return 3

    @R.function
    def outer(x: R.Tensor((2,), "float32")):
        n = I.meta_var(7)
        return R.zeros((helper(), n), "float32")

    y, t = made[0].params
    assert y.ty.shape[0].name == "n"
    assert t.ty.fields[0].values[0].a is y.ty.shape[0]
