"""Lets an innermost loop run without stopping at the guards that depend on its data.

Such a guard keeps a loop from being vectorised. So the loop is tried in strips, and only notes
whether a guard would have failed. If one would, the strip is undone and run again with its guards,
so the same writes are left before the same error.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...ir.types import BOOL, INT64, PrimType, prim_type
from . import builders
from . import nodes as core
from .builders import FALSE, TRUE, ZERO, binary, constant
from .names import mutable_names, names_in, names_read, read_first
from .nodes import Apply, Assign, Block, Const, Expr, Guard, If, Load, Local, Loop, Memory, Store

_STRIP = 512
_MOST_STATEMENTS = 400
_MOST_STORES = 4
_DEEPEST_IF = 16


def try_loops(function: core.Function) -> None:
    """Rewrite `function` in place. The guard pass must have run."""
    variables = set(mutable_names(function.body, function.params))
    logs: dict[tuple[PrimType, int], Memory] = {}
    usual = core.statements(function.body, core.usual_blocks)
    tried: dict[core.Stmt, Block | None] = {
        loop: _Trial(loop, variables, logs).block() for loop in usual if type(loop) is Loop
    }
    for block in core.blocks(function.body):
        block[:] = [new for statement in block for new in tried.get(statement) or [statement]]
    room = constant(_STRIP)
    function.body[:0] = [
        core.Allocate(function.at, x, room, MemoryError, False) for x in logs.values()
    ]


def _is_simple(block: Block, depth: int = 0) -> bool:
    return depth < _DEEPEST_IF and all(
        isinstance(statement, Assign | Guard | core.Break | core.Continue)
        or (type(statement) is Store and depth == 0)
        or (type(statement) is If and _is_simple(statement.then + statement.otherwise, depth + 1))
        for statement in block
    )


def _condition(statement: core.Stmt) -> Expr | None:
    """If the statement only checks, a condition under which it passes."""
    if type(statement) is If and not statement.otherwise:
        only_guards = all(type(inner) is Guard for inner in statement.then)
        is_rare = only_guards and any(
            map(_finite_local, _terms(builders.negation(statement.condition)))
        )
        return builders.negation(statement.condition) if is_rare else None
    return statement.condition if type(statement) is Guard else None


def _terms(condition: Expr) -> Iterator[Expr]:
    if type(condition) is Apply and condition.op == "and":
        for part in condition.args:
            yield from _terms(part)
    else:
        yield condition


def _finite_local(term: Expr) -> Local | None:
    """`x`, if `term` tests that it is finite."""
    match term:
        case Apply("lt", (Apply("fabs", (Local() as x,)), Const(math.inf))):
            return x
    return None


def _integers(term: Expr) -> Iterator[Expr]:
    """The integer locals that `term` computes with, leaving out the addresses of its loads."""
    if type(term) is Apply:
        for operand in term.args:
            yield from _integers(operand)
    elif type(term) is Local and term.ty.is_integer:
        yield term


def _carried(term: Expr) -> Iterator[Local]:
    """The locals of which any that is not finite makes `term` so too."""
    if type(term) is Local:
        yield term
    elif type(term) is Apply and term.ty.is_float:
        passes = term.op in (*builders.RING_OPS, "sqrt", "fabs", "cast")
        for operand in term.args if passes else term.args[: term.op == "div"]:
            yield from _carried(operand)


class _Trial:
    def __init__(
        self, loop: Loop, variables: set[Local | Memory], logs: dict[tuple[PrimType, int], Memory]
    ) -> None:
        self._loop, self._variables, self._logs = loop, variables, logs
        self._passed = Local("passed", BOOL)

    def block(self) -> Block | None:
        """What replaces the loop, unless a trial is impossible or would gain nothing."""
        loop = self._loop
        if not _is_simple(loop.body) or any(map(builders.reads_memory, (loop.start, loop.stop))):
            return None
        statements = list(core.statements(loop.body))
        if len(statements) > _MOST_STATEMENTS:
            return None
        assigned = dict.fromkeys(s.target for s in statements if type(s) is Assign)
        self._saved = [local for local in assigned if local in self._variables]
        self._data = self._data_locals(statements)
        self._mixed = self._mixed_locals(statements)
        self._is_straight = all(map(self._is_safe, statements))
        stores = [s for s in loop.body if type(s) is Store]
        checks = [c for s in self._checking(loop.body) if (c := _condition(s))]
        jumps = any(isinstance(s, core.Break | core.Continue) for s in statements)
        if len(stores) > _MOST_STORES:
            return None
        bounds_change = not assigned.keys().isdisjoint(names_read(loop))
        if bounds_change or not any(map(self._is_soft, checks)):
            return None
        is_all_soft = not jumps and all(map(self._is_soft, checks))
        # A turn that reads a variable which the last one set seldom vectorises.
        carries = not read_first(loop.body).keys().isdisjoint(self._saved)
        if stores and (carries or not (is_all_soft and self._is_straight)):
            return None
        turns = binary("sub", loop.stop, loop.start)
        # A loop that crosses an array is sure to end soon, even if its trial has failed.
        crosses = not stores and any(self._loads_at_counter(s) for s in loop.body)
        if crosses or (type(turns) is Const and turns.value <= _STRIP):
            return self._strip(loop.start, loop.stop, stores)
        if not is_all_soft:
            return None
        at, first, last = loop.at, Local("first", INT64), Local("last", INT64)
        left = builders.cast(binary("sub", loop.stop, first), prim_type("uint64"))
        length = builders.cast(binary("min", left, constant(_STRIP, left.ty)), INT64)
        turn: Block = [
            If(at, binary("le", loop.stop, first), [core.Break(at)], []),
            Assign(at, last, binary("add", first, length, exact=True)),
            *self._strip(first, last, stores),
            Assign(at, first, last),
        ]
        return [Assign(at, first, loop.start), core.While(at, turn)]

    def _checking(self, block: Block) -> Iterator[core.Stmt]:
        for statement in block:
            if _condition(statement) is not None:
                yield statement
            elif type(statement) is If:
                yield from self._checking(statement.then + statement.otherwise)

    def _data_locals(self, statements: list[core.Stmt]) -> set[Local | Memory]:
        """The locals that depend on a load, or on a variable that the loop changes."""
        data: set[Local | Memory] = set(self._saved)
        for statement in statements:
            if type(statement) is Assign and self._reads(statement.value, data):
                data.add(statement.target)
        return data

    @staticmethod
    def _reads(term: Expr, data: set[Local | Memory]) -> bool:
        return any(isinstance(name, Memory) or name in data for name in names_in([term]))

    def _is_safe(self, statement: core.Stmt) -> bool:
        """Whether the statement cannot trap, whatever the data."""
        terms: list[Expr] = [statement.index] if type(statement) is Store else []
        roots = (getattr(statement, field, ZERO) for field in ("value", "condition"))
        for part in (part for root in roots for part in builders.parts(root)):
            if type(part) is Load:
                terms.append(part.index)
            elif type(part) is Apply and part.op in builders.DIVISIONS and not part.ty.is_float:
                terms.append(part.args[1])
        if type(statement) is If and self._reads(statement.condition, self._data):
            # An address under a test of integers may be in range only thanks to that test.
            inner = core.statements(statement.then + statement.otherwise)
            if any(isinstance(name, Memory) for s in inner for name in names_read(s)):
                terms += (x for x in builders.parts(statement.condition) if x.ty.is_integer)
        return not any(self._reads(term, self._data) for term in terms)

    def _is_soft(self, condition: Expr) -> bool:
        """Whether the trial may go on though `condition` has failed."""
        if all(map(_finite_local, _terms(condition))):
            return True
        if not self._is_straight or not self._reads(condition, self._data):
            return False
        return self._mixed.isdisjoint(_integers(condition))

    def _mixed_locals(self, statements: list[core.Stmt]) -> set[Expr]:
        """The integers that are not data alone. A guard on one may keep an address in range."""
        mixed = {x for s in statements for x in names_read(s) if x not in self._data}
        assignments = [statement for statement in statements if type(statement) is Assign]
        while more := {
            s.target
            for s in assignments
            if s.target not in mixed and not mixed.isdisjoint(_integers(s.value))
        }:
            mixed |= more
        return {name for name in mixed if type(name) is Local}

    def _loads_at_counter(self, statement: core.Stmt) -> bool:
        value = getattr(statement, "value", None)
        return type(value) is Load and self._loop.var in names_in([value.index])

    def _strip(self, first: Expr, last: Expr, stores: list[Store]) -> Block:
        loop, at, passed = self._loop, self._loop.at, self._passed
        totals = {local for local in self._saved if local.ty.is_float}
        while not totals <= (found := self._unguarded(loop.body, totals, totals))[1]:
            totals &= found[1]
        body, undo = found[0], [s for s in loop.body if self._is_address(s)]
        place, used = binary("sub", loop.var, first, exact=True), Counter[PrimType]()
        restores: Block = []
        positions = [k for k, statement in enumerate(body) if type(statement) is Store]
        for position, store in zip(positions[::-1], stores[::-1], strict=True):
            used[ty := store.memory.ty] += 1
            log = self._logs.setdefault((ty, used[ty]), Memory("log", ty))
            body.insert(position, Store(at, log, place, core.load(store.memory, store.index)))
            restores.append(Store(at, store.memory, store.index, core.load(log, place)))
        copies = {local: Local(local.name, local.ty) for local in self._saved}
        again: Block = [Assign(at, local, copy) for local, copy in copies.items()]
        if restores:
            back = Local("back", INT64)
            counter = binary("sub", binary("sub", last, back), builders.ONE)
            turns = binary("max", binary("sub", last, first), ZERO)
            again.append(
                Loop(at, back, ZERO, turns, [Assign(at, loop.var, counter), *undo, *restores])
            )
        again.append(Loop(at, loop.var, first, last, loop.body))
        return [
            *(Assign(at, copy, local) for local, copy in copies.items()),
            Assign(at, passed, TRUE),
            Loop(at, loop.var, first, last, body),
            *(self._note(builders.is_finite(total)) for total in self._saved if total in totals),
            core.Versioned(at, passed, [], again),
        ]

    def _is_address(self, statement: core.Stmt) -> bool:
        return type(statement) is Assign and statement.target not in self._data

    def _note(self, condition: Expr) -> Assign:
        return Assign(self._loop.at, self._passed, binary("and", self._passed, condition))

    def _unguarded(
        self, block: Block, covered: set[Local], totals: set[Local]
    ) -> tuple[Block, set[Local]]:
        """`block` for the trial. A local is `covered` if a later test shows that it is finite.

        `totals` are tested after the loop. Also gives what is covered before the block.
        """
        result: Block = []
        covered = set(covered)
        for statement in reversed(block):
            at, condition = statement.at, _condition(statement)
            if condition is not None and self._is_soft(condition):
                for term in _terms(condition):
                    if (local := _finite_local(term)) is None or local not in covered:
                        result.append(self._note(self._wrapping(term)))
                        covered.update([local] if local else ())
            elif condition is not None:
                stop: Block = [Assign(at, self._passed, FALSE), core.Break(at)]
                result.append(If(at, self._wrapping(condition), [], stop, likely=True))
            elif type(statement) is If:
                then, first = self._unguarded(statement.then, covered, totals)
                otherwise, second = self._unguarded(statement.otherwise, covered, totals)
                result.append(If(at, self._wrapping(statement.condition), then, otherwise))
                covered = first & second
            elif isinstance(statement, Assign | Store):
                if type(statement) is Assign and statement.target in covered:
                    covered.remove(statement.target)
                    covered.update(_carried(statement.value))
                result.append(replace(statement, value=self._wrapping(statement.value)))
            else:
                result.append(statement)
                covered = set(totals)
        return result[::-1], covered

    def _wrapping(self, term: Expr) -> Expr:
        """`term` without the proofs that rest on guards which the trial passes over."""
        if type(term) is not Apply or not self._is_straight or not self._reads(term, self._data):
            return term
        args = [*map(self._wrapping, term.args)]
        if term.op in core.OVERFLOW_TESTS:
            return _fits(term.op[:3], *args) or core.apply(term.op, BOOL, *args)
        return core.apply(term.op, term.ty, *args)


def _fits(op: str, x: Expr, y: Expr) -> Expr | None:
    """An overflow test in operators that vectors have."""
    result = binary(op, x, y)
    if op == "mul":
        if x.ty.bits == 64:
            return None
        wide = prim_type(f"{x.ty.kind}{2 * x.ty.bits}")
        exactly = binary(op, builders.cast(x, wide), builders.cast(y, wide))
        return binary("eq", exactly, builders.cast(result, wide))
    if x.ty.kind == "uint":
        return binary("le", x, result) if op == "add" else binary("le", y, x)
    second = binary("xor", y, result if op == "add" else x)
    return binary("le", constant(0, x.ty), binary("and", binary("xor", x, result), second))
