"""Print rules for captured Python. The text is for people to read, and does not parse back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..expr import FloatImm, IntImm, Var
from ..node import Node
from ..printer import Doc, Printer, call, code, commas, expression, infix, prefix, statement
from ..printer.doc import LAMBDA
from ..printer.names import identifier
from ..traversal import walk
from ..types import BOOL, FLOAT64, INT64
from . import nodes

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "floormod": "%",
    "and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=",
}  # fmt: skip


@expression(nodes.Apply)
def _apply(p: Printer, node: nodes.Apply) -> Doc:
    op, args = node.op, node.args
    if op in _SYMBOLS:
        return infix(args[0], _SYMBOLS[op], args[1])
    if op == "if":
        parts = (args[1], LAMBDA + 1), " if ", (args[0], LAMBDA + 1), " else ", (args[2], LAMBDA)
        return Doc(list(parts), LAMBDA)
    if op == "not":
        return prefix("not", args[0])
    return call(node.ty.dtype if op == "cast" else op, *args)


@expression(nodes.Load)
def _load(p: Printer, node: nodes.Load) -> Doc:
    return code("{}[{}]", node.array, node.offset)


@expression(nodes.Ask)
def _ask(p: Printer, node: nodes.Ask) -> Doc:
    return call(identifier(node.question), *node.args)


def _constant(p: Printer, node: IntImm | FloatImm) -> Any:
    value = bool(node.value) if node.ty is BOOL else node.value
    return value if node.ty in (BOOL, INT64, FLOAT64) else call(node.ty.dtype, value)


@statement(nodes.Assign)
def _assign(p: Printer, node: nodes.Assign) -> None:
    p.line("{} = {}", node.target, node.value)


@statement(nodes.Store)
def _store(p: Printer, node: nodes.Store) -> None:
    p.line("{}[{}] = {}", node.array, node.offset, node.value)


@statement(nodes.Check)
def _check(p: Printer, node: nodes.Check) -> None:
    p.line("check({}, {})", node.condition, code(identifier(node.error or "python")))


@statement(nodes.Allocate)
def _allocate(p: Printer, node: nodes.Allocate) -> None:
    maker = "zeros" if node.zeroed else "empty"
    p.line("{} = {}", node.array, call(maker, node.shape, node.array.ty.element_type))


@statement(nodes.If)
def _if(p: Printer, node: nodes.If) -> Iterator[Node]:
    with p.block("if {}", node.condition):
        yield from node.then
    if node.otherwise:
        with p.block("else"):
            yield from node.otherwise


@statement(nodes.For)
def _for(p: Printer, node: nodes.For) -> Iterator[Node]:
    with p.block("for {} in range({}, {})", node.loop_var, node.start, node.stop):
        yield from node.body


@statement(nodes.Repeat)
def _repeat(p: Printer, node: nodes.Repeat) -> Iterator[Node]:
    with p.block("while True"):
        yield from node.body


@statement(nodes.Jump)
def _jump(p: Printer, node: nodes.Jump) -> None:
    p.line(node.keyword)


@statement(nodes.Return)
def _return(p: Printer, node: nodes.Return) -> None:
    p.line("return {}" if node.values else "return", *[commas(node.values)] * bool(node.values))


@expression(nodes.ArrayParam)
def _array(p: Printer, node: nodes.ArrayParam) -> Doc:
    layout = {"origin": node.layout[0], "strides": node.layout[1:]} if node.layout else {}
    return code(
        "{}: {}", node.array, call("Array", node.shape, node.array.ty.element_type, **layout)
    )


@statement(nodes.Function)
def _function(p: Printer, node: nodes.Function) -> Iterator[Node]:
    with p.scope():
        p.override(IntImm, _constant)
        p.override(FloatImm, _constant)
        for part in walk(node):  # As in Python, a name lasts to the end of the function.
            if isinstance(part, Var):
                p.define(part)
        params = [
            code("{}: {}", param, code(param.ty.dtype)) if isinstance(param, Var) else param
            for param in node.params
        ]
        with p.block(f"def {identifier(node.name)}({{}})", commas(params)):
            yield from node.body
