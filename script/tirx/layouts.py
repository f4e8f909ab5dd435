"""`T.TileLayout(T.S[extents:strides] + T.R[extents:strides] + offset)`, and swizzles of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import describe
from ...ir.foreign import adopt
from ...ir.numbers.convert import as_integer
from ...ir.tirx import addresses, layout, steps, views  # noqa: F401  (they give buffers methods)
from ...ir.tirx.layout import Layout
from ...ir.tirx.steps import Distance, Spec, as_axis, as_distance
from ...parser import Namespace, missing_name

__all__ = ["Axis", "ComposeLayout", "Iter", "Layout", "R", "S", "TileLayout"]


def _step(extent: Any, stride: object) -> steps.Iter:
    """A stride is a number, a number along an axis, or the name of an axis for a stride of 1."""
    terms = (1 @ as_axis(stride) if isinstance(stride, str) else as_distance(stride)).terms
    if len(terms) != 1:
        raise error("bad-argument", "a stride is along one axis").about(stride)
    ((name, distance),) = terms.items()
    return steps.Iter(extent, distance, steps.Axis(name))


class _Maker:
    """`S[(4, 6):(1, 4 @ laneid)]` pairs extents with strides; `S[4, 6]` has row-major ones."""

    __slots__ = ("_part",)

    def __init__(self, part: str) -> None:
        self._part = part

    def __getitem__(self, key: object) -> Spec:
        extents = layout.sizes(adopt(key.start if isinstance(key, slice) else key, fully=True))
        if not isinstance(key, slice):
            return Spec({self._part: steps.row_major(extents)}, Distance({}))
        strides = key.stop if isinstance(key.stop, tuple | list) else (key.stop,)
        if len(strides) != len(extents) or key.step is not None:
            raise error("bad-argument", "a layout needs one stride for each extent")
        return Spec({self._part: list(map(_step, extents, strides))}, Distance({}))


S = _Maker("shard")
R = _Maker("replica")


class _Axes(Namespace):
    """The axes by name, as in `Axis.laneid`. `Axis.get(name)` also makes one of your own."""

    __slots__ = ()
    get = staticmethod(as_axis)

    def __dir__(self) -> list[str]:
        return ["get", *steps.THREAD_AXES, *steps.MEMORY_AXES]

    def __getattr__(self, name: str) -> steps.Axis:
        if name not in dir(self):
            raise missing_name("Axis", name, dir(self))
        return steps.Axis(name)


Axis = _Axes()


def Iter(extent: object, stride: object, axis: object) -> steps.Iter:
    """One step of a layout, for `T.TileLayout.from_iters`."""
    return steps.Iter(
        as_integer(extent, "an extent"), as_integer(stride, "a stride"), as_axis(axis)
    )


class _TileLayouts(Namespace):
    """`T.TileLayout(T.S[extents:strides])` is a layout in which each extent has its stride."""

    __slots__ = ()
    trainium = staticmethod(layout.trainium)

    def __call__(self, spec: object) -> layout.TileLayout:
        if not isinstance(spec, Spec):
            message = f"expected `T.S[extents:strides]`, found {describe(spec)}"
            raise error("bad-argument", message).about(spec)
        shard, replica = (spec.steps.get(part, ()) for part in ("shard", "replica"))
        return layout.tile_layout(shard, replica, spec.offset.terms)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, layout.TileLayout)

    def from_iters(
        self,
        shard: Sequence[Any] = (),
        replica: Sequence[Any] = (),
        offset: Mapping[Any, Any] | None = None,
    ) -> layout.TileLayout:
        """A layout from lists of `T.Iter`, and a dict from axes to offsets."""
        for step in (*shard, *replica):
            if not isinstance(step, steps.Iter):
                message = f"expected a `T.Iter`, found {describe(step)}"
                raise error("bad-argument", message).about(step)
        terms = {
            as_axis(adopt(axis, fully=True)).name: as_integer(n)
            for axis, n in dict(offset or {}).items()
        }
        return layout.tile_layout(shard, replica, terms)


TileLayout = _TileLayouts()


def ComposeLayout(
    per_element: int,
    swizzle_len: int,
    atom_len: int,
    tile_layout: object,
    swizzle_inner: bool = True,
) -> layout.ComposeLayout:
    """A swizzled `T.TileLayout`. The three numbers count bits of an element's offset."""
    for bits in (per_element, swizzle_len, atom_len):
        if type(bits) is not int or not 0 <= bits < 31:
            raise error("bad-argument", "expected a number of bits, from 0 to 30").about(bits)
    if swizzle_len > atom_len:
        raise error("bad-argument", "`swizzle_len` cannot exceed `atom_len`").about(swizzle_len)
    if not isinstance(tile_layout, layout.TileLayout):
        message = f"expected a `T.TileLayout`, found {describe(tile_layout)}"
        raise error("bad-argument", message).about(tile_layout)
    inner = bool(swizzle_inner)
    return layout.ComposeLayout(per_element, swizzle_len, atom_len, tile_layout, inner)
