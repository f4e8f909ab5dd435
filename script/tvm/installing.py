"""`install()`: the only thing that changes TVM."""

from __future__ import annotations

import importlib
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType

from ...parser.driver import note_importers
from .fallback import allow_fallback
from .languages import TVM_MODULES, LanguageModule

_changed: list[ModuleType] = []
note_importers(__package__)


def install(fallback: bool | None = None) -> ExitStack:
    """Make `tvm.script` parse with irloom, also for the modules that have imported it already.

    With `fallback=False`, what irloom lacks is an error. A `with` undoes it at its end.
    """
    undo = ExitStack()
    if fallback is not None:
        undo.enter_context(allow_fallback(fallback))
    if not _changed:
        undo.callback(uninstall)
        modules = [importlib.import_module(name) for name in TVM_MODULES]
        for name in ("ir", "tirx", "relax", "ir_module", "parse"):
            getattr(modules[0], name)  # `tvm.script` keeps what it first finds for these.
        for module in modules:
            module.__class__ = LanguageModule
        _changed.extend(modules)
        note_importers(*TVM_MODULES)
    return undo


def uninstall() -> None:
    """Give `tvm.script` its own parser back."""
    while _changed:
        module = _changed.pop()
        module.__class__ = ModuleType
        module.__spec__.__class__ = ModuleSpec
