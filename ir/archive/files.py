"""Writing a file so that a failure leaves the old one whole, and nothing about it is lost."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import shutil
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO


def replace_file(
    path: str, write: Callable[[IO[bytes]], object], expected: bytes | None = None
) -> None:
    """Give new contents to the file at `path`, or to the one that it links to.

    They go to a temporary file first. If the old file no longer holds `expected`, it is left alone.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old is not None and not stat.S_ISREG(old.st_mode):  # A device or a pipe must stay one.
        with open(path, "wb") as stream:
            write(held := io.BytesIO())
            stream.write(held.getbuffer())
        return
    if old is not None:
        os.close(os.open(path, os.O_WRONLY))  # Renaming would get round a read-only file.
    real = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(real), f".irloom-{os.urandom(8).hex()}.tmp")
    mode = 0o666 if old is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        can_rename = old is None or _make_alike(temporary, real, old)
        if expected is not None and Path(real).read_bytes() != expected:
            raise OSError(errno.EAGAIN, "it changed meanwhile, so it was not written", path)
        if can_rename:
            os.replace(temporary, real)
        else:
            _overwrite(real, temporary)
    except OSError as failure:
        if failure.errno and failure.filename in (temporary, None):
            raise OSError(failure.errno, failure.strerror, path) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def _make_alike(new: str, path: str, old: os.stat_result) -> bool:
    """Give `new` all that `path` has besides its contents, and say whether that was possible."""
    if sys.platform != "linux" or old.st_nlink > 1:  # Elsewhere Python cannot read an ACL.
        return False
    try:
        os.chown(new, old.st_uid, old.st_gid)
        wanted, inherited = _attributes(path), _attributes(new)
        for name in inherited.keys() - wanted.keys():
            os.removexattr(new, name)
        for name, value in wanted.items() - inherited.items():
            os.setxattr(new, name, value)
        os.chmod(new, stat.S_IMODE(old.st_mode))
    except OSError:  # Few may give a file away.
        return False
    return True


def _attributes(path: str) -> dict[str, bytes]:
    """The extended attributes, among which is the access control list."""
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as failure:
        if failure.errno != errno.ENOTSUP:
            raise
        return {}


def _overwrite(path: str, new: str) -> None:
    """Copy `new` into the file itself, and put the old contents back if that fails."""
    before = io.BytesIO(Path(path).read_bytes())
    try:
        with open(new, "rb") as contents:
            _fill(path, contents)
    except BaseException:
        _fill(path, before)
        raise


def _fill(path: str, contents: IO[bytes]) -> None:
    with open(path, "r+b") as file:  # Not emptied first, so a full disk has room for the old.
        shutil.copyfileobj(contents, file)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
