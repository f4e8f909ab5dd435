"""Text to IR for any dialect. A new language subclasses `Dialect`."""

from ..ir.display.diagnostics import NOTHING, error, warning
from ..ir.node import data, definition, ignored
from ..ir.types import Operators, Type

# These modules fill the evaluator's tables of rules.
from . import capturing, comprehensions, conditions, definitions, statements  # noqa: F401
from .body import Body, Syntax
from .classes import ClassDefinition, Member
from .closure import Inline
from .decorating import decorate
from .deferred import Deferred, deferred, must_wait, resolved
from .dialect import Dialect
from .languages import Members
from .module_scope import ModuleScope
from .namespace import MissingName, Namespace, missing_name
from .parameters import ParameterUse
from .restricted import versions_of
from .scope import Binding
from .source import SourceUnavailableError, locate, watch_importers
from .ssa import SSA
from .structured import Structured, register_language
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
