"""IR as a flat table, which is what a pickle and an archive hold.

Each row makes one value out of earlier rows, so neither direction recurses and no table has a
cycle. Rows are read by chained iterators, one for each kind of row, which keeps the loop in C.
"""

from __future__ import annotations

from array import array
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

from ..data import NO_ATTRS, Attrs
from ..site import Origin
from ..span import Source, Span

NODE_CLASSES: dict[str, Any] = {}
SPAN_WIDTH = 6
"""A span is its source, line, column, end line, end column, and caller plus one (or 0)."""

Kind = tuple[Any, ...]
"""("node", class, tracked), ("tuple", length), ("attrs", keys), or what a `Describe` gives."""
Describe = Callable[[Any], tuple[Kind, Sequence[Any]] | None]
"""The kind and the parts of a value that is no node or container; None makes it a constant."""
CONSTANT: Kind = ("constant",)


class Table(NamedTuple):
    """`rows` holds each row's kind, `operands` the rows that they use, `places` each node's span.

    The last row is the root.
    """

    kinds: list[Kind]
    constants: list[Any]
    sources: list[Source]
    rows: array[int]
    operands: array[int]
    places: array[int]
    spans: array[int]


class _Spans:
    """Numbers the distinct spans and sources."""

    def __init__(self) -> None:
        self.spans: dict[tuple[int, ...], int] = {}
        self.sources: list[Source] = []
        self._source_numbers: dict[tuple[str, str], int] = {}

    def number(self, span: Span) -> int:
        caller = 0
        for link in (span,) if span.caller is None else (*span.callers[::-1], span):
            source = link.source_name
            file = self._source_numbers.setdefault((source.name, source.text), len(self.sources))
            if file == len(self.sources):
                self.sources.append(source)
            row = (file, link.line, link.column, link.end_line, link.end_column, caller)
            caller = self.spans.setdefault(row, len(self.spans)) + 1
        return caller - 1

    def excerpts(self) -> list[Source]:
        """The sources, with only the lines that the spans cover."""
        ranges: list[set[tuple[int, int]]] = [set() for _ in self.sources]
        for file, line, _, end_line, _, _ in self.spans:
            ranges[file].add((line, end_line))
        return [source.excerpt(used) for source, used in zip(self.sources, ranges, strict=True)]


@lru_cache(maxsize=1024)
def _field_getter(cls: Any) -> Callable[[Any], Sequence[Any]] | None:
    if not hasattr(cls, "node_fields"):
        return None
    names = [field.name for field in cls.node_fields]
    return attrgetter(*names) if len(names) > 1 else lambda x: [getattr(x, n) for n in names]


def _describe(value: Any, describe: Describe) -> tuple[Kind, Sequence[Any]] | None:
    cls = type(value)
    if cls is tuple or cls is list:
        return ("tuple", len(value)), value
    if (cls is Attrs or cls is dict) and all(type(key) is str for key in value):
        return ("attrs", tuple(value)), tuple(value.values())
    return describe(value)


def flatten(
    root: object, describe: Describe, outside: Container[int] = ()
) -> tuple[Table, dict[int, int]]:
    """The table of `root`, and its rows by `id`. Nodes listed in `outside` become constants.

    A container has a row for each use, unless it is empty. All else is stored once.
    """
    kinds = {CONSTANT: 0}
    constants: list[Any] = []
    rows: list[int] = []
    operands: list[int] = []
    places: list[int] = []
    spans = _Spans()
    row_of: dict[int, int] = {}
    row_of_equal: dict[int | str | Kind, int] = {}
    place_of: dict[tuple[int, Origin], int] = {}
    alive = []  # Parts may be made on request, and their ids must not be used again.

    stack: list[tuple[Any, Kind, Iterator[Any], list[int]]] = []
    owner: Any = None
    parts: Iterator[Any] = iter((root,))
    kind = CONSTANT
    used: list[int] = []
    while True:
        for part in parts:
            row = row_of.get(id(part))
            if row is None:
                cls: Any = type(part)
                found: tuple[Kind, Sequence[Any]] | None = None
                if (fields := _field_getter(cls)) is None:
                    found = _describe(part, describe)
                    alive.append(found)
                elif id(part) not in outside:
                    found = ("node", cls, part._origin.tracked), fields(part)
                if found is not None:
                    stack.append((owner, kind, parts, used))
                    owner, kind, parts, used = part, found[0], iter(found[1]), []
                    break
                row = len(rows)
                if cls is int or cls is str:
                    row = row_of_equal.setdefault(part, row)
                if row == len(rows):
                    rows.append(0)
                    constants.append(part)
                row_of[id(part)] = row
            used.append(row)
        else:
            if not stack:
                break
            row = len(rows)
            is_container = kind[0] in ("tuple", "attrs")
            if is_container and not used:
                row = row_of_equal.setdefault(kind, row)
            if row == len(rows):
                rows.append(kinds.setdefault(kind, len(kinds)))
            operands += used
            if kind[0] == "node":
                key = (id(owner._syntax), owner._origin)
                if (place := place_of.get(key)) is None:
                    place = place_of[key] = spans.number(owner._origin.span(owner._syntax))
                places.append(place)
            if not (used and is_container):
                row_of[id(owner)] = row
            owner, kind, parts, used = stack.pop()
            used.append(row)
    numbers = [number for span in spans.spans for number in span]
    arrays = [array("I", column) for column in (rows, operands, places, numbers)]
    return Table(list(kinds), constants, spans.excerpts(), *arrays), row_of


class _StoredOrigin(Origin):
    """Reads the numbers of a table's spans."""

    __slots__ = ("sources", "spans", "tracked")

    def __init__(self, table: Table, tracked: bool) -> None:
        self.sources = table.sources
        self.spans = table.spans
        self.tracked = tracked

    def span(self, syntax: Any) -> Span:
        chain = []
        number = syntax + 1
        while number:
            chain.append(self.spans[(number - 1) * SPAN_WIDTH : number * SPAN_WIDTH])
            number = chain[-1][-1]
        span: Any = None
        for source, line, column, end_line, end_column, _ in reversed(chain):
            span = Span(self.sources[source], line, column, end_line, end_column, span)
        found: Span = span
        return found


_READER = """\
def read(operands, places, origin):
    for {targets}place, in zip({sources}places):
        node = allocate(Draft)
{stores}
        node._syntax = place
        node._origin = origin
        node.__class__ = cls
        yield node
"""
NodeReader = Callable[[Iterator[Any], Iterator[int], Origin], Iterator[Any]]


def node_reader(cls: Any, stored: Sequence[str]) -> NodeReader:
    """Makes nodes from rows that hold the fields `stored`. Other fields take their defaults."""
    scope: dict[str, Any] = {"allocate": object.__new__, "Draft": cls._draft, "cls": cls}
    stores = []
    for name, _, default in cls.node_fields:
        scope[f"default_{name}"] = default
        value = f"field{stored.index(name)}" if name in stored else f"default_{name}"
        stores.append(f"        node.{name} = {value}")
    text = _READER.format(
        targets="".join(f"field{position}, " for position in range(len(stored))),
        sources="operands, " * len(stored),
        stores="\n".join(stores),
    )
    exec(text, scope)
    reader: NodeReader = scope["read"]
    return reader


class Reading:
    """Turns a table back into `values`, one for each row."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.values: list[Any] = []
        self.unread = iter(table.operands)
        self.operands = map(self.values.__getitem__, self.unread)
        self._places = iter(table.places)
        self._origins = (_StoredOrigin(table, False), _StoredOrigin(table, True))

    def nodes(self, reader: NodeReader, tracked: bool) -> Iterator[Any]:
        return reader(self.operands, self._places, self._origins[tracked])

    def tuples(self, length: int) -> Iterator[tuple[Any, ...]]:
        return zip(*[self.operands] * length, strict=False) if length else repeat(())

    def plain(self, kind: Kind) -> Iterator[Any]:
        """The values of the rows of constants, or of one kind of container."""
        if kind[0] == "constant":
            return iter(self.table.constants)
        if kind[0] == "tuple":
            return self.tuples(kind[1])
        keys = kind[1]
        if not keys:
            return repeat(NO_ATTRS)
        return map(Attrs, map(zip, repeat(keys), self.tuples(len(keys))))

    def run(self, readers: Sequence[Iterator[Any]]) -> list[Any]:
        """Read all rows, given an iterator for each kind. It stops short if one of those does."""
        made = map(next, map(readers.__getitem__, self.table.rows))
        deque(map(self.values.append, made), maxlen=0)
        return self.values
