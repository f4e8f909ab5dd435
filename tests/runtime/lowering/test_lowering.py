"""What each construct of tirx does when it runs."""

import math

import ml_dtypes
import numpy as np
import pytest

from irloom.ir import Call, Expr, IntImm
from irloom.ir.expr import OPS
from irloom.ir.node import NODE_CLASSES
from irloom.ir.numbers import scalar
from irloom.ir.relax.op import RelaxOp
from irloom.ir.tirx import nodes
from irloom.ir.types import INT32, VOID
from irloom.runtime import build
from irloom.runtime.lowering.expressions import ON_DEVICE
from irloom.runtime.lowering.intrinsics import INTRINSICS
from irloom.runtime.lowering.program import RULES
from irloom.script import DiagnosticError, parse

pytestmark = pytest.mark.filterwarnings("ignore::irloom.script.DiagnosticWarning")


@pytest.fixture
def after(make):
    """The contents of `A`, which starts as `range(8)`, after these lines have run."""

    def run(*lines, **options):
        values = np.arange(8, dtype="int32")
        body = "".join(f"\n    {line}" for line in lines)
        make(f'def f(A: T.Buffer((8,), "int32")):{body}', **options)(values)
        return values.tolist()

    return run


@pytest.fixture
def elementwise(make):
    """A row of results for each expression in `a` and `b`."""

    def run(expressions, a, b, dtype=None):
        out = np.zeros((len(expressions), len(a)), dtype or a.dtype)
        params = [
            f'{n}: T.Buffer({x.shape}, "{x.dtype}")'
            for n, x in zip("ABC", (a, b, out), strict=True)
        ]
        lines = ["a: T.let = A[i]", "b: T.let = B[i]"]
        lines += [f"C[{row}, i] = {text}" for row, text in enumerate(expressions)]
        body = "".join(f"\n        {line}" for line in lines)
        make(f"def f({', '.join(params)}):\n    for i in range({len(a)}):{body}")(a, b, out)
        return out

    return run


def pairs(values, dtype):
    return [x.ravel() for x in np.meshgrid(*[np.array(values, dtype)] * 2)]


def test_every_statement_and_expression_has_a_rule_or_is_refused_by_name():
    classes = [cls for cls in NODE_CLASSES.values() if issubclass(cls, (nodes.Stmt, Expr))]
    refused = [cls for cls in classes if cls not in RULES]
    basic = {cls.__name__ for cls in refused if cls.__module__ in (nodes.__name__, scalar.__name__)}
    assert basic == {"Binary", "TensorRegion"}
    for cls in refused:
        blank = cls.unchecked(*[None] * len(cls.node_fields))
        body = nodes.Evaluate(blank) if isinstance(blank, Expr) else blank
        with pytest.raises(DiagnosticError, match=f"`{cls.__name__}` cannot run"):
            build(nodes.PrimFunc((), None, {}, body), "python")


def test_every_operator_has_a_rule_or_is_refused_by_name():
    ruled = {*INTRINSICS, *ON_DEVICE, "prim.if_then_else"}
    refused = [op for name, op in OPS.items() if name not in ruled and not isinstance(op, RelaxOp)]
    for op in [op for op in refused if not getattr(op, "meaning", None)]:
        body = nodes.Evaluate(Call(op, (IntImm(0, INT32),), VOID))
        with pytest.raises(DiagnosticError, match=f"`{op.name}` cannot run"):
            build(nodes.PrimFunc((), None, {}, body), "python")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_integers_wrap_divide_and_shift_as_in_numpy(elementwise, dtype):
    info = np.iinfo(dtype)
    a, b = pairs(
        [info.min or 9, info.max, info.max - 1, 1, 3, 7, *[-1, -7] * (info.min < 0)], dtype
    )
    texts = ["a + b", "a - b", "a * b + a", "a // b", "a % b", "a << b", "a >> b", "~a ^ b", "-a"]
    with np.errstate(all="ignore"):
        expected = [eval(text, {"a": a, "b": b}) for text in texts]
        expected += [
            np.fmod(a, b),
            np.minimum(a * b, a),
            np.bitwise_count(a.view(f"u{a.itemsize}")),
        ]
    texts += ["T.truncmod(a, b)", "T.min(a * b, a)", "T.popcount(a)"]
    np.testing.assert_array_equal(elementwise(texts, a, b), np.array(expected, dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_each_float_operation_rounds_as_in_numpy(elementwise, dtype):
    top = np.finfo(dtype).max
    a, b = pairs([0.0, -0.0, 0.1, -2.5, 3.0, 1e-4, top, math.inf, math.nan], dtype)
    texts = ["a + b - a", "a * b / b", "a / b", "a < b", "a != b", "a >= b"]
    with np.errstate(all="ignore"):
        expected = [eval(text, {"a": a, "b": b}) for text in texts]
        expected += [np.sqrt(a), np.floor(a), np.rint(a), np.fmod(a, b), np.copysign(a, a)]
    texts += ["T.sqrt(a)", "T.floor(a)", "T.round(a)", "T.fmod(a, b)", "T.copysign(a, a)"]
    np.testing.assert_array_equal(elementwise(texts, a, b), np.array(expected, dtype))


def test_casts_to_integers_truncate_and_are_defined_out_of_range(elementwise):
    a = np.array([-2.7, 300.5, 1e30, -1e30, math.nan], "float32")
    found = elementwise(["T.int32(a)", "T.uint8(a)", "T.Cast('bool', a)"], a, a, "int64")
    assert found.tolist() == [[-2, 300, 2**31 - 1, -(2**31), 0], [254, 44, 255, 0, 0], [1] * 5]


def test_a_large_integer_is_rounded_to_float32_once(elementwise):
    a = np.array([2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, 2**24 + 1], "int64")
    found = elementwise(["T.float32(a)"], a, a, "float32")
    assert found.tolist() == [[2**60 + 2**37, -(2**60) - 2**37, 2**24]]


def test_bfloat16_rounds_at_stores_and_casts(elementwise):
    a, b = pairs([1.0, 3.0, 256.0, 0.3], ml_dtypes.bfloat16)
    wide = (a.astype("float32") + b.astype("float32")).astype("float32")
    found = elementwise(["a + b - b", "T.bfloat16(T.float32(a) + T.float32(b)) - b"], a, b)
    expected = [(wide - b.astype("float32")).astype(a.dtype), wide.astype(a.dtype) - b]
    np.testing.assert_array_equal(found.astype("float32"), np.array(expected, "float32"))


def test_fixed_point_and_bit_intrinsics_agree_with_tvm(make, tvm):
    text = """@T.prim_func
def f(A: T.Buffer((4,), "int32"), B: T.Buffer((4, 4), "int32")):
    for i in range(4):
        B[0, i] = T.q_multiply_shift(A[i], 1518500250, 31, -3)
        B[1, i] = T.q_multiply_shift(A[i], 99999999, 31, 2)
        B[2, i] = T.q_multiply_shift_per_axis(A[i], A[3], 2, i, 31, True, True)
        B[3, i] = T.clz(A[i])
"""
    values, found = np.array([-1000, 77, 123456, 1 << 30], "int32"), np.zeros((4, 4), "int32")
    make(text)(values, found)
    expected = tvm.runtime.tensor(np.zeros_like(found))
    tvm.compile(tvm.script.from_source(text), "llvm")(tvm.runtime.tensor(values), expected)
    assert found.tolist() == expected.numpy().tolist()


def test_loop_bounds_and_bindings_are_evaluated_once(after):
    assert after("for i in range(A[2], A[5]):", "    A[2] = A[5] = 0", "    A[0] += 1")[0] == 3
    assert after("x = 1", "y: T.let = x", "x = 5", "A[0] = y")[0] == 1


@pytest.mark.parametrize("bounds", [(0, 8, 3), (7, -1, -2), (3, 3, 2), (5, 2, 1), (2, 5, -1)])
def test_a_step_known_only_at_run_time_counts_as_in_python(make, bounds):
    built = make("""
        def f(start: T.int32, stop: T.int32, step: T.int32) -> T.int32:
            digits = 9
            for i in range(start, stop, step):
                digits = digits * 10 + i
            return digits
    """)
    assert built(*bounds) == int("".join(map(str, [9, *range(*bounds)])))


def test_only_the_path_taken_is_checked(after):
    assert after(
        "A[1] = T.if_then_else(A[0] > 0, A[A[7] + 9] // A[0], 4)",
        "A[2] = A[0] == 0 or A[A[7] + 9] > 0",
        "A[3] = T.Select(A[0] != 0 and 1 // A[0] > 0, A[A[7] + 9], 6)",
    )[:4] == [0, 4, 1, 6]


def test_a_vector_store_reads_all_its_lanes_first(after):
    assert after("A[1:5] = A[T.Ramp(0, 1, 4)] * T.Broadcast(2, 4)") == [0, 0, 2, 4, 6, 5, 6, 7]
    with pytest.raises(IndexError, match="index 8 "):
        after("A[T.Ramp(A[2], 2, 4)] = T.Broadcast(0, 4)")


def test_masked_lanes_are_neither_touched_nor_checked(after):
    mask = 'T.get_active_lane_mask("boolx4", 6, 8)'
    load = f'T.masked_load("int32x4", A, T.Ramp(6, 1, 4), {mask})'
    assert after(f"A[0:4] = {load}") == [6, 7, 0, 0, 4, 5, 6, 7]


def test_an_alias_is_checked_against_the_real_storage(after):
    view = 'B = T.decl_buffer((100,), "int32", data=A.data, elem_offset=6)'
    assert after(view, "B[1] = 9")[7] == 9
    with pytest.raises(IndexError, match="`B` lies outside its storage, at offset 8 of 8"):
        after(view, "B[2] = 9")
    with pytest.raises(IndexError, match="at offset 4 of 4"):
        after('B = T.decl_buffer((8,), "int64", data=A.data)', "B[4] = 0")


def test_an_alias_may_have_another_dtype_offset_or_order(after):
    assert after('B = T.decl_buffer((32,), "uint8", data=A.data)', "B[5] = 1")[1] == 257
    shifted = 'B = T.decl_buffer((2,), "int32", data=T.handle_add_byte_offset(A.data, 3))'
    assert after(shifted, "A[0] = B[0]")[0] == 256
    assert after("B = A.view(2, 4).permute(1, 0)", "A[0] = B[3, 0] * 10 + B[0, 1]")[0] == 34
    assert after("B = A.view(2, 4).permute(1, 0).view(8)", "A[0] = B[1] * 10 + B[2]")[0] == 41


def test_a_matched_region_is_checked_against_its_own_shape_and_its_source(after):
    block = ("with T.sblock():", '    B = T.match_buffer(A[A[6] : A[6] + 4], (4,), "int32")')
    assert after(*block, "    B[1] = 9")[7] == 9
    with pytest.raises(IndexError, match="index 8 is out of bounds for `A`"):
        after(*block, "    B[2] = 9")
    with pytest.raises(IndexError, match="index -1 is out of bounds for `B`"):
        after(*block, "    B[A[0] - 1] = 9")


def test_a_parallel_loop_that_carries_a_scalar_runs_in_order(after):
    lines = ("s = 0", "for i in T.parallel(100_000):", "    s = s * 3 + 1", "A[0] = s")
    assert after(*lines)[0] % 2**32 == (3**100_000 - 1) // 2 % 2**32


CALLS = """
@I.ir_module
class Module:
    @T.prim_func
    def main(A: T.Buffer((4,), "int32"), B: T.Buffer((1,), "int32"), count: T.int32):
        B[0] = A[3] * 100 + Module.clear(T.address_of(A[2]), count) + A[3]

    @T.prim_func(private=True)
    def clear(start: T.handle("int32"), count: T.int32) -> T.int32:
        Cells = T.decl_buffer((count,), "int32", data=start)
        for i in range(count):
            Cells[i] = 0
        return count

    @T.prim_func
    def triangle(n: T.int32) -> T.int32:
        return T.if_then_else(n == 0, 0, n + Module.triangle(n - 1))
"""


def test_a_pointer_carries_its_bounds_and_its_writes_into_a_callee(make):
    built, values, out = make(CALLS), np.arange(4, dtype="int32"), np.zeros(1, "int32")
    built["main"](values, out, 2)
    assert (values.tolist(), out[0]) == ([0, 1, 0, 0], 302)
    with pytest.raises(IndexError, match="`Cells` lies outside its storage"):
        built["main"](values, out, 3)
    values.flags.writeable = False
    with pytest.raises(ValueError, match="`A` is read-only"):
        built["main"](values, out, 2)


def test_recursion_works_and_cannot_overflow_the_stack(make):
    triangle = make(CALLS)["triangle"]
    assert triangle(100) == 5050
    with pytest.raises(RecursionError, match="200 deep"):
        triangle(-1)


def test_an_extern_gets_numbers_strings_and_arrays(after):
    seen = []

    def reverse(label, cells, count):
        seen.append((label, cells.tolist(), count))
        cells[:count] = cells[:count][::-1].copy()
        return 40

    line = 'A[0] = T.call_extern("int32", "reverse", "tail", T.address_of(A[5]), A[2]) + A[5]'
    assert after(line, externs={"reverse": reverse}) == [46, 1, 2, 3, 4, 6, 5, 7]
    assert seen == [("tail", [5, 6, 7], 2)]


def test_an_extern_may_keep_the_scratch_that_it_was_given(after):
    kept = []
    lines = ('B = T.alloc_buffer((2, 3), "int32")', 'T.call_packed("keep", B)', "A[0] = B[1, 2]")
    assert (
        after(*lines, externs={"keep": lambda cells: kept.append(cells) or cells.fill(5)})[0] == 5
    )
    assert kept[0].tolist() == [[5] * 3] * 2


def test_what_an_extern_raises_or_wrongly_returns_is_an_error(after):
    line = 'A[0] = T.call_extern("int32", "f")'
    with pytest.raises(KeyError, match="gone"):
        after(line, externs={"f": lambda: {}["gone"]})
    with pytest.raises(TypeError, match=r"`f\(...\)` must be an int32, not `None`"):
        after(line, externs={"f": lambda: None})


def test_jumps_work_from_any_depth(make):
    lines = [f"for i{k} in range(2):" if k % 10 == 0 else "if n > 0:" for k in range(60)]
    lines[41:59] = [f"for j{k} in range(1):" for k in range(18)]
    text = "".join(f"\n {' ' * k}{line}" for k, line in enumerate(lines))
    deepest = " " * 61
    text += f"\n{deepest}s += 1\n{deepest}if s == n: return s * 10\n{deepest}if s > 0: continue"
    built = make(f"def f(n: T.int32) -> T.int32:\n s = 0{text}\n{deepest}s = -9\n return s")
    assert [built(0), built(7), built(99)] == [0, 70, 32]


def test_long_chains_run_at_the_default_recursion_limit():
    chain = "".join(
        f"\n        elif k == {n}:\n            {['break', 'continue'][n % 2]}" for n in range(500)
    )
    text = f"""@T.prim_func
def f(k: T.int32) -> T.int32:
    s = {" + ".join(["k"] * 2000)}
    for i in range(3):
        s += 1
        if k < 0:
            return -1{chain}
    return s
"""
    built = build(parse(text), "python")
    assert [built(498), built(499), built(-1)] == [498 * 2000 + 1, 499 * 2000 + 3, -1]


def test_a_shared_expression_is_computed_once(after):
    lines = ["x = T.meta_var(A[3])", *["x = T.meta_var(x * x + x)"] * 60, "A[0] = x"]
    value = 3
    for _ in range(60):
        value = (value * value + value) % 2**32
    assert after(*lines)[0] % 2**32 == value


@pytest.mark.parametrize(
    ("dtype", "operands", "expected"),
    [
        ("float64", (1 + 2**-30, 1 + 2**-30, -(1 + 2**-29)), 2**-60),
        ("float32", (1 + 2**-12, 1 + 2**-12, -(1 + 2**-11)), 2**-24),
        # These products are ties, and a wider float would drop the addend that breaks them.
        ("float32", (1 + 2**-12, 1 + 2**-12, 2**-100), 1 + 2**-11 + 2**-23),
        ("float16", (33, 65, 2**-24), 2146),
        ("float64", (1e308, 2, -1e308), 1e308),
        ("float32", (np.inf, 2, 1), np.inf),
    ],
)
def test_fma_rounds_once(make, dtype, operands, expected):
    cells = np.array(operands, dtype)
    make(f'def f(A: T.Buffer((3,), "{dtype}")):\n    A[0] = T.fma(A[0], A[1], A[2])')(cells)
    assert float(cells[0]) == expected
