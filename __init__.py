"""A frontend for languages embedded in Python."""
