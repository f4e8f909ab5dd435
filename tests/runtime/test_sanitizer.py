"""`build(sanitize=...)`, and the reads that `build` refuses by itself."""

import pickle
import textwrap

import numpy as np
import pytest

from irloom.script import DiagnosticError


@pytest.fixture
def fault(make):
    """The diagnostic of a body that works on `A`, which counts from 0 to 63; or None."""

    def run(body, sanitize=True, dtype="int32"):
        lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        kernel = make(f"def f(A: T.Buffer((64,), '{dtype}')):\n{lines}", sanitize=sanitize)
        try:
            kernel(np.arange(64).astype(dtype))
        except DiagnosticError as problem:
            return pickle.loads(pickle.dumps(problem)).diagnostics[0]
        return None

    return run


def on_threads(*lines, blocks=1):
    head = "T.device_entry()", f"b = T.cta_id([{blocks}])", "t = T.thread_id([64])"
    return "\n".join([*head, "S = T.alloc_shared((64,), 'int32')", *lines])


@pytest.mark.parametrize(("writer", "reader"), [(3, 50), (50, 3)])
@pytest.mark.parametrize("buffer", ["A", "S"])
def test_a_race_is_found_whichever_thread_runs_first(fault, buffer, writer, reader):
    lines = f"if t == {writer}: {buffer}[7] = 99", f"if t == {reader}: A[0] = {buffer}[7]"
    found = fault(on_threads(*lines))
    assert found.code == "data-race"
    assert {found.span.line, found.notes[0].span.line} == {7, 8}
    for words in (f"{buffer}[7]", f"thread {writer} of block 0 writes", f"thread {reader} of"):
        assert words in found.message
    assert fault(on_threads(lines[0], "T.cuda.cta_sync()", lines[1])) is None


@pytest.mark.parametrize("writer", [0, 20, 63])
def test_a_write_races_with_any_of_many_earlier_reads(fault, writer):
    lines = "x = T.tvm_warp_shuffle(-1, A[0], 0, 32, 32)", f"if t == {writer}: A[0] = x + 1"
    assert fault(on_threads(*lines)).code == "data-race"


@pytest.mark.parametrize(("partner", "races"), [("t ^ 1", False), ("t ^ 32", True)])
def test_a_warp_barrier_orders_only_its_warp(fault, partner, races):
    for first, second in [
        ("S[t] = t", f"A[t] = S[{partner}]"),
        (f"S[t] = A[{partner}]", "A[t] = 0"),
    ]:
        assert bool(fault(on_threads(first, "T.cuda.warp_sync()", second))) == races


def test_no_barrier_orders_blocks(fault):
    lines = "if b == 2 and t == 1: A[5] = 0", "T.cuda.cta_sync()", "S[t] = A[t]"
    message = fault(on_threads(*lines, blocks=3)).message
    assert message == "thread 1 of block 2 writes `A[5]`, which thread 5 of block 0 reads"


def test_threads_may_all_store_one_value(fault):
    assert fault(on_threads("S[0] = 5", "A[t] = S[0]")) is None
    assert fault(on_threads("S[0] = t")).code == "data-race"
    assert fault(on_threads("A[0] = A[0] * 1")).code == "data-race"


def test_an_atomic_races_only_with_a_plain_access(fault):
    add = "T.cuda.atomic_add(A.ptr_to([0]), 1)"
    assert fault(on_threads(add, blocks=2)) is None
    assert fault(on_threads(add, "if t == 63: A[1] = A[0]")).code == "data-race"


def test_views_of_a_pool_race_by_their_bytes(fault):
    views = "P = T.alloc_shared((64,), 'int32')", "H = P.view('int16')", "H[2 * t + 1] = 1"
    assert fault(on_threads(*views, "H[(2 * t + 2) % 128] = 2")) is None
    assert fault(on_threads(*views, "P[(t + 1) % 64] = 2")).code == "data-race"


def test_a_lost_update_gets_no_implied_barrier(fault):
    found = fault("""
    S = T.sblock_alloc_buffer((1,), "int32", scope="shared")
    for t in T.thread_binding(32, thread="threadIdx.x"):
        S[0] = 0
        S[0] = S[0] + 1
    """)
    assert (found.code, found.span.line) == ("data-race", 6)


def test_shared_memory_that_no_thread_wrote(fault):
    found = fault(on_threads("if t < 60: S[t] = t", "T.cuda.cta_sync()", "A[t] = S[t]"))
    assert (found.code, found.span.line) == ("uninitialized-read", 9)
    assert found.message == "thread 60 of block 0 reads `S[60]` before it is written"


@pytest.mark.parametrize(("writers", "code"), [(64, None), (63, "uninitialized-read")])
def test_a_loop_over_shared_memory_is_checked_until_all_is_written(fault, writers, code):
    lines = (
        f"if t < {writers}: S[t] = t",
        "T.cuda.cta_sync()",
        "x = 0",
        "for k in range(64): x += S[k]",
    )
    assert getattr(fault(on_threads(*lines, "A[t] = x")), "code", None) == code


@pytest.mark.parametrize("last", ["pass", "if step < 5: continue\n    T.cuda.cta_sync()"])
def test_a_race_between_two_turns_of_a_loop_is_found(fault, last):
    loop = (
        "for step in range(2):\n    S[t] = step\n    T.cuda.cta_sync()\n    A[t] = S[63 - t]\n    "
    )
    assert fault(on_threads(loop + last)).code == "data-race"
    assert fault(on_threads(loop + "T.cuda.cta_sync()")) is None


def test_a_barrier_that_no_thread_reaches_orders_nothing(fault):
    loop = "for k in range(A[1]):\n    T.cuda.cta_sync()\n    x = S[63 - t]"
    assert fault(on_threads("S[t] = t", loop, "S[t] = 99")).code == "data-race"


def test_turns_of_nested_loops_are_named(fault):
    body = "for i in T.parallel(1, 4):\n    for j in T.parallel(4):\n        A[{}] = j"
    assert fault(body.format("i * 4 + j")) is None
    assert fault(body.format("i * 3 + j")).message == (
        "turn j = 0 in turn i = 2 writes `A[6]`, which turn j = 3 in turn i = 1 writes too"
    )


def test_a_later_parallel_loop_comes_after_an_earlier_one(fault):
    body = """
    for step in range(3):
        for i in T.parallel(32):
            A[i + 32] = A[31 - i]
        for i in T.parallel(32):
            A[i] = A[63 - i]
    """
    assert fault(body) is None


@pytest.mark.parametrize(
    ("allocate", "races"), [("alloc_buffer", True), ("sblock_alloc_buffer", False)]
)
def test_turns_share_scratch_unless_tvm_would_move_it(fault, allocate, races):
    body = (
        f"S = T.{allocate}((2,), 'int32')\nfor i in T.parallel(4):\n    S[0] = i\n    A[i] = S[0]"
    )
    assert bool(fault(body)) == races


def test_scratch_is_unwritten_again_in_each_turn(fault):
    body = """
    for i in range(2):
        S = T.alloc_buffer((1,), "int32")
        if i == 0:
            S[0] = 1
        A[i] = S[0]
    """
    assert fault(body).message == "`S[0]` is read before it is written"


MODULE = """
@I.ir_module
class Module:
    @T.prim_func
    def fill(A: T.Buffer((2, 3)), B: T.Buffer((2, 3))):
        for i, j in T.grid(2, {columns}):
            B[i, j] {operator} A[i, j]

    @R.function
    def main(x: R.Tensor((2, 3), "float32")):
        return R.call_tir(Module.fill, (x,), R.Tensor((2, 3), "float32"))
"""


@pytest.mark.parametrize(
    ("columns", "operator", "words"),
    [(3, "+=", r"`B\[0, 0\]` is read before"), (2, "=", r"without writing `B\[0, 2\]`")],
)
def test_the_output_of_call_tir_starts_unwritten(make, columns, operator, words):
    x = np.ones((2, 3), "float32")
    built = make(MODULE.format(columns=columns, operator=operator), sanitize=True)
    with pytest.raises(DiagnosticError, match=words):
        built["main"](x)
    built["fill"](x, x.copy())
    assert (make(MODULE.format(columns=3, operator="="), sanitize=True)["main"](x) == x).all()


@pytest.mark.parametrize(("width", "found"), [(4, None), (3, "undeclared-access")])
def test_a_matched_buffer_is_checked_against_the_region_of_its_source(fault, width, found):
    body = f"""
    for i in range(2):
        with T.sblock("tile"):
            v = T.axis.spatial(2, i)
            T.reads()
            T.writes(A[v * 4 : v * 4 + {width}])
            part = T.match_buffer(A[v * 4 : v * 4 + 4], (4,), "int32")
            own = T.sblock_alloc_buffer((2,), "int32")
            own[0] = v
            for k in range(4):
                part[k] = own[0]
    """
    assert getattr(fault(body), "code", None) == found


@pytest.mark.parametrize(
    ("line", "dtype", "code", "text"),
    [
        ("A[0] = 1.0 + T.log(A[0])", "float32", "non-finite", "T.log(A[0])"),
        ("A[0] = A[63] * A[63] * A[63]", "float16", "non-finite", "A[63] * A[63] * A[63]"),
        ("A[0] = T.exp(T.float32('-inf') - A[1])", "float32", None, None),
        ("A[0] = A[12] * A[11] - A[1]", "int8", "overflow", "A[12] * A[11]"),
        ("A[0] = A[1] - A[2]", "uint32", "overflow", "A[1] - A[2]"),
    ],
)
def test_arithmetic_is_checked_on_request(fault, line, dtype, code, text):
    assert fault(line, dtype=dtype) is None
    found = fault(line, ["non-finite", "overflow"], dtype)
    assert (found and found.code, found and found.span.text) == (code, text)


@pytest.mark.parametrize("call", ["atomic_add(A.ptr_to([0]), {})", "warp_sum({})"])
def test_sums_across_threads_are_checked_too(fault, call):
    body = on_threads(f"T.cuda.{call}")
    assert fault(body.format("t + (1 << 30)"), "overflow").code == "overflow"
    assert fault(body.format("t"), "overflow") is None


def test_printing_a_buffer_reads_it(fault):
    lines = "if t < 3: S[t] = t", "T.cuda.cta_sync()", "if t == 0: print(S)"
    assert "`S[3]` before it is written" in fault(on_threads(*lines)).message


def test_an_unknown_check_is_refused(make):
    with pytest.raises(ValueError, match="non-finite"):
        make("def f():\n    pass", sanitize=["nan"])


@pytest.mark.parametrize(
    "body",
    [
        "A[0] = S[1]",
        "for k in range(8):\n    S[0] += A[k]",
        "for k in range(8):\n    if A[k] > 0:\n        S[0] += A[k]",
        "for k in range(8):\n    for j in range(2):\n        A[j] = S[j]\n    S[0] = k",
        "if A[0] > 0:\n    A[0] = S[0]\nS[0] = 1",
    ],
)
def test_a_read_that_no_write_can_precede_is_refused_by_build(fault, body):
    with pytest.raises(DiagnosticError, match="`S` is read before anything writes it"):
        fault(f"S = T.alloc_buffer((2,), 'int32')\n{body}", sanitize=False)


@pytest.mark.parametrize(
    "body",
    [
        "for k in range(8):\n    S[0] = T.if_then_else(k == 0, 0, S[0]) + A[k]",
        "for k in range(8):\n    if k > 0:\n        A[k] = S[0]\n    S[0] = k",
        "for k in range(8):\n    for j in range(k):\n        A[j] = S[0]\n    S[0] = k",
        "V = S.view(2, 1)\nV[0, 0] = 1\nA[0] = S[0]",
    ],
)
@pytest.mark.parametrize("sanitize", [False, True])
def test_a_read_that_an_earlier_turn_or_a_view_wrote_is_accepted(fault, body, sanitize):
    assert fault(f"S = T.alloc_buffer((2,), 'int32')\n{body}", sanitize) is None
