"""The intrinsics of CUDA, NVSHMEM, Metal, WebGPU and Trainium, one to a row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...display.diagnostics import error
from ...expr import Call, IntImm, StringImm
from ...printer import Doc, Printer, call, operator, unless
from ...types import FLOAT32, INT32, INT64, VOID, PrimType, prim_type
from ..nodes import Buffer
from ..ops import Intrinsic, Operands
from ..print_rules.scalars import dtype_argument, raw_call

UINT32, UINT64 = prim_type("uint32"), prim_type("uint64")
CHOICES = {"sig_op": ("set", "add"), "cmp": ("eq", "ne", "gt", "ge", "lt", "le")}
"""The strings that parameters of these names can be."""
ROWS: dict[str, tuple[Intrinsic, str]] = {}
"""By the name after `T.`: the operator, and its parameters as Python writes them, less commas."""
_PURE = {
    *("bfloat162float", "bfloat1622float2", "cvta_generic_to_shared", "fadd2_rn", "fdividef"),
    *("ffs_u32", "float22bfloat162_rn", "float22bfloat162_rn_from_float2", "float2_x", "float2_y"),
    *("float_as_uint", "fmul2_rn", "fp8x4_e4m3_from_float4", "get_tmem_addr", "half2float"),
    *("hmax2", "hmin2", "make_float2", "my_pe", "n_pes", "smem_addr_from_uint64", "thread_rank"),
    "uint_as_float",
}
_ON_ELEMENTS = {"takes_elements": True}


def _rows(
    space: str, result: Any, prefix: str | None = None, more: Any = None, /, **functions: str
) -> None:
    for name, parameters in functions.items():
        stem = f"{space.replace('.', '_').replace('_', '.', 1)}{'_' if '.' in space else '.'}"
        qualified = (stem if prefix is None else prefix) + name
        _row(f"{space}.{name}", qualified, parameters, result, **(more or {}))


def _row(written: str, name: str, parameters: str, result: Any, **more: Any) -> Intrinsic:
    words = [word for word in parameters.split() if word != "*"]
    names = ["*" * word.endswith("=None") + word.partition("=")[0] for word in words]
    more.setdefault("builds", _builds(names))
    more.setdefault("effect", "pure" if written.rpartition(".")[2] in _PURE else "opaque")
    shown = "" if "*" in parameters.split() else written
    op = Intrinsic(f"tirx.{name}", " ".join(names), result, written=shown, **more)
    ROWS[written] = op, parameters
    return op


def _builds(names: list[str]) -> Callable[[Operands], bool]:
    def builds(args: Operands) -> bool:
        pairs = list(zip(names, args, strict=False))
        return (
            all(getattr(arg, "value", 0) in CHOICES[name] for name, arg in pairs if name in CHOICES)
            and not any(name == "var" and isinstance(arg, Buffer) for name, arg in pairs)
            and ("*payload" not in names or len(args) <= len(names))
        )

    return builds


def _like(position: int) -> Callable[[Operands], Any]:
    return lambda args: args[position].ty


def _register(args: Operands) -> PrimType:
    if not isinstance(args[0], IntImm):
        raise error("not-an-integer", "`bits` must be a constant integer").about(args[0])
    return prim_type(f"int{args[0].value}")


def _loaded(args: Operands) -> PrimType:
    return prim_type(args[1].value if isinstance(args[1], StringImm) else args[1])


_rows("cuda", VOID, cluster_sync="", cta_sync="", grid_sync="", warp_sync="", thread_fence="")
_rows("cuda", VOID, warpgroup_sync="bar_no", nano_sleep="time", printf="fmt *args")
_rows("cuda", VOID, mbarrier_wait="bar phase", mbarrier_wait_acquire_cluster="bar phase")
_rows("cuda", VOID, trap_when_assert_failed="cond", runtime_instr_desc="desc sf_id")
_rows("cuda", VOID, float8tohalf8="src_addr dst_addr", half8tofloat8="src_addr dst_addr")
_rows("cuda", VOID, float22half2="dst src")
_rows("cuda", INT32, any_sync="mask pred", ffs_u32="value", thread_rank="")
_rows("cuda", INT64, syncthreads_and="cond", syncthreads_or="cond")
_rows("cuda", UINT32, ballot_sync="mask pred", elect_sync="", hmax2="a b", hmin2="a b")
_rows("cuda", UINT32, reduce_add_sync_u32="mask value", reduce_min_sync_u32="mask value")
_rows("cuda", UINT32, cvta_generic_to_shared="ptr", smem_addr_from_uint64="cluster_addr")
_rows("cuda", UINT32, get_tmem_addr="addr row_offset col_offset", float_as_uint="x")
_rows("cuda", UINT32, float22bfloat162_rn="v0 v1", float22bfloat162_rn_from_float2="packed")
_rows("cuda", UINT32, fp8x4_e4m3_from_float4="x y z w")
_rows("cuda", UINT64, clock64="", make_float2="x y", bfloat1622float2="packed")
_rows("cuda", UINT64, fadd2_rn="a b", fmul2_rn="a b")
_rows("cuda", FLOAT32, bfloat162float="src", half2float="src", uint_as_float="bits")
_rows("cuda", FLOAT32, fdividef="x y", float2_x="packed", float2_y="packed")
_rows("cuda", _like(0), warp_reduce="value op width=32", cta_reduce="value op num_warps scratch")
_rows("cuda", _like(1), atomic_add="res_addr value", atomic_cas="ptr old_val new_val")
_rows("cuda", _register, mov_sreg="bits reg_name")
for _suffix in ("", "_legacy"):
    _rows("cuda", None, "", **{f"mma_fill{_suffix}": "local_size local_ptr offset"})
    _rows("cuda", None, "", **{f"mma_store{_suffix}": "m n dst_ptr src_ptr src_offset dst_stride"})

_rows("cuda.iket", VOID, mark="name payload=None", range_end="token payload=None")
_rows("cuda.iket", VOID, range_push="name payload=None", range_pop="")
_rows("cuda.iket", UINT32, range_start="name payload=None", sentinel_token="name")
_rows("cuda.iket", UINT32, official_event="event_id source_code='' payload=None")
_rows(
    "cuda.wgmma",
    VOID,
    None,
    _ON_ELEMENTS,
    encode_matrix_descriptor="desc addr ldo sdo swizzle",
    noop_barrier="reg",
)
_INPUTS = "desc * d_dtype a_dtype b_dtype"
_PRODUCT = "M N K trans_a trans_b n_cta_groups=1 neg_a=False neg_b=False"
_SCALES = "sfa_dtype sfb_dtype sfa_tmem_addr sfb_tmem_addr"
_rows(
    "cuda.tcgen05",
    VOID,
    encode_matrix_descriptor="desc addr ldo sdo swizzle",
    encode_instr_descriptor=f"{_INPUTS} {_PRODUCT} sat_d=False is_sparse=False",
    encode_instr_descriptor_block_scaled=f"{_INPUTS} {_SCALES} {_PRODUCT} is_sparse=False",
)

_PROFILER = "profiler_buffer profiler_tag profiler_write_offset"
_STAMP = f"{_PROFILER} profiler_write_stride leader_cond"
_row("cuda.timer_init", "timer_init_cuda", f"{_PROFILER} num_groups group_id", VOID)
_row("cuda.timer_finalize", "timer_finalize_cuda", _STAMP, VOID)
for _name in ("timer_start", "timer_end"):  # TVM's functions want a member of an `Enum`.
    _row(f"cuda.{_name}", f"{_name}_cuda", f"event_type {_STAMP}", VOID, builds=lambda args: False)

_TRANSFER = "dst src nelems pe"
_SIGNALLED = "dst src nelems sig_addr signal sig_op pe"
_rows("nvshmem", VOID, barrier_all="", fence="", quiet="", signal_op="sig_addr signal sig_op pe")
_rows("nvshmem", VOID, wait_until="ivar cmp cmp_value type='uint64_t'")
_rows("nvshmem", INT32, my_pe="", n_pes="")
for _name in ("getmem_nbi", "putmem_nbi", "putmem_signal_nbi"):
    _parameters = _SIGNALLED if "signal" in _name else _TRANSFER
    _rows("nvshmem", VOID, None, **{_name: _parameters})
    _rows(f"nvshmem.{_name}", VOID, block=_parameters, warp=_parameters)

_MATRIX = "d index ptr stride col=8 row=8 transpose_matrix=False"
_rows("metal", VOID, "", simdgroup_load=_MATRIX, simdgroup_store=_MATRIX)
_rows("metal", VOID, "", make_filled_simdgroup_matrix="d index value col=8 row=8")
_rows("metal", VOID, "", simdgroup_multiply_accumulate="d index_d a index_a b index_b c index_c")
for _name in ("metal.simd_shuffle", "webgpu.subgroup_shuffle"):
    for _way, _lane in (("", "lane"), ("_up", "delta"), ("_down", "delta")):
        _row(_name + _way, _name + _way, f"var {_lane}", _like(0))

_CHAIN = "result data operand0 operand1 opcode0 opcode1 reverse0=False reverse1=False"
_BINARY = "operand0 operand1 opcode"
_rows(
    "nki",
    VOID,
    None,
    _ON_ELEMENTS,
    **dict.fromkeys(("load", "store", "tensor_copy"), "res data"),
    memset="result value",
    identity="result size",
    reciprocal="result data",
    matmul="res lhs rhs accum=True",
    affine_select="result pred true_value false_value",
    activation="result data opcode bias=0.0 scale=1.0",
    activation_reduce="reduce_res act_res data opcode reduce_opcode bias=0.0 scale=1.0",
    tensortensor=f"result {_BINARY}",
    tensorscalar=f"result {_BINARY} reverse=False",
    tensorscalar_reduce=f"reduce_res tensorscalar_res {_BINARY} reduce_opcode reverse=False",
    tensorreduce="result data opcode negate *axes",
    scalar_tensor_scalar=_CHAIN,
    scalar_tensor_tensor=_CHAIN,
)

_row("s_tir.ldg32", "s_tir.ldg32", "reg guard addr local_addr", _like(0), takes_elements=True)
TO_SHARED = ROWS["cuda.cvta_generic_to_shared"][0]

# The functions for these rearrange their arguments.
FUNC_CALL = Intrinsic("tirx.cuda.func_call", "func_name *args_and_source_code")
LDG = Intrinsic(
    "tirx.cuda.ldg", "addr dtype *rest", _loaded, "reads", builds=lambda args: len(args) == 2
)
WAIT_UNTIL = Intrinsic(
    "tirx.cuda.wait_until",
    "dst ptr predicate scope space ptx_type backoff_ns",
    VOID,
    takes_elements=True,
    written="",
)
CP_ASYNC_RAW = Intrinsic(
    "tirx.s_tir.cp_async_raw",
    "dst dst_offset src src_offset bytes *predicate",
    builds=lambda args: len(args) == 5,
)
LDMATRIX = Intrinsic(
    "tirx.ptx_legacy.ldmatrix",
    "trans num type local_ptr local_offset smem_ptr smem_offset",
    takes_elements=True,
)
MMA = Intrinsic(
    "tirx.ptx_legacy.mma",
    "shape a_layout b_layout a_dtype b_dtype c_dtype a a_index b b_index c c_index saturate *op",
    VOID,
    takes_elements=True,
    builds=lambda args: len(args) == 13,
)

# TVM has these operators too, but no function that makes a call of them.
Intrinsic("tirx.cuda.sm100_2sm_leader_smem_addr", written="")
for _name in ("activemask", "shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync"):
    Intrinsic(f"tirx.cuda.__{_name}", written="")


@operator(FUNC_CALL)
def _function_call(p: Printer, node: Call) -> Doc:
    if node.attrs or len(node.args) < 2 or not isinstance(node.args[-1], StringImm):
        return raw_call(node)
    if not isinstance(node.ty, PrimType):
        return raw_call(node)
    result = unless(None if node.ty is VOID else dtype_argument(node.ty), None)
    return call("T.cuda.func_call", *node.args[:-1], source_code=node.args[-1], return_type=result)
