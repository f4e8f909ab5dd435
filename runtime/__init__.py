"""Running IR, and exchanging it and its weights with other systems."""

from ..exchange.bridge import from_tvm, to_tvm
from ..exchange.checkpoint import CheckpointError, load_checkpoint
from .built import build

__all__ = ["CheckpointError", "build", "from_tvm", "load_checkpoint", "to_tvm"]
