"""Collects statements and follows control flow. Blocks stay open until capture ends."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from types import NoneType
from typing import Any, NamedTuple, NoReturn

from ..ir.display.diagnostics import DiagnosticError
from ..ir.expr import Expr, Var
from ..ir.jit.nodes import Apply, Assign, Check, For, If, Jump, Repeat
from ..ir.site import Mark, here
from ..ir.types import BOOL
from ..parser.scope import POISON, Binding
from .expressions import constant, known, op, size_of
from .joins import Clash, copies, meet, outline, outliving, selection, slots, widen
from .values import Number, Scalar, Unset, as_number, is_numeric, number, refusal

Block = list[Any]
"""Statements, drafts, and blocks that stand for their contents."""
Arm = tuple[Expr | None, Callable[[], Any]]
_LARGEST_EXPRESSION = 24
_MOST_CASES = 64


class Unreachable(BaseException):
    """The path being captured has ended. The parser's recovery lets this through."""


class Draft(NamedTuple):
    """A compound statement: its class, its leading fields and its blocks."""

    kind: type
    fields: tuple[Any, ...]
    blocks: tuple[Block, ...]
    at: Mark


class Edge(NamedTuple):
    """The end of a path: where its copies go, and what it brings."""

    block: Block
    names: dict[str, Any]
    value: Any = None


class _Unsure:
    """Reads a name that may have no value, or none that could be kept."""

    def __init__(self, builder: Builder, name: str, value: Any) -> None:
        self.builder, self.name, self.value = builder, name, value

    def __call__(self) -> Any:
        name, value = self.name, self.value
        if value is Clash:
            raise refusal(f"`{name}`, which is another object on another path or turn,").help(
                "make arrays before the loop, and start a complex number at `0j`, not `0`"
            )
        value = as_number(value)
        message = f"cannot access local variable '{name}' where it is not associated with a value"
        self.builder.check(op("not", value.is_a([Unset])), "UnboundLocalError", message)
        parts = {kind: part for kind, part in value.parts.items() if kind is not Unset}
        self.builder.names[name] = result = Number(parts, value.tag if len(parts) > 1 else None)
        return result


def content(entry: Any) -> Any:
    """The value behind an entry of a scope, with no check."""
    if type(entry) is not Binding:
        return entry
    return entry.read.value if isinstance(entry.read, _Unsure) else Clash


class Builder:
    """`names` is the parser's own table for the function whose body is being captured."""

    def __init__(self) -> None:
        self.block: Block = []
        self.names: dict[str, Any] = {}
        self.loops: list[list[Edge]] = []
        self.arrays = 0
        """How many have been made."""

    def emit(self, statement: Any) -> None:
        self.block.append(statement)

    def let(self, value: Expr, name: str = "t") -> Expr:
        """A variable that holds `value`, or `value` itself if it is one or a constant."""
        if type(value) is Var or known(value) is not None:
            return value
        self.emit(Assign(value, variable := Var(name, value.ty)))
        return variable

    def held(self, value: Any, name: str = "t", largest: int = 1) -> Any:
        """`value`, with each expression in it that is over `largest` put in a variable."""
        if type(value) is tuple:
            return tuple(self.held(item, name, largest) for item in value)
        if not isinstance(value, Number):
            return value
        done: dict[int, Any] = {}
        parts: list[Any] = [*value.parts.values(), value.tag]
        for part in parts:
            if id(part) not in done:
                large = type(part) is Apply and size_of(part) > largest
                label = f"{name}_kind" if part is value.tag else name
                done[id(part)] = self.let(part, label) if large else part
        return Number({k: done[id(part)] for k, part in value.parts.items()}, done[id(value.tag)])

    def check(self, condition: Expr, error: str, message: str, *values: Expr) -> None:
        if known(condition) != 1:
            self.emit(Check(condition, error, message, values))
        if known(condition) == 0:
            raise Unreachable

    def fail(self, error: str, message: str) -> NoReturn:
        self.emit(Check(constant(False, BOOL), error, message))
        raise Unreachable

    def set(self, name: str, value: Any) -> None:
        unset = value is Unset or (isinstance(value, Number) and Unset in value.parts)
        unsure = unset or value is Clash
        self.names[name] = Binding(_Unsure(self, name, value)) if unsure else value

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def edge(self, value: Any = None) -> Edge:
        self.emit(place := Block())
        return Edge(place, dict(self.names), value)

    def fork(self, arms: Iterable[Arm]) -> Any:
        """An `if` chain: run each action under its condition, and give the value that results."""
        edges: list[Edge] = []
        taken: list[tuple[Expr | None, Block, Any]] = []
        whole: Block = []
        with self.inside(whole):
            try:
                for condition, action in arms:
                    if condition is not None and known(condition) == 0:
                        continue
                    if condition is None or known(condition) == 1:
                        edges.append(self.edge(action()))
                        taken.append((None, self.block, edges[-1].value))
                        break
                    then: Block = []
                    self.emit(Draft(If, (condition,), (then, otherwise := Block()), here()))
                    before, self.block = dict(self.names), then
                    try:
                        edges.append(self.edge(action()))
                        taken.append((condition, then, edges[-1].value))
                    except Unreachable:
                        taken.append((condition, then, Clash))
                    self.block = otherwise
                    self.names.clear()
                    self.names.update(before)
                else:
                    edges.append(self.edge())
            except Unreachable:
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
            block = block if condition is None else block[0].blocks[1]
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
        header: tuple[Expr, Expr, Var] | None,
        turn: Callable[[], None],
        outlines: dict[str, Any],
        has_failed: Callable[[], bool],
    ) -> None:
        """A `for` or, with no header, an endless loop. `turn` captures the body once.

        `outlines` has a key for each name that the body assigns. The body is captured again until
        they hold all that it leaves there.
        """
        at, before, newest = here(), dict(self.names), self.arrays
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
                pass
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
        self.emit(Draft(For if header else Repeat, header or (), (body,), at))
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
        self.emit(Jump(keyword))
        raise Unreachable

    def across(self, rule: Callable[..., Any], *operands: Any, takes_none: bool = False) -> Any:
        """Apply `rule(self, *scalars)` for each combination of the operands' kinds.

        A combination that it refuses may well never occur, so that is left to Python.
        """
        numbers = [as_number(operand) for operand in operands]
        combinations = list(product(*(operand.parts.items() for operand in numbers)))
        if len(combinations) > _MOST_CASES:
            raise refusal("arithmetic on values that can each have so many types")
        refused: list[str] = []

        def case(parts: Sequence[tuple[type, Expr]]) -> Any:
            if not takes_none and any(kind is NoneType for kind, _ in parts):
                self.fail("", "an operand is None")
            try:
                result = rule(self, *(Scalar(*part) for part in parts))
            except DiagnosticError as problem:
                refused.append(problem.diagnostics[0].message)
                if len(refused) == len(combinations):
                    raise
                self.fail("", refused[-1])
            return number(*result) if type(result) is Scalar else result

        def arms() -> Iterator[Arm]:
            for parts in combinations[:-1]:
                test = constant(True, BOOL)
                for operand, (kind, _) in zip(numbers, parts, strict=True):
                    test = op("and", test, operand.is_a([kind]))
                yield test, partial(case, parts)
            yield None, partial(case, combinations[-1])

        result = case(combinations[0]) if len(combinations) == 1 else self.fork(arms())
        return self.held(result, "t", _LARGEST_EXPRESSION)

    def either(self, condition: Expr, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return self.fork([(condition, then), (None, otherwise)])
