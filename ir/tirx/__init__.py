"""tirx, the language of loops over buffers: its nodes, intrinsics, analyses and print rules."""

from . import archive_checks as _checks  # noqa: F401  (says what a stored node must satisfy)
from . import conversions as _conversions  # noqa: F401  (lets constructors take Python values)
from . import math as _math  # noqa: F401  (declares the mathematical operators)
from . import pass_rules as _passes  # noqa: F401  (plugs into `simplify`, `normalize` and `verify`)
