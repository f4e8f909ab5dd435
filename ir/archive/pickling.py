"""Pickling nodes as tables, so that depth costs no recursion.

Nodes that one pickler meets separately, such as a function's parameters and its body, must still
share their variables. Python does not say which pickler is asking, so each node first hands over
the `_Session`: a pickler that has not seen it asks for its `__reduce__`, and so gives itself away.
"""

from __future__ import annotations

import importlib
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from .table import NODE_CLASSES, Kind, NodeReader, Reading, Table, flatten, node_reader

Reduced = tuple[Any, ...]
_NOTHING: Reduced = (tuple, ())


class _Later:
    """Decides how it is pickled only when the pickler reaches it."""

    def __init__(self, reduce: Callable[[], Reduced], keep: object = None) -> None:
        self._reduce = reduce
        self._keep = keep

    def __reduce__(self) -> Reduced:
        return self._reduce()


class _Session:
    """The nodes that one pickler has written, kept for as long as that pickler's memo."""

    def __init__(self) -> None:
        self.claimed = False
        self.written: dict[int, tuple[_Later, int]] = {}
        self.latest: list[tuple[_Later, Table, dict[int, int]]] = []

    def __reduce__(self) -> Reduced:
        if self.claimed:
            _SESSION.set(None)
        self.claimed = True
        return _NOTHING

    def reduce(self, node: Any) -> Reduced:
        while self.latest:  # Put off until now, since most pickles have a single root.
            values, table, rows = self.latest.pop(0)
            for key, row in rows.items():
                if table.kinds[table.rows[row]][0] == "node":
                    self.written.setdefault(key, (values, row))
        if id(node) in self.written:
            return _member, self.written[id(node)]
        table, rows = flatten(node, lambda value: None, self.written)
        portable = table._replace(kinds=[_portable(kind) for kind in table.kinds])
        values = _Later(lambda: (_read, tuple(portable)), keep=node)  # Its ids must stay taken.

        def finish() -> Reduced:
            """A constant may lead back to `node`, which cannot yet be taken from this table."""
            self.latest.append((values, table, rows))
            return _NOTHING

        return _member, (values, -1, self, _Later(finish))


_SESSION: ContextVar[weakref.ref[_Session] | None] = ContextVar("irloom_pickling", default=None)


def _session() -> _Session:
    reference = _SESSION.get()
    session = None if reference is None else reference()
    if session is None:
        session = _Session()
        _SESSION.set(weakref.ref(session))
    return session


def reduce_node(node: Any) -> Reduced:
    return _second, (_session(), _Later(lambda: _session().reduce(node)))


def _second(session: object, node: Any) -> Any:
    return node


def _member(values: list[Any], row: int, *bookkeeping: object) -> Any:
    return values[row]


def _portable(kind: Kind) -> Kind:
    if kind[0] != "node":
        return kind
    _, cls, tracked = kind
    return "node", cls.tag, cls.__module__, tuple(field.name for field in cls.node_fields), tracked


def registered(registry: Mapping[str, Any], name: str, module: str) -> Any:
    """What `module` declares under `name`. A worker process may not have imported it yet."""
    if name not in registry:
        importlib.import_module(module)
    if name not in registry:
        raise LookupError(
            f"importing `{module}` does not declare `{name}`: declare a dialect at the top level "
            "of a module that this process can import"
        )
    return registry[name]


_reader: Callable[[Any, tuple[str, ...]], NodeReader] = lru_cache(maxsize=1024)(node_reader)


def _read(*columns: Any) -> list[Any]:
    reading = Reading(Table(*columns))
    readers = []
    for kind in reading.table.kinds:
        if kind[0] == "node":
            _, tag, module, fields, tracked = kind
            reader = _reader(registered(NODE_CLASSES, tag, module), fields)
            readers.append(reading.nodes(reader, tracked))
        else:
            readers.append(reading.plain(kind))
    return reading.run(readers)
