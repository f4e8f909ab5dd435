"""Text to IR for any dialect. A new language subclasses `Dialect`."""

from ..ir.diagnostics import NOTHING, error, warning

# These modules fill the evaluator's tables of rules.
from . import comprehensions, conditions, definitions, statements  # noqa: F401
from .body import Body
from .closure import Inline
from .dialect import Dialect
from .function import decorate
from .recovery import SourceUnavailableError, locate
from .scope import Binding

__all__ = [
    "NOTHING",
    "Binding",
    "Body",
    "Dialect",
    "Inline",
    "SourceUnavailableError",
    "decorate",
    "error",
    "locate",
    "warning",
]
