"""Relax: graphs of tensor operators whose types are inferred."""

# Each of these registers what it holds.
from . import archive_checks, binding, conversions, normalize, ops, print_rules  # noqa: F401
