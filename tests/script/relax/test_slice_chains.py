"""A long chain of slices of a symbolic axis stays small, and keeps its right length."""

import cProfile
import pstats
import random

import pytest

from irloom import parse
from irloom.ir import IntImm, rewrite, walk
from irloom.ir.algebra.simplify import simplify
from irloom.script import DiagnosticError

END = 2**63 - 1


def chain(slices):
    lines = [f"x = R.strided_slice(x, [0], [{a}], [{b}], [{c}])" for a, b, c in slices]
    body = "".join(f"    {line}\n" for line in [*lines, "return x"])
    return parse(f"@R.function\ndef f(x: R.Tensor(('n',), 'int32')):\n{body}")


@pytest.mark.parametrize("bounds", [(1, END, 1), (1, -1, 1), (-2, 0, -1)])
def test_the_last_extent_and_each_printed_line_do_not_grow(bounds):
    short, long = chain([bounds] * 60), chain([bounds] * 120)
    assert len(list(walk(long.ret_ty))) == len(list(walk(short.ret_ty)))
    assert len(long.script()) < 2.5 * len(short.script())


def test_the_work_of_parsing_grows_with_the_length_of_a_chain_and_no_faster():
    def calls(length):
        with cProfile.Profile() as profile:
            chain([(1, "n", 1)] * length)
        return pstats.Stats(profile).total_calls

    assert calls(200) < 2.2 * calls(100)


def test_an_extent_that_was_right_in_a_branch_is_checked_again_after_it():
    text = """
@R.function
def f(x: R.Tensor(ndim=1), p: R.Prim("bool")):
    kept = [T.int64()]
    kept = I.meta_var([kept[0], kept[0] + 1])
    if p:
        y = R.match_cast(x, R.Tensor((kept[0],)))
        z = R.zeros((kept[1],), "float32")
    else:
        z = x
    return R.zeros((kept[1],), "float32")
"""
    with pytest.raises(DiagnosticError) as caught:
        parse(text)
    assert [(d.code, d.span.line) for d in caught.value.diagnostics] == [("undefined-variable", 11)]


@pytest.mark.parametrize("seed", range(12))
def test_the_inferred_length_is_pythons(seed):
    choose = random.Random(seed).choice
    forwards = [(0, END), (2, END), (1, -2), (3, 700), (-600, END), (-650, -1), (-900, 800)]
    backwards = [(-1, -END), (-2, 1), (800, 2), (-3, -500), (END, -END)]
    slices = [(1, END, 1)] * 40
    for _ in range(5):
        sign = choose([1, -1])
        slices.append((*choose(forwards if sign > 0 else backwards), sign * choose([1, 1, 2, 3])))
    function = chain(slices)
    (extent,), (size,) = function.ret_ty.shape.values, function.params[0].ty.shape.values
    for n in (0, 41, 45, 77, 1000, 5000):
        expected = range(n)
        for bounds in slices:
            expected = expected[slice(*bounds)]
        assert evaluated(extent, size, n) == len(expected)


def evaluated(extent, size, n):
    return simplify(
        rewrite(extent, lambda node: IntImm(n, size.ty) if node is size else None)
    ).value
