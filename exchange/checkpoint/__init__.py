"""Reading PyTorch checkpoints without PyTorch."""

from .entry import load_checkpoint
from .limits import CheckpointError

__all__ = ["CheckpointError", "load_checkpoint"]
