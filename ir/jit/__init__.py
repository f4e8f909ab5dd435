"""The IR that `irloom.jit` captures plain Python into."""

from . import printing  # noqa: F401  (declares the print rules)
