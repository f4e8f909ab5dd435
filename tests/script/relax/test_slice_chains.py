"""A long chain of slices of a symbolic axis stays small, and keeps its right length."""

import random

import pytest

from irloom import parse
from irloom.ir import IntImm, rewrite, walk
from irloom.ir.algebra.simplify import simplify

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
