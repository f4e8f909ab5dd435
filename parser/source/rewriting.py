"""Comparing a text with code that a tool has rewritten, as pytest and type checkers do.

Such tools add code and move some about, each release in its own way. So the comparison asks only
that nothing written is lost, and a text passes only if its origin leaves no doubt besides.
"""

from __future__ import annotations

import ast
from types import CodeType

from .bytecode import Fact, facts, position_of
from .texts import Scope, Text

_VARIABLES = ("load", "store", "delete")
_WORDS = (*_VARIABLES, "attribute", "parameters")


def is_rewritten(text: Text, node: Scope, code: CodeType) -> bool:
    """Whether the code reads a variable that neither the text nor the compiler has named."""
    written = (fact for each in text.counterparts(code) for fact in facts(each))
    named = {fact.value for fact in written if fact.kind in _VARIABLES}
    named.update(inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return any(fact.kind == "load" and fact.value not in named for fact in facts(code))


def keeps_what_is_written(written: list[Fact], running: list[Fact], node: Scope) -> bool:
    """Whether the running code has every name and every literal of the text, wherever they are."""
    literals = {position_of(each) for each in ast.walk(node) if isinstance(each, ast.Constant)}
    kept = {fact.value for fact in running}
    return all(
        fact.value in kept
        for fact in written
        if fact.kind in _WORDS or (fact.kind == "constant" and fact.position in literals)
    )


def stays_in_place(written: list[Fact], running: list[Fact], node: Scope) -> bool:
    """Whether each literal and operator is where the text has it, and nothing is anywhere else."""
    places = {position_of(each) for each in ast.walk(node) if hasattr(each, "end_col_offset")}
    ends = {place[2:] for place in places} | {fact.position[2:] for fact in written}
    present = set(running)
    return all(
        fact in present
        for fact in written
        if fact.kind in ("constant", "operator") and fact.position in places
    ) and all(at[2:] in ends for _, _, at in running if at[3] > 0)
