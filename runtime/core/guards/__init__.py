"""The pass that removes or hoists guards, and the prover that it rests on."""

from .optimizer import optimize

__all__ = ["optimize"]
