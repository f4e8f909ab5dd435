"""Collects statements and follows control flow. Blocks stay open until capture ends."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from types import NoneType
from typing import Any, NamedTuple, NoReturn, Protocol

from ..ir.display.diagnostics import DiagnosticError
from ..ir.site import here
from ..ir.types import BOOL
from ..parser import Binding
from ..parser.capturing import POISON
from ..runtime.core import nodes as core
from ..runtime.core.emitter import Emitter
from ..runtime.core.nodes import Apply, Expr, Local
from .expressions import constant, every, known, op
from .float_errors import Operation, Unchecked
from .joins import Clash, copies, meet, outline, outliving, selection, slots, widen
from .values import Array, Formula, Number, Scalar, Unset, as_number, is_numeric, number, refusal

Block = list[Any]
"""Statements, and blocks that stand for their contents."""
Arm = tuple[Expr | None, Callable[[], Any]]
_LARGEST_EXPRESSION = 24
_MOST_CASES = 64


class Unreachable(BaseException):
    """The path being captured has ended. The parser's recovery lets this through."""


class Host(Protocol):
    """What the builder, and the rules that use it, ask about the call that is being captured."""

    def state(self) -> tuple[tuple[Any, ...], Callable[..., BaseException]]:
        """The `values` and the `fail` of a guard that hands over to Python here."""

    def note_effect(self) -> None:
        """What the current statements have done so far must not be done again."""

    def watched(self) -> frozenset[str]:
        """The categories of floating-point errors that `np.errstate` does not ignore."""

    def overlap(self, left: Array, right: Array) -> bool:
        """Whether two arrays may share memory."""

    def is_one(self, extent: Expr) -> bool:
        """Whether an extent is known to be 1."""

    def rely_on_order(self, array: Array) -> None:
        """Guard that `array.order` stays true."""

    def require_writable(self, array: Array) -> None: ...


class Edge(NamedTuple):
    """The end of a path: where its copies go, and what it brings."""

    block: Block
    names: dict[str, Any]
    value: Any = None


class _Unsure:
    """Reads a name that may have no value, or none that could be kept."""

    def __init__(self, builder: Builder, name: str, value: object) -> None:
        self.builder, self.name, self.value = builder, name, value

    def __call__(self) -> Any:
        name, value = self.name, self.value
        if value is Clash:
            raise clash(name)
        if isinstance(value, Array):
            self.builder.check(op("ne", value.which, 0), "the variable is set")
            self.builder.names[name] = array = replace(value, may_be_unset=False)
            return array
        value = as_number(value)
        self.builder.check(op("not", value.is_a([Unset])), "the variable is set")
        parts = {kind: part for kind, part in value.parts.items() if kind is not Unset}
        self.builder.names[name] = result = Number(parts, value.tag if len(parts) > 1 else None)
        return result


def clash(name: str) -> DiagnosticError:
    return refusal(f"`{name}`, which is another object on another path or turn,").help(
        "keep to whole arrays of one dtype and rank, and start a complex number at `0j`, not `0`"
    )


def content(entry: object) -> Any:
    """The value behind an entry of a scope, with no check."""
    if type(entry) is not Binding:
        return entry
    return entry.read.value if isinstance(entry.read, _Unsure) else Clash


class Builder(Emitter):
    """`names` is the parser's own table for the function whose body is being captured."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.prologue: Block = []
        self.block: Block = [self.prologue]
        self.names: dict[str, Any] = {}
        self.loops: list[list[Edge]] = []
        self.written_loops: set[core.Stmt] = set()
        """The loops that the user wrote."""
        self.made: list[Array] = []
        self.formulas: dict[Formula, Callable[[], Any]] = {}
        """The formulas that nothing has used yet, each with the function that computes it."""
        self._unchecked = Unchecked()

    def emit(self, statement: core.Stmt | Block) -> None:
        self.block.append(statement)

    def assign(self, variable: Local, value: Expr) -> Local:
        self.emit(core.Assign(here(), variable, value))
        return variable

    def variable(self, name: str, value: Expr) -> Local:
        """A new variable that starts as `value`."""
        return self.assign(Local(name, value.ty), value)

    def let(self, value: Expr, name: str = "t") -> Expr:
        """A variable that holds `value`, or `value` itself if it is one or a constant."""
        is_plain = type(value) is Local or known(value) is not None
        return value if is_plain else self.variable(name, value)

    def solid(self, value: Any) -> Any:
        """`value`, with an array in place of each formula in it."""
        if type(value) in (tuple, list):
            return type(value)(map(self.solid, value))
        if isinstance(value, Formula):
            return value.result or self.formulas[value]()
        return value

    def held(self, value: object, name: str = "t", largest: int = 1) -> Any:
        """`value`, with each expression in it that is over `largest` put in a variable."""
        if type(value) is tuple:
            return tuple(self.held(item, name, largest) for item in value)
        if not isinstance(value, Number):
            return value
        done: dict[int, Any] = {}
        parts: list[Any] = [*value.parts.values(), value.tag]
        for part in parts:
            if id(part) not in done:
                large = type(part) is Apply and part.size > largest
                label = f"{name}_kind" if part is value.tag else name
                done[id(part)] = self.let(part, label) if large else part
        return Number({k: done[id(part)] for k, part in value.parts.items()}, done[id(value.tag)])

    def check(self, condition: Expr, claim: str) -> None:
        """Unless `condition` holds, which `claim` puts in words, Python takes over."""
        if known(condition) != 1:
            self.emit(core.Guard(here(), condition, *self.host.state(), claim))
        if known(condition) == 0:
            raise Unreachable

    def hand_over(self, claim: str) -> NoReturn:
        self.check(constant(False, BOOL), claim)
        raise Unreachable

    def watch(self, operation: Operation) -> Expr:
        """The result of one of NumPy's operations on numbers, which may warn or raise."""
        if not (watched := self.host.watched()):
            return operation.result
        operands = [*map(self.let, operation.operands)]
        operation = operation._replace(result=self.let(operation.result), operands=operands)
        if "under" in watched:
            self.check(operation.keeps_its_digits(), "nothing underflows")
        self._unchecked.add(operation)
        return operation.result

    def _check_floats(self) -> None:
        unchecked, self._unchecked = self._unchecked, Unchecked()
        if unchecked.operations:
            with self.when(op("not", unchecked.all_finite())):
                for condition in unchecked.conditions(self.host.watched()):
                    self.emit(core.Guard(here(), condition, *self.host.state(), "no float error"))

    def settle(self) -> None:
        """Do the work and make the checks that have been put off."""
        while self.formulas:
            self.solid(next(iter(self.formulas)))
        self._check_floats()

    def abandon(self) -> None:
        """Forget what was put off on a path that has ended."""
        self.formulas, self._unchecked = {}, Unchecked()

    def effect(self) -> None:
        """Call this after the last check, and before anything that Python must not repeat."""
        self.settle()
        self.host.note_effect()

    def set(self, name: str, value: object) -> None:
        unset = value is Unset or (isinstance(value, Number) and Unset in value.parts)
        unset |= isinstance(value, Array) and value.may_be_unset
        unsure = unset or value is Clash
        self.names[name] = Binding(_Unsure(self, name, value)) if unsure else value

    def edge(self, value: object = None) -> Edge:
        self._check_floats()
        self.emit(place := Block())
        return Edge(place, dict(self.names), value)

    def fork(self, arms: Iterable[Arm]) -> Any:
        """An `if` chain: run each action under its condition, and give the value that results."""
        edges: list[Edge] = []
        taken: list[tuple[Expr | None, Block, Any]] = []
        whole: Block = []
        self._check_floats()
        waiting = dict(self.formulas)
        with self.inside(whole):
            try:
                for condition, action in arms:
                    self._check_floats()
                    if condition is not None and known(condition) == 0:
                        continue
                    if condition is None or known(condition) == 1:
                        edges.append(self.edge(action()))
                        taken.append((None, self.block, edges[-1].value))
                        break
                    then: Block = []
                    self.emit(core.If(here(), condition, then, otherwise := Block()))
                    before, self.block = dict(self.names), then
                    try:
                        edges.append(self.edge(action()))
                        taken.append((condition, then, edges[-1].value))
                    except Unreachable:
                        self.abandon()
                        self.formulas = dict(waiting)
                        taken.append((condition, then, Clash))
                    self.block = otherwise
                    self.names.clear()
                    self.names.update(before)
                else:
                    edges.append(self.edge())
            except Unreachable:
                self.abandon()
                self.formulas = waiting
                taken.clear()
        if self._is_expression(taken, whole, edges):
            result = taken[-1][2]
            for condition, _, value in taken[-2::-1]:
                assert condition is not None
                result = self.held(selection(condition, value, result), "t", _LARGEST_EXPRESSION)
            return result
        self.emit(whole)
        return self.join(edges)

    def _is_expression(self, taken: Sequence[Any], block: Block, edges: list[Edge]) -> bool:
        """Whether the arms only gave numbers, so that no statement is needed to choose one."""
        if not taken or taken[-1][0] is not None or not all(is_numeric(arm[2]) for arm in taken):
            return False
        for condition, body, _ in taken:
            if len(block) != 1 or len(body) != 1:
                return False
            block = block if condition is None else block[0].otherwise
        first = edges[0].names
        return all(entry is first.get(name) for e in edges for name, entry in e.names.items())

    def join(self, edges: Sequence[Edge]) -> Any:
        """Go on from where `edges` meet, and give the value that they bring."""
        if not edges:
            raise Unreachable
        result = meet([edge.value for edge in edges], "result")
        pairs = [[(result, edge.value)] for edge in edges]
        for name, first in edges[0].names.items():
            entries = [edge.names[name] for edge in edges]
            if all(entry is first for entry in entries):
                self.names[name] = first
            elif any(entry is POISON for entry in entries):
                self.names[name] = POISON
            else:
                self.set(name, slot := meet([*map(content, entries)], name))
                for moves, entry in zip(pairs, entries, strict=True):
                    moves.append((slot, content(entry)))
        for edge, moves in zip(edges, pairs, strict=True):
            edge.block.extend(copies(moves))
        if result is Clash:
            raise refusal("a result that is another object on another path")
        return result

    def loop(
        self,
        header: tuple[Local, Expr, Expr] | None,
        turn: Callable[[], None],
        outlines: dict[str, Any],
        has_failed: Callable[[], bool],
    ) -> None:
        """A `for` or, with no header, an endless loop. `turn` captures the body once.

        `outlines` has a key for each name that the body assigns. The body is captured again until
        they hold all that it leaves there.
        """
        at, before, newest = here(), dict(self.names), len(self.made)
        entry = {name: content(before[name]) for name in outlines}
        for name, value in entry.items():
            start, hint = outline(value), outlines[name]
            reusable = type(start) is frozenset and type(hint) is frozenset
            outlines[name] = widen(start, hint) if reusable or hint is Clash else start
        while True:
            head = {name: slots(outlines[name], name, entry[name]) for name in outlines}
            self._resume(before, head)
            body: Block = []
            self.loops.append(edges := [])
            try:
                with self.inside(body):
                    turn()
                    edges.append(self.edge())
            except Unreachable:
                self.abandon()
            finally:
                self.loops.pop()
            settled = dict(outlines)
            for edge, name in product(edges, outlines):
                carried = outliving(outline(content(edge.names[name])), newest)
                outlines[name] = widen(outlines[name], carried)
            if has_failed():
                self._resume(before, head)
                self.names.update({name: POISON for name in head if entry[name] is Unset})
                return
            if outlines == settled:
                break
        self.emit(copies([(head[name], entry[name]) for name in head]))
        for edge in edges:
            edge.block.extend(copies([(head[n], content(edge.names[n])) for n in head]))
        self.emit(loop := core.Loop(at, *header, body) if header else core.While(at, body))
        self.written_loops.add(loop)
        self._resume(before, head)
        if header is None and not any(edge.value == "break" for edge in edges):
            raise Unreachable

    def _resume(self, before: dict[str, Any], head: dict[str, Any]) -> None:
        self.names.update(before)
        for name, value in head.items():
            if before[name] is not POISON:
                self.set(name, value)

    def jump(self, keyword: str) -> NoReturn:
        self.loops[-1].append(self.edge(keyword))
        self.emit((core.Break if keyword == "break" else core.Continue)(here()))
        raise Unreachable

    def across(self, rule: Callable[..., Any], *operands: object, takes_none: bool = False) -> Any:
        """Apply `rule(self, *scalars)` for each combination of the operands' kinds.

        A combination that it refuses may well never occur, so that is left to Python.
        """
        numbers = [as_number(operand) for operand in operands]
        combinations = list(product(*(operand.parts.items() for operand in numbers)))
        if len(combinations) > _MOST_CASES:
            raise refusal("arithmetic on values that can each have so many types")
        refused = 0

        def case(parts: Sequence[tuple[type, Expr]]) -> Any:
            nonlocal refused
            if not takes_none and any(kind is NoneType for kind, _ in parts):
                self.hand_over("no operand is None")
            try:
                result = rule(self, *(Scalar(*part) for part in parts))
            except DiagnosticError:
                if (refused := refused + 1) == len(combinations):
                    raise
                self.hand_over("the operands are of kinds that are captured")
            return number(*result) if type(result) is Scalar else result

        def arms() -> Iterator[Arm]:
            for parts in combinations[:-1]:
                tests = (x.is_a([kind]) for x, (kind, _) in zip(numbers, parts, strict=True))
                yield every(*tests), partial(case, parts)
            yield None, partial(case, combinations[-1])

        result = case(combinations[0]) if len(combinations) == 1 else self.fork(arms())
        return self.held(result, "t", _LARGEST_EXPRESSION)

    def either(self, condition: Expr, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return self.fork([(condition, then), (None, otherwise)])
