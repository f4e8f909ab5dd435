"""`irloom lsp`: the Language Server Protocol on standard input and output."""

from __future__ import annotations

import asyncio
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from ... import __version__
from ...ir.span import Source, Span
from ...parser.driver import read_source
from ..cells import split_lines
from ..static.names import Defining
from .analysis import Analysis, Entry
from .messages import Translator

_PAUSE_SECONDS = 0.003
"""Edits that are already waiting arrive within this, and are then checked as one."""
_CELLS = types.NotebookDocumentFilterWithNotebook("*", [types.NotebookCellLanguage("python")])


class _Text(TextDocument):
    @property
    def lines(self) -> Sequence[str]:
        """pygls would also end a line at a form feed or U+2028, and so misplace edits."""
        return split_lines(self.source)


class _Open(NamedTuple):
    analysis: Analysis
    translator: Translator
    texts: list[tuple[str, str]]


class Server(LanguageServer):
    def __init__(self) -> None:
        notebooks = types.NotebookDocumentSyncOptions([_CELLS])
        super().__init__("irloom", __version__, notebook_document_sync=notebooks)
        self._open: dict[str, _Open] = {}
        """By the URI of a file or of a whole notebook."""
        self._waiting: dict[str, asyncio.TimerHandle] = {}

    def _text(self, uri: str) -> TextDocument | None:
        """An open document. pygls keeps it under its URI without the %-escapes."""
        documents: dict[str, TextDocument] = self.workspace.text_documents
        return documents.get(unquote(uri))

    def _cells_of(self, uri: str) -> tuple[str, list[str], bool]:
        """The file or notebook that `uri` is or is in, the URIs of its code, and which it is."""
        workspace = self.workspace
        notebook = workspace.get_notebook_document(notebook_uri=uri)
        notebook = notebook or workspace.get_notebook_document(cell_uri=uri)
        if notebook is None:
            return uri, [uri] if self._text(uri) else [], False
        code = (
            each.document for each in notebook.cells if each.kind == types.NotebookCellKind.Code
        )
        return notebook.uri, [each for each in code if self._text(each)], True

    def current(self, uri: str) -> _Open | None:
        """The analysis of the text as it is now."""
        whole, parts, is_notebook = self._cells_of(uri)
        documents = [self.workspace.get_text_document(part) for part in parts]
        texts = [(part, each.source) for part, each in zip(parts, documents, strict=True)]
        earlier = self._open.get(whole)
        if not texts or (earlier and earlier.texts == texts):
            return earlier if texts else None
        path = to_fs_path(whole) or whole
        if documents[0].language_id == "python" and not re.search(r"\.\w+$", path):
            path += ".py"  # A buffer that has never been saved.
        # An editor counts a byte order mark that it sends, so a blank takes its column.
        sources = [read_source(re.sub("^\ufeff", "\f", text), part) for part, text in texts]
        analysis = Analysis(path, sources, is_notebook, earlier and earlier.analysis)
        translator = Translator(self.workspace.position_codec, sources)
        self._open[whole] = _Open(analysis, translator, texts)
        return self._open[whole]

    def changed(self, uri: str) -> None:
        whole, parts, _ = self._cells_of(uri)
        documents, codec = self.workspace.text_documents, self.workspace.position_codec
        for part in parts:
            if not isinstance(old := documents[unquote(part)], _Text):
                documents[unquote(part)] = _Text(
                    part, old.source, old.version, old.language_id, position_codec=codec
                )
        if waiting := self._waiting.get(whole):
            waiting.cancel()
        loop = asyncio.get_running_loop()
        self._waiting[whole] = loop.call_later(_PAUSE_SECONDS, self._publish, whole)

    def _publish(self, uri: str) -> None:
        del self._waiting[uri]
        if state := self.current(uri):
            for part, _ in state.texts:
                own = (d for d in state.analysis.diagnostics if d.span.source_name.name == part)
                self._send(part, list(map(state.translator.diagnostic, own)))

    def _send(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        version = getattr(self._text(uri), "version", None)
        params = types.PublishDiagnosticsParams(uri, diagnostics, version)
        self.text_document_publish_diagnostics(params)

    def closed(self, uri: str, parts: Sequence[types.TextDocumentIdentifier]) -> None:
        self._open.pop(uri, None)
        for part in parts:
            self._send(part.uri, [])


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _text_changed(
    params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams,
) -> None:
    server.changed(params.text_document.uri)


@server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
@server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
def _notebook_changed(params: Any) -> None:
    server.changed(params.notebook_document.uri)
    structure = getattr(getattr(getattr(params, "change", None), "cells", None), "structure", None)
    server.closed("", (structure and structure.did_close) or ())


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _text_closed(params: types.DidCloseTextDocumentParams) -> None:
    server.closed(params.text_document.uri, [params.text_document])


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
def _notebook_closed(params: types.DidCloseNotebookDocumentParams) -> None:
    server.closed(params.notebook_document.uri, params.cell_text_documents)


def _subject(params: Any) -> tuple[Analysis, Translator, Source] | None:
    if state := server.current(params.text_document.uri):
        for source in state.analysis.sources:
            if source.name == params.text_document.uri:
                return state.analysis, state.translator, source
    return None


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    if subject := _subject(params):
        analysis, translator, source = subject
        found = analysis.facts_at(source, *translator.place(source, params.position))
        facts = [fact for _, fact in found if not fact.member]
        # An inline function has a fact for each expansion.
        same = (each.text for each in facts if each.span.text == facts[0].span.text)
        if text := "\n".join(dict.fromkeys(filter(None, same))):
            fence = "`" * max(3, 1 + max(map(len, re.findall("`*", text))))
            shown = types.MarkupContent(
                types.MarkupKind.Markdown, f"{fence}python\n{text}\n{fence}"
            )
            return types.Hover(shown, translator.range(facts[0].span))
    return None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    if subject := _subject(params):
        analysis, translator, source = subject
        found = analysis.facts_at(source, *translator.place(source, params.position))
        for entry, fact in found:
            if fact.member in entry.members:
                return translator.location(_name_of(entry, entry.members[fact.member]))
            if fact.target and fact.span.text == found[0][1].span.text:
                return translator.location(fact.target)
    return None


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
def _inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
    hints = {}
    if subject := _subject(params):
        analysis, translator, source = subject
        first, last = params.range.start.line + 1, params.range.end.line + 1
        for _, fact in analysis.facts(source, first, last, hints_only=True):
            if fact.hint and first <= fact.span.line <= last:
                end = translator.range(fact.span).end
                hint = types.InlayHint(end, f": {fact.hint}", types.InlayHintKind.Type)
                hints[end.line, end.character] = hint
    return list(hints.values())


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix])
)
def _code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    actions: list[types.CodeAction] = []
    if subject := _subject(params):
        analysis, translator, source = subject
        first, last = params.range.start.line + 1, params.range.end.line + 1
        for found in analysis.diagnostics:
            span = found.span
            if (
                span.source_name.name == source.name
                and span.line <= last
                and first <= span.end_line
            ):
                actions += translator.quick_fixes(found)
    return actions


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _symbols(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    if not (subject := _subject(params)):
        return []
    analysis, translator, source = subject

    def symbol(
        entry: Entry, tree: Defining, members: Iterable[Defining] = ()
    ) -> types.DocumentSymbol:
        kind = types.SymbolKind.Function if hasattr(tree, "args") else types.SymbolKind.Class
        whole, name = entry.definition.placed.origin.span(tree), _name_of(entry, tree)
        children = [symbol(entry, member) for member in members]
        ranges = translator.range(whole), translator.range(name)
        return types.DocumentSymbol(tree.name, kind, *ranges, children=children or None)

    here = (each for each in analysis.entries if each.definition.span.source_name is source)
    return [symbol(entry, entry.statement, entry.members.values()) for entry in here]


def _name_of(entry: Entry, tree: Defining) -> Span:
    whole = entry.definition.placed.origin.span(tree)
    source, line = whole.source_name, whole.line
    written = re.search(r"\b(?:def|class)\s+(\w+)", source.line(line))
    return Span(source, line, written.start(1) + 1, line, written.end(1) + 1) if written else whole


def serve() -> None:
    # pygls closes the stream that it is given. What a dialect prints must stay out of it.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output, redirect_stdout(sys.stderr):
        server.start_io(sys.stdin.buffer, output)
