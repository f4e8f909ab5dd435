"""`T.TileLayout(T.S[extents:strides])`, for layouts that are plain strides through memory."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...ir.display.diagnostics import error
from ...ir.expr import Expr, describe
from ...ir.numbers.convert import as_integer
from ...ir.tirx import addresses, layout, views  # noqa: F401  (they give buffers their methods)

__all__ = ["ComposeLayout", "S", "TileLayout"]


class _Shard(NamedTuple):
    extents: tuple[Expr, ...]
    strides: tuple[Expr, ...]


def _sizes(given: Any) -> tuple[Expr, ...]:
    sizes = given if isinstance(given, tuple | list) else (given,)
    return tuple(as_integer(size, "an extent or a stride") for size in sizes)


class _ShardMaker:
    """`S[(4, 6):(1, 4)]` pairs extents with strides; `S[4, 6]` has row-major ones."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> _Shard:
        extents = _sizes(key.start if isinstance(key, slice) else key)
        if not isinstance(key, slice):
            return _Shard(extents, tuple(stride for _, stride in layout.row_major(extents)))
        strides = _sizes(key.stop)
        if len(strides) != len(extents) or key.step is not None:
            raise error("bad-argument", "a layout needs one stride for each extent")
        return _Shard(extents, strides)


S = _ShardMaker()


def TileLayout(spec: Any) -> layout.TileLayout:
    """A layout in which each extent of `T.S[extents:strides]` has its stride."""
    if not isinstance(spec, _Shard):
        problem = error("not-implemented", f"irloom does not support a layout of {describe(spec)}")
        raise problem.about(spec).help("it supports `T.TileLayout(T.S[extents:strides])`")
    return layout.TileLayout(*spec)


def ComposeLayout(
    per_element: int, swizzle_len: int, atom_len: int, tile_layout: Any, swizzle_inner: bool = True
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
