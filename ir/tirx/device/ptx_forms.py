"""The PTX instructions that irloom knows.

TVM's call for an instruction has its operands, then one string for each modifier that the
instruction could have, in a fixed order. So a row gives the name of the operator, its modifiers
and its operands. In the modifiers, `a|b` is a choice and `?` marks one that can be left out.
An operand is written as one of these, where a type may be `T` for the instruction's own, `U` for
the one before that, `W` for one twice as wide as `T`, or `S` for whichever of the two is signed:

    u32    a register that is read          >u32   a register that is written
    ~T     or a wider register              T*2    two of them; `ptx_counts` has the rest
    @      an address, in the space that    &      a pointer
           follows or that a modifier says  #      an immediate; `#01` is 0 or 1
    T/name only with the modifier `name`
"""

from __future__ import annotations

from collections.abc import Iterator

Row = tuple[str, str, str]

_INT = "u16|u32|u64|s16|s32|s64"
_BITS = "b16|b32|b64"
_HALF = "f16|f16x2|bf16|bf16x2"
_REAL = "f32|f64"
_ANY = f"{_BITS}|{_INT}|{_REAL}"
_STORED = f"b8|u8|s8|{_ANY}"
_CONVERTED = f"u8|s8|f16|bf16|{_INT}|{_REAL}"
_ROUND = "rn|rz|rm|rp"
SCOPE = "cta|cluster|gpu|sys"
_OWN_SHARED = "shared|shared::cta"
SHARED = f"{_OWN_SHARED}|shared::cluster"
_SPACE = f"const|global|local|param|param::entry|{SHARED}"
HINT = "L2::cache_hint?"
_AHEAD = "L2::64B|L2::128B|L2::256B?"
_EVICT = "L1::evict_first|L1::evict_last|L1::evict_normal|L1::evict_unchanged|L1::no_allocate?"
_PRIORITY = "L2::evict_last|L2::evict_normal"
_COMPARE = "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"
LOGIC = "and|or|xor"
_ONE, _TWO, _THREE = ">T T", ">T T T", ">T T T T"


def _arithmetic() -> Iterator[Row]:
    floats = f"ftz? sat? {_REAL}|f32x2"
    for name in ("add", "sub"):
        yield f"{name}_int", f"sat? {_INT}" + "|u16x2|s16x2" * (name == "add"), _TWO
        yield name, f"{_ROUND}? {floats} -", _TWO
    for name in ("add", "sub", "mul"):
        yield f"{name}_half", f"rn? ftz? sat? {_HALF}", _TWO
    yield "mul", f"{_ROUND}? {floats}", _TWO
    yield "mul_int", f"hi|lo {_INT}", _TWO
    yield "mul_wide", "wide u16|u32|s16|s32", ">W T T"
    yield "fma", f"{_ROUND} {floats} -", _THREE
    yield "fma_half", f"rn ftz? sat? oob? relu? {_HALF}", _THREE
    yield "mad_int", f"hi|lo sat? {_INT}", _THREE
    yield "mad_wide", "wide u16|u32|s16|s32", ">W T T W"
    yield "mad_f", f"{_ROUND} ftz? sat? {_REAL}", _THREE
    yield "div", _INT, _TWO
    yield "div_f", f"approx|full|{_ROUND} ftz? {_REAL}", _TWO
    yield "rem", _INT, _TWO
    for signed, real in (("abs", "abs_f"), ("neg_int", "neg")):
        yield signed, "s16|s32|s64", _ONE
        yield real, f"ftz? {_REAL}", _ONE
        yield f"{real[:3]}_half", f"ftz? {_HALF}", _ONE
    for name in ("min", "max"):
        yield name, f"ftz? NaN? xorsign? abs? relu? {_REAL}|{_HALF}|{_INT}|u16x2|s16x2", _TWO
        yield f"{name}3", "ftz? NaN? abs? f32", _THREE
    yield from ((name, f"approx|{_ROUND} ftz? {_REAL}", _ONE) for name in ("rcp", "sqrt"))
    yield from ((name, "approx ftz? f32", _ONE) for name in ("sin", "cos", "lg2", "ex2"))
    yield "rsqrt", f"approx ftz? {_REAL}", _ONE
    yield "ex2_half", f"approx ftz? {_HALF}", _ONE
    yield "tanh", "approx f32", _ONE
    yield "tanh_half", f"approx {_HALF}", _ONE
    yield "copysign", _REAL, _TWO
    rounding = f"{_ROUND}|rni|rzi|rmi|rpi? relu? satfinite? ftz? sat?"
    yield "cvt", f"{rounding} {_CONVERTED} {_CONVERTED}", ">~U ~T"
    for pair in ("f16x2", "bf16x2"):
        yield f"cvt_{pair}_f32", f"rn|rz relu? satfinite? {pair} f32", ">U T T"
    yield "cvt_tf32_f32", "rna|rn|rz satfinite? relu? tf32 f32", ">u32 T"
    yield "cvt_pack", "sat u16|s16 s32", ">u32 T T"
    yield "cvt_pack_c", "sat u2|u4|u8|s2|s4|s8 s32 b32", ">u32 U U T"
    yield "mul24", "hi|lo u32|s32", _TWO
    yield "mad24", "hi|lo sat? u32|s32", _THREE
    yield "sad", _INT, _THREE
    yield "dp4a", "u32|s32 u32|s32", ">S U T S"
    yield "dp2a", "lo|hi u32|s32 u32|s32", ">S U T S"


def _logic() -> Iterator[Row]:
    yield from ((name, f"pred|{_BITS}", _TWO) for name in LOGIC.split("|"))
    yield "not", f"pred|{_BITS}", _ONE
    yield "cnot", _BITS, _ONE
    yield "lop3", "b32", f"{_THREE} #"
    yield "lop3_bool", "and|or b32", ">T >pred T T T # pred"
    yield "shf", "l|r clamp|wrap b32", f"{_TWO} u32"
    yield "shl", _BITS, ">T T u32"
    yield "shr", f"{_BITS}|{_INT}", ">T T u32"
    yield from ((name, "b32|b64", ">u32 T") for name in ("popc", "clz"))
    yield "brev", "b32|b64", _ONE
    yield "bfe", "u32|u64|s32|s64", ">T T u32 u32"
    yield "bfi", "b32|b64", f"{_TWO} u32 u32"
    yield "bfind", "shiftamt? u32|u64|s32|s64", ">u32 T"
    yield "szext", "clamp|wrap u32|s32", ">T T u32"
    yield "bmsk", "clamp|wrap b32", _TWO
    yield "fns", "b32", f"{_TWO} s32"
    yield "prmt", "b32 f4e|b4e|rc8|rc16|ecl|ecr?", _THREE
    yield "testp", f"finite|infinite|normal|subnormal|number|notanumber {_REAL}", ">pred T"
    yield "selp", _ANY, f"{_TWO} pred"
    yield "slct", f"ftz? {_ANY} s32|f32", ">~U ~U ~U T"
    for suffix, combine, other in (("", "", ""), ("_bool", LOGIC, "pred")):
        whole, half = f"{_COMPARE}|lo|ls|hi|hs {combine} ftz? {_ANY}", f"{_COMPARE} {combine} ftz?"
        yield f"set{suffix}", whole.replace("ftz?", "ftz? u32|s32|f32"), f">U T T {other}"
        yield f"setp{suffix}", whole, f">pred T T {other}"
        yield f"setp{suffix}_pq", whole, f">pred >pred T T {other}"
        yield f"setp_half{suffix}", f"{half} f16|bf16", f">pred T T {other}"
        yield f"setp_half{suffix}_pq", f"{half} f16x2|bf16x2", f">pred >pred T T {other}"


def _memory() -> Iterator[Row]:
    where = f"{SCOPE}? global|local|{SHARED}?"
    load = f"weak|relaxed|volatile|acquire? {where} ca|cg|cs|lu|cv? nc? {_EVICT} {HINT} {_AHEAD}"
    store = f"weak|relaxed|volatile|release? {where} wb|cg|cs|wt? {_EVICT} {HINT}"
    for name, first, modifiers, operands in (
        ("ld", "mmio?", load, ">~T*v @"),
        ("st", "mmio?", store, "@ ~T*v"),
        ("ldu", "", "global?", ">~T*v @"),
    ):
        yield name, f"{first} {modifiers} {_STORED}|b128", operands
        yield f"{name}_vec", f"{modifiers} v2|v4 {_STORED}", operands
    for name, modifiers, operands in (("ld", load, ">T*v @"), ("st", store, "@ T*v")):
        modifiers = modifiers.replace(where, f"{SCOPE}? global?")
        modifiers = modifiers.replace(HINT, f"{_PRIORITY}|L2::evict_first? {HINT}")
        yield f"{name}_vec256", f"{modifiers} v4|v8 b32|b64|u32|u64|s32|s64|{_REAL}", operands
    yield "mov", f"pred|{_ANY}", _ONE
    for bits, count in ((16, 2), (32, 2), (16, 4), (64, 2), (32, 4)):
        yield f"mov_pack_b{bits}x{count}", f"b{bits * count}", f">T b{bits}*{count}"
        yield f"mov_unpack_b{bits}x{count}", f"b{bits * count}", f">b{bits}*{count} T"
    yield "cvta", f"to {_SPACE} u64", ">T &"
    yield "cvta_generic", f"{_SPACE} u64", _ONE
    yield "isspacep", _SPACE, ">pred &"
    yield "mapa", "shared::cluster? u64", ">T & u32"
    yield "mapa_u64_raw", "u64", ">T T u32"
    yield "mapa_u64_shared", "shared::cluster u64", ">T T u32"
    yield "mapa_u32", "shared::cluster u32", ">T T u32"
    yield (
        "prefetch",
        f"const|global|local|param? L1|L2? {_PRIORITY}? tensormap?",
        "@",
    )
    yield "prefetchu", "L1", "@"
    yield "discard", "global? L2", "@"
    where = f"{SCOPE}? global|{SHARED}?"
    updates = {
        "": (f"{LOGIC}|add|inc|dec|min|max {HINT} b32|b64|u32|u64|s32|s64|{_REAL}", "@ T"),
        "_half": (f"add noftz {HINT} {_HALF}", "@ T"),
        "_f32_noftz": (f"add noftz {HINT} f32", "@ T"),
        "_exch": (f"exch {HINT} b32|b64|b128", "@ T"),
        "_cas": (f"cas {_BITS}|b128", "@ T T"),
    }
    for suffix, (modifiers, operands) in updates.items():
        ordered = f"relaxed|release|acquire|acq_rel? {where} {modifiers}"
        yield f"atom{suffix}", ordered, f">T {operands}"
        yield f"atom{suffix}_bitbucket", ordered, operands
        if suffix in ("", "_half", "_f32_noftz"):
            yield f"red{suffix}", f"relaxed|release? {where} {modifiers}", operands
    for level in ("ca", "cg"):
        modifiers = f"async {level} {_OWN_SHARED} global {HINT} {_AHEAD}"
        for suffix, more in (("", ""), ("_src_size", "u32"), ("_ignore_src", "pred")):
            yield f"cp_async_{level}{suffix}", modifiers, f"@shared @global # {more}"
    yield "cp_async_mbarrier_arrive", f"async mbarrier arrive noinc? {_OWN_SHARED}? b64", "@"


def _bulk() -> Iterator[Row]:
    copy, signal = "async bulk weak|relaxed?", "mbarrier::complete_tx::bytes"
    many = "multicast::cluster"
    start, inwards = f"{copy} {SCOPE}?", "@shared @global u32 @shared"
    for name, modifiers, operands in (
        ("g2s_cta", f"{start} shared::cta global {signal} {HINT} -", inwards),
        (
            "g2s_cluster",
            f"{start} shared::cluster global {signal} {many}? {HINT}",
            f"{inwards} u16/{many}",
        ),
        ("s2g", f"{start} global shared::cta bulk_group {HINT} -", "@global @shared u32"),
        ("s2c", f"{copy} cta|cluster? shared::cluster shared::cta {signal}", "@ @ u32 @"),
    ):
        yield f"cp_async_bulk_{name}", f"{modifiers} b128?", operands
    yield "st_bulk", "weak? shared::cta?", "@ ~u64"
    where, types = f"{SCOPE}? global?", "b32|b64|u32|u64|s32|s64"
    update = f"{where} {LOGIC}|add|min|max {types}"
    yield "multimem_ld_reduce", f"weak|relaxed|acquire? {update}", ">T @"
    yield "multimem_red", f"relaxed|release? {update}", "@ T"
    yield "multimem_st", f"weak|relaxed|release? {where} {types}", "@ T"
    second = "L2::evict_first|L2::evict_unchanged"
    policy = f"{_PRIORITY}|{second} {second}? b64"
    yield "createpolicy_range", f"range global? {policy}", ">u64 @ u32 u32"
    yield "createpolicy_fractional", f"fractional {policy}", ">u64"
    yield "createpolicy_fraction", f"fractional {policy}", ">u64 f32"
    yield "createpolicy_cvt", "cvt L2 b64", ">u64 u64"
    yield "applypriority", "global? L2::evict_normal", "@"


def _matrices() -> Iterator[Row]:
    matrices = f"sync aligned m8n8 x1|x2|x4 trans? {_OWN_SHARED}? b16"
    yield "ldmatrix", matrices, ">b32*v @"
    yield "stmatrix", matrices, "@ b32*v"
    yield "movmatrix", "sync aligned m8n8 trans b16", ">b32 b32"
    shapes, orders = "sync aligned m8n8k4|m16n8k8|m16n8k16|m16n8k32", "row|col row|col"
    small, wide, whole = "f16|e4m3|e5m2", "f16|e4m3|e5m2|bf16|tf32", "u8|s8|u4|s4|b1"
    yield "mma", f"{shapes}|m16n8k4 {orders} f32 {wide} {wide} f32", ">f32*c u32*a u32*b f32*c"
    yield "mma_f16acc", f"{shapes} {orders} f16 {small} {small} f16", ">u32*p u32*a u32*b u32*p"
    shapes = "m8n8k16|m8n8k32|m8n8k128|m16n8k16|m16n8k32|m16n8k64|m16n8k128|m16n8k256"
    modifiers = f"sync aligned {shapes} row col satfinite? s32 {whole} {whole} s32 and|xor? popc?"
    yield "mma_int", modifiers, ">u32*c u32*a u32*b u32*c"
    group = "cta_group::1|cta_group::2"
    commit = f"commit {group} mbarrier::arrive::one shared::cluster?"
    yield "tcgen05_alloc", f"alloc {group} sync aligned shared::cta? b32", "@ u32"
    yield "tcgen05_dealloc", f"dealloc {group} sync aligned b32", "u32 u32"
    yield "tcgen05_relinquish_alloc_permit", f"relinquish_alloc_permit {group} sync aligned", ""
    yield "tcgen05_wait", "wait::ld|wait::st sync aligned", ""
    yield "tcgen05_fence", "fence::before_thread_sync|fence::after_thread_sync", ""
    yield "tcgen05_commit", f"{commit} b64", "@"
    yield "tcgen05_commit_multicast", f"{commit} multicast::cluster b64", "@ u16"


def _synchronization() -> Iterator[Row]:
    for name, aligned in (("bar", ""), ("barrier", "aligned?")):
        yield f"{name}_arrive", f"cta? arrive {aligned}", "u32 u32"
        for suffix, barrier in (("", "u32"), ("_count", "u32 u32")):
            yield f"{name}_sync{suffix}", f"cta? sync {aligned}", barrier
            yield f"{name}_red_popc{suffix}", f"cta? red popc {aligned} u32", f">T {barrier} pred"
            yield f"{name}_red_pred{suffix}", f"cta? red and|or {aligned} pred", f">T {barrier} T"
    yield "bar_warp_sync", "warp sync", "u32"
    yield "barrier_cluster_arrive", "cluster arrive release|relaxed? aligned?", ""
    yield "barrier_cluster_wait", "cluster wait acquire? aligned?", ""
    yield "fence", f"sc|acq_rel|acquire|release? {SCOPE}", ""
    yield "fence_mbarrier_init", "mbarrier_init release cluster", ""
    yield "fence_proxy", "proxy alias|async global|shared::cta|shared::cluster?", ""
    yield "fence_proxy_tensormap_release", f"proxy tensormap::generic release {SCOPE}", ""
    yield "fence_proxy_tensormap_acquire", f"proxy tensormap::generic acquire {SCOPE}", "@"
    yield "griddepcontrol", "launch_dependents|wait", ""
    yield "setmaxnreg", "inc|dec sync aligned u32", "#"
    yield "cp_async_commit_group", "async commit_group", ""
    yield "cp_async_wait_group", "async wait_group", "#"
    yield "cp_async_wait_all", "async wait_all", ""
    yield "cp_async_bulk_commit_group", "async bulk commit_group", ""
    yield "cp_async_bulk_wait_group", "async bulk wait_group read?", "#"
    for step, operands in (("fence", ""), ("commit_group", ""), ("wait_group", "#")):
        yield f"wgmma_{step}", f"{step} sync aligned", operands
    arrival = f"release|relaxed? cta|cluster? {SHARED}? b64"
    yield "mbarrier_init", f"init layout::v0|layout::v1? {_OWN_SHARED}? b64", "@ u32"
    yield "mbarrier_inval", f"inval {_OWN_SHARED}? b64", "@"
    yield "mbarrier_arrive_nocount", f"arrive {arrival}", "@"
    yield "mbarrier_arrive", f"arrive {arrival}", "@ u32"
    yield "mbarrier_arrive_expect_tx", f"arrive expect_tx {arrival}", "@ u32"
    for name in ("expect_tx", "complete_tx"):
        yield f"mbarrier_{name}", f"{name} relaxed? cta|cluster? {SHARED}? b64", "@ u32"
    waiting = f"acquire|relaxed? cta|cluster? {_OWN_SHARED}? b64"
    by_phase = f"parity phase_type::primary|phase_type::conditional? {waiting}"
    by_state = f"phase_type::primary? {waiting}"
    yield "mbarrier_test_wait_parity", f"test_wait {by_phase}", ">pred @ u32"
    yield "mbarrier_try_wait_parity_no_hint", f"try_wait {by_phase}", ">pred @ u32"
    yield "mbarrier_try_wait_parity", f"try_wait {by_phase}", ">pred @ u32 u32"
    yield "mbarrier_test_wait", f"test_wait {by_state}", ">pred @ T"
    yield "mbarrier_try_wait", f"try_wait {by_state}", ">pred @ T"
    yield "mbarrier_try_wait_hint", f"try_wait {by_state}", ">pred @ T u32"
    yield "match_any_sync", "any sync b32|b64", ">b32 T u32"
    yield "match_all_sync", "all sync b32|b64", ">b32 T u32"
    yield "match_all_sync_p", "all sync b32|b64", ">b32 >pred T u32"
    yield "activemask", "b32", ">T"
    yield "elect_sync", "", ">b32 >pred u32"
    yield "shfl_sync", "up|down|bfly|idx b32", ">T T u32 u32 u32"
    yield "shfl_sync_p", "up|down|bfly|idx b32", ">T >pred T u32 u32 u32"
    yield "vote_sync", "all|any|uni pred", ">T T u32"
    yield "vote_sync_ballot", "ballot b32", ">T pred u32"
    yield "redux_sync", "add|min|max u32|s32", ">T T u32"
    yield "redux_sync_bitwise", f"{LOGIC} b32", ">T T u32"
    yield "redux_sync_f32", "min|max abs? NaN? f32", ">T T u32"


ROWS = (*_arithmetic(), *_logic(), *_memory(), *_bulk(), *_matrices(), *_synchronization())
"""A modifier written `-` is one that irloom does not support, and so always leaves out."""
