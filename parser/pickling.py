"""A closure in a pickle: its own lines, and the values of the names that it reads."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from ..ir.expr import NamedInt, Var
from .free_names import free_in, free_in_body, parameters_of
from .scope import UNBOUND, Scope


class _ModuleByName:
    """Unpickles as the module, which plain `pickle` cannot store."""

    def __init__(self, module: ModuleType) -> None:
        self._name = module.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self._name,)


def body_values(tree: Any, scope: Scope) -> dict[str, Any]:
    body = tree.body if isinstance(tree.body, list) else [tree.body]
    return _values(scope, free_in_body(tree), body)


def signature_values(tree: Any, scope: Scope, evaluated: Mapping[str, Any]) -> dict[str, Any]:
    """The values for the annotations that the parser evaluates itself."""
    written = {each.arg: each.annotation for each in parameters_of(tree)}
    annotations = written | {"return": getattr(tree, "returns", None)}
    names: set[str] = set()
    for name, annotation in annotations.items():
        if annotation is not None:
            is_quoted = isinstance(annotation, ast.Constant)
            read = set(_quoted_words([annotation])) if is_quoted else free_in([annotation])
            if is_quoted or name not in evaluated or not read.isdisjoint(written):
                names |= read - (written.keys() - {name})
    return _values(scope, names, filter(None, annotations.values()))


def _values(scope: Scope, names: set[str], parts: Iterable[ast.AST]) -> dict[str, Any]:
    """A string can name an outer dimension, so those are taken too."""
    quoted = {word: scope.find(word) for word in _quoted_words(parts)}
    values: dict[str, Any] = {
        word: value for word, value in quoted.items() if isinstance(value, Var | NamedInt | TypeVar)
    }
    for name in sorted(names):
        value = scope.find(name)
        if isinstance(value, ModuleType) and sys.modules.get(value.__name__) is value:
            values[name] = _ModuleByName(value)
        elif value is not UNBOUND:
            values[name] = value
    return values


def _quoted_words(parts: Iterable[ast.AST]) -> Iterator[str]:
    for node in (node for part in parts for node in ast.walk(part)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"(?<![.\w])\w+", node.value)
