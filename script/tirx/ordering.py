"""Making loads and calls happen where Python makes them.

A load or a call is a node, which is evaluated wherever a statement uses it. Python evaluated it
once, when its text was reached. The two differ when a value is kept in a Python object, passed to
an inline function, used twice or dropped. This pass finds the values for which that matters, and
binds each to a variable at the point where it was made. All other IR stays as TVM builds it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Expr, IntImm, StringImm, Var
from ...ir.node import Node
from ...ir.numbers.scalar import IF_THEN_ELSE, And, Or
from ...ir.tirx import nodes
from ...ir.tirx.nodes import Evaluate, SeqStmt, Stmt, TensorLoad
from ...ir.tirx.storage import ANYWHERE, Storage, is_opaque, places_of
from ...ir.traversal import transform
from ...ir.types import INT32, VOID
from .builder import sequence

Moment = tuple[float, ...]
"""Moments compare as they happen: a statement's number, and then positions within it."""
_NEVER: Moment = (inf,)
_NEVER_REPEATING = nodes.IfThenElse, nodes.AttrStmt, nodes.SBlock, nodes.SBlockRealize
_PLACEHOLDER = StringImm("")
_EFFECT, _EXPOSED_STORE, _EXPOSED_READ = "effect", "exposed store", "exposed read"


def has_effect(value: Node) -> bool:
    """Whether `value` is a call that must run exactly once."""
    if type(value) is not Call:
        return False
    return isinstance(value.op, Expr) or value.op.effect == "opaque"


def operands_of(node: Any, is_lazy: bool) -> list[tuple[Any, bool]]:
    """The parts of a node in order, each with whether it is evaluated only on a condition."""
    if isinstance(node, And | Or):
        return [(node.a, is_lazy), (node.b, True)]
    if type(node) is Call and node.op is IF_THEN_ELSE:
        return [(node.args[0], is_lazy), (node.args[1:], True)]
    return [(part, is_lazy) for part in type(node).children_reversed(node)[::-1]]


class _Region:
    """A statement with a body, from its first moment to its last."""

    __slots__ = ("end", "outer", "repeats", "start")

    def __init__(self, outer: _Region | None, start: int, repeats: bool) -> None:
        self.outer = outer
        self.start = start
        self.end = inf
        self.repeats = repeats


class _Use(NamedTuple):
    moment: Moment
    region: _Region


class _Value:
    """A load or a call that Python made just before the statement `anchor`, and its uses."""

    __slots__ = ("anchor", "count", "first", "is_lazy", "is_place", "last", "made", "node")

    def __init__(self, node: Expr, anchor: Stmt) -> None:
        self.node = node
        self.anchor = anchor
        self.made: _Use | None = None
        self.count = 0
        self.first: Moment = _NEVER
        self.last: _Use | None = None
        self.is_place = False
        self.is_lazy = False
        """Whether it is used in an operand that is evaluated only on a condition."""

    def use(self, use: _Use) -> None:
        self.count += 1
        self.first = min(self.first, use.moment)
        if self.last is None or use.moment > self.last.moment:
            self.last = use


def put_in_order(
    body: Stmt,
    made_before: Mapping[int, tuple[Stmt, Sequence[Expr]]],
    substituted: Collection[int],
    conditional: Collection[int],
    storage: Storage,
) -> Stmt:
    """`made_before` gives, by a statement's `id`, the values that were made just before it.

    Those in `substituted` are meant to be evaluated at each use, and those in `conditional` were
    made in an operand that Python may skip.
    """
    values = {
        id(node): _Value(node, anchor)
        for anchor, made in made_before.values()
        for node in made
        if id(node) not in substituted
    }
    order = _Order(values, storage, substituted, conditional)
    held = order.misplaced(order.events(body, made_before))
    for value in held:
        if id(value.node) in conditional and has_effect(value.node):
            message = "this call runs only on a condition, so its result cannot be used twice"
            problem = error("unsupported", message, at=value.node)
            raise problem.help("assign its result to a name, in an `if` statement")
    has_placeholders = any(_is_placeholder(anchor) for anchor, _ in made_before.values())
    return _with_bindings(body, held) if held or has_placeholders else body


class _Order:
    def __init__(
        self,
        values: dict[int, _Value],
        storage: Storage,
        substituted: Collection[int],
        conditional: Collection[int],
    ) -> None:
        self._substituted = substituted
        self._conditional = conditional
        self._values = values
        self._storage = storage
        self._met_untimed_call = False
        """Set by a call that is made at each use, as in the condition of a `while`."""
        self._untimed_callees: set[Hashable] = set()
        """Callees of unrecorded calls, which may be copies of calls that seem to be dropped."""
        self._stored: dict[Hashable, dict[int, Var]] = {}
        self._earliest: dict[Hashable, Moment] = defaultdict(lambda: _NEVER)
        """By kind of event: the IR's earliest one that Python does after the current value."""

    def events(self, body: Stmt, made_before: Mapping[int, Any]) -> list[Any]:
        """The values, and the statements that write or jump, in Python's order."""
        events: list[Any] = []
        clock = 0
        pending: list[tuple[Any, _Region]] = [(body, _Region(None, -1, False))]
        while pending:
            statement, region = pending.pop()
            clock += 1
            if statement is None:
                region.end = clock
                continue
            for position, node in enumerate(made_before.get(id(statement), (None, ()))[1]):
                if (value := self._values.get(id(node))) is not None and value.made is None:
                    value.made = _Use((clock, -1, position), region)
                    events.append(value)
            kind = type(statement)
            inner = region
            if kind is nodes.While:
                region = inner = _Region(region, clock, True)
            operands, bodies = _parts(statement)
            self._met_untimed_call = False
            for position, value in enumerate(self._within(operands)):
                value.use(_Use((clock, position), region))
            if self._met_untimed_call:
                events.append((None, (clock, inf)))
            if _writes_or_jumps(statement):
                events.append((statement, (clock, inf)))
            for part in reversed(bodies):
                if kind is not SeqStmt and kind is not nodes.While:
                    inner = _Region(region, clock, kind not in _NEVER_REPEATING)
                pending += [(part, inner)] if kind is SeqStmt else [(None, inner), (part, inner)]
        return events

    def _within(self, operands: Sequence[Any], owner: Node | None = None) -> Iterator[_Value]:
        """The outermost values among `operands`, in order. Visits to a shared node are capped."""
        visits: dict[int, int] = {}
        pending = [(operand, False) for operand in reversed(operands)]
        while pending:
            item, is_lazy = pending.pop()
            if item is not owner and id(item) in self._values:
                self._values[id(item)].is_lazy |= is_lazy
                yield self._values[id(item)]
            elif isinstance(item, Node):
                seen = visits[id(item)] = visits.get(id(item), 0) + 1
                if seen <= 2 and not isinstance(item, Var):
                    if type(item) is Call:
                        self._mark_places(item)
                    if item is not owner and has_effect(item):
                        self._met_untimed_call = True
                        if id(item) not in self._substituted and id(item) not in self._conditional:
                            self._untimed_callees.add(_callee(item))
                    pending += operands_of(item, is_lazy)[::-1]
            elif isinstance(item, tuple | dict):
                members = item.values() if isinstance(item, dict) else item
                pending += ((member, is_lazy) for member in reversed(members))

    def _mark_places(self, call: Call) -> None:
        for load in places_of(call):
            if id(load) in self._values:
                self._values[id(load)].is_place = True

    def _operands(self, value: _Value) -> list[_Value]:
        return list(self._within([value.node], value.node))

    def misplaced(self, events: list[Any]) -> list[_Value]:
        """The values to bind. Later ones are decided first, since binding one moves it earlier."""
        held = []
        for event in reversed(events):
            if type(event) is tuple:
                self._record_statement(*event)
                continue
            value: _Value = event
            assert value.made is not None
            uses = [] if value.last is None else [value.last]
            if value.count > 1:
                uses.append(_Use(value.first, uses[0].region))
            if self._must_hold(value):
                _check_scope(value)
                held.append(value)
                uses, value.is_lazy = [value.made], False
            for position, operand in enumerate(self._operands(value)):
                operand.is_lazy |= value.is_lazy
                for moment, region in uses:
                    operand.use(_Use((*moment, position), region))
            if uses:
                self._record_value(value.node, (*uses[-1].moment, inf))
        return held[::-1]

    def _must_hold(self, value: _Value) -> bool:
        """A choice is bound as a whole, so that its operands stay behind their condition."""
        parts, pending = [], [value]
        is_choice = _is_choice(value.node)
        while pending:
            part = pending.pop()
            is_eager = has_effect(part.node) and id(part.node) not in self._conditional
            if part is value or not (part.count or is_eager):
                parts.append(part)
                if is_choice:
                    pending += (p for p in self._operands(part) if p.anchor is value.anchor)
        return any(self._is_misplaced(part, value) for part in parts)

    def _is_misplaced(self, part: _Value, whole: _Value) -> bool:
        node, made, last = part.node, whole.made, whole.last
        assert made is not None
        earliest = self._earliest
        if has_effect(node):
            if whole.is_lazy and id(node) not in self._conditional:
                return True
            if not whole.count and _callee(node) in self._untimed_callees:
                return False
            if whole.count != 1 or last is None or last.region is not made.region:
                return True
            kinds: list[Hashable] = [_EFFECT, _EXPOSED_STORE, _EXPOSED_READ]
        elif last is None or part.is_place or _is_choice(node):
            return False
        elif type(node) is TensorLoad:
            kinds = self._writers_of(node)
        else:
            kinds = [_EFFECT, _EXPOSED_STORE, ANYWHERE]
        until = _last_turn(last, made)
        return any(earliest[kind] < until for kind in kinds)

    def _writers_of(self, load: TensorLoad) -> list[Hashable]:
        memory, element = self._storage.memory(load.source), _constant(load.indices)
        if element is None:
            kinds: list[Hashable] = [memory]
        else:
            kinds = [(memory, None), (id(load.source), element)]
            kinds += [(memory, id(each)) for each in self._others(memory, load.source)]
        if self._storage.is_exposed(load.source):
            kinds += [_EFFECT, _EXPOSED_STORE if memory is ANYWHERE else ANYWHERE]
        return kinds

    def _others(self, memory: Hashable, buffer: Var) -> list[Var]:
        return [each for each in self._stored.get(memory, {}).values() if each is not buffer]

    def _record_statement(self, statement: Stmt | None, moment: Moment) -> None:
        kinds: list[Hashable] = [
            _EFFECT if statement is None or is_opaque(statement) else _EXPOSED_READ
        ]
        if type(statement) is nodes.BufferStore:
            buffer, element = statement.buffer, _constant(statement.indices)
            memory = self._storage.memory(buffer)
            self._stored.setdefault(memory, {})[id(buffer)] = buffer
            kinds = [memory, (memory, id(buffer))]
            kinds.append((memory, None) if element is None else (id(buffer), element))
            if self._storage.is_exposed(buffer):
                kinds.append(_EXPOSED_STORE)
        for kind in kinds:
            self._earliest[kind] = min(self._earliest[kind], moment)

    def _record_value(self, node: Expr, moment: Moment) -> None:
        if has_effect(node):
            kind = _EFFECT
        elif type(node) is TensorLoad and self._storage.is_exposed(node.source):
            kind = _EXPOSED_READ
        else:
            return
        self._earliest[kind] = min(self._earliest[kind], moment)


def _callee(call: Any) -> Hashable:
    name = call.args[0].value if call.args and type(call.args[0]) is StringImm else None
    return getattr(call.op, "name_hint", None) or id(call.op), name


def _is_choice(node: Node) -> bool:
    return type(node) is not TensorLoad and (type(node) is not Call or node.op is IF_THEN_ELSE)


def _constant(indices: Sequence[Expr]) -> tuple[int, ...] | None:
    values = tuple(index.value for index in indices if type(index) is IntImm)
    return values if len(values) == len(indices) else None


def _parts(statement: Any) -> tuple[Sequence[Any], Sequence[Stmt]]:
    """What a statement evaluates itself, in order, and the statements in it."""
    kind = type(statement)
    if kind is SeqStmt:
        return (), statement.seq
    if kind is nodes.BufferStore:
        return (statement.value, statement.indices), ()
    parts = kind.children_reversed(statement)[::-1]
    if kind is nodes.SBlock:  # Its regions describe its body, and are not evaluated.
        parts = (statement.match_buffers, statement.init, statement.body)
    return [p for p in parts if not isinstance(p, Stmt)], [p for p in parts if isinstance(p, Stmt)]


def _writes_or_jumps(statement: Stmt) -> bool:
    """A call must not move past a jump, just as it must not move past a read of what it writes."""
    if type(statement) is Evaluate:
        return getattr(getattr(statement.value, "op", None), "effect", "") == "control"
    jumps = (nodes.BufferStore, nodes.Return, nodes.AssertStmt)
    return isinstance(statement, jumps) or is_opaque(statement)


def _last_turn(use: _Use, made: _Use) -> Moment:
    """The last moment of a use: the end of the outermost loop that began after `made`, if any."""
    moment = use.moment
    region: _Region | None = use.region
    while region is not None and region.start >= made.moment[0]:
        if region.repeats:
            moment = (region.end,)
        region = region.outer
    return moment


def _check_scope(value: _Value) -> None:
    assert value.made is not None
    if value.last is not None and value.last.moment[0] > value.made.region.end:
        message = "this value is used after its block has ended, and may have changed by then"
        problem = error("out-of-scope", message, at=value.node)
        raise problem.help("assign it to a name that is declared before the block")


def _with_bindings(body: Stmt, held: list[_Value]) -> Stmt:
    replaced: dict[int, Any] = {}
    inserted: dict[int, list[Stmt]] = defaultdict(list)
    for value in held:
        node = value.node
        computed = transform(node, lambda old, new: new, replaced)
        if node.ty is VOID or not value.count:
            statement: Stmt = Evaluate(computed, at=node)
            replaced[id(node)] = IntImm(0, INT32, at=node)
        else:
            variable = replaced[id(node)] = Var("held", node.ty, at=node)
            statement = nodes.Bind(computed, variable, at=node)
        inserted[id(value.anchor)].append(statement)

    def place(old: Node, new: Any) -> Node:
        if id(old) not in inserted and type(new) is not SeqStmt and not _is_placeholder(new):
            return new  # type: ignore[no-any-return]
        parts = [*inserted.get(id(old), ()), new]
        flat = [s for part in parts for each in _members(part) for s in _members(each)]
        kept = [each for each in flat if not _is_nothing(each)]
        return sequence(kept)

    ordered: Stmt = transform(body, place, replaced)
    return ordered


def _members(statement: Stmt) -> Sequence[Stmt]:
    return statement.seq if type(statement) is SeqStmt else (statement,)


def placeholder() -> Stmt:
    """A statement to end a block with, so that a call made last has something to go before."""
    return Evaluate(_PLACEHOLDER)


def _is_placeholder(statement: Node) -> bool:
    return type(statement) is Evaluate and statement.value is _PLACEHOLDER


def _is_nothing(statement: Stmt) -> bool:
    if _is_placeholder(statement):
        return True
    return type(statement) is Evaluate and type(statement.value) is IntImm and not statement.value
