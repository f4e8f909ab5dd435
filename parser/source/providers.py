"""Where texts may be found. A new kind of host is one more entry in `PROVIDERS`."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from itertools import chain
from types import CodeType
from typing import Any, NamedTuple
from zipimport import zipimporter

from ...ir.display.diagnostics import DiagnosticError
from ...ir.span import Source
from ..text import read_source
from . import interactive
from .bytecode import interactive_lines
from .freshness import changed_since_load, contents_at_import, load_of, read_file
from .site import Site
from .texts import UNREADABLE, cached_sources, parsed


class Provider(NamedTuple):
    """A place to look. Every text that it offers is checked against the running code.

    Some of a definition leaves no trace in code, so it also matters how sure the place is:
    `doubts` says whether a text may be another version than the one that runs, and `guesses`
    that the texts come in no telling order.
    """

    place: str
    sources: Callable[[Site], Iterator[Source]]
    doubts: Callable[[Site], bool] = lambda site: False
    guesses: bool = False


def _working_directories() -> list[str]:
    try:
        current = os.getcwd()
    except OSError:
        current = ""
    return [current, os.environ.get("PWD", "")]


_DIRECTORIES_AT_IMPORT = _working_directories()


def _from_lines(name: str, lines: list[str]) -> Iterator[Source]:
    if lines:
        ended = len(lines) == 1 or any(line.endswith("\n") for line in lines)
        yield read_source(("" if ended else "\n").join(lines), name)


def _registered(site: Site) -> Iterator[Source]:
    """Text that a host has put in `linecache`: IPython, marimo, doctest, the REPL from 3.13."""
    linecache = sys.modules.get("linecache")
    if linecache is None:
        return
    name = site.code.co_filename
    yield from _from_lines(name, interactive_lines(site.code))
    entry = linecache.cache.get(name, ())
    if len(entry) == 4 and entry[1] is None:  # No time stamp: it was not read from a file.
        yield from _from_lines(name, entry[2])
    elif len(entry) == 1 or name.startswith("<"):  # doctest replaces the function itself.
        yield from _from_lines(name, linecache.getlines(name))


def _read_at_import(site: Site) -> Iterator[Source]:
    data = contents_at_import.get(load_of(site.globals))
    if data is not None and site.globals.get("__file__") == site.code.co_filename:
        with suppress(DiagnosticError):
            yield read_source(data, site.code.co_filename)


def _files(site: Site) -> Iterator[Source]:
    """The file, also after a change of directory, or if the code has lost its name in transit."""
    name = site.code.co_filename
    paths = [name, site.globals.get("__file__")]
    if not os.path.isabs(name) and not name.startswith("<"):
        folders = [*_DIRECTORIES_AT_IMPORT, *sys.path]
        paths += [os.path.join(folder, name) for folder in folders if isinstance(folder, str)]
    for path in paths:
        if isinstance(path, str) and os.path.isfile(path):
            try:
                source = read_source(read_file(path, site.globals, site.is_loading), path)
            except (OSError, DiagnosticError):
                continue
            yield source


def _loader(site: Site) -> Iterator[Source]:
    """Zip archives and other importers that keep source."""
    spec = site.globals.get("__spec__")
    loader = site.globals.get("__loader__") or getattr(spec, "loader", None)
    name = site.code.co_filename
    if loader is None or isinstance(loader, SourceFileLoader):
        return
    module = getattr(spec, "name", None) or site.globals.get("__name__")
    # Bytes come first, because zipimport decodes every source as UTF-8.
    attempts: list[Callable[[], Any]] = [
        lambda: loader.get_data(name),
        lambda: loader.get_source(module),
    ]
    if isinstance(loader, zipimporter):  # The archive's name may be relative to an old directory.
        here = partial(os.path.join, _DIRECTORIES_AT_IMPORT[0])
        attempts.append(lambda: zipimporter(here(loader.archive)).get_data(here(name)))
    for attempt in attempts:
        try:
            source = read_source(attempt(), name)
        except Exception:  # Any importer may be behind this, and most have no source to give.
            continue
        yield source


def _earlier_versions(site: Site) -> Iterator[Source]:
    """What the file held when irloom or a traceback last read it."""
    name = site.code.co_filename
    if not name.startswith("<"):
        yield from cached_sources(name)
        entry = getattr(sys.modules.get("linecache"), "cache", {}).get(name, ())
        yield from _from_lines(name, entry[2] if len(entry) == 4 else [])


def _autoreloaded(site: Site) -> Iterator[Source]:
    """IPython's autoreload patches an edited function with code compiled from `ast.unparse`."""
    # While it runs a definition, a refusal is better: it then reloads the whole module, which
    # also replaces what decorators have made.
    if "IPython.extensions.autoreload" not in sys.modules or site.is_loading:
        return
    outer, _, rest = site.code.co_qualname.partition(".")
    is_method = outer == "__autoreload_class__"
    name = rest.partition(".")[0] if is_method else outer
    for source in _files(site):
        with suppress(*UNREADABLE):
            for path in parsed(source).paths():
                if getattr(path[-1], "name", None) == name and (len(path) > 1) == is_method:
                    text = ast.unparse(path[-1])
                    if is_method:
                        text = f"class {outer}:\n    " + text.replace("\n", "\n    ")
                    yield Source(f"<autoreloaded from {source.name}>", text)


def module_sources(namespace: dict[str, Any]) -> Iterator[tuple[Source, CodeType]]:
    """The texts of a module that has not changed on disk, each with empty code of that name."""
    name = namespace.get("__file__")
    if isinstance(name, str):
        site = Site(compile("", name, "exec", dont_inherit=True).replace(co_name=""), namespace)
        for source in chain(_files(site), _loader(site)):
            if not changed_since_load(namespace):
                yield source, site.code


def _changed(site: Site) -> bool:
    return changed_since_load(site.globals)


PROVIDERS = (
    Provider("linecache", _registered),
    Provider("the file", _read_at_import),
    Provider("the file", _files, doubts=_changed),
    Provider("the module's loader", _loader, doubts=_changed),
    Provider("the file", _autoreloaded, guesses=True),
    Provider("earlier versions of the file", _earlier_versions, doubts=lambda site: True),
    Provider("the command line", interactive.command_line),
    Provider("standard input", interactive.redirected_input),
    Provider("strings held by callers", interactive.passed_strings, guesses=True),
    Provider("strings held by callers", interactive.runners_strings, guesses=True),
    Provider("the prompt's history", interactive.latest_entry),
    Provider("strings held by callers", interactive.callers_strings, guesses=True),
    Provider("the prompt's history", interactive.history, guesses=True),
)
