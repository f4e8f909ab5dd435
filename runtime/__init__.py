"""Running IR, and exchanging it and its weights with other systems."""

from .checkpoint import CheckpointError, load_checkpoint

__all__ = ["CheckpointError", "load_checkpoint"]
