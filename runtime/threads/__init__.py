"""Turns GPU threads into plain loops: blocks run in parallel, and their threads in phases."""

from .barriers import imply_barriers
from .launches import with_regular_launches
from .phases import expand_launches
from .reductions import ThreadReductions

__all__ = ["ThreadReductions", "expand_launches", "imply_barriers", "with_regular_launches"]
