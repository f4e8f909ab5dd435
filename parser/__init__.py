"""Text to IR for any dialect. A new language subclasses `Dialect`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..ir.display.diagnostics import NOTHING, error, warning
from ..ir.node import data, definition, ignored
from ..ir.types import Operators, Type

# These modules fill the evaluator's tables of rules.
from . import capturing, comprehensions, conditions, definitions, statements  # noqa: F401
from .body import Body, Syntax
from .classes import ClassDefinition, Member
from .closure import Inline
from .crossing import call_foreign
from .decorating import decorate
from .deferring import Deferred, deferred, must_wait, resolved
from .dialect import Dialect
from .languages import Members
from .module_scope import ModuleScope
from .namespace import MissingName, Namespace, missing_name
from .parameters import ParameterUse
from .restricted import versions_of
from .scope import Binding
from .source import SourceUnavailableError, locate, watch_importers
from .template import Template, constexpr

__all__ = [
    "NOTHING",
    "SSA",
    "Binding",
    "Body",
    "ClassDefinition",
    "Deferred",
    "Dialect",
    "Inline",
    "Member",
    "Members",
    "MissingName",
    "ModuleScope",
    "Namespace",
    "Operators",
    "ParameterUse",
    "SourceUnavailableError",
    "Structured",
    "Syntax",
    "Template",
    "Type",
    "call_foreign",
    "capturing",
    "constexpr",
    "data",
    "decorate",
    "deferred",
    "definition",
    "error",
    "ignored",
    "locate",
    "missing_name",
    "must_wait",
    "register_language",
    "resolved",
    "versions_of",
    "warning",
    "watch_importers",
]

if TYPE_CHECKING:
    from .ssa import SSA
    from .structured import Structured, register_language
else:
    _HOMES = {"SSA": ".ssa", "Structured": ".structured", "register_language": ".structured"}

    def __getattr__(name: str) -> Any:
        """The built-in dialects need none of these."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)
