"""Making buffer types, and what indexing a buffer builds: loads, stores and regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..algebra.simplify import extent_between, simplify
from ..display.diagnostics import DiagnosticError, error, plural, warning
from ..expr import Expr, IntImm, Range, Var, describe
from ..listener import listener
from ..numbers import arith
from ..numbers.convert import as_integer, as_prim, cast, const, lane_count, promote
from ..numbers.scalar import VSCALE, Add, Cast, FloorDiv, FloorMod, Mul, Ramp, Sub
from ..types import INT32, INT64, OpaqueType, Operators, PrimType
from .nodes import (
    DEFAULT_ALIGNMENT,
    REGION,
    Buffer,
    BufferStore,
    BufferType,
    TensorLoad,
    TensorRegion,
)

_COMPUTED = frozenset({Var, Add, Sub, Mul, FloorDiv, FloorMod, Cast, TensorLoad})
_WRITTEN_WITH: dict[int, OpaqueType] = {}
"""By a number of indices that was too few: a copy of `REGION`, by which a region remembers it."""


def make_buffer_type(
    shape: tuple[Expr, ...],
    dtype: PrimType,
    strides: tuple[Expr, ...] = (),
    elem_offset: Expr | None = None,
    scope: str = "global",
    align: int = 0,
    offset_factor: int = 0,
    layout: object = None,
    allocated_addr: tuple[Expr, ...] = (),
) -> BufferType:
    """With an `offset_factor` and no `elem_offset`, the offset is a new variable."""
    if strides and len(strides) != len(shape):
        message = f"the buffer has rank {len(shape)} but {plural(len(strides), 'stride')}"
        raise error("wrong-rank", message)
    if elem_offset is None:
        if offset_factor:
            elem_offset = Var("elem_offset", shape[0].ty if shape else INT32)
        else:
            elem_offset = IntImm.unchecked(0, shape[0].ty if shape else INT64)
    alignment = align if align > 0 else DEFAULT_ALIGNMENT
    return BufferType.unchecked(
        shape,
        dtype,
        elem_offset,
        strides,
        scope,
        layout,
        alignment,
        offset_factor or 1,
        allocated_addr,
    )


def _listed(buffer: Buffer, index: object) -> Sequence[Any]:
    indices = index if type(index) is tuple or isinstance(index, (tuple, list)) else (index,)
    if len(indices) != len(buffer.ty.shape):
        raise _wrong_rank(buffer, len(indices))
    return indices


def _wrong_rank(buffer: Buffer, given: int, at: Expr | None = None) -> DiagnosticError:
    rank = len(buffer.ty.shape)
    message = f"{describe(buffer)} has rank {rank} but is given {plural(given, 'index', 'indices')}"
    example = ", ".join("ijkl"[:rank]) if 0 < rank <= 4 else "..." if rank else "()"
    problem = error("wrong-rank", message, at=at).note("declared here", at=buffer)
    return problem.help(f"give one index per dimension: `{buffer.name or 'A'}[{example}]`")


def _are_ready(indices: Sequence[Any]) -> bool:
    """Nearly every index is an expression that needs nothing done to it."""
    for index in indices:
        if type(index) not in _COMPUTED or (index.ty is not INT64 and index.ty is not INT32):
            return False
    return True


def _checked(buffer: Buffer, indices: Sequence[Any]) -> tuple[tuple[Expr, ...], PrimType]:
    """The indices as expressions, and the type of what they select."""
    ty = buffer.ty.dtype
    checked = tuple([_index(buffer, axis, index) for axis, index in enumerate(indices)])
    for index in checked[:-1]:
        if index.ty.lanes != 1:
            raise error("lane-mismatch", "only the last index can be a vector").about(index)
    lanes = checked[-1].ty.lanes
    if lanes < 0 > ty.lanes:
        raise error("lane-mismatch", "a scalable index cannot select scalable vectors")
    return checked, ty if lanes == 1 else ty.with_lanes(lanes * ty.lanes)


def _index(buffer: Buffer, axis: int, given: object) -> Expr:
    index = as_prim(given)
    if not index.ty.is_integer and index.ty.kind != "bool":
        as_integer(given)
    if type(index) is IntImm:
        extent = buffer.ty.shape[axis]
        if index.value < 0:
            problem = error("negative-index", f"the index {index.value} is negative").about(given)
            shape = f"{buffer.name}.shape[{axis}]"
            raise problem.help(f"to count from the end, write `{shape} - {-index.value}`")
        if type(extent) is IntImm and index.value >= extent.value:
            message = f"index {index.value} is past the end of an axis of {extent.value}"
            warning("index-out-of-range", message).note("declared here", at=buffer).issue()
    return index


def load(buffer: Buffer, index: object) -> TensorLoad:
    element = TensorLoad(buffer, *_checked(buffer, _listed(buffer, index)))
    listener().on_computed(element)
    return element


def subscript(buffer: Any, index: object) -> Expr:
    """`buffer[index]`: an element, or a region if there is a slice or too few indices."""
    indices = index if type(index) is tuple or isinstance(index, (tuple, list)) else (index,)
    if len(indices) != len(buffer.ty.shape):
        return _rows(buffer, indices)
    if _are_ready(indices):
        element = TensorLoad.unchecked(buffer, tuple(indices), buffer.ty.dtype)
    elif slice in map(type, indices):
        return region(buffer, indices)
    else:
        element = TensorLoad.unchecked(buffer, *_checked(buffer, indices))
    listener().on_computed(element)
    return element


def _rows(buffer: Buffer, indices: Sequence[Any]) -> TensorRegion:
    """The axes without an index are taken whole."""
    missing = len(buffer.ty.shape) - len(indices)
    if missing < 0:
        raise _wrong_rank(buffer, len(indices))
    rows = region(buffer, (*indices, *[slice(None)] * missing))
    if any(type(index) is slice for index in indices):
        return rows
    return rows.replace(ty=_WRITTEN_WITH.setdefault(len(indices), OpaqueType(REGION.name)))


def too_few_indices(value: TensorRegion) -> DiagnosticError | None:
    """The error for a region that was written like an element, and is being used as one."""
    counts = (count for count, ty in _WRITTEN_WITH.items() if ty is value.ty)
    return next((_wrong_rank(value.source, count, value) for count in counts), None)


def not_a_value(value: TensorRegion) -> DiagnosticError:
    """The error for a region where a number or an operand is needed."""
    problem = error("bad-operand", "a region of a buffer is not a value").about(value)
    problem.help("use one element, or several with an index such as `T.Ramp(start, 1, lanes)`")
    return too_few_indices(value) or problem


def _part_of_region(whole: TensorRegion, index: object) -> TensorRegion:
    """As in TVM, the indices count from the region's corner, and none of its axes is gone."""
    if mistake := too_few_indices(whole):
        raise mistake
    indices = list(index) if isinstance(index, tuple | list) else [index]
    if len(indices) > len(whole.region):
        raise _wrong_rank(whole.source, len(indices))
    ranges = list(whole.region)
    for axis, item in enumerate(indices):
        if len(indices) < len(ranges) and _is_one(ranges[axis].extent):
            problem = error("bad-index", f"this would index axis {axis}, which has one element")
            raise problem.help(f"a region keeps all its axes: give {len(ranges)} indices")
        part = _range(item, ranges[axis].extent)
        ranges[axis] = Range(arith.add(ranges[axis].min, part.min), part.extent)
    return TensorRegion(whole.source, tuple(ranges))


def region(buffer: Buffer, indices: Sequence[Any]) -> TensorRegion:
    return TensorRegion(buffer, tuple(map(_range, _listed(buffer, indices), buffer.ty.shape)))


def _range(index: object, extent: Expr) -> Range:
    if type(index) is not slice:
        start = as_integer(index)
        return Range(start, IntImm(1, start.ty.element))
    if index.step is not None and not _is_one(index.step):
        problem = error("bad-index", "a region cannot have a step").about(index.step)
        raise problem.help("to load every few elements, index with `T.Ramp(start, step, lanes)`")
    start, stop = _bounds(index, extent)
    return Range(start, extent_between(start, stop))


def _is_one(value: object) -> bool:
    step = as_integer(value, "a step")
    return isinstance(step, IntImm) and step.value == 1


def _bounds(index: slice, extent: Expr) -> tuple[Expr, Expr]:
    stop = extent if index.stop is None else as_integer(index.stop)
    if type(index.stop) is int and index.stop < 0:
        raise error("negative-index", f"the end {index.stop} is negative").about(index.stop)
    return IntImm(0, extent.ty) if index.start is None else as_integer(index.start), stop


def as_region(value: object) -> TensorRegion:
    """The region that an element, a region or a whole buffer covers."""
    if type(value) is TensorLoad:
        ranges = []
        one = None
        for index in value.indices:
            if index.ty.lanes != 1:
                ranges.append(_lanes_covered(index))
                continue
            if one is None or one.ty is not index.ty:
                one = IntImm.unchecked(1, index.ty)
            ranges.append(Range.unchecked(index, one))
        return TensorRegion.unchecked(value.source, tuple(ranges), at=value)
    if isinstance(value, TensorRegion):
        return value
    if isinstance(value, Buffer):
        return TensorRegion(value, tuple(Range(IntImm(0, n.ty), n) for n in value.shape))
    message = f"expected part of a buffer, such as `A[i, 0:4]`, found {describe(value)}"
    raise error("bad-operand", message).about(value)


def _lanes_covered(index: Expr) -> Range:
    if not isinstance(index, Ramp):
        raise error("bad-index", "a region cannot have this vector as an index").about(index)
    return Range(index.base, simplify(arith.multiply(index.stride, index.lanes)))


def _lanes_of(index: slice, extent: Expr) -> Expr:
    """The vector index for a slice that is stored to."""
    start, stop = _bounds(index, extent)
    step = as_integer(1 if index.step is None else index.step, "a step")
    count = simplify((stop - start + step - 1) // step)
    if isinstance(count, Mul) and getattr(count.a, "op", None) is VSCALE:
        lanes = -count.b.value if isinstance(count.b, IntImm) else 0
        if lanes < 0:
            return Ramp(start, cast(step, start.ty), lane_count(lanes), start.ty.with_lanes(lanes))
    if not isinstance(count, IntImm) or count.value < 1:
        message = "a slice that is stored to must have a constant, positive length"
        raise error("bad-index", message).about(index)
    if count.value == 1:
        return start
    ty = start.ty.with_lanes(count.value)
    return Ramp(start, cast(step, start.ty), lane_count(count.value), ty)


def store(buffer: Buffer, index: object, value: object) -> BufferStore:
    """`buffer[index] = value`, cast to the buffer's dtype."""
    indices = _listed(buffer, index)
    if _are_ready(indices):
        checked, ty = tuple(indices), buffer.ty.dtype
    else:
        if slice in map(type, indices):
            pairs = zip(indices, buffer.ty.shape, strict=True)
            indices = [_lanes_of(i, extent) if type(i) is slice else i for i, extent in pairs]
        checked, ty = _checked(buffer, indices)
    if type(value) is int or type(value) is float:
        return BufferStore.unchecked(buffer, checked, const(value, ty))
    stored = as_prim(value)
    if stored.ty is not ty:
        if stored.ty.lanes not in (1, ty.lanes) or stored.ty.kind == "void":
            found = "nothing" if stored.ty.kind == "void" else stored.ty
            problem = error("lane-mismatch", f"cannot store {found} in {ty}").about(value)
            raise problem.note("declared here", at=buffer)
        stored = promote(stored, ty)
    return BufferStore.unchecked(buffer, checked, stored)


BufferType.operators["[]"] = subscript
_ON_REGIONS = OpaqueType.operators_by_name[REGION.name] = Operators("a region")
# Arithmetic gets as far as asking for a number, and so reports why this is not one.
_ON_REGIONS.update(PrimType.operators | {"[]": _part_of_region, "number": not_a_value})
