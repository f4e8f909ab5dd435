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
        self._undo: list[tuple[dict[Any, Any], Any, Any]] = []
        self._starts: list[int] = []

    def set(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        self._undo.append((table, key, table.get(key, _ABSENT)))
        table[key] = value

    def __enter__(self) -> None:
        self._starts.append(len(self._undo))

    def __exit__(self, *exception: object) -> None:
        for _ in range(len(self._undo) - self._starts.pop()):
            table, key, value = self._undo.pop()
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
        base = identifier(hint)
        name, suffix = self._first_free(base, self._suffixes.get(base, 0), avoid)
        self._scopes.set(self._suffixes, base, suffix)
        self._scopes.set(self._visible, name, True)
        self._used.add(name)
        if owner is not None:
            self._scopes.set(self.of, id(owner), name)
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
