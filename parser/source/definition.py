"""`locate`: from a function or class to its definition."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import FunctionType

from ...ir.span import Source
from .bytecode import evaluated_annotations, written_name
from .classes import find_class
from .names import importing
from .scope import Visible, capture
from .search import find_source, refuse_compiled
from .site import Site, being_defined, layers, users_frame
from .texts import Scope


class Definition:
    """A function or class as it was written, checked against the code that is running.

    `tree` is a node of a syntax tree that is shared: do not change it.
    `names` holds the outer names that the definition mentions, as they were when it was located
    and without builtins. `signature_names` has the names of an enclosing class body on top.
    `lost` are names of enclosing scopes whose values cannot be known; no global stands in for them.
    `annotations` are those that Python has evaluated, by parameter name and "return".
    """

    __slots__ = ("annotations", "lost", "names", "signature_names", "source", "tree", "visible")

    def __init__(
        self, tree: Scope, source: Source, visible: Visible, annotations: dict[str, object]
    ) -> None:
        self.tree = tree
        self.source = source
        self.visible = visible
        self.names: Mapping[str, object] = importing(visible.names)
        self.signature_names: Mapping[str, object] = (
            self.names
            if visible.signature_names is visible.names
            else importing(visible.signature_names)
        )
        self.lost = visible.lost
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


def as_written(item: object) -> object:
    """The decorated function, without any wrappers that an import hook has put around it."""
    if type(item) is FunctionType and "__wrapped__" not in item.__dict__:
        return item
    refuse_compiled(item)
    site = being_defined(item)
    if site is None or site.frames[0] is not users_frame():
        return item
    written = getattr(find_source(site)[1][-1], "decorator_list", ())
    is_innermost = written and site.frames[0].f_lineno >= written[-1].lineno
    return site.function if is_innermost else item


def locate(obj: object) -> Definition:
    """The verified syntax tree, text, file name and visible names of a function or class.

    Raises `SourceUnavailableError` rather than return a text that is not the one running.
    A wrapper that is a Python function is located itself, since its body is what runs.
    """
    for target in layers(as_written(obj)):
        if type(target) is FunctionType:
            break
    if isinstance(target, FunctionType):
        site = Site(target.__code__, target.__globals__, target)
        text, path = find_source(site)
        annotations = evaluated_annotations(target)
        if "marimo" in sys.modules:
            annotations = {written_name(name): value for name, value in annotations.items()}
    elif isinstance(target, type):
        text, path, site = find_class(target)
        annotations = {}
    else:
        raise TypeError(f"expected a Python function or a class, not {type(obj).__name__}")
    return Definition(path[-1], text.source, capture(text, path, site, target), annotations)
