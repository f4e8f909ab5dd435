"""Spans on TVM's side, which have a file's name but not its text."""

from __future__ import annotations

import linecache
from typing import Any

import tvm

from ...ir.node import Node
from ...ir.span import Source, Span

_exported: dict[str, Source | None] = {}
"""The text last seen under each name; None once two texts have shared the name."""
_new_span = tvm.get_global_func("ir.Span")


class SpanWriter:
    def __init__(self) -> None:
        self._names: dict[Source, Any] = {}
        self._spans: dict[tuple[int, Any], tuple[Node, Any]] = {}

    def __call__(self, node: Node) -> Any:
        """The node's span. Text from an inline function has the chain of calls, outermost first."""
        syntax, origin = node._syntax, node._origin
        known = self._spans.get(key := (id(syntax), origin))
        if known is None:
            if not origin.tracked:
                return None
            span = origin.span(syntax)
            if span.caller is None:
                theirs = self._link(span)
            else:
                theirs = tvm.ir.SequentialSpan(list(map(self._link, (*span.callers[::-1], span))))
            known = self._spans[key] = node, theirs
        return known[1]

    def _link(self, span: Span) -> Any:
        source = span.source_name
        if source not in self._names:
            self._names[source] = tvm.ir.SourceName(_encodable(source.name))
            earlier = _exported.setdefault(source.name, source)
            if earlier is not None and earlier.text != source.text:
                _exported[source.name] = None
        name = self._names[source]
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
