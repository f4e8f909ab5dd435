"""Kernels for the operators on which NumPy would make several passes, or very short ones."""
