"""NumPy arrays and enum members in the fields of nodes.

A field holds the value itself. Equality, hashing and the archive see the `Data` that stands for it.
"""

from __future__ import annotations

import sys
from enum import Enum
from typing import Any

from .data import Data
from .display.diagnostics import error

_NUMBER_KINDS = "biufc"


class _Array(Data, tag="ir.Array"):
    __slots__ = ("dtype", "shape", "raw")  # noqa: RUF023  (the order of the parts)

    def __init__(self, array: Any) -> None:
        portable = array.astype(array.dtype.newbyteorder("<"), copy=False)
        self.dtype, self.shape, self.raw = portable.dtype.str, array.shape, portable.tobytes()

    @classmethod
    def from_parts(cls, *parts: Any) -> Any:
        import numpy as np

        dtype, shape, raw = parts
        if type(dtype) is not str or len(dtype) > 4 or dtype[1:2] not in tuple(_NUMBER_KINDS):
            raise ValueError("its dtype is not a number's")
        return np.frombuffer(raw, dtype).reshape(shape)


class _Member(Data, tag="ir.EnumMember"):
    __slots__ = ("module", "enum", "member")  # noqa: RUF023  (the order of the parts)

    def __init__(self, member: Enum) -> None:
        cls = type(member)
        self.module, self.enum = cls.__module__, cls.__qualname__
        # A combination of flags has no name of its own.
        self.member = member.name if member.name in cls.__members__ else member.value

    @classmethod
    def from_parts(cls, *parts: object) -> Any:
        """Only the enums that exist are searched: an archive must not cause an import."""
        module, name, member = parts
        enums = [Enum]
        for base in enums:
            enums += base.__subclasses__()
        for enum in reversed(enums):  # The latest, if a cell has defined it again.
            if (enum.__module__, enum.__qualname__) == (module, name):
                return enum[member] if isinstance(member, str) else enum(member)
        raise LookupError(f"import the module that defines the enum {module}.{name} first")


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def frozen_array(array: Any) -> Any:
    """A copy that nothing can change."""
    if array.dtype.kind not in _NUMBER_KINDS or hasattr(array, "mask"):
        found = "a masked array" if hasattr(array, "mask") else f"an array of {array.dtype}"
        message = f"a node can hold a plain array of NumPy's own numbers, not {found}"
        raise error("bad-argument", message).about(array)
    return array if _is_frozen(array) else _Array.from_parts(*_Array(array).parts())


def _is_frozen(array: Any) -> bool:
    return type(getattr(array.base, "base", None)) is bytes


def as_data(value: object) -> Any:
    """The `Data` that stands for an array or an enum member. Any other value stays as it is."""
    if isinstance(value, Enum):
        return _Member(value)
    return _Array(value) if is_array(value) else value
