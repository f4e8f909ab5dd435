"""The two formats of `torch.save`: a zip, and before that a run of pickles and storages."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np

from . import records
from .allowed import Allowed
from .container import File, Zip
from .dtypes import Array, stored_dtype
from .limits import CheckpointError, check_structure, quoted
from .tensors import Tensors, storage_id
from .unpickler import Bytes, Keys, Unpickler

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_LEGACY_VERSION = 1001
# The latest that PyTorch 2.13 reads.
_NEWEST = {"version": 10, ".data/version": 10, ".format_version": 1}
_DATA = (np.ndarray, np.generic, np.dtype, str, int, float, complex, bytes, bytearray, type(None))


def is_legacy(head: bytes) -> bool:
    return head.startswith(b"\x80") and _LEGACY_MAGIC in head


def read_legacy(file: File) -> object:
    return _checked(_Legacy(file).read())


def _checked(value: object) -> object:
    check_structure(value, (*_DATA, *records.VALUES))
    return value


class _Pickles:
    """Reads the pickles of one file, whose storages come from `storage`."""

    def __init__(
        self, file: File, storage: Callable[[str, int], Array], order: str, torchscript: bool
    ) -> None:
        self.tensors = Tensors(storage, order != sys.byteorder, file.budget)
        self.keys = Keys(file.budget, (np.number, np.bool_, *records.KEYS))
        self.allowed = Allowed(self.tensors, self.keys, torchscript)

    def load(
        self, data: Bytes, start: int, skim: Callable[[object], object] | None = None
    ) -> tuple[object, int]:
        """The pickle at `start`, and where it ends. `skim` gets its storage ids instead."""
        persistent = skim or self.tensors.storage
        reader = Unpickler(data, start, self.keys, self.allowed.resolve, persistent, bool(skim))
        return reader.load(), reader.position


def read_zip(archive: Zip) -> object:
    for name, newest in _NEWEST.items():
        if name in archive:
            version = archive.record(name).strip()
            if not (version.isdigit() and len(version) < 20):
                raise CheckpointError(f"record {name!r} is corrupt: it is not a version")
            if int(version) > newest:
                raise CheckpointError(
                    f"it is from a newer PyTorch: its {name} is {int(version)}, "
                    f"and the latest known is {newest}"
                )
    order = archive.record("byteorder").decode("latin-1") if "byteorder" in archive else "little"
    if order not in ("little", "big"):
        raise CheckpointError(f"it has the unknown byte order {quoted(order)}")
    pickles = _Pickles(
        archive.file,
        lambda key, size: archive.array(f"data/{key}", size),
        order,
        torchscript="constants.pkl" in archive,
    )
    return _checked(pickles.load(archive.record("data.pkl"), 0)[0])


class _Legacy:
    """Pickles of the magic number, version, system, object and storage keys, then the storages."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.widths: dict[str, int] = {}
        self.ranges: dict[str, tuple[int, int]] = {}

    def read(self) -> object:
        data = self.file
        # Storages are little-endian here, whatever the system that wrote them.
        pickles = _Pickles(self.file, self._storage, "little", torchscript=False)
        _, position = pickles.load(data, 0)
        version, position = pickles.load(data, position)
        if type(version) is not int or version != _LEGACY_VERSION:
            raise CheckpointError(f"its version is corrupt or newer than {_LEGACY_VERSION}")
        _, start = pickles.load(data, position)
        # Only the object says how wide each storage's elements are, and so where the next begins.
        _, position = pickles.load(data, start, skim=self._note_width)
        self._locate(*pickles.load(data, position))
        return pickles.load(data, start)[0]

    def _note_width(self, written: object) -> None:
        storage = storage_id(written)
        self.widths.setdefault(storage.key, stored_dtype(storage.dtype).itemsize)

    def _locate(self, keys: object, position: int) -> None:
        data = self.file
        if not isinstance(keys, list) or not all(type(k) is str and k in self.widths for k in keys):
            raise CheckpointError("its list of storages is corrupt")
        for key in keys:
            start = position + 8
            size = int.from_bytes(data[position:start], "little") * self.widths[key]
            position = start + size
            if position > len(data):
                raise CheckpointError(
                    f"it is truncated: storage {quoted(key)} has a size of {size:,} bytes, "
                    f"and {max(len(data) - start, 0):,} are left"
                )
            self.ranges[key] = start, size

    def _storage(self, key: str, needed: int) -> Array:
        if key not in self.ranges:
            raise CheckpointError(f"storage {quoted(key)} is missing")
        start, size = self.ranges[key]
        if size != needed:
            raise CheckpointError(
                f"storage {quoted(key)} has {size:,} bytes, but its declared size is {needed:,}"
            )
        return self.file.array(start, size)
