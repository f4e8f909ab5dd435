"""Fixtures for the tests of the Relax dialect."""

import pytest

from irloom.ir import assert_structural_equal, load, save
from irloom.script import DiagnosticError, parse

_SIGNATURE = (
    'x: R.Tensor(("n", 4), "float32"), k: R.Tensor((2, 3), "float32"), u: R.Tensor, a: R.Any, '
    's: R.Shape(["m", 2]), su: R.Shape(ndim=2), p: R.Prim("int64"), c: R.Tensor((), "bool"), '
    "t: R.Tuple(R.Tensor, R.Shape)"
)


@pytest.fixture(scope="session")
def function():
    """`function(body)` is the text of a function with one parameter of each kind of type.

    ` ; ` starts a new line. A body without a `return` gets one.
    """

    def text(body, decorator="@R.function(pure=False)"):
        lines = body.split(" ; ")
        lines += [] if any(line.startswith("return") for line in lines) else ["return x"]
        return f"{decorator}\ndef f({_SIGNATURE}):\n" + "".join(f"    {line}\n" for line in lines)

    return text


@pytest.fixture
def agrees_with_tvm(tvm, tmp_path):
    """Asserts that irloom and TVM both read irloom's print of a text as that text's program.

    The program must also survive the archive.
    """

    def check(text):
        parsed = parse(text)
        printed = parsed.script()
        assert_structural_equal(parse(printed), parsed)
        save(parsed, tmp_path / "archive")
        assert_structural_equal(load(tmp_path / "archive"), parsed)
        theirs = tvm.script.from_source
        tvm.ir.assert_structural_equal(theirs(printed), theirs(text))

    return check


@pytest.fixture(scope="session")
def refusal():
    """`refusal(text)` is the one diagnostic with which a text is refused."""

    def only(text, **options):
        with pytest.raises(DiagnosticError) as caught:
            parse(text, **options)
        (found,) = caught.value.diagnostics
        return found

    return only
