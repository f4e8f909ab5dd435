"""The lines of a text, and where they show each node."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from .names import Scopes
from .rules import IMPORTS

_INDENT = "    "


class Printed(NamedTuple):
    """`text[start:end]` shows `node`."""

    node: Any
    start: int
    end: int


Line = tuple[str, list[Printed]]
"""A text with its indentation, and the ranges within it."""


class Lines:
    """Each line is known by its index in `texts`. A `with` indents lines and makes a scope."""

    def __init__(self, scopes: Scopes) -> None:
        self.indent = ""
        self.texts: list[str | None] = []
        """None only keeps a place for the lines `above` it, which are found later."""
        self.above: dict[int, list[Line]] = {}
        self.ranges: dict[int, list[Printed]] = {}
        self.statements: list[tuple[Any, int, int]] = []
        """A node, its first line, and the one after its last."""
        self._scopes = scopes
        self._blocks: list[tuple[str, int, int, int]] = []
        self._chain_starts: dict[int, int] = {}

    def __enter__(self) -> None:
        indent, scopes = self.indent, self._scopes
        self._blocks.append((indent, len(self.texts), len(scopes.names), len(scopes.changes)))
        self.indent = indent + _INDENT

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        indent, first, name_count, change_count = self._blocks.pop()
        texts, scopes = self.texts, self._scopes
        if len(texts) == first or not (texts[-1] or any(texts[first:])):
            texts.append(f"{self.indent}pass")
        self.indent = indent
        if len(scopes.names) > name_count or len(scopes.changes) > change_count:
            scopes.undo(name_count, change_count)

    def add_above_last(self, lines: Iterable[Line]) -> None:
        """Put `lines` above the last one or, if that is an `elif`, above its `if`."""
        index = last = len(self.texts) - 1
        within = f"{self.indent}elif ", f"{self.indent} "
        while (self.texts[index] or within[0]).startswith(within):
            index = self._chain_starts.get(index, index - 1)
        self._chain_starts[last] = index
        self.above.setdefault(index, []).extend(lines)

    def joined(self) -> str:
        texts = self.texts.copy()
        for index, lines in self.above.items():
            above, text = "\n".join([line[0] for line in lines]), texts[index]
            texts[index] = above if text is None else f"{above}\n{text}"
        return "\n".join([text for text in texts if text is not None])

    def printed(self, position: int) -> list[Printed]:
        """All the ranges, if the first line starts at `position`."""
        found: list[Printed] = []
        bounds: dict[int, tuple[int, int]] = {}
        for index, own in enumerate(self.texts):
            last = [] if own is None else [(own, self.ranges.get(index, []))]
            for text, ranges in self.above.get(index, []) + last:
                found += [Printed(node, position + a, position + b) for node, a, b in ranges]
                end = position + len(text)
                bounds[index], position = (end - len(text.lstrip(" ")), end), end + 1
        for node, first, end in self.statements:
            while first < end and not self.texts[end - 1]:
                end -= 1
            while first < end and not self.texts[first]:
                first += 1
            if first < end:
                found.append(Printed(node, bounds[first][0], bounds[end - 1][1]))
        distinct = {(id(r.node), r.start, r.end): r for r in reversed(found)}
        return sorted(distinct.values(), key=lambda r: (r.start, -r.end))


@cache
def _use_of(name: str) -> re.Pattern[str]:
    return re.compile(rf"{name}(?<![\w.]{name})[.()]")


def header(dimensions: Iterable[str], body: str) -> str:
    """What a program starts with. Imports are comments, so that TVM can take the same text."""
    declared = imports = ""
    for name in dimensions:
        declared += f'{name} = TypeVar("{name}")\n'
    text = declared + body
    for name, line in IMPORTS.items():
        if name in text and _use_of(name).search(text):
            imports += f"# {line}\n"
    return (imports and f"{imports}\n") + (declared and f"{declared}\n")
