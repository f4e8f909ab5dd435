"""Where texts may be found. A new kind of host is one more entry in `PROVIDERS`."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from typing import NamedTuple
from zipimport import zipimporter

from ...ir.span import Source
from . import interactive, notebooks, travel
from .bytecode import interactive_lines
from .check import compiles_to, uncompiled
from .freshness import (
    Doubt,
    doubt_about_file,
    from_lines,
    is_name_reused,
    load_of,
    noted,
    read_file,
    read_through,
    registered_source,
)
from .rewriting import is_rewritten
from .site import Site
from .texts import UNREADABLE, Text, cached_sources, parsed


class Provider(NamedTuple):
    """A place to look. Every text that it offers is checked against the running code.

    Some of a definition leaves no trace in code, so it also matters how sure the place is:
    `doubts` says how likely a text is to be another version than the one that runs, and `guesses`
    that the texts come in no telling order.
    """

    place: str
    sources: Callable[[Site], Iterator[Source]]
    doubts: Callable[[Site, Text], Doubt] = lambda site, text: Doubt.NONE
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
        yield from_lines(name, lines)


def _registered(site: Site) -> Iterator[Source]:
    """Text that a host has put in `linecache`: IPython, marimo, doctest, the REPL from 3.13."""
    linecache = sys.modules.get("linecache")
    if linecache is None:
        return
    name = site.code.co_filename
    yield from _from_lines(name, interactive_lines(site.code))
    if source := registered_source(name):
        yield source
    elif len(linecache.cache.get(name, ())) == 1 or name.startswith("<"):
        yield from _from_lines(name, linecache.getlines(name))  # doctest replaces this function.


def _noted(site: Site) -> Iterator[Source]:
    if source := noted.get(site.code):
        yield source


def _sent_by_another_process(site: Site) -> Iterator[Source]:
    if not os.path.isfile(site.code.co_filename) or site.globals.get("__name__") == "__main__":
        yield from travel.received(site)


def _paths(site: Site) -> list[str]:
    """The file, also after a change of directory, or if the code has lost its name in transit."""
    name = site.code.co_filename
    paths = [name, site.globals.get("__file__")]
    if not os.path.isabs(name) and not name.startswith("<"):
        folders = [*_DIRECTORIES_AT_IMPORT, *sys.path]
        paths += [os.path.join(folder, name) for folder in folders if isinstance(folder, str)]
    return list(dict.fromkeys(path for path in paths if isinstance(path, str)))


def _files(site: Site) -> Iterator[Source]:
    for path in _paths(site):
        if os.path.isfile(path) and (source := read_file(path)):
            yield source


def _notebook_cells(site: Site) -> Iterator[Source]:
    for path in _paths(site):
        if path.endswith(".ipynb"):
            yield from notebooks.cells(path, site.code)


def _loader(site: Site) -> Iterator[Source]:
    """Zip archives and other importers that keep source."""
    spec = site.globals.get("__spec__")
    loader = site.globals.get("__loader__") or getattr(spec, "loader", None)
    name = site.code.co_filename
    if loader is None or type(loader) is SourceFileLoader:
        return
    found = [read_through(loader, name)]
    if isinstance(loader, zipimporter):  # The archive's name may be relative to an old directory.
        here = partial(os.path.join, _DIRECTORIES_AT_IMPORT[0])
        with suppress(ImportError):
            moved = read_through(zipimporter(here(loader.archive)), here(name))
            found.append(moved and Source(name, moved.text))
    yield from filter(None, found)
    try:
        text = loader.get_source(getattr(spec, "name", None) or site.globals.get("__name__"))
    except Exception:  # Most importers have no source to give.
        return
    yield from _from_lines(name, [text] if text else [])


def stored_sources(site: Site) -> Iterator[Source]:
    yield from _files(site)
    yield from _loader(site)


def _earlier_versions(site: Site) -> Iterator[Source]:
    """What the file held when irloom or a traceback last read it."""
    name = site.code.co_filename
    if not name.startswith("<"):
        yield from cached_sources(name)
        entry = getattr(sys.modules.get("linecache"), "cache", {}).get(name, ())
        yield from _from_lines(name, entry[2] if len(entry) == 4 else [])


def _autoreloaded(site: Site) -> Iterator[Source]:
    """IPython's autoreload patches an edited function with code compiled from `ast.unparse`."""
    # While autoreload is running a definition, a refusal is better: autoreload then reloads the
    # whole module, which also replaces what decorators have made.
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


def _doubt_about_registered(site: Site, text: Text) -> Doubt:
    """A name in `linecache` may have been given to another text since this one ran."""
    if site.is_loading or interactive_lines(site.code):
        return Doubt.NONE
    # Looking for other uses of the name is slow, so it is done only where it can matter.
    path = text.find(site.code) or ()
    if not any(uncompiled(top) or is_rewritten(text, path[-1], site.code) for top in path[:1]):
        return Doubt.NONE
    return Doubt.STRONG if is_name_reused(site) else Doubt.NONE


def _doubt_about_file(site: Site, text: Text) -> Doubt:
    if not site.is_loading:
        is_block = "__file__" not in site.globals and _is_held_by_runner(site, text)
        return doubt_about_file(site, text.source.name, is_run_as_file=is_block)
    if load_of(site.globals) is None and uncompiled(text.tree):
        # An editor may be running a buffer that it has not saved.
        for source in interactive.runners_strings(site):
            with suppress(*UNREADABLE):
                if source.text != text.source.text and _is_rival(parsed(source), text, site):
                    return Doubt.STRONG
    return Doubt.NONE


def _is_held_by_runner(site: Site, text: Text) -> bool:
    """Whether the host that runs the file in blocks holds this definition as the file has it."""
    path = text.find(site.code)
    if not path or not isinstance(path[0], ast.stmt):
        return False
    lines = [text.source.line(n) for n in range(path[0].lineno, (path[0].end_lineno or 0) + 1)]
    written = "\n".join(lines)
    versions = [block for block in interactive.runners_blocks(site) if lines[0] in block]
    return bool(versions) and all(written in block for block in versions)


def _is_rival(other: Text, text: Text, site: Site) -> bool:
    """Whether `other` gives the running code too, but differs in what is not compiled."""
    if not compiles_to(other, site.root):
        return False
    theirs, ours = ({ast.dump(part) for part in uncompiled(each.tree)} for each in (other, text))
    return not theirs <= ours


def _doubt_about_string(site: Site, text: Text) -> Doubt:
    return Doubt.STRONG if interactive.may_be_a_template(site, text.source.text) else Doubt.NONE


PROVIDERS = (
    Provider("linecache", _noted),
    Provider("linecache", _registered, doubts=_doubt_about_registered),
    Provider("linecache", _sent_by_another_process, guesses=True),
    Provider("the file", _files, doubts=_doubt_about_file),
    Provider("the module's loader", _loader, doubts=_doubt_about_file),
    Provider("the file", _autoreloaded, guesses=True),
    Provider("earlier versions of the file", _earlier_versions, lambda site, text: Doubt.STRONG),
    Provider("the command line", interactive.command_line),
    Provider("standard input", interactive.redirected_input),
    Provider(
        "strings held by callers", interactive.passed_strings, _doubt_about_string, guesses=True
    ),
    Provider(
        "strings held by callers", interactive.runners_strings, _doubt_about_string, guesses=True
    ),
    Provider("the file", _notebook_cells, doubts=_doubt_about_file, guesses=True),
    Provider("the prompt's history", interactive.latest_entry),
    Provider(
        "strings held by callers", interactive.callers_strings, _doubt_about_string, guesses=True
    ),
    Provider("the prompt's history", interactive.history, guesses=True),
)
