"""Each function that builds an expression, over its argument forms, against TVM."""

import re

import pytest

from irloom.ir import assert_structural_equal
from irloom.ir.expr import OPS
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

PARAMS = (
    "f: T.float32, h: T.float16, d: T.float64, i: T.int32, w: T.int64, u: T.uint8, b: T.bool, "
    'v: T.float32x4, iv: T.int32x4, p: T.handle, q: T.handle("float32", "shared"), '
    'A: T.Buffer((4, 4)), B: T.Buffer((4, 4), "int8", strides=(8, 1), elem_offset=3)'
)
FLOATS = "f; h; d; -2.5; T.float16(0.5); T.float32('nan'); f, dtype='float32'; x=f"
NUMBERS = f"{FLOATS}; i; u; iv; -2"
MASK = "T.ramp(0, 1, 4), T.broadcast(b, 4)"
FORMS = {
    "acos acosh asin asinh atan atanh cosh sinh tanh erf exp exp2 exp10 log log2 log10 log1p sqrt "
    "rsqrt sigmoid popcount clz": "f; h; v; i; 2.5; f, dtype='int32'; x=d",
    "sin cos tan": f"{FLOATS}; v",
    "abs fabs floor ceil trunc round nearbyint isnan": f"{NUMBERS}; v; -0.4; w",
    "isinf isfinite": f"{NUMBERS}; T.float32('-inf')",
    "atan2 copysign hypot ldexp nextafter": "f, f; h, f; f, 2; 2.0, 3.0; x2=f, x1=d",
    "fmod pow": "f, f; h, f; f, 2; 2, f; 2.0, 0.5; v, f; y=f, x=d",
    "fma": "f, f, f; f, h, 2; x=d, y=d, z=d",
    "min max": "f, h; i, w; i, 4; 7, 2; 2, 0.5; i, i; v, f; a=i, b=0",
    "floordiv floormod truncdiv truncmod": "i, w; i, 4; -7, 2; i, 1; 0, i; u, 2; iv, 2; a=i, b=3",
    "truncmod": "f, 2.0",
    "ceildiv": "i, w; i, 4; 7, 2; i, 1; u, 4; lhs=w, rhs=2",
    "bitwise_and bitwise_or bitwise_xor shift_left shift_right": "i, w; u, 1; 1, u; 6, 2; i, 0",
    "bitwise_not": "i; b; 3",
    "min_value max_value": "'int8'; 'uint64'; 'int64'; 'float16'; 'bfloat16'; 'float8_e4m3fnuz'; "
    "'float32'",
    "infinity": "'float16'; 'float64'",
    "cast": "i, 'float32'; 1.5, 'int32'; 0.1, 'float64'; i, 'int32'; f, 'float32x4'; "
    "True, 'int8'; value=w, dtype='uint8'",
    "reinterpret": "'int32', f; 'float32', f; f, dtype='float16x2'; 'uint64', p; 'handle', w; "
    "q.ty, p; dtype='uint32', value=1",
    "if_then_else": "b, 1, 2.0; i < 1, w, 0; True, f, h; b, f, f, dtype='float32'; "
    "cond=b, t=i, f=u",
    "likely": "i < 1; True; b, dtype='bool'",
    "assume ignore_loop_partition": "i < 1; True",
    "tvm_thread_invariant": "i < 1; T.int32(1)",
    "undef vscale thread_return tvm_throw_last_error tvm_warp_activemask "
    "tvm_global_barrier_kinit tvm_kernel_replace_point break_loop continue_loop": "",
    "type_annotation": "'int8'; 'void'; dtype='handle'",
    "start_profile_intrinsic end_profile_intrinsic": "1; id=i",
    "dp4a": "i, i; i, i, acc=i",
    "q_multiply_shift": "i, i, 31, 1; iv, iv, q=31, s=-1",
    "q_multiply_shift_per_axis": "i, i, 1, 2, 31, True, False",
    "ramp": "w, 1, 4; 0, w, 2; 0, 1, 4 * T.vscale(); base=i, stride=2, lanes=T.int64(8)",
    "broadcast": "1.0, 4; b, T.vscale() * 4; value=h, lanes=2",
    "vectorlow vectorhigh": "'float32x2', v; v, dtype='float32x2'",
    "vectorcombine": "'float32x8', v, v",
    "get_active_lane_mask": "'uint1x4', 0, i; 0, i, dtype='boolx4'",
    "masked_load": f"'float32x4', A, 0, {MASK}",
    "masked_store": f"A, v, 0, {MASK}",
    "address_of": "A; B[1, i]; i; A[0, T.ramp(0, 1, 4)]; A[0, 0], dtype='handle'",
    "isnullptr": "p; A.data",
    "tvm_access_ptr": "'float32', q, 0, 4, 1; "
    "T.type_annotation('int8'), p, i, 4, 3, dtype='handle'",
    "handle_add_byte_offset": "p, 4; q, offset=w",
    "ptr_byte_offset": "q, 4, 'int8'; p, i, T.type_annotation('float16')",
    "call_extern call_pure_extern": "'int32', 'f', A.data, 1, 2.5, 's'; 'f', i, dtype='int8'; "
    "'handle', 'f'; '', 'f'; q.ty, 'f', A",
    "call_intrin": "'float32', 'tirx.exp', i; 'float32', 'prim.ceil', 1.5; "
    "'int32', 'tirx.atomic_add', p, 1; 'tirx.exp', f, dtype='float32', attrs={'a': 1}",
    "call_llvm_intrin call_llvm_pure_intrin": "'int32', 'llvm.ctpop', i; 'int32', 5, i; "
    "T.llvm_lookup_intrinsic_id('llvm.ctpop.i32'), i, dtype='int32'; 'int32', T.uint32(5)",
    "call_packed call_cpacked call_packed_lowered call_cpacked_lowered tvm_call_packed "
    "tvm_call_cpacked tvm_call_packed_lowered tvm_call_cpacked_lowered": "'f', 1.5, True, A, B, p",
    "call_ffi_kernel": "'k', p, 1, launch_params=['blockIdx.x']; "
    "'k', launch_params=[], ret_ty='void'",
    "tensormap_encode_tiled": "p, p, 1, 1, 1, descriptor_dtype='float16', rank=1, swizzle=3",
    "print_buffer": "p, 'float32', False, False, 2, 3, 4; p, 'int8', True, False, 2, (3, i)",
    "tvm_stack_alloca": "'shape', 2; 'array', 1; 'arg_tcode', 1; 'tensormap', num=1",
    "tvm_stack_make_shape tvm_tuple": "; 1, w",
    "tvm_stack_make_array": "p, p, 0, 1, 'int32', 0; p, p, 0, 1, T.float32(0), 0",
    "tvm_struct_get": "p, 0, 1, 'handle'; p, 0, 1, dtype='int64'",
    "tvm_struct_set": "p, 0, 1, i",
    "lookup_param": "'weight'",
    "TVMBackendAllocWorkspace": "1, 0, w, 2, 32",
    "TVMBackendFreeWorkspace": "1, 0, p",
    "anylist_getitem anylist_resetitem": "p, 1",
    "anylist_setitem_call_packed anylist_setitem_call_cpacked": "p, 1, 'f', i",
    "tvm_storage_sync": "'shared'; 'global', True, num_blocks=i",
    "tvm_thread_allreduce": "T.uint32(1), f, True, A[0, 0], i",
    "filter selector": "i, b; w, pred=i < 1",
    "tvm_warp_shuffle tvm_warp_shuffle_up tvm_warp_shuffle_down tvm_warp_shuffle_xor": (
        "u, h, 1, 32, 32; u, T.int32(1), 1, width=32, warp_size=32"
    ),
    "tvm_fill_fragment": "p, 16, 16, 16, 0, 0.0",
    "tvm_load_matrix_sync tvm_store_matrix_sync": "p, 16, 16, 16, 0, q, 4, 'row_major'",
    "tvm_mma_sync tvm_bmma_sync": "p, 0, q, 1, p, 2, q, 3",
    "cooperative_tensor_fill": "p, 0, f, 1, 2",
    "cooperative_tensor_load cooperative_tensor_store": "p, 0, q, 1, 2, 3; "
    "p, 0, q, 1, 2, 3, mma_K=8",
    "cooperative_tensor_multiply_accumulate": "p, 0, p, 1, p, 2, p, 3, 4, 5, 6, transpose_b=True",
}
CALLS = {}
for names, forms in FORMS.items():
    for name in names.split():
        CALLS.setdefault(name, []).extend(f"T.{name}({form.strip()})" for form in forms.split(";"))


def kernel(*calls):
    body = "".join(f"        T.evaluate({call})\n" for call in calls)
    return f"@T.prim_func\ndef main({PARAMS}):\n    for _ in range(1):\n{body}"


def built(call):
    return parse(kernel(call)).body.body.value


def test_every_function_is_compared():
    modules = (T.math, T.intrinsics, T.external, T.warps)
    exported = {name for module in modules for name in module.__all__}
    assert exported == set(re.findall(r"T\.(\w+)\(", str(CALLS))) & exported


@pytest.mark.parametrize("name", CALLS)
def test_a_function_builds_what_tvm_builds(name, tvm):
    source = kernel(*CALLS[name])
    function = parse(source)
    assert_structural_equal(parse(function.script()), function)
    printed = tvm.script.from_source(function.script())
    tvm.ir.assert_structural_equal(printed, tvm.script.from_source(source))


def test_every_intrinsic_has_the_name_of_one_of_tvms(tvm):
    ours = {name for name in OPS if name.startswith(("tirx.", "prim."))}
    assert ours - set(tvm.ir.Op.list_op_names()) == {"tirx.llvm_lookup_intrinsic_id"}


@pytest.mark.parametrize(
    ("python", "same"),
    [
        ("abs(f)", "T.fabs(f)"),
        ("abs(i)", "T.Select(i >= 0, i, T.Sub(0, i))"),
        ("f ** 2", "T.pow(f, 2.0)"),
        ("i ** 0.5", "T.pow(T.Cast('float32', i), 0.5)"),
        ("i ** 3", "i * i * i"),
        ("w ** 0", "T.int64(1)"),
    ],
)
def test_abs_and_power_build_nodes_that_tvm_has(python, same):
    assert_structural_equal(parse(kernel(python)), parse(kernel(same)))


@pytest.mark.parametrize(
    ("call", "code", "culprit"),
    [
        ("T.exp('e')", "bad-operand", "'e'"),
        ("T.exp(A)", "bad-operand", "A"),
        ("T.clz(p)", "bad-operand", "p"),
        ("T.sin(i)", "bad-operand", "i"),
        ("T.atan2(f, None)", "bad-operand", "None"),
        ("T.pow(i, 2)", "bad-operand", "i"),
        ("2 ** i", "bad-operand", "i"),
        ("T.ceildiv(i, f)", "bad-operand", "f"),
        ("T.infinity('int32')", "bad-operand", "'int32'"),
        ("T.cast(f, 'flaot32')", "unknown-dtype", "'flaot32'"),
        ("T.reinterpret('int8', f)", "bad-operand", "f"),
        ("T.ramp(0, 1, i)", "lane-mismatch", "i"),
        ("T.broadcast(v, 4)", "lane-mismatch", "v"),
        ("T.address_of(f + 1)", "bad-operand", "f + 1"),
        ("T.masked_store(p, v, 0, b)", "bad-operand", "p"),
        ("T.call_extern('int32', 'f', A[0:2, 0])", "bad-operand", "A[0:2, 0]"),
        ("T.call_extern('int32', 'f', [1])", "bad-operand", "[1]"),
        ("T.call_intrin('int32', 'tirx.epx', i)", "unknown-intrinsic", "'tirx.epx'"),
        ("T.call_ffi_kernel('k', launch_params=3)", "bad-attribute", "3"),
    ],
)
def test_a_bad_argument_is_underlined(call, code, culprit):
    with pytest.raises(DiagnosticError) as caught:
        built(call)
    assert [(d.code, d.span.text) for d in caught.value.diagnostics] == [(code, culprit)]
