"""A language that adds to tirx is parsed and run with it."""

import numpy as np
import pytest

from irloom.ir import (
    Node,
    Var,
    node,
)
from irloom.parser import (
    register_language,
)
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
