"""Machine code reads NumPy's structs only where they are laid out as it expects."""

import numpy as np
import pytest

import irloom
from irloom.runtime import arguments, build
from irloom.runtime.core import array_layout as layout
from irloom.script import DiagnosticError, parse

pytest.importorskip("llvmlite")


def test_this_numpy_is_known():
    assert layout.is_known()


@pytest.mark.parametrize(
    ("name", "shift"),
    [
        *[(name, -8) for name in ("TYPE", "DATA", "RANK", "DTYPE", "FLAGS", "STRIDES")],
        *[("SHAPE", 8), ("SCALAR_TYPE", 8), ("BYTE_ORDER", 1), ("WRITEABLE", 0x400)],
    ],
)
def test_a_field_that_has_moved_is_noticed(name, shift, monkeypatch):
    monkeypatch.setattr(layout, name, getattr(layout, name) + shift)
    assert not layout.is_known.__wrapped__()


def test_kernels_run_through_python_s_checks_on_an_unknown_layout(monkeypatch):
    monkeypatch.setattr(layout, "is_known", lambda: False)
    text = "@T.prim_func\ndef f(A: T.Buffer((2,)), x: T.float32, k: T.int32):\n    A[k] = x\n"
    kernel, cells, called = build(parse(text), "llvm"), np.zeros(2, "float32"), []
    check = arguments._bind_array
    monkeypatch.setattr(arguments, "_bind_array", lambda *args: called.append(check(*args)))
    kernel(cells, 3, 0)
    kernel(cells, 4, 1)
    assert (cells.tolist(), len(called)) == ([3, 4], 2)


def test_the_jit_leaves_a_function_to_python_on_an_unknown_layout(monkeypatch):
    def first(values):
        return values[0]

    monkeypatch.setattr(layout, "is_known", lambda: False)
    with pytest.raises(DiagnosticError, match="lays out its arrays"):
        irloom.jit(first, strict=True)(np.ones(2))
