"""NumPy arrays: their views, their fused arithmetic, and the calls of NumPy's routines."""
