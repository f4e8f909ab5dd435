"""Replaces the marks of accesses with checks against shadow memory, all in the core language.

Only what needs it has a shadow: scratch for having been written, and for races, memory that is
written inside a parallel loop or a launch that shares it.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from ...ir.tasks import Task, run
from ...ir.types import BOOL, INT64
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, cast, constant
from ..core.markers import BLOCK_WIDE, Access, Barrier, Birth, Launch, Loan
from ..core.nodes import Block, Expr, Local, Memory
from ..errors import failure
from .intervals import quiet_reads
from .races import History, Meetings, RaceCheck, Turns
from .reports import Reports, Site, incomplete
from .stamps import TICK, site_bits


@dataclass(slots=True)
class _Shadow:
    """The records of a memory inside `depth` parallel loops, with a cell for `grain` bytes."""

    birth: Birth
    depth: int
    grain: int
    written: Memory | None
    is_used: bool = False
    history: History | None = None
    raced_in: set[int] = field(default_factory=set)
    """By `id`, the outermost parallel loops that share the memory and write it."""
    filled: Local | None = None
    """Of a block's shared memory: how many of the first cells were written at the last barrier."""

    @property
    def cells(self) -> Expr:
        birth = self.birth
        return binary("mul", birth.count, constant(birth.memory.ty.bits // 8 // self.grain))


def instrument(body: Block) -> None:
    _Instrumenter().instrument(body)


class _Instrumenter:
    def __init__(self) -> None:
        self.shadows: dict[Memory, _Shadow] = {}
        self.reports = Reports()
        self.clock = Local("clock", INT64)
        self.turns: list[Turns] = []
        self.meetings: Meetings | None = None
        self.quiet: set[Access] = set()
        self.filling: list[_Shadow] = []
        """The running launch's shadows that keep a `filled` count."""
        self.postponed: list[Local] = []
        """The site and the values of the block's first read of unwritten memory. -1 is no site."""

    def instrument(self, body: Block) -> None:
        run(self._survey(body, []))
        run(self._block(body))
        if body:
            body.insert(0, core.Assign(body[0].at, self.clock, constant(TICK)))
        if not (body and type(body[-1]) is core.Return):
            body += self._outputs_are_written()

    def _survey(self, block: Block, loops: list[core.Loop]) -> Task[None]:
        born_here: set[Memory] = set()
        for statement in block:
            if isinstance(statement, Birth):
                memory = statement.memory
                written = None if statement.role == "argument" else Memory("written", BOOL)
                self.shadows[memory] = _Shadow(statement, len(loops), memory.ty.bits // 8, written)
                born_here.add(memory)
            elif isinstance(statement, Loan) and statement.memory in self.shadows:
                self.shadows[statement.memory].written = None
            elif isinstance(statement, Access) and statement.memory in self.shadows:
                self._note(statement, loops, statement.memory in born_here)
            elif isinstance(statement, Launch):
                self.quiet |= quiet_reads(statement)
            concurrent = [statement] if _is_concurrent(statement, loops) else []
            for inner in core.blocks_of(statement):
                yield self._survey(inner, [*loops, *concurrent])  # type: ignore[list-item]

    def _note(self, access: Access, loops: list[core.Loop], surely_runs: bool) -> None:
        shadow = self.shadows[access.memory]
        birth, region = shadow.birth, _region(shadow, loops)
        is_whole = builders.is_constant(birth.count, 1) and access.size == birth.memory.ty.bits // 8
        if access.value is not None and surely_runs and is_whole and not shadow.is_used:
            shadow.written = None  # As for any variable that is given a first value.
        shadow.is_used, shadow.grain = True, min(shadow.grain, access.size)
        if region is None or access in self.quiet:
            return
        if access.value is not None:
            shadow.raced_in.add(id(region))
        history = shadow.history = shadow.history or History(Memory("history", INT64))
        history.is_read |= access.value is None
        history.loops = max(history.loops, len(loops) - shadow.depth)
        if isinstance(loops[-1], Launch):
            history.levels = max(history.levels, 1 + len(_group_widths(loops[-1])))

    def _block(self, block: Block) -> Task[None]:
        result: Block = []
        has_phases = any(isinstance(statement, Barrier) for statement in block)
        for statement in block:
            if has_phases and (is_full := self._needs_no_checks(statement)):
                unchecked, checked = (yield _copy([statement])), [statement]
                yield self._block(checked)
                # With a barrier in it, the test is made once for the block, and not by each thread.
                sides = [
                    [*side, Barrier(statement.at, "exchange")] for side in (unchecked, checked)
                ]
                result.append(core.If(statement.at, is_full, *sides))
            elif isinstance(statement, Birth):
                result += self._allocations(self.shadows[statement.memory])
            elif isinstance(statement, Access):
                result += self._checks(statement) if statement.memory in self.shadows else ()
            elif isinstance(statement, Barrier):
                result += self._barrier(statement)
            elif isinstance(statement, core.Loop) and _is_concurrent(statement, self._loops()):
                result += yield self._concurrent(statement)
            else:
                if type(statement) is core.Return and self.meetings is None:
                    result += self._outputs_are_written()
                for inner in core.blocks_of(statement):
                    yield self._block(inner)
                result.append(statement)
        block[:] = result

    def _needs_no_checks(self, loop: core.Stmt) -> Expr | None:
        """For a loop that only reads shared memory, the test that all of that has been written."""
        read: dict[int, Expr] = {}
        for statement in core.statements([loop]) if type(loop) is core.Loop else ():
            if isinstance(statement, Barrier | Birth | core.Return):
                return None
            if isinstance(statement, Access) and (shadow := self.shadows.get(statement.memory)):
                if statement in self.quiet and shadow.filled:
                    read[id(shadow)] = binary("eq", shadow.filled, shadow.cells)
                elif shadow.written or self._history(statement):
                    return None
        return builders.all_of(*read.values()) if read else None

    def _history(self, access: Access) -> History | None:
        shadow = self.shadows[access.memory]
        may_race = id(_region(shadow, self._loops())) in shadow.raced_in
        return shadow.history if may_race and access not in self.quiet else None

    def _loops(self) -> list[core.Loop]:
        return [each.loop for each in self.turns]

    def _tick(self, at: core.Stmt, *times: Local) -> Block:
        later = binary("add", self.clock, constant(TICK))
        return [
            core.Assign(at.at, time, self.clock if k else later)
            for k, time in enumerate((self.clock, *times))
        ]

    def _concurrent(self, loop: core.Loop) -> Task[Block]:
        self.turns.append(turns := Turns(loop))
        loop.kind = "serial"
        if isinstance(loop, Launch):
            yield self._launch(loop, turns)
        else:
            yield self._block(loop.body)
            loop.body[:0] = self._tick(loop, turns.turn)
        self.turns.pop()
        return [*self._tick(loop, turns.began), loop]

    def _launch(self, launch: Launch, turns: Turns) -> Task[None]:
        at, groups = launch.at, {width: Local("met", INT64) for width in _group_widths(launch)}
        self.meetings = meetings = Meetings(launch, Local("met", INT64), groups)
        accesses = [each for each in core.statements(launch.body) if isinstance(each, Access)]
        loops = tuple(self._loops())
        most = max((len(Site(access, loops).values()) for access in accesses), default=0)
        self.postponed = [Local("", INT64) for _ in range(1 + most)]
        self.filling = [
            shadow
            for memory, sharing in launch.shared.items()
            if sharing is BLOCK_WIDE and (shadow := self.shadows.get(memory))
            if shadow.written and type(shadow.cells) is core.Const
        ]
        for shadow in self.filling:
            shadow.filled = Local("filled", INT64)
            launch.head.append(core.Assign(at, shadow.filled, ZERO))
        yield self._block(launch.body)
        launch.outer.update(self.postponed)
        launch.head += self._tick(launch, turns.turn, meetings.block)
        launch.head += [core.Assign(at, local, constant(-1)) for local in self.postponed]
        launch.body[:0] = [core.Assign(at, time, ZERO) for time in groups.values()]
        launch.tail.append(self._postponed_check(launch))
        self.meetings = None

    def _postponed_check(self, where: core.Stmt) -> core.Stmt:
        clean, values = binary("lt", self.postponed[0], ZERO), tuple(self.postponed)
        return core.Guard(where.at, clean, values, self.reports.unwritten, "all reads were written")

    def _barrier(self, barrier: Barrier) -> Block:
        meetings = self.meetings
        if barrier.kind == "exchange" or meetings is None:
            return [barrier]
        if barrier.width is None:
            barrier.once += [self._postponed_check(barrier), *self._tick(barrier, meetings.block)]
            barrier.once += map(_count_filled, self.filling)
            return [barrier]
        barrier.once += self._tick(barrier)
        times = [time for width, time in meetings.groups.items() if width <= barrier.width]
        return [barrier, *(core.Assign(barrier.at, time, self.clock) for time in times)]

    def _allocations(self, shadow: _Shadow) -> Block:
        birth, block = shadow.birth, Block()
        wanted = [(shadow.written, 1)] if shadow.written else []
        if shadow.history and shadow.raced_in:
            wanted.append((shadow.history.memory, shadow.history.size))
        fail = failure(MemoryError, birth.at, "no room to sanitize `{}`", birth.memory.name)
        shared = self.meetings.launch.shared if self.meetings else {}
        for memory, size in wanted:
            count = binary("mul", shadow.cells, constant(size))
            fits = binary("le", count, constant(core.LARGEST_EXTENT))
            if not builders.is_constant(fits, True):
                block.append(core.Guard(birth.at, fits, (), fail, "the sanitizer's records fit"))
            block.append(core.Allocate(birth.at, memory, count, fail))
            if birth.memory in shared:
                shared[memory] = shared[birth.memory]
        return block

    def _checks(self, access: Access) -> Block:
        shadow, loops, at = self.shadows[access.memory], self._loops(), access.at
        history = self._history(access)
        if history is None and shadow.written is None:
            return []
        site = Site(access, tuple(loops))
        number, values = self.reports.add(site), [cast(value, INT64) for value in site.values()]
        cells, cell = access.size // shadow.grain, Local("", INT64)
        skipped = binary("floordiv", access.start, constant(shadow.grain))
        first = binary("add", binary("mul", access.offset, constant(cells), True), skipped, True)
        block: Block = []
        if history is not None:
            fail = partial(self.reports.race, number, shadow.depth)

            def guard(holds: Expr, stamp: Expr, turns: list[Expr]) -> core.Stmt:
                return core.Guard(at, holds, (stamp, *values, *turns), fail, "there is no race")

            check = RaceCheck(access, history, self.turns[shadow.depth :], self.meetings, guard)
            bits, is_reused = site_bits(number, access.atomic), shadow.birth.role == "reused"
            block += check.statements(cell, self.clock, bits, not is_reused)
        if shadow.written is not None and access.value is not None:
            block.append(core.Store(at, shadow.written, cell, builders.TRUE))
        elif shadow.written is not None:
            written, report = core.load(shadow.written, cell), (constant(number), *values)
            if history is not None and self.meetings is not None:
                # The next barrier reports it, unless a later thread's write shows it to be a race.
                pairs = zip(self.postponed, report, strict=False)
                note: Block = [core.Assign(at, local, value) for local, value in pairs]
                is_first = binary("lt", self.postponed[0], ZERO)
                block.append(
                    core.If(at, written, [], [core.If(at, is_first, note, [])], likely=True)
                )
            else:
                claim = f"`{access.name}` has been written"
                block.append(core.Guard(at, written, report, self.reports.unwritten, claim))
        if cells == 1:
            return [core.Assign(at, cell, first), *block]
        return [core.Loop(at, cell, first, binary("add", first, constant(cells)), block)]

    def _outputs_are_written(self) -> Block:
        block: Block = []
        for shadow in self.shadows.values():
            birth, cell = shadow.birth, Local("", INT64)
            if birth.role == "output" and shadow.written is not None:
                size = constant(birth.memory.ty.bits // 8 // shadow.grain)
                values = binary("floordiv", cell, size), *birth.shape
                fail = partial(incomplete, birth.memory.name, birth.at)
                written = core.load(shadow.written, cell)
                check = core.Guard(birth.at, written, values, fail, "the output is written")
                block.append(core.Loop(birth.at, cell, ZERO, shadow.cells, [check]))
        return block


def _count_filled(shadow: _Shadow) -> core.Stmt:
    at, filled, cell = shadow.birth.at, shadow.filled, Local("", INT64)
    assert filled is not None and shadow.written is not None
    step = core.Assign(at, filled, binary("add", cell, ONE))
    test = core.If(at, core.load(shadow.written, cell), [step], [core.Break(at)])
    start = core.Assign(at, first := Local("", INT64), filled)
    return core.If(at, builders.TRUE, [start, core.Loop(at, cell, first, shadow.cells, [test])], [])


def _copy(block: Block) -> Task[Block]:
    """A copy of `block` without the marks of accesses."""
    result: Block = []
    for statement in block:
        if isinstance(statement, core.If):
            then, otherwise = (yield _copy(statement.then)), (yield _copy(statement.otherwise))
            result.append(replace(statement, then=then, otherwise=otherwise))
        elif isinstance(statement, core.Loop | core.While):
            result.append(replace(statement, body=(yield _copy(statement.body))))
        elif not isinstance(statement, Access):
            result.append(replace(statement))
    return result


def _is_concurrent(statement: core.Stmt, around: list[core.Loop]) -> bool:
    """A thread runs its own parallel loops in order."""
    if isinstance(statement, Launch):
        return True
    in_launch = bool(around) and isinstance(around[-1], Launch)
    return isinstance(statement, core.Loop) and statement.kind == "parallel" and not in_launch


def _region(shadow: _Shadow, loops: list[core.Loop]) -> core.Loop | None:
    """The outermost of `loops` whose turns or threads share the memory."""
    if len(loops) > shadow.depth:
        return loops[shadow.depth]
    last = loops[-1] if loops else None
    return last if isinstance(last, Launch) and shadow.birth.memory in last.shared else None


def _group_widths(launch: Launch) -> set[int]:
    """The widths of the barriers that hold fewer threads than the block."""
    barriers = (each for each in core.statements(launch.body) if isinstance(each, Barrier))
    return {each.width for each in barriers if each.width and each.kind != "exchange"}
