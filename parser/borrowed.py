"""Functions that one module takes from another.

IR calls functions by name, so in the new module a call could reach another function of that name.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..ir import structural_equal
from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.expr import GlobalVar
from ..ir.module import IRModule
from ..ir.node import Node
from ..ir.site import Place


def call_site(reference: GlobalVar) -> tuple[int, int]:
    """A key for where `reference` was written, shared by the nodes made from it in this parse."""
    return id(reference._syntax), id(reference._origin)


def misdirected(
    function: Node,
    callees: Iterable[str],
    functions: Mapping[str, Any],
    given: set[str],
    around: Iterable[Any],
) -> Iterator[str]:
    """The callees of `function` whose names stand for other functions in the new module.

    `given` names the members that came ready-made, and `around` holds the values in sight.
    """
    for name in callees:
        if (found := functions.get(name)) is None:
            continue
        modules = (each for each in around if isinstance(each, IRModule) and name in each)
        home = next((m for m in modules if any(f is function for f in m.functions.values())), None)
        if home is not None:
            is_same = home[name] is found or structural_equal(home[name], found)
        else:
            is_same = name in given and _source_of(found) is _source_of(function)
        if not is_same:
            yield name


def refusal(callee: GlobalVar, at: Place) -> DiagnosticError:
    name = callee.name_hint
    message = f"this function calls the `{name}` of its own module, not the one here"
    problem = error("bad-definition", message, at).note("it calls it here", at=callee)
    return problem.help(f"rename this module's `{name}`, and add `{name} = Other[{name!r}]`")


def _source_of(function: Node) -> object:
    return function.span and function.span.source_name
