"""`R.vm`: the instructions of TVM's virtual machine."""

from ...ir.relax import memory as _memory
from ...ir.relax.memory import call_tir_dyn, kill_object

alloc_storage = _memory.vm_alloc_storage
alloc_tensor = _memory.vm_alloc_tensor

__all__ = ["alloc_storage", "alloc_tensor", "call_tir_dyn", "kill_object"]
