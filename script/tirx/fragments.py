"""Tiles that are spread over the registers of a warpgroup, or over NVIDIA's tensor memory."""

from __future__ import annotations

from typing import Any

from ...ir.display.diagnostics import error
from ...ir.tirx.layout import TileLayout
from ...ir.tirx.nodes import Buffer
from ...ir.types import prim_type
from . import layouts
from .memory import alloc_local, constant_count, not_a_buffer

LAYOUTS = ("tcgen05_atom_layout", "tmem_datapath_layout", "wg_local_layout")
"""The functions that a text can import from `tvm.tirx.layout`."""

_Step = tuple[Any, Any, str]
_REPEAT = None
_ATOMS: dict[str, tuple[int, list[_Step]]] = {
    "16x64b": (2, [(2, 1, "laneid"), (8, 4, "laneid"), (_REPEAT, 1, "m"), (2, 2, "laneid")]),
    "16x128b": (4, [(2, 1, "m"), (8, 4, "laneid"), (_REPEAT, 2, "m"), (4, 1, "laneid")]),
    "16x256b": (
        8,
        [(2, 2, "m"), (8, 4, "laneid"), (_REPEAT, 4, "m"), (4, 1, "laneid"), (2, 1, "m")],
    ),
}
"""The 32-bit columns of one load, and how a warp holds 16 rows of such loads side by side."""
_WARPS, _THREADS = 4, 128


def _layout(*steps: _Step) -> TileLayout:
    return layouts.TileLayout.from_iters([layouts.Iter(*step) for step in steps])


def _rows_over(axis: str, inner: str, rows: int, columns: int) -> TileLayout:
    """128 rows take a lane each. 64 rows put their second halves in the upper 64 lanes."""
    if rows == _THREADS:
        return _layout((rows, 1, axis), (columns, 1, inner))
    if rows != _THREADS // 2 or columns % 2:
        raise error("bad-argument", "expected 128 rows, or 64 rows of an even length")
    return _layout((rows, 1, axis), (2, rows, axis), (columns // 2, 1, inner))


def wg_local_layout(cols: object, rows: object = _THREADS) -> TileLayout:
    """Each thread of a warpgroup holds one row."""
    return _layout((rows, 1, "tid_in_wg"), (cols, 1, "m"))


def tmem_datapath_layout(datapath: str, rows: int, cols: int, sub_slab: int = 0) -> TileLayout:
    """How a `tcgen05.mma` with PTX's data path "B", "D" or "F" lays its result in tensor memory."""
    if datapath not in ("B", "D", "F") or sub_slab:
        raise error("not-implemented", 'irloom has the data paths "B", "D" and "F", unshifted')
    if rows != (wanted := 128 if datapath == "D" else 64):
        raise error("bad-argument", f"this data path has {wanted} rows").about(rows)
    if datapath == "F":
        return _layout((_WARPS, 32, "TLane"), (16, 1, "TLane"), (cols, 1, "TCol"))
    return _rows_over("TLane", "TCol", rows, cols)


def tcgen05_atom_layout(instr_shape: str, tensor_shape: Any, dtype: object) -> TileLayout:
    """Which registers a `tcgen05.ld` or `tcgen05.st` of this shape fills with a tile."""
    if not isinstance(tensor_shape, tuple | list) or len(tensor_shape) != 2:
        raise error("bad-argument", "`tensor_shape` is rows and columns").about(tensor_shape)
    rows, columns = (constant_count(size, "tensor_shape") for size in tensor_shape)
    bits = prim_type(dtype).bits
    if instr_shape == "32x32b" and (bits == 32 or (bits, rows) == (16, _THREADS)):
        return _rows_over("tid_in_wg", "m", rows, columns)
    if instr_shape not in _ATOMS or bits not in (16, 32) or rows not in (64, _THREADS):
        raise error("bad-argument", "no such instruction moves this many rows of this dtype")
    packed, (width, atom) = 32 // bits, _ATOMS[instr_shape]
    repeats, rest = divmod(columns, width * packed)
    if rest or repeats.bit_count() != 1:
        message = f"the number of columns must be {width * packed} times a power of two"
        raise error("bad-argument", message).about(tensor_shape)
    slabs = [(2, repeats * width // 2, "m")] * (rows == _THREADS)
    steps = [
        (extent or repeats, stride * packed if axis == "m" else stride, axis)
        for extent, stride, axis in [(_WARPS, 1, "wid_in_wg"), *slabs, *atom]
    ]
    return _layout(*steps, *[(packed, 1, "m")] * (packed > 1))


def _fragment(shape: Any, dtype: Any, layout: Any) -> Buffer:
    view: Buffer = alloc_local((layout.storage().size(),), dtype).view(*shape, layout=layout)
    return view


def wg_reg_tile(elem_per_thread: int, dtype: object = "float32") -> Buffer:
    """A tile of 128 rows in registers, one row for each thread of a warpgroup."""
    return alloc_local((_THREADS, elem_per_thread), dtype, layout=wg_local_layout(elem_per_thread))


def alloc_tcgen05_ldst_frag(instr_shape: str, tensor_shape: object, dtype: object) -> Buffer:
    """Registers for a tile that `tcgen05.ld` or `tcgen05.st` moves."""
    return _fragment(tensor_shape, dtype, tcgen05_atom_layout(instr_shape, tensor_shape, dtype))


def alloc_cast_frag(src: object, dtype: object) -> Buffer:
    """Registers of another dtype, in which each thread holds the same elements as in `src`."""
    if not isinstance(src, Buffer):
        raise not_a_buffer(src)
    if src.layout is None:
        raise error("bad-argument", "this buffer has no layout").about(src)
    return _fragment(src.shape, dtype, src.layout)
