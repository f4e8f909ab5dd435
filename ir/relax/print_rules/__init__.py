"""Print rules for Relax, in a form that TVM and Python both read."""

from ...printer import namespace
from . import statements  # noqa: F401  (adds its rules, and those for values and types)

# Imports are listed in the order declared, which must not depend on when the rules of `T` load.
namespace("T", "from irloom.script import tirx as T")
namespace("R", "from irloom.script import relax as R")
