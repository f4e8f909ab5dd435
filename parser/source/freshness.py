"""Reading files, and telling whether one has been written since its module was loaded."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any

from .identity import IdentityMap

_IMPORTED_AT = time.time_ns()


def load_of(namespace: dict[str, Any]) -> object | None:
    """An object that stands for one execution of a module: `reload` makes a new one."""
    spec, loader = namespace.get("__spec__"), namespace.get("__loader__")
    if isinstance(spec, ModuleSpec):
        return spec
    return loader if isinstance(loader, SourceFileLoader) else None  # A script has no spec.


def _read_importers() -> IdentityMap[bytes]:
    """The main script and the modules that are importing irloom, which may be edited later."""
    contents: IdentityMap[bytes] = IdentityMap()
    frame = sys._getframe().f_back
    while frame is not None:
        code, namespace = frame.f_code, frame.f_globals
        load = load_of(namespace) if code.co_name == "<module>" else None
        own = str(namespace.get("__name__")).partition(".")[0] == "irloom"
        if load and not own and os.path.isfile(code.co_filename):
            with suppress(OSError), open(code.co_filename, "rb") as file:
                contents.put(load, file.read())
        frame = frame.f_back
    return contents


contents_at_import = _read_importers()
"""By `load_of` a module."""

_changed: IdentityMap[bool] = IdentityMap()


def read_file(path: str, namespace: dict[str, Any], is_loading: bool) -> bytes:
    """Read a file, and note any evidence that it is newer than the module of this namespace."""
    with open(path, "rb") as file:
        before = os.fstat(file.fileno())
        data = file.read()
        after = os.fstat(file.fileno())
    load = load_of(namespace)
    if load and namespace.get("__file__") == path:
        first = contents_at_import.get(load)
        if first is not None:
            _changed.put(load, first != data)
        elif not is_loading and _written_since(getattr(load, "cached", None), before, after):
            _changed.put(load, True)
    return data


def changed_since_load(namespace: dict[str, Any]) -> bool:
    """Whether `read_file` has found evidence of a change. There is not always any to find."""
    return bool(_changed.get(load_of(namespace)))


def _written_since(cached: str | None, before: os.stat_result, after: os.stat_result) -> bool:
    if before.st_ctime_ns <= _IMPORTED_AT:
        return False
    # Where reading moves the access time, an import that read this text would have moved it too.
    unread = before.st_atime_ns < before.st_mtime_ns <= after.st_atime_ns
    try:
        with open(cached or "", "rb") as file:
            header, compiled_at = file.read(16), os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return unread
    flags, modified, size = (int.from_bytes(header[at : at + 4], "little") for at in (4, 8, 12))
    refreshed = not sys.dont_write_bytecode and os.access(os.path.dirname(file.name), os.W_OK)
    if flags or not refreshed:  # The bytecode has no time stamp, or may have been stale all along.
        return unread
    recorded = int(before.st_mtime) & 0xFFFFFFFF, before.st_size & 0xFFFFFFFF
    # The header has whole seconds only, so the bytecode's own time counts as well.
    return (modified, size) != recorded or compiled_at < before.st_mtime_ns <= time.time_ns()
