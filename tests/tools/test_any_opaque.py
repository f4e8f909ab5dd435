"""A correct program stays correct when some of its expressions become unknown."""

import ast
import random
from pathlib import Path

import pytest

from irloom.tools import check

HEAD = """\
from typing import TypeVar
import tvm
from config import cfg
from tvm.relax import BasePyModule
from tvm.script import ir as I, relax as R, tirx as T
from tvm.script.tirx import tile as Tx
"""
TESTS = Path(__file__).parents[1]
PROGRAMS = sorted((TESTS / "script/relax/programs").glob("*.tvmscript"))
KERNEL = """
@T.inline
def clamp(x, low, high=None):
    if high is None:
        return T.max(x, low)
    return T.min(T.max(x, low), high)

@T.prim_func(s_tir=True)
def f(a: T.handle, B: T.Buffer((8, "m"), "float32"), k: T.int64) -> T.int32:
    T.func_attr({"tirx.noalias": True})
    n = T.int64()
    A = T.match_buffer(a, (n, 8), "int32", scope="global")
    total = 0
    index = T.meta_var([0, 1])
    for shift in (1, 2):
        if shift > 1:
            B[0, 0] = earlier
        earlier = T.meta_var(B[tuple(index)])
    for i, j in T.grid(n, 8):
        with T.sblock("b"):
            vi, vj = T.axis.remap("SR", [i, j])
            T.reads(A[vi, 0:8])
            with T.init():
                B[vj, 0] = 0.5
            wide: T.let[T.int64] = vi + k
            B[vj, A[vi, vj]] += clamp(B[vj, m - 1], 0.0) if wide < 4 and vj != 2 else 1.0
    total += B[0, 0]
    while total / 2 > 1:
        total = total / 2
    if len(index) == 3:
        B[0, 1] = 0.0
    return 0
"""


class Hiding(ast.NodeTransformer):
    """Replaces expressions at random, but not decorators or what a call or an attribute is of."""

    def __init__(self, seed, rate):
        self.random, self.rate = random.Random(seed), rate

    def visit(self, node):
        is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.JoinedStr)
        if is_value and is_read and self.random.random() < self.rate and not declares(node):
            return ast.Attribute(ast.Name("cfg", ast.Load()), "value", ast.Load())
        if isinstance(node, ast.JoinedStr):
            return node
        kept = {
            name: getattr(node, name) for name in ("decorator_list", "func") if name in node._fields
        }
        for name in kept:
            setattr(node, name, None)
        self.generic_visit(node)
        for name, part in kept.items():
            setattr(node, name, part)
        return node


def declares(node):
    """A quoted dimension binds a name, which no value from outside would."""
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    return any(text in ("m", "n") for text in texts)


def hidden(text, seed, rate):
    return HEAD + ast.unparse(Hiding(seed, rate).visit(ast.parse(text)))


@pytest.mark.parametrize(
    ("text", "rounds"),
    [pytest.param(path.read_text(), 6, id=path.stem) for path in PROGRAMS]
    + [pytest.param(KERNEL, 80, id="kernel")],
)
def test_no_error_is_reported(write, text, rounds):
    report = check(write("whole.py", HEAD + text))
    assert report.ok and report.checked
    partly = 0
    for seed in range(rounds):
        report = check(write("hidden.py", changed := hidden(text, seed, (0.03, 0.15)[seed % 2])))
        assert report.ok, f"{changed}\n{report.diagnostics}"
        partly += len(report.partly_checked)
    assert partly
