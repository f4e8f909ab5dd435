"""A language that adds to tirx is parsed and run with it."""

from contextlib import contextmanager

import numpy as np
import pytest

from irloom.ir import (
    Node,
    Var,
    node,
)
from irloom.parser import decorate, register_language
from irloom.runtime import build
from irloom.script import Frame, Tirx
from irloom.script import tirx as T


class Twice(Frame):
    runs_once = False

    def wrap(self, builder, body):
        return Repeat(body)


@node("more.Repeat")
class Repeat(Node):
    body: Node

    def lower(self):
        from irloom.ir import For

        return For(T.int32(0), T.int32(2), Var("turn", T.int32.ty), self.body)


class More(Tirx):
    language = "tirx with more"


@T.inline
def increment(A, i):
    A[i] += 1


more = register_language("more", T, kernel=More, twice=Twice, increment=increment)


def test_tirx_can_be_extended_and_run():
    @more.kernel
    def count(A: more.Buffer((2,), "int32"), n: more.int32):
        with more.twice():
            more.increment(A, more.min(n, 5))

    out = np.zeros(2, "int32")
    build(count)(out, 1)
    assert out.tolist() == [0, 2]
    with pytest.raises(IndexError) as caught:
        build(count)(out, 3)
    assert caught.value.span.callers[0].text == "more.increment(A, more.min(n, 5))"


@contextmanager
def turns(count):
    with T.serial(count):
        yield


@pytest.mark.parametrize(
    "loop",
    [
        lambda A: more.twice(),
        lambda A: T.While(A[1] < 2),
        lambda A: T.serial(2),
        lambda A: turns(2),
    ],
    ids=["an outside frame", "T.While", "T.serial", "a context manager"],
)
def test_a_sum_grows_to_64_bits_in_a_loop_that_is_written_as_with(loop):
    @more.kernel
    def total(A: T.Buffer((2,), "int64")):
        s = 0
        with loop(A):
            s += 2_000_000_000
            A[1] += 1
        A[0] = s

    out = np.zeros(2, "int64")
    build(total, "python")(out)
    assert out.tolist() == [4_000_000_000, 2]


def test_a_branch_that_is_written_as_with_is_not_taken_for_a_loop():
    @T.prim_func
    def total(A: T.Buffer((1,), "int64")):
        s = 0
        with T.If(A[0] > 0), T.Then():
            s += 1_000_000
        A[0] = s

    assert "s: T.int32" in total.script()


@pytest.mark.parametrize(
    ("stated", "expected"), [({}, [T.exp]), ({"hooks_language_calls": False}, [])]
)
def test_a_call_hook_that_overrides_that_of_tirx_sees_its_functions(stated, expected):
    seen = []

    def call(self, callee, args, kwargs):
        seen.append(callee)
        return Tirx.call(self, callee, args, kwargs)

    @decorate(type("Watching", (Tirx,), {"call": call, **stated}))
    def kernel(A: T.Buffer((1,))):
        A[0] = T.exp(A[0])

    assert seen == expected
