"""Searches, messages and `else` on a loop mean what they mean in Python."""

import numpy as np
import pytest

from irloom import jit
from irloom.script import DiagnosticError

pytestmark = pytest.mark.usefixtures("native")
strict = jit(strict=True)


@pytest.mark.parametrize("x", [3, 4.0, np.float32(3), np.int8(1)])
def test_a_search_gives_pythons_bool(x, agree):
    @strict
    def f(x):
        count = (x in (3, 4)) + (x in [1, 3]) + (x in {3, "a"})
        return count, 3 in (x, 5), x not in (np.int64(1),), x in (None, 1)

    agree(f, x)


def test_a_search_finds_a_nan_that_is_the_same_object(agree):
    f = strict(lambda x, y: (x in (1, y), x in (np.nan,)))
    for pair in ((np.nan, np.nan), (float("nan"), np.nan), (2.0, 2.0)):
        agree(f, *pair)


def test_a_tuple_is_searched_for_among_tuples(agree):
    f = strict(lambda i, j: (i, j) in ((0, 1), (2, 3)))
    for pair in ((0, 1), (0, 3), (np.int8(2), 3)):
        agree(f, *pair)


@pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
def test_a_set_goes_by_value_and_by_hash(agree):
    agree(jit(lambda x, y: len((*{x, y},))), 1, 1)
    agree(jit(lambda x: x in {0.1, 0.2}), np.float32(0.1))


def test_a_number_compares_with_none_and_with_strings(agree):
    @strict
    def runs(values, tolerance):
        last, count = None, 0
        for value in values:
            count += value != last
            last = value
        return count, tolerance == "auto"

    for tolerance in (1, np.float64(2), "auto"):
        agree(runs, np.array([1, 1, 2]), tolerance)


def test_the_message_of_an_assert_is_evaluated_only_on_failure(agree):
    def noted(values):
        values[0] = 9
        return "noted"

    @strict
    def f(values, n):
        assert n > 0, noted(values)
        assert n > 1, f"{values[n - 1]} is alone"

    for n in range(4):
        agree(f, np.zeros(1), n)


@pytest.mark.parametrize("x", [-1, 7, 7.25, np.uint8(200)])
def test_a_message_shows_the_numbers_of_the_call(x):
    @strict
    def f(values, x):
        if x < 0:
            raise ValueError(f"{{x}} is {x:>4}, for {values.dtype} of shape {values.shape}")
        assert x < 5, f"{x} is {x - 5:.1f} too large: {x > 5}"

    messages = set()
    for function in (f, f.__wrapped__):
        with pytest.raises((ValueError, AssertionError)) as caught:
            function(np.ones(2), x)
        messages.add((caught.type, caught.value.args[0].partition("\n")[0]))
    assert len(messages) == 1


def test_else_runs_unless_its_loop_is_broken(agree):
    def find(values, wanted):
        for i in range(len(values)):
            if values[i] == wanted:
                return i
            if values[i] < 0:
                break
        else:
            return -1
        return -2

    @strict
    def f(values, n):
        total = 0
        for k in range(n):
            for value in values:
                if value == k:
                    break
            else:
                total += 10 * find(values, k + 1)
                if k == 6:
                    break
                continue
            total += 1
        else:
            total = -total
        while n > 0:
            n -= 2
            if n == 3:
                break
        else:
            return total, n
        return total

    for n in range(9):
        agree(f, np.array([1, 3, -1 if n % 2 else 9]), n)


@pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
def test_a_key_function_is_not_called_at_capture(capsys):
    assert jit(lambda: max((1,), key=print))() == 1
    assert capsys.readouterr().out == "1\n"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("x.total = 1", "assignment to an attribute cannot"),
        ("g = lambda: x", "a `lambda` that is made here"),
        ("raise ValueError(locals())", "`locals` in the making of an error"),
        ("z = 0\n    for _ in range(x): z = z * z + 1j", "start a complex number at `0j`"),
    ],
)
def test_a_break_says_what_stood_in_the_way(statement, words, load):
    with pytest.raises(DiagnosticError, match=words):
        strict(load(f"def f(x):\n    {statement}\n").f)(1)
