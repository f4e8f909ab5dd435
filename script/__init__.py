"""The languages as users write them: `from irloom.script import ir as I, tirx as T, relax as R`."""

import importlib
from typing import TYPE_CHECKING, Any

from ..ir.display.diagnostics import DiagnosticError, DiagnosticWarning
from ..parser import missing_name
from . import ir, tirx
from .entry import from_source, parse
from .ir import ir_module
from .old_spellings import OLD_DIALECT
from .tirx.builder import Frame
from .tirx.dialect import Tirx

__all__ = [
    "BasePyModule",
    "DiagnosticError",
    "DiagnosticWarning",
    "Frame",
    "Tirx",
    "from_source",
    "ir",
    "ir_module",
    "parse",
    "relax",
    "tirx",
]

if TYPE_CHECKING:
    from . import relax
    from .pymodule import BasePyModule
else:

    def __getattr__(name: str) -> Any:
        """Relax is large, so it is loaded only for those who use it."""
        if name == "relax":
            return importlib.import_module(".relax", __name__)
        if name == "BasePyModule":
            return importlib.import_module(".pymodule", __name__).BasePyModule
        raise missing_name(__name__, name, __all__, removed=OLD_DIALECT)
