"""Source recovery: the verified text, syntax tree and visible names of a running definition."""

from .definition import Definition, locate
from .search import SourceUnavailableError
from .site import defined_in_class_body

__all__ = ["Definition", "SourceUnavailableError", "defined_in_class_body", "locate"]
