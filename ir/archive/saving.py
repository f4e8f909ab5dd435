"""Saving IR to a file, and loading it without importing or running anything that the file names."""

from __future__ import annotations

import os
from typing import Any

from .container import ArchiveError, is_archive, read_members, write_members
from .decoding import decode
from .encoding import encode

__all__ = ["ArchiveError", "is_archive", "load", "save"]


def save(obj: object, path: str | os.PathLike[str]) -> None:
    """Write a node, or a tuple or dict of nodes, with its spans and the lines that they cover.

    If this fails, whatever was at `path` is still there.
    """
    if isinstance(obj, str | bytes | os.PathLike):
        raise TypeError("`save` takes the IR first and the path second")
    target = os.fspath(path)
    try:
        members = encode(getattr(obj, "ir_module", obj))
        decode(members)  # Now is the time to learn that it would not load.
    except ArchiveError as problem:
        raise ArchiveError(f"cannot save {target}: {problem}") from None
    write_members(members, target)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. A file that is not a sound archive raises `ArchiveError`."""
    target = os.fspath(path)
    try:
        return decode(read_members(target))
    except ArchiveError as problem:
        raise ArchiveError(f"cannot load {target}: {problem}") from None
