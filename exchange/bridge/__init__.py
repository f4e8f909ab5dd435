"""Exchanging IR with Apache TVM 0.27, node by node."""

from .entry import from_tvm, require_tvm, to_tvm

__all__ = ["from_tvm", "require_tvm", "to_tvm"]
