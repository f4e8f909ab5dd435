"""Whether a file has been written since the running code was loaded from it."""

from __future__ import annotations

import os
import sys
import time
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from ...ir.span import Source
from .identity import IdentityMap
from .site import Site


def load_of(namespace: dict[str, Any]) -> object | None:
    """An object that stands for one execution of a module: `reload` makes a new one."""
    spec, loader = namespace.get("__spec__"), namespace.get("__loader__")
    if isinstance(spec, ModuleSpec):
        return spec
    return loader if isinstance(loader, SourceFileLoader) else None  # A script has no spec.


def _loads_in_progress() -> IdentityMap[bool]:
    """The main script, and the modules whose import has led to irloom's."""
    loads: IdentityMap[bool] = IdentityMap()
    main = sys.modules.get("__main__")
    namespaces = [vars(main)] if isinstance(main, ModuleType) else []
    frame = sys._getframe().f_back
    while frame is not None:
        namespaces.append(frame.f_globals)
        frame = frame.f_back
    for load in filter(None, map(load_of, namespaces)):
        loads.put(load, True)
    return loads


_IMPORTED_AT = time.time_ns()
_loaded_earlier = _loads_in_progress()


def changed_since_load(site: Site, source: Source) -> bool:
    """True only on evidence. Without bytecode on disk there may be none."""
    load = load_of(site.globals)
    if load is None or site.globals.get("__file__") != source.name:
        return False
    try:
        status = os.stat(source.name)
        # A time in the future is a wrong clock, not an edit.
        recent = _IMPORTED_AT < status.st_mtime_ns <= time.time_ns()
        if _loaded_earlier.get(load):
            return recent
        cached = getattr(load, "cached", None)
        if cached is None or site.is_loading:
            return False
        with open(cached, "rb") as file:
            header, written = file.read(16), os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return False
    if written < _IMPORTED_AT and not _can_refresh(cached):
        # This bytecode may have been out of date all along, and ignored.
        return False
    # The header has whole seconds only, so the bytecode's own time counts as well.
    return (recent and status.st_mtime_ns > written) or _header_differs(header, status)


def _can_refresh(cached: str) -> bool:
    return not sys.dont_write_bytecode and os.access(os.path.dirname(cached), os.W_OK)


def _header_differs(header: bytes, status: os.stat_result) -> bool:
    flags, modified, size = (int.from_bytes(header[at : at + 4], "little") for at in (4, 8, 12))
    recorded = int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF
    return flags == 0 and status.st_ctime_ns > _IMPORTED_AT and (modified, size) != recorded
