"""Two functions of a module never answer to one symbol."""

import numpy as np
import pytest

from irloom.runtime import build, to_tvm
from irloom.script import ir as I
from irloom.script import tirx as T


def scaler(factor, **attrs):
    @T.prim_func
    def scale(A: T.Buffer((1,))):
        T.func_attr(attrs)
        A[0] = A[0] * factor

    return scale


def scalers(**attrs):
    @I.ir_module
    class Scalers:
        double = scaler(2, **attrs)
        triple = scaler(3, **attrs)

    return Scalers


def test_kernels_of_one_factory_take_the_names_of_their_members(tvm):
    module = scalers()
    assert [f.attrs["global_symbol"] for f in module.values()] == ["double", "triple"]
    assert module["triple"].span.text == scaler(3).span.text
    compiled = tvm.compile(to_tvm(module), target="llvm")
    for name, expected in (("double", 2), ("triple", 3)):
        cell = tvm.runtime.tensor(np.ones(1, "float32"))
        compiled[name](cell)
        assert cell.numpy()[0] == expected


def test_a_symbol_that_two_kernels_ask_for_picks_neither():
    built, cell = build(scalers(global_symbol="same")), np.ones(1, "float32")
    built["double"](cell)
    assert cell[0] == 2
    with pytest.raises(KeyError, match="double, triple"):
        built["same"]
