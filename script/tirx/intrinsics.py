"""Conversions, hints, vectors and pointers."""

from __future__ import annotations

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Expr, IntImm, Var, describe
from ...ir.listener import listener
from ...ir.numbers import arith, convert
from ...ir.numbers.convert import as_integer, as_prim
from ...ir.numbers.scalar import VSCALE, Mul, Ramp
from ...ir.tirx import ops
from ...ir.tirx.nodes import Buffer, TensorLoad
from ...ir.tirx.ops import value_type
from ...ir.types import INT32, PointerType, prim_type
from .dtype_first import dtype_first

__all__ = [
    "address_of", "assume", "break_loop", "broadcast", "cast", "continue_loop", "dp4a",
    "end_profile_intrinsic", "get_active_lane_mask", "handle_add_byte_offset", "if_then_else",
    "ignore_loop_partition", "isnullptr", "likely", "masked_load", "masked_store",
    "ptr_byte_offset", "q_multiply_shift", "q_multiply_shift_per_axis", "ramp", "reinterpret",
    "start_profile_intrinsic", "tvm_access_ptr", "type_annotation", "undef", "vectorcombine",
    "vectorhigh", "vectorlow", "vscale",
]  # fmt: skip


def cast(value: object, dtype: object) -> Expr:
    """`value` converted to `dtype`. Unlike `T.Cast`, it folds constants and broadcasts."""
    return arith.to_type(value, prim_type(dtype))


@dtype_first
def reinterpret(dtype: object, value: object) -> Expr:
    """The bits of `value` as another type of the same width."""
    ty, operand = value_type(dtype), ops.as_operand(value)
    if not isinstance(operand.ty, PointerType):
        operand = as_prim(operand)
        if operand.ty == ty:  # TVM does not fold this for a pointer.
            return operand
    if not ops.same_width(ty, operand.ty):
        message = f"cannot reinterpret {operand.ty.dtype} as {ty.dtype}, which has another width"
        raise error("bad-operand", message).about(value).help("`T.Cast` converts a value")
    return ops.REINTERPRET(operand, ty=ty)


def if_then_else(cond: object, t: object, f: object, *, dtype: object = None) -> Expr:
    """`t` if `cond` holds, or else `f`. Only the chosen one is evaluated."""
    listener().on_conditional((t, f))
    return arith.if_then_else(cond, t, f)


def likely(cond: object, *, dtype: object = None) -> Expr:
    """`cond`, with a hint that it usually holds."""
    value = as_prim(cond)
    return value if isinstance(value, IntImm) else ops.LIKELY(value)


def assume(cond: object, *, dtype: object = None) -> Expr:
    """Promise a compiler that `cond` holds."""
    return ops.ASSUME(as_prim(cond))


def undef(*, dtype: object = None) -> Expr:
    """An int32 whose value does not matter."""
    return ops.UNDEF()


def ignore_loop_partition(predicate: object, *, dtype: object = None) -> Expr:
    """`predicate`, which is no reason to split a loop."""
    return ops.IGNORE_LOOP_PARTITION(predicate)


def type_annotation(dtype: object) -> Expr:
    """An operand that carries a type and no value."""
    return ops.TYPE_ANNOTATION(ty=value_type(dtype))


def break_loop(*, dtype: object = None) -> Expr:
    """The `break` statement."""
    return ops.BREAK_LOOP()


def continue_loop(*, dtype: object = None) -> Expr:
    """The `continue` statement."""
    return ops.CONTINUE_LOOP()


def start_profile_intrinsic(id: object, *, dtype: object = None) -> Expr:
    """Start the timer `id`."""
    return ops.START_PROFILE(id)


def end_profile_intrinsic(id: object, *, dtype: object = None) -> Expr:
    """Stop the timer `id`."""
    return ops.END_PROFILE(id)


def dp4a(vec1: object, vec2: object, acc: object = 0, *, dtype: object = None) -> Expr:
    """`acc` plus the dot product of two groups of four bytes."""
    return ops.DP4A(vec1, vec2, acc)


def q_multiply_shift(x: object, y: object, q: object, s: object, *, dtype: object = None) -> Expr:
    """`round(x * y * 2 ** (s - q))`, for `y` with `q` fractional bits."""
    return ops.Q_MULTIPLY_SHIFT(x, y, q, s)


def q_multiply_shift_per_axis(
    x: object,
    y: object,
    ls: object,
    rs: object,
    q: object,
    is_lshift_required: object,
    is_rshift_required: object,
    *,
    dtype: object = None,
) -> Expr:
    """`q_multiply_shift` with its left and right shifts given apart."""
    return ops.Q_MULTIPLY_SHIFT_PER_AXIS(x, y, ls, rs, q, is_lshift_required, is_rshift_required)


def vscale(*, dtype: object = None) -> Expr:
    """The machine's multiplier for the lanes of scalable vectors."""
    return Call(VSCALE, (), INT32)


def _lanes(lanes: object) -> int:
    """The lanes as a type counts them: negative for a multiple of `vscale`."""
    count = as_integer(lanes, "the number of lanes")
    if isinstance(count, IntImm) and count.value > 1:
        return count.value
    if isinstance(count, Mul):
        for scale, factor in ((count.a, count.b), (count.b, count.a)):
            is_vscale = isinstance(scale, Call) and scale.op is VSCALE
            if is_vscale and isinstance(factor, IntImm) and factor.value > 1:
                return -factor.value
    message = "the number of lanes must be a constant above 1, or such a multiple of `T.vscale()`"
    raise error("lane-mismatch", message).about(lanes)


def _scalar(value: object) -> Expr:
    result = as_prim(value)
    if result.ty.lanes != 1:
        raise error("lane-mismatch", f"expected a scalar, found {result.ty}").about(value)
    return result


def ramp(base: object, stride: object, lanes: object) -> Expr:
    """The vector `base, base + stride, ...`."""
    first, count = _scalar(base), _lanes(lanes)
    step = convert.cast(_scalar(stride), first.ty)
    return Ramp(first, step, convert.lane_count(count), first.ty.with_lanes(count))


def broadcast(value: object, lanes: object) -> Expr:
    """A vector with `value` in every lane."""
    return convert.broadcast(_scalar(value), _lanes(lanes))


@dtype_first
def vectorlow(dtype: object, vec: object) -> Expr:
    """The first half of the lanes."""
    return ops.VECTOR_LOW(vec, ty=value_type(dtype))


@dtype_first
def vectorhigh(dtype: object, vec: object) -> Expr:
    """The second half of the lanes."""
    return ops.VECTOR_HIGH(vec, ty=value_type(dtype))


@dtype_first
def vectorcombine(dtype: object, vec1: object, vec2: object) -> Expr:
    """The lanes of `vec1` and then those of `vec2`."""
    return ops.VECTOR_COMBINE(vec1, vec2, ty=value_type(dtype))


@dtype_first
def get_active_lane_mask(dtype: object, base: object, limit: object) -> Expr:
    """The vector of `base + lane < limit`."""
    return ops.ACTIVE_LANE_MASK(base, limit, ty=value_type(dtype))


@dtype_first
def masked_load(dtype: object, buffer: object, *indices_and_mask: object) -> Expr:
    """Load the lanes that the last argument selects."""
    return ops.MASKED_LOAD(ops.as_buffer(buffer), *indices_and_mask, ty=prim_type(dtype))


def masked_store(
    buffer: object, value: object, *indices_and_mask: object, dtype: object = None
) -> Expr:
    """Store the lanes that the last argument selects."""
    return ops.MASKED_STORE(ops.as_buffer(buffer), value, *indices_and_mask)


def address_of(obj: object, *, dtype: object = None) -> Expr:
    """A pointer to an element, to the first element of a buffer, or to a variable."""
    if isinstance(obj, Buffer):
        obj = TensorLoad(obj, tuple(IntImm(0, INT32) for _ in obj.shape), obj.ty.dtype)
    if not isinstance(obj, (TensorLoad, Var)):
        problem = error("bad-operand", f"{describe(obj)} has no address").about(obj)
        raise problem.help("pass an element of a buffer, such as `A[i]`")
    return ops.ADDRESS_OF(obj)


def isnullptr(x: object, *, dtype: object = None) -> Expr:
    """Whether a pointer is null."""
    return ops.ISNULLPTR(x)


def _typed(dtype: object) -> Expr:
    return dtype if isinstance(dtype, Expr) else type_annotation(dtype)


def tvm_access_ptr(
    ptype: object,
    data: object,
    offset: object,
    extent: object,
    rw_mask: object,
    *,
    dtype: object = None,
) -> Expr:
    """A pointer to `extent` elements, to read (`rw_mask` 1), write (2) or both (3)."""
    return ops.ACCESS_PTR(_typed(ptype), data, offset, extent, rw_mask)


def handle_add_byte_offset(handle: object, offset: object, *, dtype: object = None) -> Expr:
    """An untyped pointer, `offset` bytes further on."""
    return ops.HANDLE_ADD_BYTE_OFFSET(handle, offset)


def ptr_byte_offset(data: object, byte_offset: object, dtype: object) -> Expr:
    """A pointer to `dtype`, `byte_offset` bytes further on."""
    return ops.PTR_BYTE_OFFSET(data, byte_offset, _typed(dtype))
