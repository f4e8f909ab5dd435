"""`R.memory`: planned storage, and views of tensors."""

from ...ir.relax import memory as _memory
from ...ir.relax.memory import ensure_zero_offset, kill_storage, kill_tensor, view

alloc_storage = _memory.memory_alloc_storage
alloc_tensor = _memory.memory_alloc_tensor

__all__ = [
    "alloc_storage",
    "alloc_tensor",
    "ensure_zero_offset",
    "kill_storage",
    "kill_tensor",
    "view",
]
