"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import io
import os
import stat
from collections.abc import Callable
from typing import IO


def replace_file(path: str, write: Callable[[IO[bytes]], object]) -> None:
    """Replace the file at `path`, or the one that it links to, in a single step."""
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
        if old is not None:
            with contextlib.suppress(AttributeError, OSError):  # Few may give a file away.
                os.chown(temporary, old.st_uid, old.st_gid)
            os.chmod(temporary, stat.S_IMODE(old.st_mode))
        os.replace(temporary, real)
    except BaseException as failure:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(failure, OSError) and failure.filename == temporary:
            raise OSError(failure.errno, failure.strerror, path) from None
        raise
