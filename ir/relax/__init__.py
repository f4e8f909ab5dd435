"""Relax: graphs of tensor operators whose types are inferred."""

from . import ops, printing  # noqa: F401  (declare the operators, and add the print rules)
