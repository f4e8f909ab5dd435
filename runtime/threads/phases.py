"""Splits the loop over a block's threads at each barrier, so that they run in lockstep phases.

A loop or a branch that holds a barrier moves outside the loops over threads. If threads may take it
differently, each has a number that says where it waits, and a phase skips those that are waiting.
"""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from ...ir.site import Place
from ...ir.tasks import Task, run
from ...ir.types import BOOL, INT32, INT64
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, ZERO, binary, choose, constant
from ..core.markers import MOST_THREADS, Barrier, Launch
from ..core.nodes import Block, Const, Expr, Local, Memory
from .faults import divergence
from .values import Phase, ThreadValues

_RUNNING, _FINISHED = constant(0, INT32), constant(-1, INT32)


class _Jumps(NamedTuple):
    """Where a thread waits after a `continue` and after a `break`."""

    next_turn: Const
    after: Const


def expand_launches(body: Block) -> None:
    """Replace each `Launch` with plain loops."""
    for block in core.blocks(body):
        block[:] = [_Splitter(s).loop() if isinstance(s, Launch) else s for s in block]


class _Splitter:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.values = ThreadValues(launch)
        self.phases: list[Phase] = []
        self.labels = (constant(k, INT32) for k in count(1))
        self.split: set[int] = set()
        """By `id`, the statements that hold a barrier or a `return`."""
        self.jumping: set[int] = set()
        """By `id`, the branches that hold a `break` or a `continue`, and the loops of those."""
        self._waiting: Memory | None = None

    @property
    def waiting(self) -> Memory:
        self._waiting = self._waiting or self.values.array("waiting", INT32)
        return self._waiting

    def loop(self) -> core.Loop:
        launch, values = self.launch, self.values
        allocations: list[core.Allocate] = []
        run(self._survey(launch.body, allocations))
        inside = list(core.statements(launch.body))
        for statement in inside:
            if type(statement) is core.Assign:
                values.note(statement)
        shared = [s for each in allocations for s in values.widen(each, launch.shared[each.memory])]
        # Shared memory comes first, because its size cannot depend on a loop's counter.
        for statement in inside:
            if type(statement) is core.Assign:
                values.note(statement)
            elif type(statement) is core.Loop and self._moves_out(statement):
                values.set_by_block(statement.var)
        returns = any(type(statement) is core.Return for statement in inside)
        phases = run(self._block(launch.body, returns, None))
        values.complete(self.phases)
        body = [*launch.head, *shared, *values.arrays, *phases, *launch.tail]
        return core.Loop(launch.at, launch.var, launch.start, launch.stop, body, launch.kind)

    def _survey(self, block: Block, shared: list[core.Allocate]) -> Task[tuple[bool, bool]]:
        """Whether `block` is split, and whether it jumps. Shared memory is taken out of it."""
        splits = jumps = False
        rest: Block = []
        for statement in block:
            if type(statement) is core.Allocate and statement.memory in self.launch.shared:
                shared.append(statement)
                continue
            rest.append(statement)
            if isinstance(statement, Barrier | core.Return):
                self.split.add(id(statement))
            elif isinstance(statement, core.Break | core.Continue):
                self.jumping.add(id(statement))
            for inner in core.blocks_of(statement):
                inner_splits, inner_jumps = yield self._survey(inner, shared)
                self.split.update([id(statement)] * inner_splits)
                self.jumping.update([id(statement)] * inner_jumps)
            splits |= id(statement) in self.split
            jumps |= self._leaves(statement)
        block[:] = rest
        return splits, jumps

    def _leaves(self, statement: core.Stmt) -> bool:
        return id(statement) in self.jumping and not isinstance(statement, core.Loop | core.While)

    def _moves_out(self, loop: core.Loop) -> bool:
        """Whether the block runs this loop as it is, with phases in its body."""
        plain = id(loop) in self.split and id(loop) not in self.jumping
        return plain and self.values.is_uniform(loop.start, loop.stop)

    def _phase(self, home: Block, masked: bool, at: Place) -> Block:
        """The body of the phase that ends `home`, which is begun if there is none."""
        if not (home and self.phases and home[-1] is self.phases[-1].loop):
            first = self.launch.threads[0]
            home.append(loop := core.Loop(at, first.index, ZERO, first.extent, []))
            active = self._is(self.launch.rank, _RUNNING) if masked else None
            self.phases.append(Phase(home, loop, active))
        return self.phases[-1].body

    def _block(self, block: Block, masked: bool, jumps: _Jumps | None) -> Task[Block]:
        """What the block of threads runs for `block`. If it is `masked`, some may be waiting."""
        home: Block = []
        for statement in block:
            at = statement.at
            if id(statement) not in self.split and not self._leaves(statement):
                own = self.values.view(statement) if type(statement) is core.View else [statement]
                self._phase(home, masked, at).extend(own)
            elif isinstance(statement, Barrier):
                checks = (
                    self._convergence(statement) if masked and statement.kind == "stated" else []
                )
                is_reached = (
                    self._any_running(home, at) if masked and statement.once else builders.TRUE
                )
                home.append(core.If(at, is_reached, [*checks, *statement.once], []))
            elif isinstance(statement, core.If):
                yield self._branch(statement, home, masked, jumps)
            elif isinstance(statement, core.Loop) and self._moves_out(statement):
                home += self.values.computing(statement.start, statement.stop)
                body = yield self._block(statement.body, masked, None)
                home.append(core.Loop(at, statement.var, statement.start, statement.stop, body))
            elif isinstance(statement, core.Loop | core.While):
                yield self._repeat(statement, home, masked)
            else:
                label = _FINISHED
                if jumps is not None and type(statement) is not core.Return:
                    label = jumps.after if type(statement) is core.Break else jumps.next_turn
                self._phase(home, masked, at).append(self._wait(label, at))
                break
        return home

    def _branch(self, node: core.If, home: Block, masked: bool, jumps: _Jumps | None) -> Task[None]:
        at = node.at
        if self.values.is_uniform(node.condition):
            home += self.values.computing(node.condition)
            then = yield self._block(node.then, masked, jumps)
            otherwise = yield self._block(node.otherwise, masked, jumps)
            home.append(core.If(at, node.condition, then, otherwise))
            return
        other_side, end = next(self.labels), next(self.labels)
        skip = self._wait(other_side if node.otherwise else end, at)
        self._phase(home, masked, at).append(core.If(at, node.condition, [], [skip]))
        for side in (node.then, node.otherwise):
            if side and side is node.otherwise:
                home.append(self._relabel(at, (_RUNNING, end), (other_side, _RUNNING)))
            if side:
                test = self._any_running(home, at)
                home.append(core.If(at, test, (yield self._block(side, True, jumps)), []))
        home.append(self._relabel(at, (end, _RUNNING)))

    def _repeat(self, loop: core.Loop | core.While, home: Block, masked: bool) -> Task[None]:
        """Run turns for as long as any thread wants another."""
        at, turn = loop.at, loop.body
        if isinstance(loop, core.Loop):
            counter, stop = Local(loop.var.name, INT64), Local("", INT64)
            self.values.set_by_threads(counter, stop)
            bounds = core.Assign(at, counter, loop.start), core.Assign(at, stop, loop.stop)
            self._phase(home, masked, at).extend(bounds)
            test = core.If(at, binary("lt", counter, stop), [], [leave := core.Break(at)])
            self.jumping |= {id(test), id(leave)}
            step = core.Assign(at, counter, binary("add", counter, ONE))
            turn[:0] = test, core.Assign(at, loop.var, counter), step
        jumps = _Jumps(next(self.labels), next(self.labels))
        body = yield self._block(turn, True, jumps)
        body.append(self._relabel(at, (jumps.next_turn, _RUNNING)))
        body.append(core.If(at, self._any_running(body, at), [], [core.Break(at)]))
        home += core.While(at, body), self._relabel(at, (jumps.after, _RUNNING))

    def _is(self, thread: Expr, label: Const) -> Expr:
        return binary("eq", core.load(self.waiting, thread), label)

    def _wait(self, label: Const, at: Place) -> core.Stmt:
        return core.Store(at, self.waiting, self.launch.rank, label)

    def _relabel(self, at: Place, *changes: tuple[Const, Const]) -> core.Stmt:
        thread = Local("thread", INT64)
        value: Expr = core.load(self.waiting, thread)
        for old, new in changes:
            value = choose(self._is(thread, old), new, value, "select")
        store = core.Store(at, self.waiting, thread, value)
        return core.Loop(at, thread, ZERO, self.launch.count, [store])

    def _any_running(self, home: Block, at: Place) -> Local:
        thread, found = Local("thread", INT64), Local("running", BOOL)
        step = core.Assign(at, found, binary("or", found, self._is(thread, _RUNNING)))
        home.append(core.Assign(at, found, builders.FALSE))
        home.append(core.Loop(at, thread, ZERO, self.launch.count, [step]))
        return found

    def _convergence(self, barrier: Barrier) -> Block:
        """Check each thread against the last of its group. One that has returned does not count."""
        at, launch, width = barrier.at, self.launch, constant(barrier.width or MOST_THREADS)
        thread, last = Local("thread", INT64), Local("last", INT64)
        here = self._is(thread, _RUNNING)
        agree = binary("eq", here, self._is(last, _RUNNING))
        values = [choose(here, thread, last), choose(here, last, thread), launch.var]
        values += [axis.extent for axis in (*launch.blocks, *launch.threads)]
        fail = divergence(launch, at)
        check = core.Guard(at, agree, tuple(values), fail, "all threads reach the barrier")
        in_group = binary("le", binary("sub", thread, binary("floormod", thread, width)), last)
        compare: Block = [core.If(at, in_group, [check], []), core.Assign(at, last, thread)]
        step = core.If(at, self._is(thread, _FINISHED), [], compare)
        return [
            core.Assign(at, last, constant(-1)),
            core.Loop(at, thread, ZERO, launch.count, [step]),
        ]
