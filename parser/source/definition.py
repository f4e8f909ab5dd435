"""`locate`: from a function or class to its definition."""

from __future__ import annotations

import ast
import sys
from collections.abc import Mapping
from types import CodeType, FunctionType

from ...ir.span import Source
from .bytecode import OPTIMIZED, evaluated_annotations, family, written_name
from .providers import module_sources
from .scope import capture
from .search import find_source, refuse
from .site import Site, class_sites, methods_of, unwrap
from .texts import UNREADABLE, Path, Scope, Text, parsed


class Definition:
    """A function or class as it was written, checked against the code that is running.

    `tree` is a node of the whole text's syntax tree, which is shared: do not change it.
    `names` holds the outer names that the definition mentions, as they were when it was located
    and without builtins. `signature_names` has the names of an enclosing class body on top.
    `lost` are names of enclosing scopes whose values cannot be known; no global stands in for them.
    `annotations` are those that Python has evaluated, by parameter name and "return".
    """

    __slots__ = ("annotations", "lost", "names", "signature_names", "source", "tree")

    def __init__(
        self,
        tree: Scope,
        source: Source,
        names: Mapping[str, object],
        signature_names: Mapping[str, object],
        lost: frozenset[str],
        annotations: dict[str, object],
    ) -> None:
        self.tree = tree
        self.source = source
        self.names = names
        self.signature_names = signature_names
        self.lost = lost
        self.annotations = annotations

    @property
    def text(self) -> str:
        """The whole file, cell or entry, in which the positions of `tree` count."""
        return self.source.text

    @property
    def filename(self) -> str:
        return self.source.name

    def __repr__(self) -> str:
        name = getattr(self.tree, "name", "lambda")
        return f"<Definition of {name} at {self.filename}:{self.tree.lineno}>"


def locate(obj: object) -> Definition:
    """The verified syntax tree, text, file name and visible names of a function or class.

    Raises `SourceUnavailableError` rather than return a text that is not the one running.
    """
    target = unwrap(obj)
    if isinstance(target, FunctionType):
        site = Site(target.__code__, target.__globals__, target)
        text, path = find_source(site)
        annotations = evaluated_annotations(target)
        if "marimo" in sys.modules:
            annotations = {written_name(name): value for name, value in annotations.items()}
    elif isinstance(target, type):
        text, path, site = _find_class(target)
        annotations = {}
    else:
        raise TypeError(f"expected a Python function or a class, not {type(obj).__name__}")
    return Definition(path[-1], text.source, *capture(text, path, site, target), annotations)


def _find_class(cls: type) -> tuple[Text, Path, Site]:
    """A class keeps no code of its own: its methods lead to it, or else the running frames."""
    found: dict[tuple[str, int], tuple[Text, Path, Site]] = {}
    for method in methods_of(cls):
        site = Site(method.__code__, method.__globals__, method)
        text, path = find_source(site)
        if len(path) > 1 and isinstance(path[-2], ast.ClassDef):
            found[text.source.text, path[-2].lineno] = text, path[:-1], site
    if len(found) == 1:
        return found.popitem()[1]
    sites = class_sites(cls) or _sites_in_module(cls)
    if len(sites) == 1:
        return *find_source(sites[0]), sites[0]
    reason = (
        "several classes have this name, and nothing tells which one it is"
        if sites
        else "no running code defines it, and no text of its module does"
    )
    advice = "Apply the decorator where the class is defined, or pass the text to `parse`."
    raise refuse(f"class `{cls.__qualname__}`", f"{reason}. {advice}")


def _sites_in_module(cls: type) -> list[Site]:
    """For a class without methods whose module has finished: no code is left to check against."""
    namespace = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    line = vars(cls).get("__firstlineno__")
    for source, blank in module_sources(namespace):
        try:
            units = parsed(source).compiled(blank)
        except UNREADABLE:
            continue
        bodies: list[CodeType] = [
            body.replace(co_filename=source.name)
            for unit in units
            for body in family(unit)[1:]
            if body.co_qualname == cls.__qualname__ and not body.co_flags & OPTIMIZED
        ]
        return [Site(body, namespace) for body in bodies if line in (None, body.co_firstlineno)]
    return []
