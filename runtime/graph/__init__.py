"""Runs Relax functions: operators on NumPy, and kernels on a back end."""

from .interpreter import Closure, Graphs

__all__ = ["Closure", "Graphs"]
