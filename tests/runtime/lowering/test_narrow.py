"""Buffers of float8, float6, float4 and int4, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from irloom.ir.types import NARROW_FLOATS
from irloom.script import DiagnosticError

CONVERT = """
def f(X: T.Buffer(("n",)), Q: T.Buffer(("n",), "{0}"), Y: T.Buffer(("n",))):
    for i in range(len(X)):
        Y[i] = T.cast(Q[i], "float32")
        Q[i] = T.cast(X[i], "{0}")
"""


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_every_code_and_every_tie_converts_as_in_numpy(make, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    codes = np.arange(1 << int(name[5]), dtype="uint8").view(dtype)
    with np.errstate(all="ignore"):
        values = np.unique(codes.astype("float32"))
        values = values[np.isfinite(values) & ((values == 0) | (abs(values) > 1e-38))]
        ends = np.append(values, values[-1] + (values[-1] - values[-2])).astype("float64")
        ties = ((ends[1:] + ends[:-1]) / 2).astype("float32")
        odd = np.array([np.inf, -np.inf, 3e38, -1e-30, -0.0, *[np.nan] * ("8" in name)], "float32")
        x = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), odd])
        q, y = np.resize(codes, len(x)), np.zeros_like(x)
        before, after = q.astype("float32"), x.astype(dtype).astype("float32")
    make(CONVERT.format(name))(x, q, y)
    np.testing.assert_array_equal(y, before)
    np.testing.assert_array_equal(q.astype("float32"), after)
    assert (np.signbit(q.astype("float32")) == np.signbit(after))[after == after].all()


def test_four_bit_integers_wrap(make):
    kernel = make("""
    def f(Q: T.Buffer((16,), "int4"), U: T.Buffer((16,), "uint4"), Y: T.Buffer((16,), "int32")):
        for i in range(16):
            Y[i] = T.cast(Q[i], "int32") * 100
            Q[i] = Q[i] * T.cast(3, "int4")
            U[i] = T.cast(i + 9, "uint4")
    """)
    values = np.arange(-8, 8)
    q, u, y = values.astype(ml_dtypes.int4), np.zeros(16, ml_dtypes.uint4), np.zeros(16, "int32")
    kernel(q, u, y)
    assert (y == values * 100).all()
    assert (q.astype(int) == (values * 3 + 8) % 16 - 8).all()
    assert (u.astype(int) == (np.arange(16) + 9) % 16).all()
    with pytest.raises(TypeError, match="must hold int4, not uint8"):
        kernel(np.zeros(16, "uint8"), u, y)


def test_packed_weights_are_unpacked_by_reinterpreting(make):
    kernel = make("""
    def f(W: T.Buffer((2,), "uint8"), Y: T.Buffer((5,))):
        Y[T.ramp(0, 1, 2)] = T.cast(T.reinterpret("float4_e2m1fnx2", W[0]), "float32x2")
        Y[T.ramp(2, 1, 2)] = T.cast(T.reinterpret("int4x2", W[0]), "float32x2")
        Y[4] = T.cast(W.view("float8_e4m3fn")[1], "float32")
    """)
    kernel(np.array([0xF3, 0xBC], "uint8"), y := np.zeros(5, "float32"))
    assert y.tolist() == [1.5, -6, 3, -1, -1.5]


def test_a_view_that_would_pack_is_refused(make):
    with pytest.raises(DiagnosticError, match="packs or unpacks int4"):
        make("""
        def f(Q: T.Buffer((8,), "int4")):
            T.decl_buffer((1,), "int32", data=Q.data)[0] = 1
        """)
