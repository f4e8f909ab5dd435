"""Layouts: where each element of a buffer lies, in memory and among threads."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

from ..algebra.simplify import is_alike, provably_equal, simplify
from ..archive.invariants import invariant
from ..data import NO_ATTRS, Attrs
from ..display.diagnostics import DiagnosticError, error
from ..expr import Expr, IntImm, describe
from ..node import Node, data, node
from ..numbers.arith import add, floordiv, multiply, subtract
from ..numbers.convert import as_integer
from .nodes import DEFAULT_LAYOUT, Buffer
from .steps import (
    MEMORY,
    Axis,
    Distance,
    Iter,
    Steps,
    as_axis,
    by_dimension,
    digits,
    divides,
    fused,
    is_compact,
    product,
    row_major,
)

PARTITIONED_SCOPES = ("trn.sbuf", "trn.psum")
_PARTITION, _FREE, _BANK = map(Axis, ("P", "F", "Bank"))
_PARTITIONS, _BANK_SIZE = 128, 512
_MOST_LETTERS = 8
_MOST_STEPS = 256
_LACKING = (
    *("apply_to_shape", "direct_sum", "get_scope", "group_many", "is_direct_sum_left"),
    *("is_direct_sum_right", "is_tile_inner", "is_tile_outer", "is_trainium", "slice"),
    "verify_well_formed",
)


def sizes(given: object) -> list[Expr]:
    listed = given if isinstance(given, tuple | list) else (given,)
    return [as_integer(size, "an extent") for size in listed]


def _lacking(method: str) -> Any:
    def refuse(*args: object, **kwargs: object) -> None:
        raise error("not-implemented", f"irloom does not support `{method}` on a layout")

    return refuse


class Layout(Node):
    """What both kinds of layout can do. A swizzle stays as it is while its tiles change."""

    __slots__ = ()
    exposed: ClassVar[tuple[str, ...]] = (
        *("broadcast", "canonicalize", "is_swizzle", "is_trivial", "pack", "reach", "size"),
        *("storage", "tile", "tile_to", "unpack", *_LACKING),
    )

    @property
    def tiles(self) -> TileLayout:
        raise NotImplementedError

    def with_tiles(self, tiles: TileLayout, widened: int = 1, narrowed: int = 1) -> Self:
        """The elements of `tiles` may be some times wider, or narrower, than this layout's."""
        raise NotImplementedError

    def with_steps(self, steps: Steps, **resized: int) -> Self:
        return self.with_tiles(tile_layout(steps, self.tiles.replica, self.tiles.offset), **resized)

    def is_trivial(self) -> bool:
        """Whether it is row-major order in plain memory."""
        tiles = self.tiles
        return tiles is self and not tiles.replica and not _moved(tiles) and is_compact(tiles.shard)

    def is_swizzle(self) -> bool:
        """Whether it is nothing but a swizzle."""
        return self.tiles is not self and self.tiles.is_trivial()

    def size(self, axis_name: str | None = None) -> Expr:
        """How many elements it places, or how many places it has along one axis."""
        return product([s.extent for s in self.tiles.shard if axis_name in (None, s.axis.name)])

    def reach(self, axis_name: str | None = None) -> Expr:
        """One past the furthest place along an axis, by default memory. TVM calls this `span`."""
        tiles, name = self.tiles, axis_name or MEMORY.name
        total = as_integer(1)
        for step in (*tiles.shard, *tiles.replica):
            if step.axis.name == name:
                total = add(total, multiply(subtract(step.extent, 1), step.stride))
        return simplify(add(total, tiles.offset.get(name, 0)))

    def storage(self) -> Self:
        """The part that is not over threads: what each thread holds."""
        tiles = self.tiles
        shard, replica = (
            [step for step in steps if not step.axis.is_thread()]
            for steps in (tiles.shard, tiles.replica)
        )
        offset = {name: term for name, term in tiles.offset.items() if not Axis(name).is_thread()}
        return self.with_tiles(tile_layout(shard, replica, offset))

    def canonicalize(self) -> Self:
        """The same layout, in the fewest steps."""
        tiles = self.tiles
        replica = sorted(tiles.replica, key=lambda s: (s.axis.name, getattr(s.stride, "value", 0)))
        return self.with_tiles(tile_layout(fused(tiles.shard), replica, _moved(tiles)))

    def tile(self, outer: TileLayout, outer_shape: object, inner_shape: object) -> Self:
        """Copies of this layout, seen as `inner_shape`, placed as `outer` places its elements."""
        if not isinstance(outer, TileLayout):
            message = f"expected a `T.TileLayout`, found {describe(outer)}"
            raise error("bad-argument", message).about(outer)
        inner = self.tiles
        outside, inside = outer.grouped(outer_shape), inner.grouped(inner_shape)
        if len(outside) != len(inside):
            raise error("wrong-rank", "the outer and the inner shape differ in rank")
        steps: Steps = []
        shared = {step.axis for step in inner.shard}
        for coarse, fine in zip(outside, inside, strict=True):
            for step in coarse:
                unit = inner.reach(step.axis.name) if step.axis in shared else 1
                steps.append(step.replace(stride=multiply(step.stride, unit)))
            steps += fine
        offset = Distance(inner.offset) + Distance(outer.offset)
        tiled = tile_layout(steps, (*inner.replica, *outer.replica), offset.terms)
        return self.with_tiles(tiled).canonicalize()

    def tile_to(self, to_shape: object, current_shape: object) -> Self:
        """Copies of this layout, in row-major order, that fill `to_shape`."""
        whole, part = sizes(to_shape), sizes(current_shape)
        if len(whole) != len(part) or not all(map(divides, part, whole)):
            raise error("shape-mismatch", "the current shape does not divide the new one")
        counts = list(map(floordiv, whole, part))
        return self.tile(tile_layout(row_major(counts)), counts, part)

    def broadcast(self, num: object, position: int = -1, axis: object = "m") -> Self:
        """With one more digit, of extent `num`, that does not move."""
        steps = self.tiles.shard
        position = position if position >= 0 else len(steps) + position + 1
        steps.insert(position, Iter(as_integer(num), as_integer(0), as_axis(axis)))
        return self.with_steps(steps)

    def unpack(self, num: int) -> Self:
        """The layout of the parts, if each element is `num` neighbouring ones."""
        steps = [s.replace(stride=multiply(s.stride, num)) for s in self._resizable(num)]
        return self.with_steps([*steps, Iter(as_integer(num), as_integer(1))], narrowed=num)

    def pack(self, num: int) -> Self:
        """The layout in which `num` neighbouring elements are one."""
        *rest, last = self._resizable(num)
        ratio = as_integer(num)
        if not provably_equal(last.stride, 1) or any(
            type(size) is IntImm and not divides(ratio, size)
            for size in (last.extent, *(step.stride for step in rest))
        ):
            raise error("bad-view", f"these rows do not hold a whole number of groups of {num}")
        steps = [step.replace(stride=floordiv(step.stride, ratio)) for step in rest]
        steps.append(last.replace(extent=floordiv(last.extent, ratio)))
        return self.with_steps(steps, widened=num)

    def _resizable(self, num: int) -> Steps:
        tiles = self.tiles
        if type(num) is not int or num < 1 or not tiles.extents:
            raise error("bad-argument", "expected a positive number of elements").about(num)
        if num > 1 and not tiles.is_plain:  # TVM scales the strides over threads too.
            message = "irloom changes the width of elements only in a layout of plain strides"
            raise error("not-implemented", message)
        return tiles.shard


for _name in _LACKING:
    setattr(Layout, _name, _lacking(_name))


def _moved(tiles: TileLayout) -> dict[str, Expr]:
    return {name: term for name, term in tiles.offset.items() if not provably_equal(term, 0)}


@node("tirx.TileLayout")
class TileLayout(Layout):
    """An element's row-major position is split into digits by `extents`, each with its stride.

    The strides are along `axes`, or all in memory if there are none. The element is repeated at
    each place that `replica` reaches from there, and moved by `offset`, whose keys name axes.
    """

    extents: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    axes: tuple[Axis, ...] = data(default=())
    replica: tuple[Iter, ...] = ()
    offset: Attrs = NO_ATTRS

    exposed = ("apply", "group", "permute_by_groups", "permute_dims", "shard", "to_psum")

    @property
    def tiles(self) -> TileLayout:
        return self

    def with_tiles(self, tiles: object, widened: int = 1, narrowed: int = 1) -> Any:
        return tiles

    @property
    def is_plain(self) -> bool:
        """Whether it is only strides through memory."""
        return not (self.axes or self.replica or self.offset)

    @property
    def shard(self) -> Steps:
        axes = self.axes or [MEMORY] * len(self.extents)
        parts = zip(self.extents, self.strides, axes, strict=True)
        return [Iter(*step, at=self) for step in parts]

    def grouped(self, shape: object) -> list[Steps]:
        extents = sizes(shape)
        if not provably_equal(product(extents), self.size()):
            message = "this shape does not have as many elements as the layout"
            raise error("shape-mismatch", message).about(shape)
        return by_dimension(self.shard, extents)

    def group(self, shape: object) -> tuple[TileLayout, list[int]]:
        """With steps of their own for each dimension, and the positions at which those start."""
        groups = self.grouped(shape)
        starts = [0, *itertools.accumulate(map(len, groups))]
        return self.with_steps([step for group in groups for step in group]), starts

    def permute_by_groups(self, seps: Sequence[int], perm: Sequence[int]) -> TileLayout:
        """With the groups of steps that start at `seps` in another order."""
        steps = self.shard
        groups = [steps[start:end] for start, end in itertools.pairwise(seps)]
        if sorted(perm) != list(range(len(groups))) or sum(map(len, groups)) != len(steps):
            raise error("bad-argument", "name each group of steps once").about(perm)
        return self.with_steps([step for position in perm for step in groups[position]])

    def permute_dims(self, perm: Sequence[int]) -> TileLayout:
        """With the steps in another order."""
        return self.permute_by_groups(range(len(self.extents) + 1), perm)

    def apply(self, *coord: object, shape: object = None) -> dict[str, Expr]:
        """By axis, the place of the element at a position, at digits, or at indices in `shape`."""
        steps, indices = self.shard, sizes(coord)
        if shape is not None and len(groups := self.grouped(shape)) == len(indices):
            steps = [step for group in groups for step in group]
            indices = [digit for part in map(digits, groups, indices) for digit in part]
        elif len(indices) == 1:
            indices = digits(steps, indices[0])
        if len(indices) != len(steps):
            raise error("wrong-rank", "give one position, or an index for each dimension")
        place = Distance({})
        for index, step in zip(indices, steps, strict=True):
            place += Distance({step.axis.name: multiply(index, step.stride)})
        return dict((place + Distance(self.offset)).terms)

    def to_psum(self) -> TileLayout:
        """With Trainium's free axis cut into the banks of its accumulator."""
        steps: Steps = []
        bank = as_integer(_BANK_SIZE)
        for step in self.shard:
            if step.axis != _FREE:
                steps.append(step)
            elif divides(bank, step.stride):
                steps.append(Iter(step.extent, floordiv(step.stride, bank), _BANK))
            elif divides(step.stride, bank) and divides(floordiv(bank, step.stride), step.extent):
                inside = floordiv(bank, step.stride)
                steps.append(Iter(floordiv(step.extent, inside), as_integer(1), _BANK))
                steps.append(step.replace(extent=inside))
            elif divides(step.stride, bank) and _at_most(multiply(step.extent, step.stride), bank):
                steps.append(step)
            else:
                raise error("bad-argument", f"this layout cuts across banks of {_BANK_SIZE}")
        return self.with_steps(steps)


@invariant(TileLayout, "an extent lacks its stride or axis, or an offset is not an expression")
def _is_complete(tiles: TileLayout) -> bool:
    counts = set(map(len, (tiles.extents, tiles.strides, tiles.axes or tiles.extents)))
    return len(counts) == 1 and all(isinstance(term, Expr) for term in tiles.offset.values())


@node("tirx.ComposeLayout")
class ComposeLayout(Layout):
    """`tile_layout`, with the bits of each offset swizzled to spread accesses over memory banks."""

    per_element: int
    swizzle_len: int
    atom_len: int
    tile_layout: TileLayout
    swizzle_inner: bool = True

    exposed = ("apply",)
    apply = _lacking("apply")

    @property
    def tiles(self) -> TileLayout:
        return self.tile_layout

    @property
    def period(self) -> int:
        """After this many elements the swizzle repeats."""
        return 1 << self.per_element + self.swizzle_len + self.atom_len

    def with_tiles(self, tiles: TileLayout, widened: int = 1, narrowed: int = 1) -> Self:
        unit, rest = divmod(narrowed << self.per_element, widened)
        if rest or unit.bit_count() != 1:
            raise error("bad-view", "elements of this width would be torn apart by the swizzle")
        return self.replace(per_element=unit.bit_length() - 1, tile_layout=tiles, at=None)


def _at_most(value: Expr, bound: Expr) -> bool:
    return type(gap := simplify(subtract(bound, value))) is IntImm and gap.value >= 0


def tile_layout(
    shard: Sequence[Iter], replica: Iterable[Iter] = (), offset: Mapping[str, Expr] = NO_ATTRS
) -> TileLayout:
    replica = tuple(replica)
    if len(shard) + len(replica) > _MOST_STEPS:
        raise error("too-large", f"a layout has at most {_MOST_STEPS} steps")
    axes = tuple(step.axis for step in shard)
    return TileLayout(
        tuple(step.extent for step in shard),
        tuple(step.stride for step in shard),
        axes if any(axis != MEMORY for axis in axes) else (),
        replica,
        Attrs(offset) if offset else NO_ATTRS,
    )


def trainium(annotation: str, shape: object, is_psum: bool = False) -> TileLayout:
    """Each dimension is across partitions, "P", or along the free axis, "F", in row-major order."""
    extents = sizes(shape)
    if not isinstance(annotation, str) or len(annotation) != len(extents) or annotation.strip("PF"):
        message = 'this layout needs one letter for each dimension, "P" or "F"'
        raise error("bad-argument", message).about(annotation)
    across, along = (
        [extent for extent, own in zip(extents, annotation, strict=True) if own == letter]
        for letter in "PF"
    )
    pending = {"P": row_major(across), "F": row_major(along)}
    steps = [pending[letter].pop(0).replace(axis=Axis(letter)) for letter in annotation]
    most = as_integer(_PARTITIONS)
    if not _at_most(product(across), most):
        if len(across) > 1 or not divides(most, across[0]):
            raise error("bad-argument", f"this shape does not fit {_PARTITIONS} partitions")
        rounds = Iter(floordiv(across[0], most), product(along), _FREE)
        position = annotation.index("P")
        steps[position : position + 1] = rounds, Iter(most, as_integer(1), _PARTITION)
    return tile_layout(steps).to_psum() if is_psum else tile_layout(steps)


def storage_size(buffer: Buffer) -> Expr:
    return multiply(buffer.strides[0], buffer.shape[0]) if buffer.strides else product(buffer.shape)


def spelled_out(held: Any, shape: Sequence[Expr], scope: str = "") -> Layout:
    """The layout that a buffer's type holds, perhaps as `DEFAULT_LAYOUT` or as letters."""
    if isinstance(held, Layout):
        return held
    if held is None or held == DEFAULT_LAYOUT:
        return tile_layout(row_major(shape))
    return trainium(held, shape, scope == "trn.psum")


def as_held(layout: object, shape: Sequence[Expr], scope: str = "") -> Any:
    """The form in which a buffer's type stores a layout: the shortest, so equal layouts match."""
    if type(layout) is not TileLayout or layout.replica or layout.offset:
        return layout
    forms: Iterable[str] = () if layout.axes else (DEFAULT_LAYOUT,)
    if layout.axes and scope in PARTITIONED_SCOPES and len(shape) <= _MOST_LETTERS:
        forms = map("".join, itertools.product("FP", repeat=len(shape)))
    for form in forms:
        with suppress(DiagnosticError):  # These letters do not suit the shape.
            usual = spelled_out(form, shape, scope).tiles
            ours, theirs = (each.extents + each.strides for each in (layout, usual))
            same_axes = usual.axes == layout.axes and len(ours) == len(theirs)
            if same_axes and all(map(is_alike, ours, theirs)):
                return form
    return layout
