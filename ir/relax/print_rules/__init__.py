"""Print rules for Relax, in a form that TVM and Python both read."""

from ...printer import namespace
from . import statements  # noqa: F401  (adds its rules, and those for values and types)

namespace("R", "from irloom.script import relax as R")
