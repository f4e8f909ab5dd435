import textwrap

import pytest

from irloom.ir import assert_structural_equal
from irloom.script import DiagnosticError, parse

SIGNATURE = 'A: T.Buffer((8,), "int32"), F: T.Buffer((8,), "float32"), n: T.int32'


@pytest.fixture
def kernel():
    """Parses a body. Its first line is line 3 of the text."""

    def parse_body(body, extra_vars=None, **options):
        lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        text = f"@T.prim_func(s_tir=True)\ndef main({SIGNATURE}):\n{lines}\n"
        return parse(text, extra_vars, **options)

    return parse_body


@pytest.fixture
def same(kernel):
    """Asserts that two bodies are the same program."""

    def check(written, plain, extra_vars=None):
        assert_structural_equal(kernel(written, extra_vars), kernel(plain))

    return check


@pytest.fixture
def errors(kernel):
    """The `(code, underlined text)` of each error in a body."""

    def found(body, extra_vars=None):
        with pytest.raises(DiagnosticError) as caught:
            kernel(body, extra_vars)
        return [(d.code, d.span.text) for d in caught.value.diagnostics]

    return found
