"""A module: named functions of any dialects."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

from .data import NO_ATTRS, Attrs
from .expr import GlobalVar
from .node import Node, ignored, node


def _name(key: Any) -> Any:
    return key.name_hint if isinstance(key, GlobalVar) else key


@node("ir.IRModule")
class IRModule(Node):
    """A read-only mapping from names to functions. Equality ignores their order."""

    functions: Attrs
    attrs: Attrs = NO_ATTRS
    global_infos: Attrs = NO_ATTRS
    name: str = ignored(default="Module")

    def __getitem__(self, key: str | GlobalVar) -> Any:
        name = _name(key)
        if name not in self.functions:
            known = ", ".join(list(self.functions)[:20]) or "no functions"
            raise KeyError(f"{name!r} is not in {self.name}, which has {known}")
        return self.functions[name]

    def __contains__(self, key: object) -> bool:
        return _name(key) in self.functions

    def __iter__(self) -> Iterator[str]:
        return iter(self.functions)

    def __len__(self) -> int:
        return len(self.functions)

    def get(self, key: str | GlobalVar, default: Any = None) -> Any:
        return self.functions.get(_name(key), default)

    def keys(self) -> KeysView[str]:
        return self.functions.keys()

    def values(self) -> ValuesView[Any]:
        return self.functions.values()

    def items(self) -> ItemsView[str, Any]:
        return self.functions.items()


Mapping.register(IRModule)
