"""The LLVM back end: machine code for this CPU, with no C compiler."""

from .dispatch import ABSENT, Dispatcher, Variant
from .kernel import Kernel, compile_program

__all__ = ["ABSENT", "Dispatcher", "Kernel", "Variant", "compile_program"]
