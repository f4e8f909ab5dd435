import textwrap

import pytest

from irloom.ir import assert_structural_equal
from irloom.script import parse


@pytest.fixture(scope="session")
def round_trip():
    """Prints IR, checks that the text parses back to it, and returns the text."""

    def check(ir):
        text = ir.script()
        assert_structural_equal(parse(text), ir)
        return text

    return check


@pytest.fixture(scope="session")
def kernel():
    """The text of a function around some statements."""

    def text(body, params='A: T.Buffer((8,), "int32"), n: T.int32, w: T.int64', options=""):
        body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        return f"@T.prim_func({options})\ndef main({params}):\n{body}\n"

    return text
