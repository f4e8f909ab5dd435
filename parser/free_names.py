"""Which names a piece of syntax binds and reads, and how a class spells the private ones."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def parameters_of(tree: Any) -> list[ast.arg]:
    return [each for each in ast.iter_child_nodes(tree.args) if type(each) is ast.arg]


def bound_names(syntax: ast.AST) -> list[str]:
    """The names that `syntax` binds in its own scope."""
    names = []
    pending = [syntax]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
        elif not isinstance(node, ast.comprehension):
            pending += ast.iter_child_nodes(node)
    return names


def assigned_in(statements: Sequence[ast.stmt]) -> tuple[str, ...]:
    """The names that a block binds, in order. Nested blocks are searched once, however deep."""
    found: dict[str, None] = {}
    for statement in statements:
        if (known := statement.__dict__.get("_assigned")) is None:
            known = []
            for _, part in ast.iter_fields(statement):
                if hasattr(statement, "name") and hasattr(statement, "body"):
                    known = [statement.name]
                elif isinstance(part, list) and part and isinstance(part[0], ast.stmt):
                    known += assigned_in(part)
                else:
                    parts = part if isinstance(part, list) else [part]
                    nodes = (each for each in parts if isinstance(each, ast.AST))
                    known += (name for each in nodes for name in bound_names(each)[::-1])
            statement.__dict__["_assigned"] = known
        found.update(dict.fromkeys(known))
    return tuple(found)


def free_in_body(tree: Any) -> set[str]:
    """The names that the body of a `def` or `lambda` reads and does not bind."""
    body = tree.body if isinstance(tree.body, list) else [tree.body]
    bound = {name for part in body for name in bound_names(part)}
    return free_in(body) - bound - {each.arg for each in parameters_of(tree)}


def free_in(parts: Iterable[ast.AST]) -> set[str]:
    names: set[str] = set()
    pending = list(parts)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.Lambda):
            names |= free_in_body(node)
            pending += [node.args, *getattr(node, "decorator_list", ())]
            pending += filter(None, [getattr(node, "returns", None)])
        elif isinstance(node, _COMPREHENSIONS):
            targets = free_in(each.target for each in node.generators)
            names |= free_in(ast.iter_child_nodes(node)) - targets
            pending.append(node.generators[0].iter)
        else:
            pending += ast.iter_child_nodes(node)
    return names


def with_private_attributes(tree: Any, class_name: str) -> Any:
    """The tree with each `x.__name` spelt as Python compiles it inside the class."""

    def private(root: ast.AST) -> list[ast.Attribute]:
        attributes = (node for node in ast.walk(root) if isinstance(node, ast.Attribute))
        return [node for node in attributes if node.attr[:2] == "__" and node.attr[-2:] != "__"]

    if private(tree):
        tree = deepcopy(tree)  # The original is shared.
        for node in private(tree):
            node.attr = f"_{class_name}{node.attr}"
    return tree
