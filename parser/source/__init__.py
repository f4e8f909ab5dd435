"""Source recovery: the verified text, syntax tree and visible names of a running definition."""

from .definition import Definition, locate
from .freshness import note_importers
from .search import SourceUnavailableError
from .site import defined_in_class_body
from .travel import carry_definitions

__all__ = [
    "Definition",
    "SourceUnavailableError",
    "carry_definitions",
    "defined_in_class_body",
    "locate",
    "note_importers",
]
