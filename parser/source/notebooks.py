"""The cells of a notebook that has been imported as a module."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from types import CodeType

from ...ir.span import Source
from ..walking import first_line
from .freshness import from_lines, read_file
from .texts import UNREADABLE, parsed


def cells(path: str, code: CodeType) -> Iterator[Source]:
    """Each cell that has the code's definition, moved down to the line that the code records.

    Some importers compile cell by cell, and others join the cells with lines of their own.
    """
    for text in _code_cells(path):
        if code.co_name.strip("<>") in text:
            with suppress(*UNREADABLE):
                for *_, node in parsed(Source(path, text)).paths():
                    above = code.co_firstlineno - first_line(node)
                    if getattr(node, "name", "<lambda>") == code.co_name and above >= 0:
                        yield Source(path, "\n" * above + text)


def _code_cells(path: str) -> list[str]:
    import json

    saved = read_file(path)
    try:
        listed = json.loads(saved.text if saved else "")["cells"]
        texts = ["".join(cell["source"]) for cell in listed if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError):
        return []
    return [from_lines(path, [text]).text for text in texts]
