"""The check for a data race, as core statements around one access.

Turns and threads run one after another, and a clock ticks at each turn and barrier. Each element
keeps the stamps of its last write and of enough reads, so the later of two accesses that nothing
orders always finds the earlier, whichever of them writes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ...ir.types import INT64
from ..core import builders
from ..core import nodes as core
from ..core.builders import FALSE, ONE, ZERO, all_of, any_of, binary, choose, constant, negation
from ..core.markers import MOST_THREADS, Access, Launch
from ..core.nodes import Block, Expr, Local, Memory
from .stamps import RANK_BITS, THREAD


@dataclass(slots=True)
class Turns:
    """When a parallel loop began, and its present turn. What lies between ran in other turns."""

    loop: core.Loop
    began: Local = field(default_factory=lambda: Local("began", INT64))
    turn: Local = field(default_factory=lambda: Local("turn", INT64))


@dataclass(slots=True)
class Meetings:
    """When the block's threads last met and, by width, when the running thread's groups did."""

    launch: Launch
    block: Local
    groups: dict[int, Local]

    def levels(self) -> list[tuple[int, int, Expr]]:
        """From the block inwards: a group's width, that of the next, and when the group met."""
        widths = [MOST_THREADS, *sorted(self.groups, reverse=True), 1]
        times = [self.block, *(binary("max", self.groups[w], self.block) for w in widths[1:-1])]
        return list(zip(widths, widths[1:], times, strict=False))


@dataclass(slots=True)
class History:
    """An element's slots in `memory`.

    First come the last writer, and then the earliest reader in another turn, each with its turn of
    `loops` loops. For each level of groups there follow the highest and lowest thread that read
    since the group met, of which at least one differs from any thread that goes on to write.
    """

    memory: Memory
    loops: int = 0
    levels: int = 0
    is_read: bool = False
    """If no read needs checking, there are no slots for readers."""

    @property
    def reader(self) -> int:
        return 1 + self.loops

    @property
    def pairs(self) -> int:
        return 2 * self.reader if self.loops else 1

    @property
    def size(self) -> int:
        return self.pairs + 2 * self.levels if self.is_read else self.reader


class RaceCheck:
    """`guard(condition, stamp, turns)` makes a guard that reports a race with that other access."""

    def __init__(
        self,
        access: Access,
        history: History,
        turns: list[Turns],
        meetings: Meetings | None,
        guard: Callable[[Expr, Expr, list[Expr]], core.Stmt],
    ) -> None:
        self.access = access
        self.history = history
        self.turns = turns
        self.guard = guard
        self.levels = meetings.levels() if meetings else []
        self.thread = binary("mul", meetings.launch.rank, constant(THREAD)) if meetings else ZERO
        self.block: Block = []
        self.base: Expr = ZERO

    def statements(self, cell: Expr, clock: Expr, site: int, writes_race: bool) -> Block:
        access, at = self.access, self.access.at
        self.base = self._keep(binary("mul", cell, constant(self.history.size), True))
        identity = binary("or", self.thread, constant(site))
        now = self._keep(binary("or", self.levels[-1][2] if self.levels else clock, identity))
        writer = self._keep(self._slot(0))
        in_turn = self._in_other_turn(writer)
        in_thread = any_of(*(self._in_other_thread(writer, *level) for level in self.levels))
        was_plain = binary("eq", binary("and", writer, ONE), ZERO)
        racing = binary("or", in_turn, in_thread)
        if access.atomic:
            racing = self._keep(racing)
            self._check(all_of(racing, was_plain), writer, 1)
            if access.value is not None:
                self._check_readers()
                self.block.append(core.If(at, racing, [], self._record(0, now)))
        elif access.value is not None:
            if writes_race:
                # Threads may all store one value: schedules do so wherever an axis is unused.
                repeats = (
                    all_of(was_plain, self._is_unchanged(access.value)) if self.levels else FALSE
                )
                self._check(binary("or", in_turn, all_of(in_thread, negation(repeats))), writer, 1)
                self._check_readers()
            self.block += self._record(0, now)
        else:
            self._check(racing, writer, 1)
            # A thread that reads what it has just stored does not depend on the others.
            is_own = all_of(binary("lt", binary("xor", writer, now), constant(THREAD)), was_plain)
            self.block.append(core.If(at, is_own, [], self._record_read(now, identity)))
        return self.block

    def _keep(self, term: Expr) -> Local:
        self.block.append(core.Assign(self.access.at, local := Local("", term.ty), term))
        return local

    def _place(self, slot: int) -> Expr:
        return binary("add", self.base, constant(slot), True)

    def _slot(self, slot: int) -> Expr:
        return core.load(self.history.memory, self._place(slot))

    def _set(self, slot: int, value: Expr) -> core.Stmt:
        return core.Store(self.access.at, self.history.memory, self._place(slot), value)

    def _in_other_turn(self, stamp: Expr) -> Expr:
        return any_of(
            *(all_of(binary("le", t.began, stamp), binary("lt", stamp, t.turn)) for t in self.turns)
        )

    def _in_other_thread(self, stamp: Expr, width: int, narrower: int, met: Expr) -> Expr:
        distance = binary("and", binary("xor", stamp, self.thread), constant(RANK_BITS))
        tests = [binary("le", met, stamp), binary("le", constant(narrower * THREAD), distance)]
        if width < MOST_THREADS:
            tests.append(binary("lt", distance, constant(width * THREAD)))
        return all_of(*tests)

    def _is_unchanged(self, value: Expr) -> Expr:
        current = self.access.current
        same = binary("eq", current, value)
        if not value.ty.is_float:
            return same
        both_nan = all_of(binary("ne", current, current), binary("ne", value, value))
        return any_of(same, both_nan)

    def _check(self, racing: Expr, stamp: Expr, turns_at: int | None) -> None:
        slots = () if turns_at is None else range(turns_at, turns_at + self.history.loops)
        if not builders.is_constant(racing, False):
            self.block.append(self.guard(negation(racing), stamp, [self._slot(k) for k in slots]))

    def _check_readers(self) -> None:
        history = self.history
        if not history.is_read:
            return
        if self.turns:
            reader = self._keep(self._slot(history.reader))
            self._check(self._in_other_turn(reader), reader, history.reader + 1)
        found: Expr = ZERO
        for k, level in enumerate(self.levels):
            for side, flip in enumerate((ZERO, constant(RANK_BITS))):
                reader = self._keep(binary("xor", self._slot(history.pairs + 2 * k + side), flip))
                found = self._keep(choose(self._in_other_thread(reader, *level), reader, found))
        self._check(binary("ne", found, ZERO), found, None)

    def _record(self, slot: int, stamp: Expr) -> Block:
        values = [stamp, *(each.loop.var for each in self.turns)]
        return [self._set(k, value) for k, value in enumerate(values, slot)]

    def _record_read(self, now: Expr, identity: Expr) -> Block:
        history, block = self.history, Block()
        if self.turns:
            keeps = self._in_other_turn(self._slot(history.reader))
            block.append(core.If(self.access.at, keeps, [], self._record(history.reader, now)))
        for k, (_, _, met) in enumerate(self.levels):
            stamp = binary("or", met, identity)
            # With its rank's bits flipped, the lowest thread has the greatest stamp.
            for side, value in enumerate((stamp, binary("xor", stamp, constant(RANK_BITS)))):
                slot = history.pairs + 2 * k + side
                block.append(self._set(slot, binary("max", self._slot(slot), value)))
        return block
