"""Spans on TVM's side, which have a file's name but not its text."""

from __future__ import annotations

import linecache
from collections.abc import Callable
from typing import Any

import tvm

from ...ir.node import Node
from ...ir.site import Origin, TextOrigin
from ...ir.span import Source, Span

_exported: dict[str, Source | None] = {}
"""The text last seen under each name; None once two texts have shared the name."""


def constructor(name: str) -> Callable[..., Any]:
    """TVM's native constructor. Its Python classes check and convert more, at every call."""
    function = tvm.get_global_func(name)
    function.release_gil = False  # That would take a fifth of the call.
    return function  # type: ignore[no-any-return]


_new_span = constructor("ir.Span")


class SpanWriter:
    def __init__(self) -> None:
        self._names: dict[Source, Any] = {}
        self._by_origin: dict[Origin, dict[int, Any]] = {}
        """TVM's spans, by the `id` of the syntax."""
        self._kept: list[object] = []
        """That syntax, so that no `id` is reused."""
        self._origin: Origin | None = None
        self._spans: dict[int, Any] = {}
        self._plain_name: Any = None
        """The latest origin, its spans, and its source's name if its spans are simple to make."""

    def span(self, node: Node) -> Any:
        """The node's span. Text from an inline function has the chain of calls, outermost first."""
        if node._origin is not self._origin:
            self._turn_to(node._origin)
        syntax = node._syntax
        if (key := id(syntax)) in self._spans:
            return self._spans[key]
        if self._plain_name is not None:  # The usual case, which needs no `Span` of ours.
            line = syntax.lineno
            column, end_column = syntax.col_offset + 1, (syntax.end_col_offset or 0) + 1
            theirs = _new_span(
                self._plain_name, line, syntax.end_lineno or line, column, end_column
            )
        elif (span := node.span) is None:
            return None
        elif span.caller is None:
            theirs = self._link(span)
        else:
            theirs = tvm.ir.SequentialSpan(list(map(self._link, (*span.callers[::-1], span))))
        self._spans[key] = theirs
        self._kept.append(syntax)
        return theirs

    def _turn_to(self, origin: Origin) -> None:
        self._origin, self._spans = origin, self._by_origin.setdefault(origin, {})
        self._plain_name = None
        # In ASCII, Python's byte offsets count characters.
        if type(origin) is TextOrigin and origin.tracked and origin.source.text.isascii():
            self._plain_name = None if origin.caller else self._name(origin.source)

    def _name(self, source: Source) -> Any:
        if source not in self._names:
            self._names[source] = tvm.ir.SourceName(_encodable(source.name))
            earlier = _exported.setdefault(source.name, source)
            if earlier is not None and earlier.text != source.text:
                _exported[source.name] = None
        return self._names[source]

    def _link(self, span: Span) -> Any:
        name = self._name(span.source_name)
        return _new_span(name, span.line, span.end_line, span.column, span.end_column)


def _encodable(name: str) -> str:
    return name.encode(errors="replace").decode()


class SpanReader:
    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def __call__(self, theirs: Any) -> Span | None:
        span = None
        for link in theirs.spans if isinstance(theirs, tvm.ir.SequentialSpan) else (theirs,):
            if link is not None and link.source_name is not None and link.line > 0:
                line, column = link.line, max(link.column, 1)
                end = max((link.end_line, link.end_column), (line, column))
                source = self._source(str(link.source_name.name))
                span = Span(source, line, column, end[0], max(end[1], 1), span)
        return span

    def _source(self, name: str) -> Source:
        """The text that was exported under this name, or else what the file now holds."""
        if name not in self._sources:
            text = "" if name in _exported else "".join(linecache.getlines(name))
            self._sources[name] = _exported.get(name) or Source(name, text)
        return self._sources[name]
