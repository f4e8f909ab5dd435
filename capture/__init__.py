"""`irloom.jit`: ordinary functions, captured under guards and run natively."""

from .function import jit

__all__ = ["jit"]
