"""Choosing names that are valid Python and that no visible variable shares."""

from __future__ import annotations

from collections.abc import Container
from keyword import iskeyword
from typing import Any

from .rules import IMPORTS

_RESERVED = frozenset({"_", "__debug__", "float", "range"})
_ABSENT: Any = object()


def identifier(hint: str) -> str:
    """A valid name that is as close to `hint` as may be."""
    if not (hint.isascii() and hint.isidentifier()):
        from unicodedata import normalize

        # Python compares names in this form.
        hint = "".join(c if f"_{c}".isidentifier() else "_" for c in normalize("NFKC", hint))
        hint = normalize("NFKC", hint if hint.isidentifier() else f"v{hint}")
    return f"{hint}_" if iskeyword(hint) else hint


class Scopes:
    """Changes to dicts, which are undone when the innermost `with` ends."""

    def __init__(self) -> None:
        self.changes: list[tuple[dict[Any, Any], Any, Any]] = []
        """Each is a dict, a key, and what the key held before."""
        self._starts: list[int] = []

    def set(self, table: dict[Any, Any], key: object, value: object) -> None:
        self.changes.append((table, key, table.get(key, _ABSENT)))
        table[key] = value

    def __enter__(self) -> Scopes:
        self._starts.append(len(self.changes))
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo_from(self._starts.pop())

    def undo_from(self, start: int) -> None:
        changes = self.changes
        while len(changes) > start:
            table, key, value = changes.pop()
            if value is _ABSENT:
                del table[key]
            else:
                table[key] = value


class Names:
    """The names of the variables in scope, by `id`."""

    def __init__(self, scopes: Scopes) -> None:
        self.of: dict[int, str] = {}
        self._scopes = scopes
        self._visible: dict[str, bool] = {}
        self._suffixes: dict[str, int] = {}
        self._used: set[str] = set()
        self._lasting: dict[str, int | None] = {}
        self._lasting_suffixes: dict[str, int] = {}

    def _first_free(self, base: str, suffix: int, avoid: Container[str]) -> tuple[str, int]:
        while True:
            name = f"{base}_{suffix}" if suffix else base
            suffix += 1
            taken = name in self._visible or name in self._lasting
            if not (taken or name in _RESERVED or name in IMPORTS or name in avoid):
                return name, suffix

    def scoped(self, hint: str, owner: object = None, avoid: Container[str] = ()) -> str:
        """A new name, which is free again after the current scope."""
        is_valid = hint.isascii() and hint.isidentifier() and not iskeyword(hint)
        name = hint if is_valid else identifier(hint)
        visible, changes = self._visible, self._scopes.changes
        taken = name in visible or name in self._lasting or name in self._suffixes
        if taken or name in _RESERVED or name in IMPORTS or name in avoid:
            base = name
            name, suffix = self._first_free(base, self._suffixes.get(base, 0), avoid)
            self._scopes.set(self._suffixes, base, suffix)
        visible[name] = True
        changes.append((visible, name, _ABSENT))
        self._used.add(name)
        if owner is not None:
            changes.append((self.of, key := id(owner), self.of.get(key, _ABSENT)))
            self.of[key] = name
        return name

    def lasting(self, hint: str, owner: object = None) -> str:
        """A new name that can be declared above text that is already written."""
        base = identifier(hint)
        start = self._lasting_suffixes.get(base, 0)
        name, self._lasting_suffixes[base] = self._first_free(base, start, self._used)
        self._lasting[name] = None if owner is None else id(owner)
        if owner is not None:
            self.of[id(owner)] = name
        return name

    def forget(self) -> None:
        """Free all lasting names, between one outermost function and the next."""
        for owner in self._lasting.values():
            self.of.pop(owner or 0, None)
        self._lasting, self._lasting_suffixes, self._used = {}, {}, set()
