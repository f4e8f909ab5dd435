"""The parts of the simplifier. Its interface is `ir.simplify`."""
