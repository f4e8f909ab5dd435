"""Text to IR for any dialect. A new language subclasses `Dialect`."""

from ..ir.display.diagnostics import NOTHING, error, warning
from ..ir.node import data, definition, ignored

# These modules fill the evaluator's tables of rules.
from . import comprehensions, conditions, definitions, statements  # noqa: F401
from .body import Body
from .closure import Inline
from .dialect import Dialect
from .function import decorate
from .parameters import ParameterUse
from .scope import Binding
from .source import SourceUnavailableError, locate
from .structured import Structured, register_language

__all__ = [
    "NOTHING",
    "Binding",
    "Body",
    "Dialect",
    "Inline",
    "ParameterUse",
    "SourceUnavailableError",
    "Structured",
    "data",
    "decorate",
    "definition",
    "error",
    "ignored",
    "locate",
    "register_language",
    "warning",
]
