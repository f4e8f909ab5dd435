"""Takes out of a loop the guards that open it and that only its first iteration can fail.

In `Y[i, j] = X[Rows[i], j]`, the guards on `Rows[i]` would keep the loop over `j` from being
vectorised. Only here is it known that the store cannot change `Rows`.
"""

from __future__ import annotations

from dataclasses import replace

from .. import core, terms
from ..core import Block, Expr
from .analysis import Name, names_set
from .expressions import Expressions


def split_leading_guards(loop: core.Loop, names: Expressions) -> tuple[Block, core.Loop]:
    """The start of the first iteration, which writes nothing, and the loop without its guards."""
    opening: Block = []
    for statement in loop.body:
        temporary = isinstance(statement, core.Assign) and statement.target not in names.variables
        if not (temporary or isinstance(statement, core.Guard)):
            break
        opening.append(statement)
    if not any(isinstance(statement, core.Guard) for statement in opening):
        return [], loop
    changing: set[Name] = {loop.var}
    written: set[int] = set()
    for statement in core.statements(loop.body):
        changing.update(names_set(statement))
        if isinstance(statement, core.Store):
            written.add(names.groups[statement.memory])
        elif isinstance(statement, core.Call | core.CallPython):
            written.update(names.groups.values())

    def is_invariant(expr: Expr) -> bool:
        return not any(
            part.memory in changing or names.groups[part.memory] in written
            if isinstance(part, core.Load)
            else part in changing
            for part in terms.parts(expr)
        )

    moved: set[core.Stmt] = set()
    end = 0
    for position, statement in enumerate(opening, 1):
        if isinstance(statement, core.Guard) and is_invariant(statement.condition):
            moved.add(statement)
            end = position
        elif isinstance(statement, core.Assign) and is_invariant(statement.value):
            changing.discard(statement.target)
    if not moved:
        return [], loop
    return opening[:end], replace(loop, body=[s for s in loop.body if s not in moved])
