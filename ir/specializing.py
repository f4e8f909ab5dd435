"""Giving values to the parameters and the dimensions of a finished function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .algebra.simplify import provably_equal
from .display.diagnostics import error
from .equality import structural_equal
from .expr import Expr, IntImm, Var, describe
from .node import Node
from .numbers.convert import as_prim, cast, const
from .retyping import BUILDERS
from .traversal import rewrite, walk


def chosen(key: object, variables: Iterable[Any], what: str) -> Var:
    """The one of `variables` that `key` is, or names."""
    listed: list[Var] = list(variables)
    found = [each for each in listed if each is key or (type(key) is str and each.name == key)]
    if len(found) != 1:
        subject = f"`{key}`" if isinstance(key, str) else describe(key)
        problem = error(
            "bad-specialization", f"{subject} is not {'just one' if found else 'a'} {what}"
        )
        raise problem.help(f"there are: {', '.join(each.name for each in listed) or 'none'}")
    return found[0]


def number_for(variable: Var, value: object) -> Expr:
    """`value` in the variable's dtype, which must not lose any of it."""
    ty, given = variable.ty, as_prim(value)
    if given.ty is ty:
        return given
    if not isinstance(value, Expr) and (ty.is_float or not given.ty.is_float):
        return const(value, ty)
    if given.ty.kind == ty.kind and given.ty.bits < ty.bits:
        return cast(given, ty)
    raise error("bad-specialization", f"`{variable.name}` is {ty}, not {given.ty}")


def fix(values: dict[int, Expr], wanted: Expr, given: Expr) -> None:
    """Record `given` as the value of the variable `wanted`, or check that the two are equal."""
    if isinstance(wanted, Var):
        given = number_for(wanted, given.value if type(given) is IntImm else given)
        wanted = values.setdefault(id(wanted), given)
    if not (structural_equal(wanted, given) or provably_equal(wanted, given)):
        raise error("bad-specialization", f"`{wanted}` cannot be `{given}`")


def substituted(function: Any, values: Mapping[int, Expr]) -> Any:
    """The function without the parameters that `values` lists by `id`, and with them folded in."""
    changed: dict[int, Node] = {}

    def rule(node: Any) -> Node | None:
        new = replacements.get(id(node))
        if type(node) in BUILDERS and (id(node.a) in changed or id(node.b) in changed):
            new = BUILDERS[type(node)](node.a, node.b)
        if new is not None:
            changed[id(new)] = new
        return new

    # What the types mention goes last, since `rewrite` makes a new variable if its type changes.
    mentioned = {id(part) for part in walk([param.ty for param in function.params])}
    params = tuple(param for param in function.params if id(param) not in values)
    first = {id(param) for param in function.params} - mentioned
    replacements: Mapping[int, Expr] = {key: values[key] for key in first & values.keys()}
    function = rewrite(function.replace(params=params), rule)
    replacements = values
    return rewrite(function, rule)
