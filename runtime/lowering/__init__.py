"""Lowers tirx kernels to the core. Each assumption that the code makes becomes a guard."""

from .program import lower

__all__ = ["lower"]
