"""Any text gives IR with a span on every node, or a `DiagnosticError`, and nothing else."""

import re
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irloom.ir import assert_structural_equal, walk
from irloom.script import DiagnosticError, parse
from irloom.script import relax as R
from irloom.script import tirx as T

PROGRAM = """\
n = TypeVar("n")

@T.inline
def clamp(x, top=1.0):
    return T.min(x, top)

@I.ir_module
class Module:
    I.module_attrs({"release": 2})

    @T.prim_func(s_tir=True)
    def scale(a: T.handle, B: T.Buffer((n, 4), "float32")):
        T.func_attr({"tirx.noalias": True})
        A = T.match_buffer(a, (n, 4), "float32")
        for i, j in T.grid(n, 4):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SR", [i, j])
                T.reads(A[vi, 0:4])
                with T.init():
                    B[vi, 0] = 0.0
                B[vi, 0] += clamp(A[vi, vj]) * 2 if vj < 3 and vi > 0 else -1.5

    @T.prim_func
    def count(A: T.Buffer(("m",), "int32"), k: T.int32) -> T.int32:
        total: T.int32 = 0
        while total < k:
            step: T.let = sum([A[j] for j in range(2)]) // 3
            total += step << 1
            assert total != 7, "seven"
        return total

    @R.function
    def main(x: R.Tensor((n, 4), "float32")):
        with R.dataflow():
            y = R.call_tir(Module.scale, (x,), R.Tensor((n, 4), "float32"))
            z = R.sum(R.nn.relu(y + x), axis=[1])
            R.output(z)
        return z, R.shape_of(z)
"""
TOKENS = re.findall(r'\w+(?:\.\d+)?|"[^"]*"|\s+|.', PROGRAM)
WORDS = sorted({token for token in TOKENS if not token.isspace()})
ODDITIES = ["None", "()", "[]", "{}", "-1", "1e999", '""', "2**63", "...", "*", "lambda: 0", ""]
VALUES = [*ODDITIES[:9], "A", "A[0]", "A[0:2]", "A.data", "k", "1", "0.5", '"int32"', "[k]", "x"]


def outcome_is_sound(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            program = parse(text)
        except DiagnosticError as error:
            assert error.diagnostics
            assert all(diagnostic.span.line >= 1 for diagnostic in error.diagnostics)
            assert not re.search("python-error.: (Attribute|Assertion|Name|Value)Error", str(error))
        else:
            assert all(node.span.text for node in walk(program))
            assert_structural_equal(parse(program.script()), program)


def test_the_program_that_is_mutated_is_valid():
    assert list(parse(PROGRAM)) == ["scale", "count", "main"]


@pytest.mark.parametrize(
    "value",
    [
        "R.layout_transform(x, lambda c, c: (c,))",
        "R.layout_transform(4, lambda c: (c,), pad_value=0.0)",
        "R.call_packed('f', kind=R.Prim('int32'))",
    ],
)
def test_what_fuzzing_once_found(value):
    outcome_is_sound(f"@R.function(pure=False)\ndef f(x: R.Tensor()):\n    return {value}\n")


@pytest.mark.parametrize(
    "call", ["TMEMPool(None)", "meta_class(None)", "alloc_tcgen05_ldst_frag(None, (), 1)"]
)
def test_what_fuzzing_once_found_in_kernels(call):
    outcome_is_sound(f"@T.prim_func\ndef f():\n    T.{call}\n")


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([k for k, token in enumerate(TOKENS) if not token.isspace()]),
            st.sampled_from(WORDS + ODDITIES),
        ),
        min_size=1,
        max_size=2,
    )
)
def test_a_program_with_tokens_replaced(changes):
    tokens = list(TOKENS)
    for position, word in changes:
        tokens[position] = word
    outcome_is_sound("".join(tokens))


@settings(max_examples=400)
@given(st.sampled_from(T.__all__), st.lists(st.sampled_from(VALUES), max_size=3))
def test_any_tirx_name_called_with_anything(name, arguments):
    signature = 'A: T.Buffer((4,), "int32"), k: T.int32, x: T.float32'
    outcome_is_sound(f"@T.prim_func\ndef f({signature}):\n    T.{name}({', '.join(arguments)})\n")


@settings(max_examples=400)
@given(st.sampled_from(R.__all__), st.lists(st.sampled_from(VALUES), max_size=3))
def test_any_relax_name_called_with_anything(name, arguments):
    signature = 'A: R.Tensor((4, 4), "float32"), k: R.Prim("int64"), x: R.Tensor()'
    outcome_is_sound(
        f"@R.function\ndef f({signature}):\n    return R.{name}({', '.join(arguments)})\n"
    )


@settings(max_examples=200)
@given(st.text(max_size=40), st.integers(0, len(PROGRAM)))
def test_any_characters_anywhere(noise, position):
    outcome_is_sound(PROGRAM[:position] + noise + PROGRAM[position:])
