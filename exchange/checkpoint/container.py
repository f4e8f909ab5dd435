"""The bytes of a checkpoint: ranges of the file, and the records of a zip."""

from __future__ import annotations

import io
import mmap
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .dtypes import Array
from .limits import Budget, CheckpointError, quoted

_MAP_FROM = 1 << 20
_TRUNCATED = "it was truncated while it was being read"
_CHUNK = 1 << 18
_LOCAL_HEADER = struct.Struct("<4s22xHH")
# A byte of pickle can become an object of about this size.
_PICKLE_GROWTH = 256


class File:
    """An open file. It can be indexed as bytes can, but is read only as far as that needs."""

    def __init__(self, stream: io.BufferedIOBase, is_mapped: bool, budget: Budget) -> None:
        self._original = stream
        self._stamp = _stamp(stream)
        self.stream = stream if stream.seekable() else io.BytesIO(stream.read())
        self._size = self.stream.seek(0, os.SEEK_END)
        self._map = _map(stream) if is_mapped else None
        self.budget = budget
        budget.add_file(self._size)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self._size)
        self.stream.seek(start)
        if len(data := self.stream.read(max(stop - start, 0))) < stop - start:
            raise CheckpointError(_TRUNCATED)
        return data

    def array(self, start: int, size: int) -> Array:
        if size >= _MAP_FROM and self._map is not None:
            return np.frombuffer(self._map, np.uint8, size, start)
        self.budget.spend(size, "a storage")
        array = np.empty(size, np.uint8)
        self.stream.seek(start)
        if self.stream.readinto(array.data) < size:
            raise CheckpointError(_TRUNCATED)
        return array

    def chunks(self, start: int, size: int) -> Iterator[bytes]:
        """Reads past the map, whose pages would stay in this process once touched."""
        for done in range(start, start + size, _CHUNK):
            yield self[done : min(done + _CHUNK, start + size)]

    def check_unchanged(self) -> None:
        """A file that is saved again during the reading would give a mix of old and new weights."""
        if self.stream is self._original and _stamp(self.stream) != self._stamp:
            raise CheckpointError("it was written to while it was being read")


def _stamp(stream: io.BufferedIOBase) -> tuple[int, int]:
    status = os.fstat(stream.fileno())
    return status.st_size, status.st_mtime_ns


def _map(stream: io.BufferedIOBase) -> mmap.mmap | None:
    """A map in which writing changes only this process's copy; None for a pipe or an empty file."""
    # Linux refuses a private, writable map that is larger than memory and swap.
    for access in (mmap.ACCESS_COPY, mmap.ACCESS_READ):
        with suppress(OSError, ValueError):
            return mmap.mmap(stream.fileno(), 0, access=access)
    return None


def zip_entries(file: File) -> list[zipfile.ZipInfo]:
    try:
        return zipfile.ZipFile(file.stream).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error) as error:
        raise CheckpointError(f"the zip is truncated or corrupt: {error}") from None


class Zip:
    """The records in the folder that holds `data.pkl`."""

    def __init__(self, file: File, entries: list[zipfile.ZipInfo], verify: bool) -> None:
        self.file, self.verify = file, verify
        pickles = [e.filename for e in entries if e.filename.rpartition("/")[2] == "data.pkl"]
        if not pickles:
            raise CheckpointError("it is a zip with no `data.pkl`, and not of `.npy` files alone")
        folder = min(pickles, key=len).removesuffix("data.pkl")
        self.entries = {
            entry.filename.removeprefix(folder): entry
            for entry in entries
            if entry.filename.startswith(folder)
        }
        # Records that overlap could make a small file cost any amount to read.
        if (declared := sum(entry.compress_size for entry in entries)) > len(file):
            raise CheckpointError(
                f"its records declare a size of {declared:,} bytes in a file of {len(file):,}"
            )

    def __contains__(self, name: str) -> bool:
        return name in self.entries

    def record(self, name: str) -> bytes:
        """A record that is parsed rather than viewed."""
        entry = self._entry(name)
        if (growth := entry.file_size - 16 * entry.compress_size) > 0:
            self.file.budget.spend(growth * _PICKLE_GROWTH, f"record {quoted(name)}, once parsed,")
        return self.array(name, 0).tobytes()

    def array(self, name: str, needed: int) -> Array:
        entry = self._entry(name)
        if entry.file_size < needed:
            raise CheckpointError(
                f"record {quoted(name)} has {entry.file_size:,} bytes, "
                f"but its declared size is {needed:,}"
            )
        start = self._start(name, entry)
        if entry.compress_type == zipfile.ZIP_DEFLATED:
            array = self._inflate(name, start, entry)
        elif entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & 1:
            raise CheckpointError(f"record {quoted(name)} is encrypted or oddly compressed")
        elif entry.file_size != entry.compress_size:
            raise CheckpointError(f"record {quoted(name)} is corrupt: it declares two sizes")
        else:
            array = self.file.array(start, entry.file_size)
        if self.verify and entry.CRC:  # PyTorch can be told to leave checksums out.
            checksum = 0
            for chunk in (
                [array.data] if array.base is None else self.file.chunks(start, array.size)
            ):
                checksum = zlib.crc32(chunk, checksum)
            if checksum != entry.CRC:
                raise CheckpointError(f"record {quoted(name)} is corrupt: its checksum is wrong")
        return array

    def _entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self.entries:
            raise CheckpointError(f"record {quoted(name)} is missing")
        return self.entries[name]

    def _start(self, name: str, entry: zipfile.ZipInfo) -> int:
        data, offset = self.file, entry.header_offset
        if 0 <= offset <= len(data) - _LOCAL_HEADER.size:
            header = data[offset : offset + _LOCAL_HEADER.size]
            signature, name_size, extra_size = _LOCAL_HEADER.unpack(header)
            start: int = offset + _LOCAL_HEADER.size + name_size + extra_size
            if signature == b"PK\x03\x04" and start + entry.compress_size <= len(data):
                return start
        raise CheckpointError(f"record {quoted(name)} is corrupt: it is not where the zip says")

    def _inflate(self, name: str, start: int, entry: zipfile.ZipInfo) -> Array:
        self.file.budget.spend(entry.file_size, f"compressed record {quoted(name)}")
        array, filled = np.empty(entry.file_size, np.uint8), 0
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            for chunk in self.file.chunks(start, entry.compress_size):
                while not inflater.eof and (piece := inflater.decompress(chunk, _CHUNK)):
                    if filled + len(piece) > array.size:
                        raise zlib.error("it is longer than its declared size")
                    array[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
                    filled += len(piece)
                    chunk = inflater.unconsumed_tail
            if filled < array.size:
                raise zlib.error("it is shorter than its declared size")
        except zlib.error as error:
            raise CheckpointError(f"record {quoted(name)} is corrupt: {error}") from None
        return array
