"""tirx, the language of loops over buffers: its nodes, intrinsics, analyses and print rules."""

from . import print_rules as _printing  # noqa: F401  (gives the nodes their print rules)
