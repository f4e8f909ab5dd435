"""Text to IR for any dialect. A new language subclasses `Dialect`."""

from ..ir.display.diagnostics import NOTHING, error, warning
from ..ir.node import data, definition, ignored
from ..ir.types import Operators, Type

# These modules fill the evaluator's tables of rules.
from . import comprehensions, conditions, definitions, statements  # noqa: F401
from .body import Body, Syntax
from .classes import ClassDefinition, Member
from .closure import Inline
from .decorating import decorate
from .dialect import Dialect
from .languages import Members
from .parameters import ParameterUse
from .scope import Binding
from .source import SourceUnavailableError, locate
from .ssa import SSA
from .structured import Structured, register_language
from .template import Template, constexpr

__all__ = [
    "NOTHING",
    "SSA",
    "Binding",
    "Body",
    "ClassDefinition",
    "Dialect",
    "Inline",
    "Member",
    "Members",
    "Operators",
    "ParameterUse",
    "SourceUnavailableError",
    "Structured",
    "Syntax",
    "Template",
    "Type",
    "constexpr",
    "data",
    "decorate",
    "definition",
    "error",
    "ignored",
    "locate",
    "register_language",
    "warning",
]
