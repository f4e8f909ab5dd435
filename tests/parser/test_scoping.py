"""A name never silently means another binding than it would in Python."""

import itertools

import numpy as np
import pytest

from irloom.ir import assert_structural_equal


def test_a_global_does_not_stand_in_for_a_finished_loops_variable(errors):
    found = errors("for i in range(4):\n    A[i] = 1\nA[i] = 2", {"i": 0})
    assert found == [("out-of-scope", "i")]


def test_a_name_bound_again_in_a_block_cannot_be_read_after_it(errors):
    assert errors("if n > 5:\n    n = 5\nA[0] = n") == [("out-of-scope", "n")]


def test_a_sibling_branch_still_sees_the_outer_name(same):
    same(
        "if n > 5:\n    n: T.let = 5\n    A[0] = n\nelse:\n    A[0] = n",
        "if n > 5:\n    m: T.let = 5\n    A[0] = m\nelse:\n    A[0] = n",
    )


@pytest.mark.parametrize("update", ["n = n - 1", "n -= 1", "g += 1"])
def test_an_update_that_the_next_turn_would_not_see_is_refused(errors, update):
    assert errors(f"for i in range(4):\n    {update}", {"g": 0}) == [("lost-update", update)]


@pytest.mark.parametrize(
    ("before", "update", "blamed"),
    [
        ("x = A", "x = F", "x = F"),
        ("x = 0", "x: T.int32 = x + 1", "x: T.int32 = x + 1"),
        ("x = 0", "for x in range(2): pass", "x"),
    ],
)
def test_no_kind_of_rebinding_is_lost_between_turns(errors, before, update, blamed):
    found = errors(f"{before}\nfor i in range(4):\n    T.call_extern('void', 'f', x)\n    {update}")
    assert found == [("lost-update", blamed)]


@pytest.mark.parametrize(
    "body",
    [
        "for v in (A[0], 2):\n    A[0] = 5\n    A[1] = v\n    break",
        "d = {'k': A[0]}\nA[0] = 5\nA[1] = d['k']",
        "f = lambda v=A[0]: v\nA[0] = 5\nA[1] = f()",
    ],
)
def test_a_python_value_keeps_what_memory_held_when_it_was_made(same, body):
    same(body, "v: T.let = A[0]\nA[0] = 5\nA[1] = v")


@pytest.mark.parametrize(
    "value", ["{3: 5}.get(n, 7)", "{3: 5}[n]", "np.ones(3)[n]", "np.exp(F[0])"]
)
def test_python_is_not_given_a_run_time_value_to_misread(errors, value):
    assert [code for code, _ in errors(f"A[0] = {value}", {"np": np})] == ["run-time-value"]


def test_a_list_that_is_appended_to_keeps_what_memory_held(kernel):
    gathered = kernel("l = []\nl.append(A[0])\nA[0] = 5\nA[1] = l[0]", trusted=True)
    assert_structural_equal(gathered, kernel("v: T.let = A[0]\nA[0] = 5\nA[1] = v"))


def test_an_endless_iterator_is_unrolled_only_up_to_its_break(same):
    body = "for k, _ in enumerate(count()):\n    if k == 2:\n        break\n    A[k] = 1"
    same(body, "A[0] = 1\nA[1] = 1", {"count": itertools.count, "enumerate": enumerate})


def test_an_unrolled_loop_is_its_turns_written_out(same):
    same("t = T.meta_var(0)\nfor k in (1, 2):\n    t = T.meta_var(t + k)\nA[k] = t", "A[2] = 3")


def test_a_plain_function_cannot_update_a_variable_of_the_kernel(errors):
    found = errors("x = 1\ndef f():\n    nonlocal x\n    x = 5\nf()")
    assert found == [("unsupported", "nonlocal x")]


def test_a_while_condition_counts_as_a_read(errors):
    assert errors("while n > 0:\n    n = 0") == [("lost-update", "n = 0")]


def test_a_temporary_may_share_a_globals_name(same):
    body = "for i in range(4):\n    x = A[i]\n    A[i] = x"
    same(body, body, {"x": 1})


def test_a_parameter_can_be_rebound_before_a_loop_that_updates_it(same):
    same("n = n + 1\nwhile n > 0:\n    n -= 1", "m = n + 1\nwhile m > 0:\n    m -= 1")


def test_a_comprehensions_variable_stays_inside_it(errors):
    assert errors("A[0] = sum([k for k in (1, 2)])\nA[1] = k") == [("undefined-name", "k")]


def test_a_lambda_sees_the_current_value_of_a_variable(same):
    same("s = 0\nread = lambda: s + 1\ns = 2\nA[0] = read()", "s = 0\ns = 2\nA[0] = s + 1")


@pytest.mark.parametrize(
    "statement",
    [
        "A[0] = bump() if n > 0 else 0",
        "if n > 0 and bump() > 0:\n    pass",
        "while bump() > 0:\n    pass",
    ],
)
def test_an_effect_cannot_move_out_of_the_expression_that_holds_it(errors, statement):
    found = errors(f"@T.inline\ndef bump():\n    A[0] += 1\n    return A[1]\n{statement}")
    assert [code for code, _ in found] == ["unsupported"]


def test_statements_from_an_elif_condition_run_only_if_it_is_reached(same):
    same(
        "@T.inline\ndef next_one():\n    t = n + 1\n    return t\n"
        "if n > 0:\n    A[0] = 1\nelif next_one() > 0:\n    A[0] = 2",
        "if n > 0:\n    A[0] = 1\nelse:\n    t = n + 1\n    if t > 0:\n        A[0] = 2",
    )


def test_an_inline_function_cannot_break_its_callers_loop(errors):
    body = "@T.inline\ndef leave():\n    break\nfor i in range(2):\n    leave()"
    assert errors(body) == [("misplaced", "break")]


def test_an_unrolled_loop_cannot_break_the_loop_around_it(errors):
    body = "for i in range(2):\n    for k in (0, 1):\n        if n > 0:\n            break"
    assert errors(body) == [("unsupported", "break")]
