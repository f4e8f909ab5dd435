"""A slice is a view, as in NumPy."""

import itertools
from functools import partial

import numpy as np
import pytest

from irloom import jit

pytestmark = pytest.mark.usefixtures("native")
strict = jit(strict=True)
BOUNDS = [-(2**63), -6, -2, 0, 1, 4, 5, 2**63 - 1]


def test_slices_select_what_numpys_do(agree):
    @strict
    def f(a, i, j, k):
        return a[i:j:k].copy(), a[i::k].copy(), a[:j:k].copy(), a[i:j][::-1].copy()

    for size, *bounds in itertools.product([5, 0], BOUNDS, BOUNDS, [-(2**63), -2, 0, 1, 3]):
        agree(f, np.arange(size), *bounds)


@pytest.mark.parametrize("order", "CF")
def test_rows_and_columns_are_read_and_assigned(order, agree):
    @strict
    def f(m, i, j):
        m[i:j, 1] = 7
        m[:, j] = m[:, 0]
        m[i] = m[j].copy()[::-1]
        m[1:] = m[:-1]
        m[:, 1:] = m[i, :-1]
        m[:i] = m[j:]
        return m[:, i][j]

    for i, j in itertools.product(range(-4, 5), repeat=2):
        agree(f, make=lambda i=i, j=j: (np.arange(12.0).reshape(3, 4).copy(order), i, j))


def test_an_assignment_reads_an_overlapping_argument_first(agree):
    @strict
    def f(a, b):
        a[:] = b

    def views(start):
        whole = np.arange(10)
        return whole[start : start + 5], whole[:5]

    for start in (5, 1, 5, 0):
        agree(f, make=partial(views, start))


def test_a_vector_shifts_within_itself(agree):
    @strict
    def f(a, i, j):
        a[i : i + 3] = a[j : j + 3]

    for step, *rest in itertools.product([1, -1], range(7), range(7)):
        agree(f, make=lambda step=step, rest=rest: (np.arange(7)[::step], *rest))


@pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
def test_overlapping_vectors_of_two_strides_are_left_to_numpy(agree):
    @jit
    def f(a):
        a[::2] = a[:3]

    agree(f, np.arange(6))


def test_a_huge_bound_is_clamped(agree):
    agree(strict(lambda a, n: len(a[:n])), np.ones(3), np.uint64(2**64 - 1))


@pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
@pytest.mark.parametrize("value", [True, 300, 2.5, np.int64(300), (1, 2), np.ones(2)])
def test_a_slice_is_filled_as_numpy_converts(value, agree):
    @jit
    def f(a, value):
        a[1:] = value

    agree(f, np.zeros(3, np.uint8), value)
