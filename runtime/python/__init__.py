"""The reference back end: Python code that carries the user's file and positions.

Tracebacks, pdb and profilers therefore land on the kernel's own lines.
"""

from .writer import compile_function, compile_program

__all__ = ["compile_function", "compile_program"]
