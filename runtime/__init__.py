"""Running IR, and exchanging it and its weights with other systems."""

from .built import build
from .checkpoint import CheckpointError, load_checkpoint

__all__ = ["CheckpointError", "build", "load_checkpoint"]
