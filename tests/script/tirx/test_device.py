"""Execution scopes, tile primitives and vendors' intrinsics, against TVM."""

import inspect
import pickle
import subprocess
import sys
import textwrap

import pytest

from irloom.ir import assert_structural_equal, load, save
from irloom.ir.expr import OPS
from irloom.ir.tirx.device import calls, ptx, ptx_forms
from irloom.runtime import build, from_tvm, to_tvm
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

HEADER = """@T.prim_func
def f(A: T.Buffer((4, 4)), B: T.Buffer((4, 4)), W: T.Buffer((T.int64(4), T.int64(4))),
      x: T.Buffer((4,)), u: T.Buffer((4,), "uint32"), q: T.Buffer((4,), "uint64"),
      S: T.Buffer((4,), "uint32", scope="shared"), n: T.int32, h: T.handle,
      i: T.Buffer((4,), "int32")):
"""


def kernel(body):
    return HEADER + textwrap.indent(textwrap.dedent(body).strip("\n").replace("; ", "\n"), "    ")


def agrees(tvm, source):
    """Parsing, printing, exporting and importing all give TVM's IR."""
    ours, theirs = parse(source), tvm.script.from_source(source)
    tvm.ir.assert_structural_equal(to_tvm(ours), theirs)
    assert_structural_equal(from_tvm(theirs), ours)
    assert_structural_equal(parse(ours.script()), ours)
    tvm.ir.assert_structural_equal(tvm.script.from_source(ours.script()), theirs)
    return ours, theirs


def refusal(body):
    with pytest.raises(DiagnosticError) as caught:
        parse(kernel(body))
    (found,) = caught.value.diagnostics
    return found.code, found.span.text


PROGRAMS = {
    "scopes": """
        T.device_entry()
        c = T.cluster_id([n])
        a, b = T.cta_id_in_cluster([2, 1], preferred=[4, 1], dtype="uint32")
        T.cta_id_in_pair(); T.cta_id(); T.warpgroup_id([2]); T.warp_id([8]); T.warp_id_in_wg()
        t = T.scope_id([T.int64(256)], "cta", "thread")
        A[T.lane_id([32]), T.thread_id_in_wg([128])] = c + a + b + t
    """,
    "entries": """
        with T.attr({"tirx.device_entry": True}):
            T.thread_id([64])
        T.device_entry(); T.thread_id([32])
    """,
    "tiles": """
        Tx.copy(A[1], x); Tx.cta.copy_async(A[0:2, n], B[1, 2:4]); T.tile.cast(W, A[:, :])
        Tx.warp.fill(A[n : n + 1, 1], 0); T.wg.memset(W[1:3], 1.5); Tx.cluster.zero(A)
        Tx.thread.zero(A, B); Tx.reciprocal(A); Tx.silu(A, B); Tx.permute_layout(A, B)
        Tx.add(A, 1, B); Tx.sub(A, B, T.int32(1)); Tx.mul(A, B, x[0]); Tx.fdiv(A, B, 2.0)
        Tx.maximum(A, B, n); Tx.minimum(A, B, B); Tx.fma(A, B, 2, B)
        Tx.exp(A); Tx.exp2(A, B, scale=2.0); Tx.log2(A, B, B, 1); Tx.sqrt(dst=A, src=B)
        Tx.sum(x, A); Tx.max(x, A, (0,), True); Tx.min(x, A, axes=[0, 1])
        Tx.select(A, B, 0.0, lambda i, j: i + n < j)
        Tx.gemm(A, B, B, A, transpose_B=True, beta=1.0); Tx.gemm_async(A, B, B, accum=n > 0)
        Tx.gemm_async(A, B, B, x, x, True); Tx.binary_chain(A, B, 1.0, B, "add", "mul")
        Tx.binary_reduce(A, x, B, 2, "mul", "sum"); Tx.reduce_negate(x, A, "max", 0)
        Tx.unary_reduce(A, x, B, "exp", "sum", scale=2.0)
        Tx.copy(A, B, {"w": x}, "tma", a=1, b="s", c=[1, n], d=1.5, e=None, f=S, g=T.int32(2))
        s = T.local_scalar("float32")
        Tx.zero(s.source); Tx.zero(A[1:3, 1:4][1:2, 1:3]); Tx.zero(A[1:3][1])
    """,
    "layouts": """
        rows = T.meta_var(T.TileLayout(T.S[8, 64]))
        C = T.alloc_buffer((8, 64), scope="shared", layout=T.ComposeLayout(3, 3, 3, rows))
        D = T.alloc_buffer((8, 64), layout=T.ComposeLayout(2, 1, 3, rows, swizzle_inner=False))
        Tx.copy(C, D); T.cuda.atomic_add(C.ptr_to([1, 2]), 1.0)
    """,
    "rearranged arguments": """
        x[0] = T.cuda.warp_sum(x[0]) + T.cuda.warp_max(x[1], 8) + T.cuda.cta_min(x[2], 4, S.data)
        x[0] = T.cuda.ldg(h, "float32") + T.metal.simd_shuffle(x, 1)
        T.cuda.ldg(h, "float32", dst=(x.ptr_to([0]), x.ptr_to([1])), vec="v2")
        u[0] = T.cuda.func_call("g", 1, n, source_code="int g();", return_type="uint32")
        T.cuda.func_call("g", source_code="void g();"); T.cuda.printf("%d", n, 2.0)
        u[0] = T.cuda.sm100_2sm_leader_smem_addr(h); T.cuda.iket.mark("a", n)
        T.cuda.wait_until(u[0], h, lambda v: v > 1, "sys", backoff_ns=5)
        T.cuda.mma_fill(1, h, 0, dtype="float32"); T.cuda.cta_sync(dtype="int32")
        T.s_tir.cp_async_raw("float32", h, 0, h, 1, 16); T.nvshmem.getmem_nbi(h, h, 4, 0)
        T.ptx_legacy.ldmatrix(False, 4, ".b16", h, 0, h, 1)
        T.ptx_legacy.ldmatrix(False, 4, ".b16", h, 0, h, 1, dtype="float16")
        fragments = T.meta_var(("row", "col", "int1", "int1", "int32", h, 0, h, 1, h, 2, False))
        T.ptx_legacy.mma("int32", "m8n8k128", *fragments, "xor")
        T.ptx_legacy.mma("m8n8k128", *fragments, dtype="int32")
        T.ptx_legacy.mma("m8n8k128", *fragments, operator="and")
    """,
    "instructions": """
        T.ptx.ld.b32.global_.L2__cache_hint(x[0], q[0], q[1])
        T.ptx["ld.shared::cta.v2.u8"](u[0], u[1], T.ptx.addr(S.data, -4), pred=n > 0)
        T.ptx.st.global_.b32(h, T.float32(-1)); T.ptx.st.f32(T.ptx.addr(q[0], n), 1)
        T.ptx.add.u32(u[0], u[0], 1, pred=u[1], preserve_dst=True)
        T.ptx.and_.pred(u[0], T.ptx.pred(n), n > 0); T.ptx.selp.f32(x[0], 1, 2.0, True)
        T.ptx.mov.b64(T.ptx.SINK, u[1], q[0], pred=n > 0); T.ptx.prefetch.global_.L2(h)
        T.ptx.cp.async_.cg.shared.global_(S.data, h, 16, n > 0); T.ptx.cp.async_.wait_group(n)
        T.ptx.lop3.or_.b32(u[0], u[1], 1, 2, 3, 128, n > 0)
        T.ptx.fence.mbarrier_init.release.cluster(pred=n > 0)
        T.ptx.ld.global_.v4.b64(q[0], q[1], q[2], q[3], h); T.ptx.st.v8.f32(h, *[1.0] * 8)
        T.ptx.setmaxnreg.inc.sync.aligned.u32(232); T.ptx.dp4a.u32.s32(i[0], u[0], i[1], 0)
        T.ptx.mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16(*[u[0]] * 10)
        T.ptx.mma.sync.aligned.m16n8k64.row.col.s32.u4.s4.s32(*[u[0]] * 14)
        product = T.meta_var((x[0], x[1], x[2], x[3], *[u[0]] * 6, 0.0, 0.0, 0.0, 0.0))
        T.ptx.mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32(*product)
        T.ptx.mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32(*product)
        T.ptx.mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32(*product)
    """,
    "frames and methods": """
        with T.If(n.equal(i[0])):
            with T.Then():
                with T.If(True):
                    with T.Then():
                        x[0] = 1
            with T.Else():
                with T.While(x[0] < 1):
                    x[0] = 2
        one = T.alloc_buffer((1,), elem_offset=2)
        u[0] = one.is_scalar(); u[1] = one.is_scalar(False); u[2] = x.is_scalar()
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_device_code_means_what_it_does_in_tvm(tvm, name):
    agrees(tvm, kernel(PROGRAMS[name]))


def test_every_row_builds_tvms_call_with_its_defaults(tvm):
    given = {"sig_op": '"add"', "cmp": '"ge"', "bits": "64", "dtype": '"float16"', "M": "128"}
    given |= {"N": "64", "K": "16", "trans_a": "False", "trans_b": "True", "name": '"a"'}
    given |= {"d_dtype": '"float32"', "sfa_dtype": '"float8_e8m0fnu"', "a_dtype": '"float16"'}
    given |= {"b_dtype": given["a_dtype"], "sfb_dtype": given["sfa_dtype"]}
    lines = []
    for path in calls.ROWS.keys() - {"cuda.timer_start", "cuda.timer_end"}:
        parameters = inspect.signature(
            eval(f"T.{path}{'.warp' * path.endswith('_nbi')}")
        ).parameters.values()
        needed = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_POSITIONAL]
        values = ["x[0]", "u[1]", "n", *range(20)]
        arguments = [
            f"{p.name}={given.get(p.name, v)}" if p.name != "dtype" else given["dtype"]
            for p, v in zip(needed, values, strict=False)
        ]
        lines.append(f"T.evaluate(T.{path}({', '.join(arguments)}))")
    agrees(tvm, kernel("\n".join(sorted(lines))))


def instruction(form):
    """The form with none of its optional modifiers, and a 32-bit type where it has a choice."""
    likely = {"f32", "u32", "b32", "f16", "f16x2", "global", "add", "rn", "approx", "eq", "x2"}
    choices = [[""] if "" in place else sorted(place & likely or place) for place in form.places]
    modifiers = [choice[-1] for choice in choices]
    operands = [
        {"@": "h", "&": "h", "#": "4" if "wait" in form.name else "16"}.get(operand.kind)
        or ("n > 0" if operand.type == "pred" and not operand.written else None)
        or f"{ptx._dtypes(operand.type)[0]}[1]"
        for operand in form.expected(modifiers)
    ]
    return f'T.ptx["{".".join([form.family, *filter(None, modifiers)])}"]({", ".join(operands)})'


def test_every_form_of_instruction_builds_tvms_call(tvm):
    dtypes = "uint8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "uint128"
    buffers = [f'{name} = T.alloc_local((2,), "{name}")' for name in (*dtypes, "float32")]
    classic = {row[0] for row in ptx_forms.ROWS}
    with_own_rules = ("mma", "prefetch", "setmaxnreg", "ld_vec256", "st_vec256")
    forms = [
        f
        for forms in ptx.FAMILIES.values()
        for f in forms
        if not f.name[9:].startswith(with_own_rules) and f.name[9:] in classic
    ]
    ours, _ = agrees(tvm, kernel("\n".join([*buffers, *map(instruction, forms)])))
    assert [statement.value.op for statement in ours.body.seq[len(buffers) :]] == forms
    assert "call_intrin" not in ours.script()


def test_instructions_are_read_as_tvm_prints_them(tvm):
    source = kernel(PROGRAMS["instructions"])
    assert_structural_equal(parse(tvm.script.from_source(source).script()), parse(source))


def test_a_call_that_no_instruction_would_build_is_printed_as_it_is():
    function = parse(kernel('T.call_intrin("void", "tirx.ptx.add_int", u[0], n, n, "", "u32", "")'))
    assert "T.call_intrin" in function.script()
    assert_structural_equal(parse(function.script()), function)


@pytest.mark.parametrize(
    "ids",
    [
        "T.cta_id([1]); T.cta_id([2])",
        "T.thread_id([n]); T.thread_id([4])",
        "a, b = T.thread_id([8, 4]); T.thread_id([32])",
        "T.thread_id([128]); T.warp_id([2]); T.lane_id([32])",
        "T.thread_id([128]); T.lane_id([32]); T.warp_id()",
        "T.warp_id([2]); T.lane_id([16])",
        "T.warp_id([3]); T.lane_id([5])",
        "T.thread_id([100])",
        "T.thread_id([100]); T.lane_id()",
        "T.thread_id([100]); T.thread_id_in_wg()",
        "T.thread_id([100]); T.warpgroup_id()",
        "T.thread_id([100]); T.warp_id_in_wg()",
        "T.cta_id([5]); T.cluster_id([2])",
        "T.cta_id([n]); T.cluster_id([2]); T.cta_id_in_cluster()",
        "T.cta_id([n * 2]); T.cluster_id([n]); T.cta_id_in_cluster([2])",
        "T.warpgroup_id([2]); T.warp_id_in_wg([4]); T.warp_id([4])",
        "T.warpgroup_id([2]); T.warp_id_in_wg([4]); T.lane_id([32]); T.thread_id([128])",
        "T.cta_id_in_pair()",
        "T.cta_id_in_cluster(); T.cta_id_in_pair()",
        "T.thread_id([64]); T.device_entry(); T.thread_id([32])",
    ],
)
def test_extents_must_agree_where_tvm_says_so(tvm, ids):
    body = f"T.device_entry(); {ids}"
    try:
        tvm.script.from_source(kernel(body))
    except Exception:
        assert refusal(body)[0] == "scope-mismatch"
    else:
        parse(kernel(body))


@pytest.mark.parametrize(
    ("body", "code", "text"),
    [
        ("T.device_entry(); T.cta_id([1]); T.cta_id([2])", "scope-mismatch", "T.cta_id([2])"),
        ("T.cta_id(4)", "bad-argument", "4"),
        ("T.warp_id([2, 2])", "bad-argument", "[2, 2]"),
        ('T.cta_id([2], dtype="int64")', "bad-argument", '"int64"'),
        ("Tx.copy(A[0, 1], B)", "bad-operand", "A[0, 1]"),
        ("Tx.copy(A, x)", "shape-mismatch", "Tx.copy(A, x)"),
        ("Tx.zero(A, A, {}, None, 1)", "bad-call", "Tx.zero(A, A, {}, None, 1)"),
        ("Tx.cta.cpy(A, B)", "unknown-attribute", "Tx.cta.cpy"),
        ('Tx.reduce_negate(x, A, "summ")', "bad-argument", '"summ"'),
        ("T.cuda.any_sync(1)", "bad-call", "T.cuda.any_sync(1)"),
        ("T.cuda.cta_synk()", "unknown-attribute", "T.cuda.cta_synk"),
        ('T.nvshmem.signal_op(h, 1, "mul", 0)', "bad-argument", '"mul"'),
        ("T.ptx.add.u32(u[0], u[0], n)", "dtype-mismatch", "n"),
        ("T.ptx.add.u32(u[0], u[0])", "bad-call", "T.ptx.add.u32(u[0], u[0])"),
        ("T.ptx.ld.b32(n, h)", "bad-operand", "n"),
        ("T.ptx.ld.global_.b32(u[0], S.data)", "bad-operand", "S.data"),
        ("T.ptx.selp.f32(x[0], 1, 2, u[1])", "dtype-mismatch", "u[1]"),
        ("T.ptx.fabric.wait()", "not-implemented", "T.ptx.fabric.wait()"),
        ('T.ptx["fabrik.wait"]()', "unknown-attribute", '"fabrik.wait"'),
        ("T.ptx.tcgen05.ld(u[0])", "not-implemented", "T.ptx.tcgen05.ld(u[0])"),
        ("T.ptx.add.f32.f16(x[0], 1, 1)", "not-implemented", "T.ptx.add.f32.f16(x[0], 1, 1)"),
        ("with T.Then():\n  x[0] = 1", "misplaced", "with T.Then():\n      x[0] = 1"),
        ("with T.If(n):\n  x[0] = 1", "misplaced", "x[0] = 1"),
        ("x[0] = A[n]", "wrong-rank", "A[n]"),
        ("x[0] = 1 + A[n] * 2", "wrong-rank", "A[n]"),
        ("x[0] = T.exp(A[n])", "wrong-rank", "A[n]"),
        ("x[0] = A[n][1]", "wrong-rank", "A[n]"),
        ("A[n][1] = 0", "wrong-rank", "A[n]"),
        ("A[n] += 1", "wrong-rank", "A[n]"),
        ("if A[n] == 1:\n  pass", "wrong-rank", "A[n]"),
        ("x[0:4] = x[0:4] * 2", "bad-operand", "x[0:4]"),
        ("Tx.zero(A[1, 0:4][1:3])", "bad-index", "A[1, 0:4][1:3]"),
    ],
)
def test_mistakes_are_refused_at_their_text(body, code, text):
    found, at = refusal(body)
    assert found == code
    assert at == text or (code.endswith(("attribute", "implemented")) and text.endswith(at))


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("T.thread_id([4])", "ScopeIdDefStmt"),
        ("Tx.binary_chain(A, A, 1.0, 2.0, 'add', 'mul')", "Tx.binary_chain"),
        ("T.cuda.cluster_sync()", "tirx.cuda.cluster_sync"),
    ],
)
def test_device_code_is_refused_by_name_when_built(body, name):
    function = parse(f"@T.prim_func\ndef f(A: T.Buffer((4,))):\n    {body}")
    with pytest.raises(DiagnosticError, match=f"`{name}` cannot run") as caught:
        build(function, "python")
    assert caught.value.diagnostics[0].span.line == 3


def in_new_process(code, *args):
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_archives_and_pickles_load_in_a_new_process(tmp_path):
    function = parse(kernel("\n".join(textwrap.dedent(body) for body in PROGRAMS.values())),
                     check_well_formed=False)  # fmt: skip
    save(function, tmp_path / "saved")
    assert_structural_equal(load(tmp_path / "saved"), function)
    (tmp_path / "pickled").write_bytes(pickle.dumps(function))
    for name, read in (
        ("saved", "irloom.ir.load(file)"),
        ("pickled", "pickle.load(open(file,'rb'))"),
    ):
        code = f"import irloom.ir, pickle, sys; file = sys.argv[1]; print({read}.script(), end='')"
        assert in_new_process(code, tmp_path / name) == function.script()


def test_the_tables_load_only_when_they_are_needed():
    code = """if True:
        import sys
        from irloom.script import tirx as T
        print(any(".device" in name for name in sys.modules))
        print(T.call_intrin("void", "tirx.cuda.cta_sync"))
    """
    assert in_new_process(code).split() == ["False", "T.cuda.cta_sync()"]


def test_every_name_of_tvms_works_or_is_known_to_be_lacking(tvm):
    from irloom.script import ir

    pending, seen = [(tvm.script.tirx, T), (tvm.script.ir, ir)], 0
    while pending:
        theirs, ours = pending.pop()
        for name in [name for name in dir(theirs) if not name.startswith("_")]:
            seen += 1
            try:
                member = getattr(ours, name)
            except AttributeError as missing:
                assert missing.code in ("not-implemented", "old-spelling"), missing
                continue
            if name in ("tile", "axis") or "Namespace" in type(getattr(theirs, name)).__name__:
                pending.append((getattr(theirs, name), member))
    assert seen > 700


def test_every_operator_of_tvms_outside_ptx_is_declared(tvm):
    names = {name for name in tvm.ir.Op.list_op_names() if name.startswith("tirx.")}
    assert {name for name in names - set(OPS) if not name.startswith("tirx.ptx.")} == set()


def test_a_module_reads_and_sets_its_attributes_and_devices(tvm):
    source = """@I.ir_module
class M:
    I.module_attrs({"a": T.int32(1)})
    I.module_global_infos({"vdevice": [I.vdevice("llvm"), I.vdevice("llvm", 1)]})
    I.module_set_attr("b", I.module_get_attr("a"))
    I.module_set_attr("c", I.module_get_attr("absent"))
    I.module_set_attr("a", I.lookup_vdevice("llvm", 1), allow_overwrite=True)
"""
    tvm.ir.assert_structural_equal(to_tvm(parse(source)), tvm.script.from_source(source))
    with pytest.raises(DiagnosticError, match="sets 'a' twice"):
        parse(source.replace("True", "False"))


def test_a_python_class_reads_its_attributes_too():
    from irloom.script import ir as I

    @I.ir_module
    class Module:
        I.module_set_attr("a", 1)
        I.module_set_attr("b", I.module_get_attr("a") + 1)

    assert Module.attrs == {"a": 1, "b": 2}
