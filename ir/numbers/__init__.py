"""Numbers: the scalar nodes, their dtype promotion and folding, and what each operator means."""
