"""The intrinsics of tirx: each one's operands, result type and effect. Math is in math.py."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..data import NO_ATTRS, Attrs
from ..display.diagnostics import DiagnosticError, error, plural
from ..expr import Call, Expr, IntImm, Op, StringImm, Var, describe
from ..listener import listener
from ..numbers.convert import as_prim
from ..types import (
    BOOL,
    HANDLE,
    INT32,
    INT64,
    VOID,
    OpaqueType,
    PointerType,
    PrimType,
    Type,
    prim_type,
)
from .nodes import BufferType, TensorLoad, TensorRegion

Operands = Sequence[Any]
ResultRule = Callable[[Operands], Any]
Meaning = str | Callable[..., Expr]
TENSOR_MAP = OpaqueType("TensorMap")


class Intrinsic(Op):
    """An operator of tirx. Calling it builds a `Call`, converting Python values and no more.

    `signature` names the operands, the last of which may be starred.
    `result` is a type, a function of the operands, or None if each call states it.
    `meaning` makes it run: the name of an operator of the runtime's core, such as a C function,
    or a formula in other operators. Without one it needs a rule in runtime/lowering/.
    `works_in` gives, for the first operand's type, the one that the meaning is computed in. By
    default that is the result's if it is a float, and otherwise float64.
    `widens` is set if operands of the result's type may all be made wider, as those of `+` may.
    `takes_elements` is set if an operand `A[i]` names the element, and not its value.
    `written` is its name after `T.`, or "" if only `T.call_intrin` builds it.
    `builds` tells whether that function makes this call of these operands, and does not fold.
    """

    __slots__ = (
        *("builds", "effect", "meaning", "result", "signature", "takes_elements", "widens"),
        *("works_in", "written"),
    )

    def __init__(
        self,
        name: str,
        signature: str = "*args",
        result: Type | ResultRule | None = None,
        effect: str = "opaque",
        *,
        meaning: Meaning | None = None,
        works_in: Callable[[PrimType], PrimType] | None = None,
        widens: bool = False,
        takes_elements: bool = False,
        written: str | None = None,
        builds: Callable[[Operands], bool] | None = None,
    ) -> None:
        super().__init__(name)
        self.signature = tuple(signature.split())
        self.result = result
        self.effect = effect
        self.meaning = meaning
        self.works_in = works_in
        self.widens = widens
        self.takes_elements = takes_elements
        self.written = name.partition(".")[2] if written is None else written
        self.builds = builds

    @property
    def is_variadic(self) -> bool:
        return bool(self.signature) and self.signature[-1].startswith("*")

    def takes(self, count: int) -> bool:
        named = len(self.signature)
        return count >= named - 1 if self.is_variadic else count == named

    def check_count(self, count: int) -> None:
        if not self.takes(count):
            needed = plural(len(self.signature) - self.is_variadic, "operand")
            message = f"`{self.name}` takes {'at least ' * self.is_variadic}{needed}, not {count}"
            raise error("bad-call", message).help(f"they are ({', '.join(self.signature)})")

    def result_type(self, operands: Operands) -> Any:
        """None if the type is not implied by the operands."""
        return self.result(operands) if callable(self.result) else self.result

    def __call__(self, *operands: object, ty: Any = None, attrs: Attrs = NO_ATTRS) -> Call:
        self.check_count(len(operands))
        args = tuple(map(as_operand, operands))
        try:
            call = Call(self, args, self.result_type(args) if ty is None else ty, attrs)
        except DiagnosticError as problem:  # Blame the operand as it was written.
            blamed = (
                old for old, new in zip(operands, args, strict=True) if new is problem.culprit
            )
            raise problem.about(next(blamed, problem.culprit)) from None
        if self.effect == "opaque" or self.effect == "reads":
            listener().on_computed(call)
        return call


def as_operand(value: object) -> Expr:
    """`value` as an operand of an intrinsic: a number, string, pointer or buffer."""
    if isinstance(value, str):
        return StringImm(str(value))
    if isinstance(value, Expr) and not (type(value.ty) is PrimType or type(value) is TensorRegion):
        return value
    return as_prim(value)


def as_buffer(value: object) -> Expr:
    if not (isinstance(value, Expr) and isinstance(value.ty, BufferType)):
        raise error("bad-operand", f"expected a buffer, found {describe(value)}").about(value)
    return value


def same_width(*types: object) -> bool:
    """Whether a value can be reinterpreted from one of these types to the other."""
    if any(isinstance(ty, PrimType) and ty.dtype.startswith("float4") for ty in types):
        return True  # It may be stored padded.
    return len({ty.bits * ty.lanes if isinstance(ty, PrimType) else 64 for ty in types}) == 1


def value_type(dtype: object) -> Any:
    """The type that a dtype, "handle" or a pointer type stands for."""
    if isinstance(given := dtype.ty if isinstance(dtype, Expr) else dtype, PointerType):
        return given
    name = getattr(dtype, "dtype", dtype)
    return HANDLE if isinstance(name, str) and name == "handle" else prim_type(dtype)


def type_of(position: int) -> ResultRule:
    """The rule for a result that has the type of one of the operands."""
    return lambda operands: as_prim(operands[position]).ty


def _pointer_into(element: Any, pointer: Expr) -> PointerType:
    scope = pointer.ty.storage_scope if isinstance(pointer.ty, PointerType) else "global"
    return PointerType(element, scope)


def _storage(operands: Operands) -> PointerType:
    buffer = as_buffer(operands[0])
    return PointerType(buffer.ty.dtype, buffer.ty.storage_scope)


def _address(operands: Operands) -> PointerType:
    (value,) = operands
    return _storage([value.source]) if isinstance(value, TensorLoad) else PointerType(value.ty)


def _stack_slot(operands: Operands) -> PointerType:
    kind = operands[0].value if isinstance(operands[0], StringImm) else ""
    elements: dict[str, Type] = {"shape": INT64, "arg_tcode": INT32, "tensormap": TENSOR_MAP}
    return PointerType(elements.get(kind, VOID))


def _has_no_buffer(operands: Operands) -> bool:
    return not any(isinstance(operand.ty, BufferType) for operand in operands)


def _has_address(operands: Operands) -> bool:
    return isinstance(operands[0], (TensorLoad, Var)) and isinstance(operands[0].ty, PrimType)


def _unknown(position: int) -> Callable[[Operands], bool]:
    return lambda operands: not isinstance(operands[position], IntImm)


def _hint(name: str) -> Intrinsic:
    """An operator that gives its operand back."""
    return Intrinsic(name, "cond", type_of(0), "pure", widens=True, builds=_unknown(0))


def _tirx(name: str, *row: Any, **more: Any) -> Intrinsic:
    return Intrinsic(f"tirx.{name}", *row, **more)


REINTERPRET = _tirx("reinterpret", "value", None, "pure")
DP4A = _tirx("dp4a", "vec1 vec2 acc", INT32, "pure")
Q_MULTIPLY_SHIFT = _tirx("q_multiply_shift", "x y q s", INT32, "pure")
Q_MULTIPLY_SHIFT_PER_AXIS = _tirx(
    "q_multiply_shift_per_axis",
    "x y ls rs q is_lshift_required is_rshift_required",
    INT32,
    "pure",
)

LIKELY = _hint("prim.likely")
ASSUME = _tirx("assume", "cond", BOOL)
UNDEF = _tirx("undef", "", INT32, "reads")
IGNORE_LOOP_PARTITION = _tirx("ignore_loop_partition", "predicate", BOOL, "pure")
TYPE_ANNOTATION = _tirx("type_annotation", "", None, "pure")
START_PROFILE = _tirx("start_profile_intrinsic", "id", VOID)
END_PROFILE = _tirx("end_profile_intrinsic", "id", VOID)

BREAK_LOOP = _tirx("break_loop", "", VOID, "control")
CONTINUE_LOOP = _tirx("continue_loop", "", VOID, "control")
JUMPS: dict[object, str] = {BREAK_LOOP: "break", CONTINUE_LOOP: "continue"}
THREAD_RETURN = _tirx("thread_return", "", VOID, "control")
THROW_LAST_ERROR = _tirx("tvm_throw_last_error", "", VOID)

VECTOR_LOW = _tirx("vectorlow", "vec", None, "pure")
VECTOR_HIGH = _tirx("vectorhigh", "vec", None, "pure")
VECTOR_COMBINE = _tirx("vectorcombine", "vec1 vec2", None, "pure")
ACTIVE_LANE_MASK = _tirx("get_active_lane_mask", "base limit", None, "pure")
MASKED_LOAD = _tirx("masked_load", "buffer *indices_and_mask", None, "reads")
MASKED_STORE = _tirx("masked_store", "buffer value *indices_and_mask", VOID)

BUFFER_DATA = _tirx("buffer_data", "buffer", _storage, "pure", written="")
ADDRESS_OF = _tirx("address_of", "obj", _address, "pure", takes_elements=True, builds=_has_address)
ISNULLPTR = _tirx("isnullptr", "x", BOOL, "pure")
ACCESS_PTR = _tirx(
    "tvm_access_ptr",
    "ptype data offset extent rw_mask",
    lambda args: _pointer_into(as_prim(args[0]).ty, args[1]),
    "pure",
)
HANDLE_ADD_BYTE_OFFSET = _tirx(
    "handle_add_byte_offset", "handle offset", lambda args: _pointer_into(VOID, args[0]), "pure"
)
PTR_BYTE_OFFSET = _tirx(
    "ptr_byte_offset",
    "data byte_offset dtype",
    lambda args: _pointer_into(as_prim(args[2]).ty, args[0]),
    "pure",
)

CALL_EXTERN = _tirx("call_extern", "func_name *args")
CALL_PURE_EXTERN = _tirx("call_pure_extern", "func_name *args", None, "pure")
CALL_LLVM_INTRIN = _tirx("call_llvm_intrin", "name *args")
CALL_LLVM_PURE_INTRIN = _tirx("call_llvm_pure_intrin", "name *args", None, "pure")
LLVM_INTRINSIC_ID = _tirx("llvm_lookup_intrinsic_id", "name", prim_type("uint32"), "pure")
"""Not one of TVM's, which puts a number here. That differs between releases of LLVM."""
CALL_PACKED, CALL_CPACKED, CALL_PACKED_LOWERED, CALL_CPACKED_LOWERED = (
    _tirx(f"tvm_{name}", "*args", INT32, written=name, builds=_has_no_buffer)
    for name in ("call_packed", "call_cpacked", "call_packed_lowered", "call_cpacked_lowered")
)
CALL_FFI_KERNEL = _tirx("call_ffi_kernel", "*args", INT32)
TENSORMAP_ENCODE_TILED = _tirx("tensormap_encode_tiled", "*args", INT32)
PRINT_BUFFER = _tirx("print_buffer", "buffer_var dtype is_string is_scalar dim_num *shape")

STACK_ALLOCA = _tirx("tvm_stack_alloca", "dtype_str num", _stack_slot)
STACK_MAKE_SHAPE = _tirx("tvm_stack_make_shape", "*args", PointerType(INT64))
STACK_MAKE_ARRAY = _tirx(
    "tvm_stack_make_array", "data shape strides ndim arr_dtype elem_offset", HANDLE
)
STRUCT_GET = _tirx("tvm_struct_get", "arr index field", None, "reads")
STRUCT_SET = _tirx("tvm_struct_set", "arr index field value", INT32)
TUPLE = _tirx("tvm_tuple", "*value", VOID)
LOOKUP_PARAM = _tirx("lookup_param", "param_name", HANDLE)
ALLOC_WORKSPACE = _tirx(
    "TVMBackendAllocWorkspace",
    "device_type device_id nbytes dtype_code_hint dtype_bits_hint",
    HANDLE,
)
FREE_WORKSPACE = _tirx("TVMBackendFreeWorkspace", "device_type device_id ptr", INT32)
ANYLIST_GETITEM = _tirx("anylist_getitem", "list_handle index", HANDLE, "reads")
ANYLIST_RESETITEM = _tirx("anylist_resetitem", "list_handle index", INT32)
ANYLIST_CALL_PACKED, ANYLIST_CALL_CPACKED = (
    _tirx(f"anylist_setitem_call_{name}", "list_handle index func_name *args", INT32)
    for name in ("packed", "cpacked")
)

STORAGE_SYNC = _tirx("tvm_storage_sync", "storage_scope is_load num_blocks", VOID)
GLOBAL_BARRIER_KINIT = _tirx("tvm_global_barrier_kinit", "", VOID)
KERNEL_REPLACE_POINT = _tirx("tvm_kernel_replace_point", "", VOID)
THREAD_ALLREDUCE = _tirx("tvm_thread_allreduce", "*freduce_args", VOID)
THREAD_INVARIANT = _hint("tirx.tvm_thread_invariant")
FILTER = _tirx("filter", "var pred", BOOL, "pure")
SELECTOR = _tirx("selector", "var pred", type_of(0), builds=_unknown(0))
WARP_ACTIVEMASK = _tirx("tvm_warp_activemask", "", prim_type("uint32"))
WARP_SHUFFLE, WARP_SHUFFLE_UP, WARP_SHUFFLE_DOWN, WARP_SHUFFLE_XOR = (
    _tirx(
        f"tvm_warp_shuffle{way}", "mask value lane width warp_size", type_of(1), builds=_unknown(1)
    )
    for way in ("", "_up", "_down", "_xor")
)

FILL_FRAGMENT = _tirx("tvm_fill_fragment", "fragment m n k index value", VOID)
LOAD_MATRIX_SYNC, STORE_MATRIX_SYNC = (
    _tirx(f"tvm_{way}_matrix_sync", "fragment m n k index buffer_ptr stride layout", VOID)
    for way in ("load", "store")
)
_FRAGMENTS = "d index_d a index_a b index_b c index_c"
MMA_SYNC = _tirx("tvm_mma_sync", _FRAGMENTS, VOID)
BMMA_SYNC = _tirx("tvm_bmma_sync", _FRAGMENTS, VOID)
COOPERATIVE_FILL = _tirx("cooperative_tensor_fill", "d index value rows cols", VOID)
COOPERATIVE_LOAD, COOPERATIVE_STORE = (
    _tirx(
        f"cooperative_tensor_{way}",
        "d index ptr stride rows cols transpose_matrix mma_M mma_N mma_K operand_role",
        VOID,
    )
    for way in ("load", "store")
)
COOPERATIVE_MULTIPLY_ACCUMULATE = _tirx(
    "cooperative_tensor_multiply_accumulate", f"{_FRAGMENTS} M N K transpose_a transpose_b", VOID
)

# TVM's passes make these. They have no function of their own.
for _name in (
    *("atomic_add", "prefetch", "nd_mem_alloc_with_scope", "texture2d_load", "texture2d_store"),
    *("dma_copy", "dma_wait", "dma_start_group", "dma_end_group"),
    *("tvm_call_trace_packed", "tvm_call_trace_packed_lowered", "call_spirv_pure_glsl450"),
    *("tvm_context_id", "tvm_static_handle", "ctpop"),
    *("TVMBackendAnyListSetPackedArg", "TVMBackendAnyListMoveFromPackedReturn"),
):
    _tirx(_name, written="")
_tirx("buffer_offset", takes_elements=True, written="")

BufferType.operators["data"] = BUFFER_DATA
