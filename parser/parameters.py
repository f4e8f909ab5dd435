"""How an inline function treats each of its names, which decides how values are passed to it."""

from __future__ import annotations

import ast
from collections import defaultdict
from enum import Enum


class ParameterUse(Enum):
    """What the body of an inline function does with a parameter that it assigns."""

    ONLY_ASSIGNED = "it is never read"
    ONLY_UPDATED = "it is read only to compute its own next value"
    ASSIGNED = "it is read, and assigned at the top level"
    ASSIGNED_IN_BLOCK = "it is read, and assigned in a branch or a loop"


def assigned_parameters(function: ast.AST) -> dict[str, ParameterUse]:
    if not isinstance(function, ast.FunctionDef):
        return {}
    if (known := function.__dict__.get("_assigned_parameters")) is None:
        known = function.__dict__["_assigned_parameters"] = _analyse(function)
    return known


def _analyse(function: ast.FunctionDef) -> dict[str, ParameterUse]:
    reads: dict[str, int] = defaultdict(int)
    own_reads: dict[str, int] = defaultdict(int)
    nested: dict[str, bool] = {}
    top_level = set(map(id, function.body))
    for node in (each for statement in function.body for each in ast.walk(statement)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            reads[node.id] += 1
        elif isinstance(node, ast.Assign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = (part for target in targets for part in getattr(target, "elts", [target]))
            for name in (part.id for part in parts if isinstance(part, ast.Name)):
                nested[name] = nested.get(name, False) or id(node) not in top_level
                is_augmented = isinstance(node, ast.AugAssign)
                reads[name] += is_augmented
                own_reads[name] += is_augmented
                if isinstance(targets[0], ast.Name) and len(targets) == 1:
                    own_reads[name] += sum(_names(each, name) for each in ast.walk(node.value))
    arguments = function.args
    listed = [each.arg for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    return {
        name: _use(reads[name], own_reads[name], nested[name]) for name in listed if name in nested
    }


def _names(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _use(reads: int, own_reads: int, is_nested: bool) -> ParameterUse:
    if reads == own_reads:
        return ParameterUse.ONLY_UPDATED if reads else ParameterUse.ONLY_ASSIGNED
    return ParameterUse.ASSIGNED_IN_BLOCK if is_nested else ParameterUse.ASSIGNED
