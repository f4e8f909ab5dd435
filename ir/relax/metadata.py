"""The weights that TVM's `script(show_meta=True)` puts before a program, read without TVM.

They are JSON: a list of rows, each `{"type": ..., "data": ...}`, in which a row names an earlier
one by its position. Only the rows that the program asks for are decoded, and no code is run.
"""

from __future__ import annotations

import base64
import json
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..display.diagnostics import error
from ..expr import IntImm, Range, describe
from ..target import Target, VDevice, make_target
from ..types import INT32, NARROW_FLOATS, prim_type
from .constants import TensorData, constant_of
from .distributed import checked_placement, device_mesh
from .nodes import Constant
from .types import DTensorType

_TENSOR_MAGIC = 0xDD5E40F096B4A13F
_TENSOR_HEAD = struct.Struct("<Q16xiBBH")
"""The magic number; past the device, the rank; and DLPack's dtype as code, bits and lanes."""
_SIZED_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_NAMED_CODES = dict(enumerate(("bool", *NARROW_FLOATS), start=6))
_MOST_DIMS = 64
_PLAIN_ROWS = ("None", "bool", "int", "float", "ffi.String", "target.TargetKind")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, struct.error) as e:
        message = f"this is not metadata as TVM prints it: {type(e).__name__}: {str(e)[:100]!r}"
        raise error("bad-constant", message) from None


def _tensor(encoded: str) -> TensorData:
    stored = base64.b64decode(encoded, validate=True)
    magic, rank, code, bits, lanes = _TENSOR_HEAD.unpack_from(stored)
    if magic != _TENSOR_MAGIC or not 0 <= rank <= _MOST_DIMS or lanes != 1:
        raise ValueError("a tensor has a damaged header")
    dtype = prim_type(_NAMED_CODES.get(code) or f"{_SIZED_CODES[code]}{bits}")
    *shape, size = struct.unpack_from(f"<{rank + 1}q", stored, _TENSOR_HEAD.size)
    raw = stored[_TENSOR_HEAD.size + 8 * (rank + 1) :]
    if min(shape, default=0) < 0 or not len(raw) == size == math.prod(shape) * -(-dtype.bits // 8):
        raise ValueError("a tensor's elements do not fill its shape")
    if dtype.bits < 8 and dtype != "bool":  # TVM packs these, and a `TensorData` does not.
        raise error("not-implemented", f"irloom does not read {dtype} tensors from metadata")
    return TensorData(dtype, tuple(shape), raw)


class _Rows:
    def __init__(self, rows: list[Any]) -> None:
        self.rows = rows
        self.decoded: dict[tuple[Any, int], Any] = {}

    def data(self, position: int, kind: str) -> Any:
        if self.kind(position) != kind:
            raise ValueError(f"row {position} is not a {kind}")
        return self.rows[position].get("data")

    def kind(self, position: int) -> str:
        return str(self.rows[position]["type"])

    def mapping(self, position: int) -> dict[str, int]:
        pairs = self.data(position, "ffi.Map")
        keys = [self.data(key, "ffi.String") for key in pairs[::2]]
        return dict(zip(keys, pairs[1::2], strict=True))

    def plain(self, position: int, in_list: bool = False) -> Any:
        """A number, a string or a flat list of them."""
        kind = self.kind(position)
        if kind == "ffi.Array" and not in_list:
            return [self.plain(item, True) for item in self.data(position, kind)]
        if kind not in _PLAIN_ROWS:
            raise ValueError(f"row {position} is not a plain value")
        return self.data(position, kind)

    def once(self, read: Any, position: int) -> Any:
        """Many rows may name one large row, which must not be decoded for each of them."""
        key = read.__name__, position
        if key not in self.decoded:
            self.decoded[key] = None if self.kind(position) == "None" else read(position)
        return self.decoded[key]

    def tensor(self, position: int) -> TensorData:
        return _tensor(self.data(position, "ffi.Tensor"))

    def target(self, position: int) -> Target:
        fields = self.data(position, "target.Target")
        options = self.mapping(fields["attrs"]) | {k: fields[k] for k in ("kind", "tag", "keys")}
        config = {k: self.plain(row) for k, row in options.items() if not k.startswith("feature.")}
        return make_target(config, self.once(self.target, fields["host"]))

    def vdevice(self, position: int) -> VDevice:
        fields = self.data(position, "relax.VDevice")
        scope = self.data(fields["memory_scope"], "ffi.String")
        return VDevice(self.once(self.target, fields["target"]), int(fields["vdevice_id"]), scope)

    def mesh(self, position: int) -> Any:
        fields = self.data(position, "relax.distributed.DeviceMesh")
        ids = self.plain(fields["device_ids"])
        if self.kind(fields["device_range"]) != "None":
            ids = Range(IntImm(int(ids[0]), INT32), IntImm(len(ids), INT32))
        return device_mesh(self.data(fields["shape"], "ffi.Shape"), ids)

    def placement(self, position: int) -> str:
        listed = self.data(position, "relax.distributed.Placement")["dim_specs"]
        kind = "relax.distributed.PlacementSpec"
        specs = [self.data(spec, kind) for spec in self.data(listed, "ffi.Array")[:_MOST_DIMS]]
        return ", ".join("R" if spec["kind"] else f"S[{spec['axis']}]" for spec in specs)

    def constant(self, position: int) -> Constant:
        fields = self.data(position, "ir.GenericConst")
        ty, spread = fields["ty"], None
        if self.kind(ty) == "relax.DTensorType":
            spread = self.data(ty, "relax.DTensorType")
            ty = spread["tensor_ty"]
        vdevice = self.once(self.vdevice, self.data(ty, "relax.TensorType")["vdevice"])
        made = constant_of(self.once(self.tensor, fields["value"]), vdevice)
        if spread is None:
            return made
        mesh = self.once(self.mesh, spread["device_mesh"])
        placement = checked_placement(self.once(self.placement, spread["placement"]), mesh)
        return Constant(made.value, DTensorType(made.ty, mesh, placement))


class _Listed:
    """The values of one class. Each use makes its own node, which has the place of that use."""

    __slots__ = ("_positions", "_rows")
    exposed = ()

    def __init__(self, rows: _Rows, positions: list[int]) -> None:
        self._rows, self._positions = rows, positions

    def __getitem__(self, index: object) -> Constant | TensorData:
        if type(index) is not int or not 0 <= index < len(self._positions):
            message = f"the metadata has {len(self._positions)} of these, counted from 0"
            raise error("bad-index", message).about(index)
        rows, position = self._rows, self._positions[index]
        with _reading():
            kind = rows.kind(position)
            if kind == "ffi.Tensor":
                return rows.once(rows.tensor, position)  # type: ignore[no-any-return]
            if kind == "ir.GenericConst":
                return rows.constant(position)
        message = f"irloom reads tensors and constants from metadata, but not {kind[:60]!r}"
        raise error("not-implemented", message)


class Metadata:
    """What a program reads as `metadata["ir.GenericConst"][0]`."""

    __slots__ = ("_listed",)
    exposed = ()

    def __init__(self, listed: dict[str, _Listed]) -> None:
        self._listed = listed

    def __getitem__(self, kind: object) -> _Listed:
        if not isinstance(kind, str) or kind not in self._listed:
            raise error("bad-index", "the metadata has no values of this class").about(kind)
        return self._listed[kind]


def load_json(json_str: str) -> Metadata:
    """Stands for `tvm.ir.load_json` in a text."""
    if not isinstance(json_str, str):
        message = f"expected a string, found {describe(json_str)}"
        raise error("bad-argument", message).about(json_str)
    with _reading():
        graph = json.loads(json_str)
        rows = _Rows(graph["nodes"])
        lists = rows.mapping(graph["root_index"])
        return Metadata({k: _Listed(rows, rows.data(row, "ffi.Array")) for k, row in lists.items()})
