"""How much untrusted text may ask for. Each limit is far above what real programs need."""

from __future__ import annotations

from ..ir.display.diagnostics import DiagnosticError, error

TEXT_CHARACTERS = 8_000_000
STEPS = 400_000
"""Syntax nodes evaluated in code that repeats: calls, expansions, loops and comprehensions."""
INTEGER_BITS = 4096
SEQUENCE_ITEMS = 100_000
"""Of a computed container, counting what is nested in it. A character is a tenth of an item."""
KEYS = 2000
"""Of one dict or set. Keys can be chosen to collide, which makes the cost quadratic."""
EXPANSION_DEPTH = 48
"""Of calls to inline and script functions. It holds for trusted code too."""
DIAGNOSTICS = 100


def exceeded(what: str, limit: int) -> DiagnosticError:
    return error("limit-exceeded", f"{what} is over the limit of {limit:,} for text").help(
        "if you trust this text, parse it with `trusted=True`"
    )
