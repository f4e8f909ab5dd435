"""The parts of the simplifier. Its interface is `simplify.py`."""
