"""Visiting and rebuilding IR of any dialect, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from .data import Attrs
from .node import Node
from .site import placed_at

_Item = TypeVar("_Item")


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


def nodes_in(value: object) -> Iterator[Node]:
    """The node that `value` is, or those that its tuples, lists and dicts hold."""
    if isinstance(value, Node):
        yield value
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nodes_in(item)


def children(node: Node) -> Iterator[Node]:
    """The nodes in the child and definition fields, in order."""
    return nodes_in(type(node).children_reversed(node)[::-1])


def pre_order(root: _Item, parts: Callable[[Any], Sequence[Any]]) -> Iterator[_Item]:
    """`walk` over what `parts` gives for each item, which need not be nodes."""
    seen: dict[int, object] = {}  # Keeps each item alive, as ids are reused.
    stack = [root]
    while stack:
        if id(item := stack.pop()) not in seen:
            seen[id(item)] = item
            yield item
            stack += parts(item)[::-1]


def reachable(roots: Iterable[_Item], parts: Callable[[_Item], Iterable[_Item]]) -> list[_Item]:
    """The roots and all that `parts` leads to, nearest first. Equal items count as one."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for item in found:
        for part in parts(item):
            if part not in seen:
                seen.add(part)
                found.append(part)
    return found


def post_order(
    root: _Item, parts: Callable[[Any], Iterable[Any]], done: Container[int] = ()
) -> Iterator[_Item]:
    """Like `pre_order`, but an item follows its parts. Those in `done`, by `id`, are left out."""
    if id(root) in done:
        return
    seen: dict[int, object] = {id(root): root}
    stack = [(root, iter(parts(root)))]
    while stack:
        for part in stack[-1][1]:
            if id(part) not in seen and id(part) not in done:
                seen[id(part)] = part
                stack.append((part, iter(parts(part))))
                break
        else:
            yield stack.pop()[0]


def require_node(function: str, root: object) -> None:
    if not isinstance(root, Node):
        raise TypeError(f"{function} takes a node, not {type(root).__name__}")


def rewrite(root: Any, rule: Callable[[Any], Node | None]) -> Any:
    """Rebuild `root` bottom-up. `rule` gives a node's replacement, or None to keep it.

    A shared node is rewritten once and stays shared, unchanged parts are reused, and nodes that
    `rule` makes take the place of the node that they replace.
    """
    require_node("rewrite", root)

    def checked(old: Node, new: Node) -> Any:
        result: Any = rule(new)
        if result is True or result is False:  # As from `isinstance(...) and ...`.
            raise TypeError(f"a rule gives a replacement, or None to keep the node, not {result}")
        return result

    return transform(root, checked, {})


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


def replaced(root: Any, replacements: Mapping[int, Any]) -> Any:
    """Replace nodes, usually variables, that `replacements` lists by `id`."""
    return transform(root, lambda old, new: None, dict(replacements))


_COMPOUND = (Node, tuple, list, dict)


def _parts(item: Any) -> tuple[Any, ...]:
    if isinstance(item, Node):
        return type(item).children_reversed(item)[::-1]
    return tuple(item.values() if isinstance(item, dict) else item)


def _rebuilt(item: object, parts: list[Any]) -> Any:
    if isinstance(item, Node):
        names = [name for name, role, _ in item.node_fields if role in ("child", "definition")]
        return item.replace(**dict(zip(names, parts, strict=True)))
    return Attrs(zip(item, parts, strict=True)) if isinstance(item, dict) else tuple(parts)
