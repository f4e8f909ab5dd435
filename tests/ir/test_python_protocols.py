"""In a plain helper, builtins on a run-time value build IR or say clearly why they cannot."""

import pytest

from irloom.ir import structural_equal
from irloom.script import DiagnosticError, parse


def kernel(statement):
    text = f'@T.prim_func\ndef f(A: T.Buffer((8,), "int32"), n: T.int32):\n    {statement}'
    return parse(text, {"split": lambda a, b: divmod(a, b), "nearest": lambda x: round(x)})


@pytest.mark.parametrize(("a", "b"), [("n", "4"), ("9", "n")])
def test_divmod_is_the_quotient_and_the_remainder(a, b):
    written_out = kernel(f"A[0], A[1] = {a} // {b}, {a} % {b}")
    assert structural_equal(kernel(f"A[0], A[1] = split({a}, {b})"), written_out)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("A[0] = nearest(n * 0.5)", "T.round"),
        ("A[0] = A[4:8] + 1", "a region"),
        ("A[0] = A[4:8]", "a region"),
    ],
)
def test_a_refusal_names_no_class_of_the_implementation(statement, words):
    with pytest.raises(DiagnosticError) as caught:
        kernel(statement)
    assert words in str(caught.value)
    assert "python-error" not in str(caught.value)
