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
        self._by_origin: dict[Origin, tuple[Any, dict[int, tuple[Node, Any]]]] = {}
        """The source's name if columns are byte offsets, and the spans by the syntax's `id`."""

    def span(self, node: Node) -> Any:
        """The node's span. Text from an inline function has the chain of calls, outermost first."""
        syntax, origin = node._syntax, node._origin
        name, spans = self._by_origin.get(origin) or self._start(origin)
        if known := spans.get(id(syntax)):
            return known[1]
        if name is not None:  # The usual case needs no `Span` of ours.
            line, end_column = syntax.lineno, (syntax.end_col_offset or 0) + 1
            theirs = _new_span(
                name, line, syntax.end_lineno or line, syntax.col_offset + 1, end_column
            )
        elif (span := node.span) is None:
            return None
        elif span.caller is None:
            theirs = self._link(span)
        else:
            theirs = tvm.ir.SequentialSpan(list(map(self._link, (*span.callers[::-1], span))))
        spans[id(syntax)] = node, theirs
        return theirs

    def _start(self, origin: Origin) -> tuple[Any, dict[int, tuple[Node, Any]]]:
        name = None
        if type(origin) is TextOrigin and origin.tracked and origin.caller is None:
            name = self._name(origin.source) if origin.source.text.isascii() else None
        return self._by_origin.setdefault(origin, (name, {}))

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
