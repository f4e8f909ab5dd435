"""Built-in functions that check their arguments and run a kernel with no Python code between."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from ...ir.numbers.convert import integer_range
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.types import PrimType
from ..core import array_layout
from ..core.nodes import ArrayParam, Const, Entry, Local, Memory, ScalarParam
from . import steps

ABSENT = object()
"""For `Variant.require_item`: the dict does not have the key."""

_INT64_MAX = (1 << 63) - 1
_RESULT_KINDS = {
    "int": steps.AS_INT,
    "uint": steps.AS_UINT,
    "float": steps.AS_FLOAT,
    "bool": steps.AS_BOOL,
    "object": steps.AS_OBJECT,
}


class Layout:
    """Where an entry's arguments lie in the frame. The results overwrite its first words."""

    def __init__(self, entry: Entry) -> None:
        self.slots: dict[Local | Memory, int] = {}
        self.size = 0
        for param in entry.params:
            if isinstance(param, ScalarParam):
                self.slots[param.local] = self.size
                self.size += 1
            else:
                self._add_array(param)
        self.size = max(self.size, len(entry.function.results))

    def _add_array(self, param: ArrayParam) -> None:
        base, strided = self.size, param.strided
        axes = [*(param.shape or ()), *(strided.strides if strided else ())]
        self.slots[param.memory] = base + steps.START
        for slot, extent in enumerate(axes, base + steps.EXTENTS):
            if isinstance(extent, Local):
                self.slots.setdefault(extent, slot)
        if strided:
            self.slots[strided.origin] = base + steps.ORIGIN
            self.slots[strided.size] = base + steps.SIZE
        elif param.size:
            self.slots[param.size] = base + steps.SIZE
        self.size += steps.EXTENTS + len(axes)


class Variant:
    """One way to serve a call with `count` positional arguments: some checks, then a kernel.

    Checks run in the order they are added, and compare objects by identity. The variant keeps
    alive every object that it is given.
    """

    def __init__(self, count: int) -> None:
        """With a negative `count` it serves any call, unless `require_call` follows."""
        self.count = count
        self.frame_size = 0
        self.words: list[int] = []
        self._kept: list[object] = []
        self._calls = ctypes.c_int64()

    @property
    def calls(self) -> int:
        """How many calls have passed the checks."""
        return self._calls.value

    def require_call(self, count: int, keywords: Sequence[str]) -> Self:
        """`count` positional arguments, and then these keywords, whose positions follow."""
        self._step("called", count, len(keywords))
        for place, name in enumerate(keywords):
            self._step("keyword", place, self._keep(sys.intern(name)))
        return self

    def require_same(self, position: int, expected: object) -> Self:
        return self._step("same", position, self._keep(expected))

    def require_type(self, position: int, expected: type) -> Self:
        return self._step("typed", position, *[self._keep(expected)] * 3)

    def require_array(self, position: int, kind: type, rank: int) -> Self:
        """An ndarray whose elements are of the class `kind`. It is not for use with `bind`."""
        self.frame_size = max(self.frame_size, steps.EXTENTS + rank)
        return self._step("array", position, self._keep(kind), rank, 0, 1, 0)

    def require_item(self, mapping: dict[str, Any], key: str, expected: object) -> Self:
        """`mapping[key] is expected`, as for a global."""
        value = 0 if expected is ABSENT else self._keep(expected)
        return self._step("item", self._keep(mapping), self._keep(sys.intern(key)), value)

    def require_attribute(self, owner: object, name: str, expected: object) -> Self:
        """`getattr(owner, name) is expected`, as for a cell's contents or a function's code."""
        return self._step("attribute", *map(self._keep, (owner, sys.intern(name), expected)))

    def require(self, test: Callable[..., bool]) -> Self:
        """`test(*arguments) is True`."""
        return self._step("predicate", self._keep(test))

    def bind(
        self,
        entry: Entry,
        layout: Layout,
        disjoint: bool,
        positions: Sequence[int] | None = None,
        types: Mapping[int, type] | None = None,
    ) -> Self:
        """Check and convert the arguments at `positions`, one for each of the entry's parameters.

        It accepts only what `arguments.binder` would, and under `disjoint` only arrays of which no
        written one overlaps another. `types` gives the one class to accept for a scalar argument.
        """
        self.frame_size = layout.size
        positions = range(len(entry.params)) if positions is None else positions
        for position, param in zip(positions, entry.params, strict=True):
            if isinstance(param, ArrayParam):
                self._bind_array(position, param, layout)
            else:
                slot = layout.slots[param.local]
                self._bind_scalar(position, param.local.ty, slot, (types or {}).get(position))
        for first, second in entry.rivals() if disjoint else ():
            self._step("disjoint", layout.slots[first.memory], layout.slots[second.memory])
        return self

    def take(self, entry: Entry, layout: Layout) -> Self:
        """Take what `arguments.binder` returned, without checking it.

        Where NumPy's layout is not known, it takes each array's address in place of the array.
        """
        self.frame_size = layout.size
        for position, param in enumerate(entry.function.params):
            step = "data" if isinstance(param, Memory) and array_layout.is_known() else "low_bits"
            real = isinstance(param, Local) and param.ty.is_float
            self._step("real" if real else step, position, layout.slots[param])
        return self

    def run(
        self,
        address: int,
        owner: object,
        results: Sequence[PrimType],
        release_gil: bool,
        finish: Callable[..., Any] | None = None,
        recover: tuple[type, Callable[..., Any]] | None = None,
    ) -> Self:
        """End by calling the code that `owner` keeps at `address`.

        The call returns None, a number or a tuple, or else `finish(that, *arguments)`. The GIL is
        released for large arrays even without `release_gil`. `recover` is a class of errors, and
        a function of one and the arguments that gives the result in its place.
        """
        self._keep(owner)
        self._step("tally", ctypes.addressof(self._calls))
        rescue = map(self._keep, recover) if recover else (0, 0)
        self._step("run", address, 0 if release_gil else steps.GIL_BYTES, *rescue)
        if not results:
            self._step("share", id(None))
        elif len(results) > 1:
            self._step("pack", len(results))
        for slot, ty in enumerate(results):
            self._step("box", _RESULT_KINDS[ty.kind], slot, slot if len(results) > 1 else -1)
        if finish is not None:
            self._step("finish", self._keep(finish))
        return self._step("leave")

    def forward(self, function: Callable[..., Any]) -> Self:
        """End by giving the call to `function`."""
        self._step("tally", ctypes.addressof(self._calls))
        return self._step("fallback", self._keep(function))

    def give(self, value: object) -> Self:
        """End by returning `value`."""
        self._step("tally", ctypes.addressof(self._calls))
        return self._step("share", self._keep(value))._step("leave")

    def _bind_array(self, position: int, param: ArrayParam, layout: Layout) -> None:
        dtype = numpy_dtype(param.memory.ty) if param.dtype is None else param.dtype
        base = layout.slots[param.memory]
        rank = -1 if param.shape is None else len(param.shape)
        flags = array_layout.WRITEABLE * param.written
        flags |= array_layout.C_CONTIGUOUS * (param.strided is None)
        flags |= array_layout.ALIGNED * (param.dtype is not None)
        self._step("array", position, self._keep(dtype.type), rank, flags, dtype.itemsize, base)
        for slot, extent in enumerate(param.shape or (), base + steps.EXTENTS):
            if isinstance(extent, Const):
                self._step("constant", slot, extent.value)
            elif layout.slots[extent] != slot:
                self._step("equal", slot, layout.slots[extent])
        if param.strided is not None:
            self._step("strides", position, rank, dtype.itemsize, base)

    def _bind_scalar(self, position: int, ty: PrimType, slot: int, only: type | None) -> None:
        plain = (float, int) if ty.is_float else (int, bool) if ty.is_integer else (bool, bool)
        accepted = (only,) * 3 if only else (*plain, numpy_dtype(ty).type)
        self._step("typed", position, *map(self._keep, accepted))
        if ty.is_integer:
            low, high = integer_range(ty)
            self._step("integer", position, low, min(high, _INT64_MAX), slot)
        else:
            self._step("real" if ty.is_float else "truth", position, slot)

    def _keep(self, value: object) -> int:
        self._kept.append(value)
        return id(value)

    def _step(self, name: str, *operands: int) -> Self:
        self.words += steps.STEPS[name], *operands
        return self


class Dispatcher:
    """`function` is a built-in that runs the first variant whose checks pass, or else `fallback`.

    The fallback gets the call as it came, keywords included, before anything has been written.
    """

    def __init__(self, fallback: Callable[..., Any], variants: Iterable[Variant] = ()) -> None:
        self._fallback = fallback
        self._holder: list[tuple[bytes, object]] = [(b"", None)]
        self.install(variants)
        self.function = steps.new_builtin(self._holder)

    def install(self, variants: Iterable[Variant]) -> None:
        """Replace the variants at one stroke. Calls in progress keep those that they began with."""
        variants = tuple(variants)
        words = [max((variant.frame_size for variant in variants), default=0)]
        for variant in variants:
            words += steps.STEPS["variant"], variant.count, len(variant.words), *variant.words
        words += steps.STEPS["fallback"], id(self._fallback)
        self._holder[0] = struct.pack(f"{len(words)}q", *words), (variants, self._fallback)
