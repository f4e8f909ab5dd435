"""Choosing, among the texts on offer, the one that the running code came from."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from ...ir.display.tracebacks import brief_traceback
from ...ir.span import Source
from .bytecode import family, written_name
from .check import agrees, compiles_to, is_rewritten, unverifiable
from .freshness import load_of
from .identity import IdentityMap
from .providers import PROVIDERS, Provider
from .site import Site
from .texts import UNREADABLE, Path, Text, parsed


class SourceUnavailableError(OSError):
    """No text can be found that is known to be the source of a definition."""

    def _render_traceback_(self) -> list[str]:
        return brief_traceback(type(self).__name__, str(self))


class _Origin(NamedTuple):
    """The text first seen for some code."""

    source: Source
    doubtful: bool  # It may be another version, which compiles to the same code.
    checked: bool = False


class _Match(NamedTuple):
    text: Text
    path: Path
    exact: bool  # The whole of the site's root compiles from it.


_origins: IdentityMap[_Origin] = IdentityMap()
"""By code object, and by `load_of` a module. Trees are not kept here, only in the bounded cache."""


def find_source(site: Site) -> tuple[Text, Path]:
    """The text that the site's code was compiled from, and the definition in it."""
    origin = _origins.get(site.code)
    if origin is not None and origin.checked:
        text = parsed(origin.source)
        if path := text.find(site.code):
            return text, path
    refusal = None
    for provider in _providers(site):
        matches = _matches(site, provider)
        for match in _best_guess(site, matches) if provider.guesses else matches:
            doubtful = provider.doubts(site)
            if doubtful and (obstacle := _obstacle(site, match)):
                refusal = refusal or _changed_unseen(match.text.source, obstacle)
            else:
                _remember(site, match, doubtful)
                return match.text, match.path
    raise _unavailable(site, refusal or _not_found(site))


def _providers(site: Site) -> Iterator[Provider]:
    # A text that was first seen for a module says nothing about code that is loaded anew.
    load = None if site.is_loading else load_of(site.globals)
    for key in (site.code, load):
        if origin := _origins.get(key):
            yield _remembered(origin)
    yield from PROVIDERS


def _remembered(origin: _Origin) -> Provider:
    return Provider("", lambda site: iter([origin.source]), lambda site: origin.doubtful)


def _matches(site: Site, provider: Provider) -> Iterator[_Match]:
    for source in provider.sources(site):
        try:
            text = parsed(source)
        except UNREADABLE:
            continue
        if path := text.find(site.code):
            exact = bool(site.frames) and _compiles_to_root(text, site)
            if exact or agrees(text, path[-1], site):
                yield _Match(text, path, exact)


_inexact: IdentityMap[Source] = IdentityMap()


def _compiles_to_root(text: Text, site: Site) -> bool:
    """A failure is kept, so that a large root is not compared again for each definition in it."""
    if _inexact.get(site.root) is text.source:
        return False
    if compiles_to(text, site.root):
        return True
    _inexact.put(site.root, text.source)
    return False


def _obstacle(site: Site, match: _Match) -> str | None:
    """Why code cannot show that this definition is the same in another version of the text."""
    if hidden := unverifiable(match.path[-1], site):
        return _untraceable(hidden[0])
    if not match.exact and is_rewritten(match.text, match.path[-1], site.code):
        return "an import hook has rewritten the running code"
    return None


def _best_guess(site: Site, matches: Iterator[_Match]) -> list[_Match]:
    """The match to take among equally likely ones, which must not differ in what code omits."""
    found = []
    for match in matches:
        if match.exact and not unverifiable(match.text.tree, site):
            return [match]
        found.append(match)
    found = [match for match in found if match.exact] or found
    hidden = [unverifiable(each.text.tree if each.exact else each.path[-1], site) for each in found]
    for parts in hidden[1:]:
        for first, other in zip_longest(hidden[0], parts):
            if first is None or other is None or ast.dump(first) != ast.dump(other):
                raise _unavailable(site, _ambiguous(first or other))
    return found[:1]


def _remember(site: Site, match: _Match, doubtful: bool) -> None:
    source = match.text.source
    settled = match.exact and not doubtful
    is_new = _origins.get(site.root) is None
    if settled or is_new:
        nested = _Origin(source, doubtful, checked=settled)
        for code in family(site.root)[1:]:
            _origins.put(code, nested)
    if is_new:
        _origins.put(site.root, _Origin(source, doubtful))
    load = load_of(site.globals)
    if load and source.name == site.globals.get("__file__") and not _origins.get(load):
        _origins.put(load, _Origin(source, doubtful))
    _origins.put(site.code, _Origin(source, doubtful, checked=True))


# Refusals


def _unavailable(site: Site, reason: str) -> SourceUnavailableError:
    code = site.code
    place = f"{code.co_filename}, line {code.co_firstlineno}"
    return refuse(f"`{written_name(code.co_name)}` ({place})", reason)


def refuse(subject: str, reason: str) -> SourceUnavailableError:
    return SourceUnavailableError(f"source code not available for {subject}: {reason}")


_RELOAD = "Reload the module or restart Python."


def _not_found(site: Site) -> str:
    if os.path.isfile(site.code.co_filename):
        return (
            "the file has changed since it was loaded, or the code was not compiled from it: "
            f"its text does not match the code that is running. {_RELOAD}"
        )
    places = ", ".join(dict.fromkeys(provider.place for provider in PROVIDERS))
    return (
        f"no text that compiles to the running code was found (tried {places}). Put the "
        "definition in a file, register its text in `linecache`, or pass the text to `parse`."
    )


def _changed_unseen(source: Source, obstacle: str) -> str:
    return (
        f"{source.name} has changed since it was loaded, and {obstacle}, so the definition cannot "
        f"be checked. {_RELOAD}"
    )


def _ambiguous(part: ast.AST) -> str:
    return (
        f"several texts compile to the running code, and {_untraceable(part)}, so they cannot be "
        "told apart. Register the text in `linecache` under a name of its own, or pass it to "
        "`parse`."
    )


def _untraceable(part: ast.AST) -> str:
    written = ast.unparse(part.annotation if isinstance(part, ast.AnnAssign) else part)
    return f"`{written}` on line {getattr(part, 'lineno', 0)} leaves no trace in bytecode"
