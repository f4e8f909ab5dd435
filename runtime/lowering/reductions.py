"""Finds parallel loops whose turns add to the same element, and so must run in order."""

from __future__ import annotations

from collections.abc import Iterable

from ...ir.numbers.scalar import Div, FloorDiv, FloorMod, Mod
from ...ir.tirx import nodes
from ...ir.traversal import children, walk
from ..core import builders
from ..core import nodes as core
from ..core.nodes import Block, Expr, Load, Local, Memory

_FOLDS = {
    FloorDiv: "quotient",
    Div: "quotient",
    FloorMod: "rest",
    Mod: "rest",
    nodes.TensorLoad: "load",
}


def updates_a_shared_element(loop: nodes.For) -> bool:
    """Whether an update's index has the loop's variable only in `//`, only in `%` or only in loads.

    Several turns can then reach one element, as in `S[f % 8] += ...` or a histogram.
    """
    inside = list(walk(loop.body))
    own = {id(node.buffer) for node in inside if type(node) is nodes.AllocBuffer}
    for store in inside:
        if type(store) is not nodes.BufferStore or id(store.buffer) in own:
            continue
        if any(type(n) is nodes.TensorLoad and n.source is store.buffer for n in walk(store.value)):
            uses = {
                _FOLDS.get(type(user), "whole")
                for user in walk(store.indices)
                if any(part is loop.loop_var for part in children(user))
            }
            is_whole = "whole" in uses or any(index is loop.loop_var for index in store.indices)
            if len(uses) == 1 and not is_whole:
                return True
    return False


def is_reduction(counter: Local, body: Block, reduce_axes: Iterable[Expr]) -> bool:
    """Whether `counter` moves a block's reduce axis, or the turns update one element between them.

    Any other store is taken at its author's word.
    """
    varying: set[Local | Memory] = {counter}
    """The locals that differ between turns, and the memories that each turn has for itself."""
    loaded: set[Memory] = set()
    stores: list[core.Store] = []

    def varies(*terms: Expr) -> bool:
        parts = [part for term in terms for part in builders.parts(term)]
        loaded.update(part.memory for part in parts if type(part) is Load)
        return any((part.memory if type(part) is Load else part) in varying for part in parts)

    for statement in core.statements(body):
        match statement:
            case core.Assign() if varies(statement.value):
                varying.add(statement.target)
            case core.Loop() if varies(statement.start, statement.stop):
                varying.add(statement.var)
            case core.Allocate():
                varying.add(statement.memory)
            case core.View() if statement.base in varying or varies(statement.offset):
                varying.add(statement.memory)
            case core.Call():
                varying.update(statement.targets)
            case core.If():
                varies(statement.condition)
            case core.Store():
                varies(statement.value)
                stores.append(statement)
    updates = (store for store in stores if store.memory in loaded and store.memory not in varying)
    return varies(*reduce_axes) or any(not varies(store.index) for store in updates)
