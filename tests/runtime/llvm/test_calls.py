"""How Python calls machine code: the native checks, their fallback, and who owns what."""

import array
import gc
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from irloom.runtime import build, lowering
from irloom.runtime.llvm import ABSENT, Dispatcher, Kernel, Variant, machine_code, unit
from irloom.script import parse

SCALE = """
@T.prim_func
def main(a: T.handle, b: T.handle, factor: T.float32, shift: T.int8):
    n = T.int64()
    A, B = T.match_buffer(a, (n,)), T.match_buffer(b, (n,))
    for i in range(n):
        B[i] = A[i + shift] * factor
"""


def kernel_of(text):
    program = lowering.lower(parse(text))
    return Kernel(program.entries["main"], program.functions)


def refuse(*args, **kwargs):
    return "refused", kwargs


def floats(count=4):
    return np.arange(count, dtype="float32")


@pytest.fixture(scope="module")
def scale():
    """Already compiled, so that calls meet the native checks first."""
    kernel = build(parse(SCALE), backend="llvm")
    kernel(floats(), floats(), 1.0, 0)
    return kernel


def test_an_ordinary_call_runs_no_python_code(scale):
    a, b, events = floats(), floats(), []
    sys.setprofile(lambda frame, event, arg: events.append(event))
    scale(a, b, 2, np.int8(0))
    sys.setprofile(None)
    assert "call" not in events
    assert b.tolist() == [0, 2, 4, 6]


class Tensor:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@pytest.mark.parametrize(
    "dress",
    [
        lambda a: a.view(type("Mine", (np.ndarray,), {})),
        lambda a: pickle.loads(pickle.dumps(a)),
        lambda a: np.frombuffer(b"\0" + a.tobytes(), "float32", offset=1),
        lambda a: array.array("f", a),
        Tensor,
    ],
)
def test_unusual_arrays_give_the_same_result(scale, dress):
    result = floats(100)
    scale(dress(floats(100)), result, np.float64(2), shift=0)
    np.testing.assert_array_equal(result, 2 * floats(100))
    scale(dress(floats(100)), result, 3.0, 0)
    np.testing.assert_array_equal(result, 3 * floats(100))


@pytest.mark.parametrize(
    ("place", "wrong", "error"),
    [
        (0, floats().astype("int32"), TypeError),
        (0, floats().astype(np.dtype("float32").newbyteorder()), TypeError),
        (0, floats(5), ValueError),
        (0, floats().reshape(4, 1), ValueError),
        (0, floats(8)[::2], ValueError),
        (0, None, TypeError),
        (1, np.frombuffer(bytes(16), "float32"), ValueError),
        (2, "1", TypeError),
        (2, 10**400, OverflowError),
        (3, 0.0, TypeError),
        (3, 128, OverflowError),
        (3, -(2**64), OverflowError),
        (3, 1, IndexError),
    ],
)
def test_a_bad_call_after_a_good_one_raises_at_its_line(scale, place, wrong, error):
    args = [floats(), floats(), 1.0, 0]
    args[place] = wrong
    with pytest.raises(error) as caught:
        scale(*args)
    assert caught.value.span.line > 1


def test_overlapping_arrays_are_run_in_order(scale):
    for _ in range(2):
        shared = np.ones(65, "float32")
        scale(shared[:-1], shared[1:], 2.0, 0)
        assert shared.tolist() == [2.0**power for power in range(65)]


def test_calls_leak_neither_references_nor_errors(scale):
    a, b, factor = floats(), floats(), float("2.5")

    def exercise():
        for _ in range(300):
            scale(a, b, factor, 0)
            scale(a, b, factor, shift=0)
            for shift in (1, 1000):
                with pytest.raises((IndexError, OverflowError)):
                    scale(a, b, factor, shift)
        gc.collect()
        return [*map(sys.getrefcount, (a, b, factor))], sys.getallocatedblocks()

    (references, blocks), (later_references, later_blocks) = exercise(), exercise()
    assert later_references == references
    assert later_blocks - blocks < 100


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("uint64", 2**64 - 1), ("uint32", 2**32 - 1), ("int8", -1), ("bool", True), ("float16", 0.1)],
)
def test_scalars_pass_in_and_out(dtype, value):
    text = f"@T.prim_func\ndef main(x: T.{dtype}) -> T.{dtype}:\n    return x\n"
    kernel, expected = build(parse(text), backend="llvm"), np.array(value, dtype).item()
    assert [repr(kernel(value)) for _ in range(2)] == [repr(expected)] * 2


@pytest.mark.parametrize(
    "view", [np.s_[:, :], np.s_[::2, 1::3], np.s_[::-1, ::-2], np.s_[2:3, ::-1], np.s_[:0, :]]
)
def test_declared_strides_are_bound_natively(view):
    text = """
@T.prim_func
def main(a: T.handle):
    n, m, down, across = T.int64(), T.int64(), T.int64(), T.int64()
    A = T.match_buffer(a, (n, m), "int32", strides=(down, across))
    for i, j in T.grid(n, m):
        A[i, j] = T.Cast("int32", 1 + 10 * i + j)
"""
    found, expected = np.zeros((2, 5, 7), "int32")
    expected[view] = np.fromfunction(lambda i, j: 1 + 10 * i + j, expected[view].shape)
    assert Dispatcher(refuse, [kernel_of(text).variant()]).function(found[view]) is None
    np.testing.assert_array_equal(found, expected)


def test_a_variant_runs_only_while_all_its_checks_hold():
    kernel = kernel_of("@T.prim_func\ndef main(x: T.int32) -> T.int32:\n    return x + 1\n")
    scope, module = {"size": 4}, SimpleNamespace(mode="fast")
    checks = Variant(2).require_item(scope, "size", 4).require_item(scope, "len", ABSENT)
    checks.require_attribute(module, "mode", module.mode).require_same(0, None)
    checks.require_type(1, int).require(lambda _, x: 1 / x > 0)
    variant = kernel.variant(checks=checks, positions=[1], finish=lambda *parts: parts)
    call = Dispatcher(refuse, [variant]).function
    assert call(None, 5) == (6, None, 5)
    assert call(None, x=5) == ("refused", {"x": 5})
    assert {call(*args)[0] for args in [(0, 5), (None, True), (None, -5), (None,)]} == {"refused"}
    with pytest.raises(ZeroDivisionError):
        call(None, 0)
    for holder, key in ((scope, "size"), (scope, "len"), (vars(module), "mode")):
        before = dict(holder)
        holder[key] = 5
        assert call(None, 5)[0] == "refused"
        holder.clear()
        assert call(None, 5)[0] == "refused"
        holder.update(before)
    assert call(None, 1) == (2, None, 1)
    assert variant.calls == 2


def test_code_is_freed_with_its_kernel(monkeypatch):
    loaded = []

    def load(*args):
        library = machine_code.Library(*args)
        loaded.append(weakref.ref(library))
        return library

    monkeypatch.setattr(unit, "Library", load)
    kernel = build(parse(SCALE), backend="llvm")["main"]
    kernel(floats(), floats(), 1.0, 0)
    gc.collect()
    assert [library() is not None for library in loaded] == [True]
    del kernel
    gc.collect()
    assert loaded[0]() is None


def test_threads_may_compile_and_call_at_once():
    shared = build(parse(SCALE), backend="llvm")

    def work(factor):
        result = floats()
        shared(floats(), result, factor, 0)
        build(parse(SCALE), backend="llvm")(result, result, 2, 0)
        return result[1]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [0, 2, 4, 6]


def test_an_unresolved_symbol_is_an_error():
    text = "declare void @nowhere()\ndefine void @f() {\ncall void @nowhere()\nret void\n}"
    with pytest.raises(machine_code.LinkError, match="nowhere"):
        machine_code.Library(text, ["f"])
