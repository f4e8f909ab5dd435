"""Languages that other packages define, under the names by which text knows them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from .namespace import Namespace, missing_name

ENTRY_POINT_GROUP = "irloom.dialects"


class Members(Namespace):
    """A namespace with the given members."""

    def __init__(self, name: str, members: Mapping[str, Any]) -> None:
        self._name = name
        vars(self).update(members)

    def __getattr__(self, name: str) -> Any:
        raise missing_name(self._name, name, [known for known in vars(self) if known[0] != "_"])


LANGUAGES: dict[str, tuple[Members, str]] = {}
"""By name, each registered language and the module that it is imported from."""


@cache
def _installed() -> tuple[Any, ...]:
    from importlib.metadata import entry_points

    return tuple(entry_points(group=ENTRY_POINT_GROUP))


def load_installed() -> None:
    for entry in _installed():
        entry.load()


def language_named(name: str) -> Members | None:
    """An installed language is imported when text first names it."""
    if name not in LANGUAGES:
        for entry in _installed():
            if entry.name == name:
                entry.load()
    return LANGUAGES[name][0] if name in LANGUAGES else None


def languages_in(module: str) -> Members | None:
    """What text gets when it imports the module of a language: its languages and nothing else."""
    if not any(home == module for _, home in LANGUAGES.values()):
        for entry in _installed():
            if entry.module == module:
                entry.load()
    found = {name: members for name, (members, home) in LANGUAGES.items() if home == module}
    return Members(module, found) if found else None
