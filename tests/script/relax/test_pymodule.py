"""Python members of modules, and `BasePyModule`."""

import numpy as np
import pytest

from irloom.ir import assert_structural_equal, load, save
from irloom.script import BasePyModule, DiagnosticError, parse
from irloom.script import ir as I
from irloom.script import relax as R
from irloom.script import tirx as T


@I.ir_module
class Hybrid(BasePyModule):
    @I.pyfunc
    def pipeline(self, x):
        """Kernel, then graph.
        This line keeps its indentation."""
        # A comment is kept too.
        doubled = self.call_tir(self.double, [x], R.Tensor(("n",), "float32"))
        return self.main(doubled)

    @I.pyfunc
    def reverse(self, x):
        return x[::-1].copy()

    @T.prim_func
    def double(A: T.Buffer(("n",), "float32"), B: T.Buffer(("n",), "float32")):
        for i in range(A.shape[0]):
            B[i] = A[i] * 2

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        return -R.call_py_func("reverse", x, out_ty=R.Tensor((n,), "float32"))


TEXT = """
@I.ir_module
class Module(BasePyModule):
    @I.pyfunc
    def scaled(self, x, by=FACTOR):
        return abs(x) * by * FACTOR
"""


def test_an_instance_runs_python_kernels_and_graphs_on_numpy_arrays():
    result = Hybrid().pipeline(np.arange(3, dtype="float32"))
    np.testing.assert_array_equal(result, [-4, -2, 0])


def test_an_added_function_can_fill_outputs():
    instance = Hybrid("cpu")
    instance.add_python_function("fill", lambda value, out: out.fill(value))
    assert instance.call_dps_packed("fill", 7, R.Tensor((2,), "int8")).tolist() == [7, 7]
    assert instance.list_functions()["python"] == ["pipeline", "reverse", "fill"]


def test_only_the_cpu_is_accepted():
    with pytest.raises(ValueError, match="CPU only"):
        Hybrid(device="cuda")


def test_a_member_keeps_its_callable_its_source_and_its_place():
    member = Hybrid["reverse"]
    assert member.function.__name__ == "reverse"
    assert member.source == "def reverse(self, x):\n    return x[::-1].copy()"
    assert member.span.text.startswith("def reverse")


def test_a_print_keeps_comments_and_strings():
    printed = Hybrid.script()
    assert "# A comment is kept too." in printed
    again = parse(printed, trusted=True)
    assert_structural_equal(again, Hybrid.ir_module)
    assert again["pipeline"].source == Hybrid["pipeline"].source
    assert again["pipeline"].function.__doc__ == Hybrid["pipeline"].function.__doc__


def test_trusted_text_gives_a_callable_that_sees_the_names_of_the_text():
    assert BasePyModule(parse(TEXT, {"FACTOR": 3}, trusted=True)).scaled(-2) == 18


def test_untrusted_text_and_archives_keep_only_the_text(tmp_path):
    save(Hybrid.ir_module, tmp_path / "hybrid")
    for module in (parse(TEXT), load(tmp_path / "hybrid")):
        assert next(iter(module.values())).function is None
        with pytest.raises(DiagnosticError, match="kept as text"):
            BasePyModule(module)


def test_untrusted_text_cannot_run_a_module(refusal):
    assert refusal(TEXT + "BasePyModule(Module, trusted=True)").code == "not-allowed"


def test_an_instance_takes_externs_and_strided_inputs():
    module = Hybrid(externs={"copy": lambda source, out: np.copyto(out, source)})
    x = np.arange(4, dtype="float32")[::2]
    assert module.call_dps_packed("copy", [x], R.Tensor((2,), "float32")).tolist() == [0, 2]
    assert module.call_tir("double", [x], R.Tensor((2,), "float32")).tolist() == [0, 4]
    assert module.ir_mod is Hybrid.ir_module
