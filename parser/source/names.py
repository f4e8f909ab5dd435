"""Outer names whose values are looked up only when they are used."""

from __future__ import annotations

import types
from collections.abc import Iterator, Mapping
from typing import Any

from .scope import Visible

LAZY_IMPORT: Any = getattr(types, "LazyImportType", None)
"""What a namespace holds for a `lazy import` until Python's own code reads it, from 3.15."""


def imported(value: Any) -> Any:
    """The value that Python would give for this entry of a namespace."""
    return value.resolve() if type(value) is LAZY_IMPORT else value


def carry_out_import(namespace: dict[str, Any], name: str) -> None:
    """If the entry is a lazy import, replace it with its value, as reading it in Python does."""
    if type(value := namespace.get(name)) is LAZY_IMPORT:
        namespace[name] = imported(value)


class _Importing(Mapping[str, object]):
    def __init__(self, names: Mapping[str, object]) -> None:
        self._names = names

    def __getitem__(self, name: str) -> object:
        return imported(self._names[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def importing(names: Mapping[str, object]) -> Mapping[str, object]:
    """The same names, of which a lazy import is carried out when it is read."""
    is_lazy = LAZY_IMPORT is not None and LAZY_IMPORT in map(type, names.values())
    return _Importing(names) if is_lazy else names


class PresentNames(Mapping[str, object]):
    """What a call of the function would see now: its closure's cells and its globals."""

    def __init__(self, function: types.FunctionType, visible: Visible) -> None:
        cells = function.__closure__ or ()
        self._cells = dict(zip(function.__code__.co_freevars, cells, strict=True))
        self._globals = function.__globals__
        self._lost, self._spellings = visible.lost, visible.spellings
        # No cell holds a variable of an enclosing function that only an annotation mentions.
        self._fixed = {
            name: value
            for name, value in visible.names.items()
            if (running := self._spellings.get(name, name)) not in visible.from_globals
            and running not in self._cells
        }

    def __getitem__(self, name: str) -> object:
        running = self._spellings.get(name, name)
        if running in self._cells:
            try:
                return self._cells[running].cell_contents
            except ValueError:
                raise KeyError(name) from None
        return imported(
            self._fixed[name]
            if name in self._fixed or name in self._lost
            else self._globals[running]
        )

    def __iter__(self) -> Iterator[str]:
        return iter({**self._globals, **self._fixed, **self._cells})

    def __len__(self) -> int:
        return sum(1 for _ in self)
