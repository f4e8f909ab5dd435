"""Recording when each load and call was made, so that `ordering` can make it happen then."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Expr, Var
from ...ir.node import Node
from ...ir.tirx.nodes import Buffer, Stmt
from ...ir.tirx.storage import Storage
from ...ir.traversal import walk
from .builder import Builder
from .ordering import has_effect, operands_of, placeholder, put_in_order


class Timeline(Builder):
    """Records loads and calls for `ordering`.

    Most kernels use each value in the statement that made it, and skip that pass. Whatever could
    keep a value for longer sets `values_escape`.
    """

    def start(self) -> None:
        super().start()
        self.values_escape = False
        self._made: list[tuple[Any, int]] = []
        """The values of the open block, each with the number of statements before it."""
        self._made_outside: list[list[tuple[Any, int]]] = []
        self._made_before: dict[int, tuple[Stmt, list[Expr]]] = {}
        self._conditional: set[int] = set()

    def on_computed(self, value: Node) -> None:
        self._made.append((value, len(self.statements)))

    def on_skipped(self, value: Node) -> None:
        self.substitute(walk(value))

    def on_conditional(self, operands: object) -> None:
        fresh = {id(value) for value in self.made_by_this_statement() if has_effect(value)}
        self._conditional.update(fresh and fresh.intersection(map(id, walk(operands))))

    def made_by_this_statement(self) -> Iterable[Node]:
        for value, position in reversed(self._made):
            if position < len(self.statements):
                return
            yield value

    def begin(self) -> None:
        Builder.begin(self)  # Each block comes here, and `super()` is slow.
        self._made_outside.append(self._made)
        self._made = []

    def end(self) -> Stmt:
        made, self._made = self._made, self._made_outside.pop()
        statements = self.statements
        for value, position in () if self.values_escape else made:
            if type(value) is Call and has_effect(value):
                user = statements[position] if position < len(statements) else None
                self.values_escape |= getattr(user, "value", None) is not value
        if self.values_escape:
            for value, position in made:
                if position == len(statements):
                    if not has_effect(value) or id(value) in self.substituted:
                        continue
                    statements.append(placeholder())
                anchor = statements[position]
                self._made_before.setdefault(id(anchor), (anchor, []))[1].append(value)
        return Builder.end(self)

    def in_order(self, body: Stmt, widened: Mapping[int, Buffer]) -> Stmt:
        """`body` in Python's order. `widened` maps a widened scalar's old buffers to its last."""
        if not self._made_before:
            return body
        storage = Storage(body, self.root_allocations, bool(self.attrs.get("tirx.noalias")))
        for old, new in widened.items():
            storage.rename(old, new)
        return put_in_order(body, self._made_before, self.substituted, self._conditional, storage)

    def without_statements(
        self, evaluate: Callable[[], Any], where: str, repeats: bool = False
    ) -> Any:
        """Evaluate an expression that is conditional or `repeats`; refuse statements from it."""
        count, start = len(self.statements), len(self._made)
        value = evaluate()
        if len(self.statements) > count:
            problem = error("unsupported", f"{where} cannot expand to statements")
            problem.note("this one would always run, exactly once", at=self.statements[count])
            raise problem.help("compute the value in a statement of its own")
        calls = [made for made, _ in self._made[start:] if has_effect(made)]
        uses = _count_uses(value, self._conditional) if calls else {}
        for call in calls:
            if uses.get(id(call)) != 1 and id(call) not in self.substituted:
                message = f"in {where}, the result of a call must be used exactly once"
                problem = error("unsupported", message, at=call)
                raise problem.help("make the call in a statement of its own")
        self._conditional.update(map(id, calls))
        if repeats:
            del self._made[start:]
        return value


def _count_uses(root: Any, conditional: Collection[int]) -> dict[int, int]:
    """How often each node is evaluated, up to two. A call that may be skipped counts as two."""
    counts: dict[int, int] = {}
    pending = [(root, False)]
    while pending:
        item, is_lazy = pending.pop()
        if isinstance(item, tuple | list):
            pending += ((member, is_lazy) for member in item)
        elif isinstance(item, Node) and not isinstance(item, Var) and counts.get(id(item), 0) < 2:
            is_skipped = is_lazy and has_effect(item) and id(item) not in conditional
            counts[id(item)] = counts.get(id(item), 0) + 1 + is_skipped
            pending += operands_of(item, is_lazy)
    return counts
