"""The instructions of Hopper and later GPUs, as rows in the notation of `ptx_forms`."""

from __future__ import annotations

from collections.abc import Iterator

from .ptx_forms import HINT, LOGIC, SCOPE, SHARED, Row

_SIGNAL = "mbarrier::complete_tx::bytes"
_GROUP = "cta_group::1|cta_group::2"
_WORDS = "b32|b64|u32|u64|s32|s64"
_UPDATE = f"{LOGIC}|add|min|max"


def _each(template: str, *values: object) -> str:
    return "|".join(map(template.format, values))


def _repeats(most: int) -> str:
    return _each("x{}", *(1 << power for power in range(most.bit_length())))


def _asynchronous() -> Iterator[Row]:
    start = f"weak? shared::cluster? {_SIGNAL}"
    yield "st_async", f"{start} {_WORDS}|f32|f64|b128", "@ T @"
    yield "st_async_vec", f"{start} v2|v4 {_WORDS}|f32|f64", "@ T*v @"
    reduction = f"{_UPDATE}|inc|dec b32|u32|s32|u64"
    yield "red_async", f"relaxed cluster shared::cluster? {_SIGNAL} {reduction}", "@ T @"
    release, stored = "release gpu|sys global?", f"b8|u8|s8|b16|u16|s16|{_WORDS}|f32|f64"
    yield "st_async_release", f"mmio? {release} {stored}", "@ T"
    yield "multimem_st_async", f"{release} {stored}", "@ T"
    yield "red_async_release", f"mmio? {release} add u32|s32|u64|s64", "@ T"
    yield "multimem_red_async", f"{release} add u32|s32|u64", "@ T"
    outwards, copied = f"{SCOPE}? global shared::cta bulk_group", "@global @shared u32"
    modifiers = f"async bulk weak|relaxed? {outwards} cp_mask? b128?"
    yield "multimem_cp_async_bulk", modifiers, f"{copied} u16/cp_mask"
    start, wide = (
        "reduce async bulk relaxed?",
        f"{_UPDATE}|inc|dec noftz? {_WORDS}|f16|bf16|f32|f64",
    )
    exact = "add noftz f32"  # These two come first, since the next two would take their modifiers.
    yield "multimem_cp_reduce_async_bulk_f32_noftz", f"{start} {outwards} {exact}", copied
    yield "cp_reduce_async_bulk_s2g_f32_noftz", f"{start} {outwards} {HINT} {exact}", copied
    yield "multimem_cp_reduce_async_bulk", f"{start} {outwards} {wide}", copied
    yield "cp_reduce_async_bulk_s2g", f"{start} {outwards} {HINT} {wide}", copied
    modifiers = f"{start} cta|cluster? shared::cluster shared::cta {_SIGNAL} {reduction}"
    yield "cp_reduce_async_bulk_s2c", modifiers, "@ @ u32 @"
    yield "cp_async_bulk_prefetch", f"async bulk prefetch L2 global {HINT}", "@ u32"


def _tensor_maps() -> Iterator[Row]:
    tensor, box = f"tensor {_each('{}d', 1, 2, 3, 4, 5)}", "@map s32*d"
    gathered, out = "global tile|tile::gather4?", "global shared::cta"
    for name, modifiers, operands in (
        ("g2s_cta", f"shared::cta {gathered} {_SIGNAL} {_GROUP}?", f"@ {box} @"),
        (
            "g2s_cluster",
            f"shared::cluster {gathered} {_SIGNAL} multicast::cluster? {_GROUP}?",
            f"@ {box} @ u16/multicast::cluster",
        ),
        ("s2g", f"{out} tile|tile::scatter4? bulk_group", f"{box} @"),
    ):
        yield f"cp_async_bulk_tensor_{name}", f"async bulk {tensor} {modifiers} {HINT}", operands
    yield "cp_async_bulk_tensor_prefetch", f"async bulk prefetch {tensor} L2 {gathered} {HINT}", box
    modifiers = f"reduce async bulk {tensor} {out} {_UPDATE}|inc|dec tile? bulk_group {HINT}"
    yield "cp_reduce_async_bulk_tensor", modifiers, f"{box} @"
    for name, field, operands in (
        ("address", "global_address", "b64"),
        ("rank", "rank", "b32"),
        ("stride", "global_stride", "#01234 b64"),
        ("dim", "box_dim|global_dim|element_stride", "#01234 b32"),
        ("elemtype", "elemtype", "#"),
        ("interleave_layout", "interleave_layout", "#012"),
        ("swizzle_mode", "swizzle_mode", "#0123"),
        ("swizzle_mode_sm103a", "swizzle_mode", "#4"),
        ("fill_mode", "fill_mode", "#01"),
    ):
        width = "b64" if "b64" in operands else "b32"
        modifiers = f"tile {field} global|shared::cta? b1024 {width}"
        yield f"tensormap_replace_{name}", modifiers, f"@ {operands}"
    modifiers = f"{out} tensormap::generic release {SCOPE} sync aligned"
    yield "tensormap_cp_fenceproxy", modifiers, "@global @shared"


def _clusters() -> Iterator[Row]:
    yield "getctarank", "shared::cluster u32|u64", ">u32 T"
    yield "getctarank_generic", "u32|u64", ">u32 T"
    attempt = f"async shared::cta? {_SIGNAL} multicast::cluster::all? b128"
    yield "clusterlaunchcontrol_try_cancel", f"try_cancel {attempt}", "@ @"
    for name, modifiers, operands in (
        ("is_canceled", "is_canceled pred", ">pred"),
        ("get_first_ctaid", f"{_each('get_first_ctaid::{}', *'xyz')} b32", ">b32"),
        ("get_first_ctaid_v4", "get_first_ctaid v4 b32", ">b32*4"),
    ):
        query = f"query_cancel {modifiers} b128"
        yield f"clusterlaunchcontrol_query_cancel_{name}", query, f"{operands} b128"
    own = "shared|shared::cta? b64"
    order = "release|relaxed? cta|cluster?"
    for arrive in ("arrive", "arrive_drop"):
        yield f"mbarrier_{arrive}_state", f"{arrive} {order} {own}", ">b64 @"
        yield f"mbarrier_{arrive}_count_state", f"{arrive} {order} {own}", ">b64 @ u32"
        yield (
            f"mbarrier_{arrive}_expect_tx_state",
            f"{arrive} expect_tx {order} {own}",
            ">b64 @ u32",
        )
        partly = f"{arrive} noComplete release? cta? {own}"
        yield f"mbarrier_{arrive}_no_complete", partly, ">b64 @ u32"
        yield f"mbarrier_{arrive}_no_complete_sink", partly, "@ u32"
    yield "mbarrier_arrive_drop_nocount", f"arrive_drop {order} {SHARED}? b64", "@"
    yield "mbarrier_arrive_drop", f"arrive_drop {order} {SHARED}? b64", "@ u32"
    yield "mbarrier_arrive_drop_expect_tx", f"arrive_drop expect_tx {order} {SHARED}? b64", "@ u32"
    waiting = f"phase_type::primary acquire|relaxed? cta|cluster? {own}"
    for wait, hint in (("test_wait", ""), ("try_wait", ""), ("try_wait", "u32")):
        for parity, phase in (("", "b64"), ("parity", "u32")):
            for value in ("", ">u8"):
                words = [wait, parity, "report", value and "value", hint and "hint"]
                operands = f">pred >pred {value} @ {phase} {hint}"
                modifiers = f"{wait} {parity} {waiting}"
                yield "_".join(filter(None, ["mbarrier", *words])), modifiers, operands
    yield "mbarrier_pending_count", "pending_count layout::v0? b64", ">u32 b64"
    yield "mbarrier_check_layout", "check_layout layout::v0|layout::v1 shared::cta? b64", ">pred @"


def _fabric() -> Iterator[Row]:
    """A place in the fabric is an endpoint and an offset. Some modifiers have dots inside."""
    report, types = "mbarrier::report::fabric", f"{_WORDS}|f16|bf16|f32"
    fetch, fetched = f"shared::cta {_SIGNAL}.{report} relaxed sys", "@ u32 u64 u32 @"
    yield "fabric_try_get", f"try_get async {fetch} b128", fetched
    yield (
        "fabric_try_pullred",
        f"try_pullred async multimem {fetch} {_UPDATE} {types} sync",
        fetched,
    )
    send = f"async multimem? shared::cta mbarrier::complete_tx::16B.{report}"
    for step, rest in (("try_put", "b128"), ("try_red", f"{_UPDATE} {types}|f64")):
        yield f"fabric_{step}", f"{step} {send} relaxed sys {rest}", "u32 u64 @ u32 @"
        counted = f"{step} {send}.counted::bytes relaxed sys {rest}"
        yield f"fabric_{step}_counted", counted, "u32 u64 u64 @ u32 @"
    masked = f"try_put {send} cp_mask relaxed sys b128"
    yield "fabric_try_put_cp_mask", masked, "u32 u64 @ u32 @ u16"
    yield "fabric_submit", "submit op_restrict::fetching?", ""
    yield "fabric_wait", "wait sync_restrict::reads", ""
    proxies = "generic::fabric|fabric::generic|fabric::fabric"
    yield "fence_proxy_fabric", f"proxy {proxies} alias acquire|release sys", ""


def _numbers() -> Iterator[Row]:
    yield "clmad", "hi|lo u64", ">T T T T"
    yield "spcompress", f"b8|b16 b2|b4 sp::2:4 {_repeats(64)}", ">b32*i >b32*v b32*w u32"
    ratios = [f"sp::{kept}:{of}" for kept in (1, 2, 4) for of in (2, 4, 8, 16) if kept < of]
    yield "spdecompress", f"b8|b16 b2|b4 {'|'.join(ratios)} {_repeats(64)}", ">b32*D b32*I b32*K"
    scaled = "rn relu? satfinite? scaled::n2::ue8m0?"
    for name, pairs, held in (
        ("f8x2", "e4m3x2|e5m2x2", "u16"),
        ("f6x2", "e2m3x2|e3m2x2", "u16"),
        ("f4x2", "e2m1x2", "u8"),
    ):
        yield f"cvt_{name}_f32", f"rn satfinite relu? {pairs} f32", f">{held} T T"
        yield f"cvt_{name}_fp16x2", f"rn satfinite relu? {pairs} f16x2|bf16x2", f">{held} T"
        yield f"cvt_f16x2_{name}", f"rn relu? f16x2 {pairs}", f">T {held}"
        yield f"cvt_bf16x2_{name}", f"{scaled} bf16x2 {pairs}", f">T {held} u16/scaled::n2::ue8m0"
    yield "cvt_ue8m0x2_f32", "rz|rp satfinite? ue8m0x2 f32", ">u16 T T"
    yield "cvt_ue8m0x2_bf16x2", "rz|rp satfinite? ue8m0x2 bf16x2", ">u16 T"
    yield "cvt_bf16x2_ue8m0x2", "rn bf16x2 ue8m0x2", ">T u16"
    for kind, update in (
        ("half", f"add|min|max noftz {HINT} v2|v4|v8 f16|bf16|f16x2|bf16x2"),
        ("f32", f"add {HINT} v2|v4 f32"),
        ("f32_noftz", f"add noftz {HINT} v2|v4 f32"),
    ):
        where = f"{SCOPE}? global? {update}"
        yield f"atom_vec_{kind}", f"relaxed|release|acquire|acq_rel? {where}", ">T*v @ T*v"
        yield f"atom_vec_{kind}_bitbucket", f"relaxed|release|acquire|acq_rel? {where}", "@ T*v"
        yield f"red_vec_{kind}", f"relaxed|release? {where}", "@ T*v"
    for suffix, vector in (("f", ""), ("f_vec", "v2|v4|v8")):
        where, floats = f"{SCOPE}? global?", f"{vector} f16|f16x2|bf16|bf16x2|f32|f64"
        loaded = f"weak|relaxed|acquire? {where} add|min|max acc::f32? {floats}"
        yield f"multimem_ld_reduce_{suffix}", loaded, ">T*v @"
        yield f"multimem_st_{suffix}", f"weak|relaxed|release? {where} {floats}", "@ T*v"
        yield f"multimem_red_{suffix}", f"relaxed|release? {where} add {floats}", "@ T*v"


def _warp_products() -> Iterator[Row]:
    """A sparse product also takes which elements are there, and which threads say so."""
    wide, whole = "f16|bf16|tf32 f16|bf16|tf32", "satfinite? s32 u8|s8|u4|s4 u8|s8|u4|s4 s32"
    for suffix, depths, types, total, held, selectors in (
        ("", (8, 16), f"f32 {wide} f32", "f32*4", 2, "0123"),
        ("_pair", (16, 32), f"f32 {wide} f32", "f32*4", 4, "01"),
        ("_all", (64,), "f32 e4m3|e5m2 e4m3|e5m2 f32", "f32*4", 4, "0"),
        ("_f16acc", (16,), "f16 f16 f16 f16", "u32*2", 2, "0123"),
        ("_f16acc_pair", (32,), "f16 f16 f16 f16", "u32*2", 4, "01"),
        ("_int_pair", (32, 64), whole, "u32*4", 2, "01"),
        ("_int_all", (64, 128), whole, "u32*4", 4, "0"),
    ):
        shapes = _each("m16n8k{}", *depths)
        modifiers = f"sp|sp::ordered_metadata sync aligned {shapes} row col {types}"
        operands = f">{total} u32*{held} u32*{held} {total} u32 #{selectors}"
        yield f"mma_sp{suffix}", modifiers, operands
    shapes = f"m8n8k4|{_each('m16n8k{}', 4, 8, 16)}"
    modifiers = f"sync aligned {shapes} row col f64 f64 f64 f64 rn|rz|rm|rp?"
    yield "mma_f64", modifiers, ">f64*c f64*a f64*b f64*c"
    modifiers = "sync aligned m8n8k4 row|col row|col f32 f16 f16 f16"
    yield "mma_f16c_f32d", modifiers, ">f32*c u32*a u32*b u32*p"


def _warpgroup_products() -> Iterator[Row]:
    """The first matrix is a descriptor ("ss") or in registers ("rs"), where it is not turned."""
    small, signs = "e4m3|e5m2 e4m3|e5m2", "pred # #"
    for name, depth, types, total, rest in (
        ("f16", 16, "f32 f16 f16", "f32*n", f"{signs} #01"),
        ("f16_f16acc", 16, "f16 f16 f16", "u32*h", f"{signs} #01"),
        ("bf16", 16, "f32 bf16 bf16", "f32*n", f"{signs} #01"),
        ("tf32", 8, "f32 tf32 tf32", "f32*n", signs),
        ("fp8", 32, f"f32 {small}", "f32*n", signs),
        ("fp8_f16acc", 32, f"f16 {small}", "u32*h", signs),
        ("int", 32, "satfinite? s32 s8|u8 s8|u8", "u32*n", "pred"),
        ("b1", 256, "s32 b1 b1 and popc", "u32*n", "pred"),
    ):
        widths = [n for n in range(8, 257, 8) if "s32" not in types or n < 32 or n % 16 == 0]
        shapes = _each(f"m64n{{}}k{depth}", *(n for n in widths if name != "int" or n <= 224))
        modifiers = f"mma_async sync aligned {shapes} {types}"
        yield f"wgmma_{name}_ss", modifiers, f">{total} u64 u64 {rest}" + " #01" * (depth == 16)
        yield f"wgmma_{name}_rs", modifiers, f">{total} u32*4 u64 {rest}"


def _tensor_memory() -> Iterator[Row]:
    for suffix, shapes, half in (
        ("", "16x64b|16x128b|16x256b|32x32b", ""),
        ("_split", "16x32bx2", "#"),
    ):
        modifiers = f"sync aligned {shapes} {_repeats(128)}"
        yield f"tcgen05_ld{suffix}", f"ld {modifiers} pack::16b? b32", f">b32*t @tmem {half}"
        yield f"tcgen05_st{suffix}", f"st {modifiers} unpack::16b? b32", f"@tmem {half} b32*t"
    shapes, formats = "128x256b|4x256b|128x128b|64x128b|32x128b", "b6x16_p32|b4x16_p64"
    spread = "warpx2::02_13|warpx2::01_23|warpx4?"
    yield "tcgen05_cp", f"cp {_GROUP} {shapes} {spread} b8x16? {formats}?", "@tmem b64"
    kinds = _each("kind::{}", "f16", "tf32", "f8f6f4", "i8")
    scaled = f"{_each('kind::mxf{}', '8f6f4', '4', '4nvf4')} block_scale"
    uses = "fill", "use", "lastuse", "discard"
    kept = "|".join(_each(f"collector::b{buffer}::{{}}", *uses) for buffer in range(4))
    for suffix, first in (("ss", "u64"), ("ts", "@tmem")):
        operands = f"@tmem {first} u64 u32"
        collector = f"{_each('collector::a::{}', *uses)}?" * (suffix == "ss")
        yield f"tcgen05_mma_{suffix}", f"mma {_GROUP} {kinds} {collector}", f"{operands} u32*g pred"
        modifiers = f"mma {_GROUP} {scaled} {_each('scale_vec::{}X', 1, 2, 4)}"
        yield f"tcgen05_mma_block_scale_{suffix}", modifiers, f"{operands} @tmem @tmem pred"
        modifiers = f"mma ws cta_group::1 {kinds} {kept}?"
        yield f"tcgen05_mma_ws_{suffix}", modifiers, f"{operands} pred u64"
    shared = "shared|shared::cta?"
    yield "ldmatrix_m16n16_b8", f"sync aligned m16n16 x1|x2 trans {shared} b8", ">b32*m @"
    modifiers = f"sync aligned m8n16|m16n16 {_repeats(4)} trans? {shared} b8x16 {formats}"
    yield "ldmatrix_b8fmt", modifiers, ">b32*m @"
    yield "stmatrix_m16n8_b8", f"sync aligned m16n8 {_repeats(4)} trans {shared} b8", "@ b32*v"


ROWS = (
    *(*_asynchronous(), *_tensor_maps(), *_clusters(), *_fabric(), *_numbers()),
    *(*_warp_products(), *_warpgroup_products(), *_tensor_memory()),
)
