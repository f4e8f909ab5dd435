"""`R.builtin`: operators that TVM's passes insert."""

from ...ir.relax.memory import alloc_tensor
from ...ir.relax.structural import stop_lift_params

__all__ = ["alloc_tensor", "stop_lift_params"]
