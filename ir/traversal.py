"""Visiting and rebuilding IR of any dialect, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .data import Attrs
from .node import Node
from .site import placed_at


def walk(root: object) -> Iterator[Node]:
    """Yield every node under `root` once, parents first and fields in order."""
    seen: set[int] = set()
    stack: list[Any] = [root]
    while stack:
        item = stack.pop()
        if isinstance(item, Node):
            if id(item) not in seen:
                seen.add(id(item))
                yield item
                stack += type(item).children_reversed(item)
        elif isinstance(item, (tuple, list)):
            stack += item[::-1]
        elif isinstance(item, dict):
            stack += reversed(item.values())


def rewrite(root: Any, rule: Callable[[Any], Node | None]) -> Any:
    """Rebuild `root` bottom-up. `rule` gives a node's replacement, or None to keep it.

    A shared node is rewritten once and stays shared, unchanged parts are reused, and nodes that
    `rule` makes take the place of the node that they replace.
    """
    if not isinstance(root, Node):
        raise TypeError(f"rewrite takes a node, not {type(root).__name__}")
    return transform(root, lambda old, new: rule(new), {})


def transform(root: Node, rule: Callable[[Any, Any], Node | None], done: dict[int, Any]) -> Any:
    """`rewrite`, with a rule that gets each node as it was and with its new parts.

    `done` has the results so far, by `id`. The nodes in it are not entered.
    """
    stack: list[tuple[Any, tuple[Any, ...] | None]] = [(root, None)]
    with placed_at(root) as cursor:
        while stack:
            item, parts = stack.pop()
            if parts is None:
                if id(item) not in done:
                    parts = _parts(item)
                    stack.append((item, parts))
                    stack += [(part, None) for part in parts[::-1] if isinstance(part, _COMPOUND)]
                continue
            new = [done.get(id(part), part) for part in parts]
            changed = any(a is not b for a, b in zip(new, parts, strict=True))
            result = _rebuilt(item, new) if changed else item
            if isinstance(result, Node):
                cursor.move(result)
                replacement = rule(item, result)
                result = result if replacement is None else replacement
            done[id(item)] = result
    return done[id(root)]


def substitute(root: Any, replacements: dict[int, Any]) -> Any:
    """Replace nodes, usually variables, that `replacements` lists by `id`."""
    return rewrite(root, lambda node: replacements.get(id(node)))


_COMPOUND = (Node, tuple, list, dict)


def _parts(item: Any) -> tuple[Any, ...]:
    if isinstance(item, Node):
        return type(item).children_reversed(item)[::-1]
    return tuple(item.values() if isinstance(item, dict) else item)


def _rebuilt(item: Any, parts: list[Any]) -> Any:
    if isinstance(item, Node):
        names = [name for name, role, _ in item.node_fields if role in ("child", "definition")]
        return item.replace(**dict(zip(names, parts, strict=True)))
    return Attrs(zip(item, parts, strict=True)) if isinstance(item, dict) else tuple(parts)
