"""Choosing, among the texts on offer, the one that the running code came from."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from itertools import zip_longest
from types import CodeType, FunctionType
from typing import NamedTuple

from ...ir.display.tracebacks import brief_traceback
from ...ir.span import Source
from .bytecode import family, written_name
from .check import agrees, compiles_to, uncompiled, unverifiable
from .freshness import Doubt, is_superseded, load_of, noted
from .identity import IdentityMap
from .providers import PROVIDERS, Provider
from .rewriting import is_rewritten
from .site import Site
from .texts import UNREADABLE, Path, Scope, Text, parsed


class SourceUnavailableError(OSError):
    """No text can be found that is known to be the source of a definition."""

    def _render_traceback_(self) -> list[str]:
        return brief_traceback(type(self).__name__, str(self))


class _Origin(NamedTuple):
    """The text first seen for some code."""

    source: Source
    doubt: Doubt
    checked: bool = False


class _Match(NamedTuple):
    text: Text
    path: Path
    exact: bool  # The whole of the site's root compiles from it.


_origins: IdentityMap[_Origin] = IdentityMap()
"""By code object, and by `load_of` a module. Trees are not kept here, only in the bounded cache."""


def find_source(site: Site, annotated: bool = True) -> tuple[Text, Path]:
    """The text that the site's code was compiled from, and the definition in it.

    A caller that reads no annotations can say so, and is not refused for their sake.
    """
    origin = _origins.get(site.code)
    if origin is not None and origin.checked:
        text = parsed(origin.source, site.code)
        if path := text.find(site.code):
            return text, path
    refusal = None
    for provider in _providers(site):
        matches = _matches(site, provider)
        for match in _best_guess(site, matches) if provider.guesses else matches:
            doubt = provider.doubts(site, match.text)
            hidden = _hidden(site, match.path[-1], doubt)
            if doubt and _is_loose(site, match):
                refusal = refusal or _changed_unseen(match, "a tool has rewritten the running code")
            elif hidden and annotated:
                refusal = refusal or _changed_unseen(match, _untraceable(hidden[0]))
            else:
                if not hidden:
                    _remember(site, match, doubt)
                return match.text, match.path
    raise _unavailable(site, refusal or _not_found(site))


def doubt_about(site: Site) -> Doubt:
    """About the text that `find_source` has given for the site."""
    origin = _origins.get(site.code)
    return Doubt.STRONG if origin is None else origin.doubt


def _providers(site: Site) -> Iterator[Provider]:
    if origin := _origins.get(site.code):
        yield _remembered(origin)
    # A text that was first seen for a module says nothing about the code of another load.
    origin = None if site.is_loading else _origins.get(load_of(site.globals))
    if origin and not noted.get(site.code) and not is_superseded(site):
        yield _remembered(origin)
    yield from PROVIDERS


def _remembered(origin: _Origin) -> Provider:
    return Provider("", lambda site: iter([origin.source]), lambda site, text: origin.doubt)


def _matches(site: Site, provider: Provider) -> Iterator[_Match]:
    for source in provider.sources(site):
        try:
            text = parsed(source, site.code)
            path = text.find(site.code)
        except UNREADABLE:
            continue
        if path:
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


def _hidden(site: Site, node: Scope, doubt: Doubt) -> list[ast.AST]:
    """The parts in which another version of the text could differ unseen."""
    if doubt is Doubt.NONE:
        return []
    return unverifiable(node, site) if doubt is Doubt.STRONG else uncompiled(node)


def _is_loose(site: Site, match: _Match) -> bool:
    return not match.exact and is_rewritten(match.text, match.path[-1], site.code)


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


def _remember(site: Site, match: _Match, doubt: Doubt) -> None:
    source = match.text.source
    settled = match.exact and not doubt
    is_new = _origins.get(site.root) is None
    if settled or is_new:
        nested = _Origin(source, doubt, checked=settled)
        for code in family(site.root)[1:]:
            _origins.put(code, nested)
    if is_new:
        _origins.put(site.root, _Origin(source, doubt))
    load = load_of(site.globals)
    if load and source.name == site.globals.get("__file__") and not _origins.get(load):
        _origins.put(load, _Origin(source, doubt))
    _origins.put(site.code, _Origin(source, doubt, checked=True))


# Refusals


def _unavailable(site: Site, reason: str) -> SourceUnavailableError:
    code = site.code
    place = f"{code.co_filename}, line {code.co_firstlineno}"
    return refuse(f"`{written_name(code.co_name)}` ({place})", reason)


def refuse(subject: str, reason: str) -> SourceUnavailableError:
    return SourceUnavailableError(f"source code not available for {subject}: {reason}")


def refuse_compiled(function: object) -> None:
    """Cython and Nuitka make machine code of a function, and keep only its name and place."""
    code = getattr(function, "__code__", None) if type(function) is not FunctionType else None
    if type(code) is CodeType and type(function).__name__.startswith(("cython", "compiled")):
        raise refuse(
            f"`{code.co_name}` ({code.co_filename}, line {code.co_firstlineno})",
            "it has been compiled to machine code. Leave its module out of what Cython or Nuitka "
            f"compiles, and bundle `{os.path.basename(code.co_filename)}` as it is.",
        )


_RELOAD = "Reload the module or restart Python."


def _not_found(site: Site) -> str:
    if os.path.isfile(site.code.co_filename):
        return (
            "the file has changed since it was loaded, or the code was not compiled from it: "
            f"its text does not match the code that is running. {_RELOAD}"
        )
    if getattr(sys, "frozen", False):
        return (
            "the application is frozen without it. Bundle the `.py` file of this module; with "
            "PyInstaller, give its name `pyz+py` in `module_collection_mode`."
        )
    if str(site.globals.get("__file__")).endswith(".pyc"):
        name = os.path.basename(site.code.co_filename)
        return f"only the module's `.pyc` file is there. Bundle `{name}` in its place."
    places = ", ".join(dict.fromkeys(provider.place for provider in PROVIDERS))
    return (
        f"no text that compiles to the running code was found (tried {places}). Put the "
        "definition in a file, register its text in `linecache`, or pass the text to `parse`."
    )


def _changed_unseen(match: _Match, obstacle: str) -> str:
    return (
        f"nothing shows whether {match.text.source.name} has changed since it was loaded, and "
        f"{obstacle}, so the definition cannot be checked. Import `irloom.script` at the top of "
        "that text and run it again, so that irloom reads it as it runs."
    )


def _ambiguous(part: ast.AST) -> str:
    return (
        f"several texts compile to the running code, and {_untraceable(part)}, so they cannot be "
        "told apart. Put a blank line above the definition, register the text in `linecache` "
        "under a name of its own, or pass it to `parse`."
    )


def _untraceable(part: ast.AST) -> str:
    written = ast.unparse(part.annotation if isinstance(part, ast.AnnAssign) else part)
    return f"`{written}` on line {getattr(part, 'lineno', 0)} leaves no trace in bytecode"
