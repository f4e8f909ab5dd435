"""Stored IR: flat tables, pickles and archive files."""
