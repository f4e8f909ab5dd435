"""Python's constructs mean in a kernel what they mean in Python."""

import enum
import warnings

import numpy as np
import pytest

from irloom.ir import assert_structural_equal, walk
from irloom.script import DiagnosticWarning, parse
from irloom.script import tirx as T


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("A[0] = sum(A[k] for k in range(1, 4))", "A[0] = A[1] + A[2] + A[3]"),
        ("A[0] = [a * b for a in (1, 2) for b in (3, 4) if a > 1][-1]", "A[0] = 8"),
        ("A[0] = {k: k * k for k in range(4)}[3] + len({1, 1, 2})", "A[0] = 11"),
        ("A[0] = (lambda a, *b, c=2, **d: a + b[1] + c + d['e'])(1, 2, 3, e=4)", "A[0] = 10"),
        ("A[0] = T.max(*(n, 1), **{})", "A[0] = T.max(n, 1)"),
        ("F[0] = T.cast(n, f'float{T.int32(32)}')", "F[0] = T.Cast('float32', n)"),
        ("a, *b, c = T.meta_var((1, 2, 3, 4))\nA[0] = a + c", "A[0] = 5"),
        ("A[0] = max(n, 1, A[1]) + min([3, 4])", "A[0] = T.max(T.max(n, 1), A[1]) + 3"),
        ("A[0] = abs(n) + n**2", "A[0] = T.abs(n) + n * n"),
        ("if n in (1, 3):\n    A[0] = 1", "if n == 1 or n == 3:\n    A[0] = 1"),
        ("if n not in [2]:\n    A[0] = 1", "if not n == 2:\n    A[0] = 1"),
        ("if 0 < n < 4:\n    A[0] = 1", "if 0 < n and n < 4:\n    A[0] = 1"),
        ("A[0] = n or 7", "A[0] = T.if_then_else(n != 0, n, 7)"),
        ("if None is not None and nothing:\n    A[0] = nothing\nA[1] = 1", "A[1] = 1"),
        ("A[0] = 1 if len(A.shape) == 1 else nothing", "A[0] = 1"),
        ("for k, v in enumerate((5, 6)):\n    A[k] = v", "A[0] = 5\nA[1] = 6"),
        (
            "for i in range(A[0], A[0] - 2, -1):\n    A[0] = i",
            "first: T.let = A[0]\nfor k in range(2):\n    i: T.let = first - k\n    A[0] = i",
        ),
        ("A[0] = len(A) + divmod(n, 3)[1]", "A[0] = 8 + n % 3"),
        ("A[0] = int(F[0]) + round(n)", "A[0] = T.int64(F[0]) + n"),
        ("F[0] = max(F[1], 1.0)", "F[0] = T.max(1.0, F[1])"),
        ("A[0] = any(A[k] > 0 for k in (1, 2))", "A[0] = A[1] > 0 or A[2] > 0"),
        (
            "A[0] = 1 if n > 0 else nope if False else 2 if n < 0 else 3 if True else nope",
            "A[0] = T.if_then_else(n > 0, 1, T.if_then_else(n < 0, 2, 3))",
        ),
        ("a = b = 0\nA[0] = a + b", "a = 0\nb = 0\nA[0] = a + b"),
        ("A[0] = A[1] = A[0] + 1", "x: T.let = A[0]\nA[0] = x + 1\nA[1] = x + 1"),
        (
            "A[0], A[1] = A[1], A[0]",
            "y: T.let = A[0]\nA[0] = A[1]\nA[1] = y",
        ),
        (
            "for i in range(6, 0, -2):\n    A[i] = 1",
            "for k in range(3):\n    i: T.let = 6 - k * 2\n    A[i] = 1",
        ),
        (
            "if n > 0:\n    A[0] = 1\nelif 1 > 2:\n    A[0] = nothing\nelif True:\n    A[0] = 2",
            "if n > 0:\n    A[0] = 1\nelse:\n    A[0] = 2",
        ),
        (
            "with T.attr(0, 'a', 1), T.attr(0, 'b', 2):\n    A[0] = 1",
            "T.attr(0, 'a', 1)\nT.attr(0, 'b', 2)\nA[0] = 1",
        ),
        (
            "def twice(x):\n    total = 0\n    for _ in range(2):\n        total += x\n"
            "    return total\nA[0] = twice(n)",
            "A[0] = n + n",
        ),
        (
            "s = 0\n@T.inline\ndef add(x):\n    nonlocal s\n    s += x\nadd(n)",
            "s = 0\ns = s + n",
        ),
    ],
)
def test_a_form_builds_what_its_plain_spelling_builds(same, written, plain):
    same(written, plain)


def test_numpy_scalars_and_enum_members_are_numbers(same):
    class Mode(enum.IntEnum):
        FAST = 3

    names = {"k": np.int64(2), "x": np.float32(0.5), "Mode": Mode, "np": np}
    same("A[k] = Mode.FAST\nF[0] = x * T.cast(n, np.float32)", "A[2] = 3\nF[0] = 0.5 * n", names)


def test_a_plain_python_helper_builds_and_emits(same):
    def clear(buffer, count):
        with T.serial(count) as i:
            T.buffer_store(buffer, i * 2, [i])

    same("clear(A, n)", "for i in range(n):\n    A[i] = i * 2", {"clear": clear})


def test_an_attribute_that_holds_a_scalar_can_be_updated(same):
    @T.meta_class
    class Counter:
        def __init__(self):
            self.count = T.local_scalar("int32")

        @T.inline
        def bump(self):
            self.count += 1

    same("c = Counter()\nc.count = 0\nc.bump()", "c: T.int32 = 0\nc += 1", {"Counter": Counter})


def test_an_inline_function_returns_a_value_and_leaves_only_itself():
    @T.inline
    def squared(x, exact=True):
        if not exact:
            return x
        y = x * x
        return y

    @T.prim_func(private=True)
    def main(A: T.Buffer((2,), "int32")):
        A[0] = squared(A[1]) + squared(1, exact=False)

    @T.prim_func(private=True)
    def plain(A: T.Buffer((2,), "int32")):
        y = A[1] * A[1]
        A[0] = y + 1

    assert_structural_equal(main, plain)


def test_a_macro_that_is_not_hygienic_sees_its_callers_names():
    offset = 1

    def define(hygienic):
        @T.macro(hygienic=hygienic)
        def fill(A):
            A[0] = offset

        @T.prim_func
        def main(A: T.Buffer((1,), "int32")):
            offset = T.meta_var(2)  # noqa: F841
            fill(A)

        return main.body.value.value

    assert (define(True), define(False)) == (1, 2)


def test_each_expansion_of_a_block_has_its_own_name(kernel):
    function = kernel(
        "@T.inline\ndef step():\n    with T.sblock('b'):\n        A[0] = 1\nstep()\nstep()"
    )
    names = [node.name_hint for node in walk(function) if hasattr(node, "name_hint")]
    assert names == ["root", "b", "b_1"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("A[8] = 1", "index-out-of-range"),
        ("A[0] == 1", "unused-comparison"),
    ],
)
def test_a_likely_mistake_warns_at_its_line(kernel, body, code):
    with pytest.warns(DiagnosticWarning) as caught:
        kernel(body)
    (diagnostic,) = caught[0].message.diagnostics
    assert (diagnostic.code, caught[0].lineno) == (code, 3 + body.count("\n"))


@pytest.mark.parametrize(
    "body",
    [
        "A[0] = " + " + ".join(["A[1]"] * 2000),
        "if n == 0:\n    A[0] = 0\n"
        + "".join(f"elif n == {k}:\n    A[0] = {k}\n" for k in range(500)),
        "A[0] += 1\n" * 10_000,
        "A[0] = " + "".join(f"{k} if n == {k} else " for k in range(500)) + "0",
        "if " + " and ".join(f"n > {k}" for k in range(2000)) + ":\n    A[0] = 1",
        "".join(f"{' ' * k}for i{k} in range(2):\n" for k in range(90)) + " " * 90 + "A[0] = 1",
    ],
    ids=["sum", "elifs", "statements", "conditionals", "conjunction", "nest"],
)
def test_long_programs_parse_print_and_compare_without_recursing(kernel, body):
    function = kernel(body)
    assert_structural_equal(parse(function.script()), function)


def test_a_warning_filter_can_make_a_warning_an_error(kernel):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(DiagnosticWarning, match="past the end"):
            kernel("for i in range(2):\n    A[8] = 1")


@T.inline
def countdown(A, k):
    if k:
        put(A, k)
        countdown(A, k - 1)


@T.inline
def put(A, k):
    A[k] = k


def test_an_inline_function_can_call_itself_and_one_defined_after_it(same):
    same("countdown(A, 2)", "A[2] = 2\nA[1] = 1", {"countdown": countdown})
