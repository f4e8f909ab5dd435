"""Relax: graphs of tensor operators whose types are inferred."""

from . import archive_checks, binding, ops, print_rules  # noqa: F401  (each registers what it holds)
