"""Tools around the languages: the command line, codemods, and notebook support."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .checking import check
    from .codemod import upgrade

__all__ = ["check", "upgrade"]

# Each name's module loads on first use, since libcst is slow to import. A module must not share
# its name with what it exports: importing it would replace the function here.
_MODULES = {"check": ".checking", "upgrade": ".codemod"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)
