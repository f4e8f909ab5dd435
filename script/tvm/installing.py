"""`install()`: the only thing that changes TVM."""

from __future__ import annotations

import importlib
from contextlib import ExitStack
from types import ModuleType

from .fallback import allow_fallback
from .languages import TVM_MODULES, LanguageModule

_changed: list[ModuleType] = []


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
    return undo


def uninstall() -> None:
    """Give `tvm.script` its own parser back."""
    while _changed:
        _changed.pop().__class__ = ModuleType
