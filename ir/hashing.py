"""A hash that agrees with `structural_equal` and is the same in every process."""

from __future__ import annotations

from itertools import count
from typing import Any

from .data import Data
from .equality import refuse_tvm_object
from .expr import Var
from .module import IRModule
from .node import Node
from .python_values import as_data
from .traversal import post_order


def structural_hash(root: object) -> int:
    """A 64-bit hash of structure alone. Variables count by their order of appearance."""
    if isinstance(root, IRModule):
        functions = {name: structural_hash(function) for name, function in root.items()}
        root = (root.tag, functions, root.attrs, root.global_infos)
    return int.from_bytes(_digest(root), "little")


def _digest(root: object) -> bytes:
    from hashlib import blake2b

    opened: dict[int, tuple[str, list[Any]]] = {}
    digests: dict[int, bytes] = {}
    variables = count(1)

    def parts_of(item: object) -> list[Any]:
        label, parts = _opened(item)
        opened[id(item)] = f"{label}{next(variables)}" if isinstance(item, Var) else label, parts
        return parts

    for item in post_order(root, parts_of):
        label, parts = opened[id(item)]
        text = label.encode(errors="surrogatepass") + b"".join(digests[id(part)] for part in parts)
        digests[id(item)] = blake2b(text, digest_size=8).digest()
    return digests[id(root)]


def _opened(item: object) -> tuple[str, list[Any]]:
    """A label for the kind of `item`, and its parts."""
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
