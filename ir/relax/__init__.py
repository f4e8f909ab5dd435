"""Relax: graphs of tensor operators whose types are inferred."""

from . import printing  # noqa: F401  (adds the print rules)
