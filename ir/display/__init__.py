"""Showing IR and diagnostics to people: in terminals, notebooks and browsers."""
