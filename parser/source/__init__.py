"""Source recovery: the verified text, syntax tree and visible names of a running definition."""

from .definition import Definition, locate
from .freshness import note_importers
from .search import SourceUnavailableError
from .site import defined_in_class_body
from .travel import watch_importers

__all__ = [
    "Definition",
    "SourceUnavailableError",
    "defined_in_class_body",
    "locate",
    "note_importers",
    "watch_importers",
]
