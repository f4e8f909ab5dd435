"""Letting go of a large syntax tree once its IR is made.

A node keeps the piece of syntax that it came from, which is the quickest place to take. But the
tree is several times the size of the IR, so for a large text each node gets just its position.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from ..ir.node import Node
from ..ir.span import Source

LARGE_TEXT = 32_000
"""In characters. Below it, the tree takes under 3 MB."""


class _Position(NamedTuple):
    lineno: int
    col_offset: int
    end_lineno: int
    end_col_offset: int


_position_of = attrgetter(*_Position._fields)


@cache
def _parts_getter(cls: Any) -> Callable[[Node], Any]:
    """Unlike `walk`, this must also reach the nodes in ignored fields."""
    names = [field.name for field in cls.node_fields if field.role != "data"]
    return attrgetter(*names, "_origin", "_origin")  # With one name, it would give no tuple.


def unpin(root: Any, source: Source) -> None:
    set_syntax = vars(Node)["_syntax"].__set__
    positions: dict[ast.AST, _Position] = {}
    pending = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            syntax = item._syntax
            if isinstance(syntax, ast.AST) and getattr(item._origin, "source", None) is source:
                if (position := positions.get(syntax)) is None:
                    position = positions[syntax] = tuple.__new__(_Position, _position_of(syntax))
                set_syntax(item, position)
                pending += _parts_getter(type(item))(item)[:-2]  # type: ignore[arg-type]
        elif type(item) is tuple:
            pending += item
        elif isinstance(item, dict):
            pending += item.values()
