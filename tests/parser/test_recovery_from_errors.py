"""One pass reports every independent error, and none that follows from another."""

import ast
import pickle
import traceback

import pytest

from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T


def test_a_bad_binding_is_reported_once_however_often_it_is_used(errors):
    assert errors("x = nope\ny = x + x\nA[0] = y\nx = 2") == [("undefined-name", "nope")]


@pytest.mark.parametrize("header", ["for i in range(nope)", "while nope", "if n > nope"])
def test_the_body_under_a_bad_header_is_still_checked(errors, header):
    found = errors(f"{header}:\n    t = A[0]\n    A[0] = other\nA[1] = t")
    assert found == [("undefined-name", "nope"), ("undefined-name", "other")]


def test_a_branch_that_a_bad_python_test_might_rule_out_is_not_checked(errors):
    assert errors("if nope:\n    A[0] = only_if_nope") == [("undefined-name", "nope")]


def test_a_bad_elif_does_not_hide_the_else(errors):
    found = errors("if n > 0:\n    pass\nelif n < nope:\n    pass\nelse:\n    A[0] = other")
    assert found == [("undefined-name", "nope"), ("undefined-name", "other")]


def test_a_bad_block_header_causes_no_errors_about_its_axes(errors):
    found = errors("with T.sblock(nope):\n    v = T.axis.S(1, 0)\n    A[v] = 1")
    assert found == [("undefined-name", "nope")]


def test_the_body_under_a_bad_with_is_still_checked(errors):
    found = errors("with T.block('b'):\n    v = T.axis.S(1, 0)\n    A[v] = 1\n    A[0] = nope")
    assert found == [("old-spelling", "T.block"), ("undefined-name", "nope")]


def test_every_branch_after_a_bad_test_is_checked(errors):
    found = errors("if n > a1:\n    pass\nelif n > a2:\n    A[0] = a3\nelse:\n    A[0] = a4")
    assert [text for _, text in found] == ["a1", "a2", "a3", "a4"]


def test_a_failed_statement_does_not_hide_an_independent_error_of_the_verifier(errors):
    block = "with T.sblock():\n  v = T.axis.S(2, i)\n  A[i] = 1\n  A[v] = nope"
    codes = [code for code, _ in errors(f"for i in range(2):\n {block}")]
    assert codes == ["loop-variable-in-block", "undefined-name"]


def test_a_wrong_keyword_in_an_evaluated_annotation_gets_a_suggestion():
    with pytest.raises(DiagnosticError, match="did you mean `dtype`"):

        @T.prim_func
        def main(A: T.Buffer((4,), dtyp="int32")):
            pass


def test_a_bad_update_leaves_its_variable_usable(errors):
    assert errors("s = 0\ns = nope\nA[s, s] = 1") == [
        ("undefined-name", "nope"),
        ("wrong-rank", "A[s, s] = 1"),
    ]


def test_a_mistake_in_an_inline_function_is_reported_once(errors):
    body = "@T.inline\ndef f():\n    A[0] = nope\nf()\nf()"
    assert errors(body) == [("undefined-name", "nope")]


def test_a_bad_signature_causes_no_errors_in_the_body_or_in_callers():
    text = """
        @I.ir_module
        class Module:
            @T.prim_func
            def fill(A: T.Buffer((4,), "flaot32"), n: T.int32):
                A[0] = n

            @T.prim_func
            def main(A: T.Buffer((4,))):
                Module.fill(A, 1)
                A[0] = nope
    """
    with pytest.raises(DiagnosticError) as caught:
        parse(text)
    assert [d.span.text for d in caught.value.diagnostics] == ['"flaot32"', "nope"]


def test_reporting_stops_at_a_hundred_errors(errors):
    assert len(errors("".join(f"A[0] = nope{k}\n" for k in range(300)))) == 100


STATEMENTS = {
    ast.Try: "try:\n    pass\nfinally:\n    pass",
    ast.Raise: "raise ValueError",
    ast.Delete: "del A",
    ast.Global: "global g",
    ast.Match: "match n:\n    case 1:\n        pass",
    ast.ClassDef: "class C:\n    pass",
    ast.AsyncFunctionDef: "async def f():\n    pass",
    ast.Yield: "yield 1",
    ast.NamedExpr: "A[0] = (k := 1)",
    ast.For: "for i in range(2):\n    pass\nelse:\n    pass",
    ast.While: "while n > 0:\n    pass\nelse:\n    pass",
}


@pytest.mark.parametrize("body", STATEMENTS.values(), ids=lambda body: body.split()[0])
def test_syntax_without_a_meaning_is_refused_and_never_ignored(errors, body):
    assert [code for code, _ in errors(body)] == ["unsupported"]


def test_an_exception_in_a_helper_points_at_the_call_and_at_the_helper(kernel):
    def helper(count):
        return 1 // count

    with pytest.raises(DiagnosticError) as caught:
        kernel("A[0] = 1 + helper(0)", {"helper": helper})
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.span.text, diagnostic.notes[0].span.text) == ("helper(0)", "1 // count")
    assert "ZeroDivisionError" in diagnostic.message


def test_the_traceback_holds_no_wall_of_frames():
    with pytest.raises(DiagnosticError) as caught:

        @T.prim_func
        def main(A: T.Buffer((4,), "int32")):
            for i in range(4):
                A[i, i] = 1

    assert len(traceback.extract_tb(caught.tb)) <= 3
    assert caught.value.__suppress_context__


def test_an_error_pickles_with_its_source(kernel):
    with pytest.raises(DiagnosticError) as caught:
        kernel("A[0] = nope")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("body", "wrong", "right"),
    [
        ("F[0] = T.cast(n, 'e5m2_float8')", "e5m2_float8", "float8_e5m2"),
        ("with T.block('b'):\n    pass", "block", "sblock"),
    ],
)
def test_an_old_spelling_carries_its_fix(kernel, body, wrong, right):
    with pytest.raises(DiagnosticError) as caught:
        kernel(body)
    fix = caught.value.diagnostics[0].fix
    assert (fix.span.text, fix.text) == (wrong, right)


@pytest.mark.parametrize(
    ("body", "guess"),
    [
        ("F[0] = T.sqrtt(F[0])", "sqrt"),
        ("F[0] = T.cast(n, 'flaot32')", "float32"),
        ("weight1 = 0\nA[0] = weight2", "weight1"),
        ("for i in T.serial(2, anotations={}):\n    pass", "annotations"),
    ],
)
def test_a_guess_is_a_suggestion_and_not_a_fix(kernel, body, guess):
    with pytest.raises(DiagnosticError) as caught:
        kernel(body)
    found = caught.value.diagnostics[0]
    assert (found.help, found.fix) == (f"did you mean `{guess}`?", None)
