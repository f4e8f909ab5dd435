"""Relax: graphs of tensor operators whose types are inferred."""
