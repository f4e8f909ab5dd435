"""`R.ccl`: communication between workers."""

from ...ir.relax.distributed import (
    allgather,
    allreduce,
    broadcast_from_worker0,
    scatter_from_worker0,
)

__all__ = ["allgather", "allreduce", "broadcast_from_worker0", "scatter_from_worker0"]
