"""Allocators that hand out shared or tensor memory in order, while a function is parsed."""

from __future__ import annotations

import math
from typing import Any, NoReturn

from ...ir.display.diagnostics import error
from ...ir.expr import IntImm
from ...ir.tirx import layout as ir_layout
from ...ir.tirx import nodes, ops
from ...ir.tirx.views import TENSOR_MEMORY
from ...ir.types import INT32, INT64, prim_type
from . import frames, scopes
from .builder import active
from .fragments import tmem_datapath_layout
from .instructions import ptx
from .layouts import Axis, ComposeLayout, R, S, TileLayout
from .memory import alloc_buffer, constant_count, decl_buffer
from .vendors import cuda

_SWIZZLES = {"none": 0, "auto": 3, "SWIZZLE_NONE": 0} | {
    f"SWIZZLE_{16 << bits}B_ATOM": bits for bits in (1, 2, 3)
}
"""How many bits each mode swizzles. The long names are those of TVM's `SwizzleMode`."""
_ATOM_ROWS = 8
_DATA_PATHS = {
    **dict.fromkeys(((128, 1, False), (256, 2, False)), "D"),
    **dict.fromkeys(((64, 1, True), (128, 2, False)), "B"),
    (64, 1, False): "F",
}
"""By an instruction's `M`, `cta_group` and `ws`."""


def _extents(shape: object) -> list[int]:
    return [constant_count(size, "shape") for size in ir_layout.sizes(shape)]


def _in_atoms(shape: list[int], bits: int, swizzle: int) -> Any:
    """Atoms of a few rows, which fill each column of atoms before the next."""
    per_line = 128 // bits
    atom = [*[1] * (len(shape) - 2), _ATOM_ROWS if swizzle else 1, per_line << swizzle]
    if shape and not swizzle:
        atom[-1] = min(per_line, shape[-1]) or 1
    if len(shape) < 2 or any(size % part for size, part in zip(shape, atom, strict=True)):
        message = f"the last two dimensions must be multiples of {atom[-2]} and {atom[-1]}"
        raise error("bad-argument", message).help("use a narrower `swizzle_mode`, or `alloc`")
    layout: Any = TileLayout(S[math.prod(atom)])
    if swizzle:
        layout = ComposeLayout(per_line.bit_length() - 1, swizzle, 3, layout)
    column = [*atom[:-2], shape[-2], atom[-1]]
    return layout.tile_to(column, atom).tile_to(shape, column)


class SMEMPool:
    """Buffers, one after another, in dynamic shared memory or at the pointer `ptr`."""

    exposed = (
        *("alloc", "alloc_tcgen05_mma_AB", "commit", "max_offset", "move_base_to", "offset", "ptr"),
    )

    def __init__(self, ptr: Any = None) -> None:
        self._is_own = ptr is None
        self.ptr = alloc_buffer([0], "uint8", scope="shared.dyn").data if ptr is None else ptr
        self.offset = self.max_offset = 0

    def alloc(
        self,
        shape: object,
        dtype: object = "float32",
        strides: object = None,
        scope: str = "shared.dyn",
        align: int = 0,
        layout: object = "default",
    ) -> nodes.Buffer:
        """The next buffer, at a multiple of `align` bytes."""
        element, boundary = prim_type(dtype), max(constant_count(align, "align"), 1)
        start = -(-self.offset // boundary) * boundary
        # In both cases TVM lets the buffer overlap a neighbour.
        if element.lanes != 1:
            raise error("bad-argument", f"a pool holds scalars, not {element}").about(dtype)
        if start * 8 % element.bits:
            problem = error("bad-argument", f"a buffer of {element} cannot start at byte {start}")
            raise problem.help(f"pass `align={-(-element.bits // 8)}`")
        size = -(-math.prod(_extents(shape)) * element.bits // 8)
        made = decl_buffer(shape, dtype, self.ptr, strides, None, start, scope, align, 0, layout)
        self.move_base_to(start + size)
        return made

    def alloc_tcgen05_mma_AB(
        self,
        shape: object,
        dtype: object = "float16",
        swizzle_mode: object = "auto",
        align: int = 1024,
    ) -> nodes.Buffer:
        """The next buffer, swizzled as an operand of `tcgen05.mma`."""
        swizzle = _SWIZZLES.get(str(getattr(swizzle_mode, "name", swizzle_mode)))
        if swizzle is None:
            message = f"`swizzle_mode` is one of {', '.join(_SWIZZLES)}"
            raise error("bad-argument", message).about(swizzle_mode)
        bits = prim_type(dtype).bits
        layout = _in_atoms(_extents(shape), bits, swizzle)
        return self.alloc(shape, dtype, align=align, layout=layout)

    def move_base_to(self, offset: int) -> None:
        """Go on from this byte, which is how buffers are made to share memory."""
        self.offset = constant_count(offset, "offset")
        self.max_offset = max(self.max_offset, self.offset)

    def commit(self, size: int | None = None) -> None:
        """State how many bytes the kernel needs. Call it after the last allocation."""
        if not self._is_own:
            return
        total = self.max_offset if size is None else constant_count(size, "size")
        if total < self.max_offset:
            raise error("bad-argument", f"the pool needs {self.max_offset} bytes").about(size)
        nothing = nodes.Evaluate(IntImm(0, INT32))
        note = nodes.AttrStmt(0, "tirx.dyn_smem_bytes", IntImm(total, INT64), nothing)
        active("`commit`").emit(note)


def _lacking(*args: object, **kwargs: object) -> NoReturn:
    problem = error("not-implemented", "irloom does not work out the layout of this operand")
    raise problem.help("pass the layout to `alloc`")


def _data_path(shape: Any, rows: int, cta_group: int, ws: bool, is_special: bool) -> str:
    """PTX's letter for how a dense product of so many rows lies in each block's tensor memory."""
    path = _DATA_PATHS.get((rows, cta_group, bool(ws)))
    if path is None:
        raise error("bad-argument", "`tcgen05.mma` has no such `M`, `cta_group` and `ws`")
    if is_special or len(shape) != 2:
        _lacking()
    if shape[0] != rows // cta_group:
        raise error("shape-mismatch", f"each block holds {rows // cta_group} rows").about(shape)
    return path


class TMEMPool:
    """Buffers in consecutive columns of tensor memory, whose address is kept in `pool`."""

    exposed = (
        *("addr", "alloc", "commit", "dealloc", "max_offset", "move_base_to", "offset", "alloc_sf"),
        *("alloc_tcgen05_mma_A", "alloc_tcgen05_mma_C", "alloc_tcgen05_mma_D"),
    )
    alloc_sf = _lacking

    def __init__(
        self,
        pool: Any,
        total_cols: int = 512,
        *,
        cta_group: int = 1,
        alloc_warp: Any = 0,
        dealloc_warp: Any = None,
        tmem_addr: Any = None,
        sync_after_alloc: bool = True,
    ) -> None:
        self._total = constant_count(total_cols, "total_cols")
        self._group = f"cta_group::{constant_count(cta_group, 'cta_group')}.sync.aligned"
        self._warps = alloc_warp, alloc_warp if dealloc_warp is None else dealloc_warp
        self._syncs = sync_after_alloc
        if tmem_addr is None and not hasattr(pool, "alloc"):
            message = "`T.TMEMPool` needs a `T.SMEMPool` to keep its address in, or `tmem_addr=`"
            raise error("bad-argument", message).about(pool)
        held = pool.alloc([1], "uint32", align=4) if tmem_addr is None else tmem_addr
        self.addr = held[0] if isinstance(held, nodes.Buffer) else held
        self.offset = self.max_offset = 0

    def alloc(
        self, shape: Any, dtype: Any = "float32", *, layout: Any = None, cols: int | None = None
    ) -> nodes.Buffer:
        """The next buffer. Without a layout, its rows are lanes."""
        if layout is None:
            if len(shape) != 2:
                raise error("bad-argument", "without a `layout`, the shape is rows and columns")
            layout = TileLayout(S[shape : (1 @ Axis.TLane, 1 @ Axis.TCol)])
        if cols is None:
            cols, rest = divmod(int(layout.reach("TCol")) * prim_type(dtype).bits, 32)
            if rest:
                problem = error("bad-argument", "this does not fill a whole number of columns")
                raise problem.help("say how many it takes, with `cols=`")
        start, end = self.offset, self.offset + constant_count(cols, "cols")
        if end > self._total:
            raise error("out-of-range", f"this needs {end} columns, of the pool's {self._total}")
        self.move_base_to(end)
        return decl_buffer(shape, dtype, scope=TENSOR_MEMORY, layout=layout, allocated_addr=start)

    def alloc_tcgen05_mma_A(
        self,
        shape: Any,
        dtype: object = "bfloat16",
        *,
        M: int,
        cta_group: int,
        ws: bool = False,
        sparse: bool = False,
        cols: int | None = None,
    ) -> nodes.Buffer:
        """The next buffer, as the first operand of a `tcgen05.mma` of `M` rows."""
        spec = S[tuple(shape[:2]) : (1 @ Axis.TLane, 1 @ Axis.TCol)]
        if _data_path(shape, M, cta_group, ws, sparse or ws) == "B":
            spec += R[2 : 64 @ Axis.TLane]
        return self.alloc(shape, dtype, layout=TileLayout(spec), cols=cols)

    def alloc_tcgen05_mma_D(
        self,
        shape: Any,
        dtype: Any = "float32",
        *,
        M: int,
        cta_group: int,
        ws: bool = False,
        sparse: bool = False,
        group: object = None,
        cols: int | None = None,
    ) -> nodes.Buffer:
        """The next buffer, as the sums of a `tcgen05.mma` of `M` rows."""
        path = _data_path(shape, M, cta_group, ws, sparse or group is not None)
        return self.alloc(shape, dtype, layout=tmem_datapath_layout(path, *shape), cols=cols)

    alloc_tcgen05_mma_C = alloc_tcgen05_mma_D

    def move_base_to(self, col: int) -> None:
        """Go on from this column."""
        self.offset = constant_count(col, "col")
        self.max_offset = max(self.max_offset, self.offset)

    def commit(self) -> None:
        """Have one warp reserve the pool's columns."""
        with frames.If(scopes.warp_id() == self._warps[0]), frames.Then():
            slot = ops.ADDRESS_OF(self.addr)
            _run(ptx[f"tcgen05.alloc.{self._group}.shared::cta.b32"](slot, self._total))
            if self._syncs:
                _run(cuda.warp_sync())

    def dealloc(self) -> None:
        """Have one warp give them back."""
        with frames.If(scopes.warp_id() == self._warps[1]), frames.Then():
            _run(ptx[f"tcgen05.relinquish_alloc_permit.{self._group}"]())
            _run(ptx[f"tcgen05.dealloc.{self._group}.b32"](self.addr, self._total))


def _run(call: Any) -> None:
    active("a pool").emit(nodes.Evaluate(call))
