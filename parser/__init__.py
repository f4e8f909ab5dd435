"""Text to IR for any dialect. A new language subclasses `Dialect`."""

from ..ir.diagnostics import NOTHING, error, warning
from ..ir.node import data, definition, ignored

# These modules fill the evaluator's tables of rules.
from . import comprehensions, conditions, definitions, statements  # noqa: F401
from .body import Body
from .closure import Inline
from .dialect import Dialect
from .function import decorate
from .recovery import SourceUnavailableError, locate
from .scope import Binding
from .structured import Structured, register_language

__all__ = [
    "NOTHING",
    "Binding",
    "Body",
    "Dialect",
    "Inline",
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
