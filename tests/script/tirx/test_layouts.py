"""Layouts over threads, views of them, and memory pools give the IR that TVM's do."""

import random

import pytest

from irloom.ir import assert_structural_equal, load, save
from irloom.runtime import build, from_tvm, to_tvm
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

IMPORTS = "from tvm.tirx.layout import F, P, TCol, TLane, laneid, tmem_datapath_layout, warpid\n"
LANES = "T.TileLayout(T.S[(2, 4, 16):(32, 1 @ laneid, 1)] + T.R[2:1 @ warpid] + 4)"
SWIZZLED = "T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[4, 8, 64]))"
ROWS = "T.TileLayout(T.S[(128, 64):(1 @ TLane, 1 @ TCol)])"
BUFFERS = {
    "lanes": f'T.alloc_buffer((8, 16), "float16", scope="local", layout={LANES})',
    "swizzled": f'T.alloc_buffer((4, 8, 64), "float16", scope="shared", layout={SWIZZLED})',
    "tensor": f'T.decl_buffer((128, 64), "int16", scope="tmem", allocated_addr=32, layout={ROWS})',
    "letters": 'T.alloc_buffer((256, 64), scope="trn.sbuf", layout="PF")',
    "banks": 'T.alloc_buffer((3, 128, 1024), scope="trn.psum", layout="FPF")',
    "plain": "T.alloc_buffer((16, 1, 32))",
}
VIEWS = {
    "lanes": [
        *("view(4, 32)", "local()", "local(4, 13)", "local(layout=A.layout.storage())"),
        *("permute(1, 0)", "sub[:, 4:8]", "sub[:, n]", "sub[4:8]", "sub[0]"),
        "tile(1, (2, -1))[n, :]",
    ],
    "swizzled": [
        *("view(4, 512)", 'view("float32")', 'view("uint8")', "local()", "permute(1, 0, 2)"),
        *("sub[n]", "sub[:, n]", "sub[1:3, 2:4].sub[:, 1]", 'rearrange("a b c -> b (a c)")'),
    ],
    "tensor": ["sub[:, 32:64]", "sub[:, n * 2:n * 2 + 2]", "permute(1, 0)", "sub[0:64]"],
    "letters": ["view(256, 8, 8)", "permute(1, 0)", "sub[:, 8:16]"],
    "banks": ["permute(1, 0, 2)"],
    "plain": [
        *("permute(2, 1, 0)", 'view("int32")', "tile(2, (-1, 4, 2))[:, n, :]"),
        *(
            "tile((0, (-1, 4, 2)), (2, (-1, 2, 8)))[:, n, :, :, 1, :]",
            "tile(0, (2, 4, -1))[1, n, :]",
        ),
        "view(512, layout=A.layout)",
    ],
}
LAYOUTS = [
    "T.TileLayout(T.S[8:n @ laneid] + n * 2 + 2 @ warpid + 1 @ warpid)",
    "T.TileLayout(T.R[(2, 4):(4 @ laneid, 1)])",
    'T.TileLayout(T.S[8:"tx"] + 0)',
    "T.TileLayout(T.S[(128, 4):(1 @ P, 1 @ F)])",
    "T.TileLayout(T.S[(2, 128, 4, 256):(1024 @ F, 1 @ P, 256 @ F, 1 @ F)]).to_psum()",
    'T.TileLayout.trainium("PFP", (4, 10, 8))',
    'T.TileLayout.from_iters([T.Iter(8, 2, "bx")], offset={"m": 3})',
    f"{LANES}.broadcast(3).permute_dims([3, 1, 0, 2])",
    f"{SWIZZLED}.tile_to((8, 16, 64), (4, 8, 64))",
    *(
        f'tmem_datapath_layout("{path}", {rows}, 8)'
        for path, rows in (("D", 128), ("F", 64), ("B", 64))
    ),
]
PRODUCTS = (64, 1), (128, 1), (128, 2), (256, 2)
POOLS = [
    "q = T.TMEMPool(p); "
    + "; ".join(
        f"q.alloc_tcgen05_mma_{operand}(({rows // group}, 32), M={rows}, cta_group={group})"
        for rows, group in PRODUCTS
        for operand in "AD"
    )
    + "; q.alloc_tcgen05_mma_C((64, 32), M=64, cta_group=1, ws=True); q.alloc((128, 1))",
    'p.alloc((3,), "float16"); p.alloc((3, 2), align=128, strides=(4, 1)); p.alloc((1,), "uint8")',
    'p.alloc((3,), "float4_e2m1fn"); p.alloc((3,), "uint8", layout=T.TileLayout(T.S[3:4]))',
    'p.alloc((3,), "uint8"); p.move_base_to(4000); p.alloc((2,)); p.move_base_to(8)',
    'p.alloc_tcgen05_mma_AB((2, 128, 64)); p.alloc_tcgen05_mma_AB((16, 128), "float32")',
    'p.alloc_tcgen05_mma_AB((3, 16, 256), "float8_e4m3fn"); p.alloc_tcgen05_mma_AB((8, 64))',
    'p.alloc_tcgen05_mma_AB((16, 24), swizzle_mode="none")',
    'p.alloc_tcgen05_mma_AB((2, 16, 8), "float32", swizzle_mode="none")',
    'q = T.TMEMPool(p); q.alloc((128, 32), "float16"); q.alloc((64, 32), cols=7); q.commit(); '
    'q.alloc((64, 32), layout=tmem_datapath_layout("B", 64, 32)); q.alloc((128, 1)); q.dealloc()',
    "q = T.TMEMPool(p, 64, cta_group=2, alloc_warp=1, dealloc_warp=2, sync_after_alloc=False); "
    "q.commit(); T.evaluate(q.addr); q.dealloc()",
]


def kernel(*lines):
    head = "@T.prim_func(check_well_formed=False)\ndef f(n: T.int32):\n"
    return head + "".join(f"    {line}\n" for line in lines)


@pytest.fixture
def agrees(tvm, tmp_path):
    """Both parsers read a text, and irloom's print of it, alike; and it crosses and is stored."""

    def check(text):
        ours = parse(IMPORTS + text)
        names = {name: getattr(tvm.tirx.layout, name) for name in IMPORTS[28:-1].split(", ")}
        theirs = tvm.script.from_source(text, {"T": tvm.script.tirx, **names})
        tvm.ir.assert_structural_equal(to_tvm(ours), theirs)
        assert_structural_equal(from_tvm(theirs), ours)
        assert_structural_equal(parse(ours.script()), ours)
        tvm.ir.assert_structural_equal(tvm.script.from_source(ours.script()), theirs)
        save(ours, tmp_path / "archive")
        assert_structural_equal(load(tmp_path / "archive"), ours)
        return ours, theirs

    return check


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_the_one_that_tvm_makes(agrees, layout):
    ours, theirs = agrees(
        kernel(f'A = T.alloc_buffer((128, 4), scope="trn.sbuf", layout={layout})')
    )
    assert_structural_equal(parse(theirs.script()), ours)


@pytest.mark.parametrize(("name", "view"), [(k, view) for k in VIEWS for view in VIEWS[k]])
def test_a_view_is_the_one_that_tvm_makes(agrees, name, view):
    ours, theirs = agrees(kernel(f"A = {BUFFERS[name]}", f"V = A.{view}"))
    assert_structural_equal(parse(theirs.script()), ours)


@pytest.mark.parametrize(
    "names",
    ["laneid warpid", "laneid warpid S R", "laneid S R TileLayout", "TileLayout", "S"],
)
def test_tvms_own_axes_and_layouts_can_be_mixed_in(tvm, names):
    spec = "TileLayout(S[(n, 2):(n @ laneid, 4 @ laneid)] + R[2:1 @ warpid] + (2 @ warpid + 1))"
    text = kernel(f"A = T.alloc_buffer((4,), layout={spec})")
    ours = {"S": T.S, "R": T.R, "TileLayout": T.TileLayout}
    ours |= {"laneid": T.Axis.laneid, "warpid": T.Axis.warpid}
    mixed = ours | {name: getattr(tvm.tirx.layout, name) for name in names.split()}
    assert_structural_equal(parse(text, mixed, trusted=True), parse(text, ours))


def test_a_chunk_is_a_region(agrees):
    agrees(kernel(f"A = {BUFFERS['plain']}", "T.tile.zero(A.chunk((None, None, 4))[3, :, n])"))


@pytest.mark.parametrize("calls", POOLS)
def test_a_pool_places_buffers_as_tvm_does(agrees, calls):
    lines = [f"B{k} = {c}" if ".alloc" in c else c for k, c in enumerate(calls.split("; "))]
    agrees(kernel("p = T.SMEMPool()", *lines, "p.commit()"))


@pytest.mark.parametrize("shape", ["32x32b", "16x64b", "16x128b", "16x256b"])
def test_fragments_are_laid_out_as_tvm_does(agrees, shape):
    cases = (64, "float32"), (128, "float32"), (128, "float16")
    agrees(
        kernel(
            *(
                f'A{k} = T.alloc_tcgen05_ldst_frag("{shape}", ({rows}, 64), "{dtype}")'
                for k, (rows, dtype) in enumerate(cases)
            ),
            'B = T.alloc_cast_frag(A0, "float16")',
            "C = T.wg_reg_tile(4)",
            "D = T.tmem((4,))",
        )
    )


def random_layout(chance):
    """The text of a layout, and a shape of two dimensions that it can be grouped by."""
    extents = [chance.choice((1, 2, 4, 8)) for _ in range(chance.randint(1, 4))]
    strides = [
        f"{chance.choice((1, 2, 4, 8))}{chance.choice(('', '', ' @ laneid'))}" for _ in extents
    ]
    more = chance.choice(("", "", " + 3", " + 2 @ laneid"))
    size = 1 << sum(extent.bit_length() - 1 for extent in extents)
    rows = 1 << chance.randrange(size.bit_length())
    return f"T.TileLayout(T.S[{tuple(extents)}:({', '.join(strides)},)]{more})", (
        rows,
        size // rows,
    )


@pytest.mark.parametrize("seed", range(25))
def test_the_methods_of_random_layouts_agree_with_tvms(agrees, seed):
    chance = random.Random(seed)
    (a, shape), (b, outer) = random_layout(chance), random_layout(chance)
    made = f"{a}.canonicalize()", f"{a}.storage()", f"{a}.group({shape})[0]"
    made += (
        f"{a}.tile({b}, {outer}, {shape})",
        f"{a}.tile_to({(shape[0] * 2, shape[1] * 3)}, {shape})",
    )
    lines = [f"A{k} = T.alloc_buffer({shape}, layout={layout})" for k, layout in enumerate(made)]
    lines += f"B = T.alloc_buffer({shape}, layout={a})", "C = B.permute(1, 0)", "D = B.local()"
    lines += (f'T.evaluate(({a}.broadcast(1)).apply({shape[0] * shape[1] - 1})["m"])',)
    agrees(kernel(*lines))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (f"V = {BUFFERS['lanes']}.sub[1]", "not-implemented"),
        (f"V = {BUFFERS['lanes']}.view('float32')", "not-implemented"),
        (f"V = {BUFFERS['tensor']}.sub[64:128]", "bad-view"),
        (f"V = {BUFFERS['tensor']}.sub[:, 1:3]", "bad-view"),
        (f"V = {BUFFERS['plain']}.tile(0, (4, 4))[:, :]", "bad-view"),
        (f"V = {BUFFERS['plain']}.chunk((3, None, None))", "bad-view"),
        ("V = T.TileLayout(T.S[4] + T.S[2])", "bad-argument"),
        ("V = T.TileLayout(T.S[4:1 @ laneid + 1])", "bad-argument"),
        ("V = n @ n", "bad-operand"),
        ("p = T.SMEMPool(); p.alloc((3,), 'uint8'); p.alloc((4,))", "bad-argument"),
        ("p = T.SMEMPool(); p.alloc((40,)); p.commit(4)", "bad-argument"),
        ("p = T.SMEMPool(); p.alloc_tcgen05_mma_AB((128, 48))", "bad-argument"),
        ("q = T.TMEMPool(T.SMEMPool(), 32); q.alloc((128, 40))", "out-of-range"),
    ],
)
def test_what_would_reach_other_elements_is_refused(line, code):
    with pytest.raises(DiagnosticError) as caught:
        parse(IMPORTS + kernel(line))
    assert [(found.code, found.span.line) for found in caught.value.diagnostics] == [(code, 4)]


@pytest.mark.parametrize("spec", ["T.S[4:1 @ laneid]", "T.S[4] + 2", "T.S[4] + T.R[2:4]"])
def test_a_layout_that_is_more_than_strides_is_not_run_as_strides(spec):
    text = kernel(f"A = T.alloc_buffer((4,), layout=T.TileLayout({spec}))", "A[n] = 1.0")
    with pytest.raises(DiagnosticError, match="layout of `A`"):
        build(parse(IMPORTS + text))
