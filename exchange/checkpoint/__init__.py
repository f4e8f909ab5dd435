"""Reading weights: PyTorch's checkpoints without PyTorch, safetensors and npz."""

from .entry import load_checkpoint
from .limits import CheckpointError

__all__ = ["CheckpointError", "load_checkpoint"]
