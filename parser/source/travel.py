"""Sending the text of definitions to workers, along with the functions that hold them.

joblib and Dask pickle a notebook's function as its code and the globals that it uses, and a
module among those as its name. So the name of a language is the one thing of irloom's that is
sure to travel with a kernel factory, and the text travels in that name's pickle.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ...ir.span import Source
from ..text import compile_quietly
from ..walking import DEFINITIONS, first_line, statements_in
from .bytecode import written_name
from .freshness import from_lines, load_of, note_importers, noted
from .site import Site
from .texts import UNREADABLE

_received: dict[tuple[str, str], Source] = {}


def carry_definitions(module: str) -> None:
    """Have a language's module take along the definitions that use it, when it is pickled."""
    sys.modules[module].__name__ = _CarryingName(module)


class _CarryingName(str):
    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        name = str.__str__(self)
        texts = {(each.name, _definitions_using(name, each.text)) for each in _unshared_sources()}
        return _receive, (name, sorted(each for each in texts if each[1]))


def _receive(module: str, texts: list[tuple[str, str]]) -> str:
    for name, text in texts:
        _received.setdefault((name, text), Source(name, text))
    return module


def received(site: Site) -> Iterator[Source]:
    """Code that was unpickled has no top level running, and no module that was loaded.

    cloudpickle replaces its file name, so any text that has the definition's name is a candidate.
    """
    if not site.is_loading and load_of(site.globals) is None:
        name = written_name(site.code.co_name).strip("<>")
        yield from (each for each in list(_received.values()) if name in each.text)


def _unshared_sources() -> Iterator[Source]:
    """The texts that another process cannot import: cells, entries at a prompt, the script."""
    linecache = sys.modules.get("linecache")
    for cache in ("cache", "_interactive_cache"):
        for name, entry in getattr(linecache, cache, {}).copy().items():
            if len(entry) == 4 and entry[1] is None:
                yield from_lines(name if isinstance(name, str) else name[0], entry[2])
    if script := noted.get(load_of(getattr(sys.modules.get("__main__"), "__dict__", {}))):
        yield script
    yield from list(_received.values())


@lru_cache(maxsize=4096)
def _definitions_using(module: str, text: str) -> str:
    """The text with all lines blank but those of definitions that use a member of the module."""
    members = set(sys.modules[module].__all__)
    lines = text.split("\n")
    kept = [""] * len(lines)
    with suppress(*UNREADABLE):
        for statement in compile_quietly(text, ast.PyCF_ONLY_AST).body:
            if any(isinstance(each, DEFINITIONS) for each in statements_in([statement])):
                own = slice(first_line(statement) - 1, statement.end_lineno)
                if not members.isdisjoint(re.findall(r"\.(\w+)", "\n".join(lines[own]))):
                    kept[own] = lines[own]
    return "\n".join(kept).rstrip()


def watch_importers(module: str) -> None:
    """Record the text of whatever imports a language's module, and let its definitions travel."""
    note_importers(module)
    carry_definitions(module)
