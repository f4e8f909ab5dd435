"""From the members of an archive to IR. Nothing in them is trusted."""

from __future__ import annotations

import importlib
import json
import pkgutil
import struct
import sys
from array import array
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, compress, pairwise, repeat
from typing import Any

from .. import pyfunc as _pyfunc  # noqa: F401  (registers its tags)
from ..built_in import OWN_DIALECTS
from ..data import DATA_CLASSES
from ..expr import OPS
from ..span import Source
from .checks import checked_reader, make_data, measure
from .container import VERSION, ArchiveError, Members, shown
from .encoding import COLUMNS, TYPECODES
from .table import CONSTANT, NODE_CLASSES, SPAN_WIDTH, Reading, Table

_CONSTANT_TYPES = frozenset({type(None), bool, int, float, str})
_MOST_CALLERS = 200
_FARTHEST_WITHOUT_TEXT = 1 << 20
"""The largest line or column, unless a source is longer. A span's text can be missing."""


class _Loading(Reading):
    def __init__(self, table: Table, arrays: list[bytes]) -> None:
        super().__init__(table)
        self.arrays = iter(arrays)
        self.unclaimed = len(table.operands)
        self.sizes: dict[int, tuple[int, int]] = {}

    def claim(self, count: int) -> int:
        """Reserve operands for one kind of row. Each kind has a row, so the sum is bounded."""
        self.unclaimed -= count
        if self.unclaimed < 0:
            raise ArchiveError(f"a row declares a size of {count:,}, which is beyond the table's")
        return count


_Start = Callable[[_Loading], Iterator[Any]]


def decode(members: Members) -> Any:
    header = _header(members.header)
    table = _table(header, members.table)
    _check_spans(table)
    loading = _Loading(table, members.arrays)
    spellings = _listed(header, "kinds", frozenset({str}))
    readers = [_start(spelling)(loading) for spelling in spellings]
    try:
        _check_containers(table, spellings)
        values = loading.run(readers)
    except IndexError:
        raise _bad_index(table, len(loading.values), len(readers)) from None
    if len(values) < len(table.rows) or not values:
        raise ArchiveError(f"the table is truncated: row {len(values)} lacks what it is made of")
    if next(loading.unread, None) is not None:
        raise ArchiveError("the table is corrupt: it has operands that no row uses")
    measure(values[-1], loading.sizes)
    return values[-1]


def _header(text: bytes) -> dict[str, Any]:
    header = _json(text)
    version = header.get("version") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise ArchiveError("its header is corrupt: it gives no version")
    if version > VERSION:
        raise ArchiveError(
            f"it has format version {shown(version)}, which is newer than this irloom's "
            f"({VERSION}): upgrade irloom"
        )
    return dict(header)


def _json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as failure:
        raise ArchiveError(f"its header is corrupt ({str(failure)[:100]})") from None


def _listed(header: dict[str, Any], key: str, types: frozenset[type]) -> list[Any]:
    items = header.get(key)
    if type(items) is not list or not types.issuperset(map(type, items)):
        raise ArchiveError(f"its header is corrupt: {key!r} is missing or malformed")
    return items


def _table(header: dict[str, Any], raw: bytes) -> Table:
    width, lengths = header.get("width"), _listed(header, "lengths", frozenset({int}))
    if type(width) is not int or width not in TYPECODES or len(lengths) != len(COLUMNS):
        raise ArchiveError("its header is corrupt: it does not describe the table")
    if min(lengths) < 0 or sum(lengths) * width != len(raw):
        raise ArchiveError(f"the table has {len(raw):,} bytes, which is not its declared size")
    integers = array(TYPECODES[width], raw)
    if sys.byteorder == "big":
        integers.byteswap()
    columns = [integers[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
    sources = _listed(header, "sources", frozenset({list}))
    if any([type(part) for part in source] != [str, str] for source in sources):
        raise ArchiveError("its header is corrupt: a source is not a name and a text")
    constants = _listed(header, "constants", _CONSTANT_TYPES)
    return Table([], constants, [Source(*source) for source in sources], *columns)


def _check_spans(table: Table) -> None:
    spans = table.spans
    count, rest = divmod(len(spans), SPAN_WIDTH)
    if rest or max(table.places, default=-1) >= count:
        raise ArchiveError("the index of a node's span is out of range")
    if max(spans[::SPAN_WIDTH], default=-1) >= len(table.sources):
        raise ArchiveError("the index of a span's source is out of range")
    if spans.itemsize > 2 and spans:
        longest = max(len(source.text) for source in table.sources)
        if max(spans) > max(_FARTHEST_WITHOUT_TEXT, longest + 2, count):
            raise ArchiveError("a span's line or column is out of range")
    callers = spans[SPAN_WIDTH - 1 :: SPAN_WIDTH]
    depths: dict[int, int] = {}
    for number in compress(range(count), callers):
        if callers[number] > number:
            raise ArchiveError("a span's callers form a cycle, or are out of range")
        depths[number + 1] = depths.get(callers[number], 0) + 1
    if max(depths.values(), default=0) > _MOST_CALLERS:
        raise ArchiveError(f"a span has more than {_MOST_CALLERS} callers")


def _check_containers(table: Table, spellings: list[str]) -> None:
    """Walks visit a container at each use, so a shared one could make them take for ever."""
    is_container = [
        spelling.startswith(("tuple", "attrs")) and spelling not in ("tuple 0", "attrs []")
        for spelling in spellings
    ]
    by_row = [is_container[kind] for kind in table.rows]
    used = [row for row in table.operands if by_row[row]]
    if len(set(used)) != len(used):
        raise ArchiveError("the table is corrupt: a container is used twice")


def _bad_index(table: Table, row: int, kinds: int) -> ArchiveError:
    if max(table.rows, default=0) >= kinds:
        return ArchiveError(f"the index {max(table.rows, default=0)} of a kind is out of range")
    if max(table.operands, default=0) >= len(table.rows):
        return ArchiveError(f"the index {max(table.operands)} of an operand is out of range")
    return ArchiveError(f"row {row} uses itself or a later row, as in a cycle")


def _start(spelling: str) -> _Start:
    """What gives the values of the rows of this kind."""
    return (_remembered if len(spelling) < 400 else _parse_kind)(spelling)


def _parse_kind(spelling: str) -> _Start:
    word, _, rest = spelling.partition(" ")
    first, _, tag = rest.partition(" ")
    if spelling == "constant":
        return lambda loading: loading.plain(CONSTANT)
    if spelling == "bytes":
        return lambda loading: loading.arrays
    if spelling == "float":
        return lambda loading: map(_float, loading.operands)
    if word == "tuple":
        length = _count(rest)
        return lambda loading: loading.tuples(loading.claim(length))
    if word == "attrs":
        return _attrs(_json(rest))
    if word == "op":
        _require(OPS, rest, "operator")
        return lambda loading: repeat(OPS[rest])
    if word == "data":
        count = _count(first)
        _require(DATA_CLASSES, tag, "class")
        return lambda loading: map(
            make_data,
            repeat(DATA_CLASSES[tag]),
            loading.tuples(loading.claim(count)),
            repeat(loading.sizes),
        )
    if word in ("node", "untracked"):
        fields, tracked = tuple(first.split(",")) if first else (), word == "node"
        _require(NODE_CLASSES, tag, "class")
        return lambda loading: loading.nodes(checked_reader(NODE_CLASSES[tag], fields), tracked)
    raise ArchiveError(f"its header is corrupt: {shown(spelling)} is not a kind of row")


_remembered = lru_cache(maxsize=4096)(_parse_kind)


def _count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 20 and str(int(text)) == text):
        raise ArchiveError(f"its header is corrupt: {shown(text)} is not a size")
    return int(text)


def _attrs(keys: object) -> _Start:
    if type(keys) is not list or set(map(type, keys)) - {str} or len(set(keys)) != len(keys):
        raise ArchiveError("its header is corrupt: the keys of a mapping are not distinct strings")

    def start(loading: _Loading) -> Iterator[Any]:
        loading.claim(len(keys))
        return loading.plain(("attrs", keys))

    return start


def _float(bits: object) -> object:
    if type(bits) is not int or not 0 <= bits < 1 << 64:
        raise ArchiveError(f"the bits of a float are {shown(bits)}")
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def _require(registry: Mapping[str, object], name: str, what: str) -> None:
    """See that `name` is registered. The only modules ever imported are irloom's own dialects."""
    dialect = name.partition(".")[0]
    for own in sorted(OWN_DIALECTS, key=lambda own: own != dialect):
        if name not in registry:
            _import_dialect(own)
    if name in registry:
        return
    advice = f"import the module that declares the dialect {shown(dialect)} first"
    if dialect in (*OWN_DIALECTS, "ir", "prim"):
        advice = "it may be from a newer version of irloom"
    raise ArchiveError(f"it holds the unknown {what} {shown(name)}: {advice}")


def _import_dialect(name: str) -> None:
    package = importlib.import_module(f"..{name}", __package__)
    for module in pkgutil.iter_modules(getattr(package, "__path__", ()), f"{package.__name__}."):
        importlib.import_module(module.name)
