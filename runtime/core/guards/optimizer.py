"""Removes the guards that are proved, and hoists those that one test before a loop can replace.

A hoisted test never raises. If it fails, the loop runs with its guards, so the same writes happen
before the same error.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....ir.numbers import polynomial as poly
from ....ir.tasks import Task, run
from ....ir.traversal import reachable
from .. import builders
from .. import nodes as core
from ..nodes import LARGEST_EXTENT, Block, Const, Expr, Function, Guard, Local, Program
from .facts import level_of
from .hoisting import Frame
from .scratch import skip_zeroing
from .values import Truth, Values

_JUMPS = (core.Break, core.Continue, core.Return)


def optimize(program: Program) -> None:
    """Rewrite each function of `program` in place."""
    params = {id(entry.function): entry.params for entry in program.entries.values()}
    for function in program.functions.values():
        optimizer = _Optimizer(function)
        given = params.get(id(function), ())
        optimizer.enter(function, [param for param in given if type(param) is core.ArrayParam])
        skip_zeroing(function, optimizer.extents)
        function.body = run(optimizer.block(function.body))


def _decisive_terms(body: Block) -> set[Expr]:
    """The locals and other terms that an address, a bound or a condition depends on."""
    values: dict[Expr, list[Expr]] = defaultdict(list)
    roots: list[Expr] = []
    for statement in core.statements(body):
        if isinstance(statement, core.Guard | core.If):
            roots.append(statement.condition)
        elif isinstance(statement, core.Loop):
            roots += statement.start, statement.stop
        elif isinstance(statement, core.Assign | core.Store):
            if isinstance(statement, core.Store):
                roots.append(statement.index)
            else:
                values[statement.target].append(statement.value)
            roots += [x.index for x in builders.parts(statement.value) if type(x) is core.Load]

    def sources(term: Expr) -> Sequence[Expr]:
        if term.ty.is_float:
            return ()
        return term.args if type(term) is core.Apply else values.get(term, ())

    return {term for term in reachable(roots, sources) if not term.ty.is_float}


class _Optimizer(Values):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.decisive = _decisive_terms(function.body)
        self.assigned = _assigned_in_loops(function.body)
        self.hoisting = True
        self.extents: set[Local] = set()

    def enter(self, function: Function, arrays: Iterable[core.ArrayParam]) -> None:
        """Learn what the checks of the arguments have established."""
        for param in arrays:
            layout = param.strided
            for local in param.names:
                if type(local) is Local and layout and local in layout.strides:
                    self.assign(local, self.opaque(local.ty, (-LARGEST_EXTENT, LARGEST_EXTENT)))
                elif type(local) is Local and local not in self.locals:
                    self.assign(local, self.opaque(local.ty, (0, LARGEST_EXTENT)))
                    self.extents.add(local)
            if param.shape and not layout:
                count = poly.number(-1)
                for extent in param.shape:
                    count = poly.multiply(count, self.of(extent)[1])
                self.facts.assume(poly.plus(count, LARGEST_EXTENT))
        for local in function.params:
            if isinstance(local, Local):
                self.of(local)

    def block(self, block: Block) -> Task[Block]:
        result: Block = []
        for statement in block:
            new = _RULES.get(type(statement), _Optimizer.other)(self, statement)
            result += new if type(new) is list else (yield new)
        return result

    def assign_(self, statement: core.Assign) -> Block:
        target = statement.target
        new, value = (self.index if target in self.decisive else self.of)(statement.value)
        self.assign(target, value)
        return [core.Assign(statement.at, target, new)]

    def store(self, statement: core.Store) -> Block:
        index, value = self.index(statement.index)[0], self.of(statement.value)[0]
        return [core.Store(statement.at, statement.memory, index, value)]

    def other(self, statement: core.Stmt) -> Block:
        assert not core.blocks_of(statement)
        self.forget(core.targets(statement))
        return [statement]

    def forget(self, changed: Iterable[Local]) -> None:
        for local in changed:
            self.assign(local, self.opaque(local.ty))

    def guard(self, guard: Guard) -> Block:
        self.asserted = guard.condition
        condition, truth = self.index(guard.condition)
        if builders.is_constant(condition, True):
            self.learn(truth.when_true, searchable=False)
            return []
        frame = None if type(condition) is Const else self._hoisted(guard, truth)
        reason = "" if frame else self._reason(condition, truth)
        self.learn(truth.when_true, searchable=frame is None)
        if frame is not None:
            frame.hoisted.append(guard)
            self.unproved.add(id(guard.condition))
            return []
        return [Guard(guard.at, condition, guard.values, guard.fail, guard.claim, reason)]

    def _hoisted(self, guard: Guard, truth: Truth) -> Frame | None:
        for way in truth.ways:
            missing = [p for p in way if len(way) == 1 or not self.facts.proves(p)]
            if frame := self.hoist(missing):
                return frame
        return next((f for f in self.frames if f.ask_as_written(guard.condition)), None)

    def _reason(self, condition: Expr, truth: Truth) -> str:
        if type(condition) is Const:
            return "it fails whenever it is reached"
        facts = (*truth.when_true, *truth.when_false)
        names = [name for fact in facts for monomial in fact for name in monomial]
        changing = [name for name in names if level_of(name) == self.level]
        if builders.reads_memory(condition) or (self.level and any(map(self._is_data, changing))):
            return "it depends on data that only the running kernel sees"
        if self.level:
            return "no test before the loop would ensure it"
        return "it depends on the arguments, and is outside any loop"

    def _is_data(self, name: int, depth: int = 4) -> bool:
        unknown = self.facts.unknowns[name]
        operands = unknown.recipe[1:] if unknown.recipe and depth else ()
        sources = (part for p in operands for monomial in p for part in monomial)
        return unknown.is_data or any(self._is_data(part, depth - 1) for part in sources)

    def if_(self, statement: core.If) -> Task[Block]:
        test, truth = self.index(statement.condition)
        if type(test) is Const:
            taken = yield self.block(statement.then if test.value else statement.otherwise)
            scoped = any(type(inner) is core.Allocate for inner in taken)
            return [core.If(statement.at, builders.TRUE, taken, [])] if scoped else taken
        branches = [(statement.then, truth.when_true), (statement.otherwise, truth.when_false)]
        leaves = [bool(block) and isinstance(block[-1], _JUMPS) for block, _ in branches]
        blocks: list[Block] = [[], []]
        changes = []
        for side in (1, 0) if leaves[1] else (0, 1):
            block, known = branches[side]
            mark = self.facts.mark()
            self.learn(known)
            blocks[side] = yield self.block(block)
            if leaves[side] or not any(leaves):  # Otherwise what follows goes on from this branch.
                changes.append({} if leaves[side] else self.facts.changed(self.locals, mark))
                self.undo(mark)
        if len(changes) == 2:
            first, second = changes
            self.forget(
                [x for x in first | second if x in self.locals or (x in first and x in second)]
            )
        return [core.If(statement.at, test, *blocks)] if any(blocks) else []

    def loop(self, loop: core.Loop | core.While) -> Task[Block]:
        assigned = self.assigned[id(loop)]
        changing = [local for local in assigned if local in self.locals]
        frame = Frame(self.level, assigned, self.facts, self.locals)
        self.frames += [frame] * self.hoisting
        result: Block = [(yield from self._version(loop, changing))]
        if self.hoisting:
            self.frames.pop()
        if frame.tests:
            frames, self.frames, self.hoisting = self.frames, [], False
            result = frame.versioned(result[0], [(yield from self._version(loop, changing))])
            self.frames, self.hoisting = frames, True
        self.forget(changing)
        return result

    def _version(self, loop: core.Loop | core.While, changing: list[Local]) -> Task[core.Stmt]:
        mark = self.facts.mark()
        if isinstance(loop, core.Loop):
            (start, first), (stop, end) = self.index(loop.start), self.index(loop.stop)
        self.level += 1
        self.forget(changing)
        if isinstance(loop, core.Loop):
            last = poly.plus(end, -1)
            self.facts.assume(poly.add(last, first, -1))
            self.assign(loop.var, poly.unknown(self.counter(self.level, first, last)))
        body = yield self.block(loop.body)
        self.level -= 1
        self.undo(mark)
        if isinstance(loop, core.Loop):
            return core.Loop(loop.at, loop.var, start, stop, body, loop.kind)
        return core.While(loop.at, body)


def _assigned_in_loops(body: Block) -> dict[int, dict[Local, None]]:
    """The locals that each loop assigns, in order, by the loop's `id`."""
    found: dict[int, dict[Local, None]] = {}

    def visit(block: Block, into: dict[Local, None]) -> Task[None]:
        for statement in block:
            own = {} if isinstance(statement, core.Loop | core.While) else into
            own |= dict.fromkeys(core.targets(statement))
            for inner in core.blocks_of(statement):
                yield visit(inner, own)
            if own is not into:
                found[id(statement)] = own
                into |= own

    run(visit(body, {}))
    return found


_RULES: dict[type, Callable[[_Optimizer, Any], Any]] = {
    core.Assign: _Optimizer.assign_,
    core.Store: _Optimizer.store,
    core.Guard: _Optimizer.guard,
    core.If: _Optimizer.if_,
    core.Loop: _Optimizer.loop,
    core.While: _Optimizer.loop,
}
