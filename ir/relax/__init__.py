"""Relax: graphs of tensor operators whose types are inferred."""

from . import ops, print_rules  # noqa: F401  (declare the operators, and add the print rules)
