"""Languages that other packages define, under the names by which text knows them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from .namespace import Namespace, missing_name

ENTRY_POINT_GROUP = "irloom.dialects"


class Members(Namespace):
    """A namespace with the given members."""

    def __init__(self, name: str, members: Mapping[str, Any]) -> None:
        self._name = name
        vars(self).update(members)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `pickle` and `copy` ask an instance that is still empty.
            raise AttributeError(name)
        raise missing_name(self._name, name, [known for known in vars(self) if known[0] != "_"])


class Language(Members):
    """What `register_language` gives. A name that it lacks is looked up in `base`."""

    _remake: Callable[[], Language]

    def __init__(self, name: str, members: Mapping[str, Any], base: object) -> None:
        super().__init__(name, members)
        self._base = base

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and self._base is not None:
            if name in getattr(self._base, "__all__", ()) or isinstance(self._base, Members):
                return getattr(self._base, name)
            known = [*vars(self), *getattr(self._base, "__all__", ())]
            raise missing_name(self._name, name, [each for each in known if each[0] != "_"])
        return super().__getattr__(name)

    def __reduce__(self) -> tuple[Any, ...]:
        home = LANGUAGES[self._name][1]
        return (_imported, (self._name, home)) if home != "__main__" else (self._remake, ())

    def __deepcopy__(self, memo: object) -> Language:
        return self


LANGUAGES: dict[str, tuple[Members, str]] = {}
"""By name, each registered language and the module that it is imported from."""


def _imported(name: str, home: str) -> Members:
    import_module(home)
    return LANGUAGES[name][0]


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
