"""A short text cannot make printing or building take long: it is refused at its line."""

import numpy as np
import pytest

from irloom import parse
from irloom.runtime import build
from irloom.script import DiagnosticError

HEAD = "@T.prim_func\ndef f(A: T.Buffer((512,), 'int32'), n: T.int32):\n"


def refusal(action):
    with pytest.raises(DiagnosticError) as caught:
        action()
    return caught.value.diagnostics[0].code, caught.value.diagnostics[0].span.text


def test_very_wide_vectors_are_refused_over_the_whole_program():
    statement = "T.evaluate(T.Broadcast(n, 32767))"
    function = parse(HEAD + f"    {statement}\n" * 50)
    assert refusal(lambda: build(function, backend="python")) == ("too-large", statement)


def test_a_wide_vector_of_ordinary_size_builds():
    out = np.zeros(512, "int32")
    build(parse(HEAD + "    A[0:512] = T.Broadcast(n, 512)\n"), backend="python")(out, 3)
    assert (out == 3).all()


def test_a_long_name_that_is_printed_very_often_is_refused():
    name = "a" * 100_000
    text = HEAD + f"    {name} = n\n    b = T.meta_var({name})\n" + "    A[0] = b\n" * 1000
    assert refusal(parse(text).script) == ("too-large", "A[0] = b")
