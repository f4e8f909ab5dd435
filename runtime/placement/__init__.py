"""Finds, in tirx, the loop that each scratch buffer belongs in, and the loops that need order."""

from .independence import dependent_loops
from .plan import Placement, Plan, plan_allocations

__all__ = ["Placement", "Plan", "dependent_loops", "plan_allocations"]
