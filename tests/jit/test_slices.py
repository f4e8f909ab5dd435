"""A slice is a view, as in NumPy."""

import itertools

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
        m[i] = m[j, ::-1]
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

    def make():
        whole = np.arange(6)
        return whole[1:], whole[:-1]

    agree(f, make=make)


@pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")
@pytest.mark.parametrize("value", [True, 300, 2.5, np.int64(300), (1, 2), np.ones(2)])
def test_a_slice_is_filled_as_numpy_converts(value, agree):
    @jit
    def f(a, value):
        a[1:] = value

    agree(f, np.zeros(3, np.uint8), value)
