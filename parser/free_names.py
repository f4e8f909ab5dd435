"""Which outer names a piece of syntax reads, and how a class spells the private ones."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from .evaluator import bound_names

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def parameters_of(tree: Any) -> list[ast.arg]:
    return [each for each in ast.iter_child_nodes(tree.args) if type(each) is ast.arg]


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
