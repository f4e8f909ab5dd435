"""Device instructions that work through pointers: atomics, asynchronous copies and fragments.

A copy is complete as soon as it starts. The first lane of a warp does the work on its fragments.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call
from ...ir.types import BOOL, FLOAT32, INT32, INT64, PrimType, prim_type
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, cast, choose, constant
from ..core.markers import WARP
from ..core.nodes import Const, Expr, Local
from ..errors import cannot_run
from . import buffers, numbers
from .arithmetic import combine, convert
from .collectives import barrier, lane_in_warp
from .context import BYTE, Context, Pointer, Rule, Tensor, carrier, item_size, pointer_of, strictly


class _Elements:
    """The numbers that follow a pointer. Each access is checked against the real storage."""

    def __init__(
        self, context: Context, value: object, at: Call, ty: PrimType | None = None
    ) -> None:
        pointer = pointer_of(value, at)
        self.context, self.at, self.ty = context, at, ty or pointer.ty
        pointer, seen = buffers.retyped(context, pointer, self.ty, at)
        self.start, self.storage, memory = pointer.offset, pointer.storage, seen.memory
        self.flat = Tensor(memory.name, self.ty, (seen.count,), (ONE,), ZERO, memory, pointer)

    def __getitem__(self, index: Expr) -> Any:
        return buffers.load(self.context, self.flat, [binary("add", self.start, index)], self.at)

    def __setitem__(self, index: Expr, value: Expr) -> None:
        place = [binary("add", self.start, index)]
        buffers.store(self.context, self.flat, place, convert(value, self.ty), self.at)


def _atomic(context: Context, node: Call, pointer: object, update: Callable[[Expr], Expr]) -> Expr:
    """Blocks that update the same memory run in order, which is what makes this atomic."""
    cell, watch = _Elements(context, pointer, node, node.ty.element), context.watch
    assert cell.storage is not None
    if node.ty.lanes != 1:
        raise cannot_run("an atomic operation on a vector", node)
    if context.launch is None or cell.storage.whole not in context.launch.shared:
        context.serialise()
    plain, watch.atomic = watch.atomic, {cell.storage.whole}
    old = context.keep(cell[ZERO])
    cell[ZERO] = update(old)
    watch.atomic = plain
    context.changed_memory()
    return old


def _check_type(pointer: object, node: Call) -> None:
    ty = getattr(pointer, "ty", node.ty)
    if ty is not node.ty.element and ty is not BYTE:
        raise error("dtype-mismatch", f"this points to {ty}, but the value is {node.ty}", at=node)


def _atomic_add(context: Context, node: Call, pointer: object, value: Expr) -> Expr:
    _check_type(pointer, node)
    value = context.keep(convert(value, node.ty))

    def add(old: Expr) -> Expr:
        total = context.keep(combine(context, "add", node.ty, node, old, value))
        numbers.check(context, node, "add", total, old, value)
        return total

    return _atomic(context, node, pointer, add)


def _compare_and_swap(context: Context, node: Call, pointer: object, *values: Expr) -> Expr:
    _check_type(pointer, node)
    expected, new = (context.keep(convert(value, node.ty)) for value in values)
    return _atomic(
        context, node, pointer, lambda old: choose(binary("eq", old, expected), new, old)
    )


def _copy(context: Context, node: Call, to: object, of: object, size: Expr, valid: Expr) -> None:
    """Of `size` bytes, those past the first `valid` become zero."""
    ty = getattr(to, "ty", BYTE)
    if type(size) is not Const or size.value % item_size(ty):
        raise cannot_run("a copy whose size is not a constant number of elements", node)
    target, source = _Elements(context, to, node), _Elements(context, of, node, ty)
    valid = context.keep(binary("floordiv", cast(valid, INT64), constant(item_size(ty))))
    with context.counting(constant(size.value // item_size(ty)), node) as k:
        with context.when(binary("lt", k, valid), node):
            target[k] = source[k]
        with context.when(binary("le", valid, k), node):
            target[k] = constant(0, carrier(ty))
    context.changed_memory()


def _raw_copy(context: Context, node: Call, *args: Any) -> None:
    pointers = []
    for base, offset in (args[0:2], args[2:4]):
        flat = _Elements(context, base, node, node.ty.element)
        start = context.keep(binary("add", flat.start, cast(offset, INT64)))
        pointers.append(Pointer(flat.storage, start, flat.ty))
    size = cast(args[4], INT64)
    valid = choose(cast(args[5], BOOL), size, ZERO) if len(args) > 5 else size
    _copy(context, node, pointers[0], pointers[1], size, valid)


def _ptx_copy(context: Context, node: Call, to: object, of: object, size: Expr, *rest: Any) -> None:
    valid = rest[0] if "src_size" in getattr(node.op, "name", "") else size
    numbers = [value for value in rest if not isinstance(value, str)]
    with context.when(numbers[-1] if "pred" in rest[-1] else builders.TRUE, node):
        _copy(context, node, to, of, size, valid)


def _ldg(context: Context, node: Call, *args: object) -> Any:
    if len(args) != 2 or node.ty.lanes != 1:
        raise cannot_run("`tirx.cuda.ldg` of a vector", node)
    return _Elements(context, args[0], node, node.ty)[ZERO]


class _Fragment:
    """One tile of a `wmma` buffer, kept in row-major order."""

    def __init__(self, context: Context, at: Call, data: object, index: Expr, *mnk: Any) -> None:
        self.elements = _Elements(context, data, at)
        storage = self.elements.storage
        assert storage is not None
        if mnk and not all(type(size) is Const and size.value > 0 for size in mnk):
            raise error("bad-argument", "a fragment's shape must be positive constants", at=at)
        storage.fragment = tuple(size.value for size in mnk) or storage.fragment
        if not storage.fragment:
            message = f"`{storage.memory.name}` is used before anything fills or loads it"
            raise error("uninitialized-read", message, at=at)
        m, n, k = storage.fragment
        shapes = {"wmma.matrix_a": (m, k), "wmma.matrix_b": (k, n), "wmma.accumulator": (m, n)}
        if storage.scope not in shapes:
            raise error("bad-operand", "expected a buffer in one of the `wmma` scopes", at=at)
        self.rows, self.columns = map(constant, shapes[storage.scope])
        size = binary("mul", self.rows, self.columns)
        self.start = context.keep(binary("mul", cast(index, INT64), size))

    def place(self, row: Expr, column: Expr) -> Expr:
        return binary("add", self.start, binary("add", binary("mul", row, self.columns), column))


@contextmanager
def _each_element(context: Context, node: Call, tile: _Fragment) -> Iterator[tuple[Expr, Expr]]:
    lane = lane_in_warp(context, node)
    barrier(context, node, WARP)
    with (
        context.when(binary("eq", lane, ZERO), node),
        context.counting(tile.rows, node) as row,
        context.counting(tile.columns, node) as column,
    ):
        yield row, column
    barrier(context, node, WARP)


def _fill(context: Context, node: Call, data: object, *args: Any) -> None:
    tile, value = _Fragment(context, node, data, args[3], *args[:3]), context.keep(args[4])
    with _each_element(context, node, tile) as place:
        tile.elements[tile.place(*place)] = value


def _move(loads: bool, context: Context, node: Call, data: object, *args: Any) -> None:
    tile, (pointer, stride, layout) = _Fragment(context, node, data, args[3], *args[:3]), args[4:]
    if layout not in ("row_major", "col_major"):
        raise error("bad-argument", 'the layout is "row_major" or "col_major"', at=node)
    matrix, stride = _Elements(context, pointer, node), context.keep(cast(stride, INT64))
    with _each_element(context, node, tile) as place:
        line, step = place if layout == "row_major" else place[::-1]
        offset = binary("add", binary("mul", line, stride), step)
        if loads:
            tile.elements[tile.place(*place)] = matrix[offset]
        else:
            matrix[offset] = tile.elements[tile.place(*place)]


def _multiply(context: Context, node: Call, *args: Any) -> None:
    """Products are added in float32, float64 or int32, and the sum is rounded once."""
    a, b, c = (_Fragment(context, node, *args[k : k + 2]) for k in (2, 4, 6))
    assert c.elements.storage is not None
    d = _Fragment(context, node, *args[:2], *map(constant, c.elements.storage.fragment))
    wide = carrier(c.elements.ty) if c.elements.ty.is_float else INT32
    with _each_element(context, node, d) as (row, column):
        total = Local("total", wide)
        context.emit(core.Assign(node, total, cast(c.elements[c.place(row, column)], wide)))
        with context.counting(a.columns, node) as k:
            x, y = a.elements[a.place(row, k)], b.elements[b.place(k, column)]
            product = binary("mul", cast(x, wide), cast(y, wide))
            context.emit(core.Assign(node, total, binary("add", total, product)))
        d.elements[d.place(row, column)] = total


def _first_set_bit(context: Context, node: Call, value: Expr) -> Expr:
    bits = context.keep(cast(value, prim_type("uint32")))
    through = binary("xor", bits, binary("sub", bits, constant(1, bits.ty)))
    found = cast(core.apply("popcount", bits.ty, through), INT32)
    return choose(cast(bits, BOOL), found, constant(0, INT32))


def _trap(context: Context, node: Call, holds: Expr) -> None:
    context.require(cast(holds, BOOL), "the condition holds", RuntimeError, node)


DEVICE_MEMORY: dict[str, Rule] = {
    "tirx.atomic_add": strictly(_atomic_add),
    "tirx.cuda.atomic_add": strictly(_atomic_add),
    "tirx.cuda.atomic_cas": strictly(_compare_and_swap),
    "tirx.cuda.ldg": strictly(_ldg),
    "tirx.s_tir.cp_async_raw": strictly(_raw_copy),
    **{
        f"tirx.ptx.cp_async_{cache}{sized}": strictly(_ptx_copy)
        for cache in ("ca", "cg")
        for sized in ("", "_src_size")
    },
    **dict.fromkeys(
        (
            *(f"tirx.ptx.cp_async_{name}" for name in ("commit_group", "wait_group", "wait_all")),
            *("tirx.cuda.thread_fence", "tirx.cuda.nano_sleep"),
        ),
        lambda context, node: None,
    ),
    "tirx.tvm_fill_fragment": strictly(_fill),
    "tirx.tvm_load_matrix_sync": strictly(partial(_move, True)),
    "tirx.tvm_store_matrix_sync": strictly(partial(_move, False)),
    "tirx.tvm_mma_sync": strictly(_multiply),
    # The address stays a pointer, so it is only of use to a copy.
    "tirx.cuda.cvta_generic_to_shared": strictly(lambda context, node, pointer: pointer),
    "tirx.filter": strictly(lambda context, node, index, condition: condition),
    "tirx.cuda.trap_when_assert_failed": strictly(_trap),
    "tirx.cuda.ffs_u32": strictly(_first_set_bit),
    "tirx.cuda.fdividef": strictly(
        lambda context, node, x, y: binary("div", cast(x, FLOAT32), cast(y, FLOAT32))
    ),
    **dict.fromkeys(
        ("tirx.cuda.half2float", "tirx.cuda.bfloat162float"),
        strictly(lambda context, node, x: cast(x, FLOAT32)),
    ),
    "tirx.cuda.float_as_uint": strictly(
        lambda context, node, x: builders.bitcast(cast(x, FLOAT32), node.ty)
    ),
    "tirx.cuda.uint_as_float": strictly(
        lambda context, node, x: builders.bitcast(cast(x, prim_type("uint32")), FLOAT32)
    ),
}
