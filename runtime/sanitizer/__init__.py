"""Finds races and reads of what was never written: some at `build`, and the rest as kernels run."""

from .options import requested_checks
from .outputs import Filling, fillings
from .provable import refuse_unwritten_reads
from .shadows import instrument

__all__ = ["Filling", "fillings", "instrument", "refuse_unwritten_reads", "requested_checks"]
