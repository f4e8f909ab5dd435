"""Reading a Python file's definitions without running it."""
