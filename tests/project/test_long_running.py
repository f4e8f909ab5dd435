"""A process that keeps parsing and building stays right, and stays the same size."""

import gc
import linecache
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from irloom.runtime import build
from irloom.script import parse

MODULE = """\
from irloom.script import ir as I, tirx as T
@I.ir_module
class Module:
    @T.prim_func
    def main(A: T.Buffer((4,), "int32")):
        for i in range(4):
            A[i] = i + {}
"""


@pytest.mark.parametrize("backend", ["python", "auto"])
def test_eight_threads_parse_and_build_at_once(backend):
    def work(k):
        out = np.zeros(4, "int32")
        build(parse(MODULE.format(k)), backend=backend)(out)
        return out.tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(48))) == [list(range(k, k + 4)) for k in range(48)]
    assert gc.isenabled()


def test_redefining_a_module_leaves_nothing_behind(monkeypatch):
    def blocks_after(turns):
        for k in turns:
            text = MODULE.format(k)
            linecache.cache["<cell>"] = len(text), None, text.splitlines(keepends=True), "<cell>"
            exec(compile(text, "<cell>", "exec"), {})
            parse(text)
        gc.collect()
        return sys.getallocatedblocks()

    monkeypatch.setitem(linecache.cache, "<cell>", None)
    warm = blocks_after(range(600))
    assert blocks_after(range(600, 1600)) - warm < 500


def test_a_collector_that_the_user_switched_off_stays_off():
    gc.disable()
    try:
        build(parse(MODULE.format(0)), backend="python")
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_the_collector_stays_on_during_a_parse():
    text = "@T.prim_func\ndef f(A: T.Buffer((1,), 'bool')):\n    A[0] = is_on()\n"
    assert parse(text, {"is_on": gc.isenabled}).body.value.value == 1
