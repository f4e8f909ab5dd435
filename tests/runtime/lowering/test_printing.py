"""Text that a kernel shows as it runs."""

import numpy as np
import pytest

from irloom.ir import structural_equal
from irloom.runtime import build
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

VALUES = np.array([0.1, 2.5], "float32")
VALUES.flags.writeable = False
CHATTY = """
@T.prim_func
def f(A: T.Buffer((2,))):
    for i in T.parallel(2):
        print("{m}", i, A[i], (i > 0, 3))
        print(f"{i=:03d} {A[i]:.2f} {'é'!r:>4}" + "%", end="|")
    print(A)
    assert A[1] < 2, ("ValueError", f"{A[1]} is too large")
"""


def test_print_and_assert_show_run_time_values(make, capsys):
    with pytest.raises(ValueError, match=r"2\.5 is too large") as caught:
        make(CHATTY)(VALUES)
    assert caught.value.span.line == 7
    assert capsys.readouterr().out == (
        "{m} 0 0.1 (False, 3)\ni=000 0.10  'é'%|{m} 1 2.5 (True, 3)\ni=001 2.50  'é'%|[0.1 2.5]\n"
    )


def test_a_message_is_evaluated_only_if_its_assertion_fails(make):
    kernel = make("""
    def f(A: T.Buffer((2,)), k: T.int32):
        assert k != 1, ("RuntimeError", [f"{k}", " gives ", f"{A[k]}"])
    """)
    kernel(VALUES, 5)
    with pytest.raises(RuntimeError, match=r"1 gives 2\.5"):
        kernel(VALUES, 1)


def test_the_printed_form_is_tvmscript():
    kernel = parse(CHATTY)
    assert structural_equal(parse(kernel.script()), kernel)
    tvm = pytest.importorskip("tvm")
    assert "irloom.print" in tvm.script.from_source(kernel.script()).script()


def test_python_values_alone_are_printed_while_parsing(capsys):
    calls = []

    @T.prim_func
    def f(A: T.Buffer((2,))):
        print(f"{len(A):>2} {calls.append(1)}", A.shape[0])
        print(f"{calls.append(2)} {A[0]}")

    assert (capsys.readouterr().out, calls) == (" 2 None 2\n", [1, 2])
    build(f, "python")(VALUES)
    assert capsys.readouterr().out == "None 0.1\n"


def test_printf_and_print_buffer(make, capsys):
    make(r"""
    def f(A: T.Buffer((2,))):
        T.device_entry()
        t = T.thread_id([2])
        T.cuda.printf("%2d%% %.1f %x %s\n", t, A[t], -t, "ok")
        if t == 1:
            T.print_buffer(A.data, "float32", False, False, 2, 1, 2)
    """)(VALUES)
    assert capsys.readouterr().out == " 0% 0.1 0 ok\n 1% 2.5 ffffffff ok\n[[0.1 2.5]]\n"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('print(f"{A[0]:d}")', "bad-argument"),
        ('print(f"{A[0]:99999999}")', "too-large"),
        ('T.cuda.printf("%d %d", 1)', "bad-call"),
        ('T.call_packed("irloom.print", "{0.__class__}", 1)', "bad-argument"),
        ('print("while parsing")', "not-allowed"),
    ],
)
def test_a_bad_format_is_refused_at_its_line(line, code):
    with pytest.raises(DiagnosticError) as caught:
        build(parse(f"@T.prim_func\ndef f(A: T.Buffer((2,))):\n    {line}"), "python")
    assert [(found.code, found.span.line) for found in caught.value.diagnostics] == [(code, 3)]
