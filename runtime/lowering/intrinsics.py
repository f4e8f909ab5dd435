"""How a CPU runs an intrinsic: by its `meaning`, or by a rule for its name. Others are refused."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Var
from ...ir.site import placed_at
from ...ir.tasks import Task, run
from ...ir.tirx.nodes import TensorLoad
from ...ir.tirx.ops import BREAK_LOOP, Intrinsic
from ...ir.types import BOOL, FLOAT64, INT32, INT64, PointerType, PrimType, prim_type
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, cast, choose, constant
from ..core.nodes import Expr, Local, apply
from ..errors import cannot_run
from . import buffers, calls, narrow
from .arithmetic import by_lane, convert, rounded
from .context import (
    BYTE,
    Context,
    Pointer,
    Rule,
    Tensor,
    carrier,
    element_type,
    lanes_of,
    pointer_of,
    strictly,
    vector_of,
)

INTRINSICS: dict[str, Rule] = {}


def _strict(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function of the context, the call and the values of all its operands."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        INTRINSICS.update(dict.fromkeys(names, strictly(function)))
        return function

    return register


def _lanewise(name: str, function: Callable[..., Expr]) -> None:
    """Register a function of the context, the result's type and one lane of each operand."""

    @_strict(name)
    def rule(context: Context, node: Call, *values: object) -> Any:
        return by_lane(partial(function, context, element_type(node.ty, node)), values, node)


def by_meaning(context: Context, node: Call, op: Intrinsic) -> Task[Any]:
    """Convert the operands to the type that `op` works in, and round once at the end."""
    values = yield from context.operands(node.args)
    ty = element_type(node.ty, node)
    wide = carrier(ty) if ty.is_float else FLOAT64
    if op.works_in is not None:
        with placed_at(node):
            wide = carrier(op.works_in(element_type(node.args[0].ty, node)))

    def lane(*operands: Expr) -> Expr:
        operands = tuple([context.small(cast(operand, wide)) for operand in operands])
        if callable(op.meaning):
            result = _by_formula(context, op.meaning, operands)
        else:
            result = apply(str(op.meaning), wide, *operands)
        return rounded(result, ty) if ty.is_float and wide is carrier(ty) else convert(result, ty)

    return by_lane(lane, values, node)


def _by_formula(context: Context, formula: Callable[..., Any], operands: Sequence[Expr]) -> Any:
    """Each lane gets a context of its own, since a context remembers the value of each node."""
    variables, body = _written_out(formula, operands[0].ty, len(operands))
    inner = Context(context.rules, context.linker, context.checks, context.at)
    inner.block, inner.mutable = context.block, context.mutable
    for variable, operand in zip(variables, operands, strict=True):
        inner.bind(variable, operand)
    return run(inner.value(body))


@cache
def _written_out(formula: Callable[..., Any], ty: PrimType, count: int) -> tuple[list[Var], Any]:
    variables = [Var("", ty) for _ in range(count)]
    return variables, formula(*variables)


def _fixed_point(context: Context, x: Expr, y: Expr, left: Expr, right: Expr) -> Expr:
    """`(x << left) * y`, shifted right with halves rounded up. The counts are int64."""
    mask = constant(63)
    right = context.keep(binary("and", right, mask))
    scaled = binary("mul", binary("shl", cast(x, INT64), binary("and", left, mask)), cast(y, INT64))
    half = binary("shr", binary("shl", ONE, right), ONE)
    return cast(binary("shr", binary("add", scaled, half), right), INT32)


def _multiply_shift(context: Context, ty: PrimType, x: Expr, y: Expr, q: Expr, s: Expr) -> Expr:
    shift = context.keep(cast(s, INT64))
    right = binary("sub", cast(q, INT64), binary("min", shift, ZERO))
    return convert(_fixed_point(context, x, y, binary("max", shift, ZERO), right), ty)


def _multiply_shift_per_axis(context: Context, ty: PrimType, *values: Expr) -> Expr:
    x, y, left, right, q, wants_left, _ = values
    left = choose(cast(wants_left, BOOL), cast(left, INT64), ZERO)
    right = binary("add", cast(right, INT64), cast(q, INT64))
    return convert(_fixed_point(context, x, y, left, right), ty)


_lanewise("tirx.q_multiply_shift", _multiply_shift)
_lanewise("tirx.q_multiply_shift_per_axis", _multiply_shift_per_axis)
_strict("prim.likely", "tirx.ignore_loop_partition", "tirx.tvm_thread_invariant")(
    lambda context, node, value: value
)
_strict("tirx.vectorlow")(lambda context, node, lanes: vector_of(lanes[: len(lanes) // 2]))
_strict("tirx.vectorhigh")(lambda context, node, lanes: vector_of(lanes[len(lanes) // 2 :]))
_strict("tirx.vectorcombine")(lambda context, node, low, high: lanes_of(low) + lanes_of(high))


def _zeros(context: Context, node: Call) -> Any:
    return vector_of([constant(0, carrier(element_type(node.ty, node)))] * abs(node.ty.lanes))


INTRINSICS |= {
    "prim.vscale": lambda context, node: constant(1, INT32),
    "tirx.assume": lambda context, node: builders.TRUE,
    "tirx.undef": _zeros,
    "tirx.type_annotation": _zeros,
    **dict.fromkeys(
        ("tirx.start_profile_intrinsic", "tirx.end_profile_intrinsic", "tirx.prefetch"),
        lambda context, node: None,
    ),
    **dict.fromkeys(
        (
            "tirx.call_extern",
            "tirx.call_pure_extern",
            "tirx.tvm_call_packed",
            "tirx.tvm_call_cpacked",
        ),
        calls.call_named,
    ),
}


@_strict("tirx.reinterpret")
def _reinterpret(context: Context, node: Call, value: Any) -> Any:
    source, target = node.args[0].ty, node.ty
    if isinstance(target, PointerType) and isinstance(value, Pointer):
        return value
    if isinstance(target, PointerType) and builders.is_constant(value, 0):
        return Pointer(None, ZERO, BYTE)
    if not (isinstance(source, PrimType) and isinstance(target, PrimType)):
        raise cannot_run("a `tirx.reinterpret` between a pointer and a number", node)
    old, new = element_type(source, node), element_type(target, node)
    if old.bits * source.lanes != new.bits * target.lanes:
        raise error("dtype-mismatch", f"{source} and {target} differ in size", at=node)
    if max(old.bits, new.bits) % min(old.bits, new.bits):
        raise cannot_run(f"a `tirx.reinterpret` between {source} and {target}", node)
    old_word, word = (prim_type(f"uint{max(ty.bits, 8)}") for ty in (old, new))
    words = [
        context.keep(narrow.encoded(context.keep(lane), old))
        if old in narrow.CARRIERS
        else builders.bitcast(cast(lane, old), old_word)
        for lane in lanes_of(value)
    ]
    if new.bits < old.bits:
        shifts = [constant(shift, old_word) for shift in range(0, old.bits, new.bits)]
        words = [cast(binary("shr", x, n), word) for x in map(context.keep, words) for n in shifts]
    elif new.bits > old.bits:
        pieces, words = iter(words), []
        for _ in range(abs(target.lanes)):
            whole: Expr = constant(0, word)
            for shift in range(0, new.bits, old.bits):
                piece = binary("shl", cast(next(pieces), word), constant(shift, word))
                whole = context.small(binary("or", whole, piece))
            words.append(whole)
    if new in narrow.CARRIERS:
        return vector_of([narrow.decoded(context.keep(x), new) for x in words])
    return vector_of([cast(builders.bitcast(x, new), carrier(new)) for x in words])


@_strict("tirx.dp4a")
def _dot_product(context: Context, node: Call, first: Any, second: Any, total: Expr) -> Expr:
    if not len(lanes_of(first)) == len(lanes_of(second)) == 4:
        raise cannot_run("`tirx.dp4a` on anything but vectors of four", node)
    total = cast(total, INT32)
    for a, b in zip(first, second, strict=True):
        total = context.small(binary("add", total, binary("mul", cast(a, INT32), cast(b, INT32))))
    return total


@_strict("tirx.get_active_lane_mask")
def _lane_mask(context: Context, node: Call, base: Expr, limit: Expr) -> Any:
    base, limit = context.keep(cast(base, INT64)), context.keep(cast(limit, INT64))
    positions = [binary("add", base, constant(lane)) for lane in range(abs(node.ty.lanes))]
    mask = [binary("lt", position, limit) for position in positions]
    return vector_of([convert(lane, element_type(node.ty, node)) for lane in mask])


def _masked(
    context: Context, node: Call, tensor: Tensor, *rest: object, value: object = None
) -> Any:
    """Load, or store `value`, in the lanes where the mask is set."""
    *indices, mask = map(context.keep_value, rest)
    if tensor.ty.lanes != 1:
        raise cannot_run("a masked access to a buffer of vectors", node)
    loaded = [Local("", carrier(tensor.ty)) for _ in lanes_of(mask)]
    for lane, (wanted, local) in enumerate(zip(lanes_of(mask), loaded, strict=True)):
        stored, *place = [x[lane % len(x)] for x in map(lanes_of, (value, *indices))]
        context.emit(core.Assign(node, local, constant(0, local.ty)))
        with context.when(wanted, node):
            if value is None:
                context.emit(core.Assign(node, local, buffers.load(context, tensor, place, node)))
            else:
                buffers.store(context, tensor, place, stored, node)
    return vector_of(loaded) if value is None else context.changed_memory()


_strict("tirx.masked_load")(_masked)
_strict("tirx.masked_store")(
    lambda context, node, tensor, value, *rest: _masked(
        context, node, tensor, *rest, value=context.keep_value(value)
    )
)


@_strict("tirx.break_loop", "tirx.continue_loop")
def _jump(context: Context, node: Call) -> None:
    if not context.loops:
        raise error("misplaced", "there is no loop here to leave or continue", at=node)
    if node.op is BREAK_LOOP:
        context.serialise(len(context.loops) - 1)
        context.emit(core.Break(node))
    else:
        context.emit(core.Continue(node))


_strict("tirx.buffer_data")(lambda context, node, tensor: pointer_of(tensor, node))
_strict("tirx.isnullptr")(
    lambda context, node, pointer: constant(pointer_of(pointer, node).storage is None, BOOL)
)


def _address_of(context: Context, node: Call) -> Task[Pointer]:
    (element,) = node.args
    if not isinstance(element, TensorLoad):
        raise cannot_run("`tirx.address_of` of anything but a buffer's element", node)
    indices = yield from context.operands(element.indices)
    return buffers.address(context, buffers.tensor_of(context, element.source, node), indices)


INTRINSICS["tirx.address_of"] = _address_of


def _advanced(context: Context, node: Call, base: object, ty: PrimType, count: Expr) -> Pointer:
    pointer, _ = buffers.retyped(context, pointer_of(base, node), element_type(ty, node), node)
    step = binary("mul", cast(context.scalar(count, node), INT64), constant(abs(ty.lanes)))
    return Pointer(pointer.storage, context.keep(binary("add", pointer.offset, step)), pointer.ty)


@_strict("tirx.tvm_access_ptr")
def _access_pointer(
    context: Context, node: Call, _: object, base: object, offset: Expr, extent: Expr, mask: Expr
) -> Pointer:
    ty = node.args[0].ty
    pointer = _advanced(context, node, base, ty, offset)
    pointer.extent = context.keep(binary("mul", cast(extent, INT64), constant(abs(ty.lanes))))
    pointer.writable = not builders.is_constant(mask, 1)
    return pointer


@_strict("tirx.handle_add_byte_offset", "tirx.ptr_byte_offset")
def _byte_offset(context: Context, node: Call, base: object, offset: Expr, *_: object) -> Pointer:
    return _advanced(context, node, base, BYTE, offset)


@_strict("tirx.tvm_stack_make_shape")
def _make_shape(context: Context, node: Call, *extents: object) -> list[Expr]:
    return [context.keep(cast(context.scalar(extent, node), INT64)) for extent in extents]


@_strict("tirx.tvm_stack_make_array")
def _make_array(
    context: Context, node: Call, base: Any, shape: Any, strides: Any, *rest: Any
) -> Tensor:
    if type(shape) is not list:
        raise cannot_run("`tirx.tvm_stack_make_array` without `tvm_stack_make_shape`", node)
    pointer = _advanced(context, node, base, node.args[4].ty, rest[2])
    tensor = buffers.tensor_at(context, pointer, node.args[4].ty, shape, node)
    if type(strides) is list:
        tensor.strides, tensor.compact = tuple(strides), False
    return tensor
