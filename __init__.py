"""A frontend for languages embedded in Python: TVMScript, with a source span on every node."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = ["__version__", "dims", "jit", "load_ipython_extension", "parse"]

_HOMES = {
    "dims": ".script.dims",
    "jit": ".capture",
    "load_ipython_extension": ".tools.ipython",
    "parse": ".script",
}

if sys.version_info >= (3, 15) and sys.get_lazy_imports() == "all":
    # irloom fills its tables of rules by importing their modules, which must therefore not wait.
    _users_filter = sys.get_lazy_imports_filter() or (lambda *_: True)
    sys.set_lazy_imports_filter(
        lambda importer, *rest: (
            str(importer).partition(".")[0] != __name__ and _users_filter(importer, *rest)
        )
    )

if TYPE_CHECKING:
    from .capture import jit
    from .script import parse
    from .script.dims import dims
    from .tools.ipython import load_ipython_extension
else:

    def __getattr__(name: str) -> Any:
        """Each name loads only the part of the package that it needs."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
        return value
