"""`dims()` takes its count and names from the caller's bytecode."""

from types import SimpleNamespace

import pytest

from irloom import dims
from irloom.script import DiagnosticError

SCOPES = {
    "module": "{}\nresult = {}",
    "function": "def f():\n    {}; return {}\nresult = f()",
    "global": "def f():\n    global m, n\n    {}\n    return {}\nresult = f()",
    "closure": "def f():\n    {}\n    lambda: (m, n)\n    return {}\nresult = f()",
    "class": "class C:\n    {}\n    result = {}\nresult = C.result",
    "hot": "def f():\n    {}\n    return {}\nfor _ in range(1500):\n    result = f()",
}


def run(text):
    """There is no source for this code anywhere."""
    namespace = {"dims": dims, "a": SimpleNamespace(), "b": {}, "i": 0}
    exec(compile(text, "<nowhere>", "exec"), namespace)
    return [each.name for each in namespace["result"]]


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(
    ("statement", "result", "names"),
    [
        ("m = dims()", "[m]", "m"),
        ("m = dims(1)", "[m]", "m"),
        ("(m,) = dims()", "[m]", "m"),
        ("m, n = dims()", "m, n", "m n"),
        ("[m, n] = dims(*[2], **{})", "m, n", "m n"),
        ("m, n = dims(dtype='int32') if not i else ()", "m, n", "m n"),
        ("both = m, n = dims()", "both", "m n"),
        ("m = n = dims()", "m, n", "m m"),
        ("both = dims(2)", "both", "d0 d1"),
        ("a.x = dims()", "[a.x]", "d0"),
        ("m, a.x, b[i + 1], n = dims()", "m, a.x, b[1], n", "m d1 d2 n"),
        ("m, b[m.name], n = dims()", "m, b['m'], n", "m d1 n"),
        ("_, _, n = dims()", "[n]", "n"),
        ("m, *rest, n = dims(4)", "m, *rest, n", "m d1 d2 n"),
        ("__m = dims()", "[__m]", "__m"),
    ],
)
def test_names_follow_the_targets(scope, statement, result, names):
    assert run(SCOPES[scope].format(statement, result)) == names.split()


@pytest.mark.parametrize("scope", ["module", "function"])
def test_hundreds_of_targets(scope):
    names = [f"v{number}" for number in range(300)]
    targets = ", ".join(names)
    assert run(SCOPES[scope].format(f"{targets} = dims()", targets)) == names


@pytest.mark.parametrize(
    "statement",
    [
        "dims()",
        "m = [dims()]",
        "print(dims())",
        "m, *n = dims()",
        "m, (n, k) = dims()",
        "b[dims()] = 1",
        "for a.x in dims(): pass",
        "m = (lambda: dims())()",
    ],
)
def test_an_unknown_count_asks_for_one(statement):
    with pytest.raises(DiagnosticError, match="pass the count"):
        run(statement)


def test_a_dimension_is_an_int64_that_knows_its_place():
    m, n = dims()
    k = dims(dtype="int32")
    assert [each.ty.dtype for each in (m, n, k)] == ["int64", "int64", "int32"]
    assert (m.span.source_name.name, m.span.text) == (__file__, "dims()")


def test_a_sized_dimension_has_a_name_and_a_value():
    m, n = dims(sizes=[4, None])
    assert (m.name, m.value, n.name) == ("m", 4, "n")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("m, n = dims(3)", "3 dimensions cannot be assigned to 2 targets"),
        ("m, n, *k = dims(1)", "1 dimension cannot be assigned"),
        ("m = dims(-1)", "between 0 and"),
        ("m = dims('m')", "must be an integer, not str"),
        ("m = dims(2, sizes=[1])", "`sizes` has 1"),
        ("m = dims(sizes=4)", "must be a list"),
        ("m = dims(sizes=[1.5])", "a size must be an integer"),
        ("m = dims(sizes=[300], dtype='int8')", "between 0 and 127"),
        ("m = dims(dtype='float32')", "integer dtype"),
    ],
)
def test_bad_arguments_are_refused(statement, message):
    with pytest.raises(DiagnosticError, match=message):
        run(statement)
