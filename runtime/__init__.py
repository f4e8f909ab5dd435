"""Running IR, and exchanging it and its weights with other systems."""

from .bridge import from_tvm, to_tvm
from .built import build
from .checkpoint import CheckpointError, load_checkpoint

__all__ = ["CheckpointError", "build", "from_tvm", "load_checkpoint", "to_tvm"]
