"""GPU kernels on a CPU: launches, memory, barriers and what threads do together."""

import re
import textwrap
from random import Random

import numpy as np
import pytest

from irloom.script import DiagnosticError

THREADS = np.arange(64)


@pytest.fixture(params=[False, True], ids=["plain", "sanitized"])
def device(request, make):
    """Runs a body on one block of 64 threads, `t`, and gives `Out`."""

    def run(body, dtype="int32", size=64):
        head = f"def f(Out: T.Buffer(({size},), '{dtype}')):\n    T.device_entry()\n"
        lines = "t = T.thread_id([64])\n" + textwrap.dedent(body).strip()
        out = np.zeros(size, dtype)
        make(head + textwrap.indent(lines, "    "), sanitize=request.param)(out)
        return out.tolist()

    return run


def test_scope_indices_follow_from_each_other(make):
    kernel = make("""
    def f(Out: T.Buffer((2, 4, 256, 5), "int32")):
        T.device_entry()
        x, y = T.cta_id([4, 2])
        inner = T.cta_id_in_cluster([2])
        group = T.warpgroup_id([2])
        warp = T.warp_id_in_wg([4])
        lane = T.lane_id([32])
        t = T.thread_id()
        for k in T.unroll(1):
            Out[y, x, t, 0] = group
            Out[y, x, t, 1] = warp
            Out[y, x, t, 2] = lane
            Out[y, x, t, 3] = inner
            Out[y, x, t, 4] = T.cuda.thread_rank()
    """)
    kernel(out := np.full((2, 4, 256, 5), -1, "int32"))
    _, x, t = np.indices((2, 4, 256))
    assert (out == np.stack([t // 128, t // 32 % 4, t % 32, x % 2, t], -1)).all()


@pytest.mark.parametrize("sanitize", [False, True])
def test_launched_threads_have_a_symbolic_number_of_blocks(make, sanitize):
    kernel = make(
        """
    def f(A: T.Buffer(("n", 8), "int32")):
        n = T.int32()
        b = T.launch_thread("blockIdx.x", n)
        S = T.alloc_buffer((8,), "int32", scope="shared.dyn")
        v = T.launch_thread("vthread", 2)
        t = T.launch_thread("threadIdx.x", 4)
        S[v * 4 + t] = A[b, v * 4 + t]
        T.tvm_storage_sync("shared.dyn")
        A[b, v * 4 + t] = S[7 - v * 4 - t]
    """,
        sanitize=sanitize,
    )
    for rows in (0, 700):
        kernel(a := np.arange(rows * 8, dtype="int32").reshape(rows, 8))
        assert (a == np.arange(rows * 8).reshape(rows, 8)[:, ::-1]).all()


def test_private_values_last_across_barriers(device):
    found = device("""
    S = T.alloc_shared((64,), "int32")
    own = T.alloc_local((3,), "int32")
    view = own.view(3, 1)
    total = t
    for k in range(3):
        own[k] = total
        S[t] = total
        T.cuda.cta_sync()
        total += S[(t + 1) % 64]
        T.cuda.cta_sync()
    Out[t] = total + view[1, 0]
    """)
    steps = [THREADS]
    for _ in range(3):
        steps.append(steps[-1] + np.roll(steps[-1], -1))
    assert found == (steps[3] + steps[1]).tolist()


def test_warps_take_their_own_ways_through_loops_and_branches(device):
    found = device("""
    x = t
    for k in range(2 + t // 32 * 4):
        if k == 1:
            continue
        if k == 4:
            break
        if t < 32:
            x += T.tvm_warp_shuffle_xor(-1, x, 1, 32, 32)
        else:
            x += T.tvm_warp_shuffle(-1, x, 3, 32, 32)
    Out[t] = x
    """)
    low, high = THREADS[:32], THREADS[32:]
    for _ in range(3):
        high = high + high[3]
    assert found == [*(low + (low ^ 1)), *high]


def test_a_thread_that_has_returned_misses_no_barrier(device):
    found = device("""
    S = T.alloc_shared((64,), "int32")
    if t >= 10:
        T.thread_return()
    S[t] = t
    T.cuda.cta_sync()
    Out[t] = S[9 - t]
    """)
    assert found == [*range(9, -1, -1), *[0] * 54]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("T.tvm_warp_shuffle_down(-1, t, 3, 8, 32)", lambda t: t + 3 * (t % 8 < 5)),
        ("T.tvm_warp_shuffle_up(-1, t, 3, 32, 32)", lambda t: t - 3 * (t % 32 > 2)),
        ("t * 100 + T.tvm_warp_shuffle(-1, t, 17, 16, 32)", lambda t: t * 100 + t // 16 * 16 + 1),
        ("T.cuda.warp_sum(t)", lambda t: 496 + t // 32 * 1024),
        ("T.cuda.warp_max(t, 4)", lambda t: t | 3),
        ("T.cuda.ballot_sync(T.uint32(0xFF), t % 3 == 0)", lambda t: 0x49 if t < 32 else 0x92),
        ("T.cuda.any_sync(T.uint32(0xFFFFFFFF), t == 40)", lambda t: t >= 32),
        ("T.cuda.syncthreads_and(t < 63) + 2 * T.cuda.syncthreads_or(t == 5)", lambda t: 2),
        ("T.cuda.elect_sync()", lambda t: t % 32 == 0),
        ("T.if_then_else(t % 32 < 3, T.tvm_warp_activemask(), 0)", lambda t: 7 * (t % 32 < 3)),
        (
            "T.cuda.reduce_min_sync_u32(T.uint32(0xFFFFFFFF), T.uint32(99 - t))",
            lambda t: 99 - (t | 31),
        ),
        ("T.cuda.cta_sum(t, 2, T.alloc_shared((2,), 'int32').ptr_to([0]))", lambda t: 2016),
        ("T.cuda.ffs_u32(T.uint32(t))", lambda t: (t & -t).bit_length()),
    ],
)
def test_threads_exchange_values(device, value, expected):
    assert device(f"Out[t] = {value}", "int64") == [expected(t) for t in range(64)]


def test_an_all_reduce_runs_along_the_threads_that_it_names(make):
    kernel = make("""
    def f(Out: T.Buffer((3, 5), "int32")):
        y = T.launch_thread("threadIdx.y", 3)
        x = T.launch_thread("threadIdx.x", 5)
        result = T.alloc_local((1,), "int32")
        with T.attr(T.comm_reducer(lambda a, b: a * b, [1]), "reduce_scope", 0):
            T.tvm_thread_allreduce(T.uint32(1), x + y + 1, y != 1, result[0], y)
        Out[y, x] = result[0]
    """)
    kernel(out := np.zeros((3, 5), "int32"))
    assert out.tolist() == [[(x + 1) * (x + 3) for x in range(5)]] * 3


def test_a_reduction_across_threads_reaches_each_of_them(make):
    text = """
    def f(A: T.Buffer((2, 8), "float32")):
        total = T.sblock_alloc_buffer((2,), "float32", scope="local")
        for y in T.thread_binding(2, thread="threadIdx.y"):
            for x in T.thread_binding(8, thread="threadIdx.x"):
                with T.sblock("sum"):
                    r, k = T.axis.remap("SR", [y, x])
                    with T.init():
                        total[r] = 0.0
                    total[r] = total[r] + A[r, k]
            for x in T.thread_binding(8, thread="threadIdx.x"):
                with T.sblock("spread"):
                    r, c = T.axis.remap("SS", [y, x])
                    A[r, c] = total[r]
    """
    make(text, sanitize=True)(a := np.arange(16, dtype="float32").reshape(2, 8))
    assert a.tolist() == [[28] * 8, [92] * 8]


def test_atomics_lose_no_update(make):
    text = """
    def f(Counts: T.Buffer((4,), "int32")):
        T.device_entry()
        b = T.cta_id([300])
        t = T.thread_id([32])
        T.cuda.atomic_add(Counts.ptr_to([t % 3]), 1)
        T.cuda.atomic_cas(Counts.ptr_to([3]), 0, b * 32 + t + 7)
    """
    for sanitize in (False, True):
        make(text, sanitize=sanitize)(counts := np.zeros(4, "int32"))
        assert counts.tolist() == [3300, 3300, 3000, 7]


def test_warp_memory_is_shared_by_its_lanes(make):
    kernel = make("""
    def f(Out: T.Buffer((2, 32), "int32")):
        y = T.launch_thread("threadIdx.y", 2)
        x = T.launch_thread("threadIdx.x", 32)
        W = T.alloc_buffer((32,), "int32", scope="warp")
        W[x] = y * 32 + x
        Out[y, x] = W[31 - x]
    """)
    kernel(out := np.zeros((2, 32), "int32"))
    assert (out == THREADS.reshape(2, 32)[:, ::-1]).all()


def test_an_asynchronous_copy_pads_with_zeros(device):
    found = device(
        """
    S = T.alloc_shared((256,), "int32")
    for k in range(4):
        Out[t * 4 + k] = t + 1
    T.ptx["cp.async.ca.shared.global"](S.ptr_to([t * 4]), Out.ptr_to([t * 4]), 16, T.uint32(8))
    T.ptx.cp.async_.commit_group()
    T.ptx.cp.async_.wait_group(0)
    T.cuda.cta_sync()
    for k in range(4):
        Out[t * 4 + k] = S[255 - t * 4 - k]
    """,
        size=256,
    )
    assert found == [value for t in range(64, 0, -1) for value in (0, 0, t, t)]


@pytest.mark.parametrize("sanitize", [False, True])
def test_tile_primitives(make, sanitize):
    text = """
    def f(A: T.Buffer((2, 4, 6)), B: T.Buffer((5, 6)), Out: T.Buffer((4,))):
        T.device_entry()
        t = T.thread_id([32])
        S = T.alloc_shared((4, 6), "float32")
        P = T.alloc_shared((4, 5), "float32")
        Tx.cta.copy(S, A[1])
        T.cuda.cta_sync()
        Tx.cta.mul(S, S, B[2:3, 0:6])
        Tx.warp.sqrt(S, S, 1.0, 2.0)
        Tx.cta.gemm(P, S, B, P, transpose_B=True, alpha=0.5)
        Tx.cta.select(P, P, 0.0, lambda i, j: j <= i)
        Tx.cta.sum(Out, P)
    """
    random = np.random.default_rng(0)
    a, b = random.random((2, 4, 6), "float32"), random.random((5, 6), "float32")
    make(text, sanitize=sanitize)(a, b, out := np.zeros(4, "float32"))
    expected = np.tril(0.5 * np.sqrt(a[1] * b[2] * 2 + 1) @ b.T).sum(1)
    np.testing.assert_allclose(out, expected, rtol=1e-6)


def test_a_warp_multiplies_fragments(make):
    text = """
    def f(A: T.Buffer((32, 16), "float16"), B: T.Buffer((8, 16), "float16"), C: T.Buffer((32, 8))):
        t = T.launch_thread("threadIdx.x", 32)
        a = T.alloc_buffer((512,), "float16", scope="wmma.matrix_a")
        b = T.alloc_buffer((128,), "float16", scope="wmma.matrix_b")
        c = T.alloc_buffer((512,), "float32", scope="wmma.accumulator")
        T.tvm_fill_fragment(c.data, 32, 8, 16, 1, 3.0)
        T.tvm_load_matrix_sync(a.data, 32, 8, 16, 0, A.access_ptr("r"), 16, "row_major")
        T.tvm_load_matrix_sync(b.data, 32, 8, 16, 0, B.access_ptr("r"), 16, "col_major")
        T.tvm_mma_sync(c.data, 0, a.data, 0, b.data, 0, c.data, 1)
        T.tvm_store_matrix_sync(c.data, 32, 8, 16, 0, C.access_ptr("w"), 8, "row_major")
    """
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, (rows, 16)).astype("float16") for rows in (32, 8))
    make(text, sanitize=True)(a, b, c := np.zeros((32, 8), "float32"))
    assert (c == a.astype("float32") @ b.T + 3).all()


@pytest.mark.parametrize("line", ["T.cuda.grid_sync()", "Out[t] = T.cuda.clock64()"])
def test_an_instruction_with_no_meaning_here_is_refused_by_name(device, line):
    with pytest.raises(DiagnosticError, match=r"`tirx.cuda.(grid_sync|clock64)` cannot") as caught:
        device(line)
    assert caught.value.diagnostics[0].span.line == 5


@pytest.mark.parametrize(
    "body",
    ["if t < 40:\n    T.cuda.cta_sync()", "for k in range(t // 40 + 1):\n    T.cuda.warp_sync()"],
)
def test_a_barrier_that_some_threads_miss_is_an_error(device, body):
    with pytest.raises(
        DiagnosticError, match=r"thread (39|40) reaches .* thread (40|39)"
    ) as caught:
        device(body)
    (found,) = caught.value.diagnostics
    assert (found.code, found.span.line) == ("barrier-divergence", 6)


def test_an_index_is_checked_against_the_declared_shape(device):
    with pytest.raises(IndexError, match="index 32 is out of bounds for `S`"):
        device("S = T.alloc_shared((32,), 'int32')\nT.cuda.cta_sync()\nS[t] = t")


def test_a_pool_hands_out_separate_parts_of_shared_memory(device):
    found = device("""
    pool = T.SMEMPool()
    first = pool.alloc((64,), "int16")
    second = pool.alloc((64,), "int32")
    pool.commit()
    first[t] = t
    second[t] = 100 * t
    T.ptx.bar.sync(T.uint32(0))
    Out[t] = first[63 - t] + second[t ^ 1]
    """)
    assert found == (63 - THREADS + 100 * (THREADS ^ 1)).tolist()


def test_a_barrier_in_a_called_kernel_is_refused(make):
    with pytest.raises(DiagnosticError, match="outside a launch of threads"):
        make("def f():\n    T.cuda.cta_sync()")


def random_statements(random, depth, in_loop=False):
    """Control flow that whole warps take alike, with shuffles and private state in it."""

    def inner(repeats=in_loop):
        return ["    " + line for line in random_statements(random, depth - 1, repeats)]

    lines = []
    for _ in range(random.randint(1, 3)):
        kind = random.choice(["mix", "step", "own", *["if", "for", "while"] * bool(depth), "jump"])
        test = random.choice(["t < 32", "n % 3 == 0", "(n + t // 32) % 2 == 0", "Out[64] == 0"])
        if kind == "if":
            lines += [f"if {test}:", *inner(), "else:", *inner()]
        elif kind == "for":
            bound = random.choice(["2", "1 + t // 32", "n % 3"])
            lines += [f"for k{depth} in range({bound}):", f"    x += k{depth}", *inner(True)]
        elif kind == "while":
            lines += ["while n % 4 != 3 and n < 20:", "    n += 1", *inner(True)]
        elif kind == "jump":
            lines += [f"if {test}:", f"    {random.choice(['break', 'continue'])}"] * in_loop
        lines += {
            "mix": [f"x = (x * 3 + shuffled(x, {random.randint(1, 31)})) % 1009"],
            "own": ["own[n % 2] = (own[1 - n % 2] + x) % 1009"],
        }.get(kind, ["n += 1"])
    return lines


def by_warps(lines):
    """Python runs the same lines once for each warp, on an array of its lanes."""
    code = "\n".join(lines).replace("t // 32", "warp").replace("t < 32", "warp == 0")
    results = []
    for warp, t in enumerate(THREADS.reshape(2, 32)):
        names = {
            "warp": warp,
            "x": t.copy(),
            "n": 0,
            "own": np.zeros((2, 32), int),
            "Out": [0] * 65,
        }
        exec(code, {"shuffled": lambda x, mask: x[np.arange(32) ^ mask]}, names)
        results += (names["x"] + names["own"][0] * 1009).tolist()
    return results


@pytest.mark.parametrize("seed", range(6))
def test_random_control_flow_matches_python(device, seed):
    lines = random_statements(Random(seed), 3)
    body = re.sub(r"shuffled\((x, \d+)", r"T.tvm_warp_shuffle_xor(-1, \1, 32, 32", "\n".join(lines))
    start = "x: T.int32 = t\nn: T.int32 = 0\nown = T.alloc_local((2,), 'int32')\nTx.zero(own)"
    assert device(f"{start}\n{body}\nOut[t] = x + own[0] * 1009", size=65)[:64] == by_warps(lines)
