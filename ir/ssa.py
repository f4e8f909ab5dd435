"""Structured control flow in which each variable is given its value once, with its print rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .expr import Expr, Var
from .node import Node, definition, node
from .printer import Printer, commas, statement


@node("ssa.Let")
class Let(Node):
    value: Expr
    var: Var = definition()


@node("ssa.Block")
class Block(Node):
    """Takes `arguments`, runs `statements`, and gives `results`: variables or constants."""

    arguments: tuple[Var, ...] = definition()
    statements: tuple[Node, ...]
    results: tuple[Expr, ...]


@node("ssa.If")
class If(Node):
    """`results` get those of the block that ran."""

    condition: Expr
    then: Block
    otherwise: Block
    results: tuple[Var, ...] = definition()


@node("ssa.For")
class For(Node):
    """The body's arguments are `initial` on the first turn, and then its own last results."""

    start: Expr
    stop: Expr
    step: Expr
    initial: tuple[Expr, ...]
    index: Var = definition()
    body: Block
    results: tuple[Var, ...] = definition()


@node("ssa.While")
class While(Node):
    """Like `For`. `condition` is tested before each turn, on the body's arguments."""

    initial: tuple[Expr, ...]
    body: Block
    condition: Expr
    results: tuple[Var, ...] = definition()


@node("ssa.Return")
class Return(Node):
    values: tuple[Expr, ...]


def name_variables(p: Printer, statements: Sequence[Any]) -> None:
    """Give each variable a name that no other has, or the two arms of an `if` would merge them."""
    pending = list(statements[::-1])
    while pending:
        each = pending.pop()
        for variable in (each.var,) if type(each) is Let else getattr(each, "results", ()):
            p.define(variable)
        if type(each) is For:
            p.define(each.index)
        parts = (getattr(each, name) for name, _, _ in each.node_fields[::-1])
        for part in parts:
            inner = part.statements if type(part) is Block else part
            is_body = isinstance(inner, tuple) and not any(isinstance(s, Expr) for s in inner)
            pending += (s for s in inner[::-1] if isinstance(s, Node)) if is_body else ()


def _name(p: Printer, variable: Var) -> Any:
    return variable if p.is_defined(variable) else p.define(variable)


def _assign(p: Printer, variables: Sequence[Var], values: Sequence[Expr]) -> None:
    if values:
        p.line("{} = {}", commas(variables), commas(values))


def _enter(p: Printer, loop: For | While) -> None:
    """In the text, one name stands for a value before, in and after the loop."""
    _assign(p, [_name(p, each) for each in loop.results], loop.initial)
    for argument, result in zip(loop.body.arguments, loop.results, strict=True):
        p.alias(argument, p.name(result))


@statement(Let)
def _let(p: Printer, let: Let) -> None:
    p.line("{} = {}", _name(p, let.var), let.value)


@statement(If)
def _if(p: Printer, branch: If) -> Iterator[Node]:
    results = [_name(p, each) for each in branch.results]
    with p.block("if {}", branch.condition):
        yield from branch.then.statements
        _assign(p, results, branch.then.results)
    if branch.otherwise.statements or results:
        with p.block("else"):
            yield from branch.otherwise.statements
            _assign(p, results, branch.otherwise.results)


@statement(For)
def _for(p: Printer, loop: For) -> Iterator[Node]:
    _enter(p, loop)
    with p.block(
        "for {} in range({})", _name(p, loop.index), commas((loop.start, loop.stop, loop.step))
    ):
        yield from loop.body.statements
        _assign(p, loop.results, loop.body.results)


@statement(While)
def _while(p: Printer, loop: While) -> Iterator[Node]:
    _enter(p, loop)
    with p.block("while {}", loop.condition):
        yield from loop.body.statements
        _assign(p, loop.results, loop.body.results)


@statement(Return)
def _return(p: Printer, leaving: Return) -> None:
    if leaving.values:
        p.line("return {}", commas(leaving.values))
    else:
        p.line("return")
