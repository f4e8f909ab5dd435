"""From IR to the members of an archive."""

from __future__ import annotations

import json
import math
import struct
import sys
from array import array
from collections.abc import Sequence
from enum import Enum
from typing import Any

from ..data import Data
from ..expr import Op
from ..node import Node
from ..python_values import as_data
from .container import VERSION, ArchiveError, Members
from .table import Kind, flatten

COLUMNS = ("rows", "operands", "places", "spans")
TYPECODES = {2: "H", 4: "I"}
_JSON_TYPES = (type(None), bool, int, str)
_MOST_INTEGER_BITS = 8192


def encode(root: object) -> Members:
    if not isinstance(root, Node | Data | tuple | list | dict):
        if type(root).__module__.startswith("tvm."):
            raise TypeError("`save` takes irloom's IR, not TVM's: convert it with `from_tvm`")
        raise TypeError(f"`save` takes IR, not {type(root).__name__}")
    arrays: list[bytes] = []

    def describe(value: Any) -> tuple[Kind, Sequence[Any]] | None:
        cls = type(value)
        if cls is int and value.bit_length() > _MOST_INTEGER_BITS:
            raise ArchiveError(f"it holds an integer of over {_MOST_INTEGER_BITS} bits")
        if cls in _JSON_TYPES:
            return None
        # JSON has no infinity, and only one NaN.
        if isinstance(value, float) and not isinstance(value, Enum):
            return None if math.isfinite(value) else (("float",), _bits(value))
        if cls is bytes:
            arrays.append(value)
            return ("bytes",), ()
        if isinstance(value, Op):
            return ("op", value.name), ()
        if isinstance(value := as_data(value), Data) and hasattr(value, "tag"):
            parts = value.parts()
            return ("data", value.tag, len(parts)), parts
        what = "dict whose keys are not strings" if isinstance(value, dict) else cls.__name__
        raise ArchiveError(f"it holds a {what}, which is not a node, `Data` or a plain value")

    table, _ = flatten(root, describe)
    columns = [getattr(table, name) for name in COLUMNS]
    width = 2 if max(max(column, default=0) for column in columns) < 1 << 16 else 4
    integers = array(TYPECODES[width])
    for column in columns:
        integers.fromlist(column.tolist())
    if sys.byteorder == "big":
        integers.byteswap()
    header = {
        "version": VERSION,
        "width": width,
        "lengths": [len(column) for column in columns],
        "kinds": [_spelled(kind) for kind in table.kinds],
        "constants": table.constants,
        "sources": [(source.name, source.text) for source in table.sources],
    }
    return Members(json.dumps(header, separators=(",", ":")).encode(), integers.tobytes(), arrays)


def _bits(value: float) -> tuple[int, ...]:
    return struct.unpack("<Q", struct.pack("<d", value))


def _spelled(kind: Kind) -> str:
    if kind[0] == "node":
        _, cls, tracked = kind
        fields = ",".join(field.name for field in cls.node_fields)
        return f"{'node' if tracked else 'untracked'} {fields} {cls.tag}"
    if kind[0] == "data":
        return f"data {kind[2]} {kind[1]}"
    if kind[0] == "attrs":
        return f"attrs {json.dumps(kind[1], separators=(',', ':'))}"
    return " ".join(map(str, kind))
