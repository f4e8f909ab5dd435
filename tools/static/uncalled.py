"""Parsing what is parsed only when it is called, with opaque values for the arguments."""

from __future__ import annotations

import ast
from copy import copy
from typing import Any

from ...ir.site import Mark, placed_at
from ...parser import Inline, Template, constexpr
from ...parser.driver import Closure, Declared, parameters_of
from ...script.tirx.decorators import Specializable
from ...script.tirx.dialect import Tirx
from .doubts import DOUBTS, doubt
from .evaluation import UNKNOWN, Careful
from .opaque import OPAQUE


def instantiated(template: object) -> Any:
    """The function of a template. Any other value is kept."""
    if not isinstance(template, Template):
        return template
    closure = copy(template.closure)
    closure.policy = closure.policy if isinstance(closure.policy, Careful) else Careful()
    opened = parameters_of(closure.tree)
    if isinstance(template, Specializable):  # Its other parameters keep their annotations.
        opened = [each for each in opened if template.annotation_heads[each.arg] is constexpr]
    if opened:
        with placed_at(Mark(opened[0], closure.origin)):
            doubt(f"`{opened[0].arg}` is known only when it is called")
    if doubts := DOUBTS.get():
        doubts.is_doubtful = False  # The decorator's options are known.
    constants = dict.fromkeys((each.arg for each in opened), UNKNOWN)
    return Declared(template.dialect, closure, template.options, constants).parse()


def expand(inline: Inline) -> None:
    """Call an inline function from a kernel that has nothing else."""
    closure, arguments = inline.closure, inline.closure.tree.args
    if arguments.vararg or arguments.kwarg:
        return
    with placed_at(Mark(closure.tree, closure.origin)):
        doubt("its callers are unknown")
    call = ast.Call(
        ast.Constant(inline),  # type: ignore[arg-type]
        [ast.Constant(OPAQUE) for _ in (*arguments.posonlyargs, *arguments.args)],
        [ast.keyword(each.arg, ast.Constant(OPAQUE)) for each in arguments.kwonlyargs],
    )
    caller = copy(closure.tree)
    caller.args, caller.returns = ast.arguments([], [], None, [], [], None, []), None
    # Whatever it returns goes to an unknown function, and so is of use.
    caller.body = [ast.Expr(ast.Call(ast.Constant(OPAQUE), [call], []))]
    ast.fix_missing_locations(caller)
    kernel = Closure(caller, closure.origin, closure.scope, closure.policy)
    Declared(Tirx, kernel, {"s_tir": True}).parse()
