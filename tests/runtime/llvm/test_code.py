"""The code that is generated: schedules, scratch memory, calls and very large programs."""

import ctypes
import re

import numpy as np
import pytest

from irloom.runtime import build
from irloom.runtime.llvm import machine_code, unit
from irloom.script import parse


def kernel_text(*lines, size=64):
    params = ", ".join(f'{name}: T.Buffer(({size},), "int32")' for name in "AB")
    return "\n    ".join([f"@T.prim_func\ndef main({params}, n: T.int32):", *lines])


@pytest.fixture
def compiled(monkeypatch):
    """The text and the effort of each unit that is compiled."""
    units = []

    def load(text, exports, imports, effort):
        units.append((text, effort))
        return machine_code.Library(text, exports, imports, effort)

    monkeypatch.setattr(unit, "Library", load)
    return units


def run(text, n=0, size=64):
    a, b = np.arange(size, dtype="int32"), np.zeros(size, "int32")
    build(parse(text), backend="llvm")["main"](a, b, n)
    return b


def test_a_vectorized_loop_becomes_vector_instructions(compiled):
    result = run(kernel_text("for i in T.vectorized(8):", "    B[i + 8] = A[i] * A[7 - i] + i"))
    assert result[8:16].tolist() == [i * (7 - i) + i for i in range(8)]
    assert "store <8 x i32>" in compiled[0][0]


def test_a_vectorized_loop_may_assign_variables(compiled):
    loop = ["for i in T.vectorized(8):", "    x = A[i] + 1", "    x = x * x", "    B[i] = x"]
    assert run(kernel_text("x = n", *loop, "B[8] = x"))[5:9].tolist() == [36, 49, 64, 64]
    assert "store <8 x i32>" in compiled[0][0]
    loop[1] = "    x = T.min(x, 3) + A[i]"
    assert run(kernel_text("x = n", *loop))[:4].tolist() == [0, 1, 9, 36]


def test_a_vectorized_loop_whose_iterations_depend_on_each_other_stays_in_order(capfd):
    result = run(kernel_text("for i in T.vectorized(8):", "    B[i + 1] = B[i] + 2"))
    assert result[:9].tolist() == [*range(0, 18, 2)]
    assert capfd.readouterr() == ("", "")


def test_only_a_float_accumulation_in_a_vectorized_loop_is_fused(compiled):
    text = """
@T.prim_func
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in {}(8):
        B[i] = {}[i] + A[i] * A[i]
"""
    for loop, addend in [("T.vectorized", "B"), ("T.vectorized", "A"), ("range", "B")]:
        a, b = np.full((2, 8), 3, "float32")
        build(parse(text.format(loop, addend)), backend="llvm")(a, b)
        assert b.tolist() == [12] * 8
    assert ["fmuladd" in text for text, _ in compiled] == [True, False, False]


def test_a_guard_on_an_index_that_the_loop_cannot_change_is_tested_once(compiled):
    text = kernel_text("for j in T.vectorized(8):", "    B[j] = A[A[n] + 1] + j")
    assert run(text, n=3)[:8].tolist() == [*range(4, 12)]
    assert "store <8 x i32>" in compiled[0][0]
    with pytest.raises(IndexError, match="index 64"):
        run(text, n=63)
    with pytest.raises(IndexError, match="index 70"):
        run(kernel_text("for j in range(8):", "    B[j] = A[B[3]] + 70"))


@pytest.mark.parametrize(
    ("start", "test"),
    [
        ("0", "j == 0 and k == 0"),
        ("0", "j * 3 + k == 0"),
        ("0", "k == 0"),
        ("0", "j == 0"),
        ("0", "j * k == 0"),
        ("0", "j - k == 0"),
        ("0", "j == 0 or k == 0"),
        ("-1", "j + k == 0"),
    ],
)
@pytest.mark.parametrize("step", ["j + k + 1", "B[0] + 1"])
def test_an_initialiser_runs_exactly_when_its_test_holds(start, test, step):
    lines = [f"for j in range({start}, n):", " for k in range(3):", f"  step: T.let = {step}"]
    text = kernel_text(*lines, f"  if {test}:", "   B[0] = B[0] * 2 + 5", "  B[0] = B[0] + step")
    kernels = [build(parse(text), backend=backend) for backend in ("python", "llvm")]
    for n in (0, 3):
        a, *results = np.zeros((3, 64), "int32")
        for kernel, result in zip(kernels, results, strict=True):
            kernel(a, result, n)
        assert results[0][0] == results[1][0]


def test_an_unrolled_loop_is_written_out(compiled):
    assert run(kernel_text("for i in T.unroll(5):", "    B[i] = A[i] + 1")).sum() == 15
    assert compiled[0][0].count("store i32") == 5
    assert "phi" not in compiled[0][0]


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf", "sigmoid"])
def test_a_plain_loop_over_an_elementary_function_is_vectorised(name, monkeypatch):
    text = f"""
@T.prim_func
def main(A: T.Buffer((1024,), "float32")):
    for i in range(1024):
        A[i] = T.{name}(A[i])
"""
    listings, optimise = [], machine_code._optimise

    def watched(module, machine, effort):
        optimise(module, machine, effort)
        listings.append(machine.emit_assembly(module.clone()))

    monkeypatch.setattr(machine_code, "_optimise", watched)
    build(parse(text), "llvm")(np.ones(1024, "float32"))
    listing = listings[-1]
    assert re.search(r"\b(v?mulps|vfn?madd\d+ps|fmla)\b", listing)
    assert not re.search(r"\b(callq?|bl)\b", listing)


def test_the_checked_loop_is_compiled_only_when_it_is_needed(compiled):
    kernel = build(parse(kernel_text("for i in range(n):", "    B[i] = A[i] + 1")), backend="llvm")
    a, b = np.zeros((2, 64), "int32")
    kernel(a, b, 10)
    assert len(compiled) == 1
    for _ in range(2):
        with pytest.raises(IndexError, match="index 64"):
            kernel(a, b, 65)
    assert (len(compiled), b.sum()) == (2, 64)


SCRATCH = kernel_text(
    "for i in range(4):",
    '    S = T.alloc_buffer((2000000,), "int32")',
    "    S[A[i]] = i + 1",
    "    B[i] = S[A[1]]",
    "    if i == 1:",
    "        continue",
    "    B[i + n] = S[A[i]]",
)


def test_large_scratch_starts_as_zeros_each_time():
    assert run(SCRATCH, n=4)[:8].tolist() == [0, 2, 0, 0, 1, 0, 3, 4]


@pytest.mark.skipif(not hasattr(ctypes.pythonapi, "mallinfo2"), reason="needs glibc")
def test_scratch_is_freed_however_its_block_is_left():
    statistics = ctypes.CFUNCTYPE(
        type("Info", (ctypes.Structure,), {"_fields_": [("words", ctypes.c_size_t * 10)]})
    )(("mallinfo2", ctypes.pythonapi))
    kernel, arrays = build(parse(SCRATCH), backend="llvm"), np.zeros((2, 64), "int32")

    def bytes_in_use_after_calls():
        for _ in range(3):
            kernel(*arrays, 0)
            with pytest.raises(IndexError):
                kernel(*arrays, 62)
        words = statistics().words
        return words[4] + words[7]

    before = bytes_in_use_after_calls()
    assert bytes_in_use_after_calls() - before < 4_000_000


def test_an_allocation_that_cannot_be_met_is_a_memory_error():
    text = kernel_text('S = T.alloc_buffer((n, n), "int64")', "S[0, 0] = 1", "B[0] = S[0, 0]")
    with pytest.raises(MemoryError, match="cannot allocate `S`"):
        run(text, n=1 << 24)


def test_recursion_runs_and_is_stopped_before_the_stack_ends():
    text = """
@I.ir_module
class Module:
    @T.prim_func
    def count(n: T.int32) -> T.int32:
        if n == 0:
            return 0
        return Module.count(n - 1) + 2
"""
    count = build(parse(text), backend="llvm")["count"]
    assert count(150) == 300
    with pytest.raises(RecursionError):
        count(-1)


def test_names_and_messages_never_reach_llvm(compiled):
    text = kernel_text("größe = A[1]", 'assert größe < n, "secret \\" %0 {}"', "B[0] = größe")
    with pytest.raises(RuntimeError, match=r'secret " %0 \{}'):
        run(text)
    assert not re.search("größe|secret|main", compiled[0][0])


def test_a_huge_function_is_not_optimised_but_its_busy_loop_is(compiled):
    steps = [f"B[{i % 64}] = B[{i % 64}] + A[{i % 7}]" for i in range(1000)]
    busy = ["total = B[0]", "for i in range(n):", "    total += A[i % 64]", "B[0] = total"]
    expected = np.bincount(np.arange(1000) % 64, np.arange(1000) % 7)
    expected[0] += 200 * sum(range(64))
    np.testing.assert_array_equal(run(kernel_text(*steps, *busy), n=12800), expected)
    assert [effort.name for _, effort in compiled] == ["NONE", "FULL"]


def test_a_deep_nest_runs():
    loops = [f"{' ' * i}for i{i} in range({2 if i % 6 == 0 else 'n'}):" for i in range(60)]
    assert run(kernel_text(*loops, f"{' ' * 60}B[i0 + i59] += 1"), n=1)[:2].tolist() == [512, 512]


def test_only_the_functions_that_are_called_are_compiled(compiled):
    function = '    @T.prim_func\n    def f{0}(A: T.Buffer((1,), "int32")):\n        A[0] = {0}\n'
    text = "@I.ir_module\nclass Module:\n" + "".join(map(function.format, range(100)))
    result = np.zeros(1, "int32")
    build(parse(text), backend="llvm")["f42"](result)
    assert (result[0], len(compiled)) == (42, 1)
