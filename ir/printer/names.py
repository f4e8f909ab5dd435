"""Choosing names that are valid Python and that no visible variable shares."""

from __future__ import annotations

from collections.abc import Container
from keyword import iskeyword, kwlist
from typing import Any

from .direct import SHORT_TEXT
from .rules import IMPORTS

_RESERVED = frozenset({"_", "__debug__", "float", "range", *kwlist})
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
    """What rules set for a while. It is undone when the innermost `with` ends."""

    def __init__(self) -> None:
        self.names: dict[Any, Any] = {}
        """Keys may be added to this directly, since a scope drops all that are newer than it."""
        self.changes: list[tuple[dict[Any, Any], Any, Any]] = []
        """Each is a dict, a key, and what the key held before."""
        self._starts: list[tuple[int, int]] = []

    def set(self, table: dict[Any, Any], key: object, value: object) -> None:
        self.changes.append((table, key, table.get(key, _ABSENT)))
        table[key] = value

    def __enter__(self) -> Scopes:
        self._starts.append((len(self.names), len(self.changes)))
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        name_count, change_count = self._starts.pop()
        self.undo(name_count, change_count)

    def undo(self, name_count: int, change_count: int) -> None:
        """Go back to when there were this many `names` and `changes`."""
        names, changes = self.names, self.changes
        while len(changes) > change_count:
            table, key, value = changes.pop()
            if value is _ABSENT:
                del table[key]
            else:
                table[key] = value
        for _ in range(len(names) - name_count):
            names.popitem()


class Names:
    """The names in scope, and the lasting ones: those declared above text already written."""

    def __init__(self, scopes: Scopes, may_inline: bool) -> None:
        self.of = scopes.names
        """Maps the `id` of each variable in scope to its name, and each name to its binder."""
        self.of_lasting: dict[int, str] = {}
        self.may_inline = may_inline
        """Whether a name may go into a line unmeasured and unrecorded. A long one ends that."""
        self._scopes = scopes
        self._suffixes: dict[str, int] = {}
        self._used: set[str] = set()
        self._lasting: set[str] = set()
        self._lasting_suffixes: dict[str, int] = {}
        self._contested = {*_RESERVED, *IMPORTS}
        """Has each name that may be taken although it is not in scope."""

    def _first_free(self, base: str, suffix: int, avoid: Container[str]) -> tuple[str, int]:
        while True:
            name = f"{base}_{suffix}" if suffix else base
            suffix += 1
            taken = name in self.of or name in self._lasting
            if not (taken or name in _RESERVED or name in IMPORTS or name in avoid):
                self.may_inline &= len(name) < SHORT_TEXT
                return name, suffix

    def bind(self, variable: Any, binder: object = None, once: bool = False) -> None:
        """Name `variable` after its `.name`; with `once`, only if it has no name yet.

        `binder` is the node that defines it, for rules that need to look that up.
        """
        name, key, of = variable.name, id(variable), self.of
        is_usual = name.isascii() and name.isidentifier() and len(name) < SHORT_TEXT
        if is_usual and name not in of and key not in of and name not in self._contested:
            of[key] = name
            of[name] = binder
            self._used.add(name)
        elif not (once and (key in of or key in self.of_lasting)):
            of[self.scoped(name, variable)] = binder

    def scoped(self, hint: str, owner: object = None, avoid: Container[str] = ()) -> str:
        """A new name, which is free again after the current scope."""
        base = identifier(hint)
        name, suffix = self._first_free(base, self._suffixes.get(base, 0), avoid)
        if name != base:
            self._scopes.set(self._suffixes, base, suffix)
            self._contested.add(base)
        self.of[name] = None
        self._used.add(name)
        if owner is not None:
            self._scopes.set(self.of, id(owner), name)
        return name

    def lasting(self, hint: str, owner: object = None) -> str:
        """A new name that can be declared above text that is already written."""
        base = identifier(hint)
        start = self._lasting_suffixes.get(base, 0)
        name, self._lasting_suffixes[base] = self._first_free(base, start, self._used)
        self._lasting.add(name)
        self._contested |= {name, base}
        if owner is not None:
            self.of_lasting[id(owner)] = name
        return name

    def forget(self) -> None:
        """Free all lasting names, between one outermost function and the next."""
        self.of_lasting, self._lasting, self._lasting_suffixes, self._used = {}, set(), {}, set()
