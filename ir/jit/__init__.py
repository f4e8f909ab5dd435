"""The IR that `irloom.jit` captures plain Python into."""

from . import print_rules  # noqa: F401  (declares the print rules)
