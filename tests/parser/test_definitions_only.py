"""`definitions_only` takes what a whole script's definitions need, and runs nothing."""

import math

import pytest

from irloom.script import DiagnosticError, parse

KERNEL = '@T.prim_func\ndef fill(A: T.Buffer(SHAPE, "int32")):\n    A[0] = 1\n'


def extent(script):
    return parse(script, definitions_only=True).params[0].ty.shape[0].value


@pytest.mark.parametrize(
    "before",
    [
        "import numpy as np, tvm.testing\nfrom tvm import te\nSHAPE = (4,)\nx = np.ones(3)\n",
        "from tvm.script import tirx as T, printer\nN = 2\nN = N * 2\nSHAPE = (N,)\nprint(SHAPE)\n",
        "from numpy import *\nSHAPE = [4]\nprint('shape', SHAPE)\n",
        "def twice(n):\n    return 2 * n\nSHAPE = (twice(2),)\n",
        "import pytest\nSHAPE = (4,)\n@pytest.fixture\ndef data():\n    return open(SHAPE)\n",
        "SHAPE = (4,)\nif __name__ == '__main__':\n    open('ran', 'w')\n",
        "SHAPE = (2,)\nif len(SHAPE) == 1:\n    SHAPE = (4,)\n",
    ],
)
def test_what_a_definition_does_not_need_is_passed_over(before):
    assert extent(f"{before}{KERNEL}SHAPE = None\nlib = tvm.compile(fill)\n") == 4


def test_a_decorator_is_found_under_any_name():
    head = "from tvm.script.tirx import prim_func as f\nkernel = f(s_tir=True)\nSHAPE = 4\n"
    assert extent(head + KERNEL.replace("T.prim_func", "kernel")) == 4


def test_a_quoted_annotation_gets_its_constants():
    assert extent("N = 4\n@T.prim_func\ndef f(A: 'T.Buffer((N,))'):\n    A[0] = 1\n") == 4


@pytest.mark.parametrize(
    "change",
    [
        "SHAPE.append(2)",
        "SHAPE[0] = 8",
        "alias = SHAPE\nalias.clear()",
        "from random import shuffle\nshuffle(SHAPE)",
        "def grow():\n    SHAPE.append(2)\ngrow()",
        "def grow():\n    global SHAPE\n    SHAPE = (8,)\ngrow()",
        "print(SHAPE.pop())",
        "globals()['SHAPE'] = (8,)",
        "from config import *",
        "from config import SHAPE",
        "del SHAPE",
    ],
)
def test_a_statement_that_may_change_a_needed_value_is_refused(change):
    with pytest.raises(DiagnosticError):
        extent(f"SHAPE = [4]\n{change}\n{KERNEL}")


def test_a_script_without_definitions_is_refused():
    with pytest.raises(DiagnosticError, match="no-definition"):
        extent("import numpy\nprint(1)\n")


def test_text_can_import_a_module_that_it_was_given():
    text = "import math as m\n@T.prim_func\ndef f(A: T.Buffer((1,), 'float64')):\n    A[0] = m.pi\n"
    assert parse(text, {"math": math}).body.value.value == math.pi
