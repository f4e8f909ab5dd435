"""Which names a piece of syntax binds and reads, and how a class spells the private ones."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from .walking import COMPREHENSIONS, DEFINITIONS, FUNCTIONS, SCOPES, walk_syntax

_CALLED = (*FUNCTIONS, ast.Lambda)
_NAMED = (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)


def parameters_of(tree: Any) -> list[ast.arg]:
    given = tree.args
    listed = *given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg
    return list(filter(None, listed))


def body_of(tree: Any) -> Sequence[ast.stmt | ast.expr]:
    """The statements of a definition, or the one expression of a lambda."""
    return tree.body if isinstance(tree.body, list) else [tree.body]


def bound_names(*parts: ast.AST, without: tuple[type[ast.AST], ...] = ()) -> list[str]:
    """The names that `parts` bind in their own scope. `without` is as for `walk_syntax`."""
    names = []
    private: set[ast.AST] = set()  # A comprehension keeps its targets, but not those of `:=`.
    for node in walk_syntax(parts, without, closed=SCOPES):
        if type(node) is ast.Name:
            if type(node.ctx) is ast.Store and node not in private:
                names.append(node.id)
        elif type(node) is ast.comprehension:
            private.update(walk_syntax([node.target]))
        elif type(node) is ast.alias:
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, _NAMED) and node.name:
            names.append(node.name)
        elif type(node) is ast.MatchMapping and node.rest:
            names.append(node.rest)
    return names


def assigned_in(statements: Sequence[ast.stmt]) -> tuple[str, ...]:
    """The names that a block binds, each once and in order."""
    return tuple(dict.fromkeys(bound_names(*statements)))


def reads_in(parts: Iterable[ast.AST]) -> Iterator[ast.Name]:
    """Each name that needs a value, in `parts` or in their inner scopes. `x += 1` reads `x`."""
    for node in walk_syntax(parts):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            yield node
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield node.target


def free_in_body(tree: Any) -> set[str]:
    """The names that the body of a `def` or `lambda` reads and does not bind."""
    body = body_of(tree)
    return free_in(body).difference(bound_names(*body), (each.arg for each in parameters_of(tree)))


def free_in(parts: Iterable[ast.AST]) -> set[str]:
    """The names in `parts`, but for those that belong to a function or a comprehension in them."""
    names: set[str] = set()
    for node in walk_syntax(parts, closed=(*_CALLED, *COMPREHENSIONS)):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, _CALLED):
            header = node.args, getattr(node, "returns", None), *getattr(node, "decorator_list", ())
            names |= free_in_body(node) | free_in(filter(None, header))
        elif isinstance(node, COMPREHENSIONS):
            first = node.generators[0]  # Its iterable alone is evaluated outside.
            inside = [*(p for p in ast.iter_child_nodes(node) if p is not first), *first.ifs]
            targets = free_in(each.target for each in node.generators)
            names |= (free_in(inside) - targets) | free_in([first.iter])
    return names


def mangled(name: str, class_name: str) -> str:
    """A name as Python compiles it inside the class: `__x` in `C` is `_C__x`."""
    stem = class_name.lstrip("_")
    return f"_{stem}{name}" if stem and name[:2] == "__" and name[-2:] != "__" else name


def with_private_attributes(tree: Any, class_name: str) -> Any:
    """The tree with each `x.__name` spelt as Python compiles it inside the class."""

    def private(root: ast.AST) -> list[ast.Attribute]:
        attributes = (node for node in walk_syntax([root]) if isinstance(node, ast.Attribute))
        return [node for node in attributes if mangled(node.attr, class_name) != node.attr]

    if private(tree):
        tree = deepcopy(tree)  # The original is shared.
        for node in private(tree):
            node.attr = mangled(node.attr, class_name)
    return tree
