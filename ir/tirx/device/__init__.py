"""Code for accelerators: execution scopes, tile primitives, and each vendor's intrinsics.

irloom reads, prints, stores and exports these, and does not run them. `calls` and `ptx` are large
tables, so they are imported only by what needs them.
"""

from . import print_rules  # noqa: F401
