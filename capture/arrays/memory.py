"""New arrays, the loops that go through arrays, and the pointers that NumPy's routines take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ...ir.site import here
from ...ir.types import prim_type
from ...runtime.core import nodes as core
from ...runtime.core.nodes import Expr, Local, Memory
from ...runtime.core.numpy_routines import ERROR_BITS, error_flags
from ..builder import Builder
from ..expressions import constant, known, op, same
from ..values import COMPLEX_PARTS, STORED, Array, compact_strides, refusal, row_major, size_of
from .views import checked_size, offset_of

_C_INT = prim_type("int32")


def _out_of_memory(count: int) -> MemoryError:
    return MemoryError(f"Unable to allocate an array of {count} elements")


def allocate(
    b: Builder,
    kind: type,
    shape: Sequence[Expr],
    order: Sequence[int] | None = None,
    zeroed: bool = False,
) -> Array:
    """A new dense array, which is C-contiguous unless an `order` is given."""
    shape = tuple(b.let(extent, "extent") for extent in shape)
    checked_size(b, shape)
    order, memory = tuple(order or row_major(len(shape))), Memory("", STORED[kind])
    count = op("mul", size_of(shape), 1 + (kind in COMPLEX_PARTS), exact=True)
    b.emit(allocation := core.Allocate(here(), memory, count, _out_of_memory, zeroed))
    array = Array(memory, kind, shape, compact_strides(shape, order), constant(0), order)
    array.allocation, array.is_repeated = allocation, bool(b.loops)
    b.made.append(array)
    array.serial = len(b.made)
    return array


class Axis(NamedTuple):
    """One loop of a nest, and how far it moves through each array."""

    extent: Expr
    strides: tuple[Expr, ...]


def coalesced(shape: Sequence[Expr], order: Sequence[int], arrays: Sequence[Array]) -> list[Axis]:
    """The fewest loops that go through arrays of this shape in this order."""
    axes: list[Axis] = []
    for axis in reversed(order):
        extent, strides = shape[axis], tuple(array.strides[axis] for array in arrays)
        if known(extent) == 1:
            continue
        if axes and all(map(_follows, strides, axes[0].strides, [axes[0].extent] * len(arrays))):
            axes[0] = Axis(op("mul", extent, axes[0].extent, exact=True), axes[0].strides)
        else:
            axes.insert(0, Axis(extent, strides))
    return axes


def _follows(outer: Expr, inner: Expr, extent: Expr) -> bool:
    if known(inner) == 0:
        return bool(known(outer) == 0)
    return same(outer, op("mul", extent, inner, exact=True))


@contextmanager
def nest(b: Builder, axes: Sequence[Axis], arrays: Sequence[Array]) -> Iterator[list[Expr]]:
    """Loops over `axes`. It gives the offset that each array is at."""
    offsets = [array.origin for array in arrays]
    with ExitStack() as loops:
        for extent, strides in axes:
            offsets = [b.let(offset, "offset") for offset in offsets]
            counter = loops.enter_context(b.counting(b.let(extent, "count")))
            offsets = [offset_of(x, [counter], [s]) for x, s in zip(offsets, strides, strict=True)]
        yield offsets


def require_apart(b: Builder, x: Array, y: Array) -> None:
    """Hand over unless all of one array lies before all of the other."""
    if x.memory is not y.memory or x.kind is not y.kind:
        raise refusal("this operation on arrays that may overlap")
    bounds = []
    for array in (x, y):
        low = high = array.origin
        for extent, stride in zip(array.shape, array.strides, strict=True):
            reach = b.let(op("mul", op("sub", extent, 1), stride), "reach")
            low, high = op("add", low, op("min", reach, 0)), op("add", high, op("max", reach, 0))
        bounds.append((b.let(low, "low"), b.let(high, "high")))
    (low, high), (least, most) = bounds
    b.check(op("or", op("lt", high, least), op("lt", most, low)), "the arrays do not overlap")


def pointer(b: Builder, array: Array, offset: Expr | None = None) -> Memory:
    """A pointer to the element at `offset`, or to the first."""
    memory = Memory("pointer", array.memory.ty)
    b.emit(core.View(here(), memory, array.memory, in_bytes(array, offset or array.origin)))
    return memory


def in_bytes(array: Array, elements: Expr) -> Expr:
    return op("mul", elements, array.itemsize)


def clear_flags(b: Builder, *needed: Expr | Memory) -> Expr:
    """The processor's float errors since they were last cleared, once `needed` are computed.

    LLVM knows nothing of these flags. It would drop or delay what the call is not given.
    """
    flags = Local("flags", _C_INT)
    if not any(type(statement) is core.CallC for statement in b.prologue):
        b.prologue.append(core.CallC(here(), None, "float_errors", error_flags(), ()))
    b.emit(core.CallC(here(), flags, "float_errors", error_flags(), needed))
    return flags


def check_flags(b: Builder, *needed: Expr | Memory) -> None:
    """Hand over if there has been a float error, as NumPy finds out after each of its loops."""
    if mask := sum(ERROR_BITS[name] for name in b.host.watched()):
        b.check(op("eq", op("and", clear_flags(b, *needed), mask), 0), "no float error")
