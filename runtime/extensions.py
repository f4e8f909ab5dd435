"""Nodes of other languages, which run by way of their own `lower` methods."""

from __future__ import annotations

from typing import Any

from ..ir.data import Attrs
from ..ir.module import IRModule
from ..ir.node import NODE_CLASSES, Node
from ..ir.site import placed_at
from ..ir.traversal import rewrite


def lowered(source: object) -> Any:
    """`source` with each node that has a `lower` method replaced by what that gives.

    A function is lowered as a whole, before what is in it. New nodes take the old one's place.
    """
    if not isinstance(source, Node) or not any(map(_can_lower, NODE_CLASSES.values())):
        return source
    if isinstance(source, IRModule):
        functions = {name: lowered(each) for name, each in source.functions.items()}
        return source.replace(functions=Attrs(functions))
    if _can_lower(type(source)):
        with placed_at(source):
            return lowered(source.lower())  # type: ignore[attr-defined]
    return rewrite(source, lambda part: lowered(part) if _can_lower(type(part)) else None)


def _can_lower(cls: type) -> bool:
    return callable(getattr(cls, "lower", None))
