"""Finds, in tirx, the loop that each scratch buffer belongs in and the part that a turn uses."""

from .plan import Placement, Plan, plan_allocations

__all__ = ["Placement", "Plan", "plan_allocations"]
