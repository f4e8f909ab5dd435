"""Telling whether a text is still the one that some code was compiled from.

Code cannot show that alone, because the annotation of a local is not compiled. So a text is noted
while its top level runs, and a text that is first read afterwards needs evidence in its favour.
"""

from __future__ import annotations

import gc
import io
import os
import sys
import time
from contextlib import suppress
from enum import IntEnum
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, FrameType, FunctionType
from typing import Any

from ...ir.site import is_own_module
from ...ir.span import Source
from .bytecode import family, read_locals
from .identity import IdentityMap
from .site import Site, unwrap


class Doubt(IntEnum):
    """How likely a text is to be another version than the one that runs."""

    NONE = 0
    SLIGHT = 1  # Cached bytecode speaks for it, but another process may have written that.
    STRONG = 2


def load_of(namespace: dict[str, Any]) -> object | None:
    """An object that stands for one execution of a module: `reload` makes a new one."""
    spec, loader = namespace.get("__spec__"), namespace.get("__loader__")
    if isinstance(spec, ModuleSpec):
        return spec
    return loader if isinstance(loader, SourceFileLoader) else None  # A script has no spec.


def read_file(path: str) -> Source | None:
    """The file as Python's importer reads it, which a mock of `open` does not affect."""
    try:
        with io.FileIO(path) as file:
            return Source(path, decode_source(file.readall()))
    except (OSError, SyntaxError, ValueError, LookupError):
        return None


def read_through(loader: Any, path: str) -> Source | None:
    """Bytes are asked for, because the `get_source` of zipimport decodes everything as UTF-8."""
    try:
        data = loader.get_data(path)
        return from_lines(path, [data]) if type(data) is str else Source(path, decode_source(data))
    except Exception:  # Any importer may be behind this, and many have no data to give.
        return None


def from_lines(name: str, lines: list[str]) -> Source:
    ended = len(lines) == 1 or any(line.endswith("\n") for line in lines)
    text = ("" if ended else "\n").join(lines).removeprefix("\ufeff")
    return Source(name, io.StringIO(text, newline=None).read())


def registered_source(name: str) -> Source | None:
    """The text that a host has put in `linecache`. One read from a file has a time stamp."""
    entry = getattr(sys.modules.get("linecache"), "cache", {}).get(name, ())
    return from_lines(name, entry[2]) if len(entry) == 4 and entry[1] is None else None


# Texts noted while they run

noted: IdentityMap[Source] = IdentityMap()
"""By code object and by `load_of` a module: its text at the time that it imported irloom."""


def _note_running_texts() -> None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if _is_users_top_level(frame) and not noted.get(frame.f_code):
            name, namespace = frame.f_code.co_filename, frame.f_globals
            is_own_file = namespace.get("__file__") == name
            if source := registered_source(name) or (_file_run_by(frame) if is_own_file else None):
                for code in family(frame.f_code):
                    noted.put(code, source)
                if is_own_file and (load := load_of(namespace)):
                    noted.put(load, source)
        frame = frame.f_back


def _file_run_by(frame: FrameType) -> Source | None:
    """The file, unless the caller holds another text for it, as an editor holds its buffer."""
    name, caller = frame.f_code.co_filename, frame.f_back
    loader = frame.f_globals.get("__loader__")
    # An importer may make Python of another format, such as a notebook.
    source = read_through(loader, name) or (read_file(name) if os.path.isfile(name) else None)
    if source and caller and load_of(frame.f_globals) is None:
        held = [*read_locals(caller).values(), *caller.f_code.co_consts]
        if any(type(each) is str and "def " in each and each != source.text for each in held):
            return None
    return source


def _is_users_top_level(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and not is_own_module(frame.f_globals.get("__name__"))


class _WatchedSpec(ModuleSpec):
    """Each `import` of a loaded module asks its spec whether it is still being initialized."""

    @property
    def _initializing(self) -> bool:
        frame = sys._getframe().f_back
        if frame is not None and _is_users_top_level(frame):
            _note_running_texts()
        return bool(vars(self).get("_initializing"))

    @_initializing.setter
    def _initializing(self, value: bool) -> None:
        vars(self)["_initializing"] = value


def note_importers(*modules: str) -> None:
    """Note the text of whatever imports one of these modules of irloom, now or later."""
    for name in modules:
        spec = sys.modules[name].__spec__
        if type(spec) is ModuleSpec:
            spec.__class__ = _WatchedSpec
    _note_running_texts()


# Evidence about texts that are first read afterwards


def _process_start() -> int:
    """In nanoseconds. Where the system does not say, the present stands in for it."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError, IndexError), io.FileIO("/proc/self/stat") as file:
            # Rounded up, since a program is often written just before it is started.
            ticks = int(file.readall().rpartition(b")")[2].split()[19]) + 2
            age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
            return time.time_ns() - int(age * 1e9)
    return time.time_ns()


_STARTED_AT = _process_start()


def doubt_about_file(site: Site, path: str, is_run_as_file: bool = False) -> Doubt:
    """For a file that is read after the top level of the site's text has finished."""
    namespace = site.globals
    own = path if is_run_as_file else namespace.get("__file__")
    # An editor compiles an unsaved cell under the file's name, but does not run it as that file.
    if not isinstance(own, str) or os.path.basename(own) != os.path.basename(path):
        return Doubt.STRONG
    try:
        status = os.stat(path)
    except OSError:
        return Doubt.NONE  # It is in an archive.
    # On Windows the "change time" is that of creation.
    if (status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns) <= _STARTED_AT:
        return Doubt.NONE
    cached = getattr(load_of(namespace), "cached", None)
    vouched = cached and _was_compiled_from(cached, status) and not is_superseded(site)
    return Doubt.SLIGHT if vouched else Doubt.STRONG


def _was_compiled_from(cached: str, status: os.stat_result) -> bool:
    try:
        with io.FileIO(cached) as file:
            header, compiled_at = file.read(16), os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return False
    stamp = tuple(int.from_bytes(header[at : at + 4], "little") for at in (4, 8, 12))
    # The header has whole seconds only, so the bytecode's own time counts as well.
    recorded = 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF
    return stamp == recorded and compiled_at >= status.st_mtime_ns


def is_superseded(site: Site) -> bool:
    """Whether the site's globals now hold a newer compilation of it, as after a reload."""
    first, *others = site.code.co_qualname.partition(".<locals>")[0].split(".")
    holder = site.globals.get(first)
    for name in others:
        holder = vars(holder).get(name) if issubclass(type(holder), type) else None
    current = unwrap(holder)
    return (
        type(current) is FunctionType
        and _are_namesakes(current.__code__, site.code)
        and not any(each is site.code for each in family(current.__code__))
    )


def _are_namesakes(outer: CodeType, code: CodeType) -> bool:
    """Whether `outer` has the file and the name of `code`, or of a function around that."""
    is_around = f"{code.co_qualname}.".startswith(f"{outer.co_qualname}.")
    return is_around and outer.co_filename == code.co_filename


def is_name_reused(site: Site) -> bool:
    """Whether the same definition has been compiled a second time under the site's file name."""
    name, root = site.code.co_filename, site.root
    return is_superseded(site) or any(
        type(each) is FunctionType
        and each.__code__.co_filename == name
        and each.__globals__ is not site.globals
        and each.__code__.co_qualname == root.co_qualname
        and each.__code__ is not root
        for each in gc.get_objects()
    )


note_importers("irloom", "irloom.parser")
