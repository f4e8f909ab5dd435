"""Finds races and reads of what was never written: some at `build`, and the rest as kernels run."""

from .provable import refuse_unwritten_reads
from .shadows import instrument

__all__ = ["instrument", "refuse_unwritten_reads"]
