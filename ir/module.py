"""A module: named functions of any dialects."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, NoReturn

from .attributes import HasAttributes
from .data import NO_ATTRS, Attrs
from .expr import GlobalVar
from .node import Node, ignored, node
from .types import OpaqueType

_KERNEL = OpaqueType("PrimFunc")


def _name(key: object) -> Any:
    return key.name_hint if isinstance(key, GlobalVar) else key


@node("ir.IRModule")
class IRModule(Node, HasAttributes):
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

    def get(self, key: str | GlobalVar, default: object = None) -> Any:
        return self.functions.get(_name(key), default)

    def keys(self) -> KeysView[str]:
        return self.functions.keys()

    def values(self) -> ValuesView[Any]:
        return self.functions.values()

    def items(self) -> ItemsView[str, Any]:
        return self.functions.items()

    def get_global_var(self, name: str) -> GlobalVar:
        """What refers to the function of this name."""
        function = self[name]
        return GlobalVar(name, getattr(function, "ty", None) or _KERNEL, at=function)

    def get_global_vars(self) -> list[GlobalVar]:
        return [self.get_global_var(name) for name in self]

    def functions_items(self) -> list[tuple[GlobalVar, Any]]:
        """As in TVM, in the order of the names."""
        return [(self.get_global_var(name), self[name]) for name in sorted(self)]

    def clone(self) -> IRModule:
        """The module itself, since it never changes."""
        return self

    def _refuse_change(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "irloom's modules are immutable: use `.replace(functions=...)` for a changed copy, or "
            "import the languages from `irloom.script.tvm` to get TVM's mutable module"
        )

    __setitem__ = __delitem__ = update = update_func = update_global_info = _refuse_change


Mapping.register(IRModule)
