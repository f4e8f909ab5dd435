"""The dialects that come with irloom, by name. The core imports one only when it is needed."""

OWN_DIALECTS = ("tirx", "relax", "jit", "tirx.device", "ssa")
"""Modules in this folder. An archive may cause the import of these, and of no others."""
SCALAR_SPELLING = "tirx.print_rules"
"""Imported by the first print. It spells the scalars that every dialect uses, as `T.int64(1)`."""
