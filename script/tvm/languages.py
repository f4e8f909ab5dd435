"""`I`, `T` and `R`: irloom's inside a definition, and TVM's outside one."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from functools import cache, cached_property, wraps
from types import FunctionType, ModuleType
from typing import Any

from ...ir.foreign import adopt
from ...parser.driver import is_in_signature
from .. import ir, relax, tirx
from . import decorators, macros, native
from .effects import is_parsing

_own_attribute = ModuleType.__getattribute__


class Language:
    """One language in both systems.

    `ways_in` are always these functions. `outside` take the place of TVM's members outside any
    definition and any `IRBuilder`.
    """

    def __init__(
        self,
        ours: ModuleType | None,
        theirs: str,
        ways_in: Mapping[str, Any],
        outside: Mapping[str, Any] | None = None,
    ) -> None:
        self.ours = ours
        self.theirs = importlib.import_module(theirs)
        self.ways_in = ways_in
        self.outside = outside or {}

    def stand_in_for(self, name: str) -> None:
        """Make the module of this name the language. One of TVM's keeps its own members."""
        LANGUAGES[name] = self
        sys.modules[name].__class__ = LanguageModule

    def as_module(self, name: str) -> ModuleType:
        LANGUAGES[name] = self
        return LanguageModule(name)

    def member(self, module: ModuleType, name: str) -> Any:
        if name in self.ways_in:
            return self.ways_in[name]
        if self.ours is not None and is_parsing() and hasattr(self.ours, name):
            return _for_helpers(self, name)
        if name in self.outside and native.open_builder() is None:
            return self.outside[name]
        return self.their_member(module, name)

    def their_member(self, module: ModuleType, name: str) -> Any:
        is_theirs = not _own_attribute(module, "__name__").startswith(__package__)
        return _own_attribute(module if is_theirs else self.theirs, name)

    @cached_property
    def names(self) -> dict[int, str]:
        """By `id`, the name of each of TVM's members that irloom has too."""
        known = set(getattr(self.ours, "__all__", ())) - self.ways_in.keys()
        return {id(value): name for name, value in vars(self.theirs).items() if name in known}


LANGUAGES: dict[str, Language] = {}
"""By the name of each module, TVM's or ours, that stands or can stand for one."""


class LanguageModule(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if name[0] == "_" and name != "__all__":
            return _own_attribute(self, name)
        return LANGUAGES[_own_attribute(self, "__name__")].member(self, name)

    def __dir__(self) -> list[str]:
        return sorted({*vars(LANGUAGES[self.__name__].theirs), *vars(self)})


@cache
def _for_helpers(language: Language, name: str) -> Any:
    """irloom's member, for plain Python that a definition calls, which may hold TVM's values."""
    ours = getattr(language.ours, name)
    if type(ours) is not FunctionType or language.ours is ir or name[0].isupper():
        return ours  # Types and the settings of a module look at the frame of their caller.

    @wraps(ours)
    def call(*args: object, **kwargs: object) -> Any:
        if not is_parsing():  # A module that a helper imported has kept this function.
            return language.their_member(language.theirs, name)(*args, **kwargs)
        return ours(*adopt(args, fully=True), **adopt(kwargs, fully=True))

    return call


class SignatureType:
    """A type constructor that gives irloom's type in a signature, and TVM's type elsewhere."""

    def __init__(self, ours: Callable[..., Any], theirs: Any) -> None:
        self.ours = ours
        self._theirs = theirs

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_ours = is_parsing() or is_in_signature(sys._getframe(1))
        return (self.ours if is_ours else self._theirs)(*args, **kwargs)

    def __getitem__(self, arguments: object) -> Any:
        is_ours = is_parsing() or is_in_signature(sys._getframe(1))
        return (self.ours if is_ours else self._theirs)[arguments]  # type: ignore[index]

    def __or__(self, other: object) -> SignatureType:
        return self

    __ror__ = __or__


_DTENSOR = SignatureType(relax.DTensor, native.dist.DTensor)
_SETTINGS = ("module_attrs", "module_get_attr", "module_global_infos", "module_set_attr")

IR = Language(
    ir,
    "tvm.script.parser.ir",
    {"ir_module": decorators.ir_module},
    {name: getattr(ir, name) for name in (*_SETTINGS, "lookup_vdevice")},
)
TILE = Language(tirx.tile, "tvm.tirx.script.tile", {})
KERNEL_DECORATORS = {
    "prim_func": decorators.prim_func,
    "jit": decorators.jit,
    "inline": macros.inline,
    "macro": macros.kernel_macro,
}
TIRX = Language(
    tirx,
    "tvm.tirx.script",
    {**KERNEL_DECORATORS, "tile": TILE.as_module(f"{__package__}.tirx.tile")},
    {
        "Buffer": SignatureType(tirx.Buffer, native.tirx_entry.Buffer),
        "buffer": SignatureType(tirx.buffer, native.tirx_entry.buffer),
        "Optional": tirx.Optional,
        "constexpr": tirx.constexpr,
    },
)
DIST = Language(relax.dist, "tvm.relax.script.parser.dist", {}, {"DTensor": _DTENSOR})
RELAX_DECORATORS = {
    "function": decorators.function,
    "macro": macros.relax_macro,
    "rewriter": decorators.rewriter,
}
RELAX = Language(
    relax,
    "tvm.relax.script",
    {**RELAX_DECORATORS, "dist": DIST.as_module(f"{__package__}.relax.dist")},
    {"DTensor": _DTENSOR},
)
_ENTRIES = {
    "ir_module": decorators.ir_module,
    "parse": decorators.parse,
    "from_source": decorators.parse,
}
TVM_MODULES = {
    "tvm.script": Language(None, "tvm.script", _ENTRIES),
    "tvm.script.parser": Language(None, "tvm.script.parser", _ENTRIES),
    "tvm.script.parser.ir": IR,
    "tvm.tirx.script": TIRX,
    "tvm.tirx.script.parser": TIRX,
    "tvm.tirx.script.builder": Language(tirx, "tvm.tirx.script.builder", {}),
    "tvm.tirx.script.tile": TILE,
    "tvm.relax.script": RELAX,
    "tvm.relax.script.parser": RELAX,
}
"""The modules through which TVM's users reach its parser."""
LANGUAGES.update(TVM_MODULES)
LANGUAGES["tvm.script.tirx.tile"] = TILE  # Importing this name makes a second copy of the module.
