"""Who declared each tag, operator, language and print rule, so that none is replaced silently."""

from __future__ import annotations

import sys
from typing import NamedTuple


class _Declarer(NamedTuple):
    module: str
    name: str
    file: str | None

    def __str__(self) -> str:
        return f"`{self.module}.{self.name}`" if self.name else f"the module `{self.module}`"


_DECLARERS: dict[tuple[str, object], _Declarer] = {}


def claim(kind: str, key: object, module: str, name: str = "") -> None:
    """Record that `name` in `module` declares `key`, or raise if something else already does.

    The same declaration may run again: in a cell, on a reload, or when one file is both run as a
    script and imported.
    """
    new = _Declarer(module, name, getattr(sys.modules.get(module), "__file__", None))
    old = _DECLARERS.setdefault((kind, key), new)
    same_module = old.module == module or (old.file is not None and old.file == new.file)
    if not same_module or old.name != name:
        shown = key if isinstance(key, str) else getattr(key, "__name__", key)
        raise ValueError(
            f"{new} cannot declare the {kind} `{shown}`, which {old} has declared: remove one of "
            "the two, or choose another name. After renaming a declaration, restart Python"
        )
