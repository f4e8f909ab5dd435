"""Says which guards a kernel still has, and why."""

from __future__ import annotations

from ....ir.display.diagnostics import plural
from ....ir.site import Place, span_of
from .. import nodes as core

_LONGEST_QUOTE = 50


def count_guards(function: core.Function) -> int:
    return sum(type(statement) is core.Guard for statement in core.statements(function.body))


def _quote(at: Place) -> str:
    span = span_of(at)
    text = span.text.partition("\n")[0]
    text = text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 3]}..."
    return f"line {span.line}, `{text}`" if text else f"line {span.line}"


def explain(function: core.Function, made: int) -> str:
    """A summary, and a line for each guard that is left or hoisted. `made` is the first count."""
    lines = []
    hoisted = kept = 0
    for statement in core.statements(function.body, core.usual_blocks):
        if isinstance(statement, core.Guard):
            kept += 1
            why = statement.reason or "guards are not optimised"
            lines.append(f"  kept     {_quote(statement.at)}: {statement.claim} ({why})")
        elif isinstance(statement, core.Versioned):
            hoisted += len(statement.hoisted)
            where = f"tested once, before the loop at line {span_of(statement.at).line}"
            lines += [f"  hoisted  {_quote(g.at)}: {g.claim} ({where})" for g in statement.hoisted]
    name, called, _ = function.name.partition(".")
    title = f"{name}{' (called by a kernel)' if called else ''}: {plural(made, 'guard')}"
    counts = f"{made - hoisted - kept} removed, {hoisted} hoisted, {kept} kept"
    return "\n".join([f"{title}: {counts}", *lines])
