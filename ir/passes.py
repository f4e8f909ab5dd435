"""What follows a rewrite, for any dialect: substituting, normalizing and verifying."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from .archive.invariants import INVARIANTS
from .conversions import constant_for
from .display.diagnostics import Diagnostic, DiagnosticError, error
from .expr import Expr, GlobalVar, IntImm, Var, describe
from .module import IRModule
from .node import Node
from .numbers.convert import cast, python_number
from .pass_rules import Lookup, normalizes, retypes, verifies
from .retyping import retyped
from .site import placed_at
from .traversal import post_order, replaced, require_node, walk
from .types import PrimType
from .visitor import Visitor

_N = TypeVar("_N", bound=Node)


def substitute(root: Any, replacements: Mapping[Any, Any]) -> Any:
    """`root` with each key, usually a variable, replaced by its value, all at once.

    A scalar keeps its dtype: a Python number or a narrower value is converted to it.
    """
    require_node("substitute", root)
    if not isinstance(replacements, Mapping):
        raise TypeError(f"substitute takes a dict of replacements, not {describe(replacements)}")
    return replaced(root, {id(old): _stand_in(old, new) for old, new in replacements.items()})


def _stand_in(old: object, new: object) -> Node:
    if not isinstance(old, Node):
        raise TypeError(f"substitute replaces nodes, such as variables, not {describe(old)}")
    ty = getattr(old, "ty", None)
    with placed_at(old):
        number = python_number(new.value if type(new) is IntImm and new.ty is not ty else new)
        if type(ty) is PrimType and number is not None:
            return constant_for(number, ty, describe(old))
        if not isinstance(new, Expr if isinstance(old, Expr) else Node):
            raise error("bad-argument", f"{describe(new)} cannot replace {describe(old)}")
        if type(ty) is not PrimType or not isinstance(new, Expr) or new.ty is ty:
            return new
        given = new.ty
        if type(given) is not PrimType or given.kind != ty.kind or given.bits > ty.bits:
            found = given if type(given) is PrimType else given.operators.kind
            problem = error("dtype-mismatch", f"{describe(old)} is {ty}, but is given {found}")
            raise problem.note("this is its replacement", at=new).help("convert it with `astype`")
    with placed_at(old if isinstance(new, Var) else new):
        return cast(new, ty)


def normalize(root: _N) -> _N:
    """`root` as the parser would have built it: flat, and with its types inferred again."""
    require_node("normalize", root)
    if not isinstance(root, IRModule):
        alone: _N = _normalized(root, lambda name: None)
        return alone
    functions = dict(root.functions)
    names = {name: name for name in functions}  # One object for each, since a walk goes by `id`.

    def callees(name: str | None) -> list[str]:
        if name is None:
            return list(names)
        called = (part.name_hint for part in walk(root[name]) if type(part) is GlobalVar)
        return [names[each] for each in called if each in names]

    for name in post_order(None, callees):
        if name is not None:
            functions[name] = _normalized(functions[name], functions.get)
    if all(functions[name] is function for name, function in root.items()):
        return root
    return root.replace(functions=functions)


def _normalized(function: Node, lookup: Lookup) -> Any:
    rule = normalizes.of(function)
    return retyped(function, {}) if rule is None else rule(function, lookup)


def verify(root: Node) -> None:
    """Raise a `DiagnosticError` with all that is ill-formed in `root`.

    Scopes are checked in a function or a module. In a part of a function, only types are.
    """
    require_node("verify", root)
    found: list[Diagnostic] = []
    # Outside its module, whatever a function calls is taken to exist.
    lookup: Lookup = root.get if isinstance(root, IRModule) else lambda name: root
    for function in root.values() if isinstance(root, IRModule) else (root,):
        malformed = list(_malformed(function))
        found += malformed
        if not malformed:
            for problem in (verifies.of(function) or _undefined)(function, lookup):
                found += [problem] if isinstance(problem, Diagnostic) else problem.diagnostics
        found += _mistyped(function)
    if found:
        raise DiagnosticError(found)


class _Definitions(Visitor):
    """Finds the variables that are used before any field defines them."""

    def __init__(self) -> None:
        self.defined: set[int] = set()
        self.found: list[DiagnosticError] = []

    def enter(self, node: Node) -> bool:
        if self.is_definition:  # It also defines the new variables in its type.
            self.defined.update(map(id, walk(node)))
        elif isinstance(node, Var) and id(node) not in self.defined:
            problem = error(
                "undefined-variable", f"{describe(node)} has no value here", at=self.parent
            )
            self.found.append(problem.note("declared here", at=node))
        return not isinstance(node, Var)


def _undefined(function: Node, lookup: Lookup) -> list[DiagnosticError]:
    """The check of a function whose dialect has given no rule."""
    definitions = _Definitions()
    if hasattr(function, "params"):
        definitions.visit(function)
    return definitions.found


def _malformed(root: Node) -> Iterator[Diagnostic]:
    for node in walk(root):
        for cause, holds in INVARIANTS.get(type(node), ()):
            if not holds(node):
                message = f"this {type(node).__name__} is malformed: {cause}"
                yield from error("bad-argument", message, at=node).diagnostics


def _mistyped(root: Node) -> Iterator[Diagnostic]:
    for node in walk(root):
        if (rule := retypes.of(node)) is not None:
            try:
                with placed_at(node):
                    if rule(node) is not None:
                        message = f"this {type(node).__name__} disagrees with its operands' types"
                        raise error("type-mismatch", message).help("`normalize` infers them again")
            except DiagnosticError as problem:
                yield from problem.diagnostics
