"""irloom as the parser of Apache TVM: the languages, with decorators that give TVM's objects.

Write `from irloom.script.tvm import ir as I, tirx as T, relax as R`, or call `install()`.
"""

from . import adopters, ir, relax, tirx  # noqa: F401  (`adopters` registers its table)
from .decorators import from_source, ir_module, parse
from .errors import DiagnosticError
from .fallback import Fallback, allow_fallback, fallbacks
from .installing import install, uninstall
from .plugins import (  # noqa: F401  (IPython and pytest look for these names here)
    load_ipython_extension,
    pytest_addoption,
    pytest_configure,
    pytest_load_initial_conftests,
    pytest_terminal_summary,
    unload_ipython_extension,
)

__all__ = [
    "DiagnosticError",
    "Fallback",
    "allow_fallback",
    "fallbacks",
    "from_source",
    "install",
    "ir",
    "ir_module",
    "parse",
    "relax",
    "tirx",
    "uninstall",
]
