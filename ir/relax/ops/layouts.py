"""Layouts such as "NHWC" and "NCHW4c", and the windows that slide over their spatial axes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...display.diagnostics import error
from ...expr import Expr, IntImm
from ...types import INT64
from ..types import TensorType
from .arrays import Array, np, padded
from .rules import agree, extent, extents, plain

SPATIAL = ("", "W", "HW", "DHW")
"""The spatial axes, by their number."""
_AXIS = re.compile(r"([A-Z])|([1-9]\d{0,8})([a-z])")


class Layout:
    """The order of the axes of `standard`. "4c" is an inner axis that holds 4 of the axis "C"."""

    def __init__(self, text: str, standard: str) -> None:
        found = list(_AXIS.finditer(text[:200]))
        names = [axis[1] or axis[3] for axis in found]
        outer = [name for name in names if name.isupper()]
        if (
            "".join(axis[0] for axis in found) != text
            or len(set(names)) < len(names)
            or {name.upper() for name in names} != set(standard)
            or len(outer) != len(standard)
        ):
            problem = error("bad-layout", f'"{text[:60]}" is not a layout of the axes "{standard}"')
            raise problem.about(text).help(
                f'name each axis once; a suffix such as "4{standard[1].lower()}" adds an inner axis'
            )
        self.text = text
        self.rank = len(names)
        self.outer = [names.index(name) for name in standard]
        self.inner = {
            standard.index(axis[3].upper()): (position, int(axis[2]))
            for position, axis in enumerate(found)
            if axis[3]
        }
        """The position and the extent of the inner part of a standard axis that has one."""
        self.order = [
            position
            for axis, outer_position in enumerate(self.outer)
            for position in (outer_position, *self.inner.get(axis, ())[:1])
        ]

    def standard_dims(self, ty: TensorType, name: str) -> list[Any] | None:
        """The extents of an operand in standard order, if they are known."""
        if ty.ndim >= 0 and ty.ndim != self.rank:
            message = f'`{name}` has rank {ty.ndim}, but its layout "{self.text}" has {self.rank}'
            raise error("wrong-rank", message)
        dims = extents(ty)
        if dims is None:
            return None
        result = [dims[position] for position in self.outer]
        for axis, (position, factor) in self.inner.items():
            agree(dims[position], factor, f'an inner extent of `{name}` and of "{self.text}"')
            result[axis] = extent(plain(result[axis]) * factor)
        return result

    def laid_out(self, standard: Sequence[Expr]) -> list[Expr]:
        """The extents in this layout."""
        dims = list(standard) + [standard[0]] * len(self.inner)
        for axis, position in enumerate(self.outer):
            dims[position] = standard[axis]
        for axis, (position, factor) in self.inner.items():
            dims[self.outer[axis]] = extent((plain(standard[axis]) + (factor - 1)) // factor)
            dims[position] = IntImm(factor, INT64)
        return dims

    def unpack(self, array: Array) -> Array:
        """An array of this layout in the standard one."""
        shape = [array.shape[position] for position in self.outer]
        for axis, (_, factor) in self.inner.items():
            shape[axis] *= factor
        return array.transpose(self.order).reshape(shape)

    def pack(self, array: Array) -> Array:
        """An array of the standard layout in this one, with zeros to fill the inner axes."""
        shape, widths = [], []
        for axis, size in enumerate(array.shape):
            factor = self.inner.get(axis, (0, 1))[1]
            shape += [-(-size // factor), factor] if axis in self.inner else [size]
            widths.append((0, -size % factor))
        return padded(array, widths).reshape(shape).transpose(np.argsort(self.order))


@lru_cache(maxsize=256)
def layout_of(text: str, standard: str) -> Layout:
    return Layout(text, standard)


def image_layout(text: str, rank: int) -> Layout:
    """The layout of a batch of images with channels and `rank` spatial axes."""
    return layout_of(text, "NC" + SPATIAL[rank])


def reach(size: Any, dilation: int) -> Any:
    """How many elements a window spans."""
    return dilation * (size - 1) + 1


def sides(padding: Sequence[int]) -> list[tuple[int, int]]:
    """The padding before and after each axis."""
    rank = len(padding) // 2
    return list(zip(padding[:rank], padding[rank:], strict=True))


def windows(x: Array, sizes: Sequence[int], strides: Sequence[int], dilation: Sequence[int]) -> Any:
    """A view of a padded array in standard layout, of shape `(N, C, *positions, *sizes)`."""
    spans = list(map(reach, sizes, dilation))
    view = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    return view[(..., *(slice(None, None, step) for step in (*strides, *dilation)))]
