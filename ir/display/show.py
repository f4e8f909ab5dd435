"""Showing printed text to a person."""

from __future__ import annotations

import os
import sys

from .terminal import escaped


def show(text: str) -> None:
    """Write Python text to standard output, in colour on a terminal unless NO_COLOR is set."""
    text = escaped(text, keep="\t\n")
    if os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        print(text)
        return
    from rich.console import Console
    from rich.syntax import Syntax

    coloured = Syntax(text, "python", theme="ansi_dark").highlight(text)
    coloured.rstrip()
    Console().print(coloured, soft_wrap=True)
