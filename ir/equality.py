"""Comparing IR by structure: the names of variables and the places of nodes do not count."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .display.diagnostics import Diagnostic, Note
from .expr import Expr, Var
from .module import IRModule
from .node import Node
from .python_values import as_data, is_array
from .site import here, span_of


class Difference(NamedTuple):
    """The first difference: its path, what differs, and the nearest node on each side."""

    path: str
    reason: str
    left: Node | None
    right: Node | None

    def diagnostic(self) -> Diagnostic:
        message = f"{self.reason}, at {self.path or 'the root'}"
        found = Diagnostic(
            "not-equal", message, span_of(here() if self.left is None else self.left)
        )
        if self.right is not None:
            found.notes.append(Note("the other side is here", span_of(self.right)))
        return found


def structural_equal(left: object, right: object, map_free_vars: bool = False) -> bool:
    """Whether two pieces of IR are the same program, up to the names of their variables.

    A variable that neither side defines equals only itself, unless `map_free_vars` is set.
    """
    return _Comparison(map_free_vars).run(left, right) is None


def first_difference(left: object, right: object, map_free_vars: bool = False) -> Difference | None:
    found = _Comparison(map_free_vars).run(left, right)
    if found is None:
        return None
    reason, step = found
    labels: list[str] = []
    places: list[tuple[Node, Node]] = []
    while step is not None:
        a, b, _, label, step = step
        labels.append(f".{label}" if isinstance(label, str) else repr(label))
        # A variable's place is its definition, which says little about a difference in its use.
        is_use = step is not None and (isinstance(a, Var) or isinstance(b, Var))
        if isinstance(a, Node) and isinstance(b, Node) and not is_use:
            places.append((a, b))
    if len(labels) > 24:
        labels[12:-12] = [".."]
    path = "".join(reversed(labels)).lstrip(".")
    return Difference(path, reason, *(places[0] if places else (None, None)))


def assert_structural_equal(left: object, right: object, map_free_vars: bool = False) -> None:
    """Raise an `AssertionError` that shows the first difference, with its place on each side."""
    difference = first_difference(left, right, map_free_vars)
    if difference is not None:
        raise AssertionError(difference.diagnostic().render())


def _shown(value: object) -> str:
    if isinstance(value, Var):
        return f"`{value.name}`"
    return type(value).__name__ if isinstance(value, Node) else repr(value)[:80]


def refuse_tvm_object(value: object) -> None:
    """TVM's nodes have no fields that irloom can see, so any answer about them would be a guess."""
    if hasattr(type(value), "__tvm_ffi_type_info__") and not isinstance(value, str):
        name = type(value).__name__
        raise TypeError(f"expected irloom's IR, not TVM's own {name}; convert it with `from_tvm`")


def _same_data(a: Any, b: Any) -> bool:
    if isinstance(a, float):
        return math.isnan(b) if math.isnan(a) else a == b and str(a) == str(b)
    refuse_tvm_object(a)
    return bool(as_data(a) == as_data(b) if is_array(a) else a == b)


_Step = tuple[Any, Any, bool, Any, Any]
"""Two values, whether they are in a definition, their label, and the step that led to them."""
_NEW_FUNCTION: Any = object()


class _Comparison:
    def __init__(self, map_free_vars: bool) -> None:
        self.map_free_vars = map_free_vars
        self.forward: dict[int, Node] = {}
        self.backward: dict[int, Node] = {}
        self.compared: set[tuple[int, int]] = set()
        self.stack: list[_Step] = []

    def run(self, left: object, right: object) -> tuple[str, _Step | None] | None:
        stack = self.stack
        stack.append((left, right, self.map_free_vars, "", None))
        while stack:
            step = stack.pop()
            a, b = step[0], step[1]
            if a is _NEW_FUNCTION:  # Functions may share a dimension on one side only.
                self.forward, self.backward, self.compared = {}, {}, set()
                continue
            if isinstance(a, Node):
                reason = self.nodes(a, b, step)
            elif isinstance(a, (tuple, list)) and isinstance(b, (tuple, list)):
                reason = self.sequences(a, b, step)
            elif isinstance(a, dict) and isinstance(b, dict):
                reason = self.mappings(a, b, step)
            elif type(a) is type(b) and _same_data(a, b):
                continue
            else:
                reason = f"{_shown(a)} differs from {_shown(b)}"
            if reason:
                refuse_tvm_object(a)
                refuse_tvm_object(b)
                return reason, step
        return None

    def nodes(self, a: Node, b: Any, step: _Step) -> str | None:
        if type(a) is not type(b):
            return f"{_shown(a)} differs from {_shown(b)}"
        defining = step[2]
        if isinstance(a, Var):
            if self.forward.get(id(a)) is b:
                return None
            if id(a) in self.forward or id(b) in self.backward or not (defining or a is b):
                return f"{_shown(a)} and {_shown(b)} are different variables"
            self.forward[id(a)], self.backward[id(b)] = b, a
        elif isinstance(a, Expr):  # Shared operands would otherwise cost exponential time.
            if (pair := (id(a), id(b))) in self.compared:
                return None
            self.compared.add(pair)
        for name, role, _ in reversed(a.node_fields):
            if role != "ignored":
                x, y = getattr(a, name), getattr(b, name)
                if x is not y or (role != "data" and x is not None):
                    self.stack.append((x, y, defining or role == "definition", name, step))
        return None

    def sequences(self, a: Any, b: Any, step: _Step) -> str | None:
        if len(a) != len(b):
            return f"a length of {len(a)} differs from {len(b)}"
        self.stack += [(a[i], b[i], step[2], [i], step) for i in reversed(range(len(a)))]
        return None

    def mappings(self, a: dict[str, Any], b: dict[str, Any], step: _Step) -> str | None:
        if a.keys() != b.keys():
            return f"{min(a.keys() ^ b.keys())!r} is on one side only"
        of_module = step[4] is not None and isinstance(step[4][0], IRModule)
        for key in sorted(a, reverse=True):
            self.stack.append((a[key], b[key], step[2], [key], step))
            if of_module:
                self.stack.append((_NEW_FUNCTION, None, False, None, None))
        return None
