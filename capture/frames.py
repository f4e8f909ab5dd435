"""Keeps track of where a capture stands, so that any guard can hand over to Python there."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..ir.types import INT64
from ..parser.capturing import POISON, Evaluator
from ..runtime.core.nodes import Expr, Local, Memory
from . import guards
from .builder import Builder, clash, content
from .expressions import known, op
from .float_errors import ERRSTATE
from .inputs import Inputs
from .joins import Clash
from .results import Exits
from .resuming import Standpoint, Subject, remaining
from .values import Array, Formula, Items, Shaped, Unset, as_int, refusal


class Frame:
    """One function whose body is being captured. `evaluator` has the place in it."""

    def __init__(self, subject: Subject, evaluator: Evaluator) -> None:
        self.subject, self.evaluator, self._names = subject, evaluator, evaluator.names
        self.loops: dict[ast.AST, tuple[Items, Local]] = {}
        """The `for` loops whose turn is being captured, outermost first."""
        self.restart()

    def restart(self) -> None:
        self._statement: ast.stmt | None = None
        self._results: list[tuple[ast.AST, Any]] = []
        self._finished = 0
        self._replaced: dict[str, Any] = {}

    def _current(self) -> ast.stmt:
        statement = self.subject.flow.statement_of[self.evaluator.syntax]
        if statement is not self._statement:
            self.restart()
            self._statement = statement
        return statement

    def record(self, node: ast.AST, value: object) -> None:
        """Note the value of a part of the statement that might be another if it ran again."""
        self._current()
        self._results.append((node, value))

    def note_effect(self) -> None:
        self._current()
        self._finished = len(self._results)

    def note_binding(self, name: str) -> None:
        """`:=` is about to bind a name, which Python will want as it was before the statement."""
        self._current()
        self._replaced.setdefault(name, self._names[name])

    @contextmanager
    def conditionally(self) -> Iterator[None]:
        """An operand that may be skipped. An array that it gives cannot be rebuilt after it."""
        self._current()
        start = len(self._results)
        try:
            yield
        finally:
            self._results[start:] = [
                (node, Clash if _holds_array(value) else value)
                for node, value in self._results[start:]
            ]

    def standpoint(self, is_calling: bool) -> tuple[Standpoint, list[Any]]:
        flow, statement = self.subject.flow, self._current()
        at_turn, call = statement in self.loops, self.evaluator.syntax if is_calling else None
        live = (flow.live_at_turn if at_turn else flow.live)[statement]
        names = [name for name in self.subject.locals if name in live]
        entries = [self._replaced.get(name, self._names[name]) for name in names]
        values = [Unset if entry is POISON else content(entry) for entry in entries]
        for name, value in zip(names, values, strict=True):
            if value is Clash:
                raise clash(name)
        for loop, (items, counter) in self.loops.items():
            values.append(_Later(items, counter, 0 if loop is statement else 1))
        results = dict(self._results[: self._finished])
        for node in (*results, *filter(None, [call])):
            is_stored = isinstance(getattr(node, "ctx", None), ast.Store)  # As in `a[i] += x`.
            for part in [] if is_stored else list(ast.walk(node))[1:]:
                results.pop(part, None)
        if any(value is Clash for value in results.values()) or (
            self._replaced and (results or call)
        ):
            raise refusal("so many effects in one statement").help("split the statement")
        values += [x.result if isinstance(x, Formula) else x for x in results.values()]
        loops: Any = [*self.loops]
        return Standpoint(self.subject, statement, at_turn, names, loops, [*results], call), values


class _Later(NamedTuple):
    """The items of a loop, of which Python goes on `ahead` turns after that of `counter`."""

    items: Items
    counter: Local
    ahead: int

    def as_items(self) -> Items:
        items = self.items
        arguments = items, as_int(items.start), as_int(op("add", self.counter, self.ahead))
        return Items(items.start, items.stop, items.item, remaining, arguments)


def _holds_array(value: object) -> bool:
    if type(value) is tuple:
        return any(map(_holds_array, value))
    return isinstance(value, Shaped)


class Capture:
    """What the functions of one capture share. It is the builder's `Host`."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.builder = Builder(self)
        self.exits = Exits(inputs)
        self.frames: list[Frame] = []
        self.subjects: dict[Any, Subject] = {}
        self.inlined: dict[str, None] = {}
        self.outlines: dict[Any, dict[str, Any]] = {}
        """What each loop was found to carry, which spares passes when it is captured again."""
        self.written: set[Memory] = set()
        self.calls = self.effects = 0
        self.seen_poll = Local("seen_poll", INT64)
        self._has_failed = False
        self._latest: tuple[Any, Any, Any] = None, None, None
        inputs.is_closed = self.has_failed

    def has_failed(self) -> bool:
        self._has_failed = self._has_failed or any(x.evaluator.failures for x in self.frames)
        return self._has_failed

    def state(self) -> tuple[tuple[Any, ...], Callable[..., BaseException]]:
        pairs = [frame.standpoint(frame is not self.frames[-1]) for frame in self.frames]
        key = [
            (point.statement, point.at_turn, point.call, point.finished, [*map(_identity, values)])
            for point, values in pairs
        ]
        if key != self._latest[0]:  # Guards that share an exit share their code for failing.
            values = tuple(
                tuple(x.as_items() if type(x) is _Later else x for x in given) for _, given in pairs
            )
            self._latest = key, pairs, self.exits.stopping(values, [point for point, _ in pairs])
        return self._latest[2]  # type: ignore[no-any-return]

    def note_effect(self) -> None:
        self.effects += 1
        for frame in self.frames:
            frame.note_effect()

    def watched(self) -> frozenset[str]:
        return frozenset(self.inputs.fixed(ERRSTATE).split())

    def overlap(self, left: Array, right: Array) -> bool:
        for one, other in ((left, right), (right, left)):
            has_new = other.whole.is_anonymous or any(x.source is None for x in other.roots())
            if one.whole.is_anonymous and has_new:
                return True
        return any(
            x is y or (x.source and y.source and self.inputs.overlap(x.source, y.source))
            for x in left.roots()
            for y in right.roots()
        )

    def is_one(self, extent: Expr) -> bool:
        return known(extent) == 1 or (known(extent) is None and self.inputs.is_one(extent))

    def rely_on_order(self, array: Array) -> None:
        for root in array.roots():
            if root.source is not None and len(root.shape) > 1 and not root.contiguous:
                guard = guards.same_order(root.source, root.source.fetch(self.inputs.args))
                self.inputs.require(guard)
                if guard.expected is None:
                    raise refusal(f"`{root.source.name}`, whose axes overlap in memory,")

    def require_writable(self, array: Array) -> None:
        self.written.update(root.memory for root in array.roots())
        for source in (root.source for root in array.roots() if root.source is not None):
            guard = guards.same_access(source, source.fetch(self.inputs.args))
            self.inputs.require(guard)
            if not guard.expected:
                raise refusal(f"assignment to `{source.name}`, which is read-only,")


def _identity(value: object) -> object:
    return (id(value[0]), *value[1:]) if type(value) is _Later else id(value)
