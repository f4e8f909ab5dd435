"""A hash that agrees with `structural_equal` and is the same in every process."""

from __future__ import annotations

from typing import Any

from .data import Data
from .equality import refuse_tvm_object
from .expr import Var
from .module import IRModule
from .node import Node
from .python_values import as_data


def structural_hash(root: object) -> int:
    """A 64-bit hash of structure alone. Variables count by their order of appearance."""
    if isinstance(root, IRModule):
        functions = {name: structural_hash(function) for name, function in root.items()}
        root = (root.tag, functions, root.attrs, root.global_infos)
    return int.from_bytes(_digest(root), "little")


def _digest(root: object) -> bytes:
    from hashlib import blake2b

    digests: dict[int, tuple[Any, bytes]] = {}  # The object is held so that its id stays its own.
    variables = 0
    stack: list[tuple[Any, str, list[Any] | None]] = [(root, "", None)]
    while stack:
        item, label, parts = stack.pop()
        if parts is not None:
            text = label.encode(errors="surrogatepass")
            text += b"".join(digests[id(part)][1] for part in parts)
            digests[id(item)] = item, blake2b(text, digest_size=8).digest()
        elif id(item) not in digests:
            label, parts = _opened(item)
            if isinstance(item, Var):
                variables += 1
                label += str(variables)
            stack.append((item, label, parts))
            stack += [(part, "", None) for part in reversed(parts)]
    return digests[id(root)][1]


def _opened(item: Any) -> tuple[str, list[Any]]:
    """What kind of thing `item` is, and what it holds."""
    if isinstance(item, Node):
        names = [name for name, role, _ in item.node_fields if role != "ignored"]
        return item.tag, [getattr(item, name) for name in names]
    if isinstance(item := as_data(item), Data):
        return item.tag, list(item.parts())
    if isinstance(item, (tuple, list)):
        return "()", list(item)
    if isinstance(item, dict):
        return "{}", [part for key in sorted(item) for part in (key, item[key])]
    refuse_tvm_object(item)
    return f"{type(item).__name__} {item!r}", []
