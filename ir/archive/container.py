"""The zip file around an archive's members."""

from __future__ import annotations

import io
import os
import struct
import zipfile
import zlib
from typing import IO, NamedTuple

from .files import replace_file

VERSION = 1
_HEADER = "irloom.json"
_TABLE = "table.bin"
_FREE_BYTES = 1 << 20
_MOST_EXPANSION = 32
"""A file's members hold at most `_FREE_BYTES` plus this many times its size."""
_SMALLEST_COMPRESSED = 1 << 14
"""Inflating less than this takes longer than it is worth."""
_ZIP_FAILURES = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError),
    *(ValueError, OverflowError, NotImplementedError, RuntimeError),
)


class ArchiveError(ValueError):
    """An archive is damaged, too new or names something unknown; or IR cannot be put in one."""

    __module__ = "irloom.ir"


class Members(NamedTuple):
    header: bytes
    table: bytes
    arrays: list[bytes]


def shown(value: object) -> str:
    """Something from the file, made short and safe to print."""
    if isinstance(value, str):
        return repr(value if len(value) <= 80 else value[:80] + "...")
    if isinstance(value, int) and abs(value) < 1 << 64:
        return str(value)
    return "None" if value is None else f"a value of type {type(value).__name__}"


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Whether the file is for `load` and not for `parse`: it starts as a zip, sound or not."""
    if not os.path.isfile(path):  # Reading a pipe would use it up.
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PK\x03\x04"


def read_members(path: str) -> Members:
    with open(path, "rb") as file:
        start = file.read(2)
        if start != b"PK":
            raise ArchiveError("it is not an irloom archive" if start else "the file is empty")
        try:
            return _unzip(file if file.seekable() else io.BytesIO(start + file.read()))
        except ArchiveError:
            raise
        except _ZIP_FAILURES as failure:
            cause = str(failure)[:200] or "it ends too soon"
            raise ArchiveError(f"the zip file is truncated or corrupt ({cause})") from None


def _unzip(file: IO[bytes]) -> Members:
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as zipped:
        entries = {entry.filename: entry for entry in zipped.infolist()}
        if _HEADER not in entries:
            raise ArchiveError(f"it is a zip file but not an irloom archive: it has no {_HEADER}")
        declared = sum(entry.file_size for entry in entries.values())
        if not _is_in_proportion(declared, size):
            raise ArchiveError(
                f"its members declare a size of {declared:,} bytes, in a file of {size:,}"
            )

        def read(name: str) -> bytes:
            entry = entries[name]
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ArchiveError(f"{name} is compressed by a method other than deflate")
            with zipped.open(entry) as member:
                contents = member.read(entry.file_size)  # With no size, it would inflate all.
            if len(contents) != entry.file_size:
                raise EOFError(f"{name} is shorter than its declared size")
            return contents

        arrays: list[bytes] = []
        while (name := _member_name(2 + len(arrays))) in entries:
            arrays.append(read(name))
        return Members(read(_HEADER), read(_TABLE) if _TABLE in entries else b"", arrays)


def _member_name(position: int) -> str:
    return (_HEADER, _TABLE)[position] if position < 2 else f"arrays/{position - 2}.bin"


def _is_in_proportion(contents: int, file_size: int) -> bool:
    return contents <= _FREE_BYTES + _MOST_EXPANSION * file_size


def write_members(members: Members, path: str) -> None:
    replace_file(path, lambda file: _zip(members, file))


def _zip(members: Members, file: IO[bytes]) -> None:
    in_order = (members.header, members.table, *members.arrays)
    named = {_member_name(position): raw for position, raw in enumerate(in_order)}
    for compressible in ((_HEADER, _TABLE), ()):  # If it shrinks too much to load, store it.
        file.seek(0)
        file.truncate()
        with zipfile.ZipFile(file, "w") as zipped:
            for name, contents in named.items():
                entry = zipfile.ZipInfo(name)  # It has a fixed date: equal IR gives equal bytes.
                entry.external_attr = 0o644 << 16
                if name in compressible and len(contents) >= _SMALLEST_COMPRESSED:
                    entry.compress_type = zipfile.ZIP_DEFLATED
                zipped.writestr(entry, contents, compresslevel=1)
        if _is_in_proportion(sum(map(len, named.values())), file.tell()):
            return
