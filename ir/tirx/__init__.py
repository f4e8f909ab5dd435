"""tirx, the language of loops over buffers: its nodes, intrinsics, analyses and print rules."""

from . import printing as _printing  # noqa: F401  (gives the nodes their print rules)
