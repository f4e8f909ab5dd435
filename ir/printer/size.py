"""Refusing IR whose text would be too long. A few shared nodes can stand for a huge tree."""

from __future__ import annotations

from typing import Any

from ..display.diagnostics import error

MOST_NODES = 10_000_000
"""How many nodes a text may show, a shared node counting once for each use."""


def _children(item: Any) -> list[Any]:
    if isinstance(item, (tuple, list, dict)):
        return list(item.values() if isinstance(item, dict) else item)
    return [
        getattr(item, name)
        for name, role, _ in getattr(item, "node_fields", ())
        if role in ("child", "definition") and name != "ty"
    ]


def check_size(root: Any) -> None:
    """Raise if `root` is over the limit, in time linear in its distinct nodes."""
    sizes: dict[int, int] = {}
    stack: list[tuple[Any, list[Any] | None]] = [(root, None)]
    while stack:
        item, children = stack.pop()
        if children is not None:
            is_node = hasattr(type(item), "node_fields")
            sizes[id(item)] = is_node + sum(sizes[id(child)] for child in children)
            if is_node and sizes[id(item)] > MOST_NODES:
                message = f"written out, this would have more than {MOST_NODES:,} nodes"
                raise error("too-large", message, at=item).help(
                    "an expression is printed at each use: bind one that is reused to a variable"
                )
        elif id(item) not in sizes:
            children = _children(item)
            stack.append((item, children))
            stack += [(child, None) for child in children]
