"""Carries each thread's locals and private memory from one phase to another.

A value that follows from the thread's indices is computed again, so that guards can still be proved
from it. Any other gets an array, with an element for each thread.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ...ir.traversal import reachable
from ...ir.types import INT64, PrimType
from ..core import builders
from ..core import nodes as core
from ..core.builders import ZERO, binary, constant
from ..core.markers import Launch, Sharing, position
from ..core.names import Name, names_in, names_read, names_set, read_first
from ..core.nodes import Block, Const, Expr, Local, Memory
from ..errors import cannot_run, failure


@dataclass(slots=True, eq=False)
class Phase:
    """Every thread runs `body` in turn; if there is an `active` test, those that pass it.

    `loop` stands in the block `home`, and gets its body once all the phases are known.
    """

    home: Block
    loop: core.Loop
    active: Expr | None
    body: Block = field(default_factory=list)


class ThreadValues:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.arrays: Block = []
        """Allocations that last as long as the block of threads."""
        inside = list(core.statements(launch.body))
        self._assignments = Counter(name for each in inside for name in names_set(each))
        self._changing = set(self._assignments)
        self._varying: set[Name] = {launch.rank, *(axis.index for axis in launch.threads)}
        self._recipes: dict[Name, tuple[int, core.Stmt]] = {}
        self._learn(launch.rank, core.Assign(launch.at, launch.rank, position(launch.threads)))

    def _learn(self, name: Name, recipe: core.Stmt) -> None:
        self._recipes[name] = len(self._recipes), recipe

    def note(self, statement: core.Assign) -> None:
        """Called for each assignment, in the order written."""
        target, value = statement.target, statement.value
        single = self._assignments[target] == 1 and target not in self.launch.outer
        if single and target in self._changing and self._is_repeatable(value):
            self._changing.discard(target)
            self._learn(target, statement)
            if not self._varying.isdisjoint(names_in([value])):
                self._varying.add(target)

    def _is_repeatable(self, term: Expr) -> bool:
        return builders.is_movable(term) and self._changing.isdisjoint(names_in([term]))

    def is_uniform(self, *terms: Expr) -> bool:
        """Whether all threads have the same values, which `computing` can give outside a phase."""
        return all(map(self._is_repeatable, terms)) and self._varying.isdisjoint(names_in(terms))

    def set_by_block(self, counter: Local) -> None:
        self._changing.discard(counter)

    def set_by_threads(self, *names: Name) -> None:
        self._changing.update(names)

    def view(self, statement: core.View) -> Block:
        """The same view, in a form that any phase can repeat."""
        offset = Local("", INT64)
        self._changing.add(offset)
        self._learn(statement.memory, view := replace(statement, offset=offset))
        return [core.Assign(statement.at, offset, statement.offset), view]

    def computing(self, *terms: Expr) -> Block:
        return self._repeating(self._needed(names_in(terms)))

    def _needed(self, names: Iterable[Name]) -> list[Name]:
        """`names`, and those that computing them again reads."""
        recipes = self._recipes
        return reachable(names, lambda x: names_read(recipes[x][1]) if x in recipes else ())

    def _repeating(self, names: Iterable[Name]) -> Block:
        recipes = sorted(self._recipes[name] for name in names if name in self._recipes)
        return [replace(recipe) for _, recipe in recipes]

    def widen(self, allocation: core.Allocate, sharing: Sharing) -> Block:
        """Allocate every copy at once. The memory becomes a view of the running thread's."""
        at, memory, count = allocation.at, allocation.memory, allocation.count
        if not self.is_uniform(count):
            raise cannot_run(f"the size of `{memory.name}`, which depends on the thread,", at)
        block = self.computing(count)
        if builders.is_constant(sharing.copies, 1):
            self._changing.discard(memory)
            return [*block, allocation]
        if type(count) is not Const:
            block.append(core.Assign(at, count := Local("", INT64), allocation.count))
        total, whole = binary("mul", count, sharing.copies), Memory(memory.name, memory.ty)
        fits = binary("le", total, constant(core.LARGEST_EXTENT))
        block.append(core.Guard(at, fits, (total,), allocation.fail, "the threads' copies fit"))
        start = builders.product([sharing.owner, count, constant(memory.ty.bits // 8)], True)
        self._recipes[memory] = -1 - len(self._recipes), core.View(at, memory, whole, start)
        return [*block, replace(allocation, memory=whole, count=total)]

    def array(self, name: str, ty: PrimType) -> Memory:
        at, memory = self.launch.at, Memory(name, ty)
        fail = failure(MemoryError, at, "no room for the values of {} threads")
        self.arrays.append(core.Allocate(at, memory, self.launch.count, fail))
        return memory

    def complete(self, phases: Sequence[Phase]) -> None:
        """Give each phase its loops, and the values that it takes from the others."""
        inputs = [read_first(phase.body) for phase in phases]
        passed = {name for names in inputs for name in self._needed(names)}
        for phase, names in zip(phases, inputs, strict=True):
            for statement in phase.body[:]:
                if type(statement) is core.Allocate and statement.memory in passed:
                    phase.body.remove(statement)
                    place = phase.home.index(phase.loop)
                    own = Sharing(self.launch.count, self.launch.rank)
                    phase.home[place:place] = self.widen(statement, own)
                    names[statement.memory] = None
        kept = {
            name: self.array(name.name, name.ty)
            for name in {name: None for names in inputs for name in self._needed(names)}
            if type(name) is Local and name in self._changing and name not in self.launch.outer
        }
        for phase, names in zip(phases, inputs, strict=True):
            self._fill(phase, self._needed(names), kept)

    def _fill(self, phase: Phase, needed: list[Name], kept: dict[Local, Memory]) -> None:
        at, rank, (_, *inner) = phase.loop.at, self.launch.rank, self.launch.threads
        assigned = {x: None for s in core.statements(phase.body) for x in core.targets(s)}
        loaded = [x for x in dict.fromkeys([*needed, *assigned]) if x in kept]
        body: Block = [
            *(core.Assign(at, x, core.load(kept[x], rank)) for x in loaded if type(x) is Local),
            *self._repeating(name for name in needed if name is not rank),
            *phase.body,
            *(core.Store(at, kept[x], rank, x) for x in assigned if x in kept),
        ]
        body = body if phase.active is None else [core.If(at, phase.active, body, [])]
        body = [*self._repeating([rank]), *body]
        for axis in reversed(inner):
            body = [core.Loop(at, axis.index, ZERO, axis.extent, body)]
        phase.loop.body = body
