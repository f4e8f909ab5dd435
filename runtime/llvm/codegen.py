"""Writes the core's statements as the body of an LLVM function that returns a status."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ...ir.tasks import Task
from ..core import nodes as core
from ..core.names import Name, flattened, names_in, names_read, names_set
from ..core.nodes import Block, Expr, Memory
from ..core.polling import WORK_BETWEEN_POLLS
from . import buffers, callbacks, interrupts, loops, objects, operators
from .analysis import Summaries, trip_count
from .expressions import Expressions, element_of_name
from .text import Value, Variable
from .vectorize import write_vectorized

_ALIGNMENT = 64
_BUSY_BODY = 256
_LONG_LOOP = 256
_WORK_PER_COUNT = 256
"""A `While` is unrolled to about this many operators, so that counting its turns costs little."""
_MOST_COPIES = 16
WORTH_OPTIMISING = 20_000
"""Fewer operators than this take only microseconds, however they are compiled."""
_WORTH_THREADS = 4096
"""Fewer operators than this are done before another thread could start on them."""


class Host(Protocol):
    """What a function's writer needs from the library that it is part of."""

    summaries: Summaries

    def keep(self, callback: callbacks.Callback) -> int:
        """The address of `callback`, which now lives as long as the code."""

    def take_stack(self, size: int) -> bool:
        """Whether `size` more bytes of scratch may go on the stack."""

    def symbol(self, function: str) -> str:
        """The LLVM name of a function of the program."""

    def postpones(self, loop: core.Loop | core.While) -> bool:
        """Whether to compile the loop apart, with more effort than this library gets."""

    def postpone(
        self, writer: Writer, block: Block, inputs: list[Name], outputs: list[Name]
    ) -> tuple[int, int]:
        """The addresses of a cell for the block's code, and of a callback that fills the cell."""

    def task(self, writer: Writer, loop: core.Loop, inputs: list[Name]) -> str:
        """The name of a function that runs part of a parallel loop."""


class Writer:
    """`results` points to where `Return` leaves its values, as words if `for_python`.

    Call `block` and then `finish`.
    """

    def __init__(
        self,
        host: Host,
        names: Expressions,
        results: Value,
        fuel: interrupts.Fuel,
        for_python: bool = False,
        in_order: bool = False,
    ) -> None:
        self.host, self.names, self.f = host, names, names.function
        self.in_order, self._fuel = in_order, fuel
        self._results, self._for_python = results, for_python
        self._status = self.f.variable("ptr")
        self._raiser: Variable | None = None
        self._exit, self._fail = self.f.label(), self.f.label()
        self._loops: list[tuple[str, str]] = []
        self._heap: list[Variable] = []
        self._arrays: list[Variable] = []
        self._pools: list[tuple[Value, int]] = []
        self._failures: dict[tuple[object, ...], str] = {}
        self._frame_sizes = {"outgoing": 0, "returned": 0}

    def finish(self) -> None:
        f = self.f
        if self._raiser is not None:
            f.jump(self._exit, self._fail)
            self._status.set(self._call_python(self._raiser.get(), self._frame(0)))
        f.enter(self._exit)
        self._fuel.give_back()
        if self._for_python:
            interrupts.settle(self._fuel.watch, self._status)
        for held in self._heap:
            f.call("void", "free", held.get())
        for pool, size in self._pools:
            buffers.release(pool, size)
        if self._arrays:
            with f.when(self._status.get().compare("ne", 0)):
                objects.release([held.get() for held in self._arrays])
        f.do(f"ret {self._status.get()}")
        for name, size in self._frame_sizes.items():
            f.prologue.append(f"%{name} = alloca [{size} x i64]")

    def block(self, block: Block) -> Task[None]:
        heap, values = [], self.names.values
        for statement in block:
            self.f.split_if_long()
            if isinstance(statement, core.Allocate):
                heap += self._allocate(statement)
            elif inner := _RULES[type(statement)](self, statement):
                yield inner
        for held in heap:  # A jump past this leaves it to the next allocation, or to `finish`.
            self.f.call("void", "free", held.get())
            held.set(0)
        for statement in block:
            for name in names_set(statement):
                values.pop(name, None)

    def _frame(self, size: int, name: str = "outgoing") -> Value:
        """Words for one call. All calls share them, which keeps the stack small."""
        self._frame_sizes[name] = max(self._frame_sizes[name], size)
        return Value(self.f, "ptr", f"%{name}")

    def _fill(self, values: Sequence[Value], room: int = 0) -> Value:
        frame = self._frame(max(len(values), room))
        for slot, value in enumerate(values):
            frame.at(slot).store(value)
        return frame

    def _call_python(self, callback: Value, frame: Value) -> Value:
        return self.f.call("ptr", "call_python", callback, frame, traits="cold")

    def _pass_on(self, status: Value) -> None:
        self._status.set(status)
        self.f.require(status.compare("eq", 0), self._exit, likely=True)

    def _require(
        self,
        condition: Value,
        fail: Callable[..., BaseException],
        values: Sequence[Expr | core.Slice],
    ) -> None:
        f, operands = self.f, flattened(values)
        # Guards that would report the same values share the code that does so.
        read = names_in(operands)
        key = id(fail), *operands, *map(self.names.values.get, read)
        is_new = key not in self._failures
        failed = self._failures.setdefault(key, f.label())
        f.require(condition, failed, likely=True)
        if is_new:
            onward = f.label()
            f.jump(onward, failed)
            self._fill([self.names.word(operand) for operand in operands])
            self._raiser = self._raiser or f.variable("ptr")
            self._raiser.set(self.host.keep(callbacks.raiser(fail, values)))
            f.jump(self._fail, onward)

    def _spend(self, work: Value, statement: core.Stmt) -> None:
        self._fuel.spend(work, self._locator(statement), self._pass_on)

    def _locator(self, statement: core.Stmt) -> Value:
        return self.f.constant("ptr", self.host.keep(interrupts.locator(statement.at)))

    def _poll(self, poll: core.Poll) -> None:
        self._spend(self.names.value(poll.work), poll)

    def _assign(self, statement: core.Assign) -> None:
        self.names.set(statement.target, self.names.value(statement.value))

    def _store(self, statement: core.Store) -> None:
        value = self.names.value
        self.names.store(statement.memory, value(statement.index), value(statement.value))

    def _guard(self, guard: core.Guard) -> None:
        self._require(self.names.value(guard.condition), guard.fail, guard.values)

    def _view(self, view: core.View) -> None:
        value = self.names.value
        self.names.set(view.memory, value(view.base).at(value(view.offset), "i8"))

    def _allocate(self, statement: core.Allocate) -> list[Variable]:
        """Returns what must be freed."""
        if owner := statement.owner:
            shape = [self.names.value(extent) for extent in owner.shape]
            array = objects.new_array(self._frame(2), owner, shape, self.host.keep)
            self._require(array.compare("ne", 0), statement.fail, [statement.count])
            self._arrays.append(self.f.variable("ptr"))
            self._arrays[-1].set(array)
            self.names.set(owner.handle, array.convert("ptrtoint", "i64"))
            self.names.set(statement.memory, objects.data_of(array))
            return []
        f, count, item = self.f, statement.count, statement.memory.ty.bits // 8
        size = self.names.value(count) * item
        if pool := statement.pool:
            spared = self._fill([*map(self.names.value, statement.spared)])
            entries, kept = self.names.value(pool.memory), len(statement.spared)
            start = buffers.take(entries, pool.size, spared, kept, size, statement.zeroed)
            self._require(start.compare("ne", 0), statement.fail, [count])
            self.names.set(statement.memory, start)
            return []
        if isinstance(count, core.Const) and self.host.take_stack(count.value * item):
            pointer = f.stack(f"[{count.value * item} x i8]", _ALIGNMENT)
            if statement.zeroed:
                zero, volatile = f.constant("i8", 0), f.constant("i1", 0)
                f.call("void", "llvm.memset.p0.i64", pointer, zero, size, volatile)
            self.names.set(statement.memory, pointer)
            return []
        held = f.variable("ptr")
        self._heap.append(held)
        f.call("void", "free", held.get())
        # Without `nobuiltin`, LLVM may drop an allocation and assume that it would have been met.
        if statement.zeroed:
            start = f.call("ptr", "calloc", size + _ALIGNMENT, size.like(1), traits="nobuiltin")
        else:
            start = f.call("ptr", "malloc", size + _ALIGNMENT, traits="nobuiltin")
        held.set(start)
        self._require(start.compare("ne", 0), statement.fail, [count])
        padding = (size.like(0) - start.convert("ptrtoint", "i64")) & _ALIGNMENT - 1
        self.names.set(statement.memory, start.at(padding, "i8"))
        return [held]

    def _pool(self, pool: core.Pool) -> None:
        self._pools.append((buffers.new_pool(self.f, pool.size), pool.size))
        self.names.set(pool.memory, self._pools[-1][0])

    def _last_poll(self, statement: core.LastPoll) -> None:
        self.names.set(statement.target, interrupts.last_poll(self._fuel.watch))

    def _call_c(self, call: core.CallC) -> None:
        value = self.names.value
        frame = self._fill([value(x) for arg in call.args if type(arg) is tuple for x in arg])
        args, used = [], 0
        for arg in call.args:
            args.append(frame.at(used) if isinstance(arg, tuple) else value(arg))
            used += len(arg) if isinstance(arg, tuple) else 0
        element = element_of_name(call.target) if call.target else "void"
        result = self.f.call(element, self.f.constant("ptr", call.address), *args)
        if call.target:
            self.names.set(call.target, result)
        if call.work:
            self._spend(value(call.work), call)

    def _if(self, statement: core.If) -> Task[None]:
        f, hoisted = self.f, isinstance(statement, core.Versioned)
        otherwise, after = f.label(), f.label()
        f.require(
            self.names.value(statement.condition), otherwise, likely=hoisted or statement.likely
        )
        yield self.block(statement.then)
        f.jump(after, otherwise)
        if (
            hoisted
            and statement.otherwise
            and self.host.summaries.of(statement.otherwise).self_contained
        ):
            self._postponed(statement.otherwise)
        else:
            yield self.block(statement.otherwise)
        f.enter(after)

    def _while(self, loop: core.While) -> Task[None]:
        if self.host.postpones(loop):
            self._postponed([loop])
            return
        if loop.turn_work:
            yield self._in_strips(loop, self.names.value(loop.turn_work), None)
            return
        again, after = self.f.label(), self.f.label()
        self.f.enter(again)
        yield self._body(loop.body, again, after)
        self.f.jump(again, after)

    def _loop(self, loop: core.Loop) -> Task[None]:
        f, value = self.f, self.names.value
        if not self.host.postpones(loop):
            yield self._inline(loop)
            return
        # A loop that turns out to be short does not repay the time it takes to optimise.
        start, stop, each = value(loop.start), value(loop.stop), self.host.summaries.of(loop.body)
        after = f.label()
        if trip_count(loop) is None and each.work < WORTH_OPTIMISING:
            with f.when((stop - start).compare("ult", WORTH_OPTIMISING // (each.work + 1))):
                yield self._inline(loop)
                f.jump(after)
        self._postponed([loop])
        f.enter(after)

    def _inline(self, loop: core.Loop) -> Task[None]:
        f, names, summaries = self.f, self.names, self.host.summaries
        threaded = loop.kind == "parallel" and not self.in_order
        if loop.kind == "vectorized":
            loop = replace(loop, body=(yield loops.fuse_accumulations(loop.body, names)))
        for split in (loops.split_leading_guards, loops.split_initialisation):
            opening, loop = split(loop, names)
            if opening:
                start = names.value(loop.start)
                with f.when(start.compare("slt", names.value(loop.stop))):
                    names.set(loop.var, start)
                    yield self.block(opening)
        if summaries.unrolls(loop):
            start, after = names.value(loop.start), f.label()
            for step in range(trip_count(loop) or 0):
                following = f.label()
                names.set(loop.var, start + step)
                yield self._body(loop.body, following, after)
                f.enter(following)
            f.enter(after)
        elif threaded and summaries.of([loop]).work >= _WORTH_THREADS:
            self._parallel(loop)
        elif not (loop.kind == "vectorized" and write_vectorized(loop, names)):
            yield self.counted(loop, names.value(loop.start), names.value(loop.stop))
        names.values.pop(loop.var, None)

    def counted(self, loop: core.Loop, start: Value, stop: Value) -> Task[None]:
        """The loop's body, for each of `range(start, stop)` in turn."""
        if loop.turn_work:
            yield self._in_strips(loop, self.names.value(loop.turn_work), (start, stop))
            return
        counted = self.f.open_loop(start, stop)
        self.names.set(loop.var, counted.index)
        yield self._body(loop.body, counted.next, counted.after)
        counted.close(self._copies(loop))

    def _in_strips(
        self, loop: core.Loop | core.While, work: Value, bounds: tuple[Value, Value] | None
    ) -> Task[None]:
        """A loop around a plain counted one, which LLVM can still vectorise, with polls between."""
        f, position = self.f, self.f.variable("i64")
        again, broken, after = f.label(), f.label(), f.label()
        length = work.like(WORK_BETWEEN_POLLS).binary("udiv", work)
        position.set(bounds[0] if bounds else 0)
        f.enter(again)
        begin = position.get()
        if bounds:
            f.require(begin.compare("slt", bounds[1]), after)
            length = length.intrinsic("umin", bounds[1] - begin)
        else:
            length = (length + _MOST_COPIES) & -_MOST_COPIES
        end = begin + length
        strip = f.open_loop(begin, end)
        if isinstance(loop, core.Loop):
            self.names.set(loop.var, strip.index)
            position.set(end)
        yield self._body(loop.body, strip.next, broken)
        strip.close(self._copies(loop))
        self._spend(length * work, loop)
        f.jump(again, broken)
        self._spend((strip.index - begin) * work, loop)
        f.enter(after)

    def _copies(self, loop: core.Loop | core.While) -> int | None:
        body = self.host.summaries.of(loop.body)
        if isinstance(loop, core.While):
            copies = min(_WORK_PER_COUNT // (body.work + 1), _MOST_COPIES)
            return 1 << max(copies.bit_length() - 1, 0)
        # Copies of a busy body, or of one that waits on a long sum, would only slow compiling.
        waits = (trip_count(loop) or 0) >= _LONG_LOOP and loops.sums_floats(loop)
        return 1 if waits or body.work >= _BUSY_BODY else None

    def _body(self, body: Block, on_continue: str, on_break: str) -> Task[None]:
        self._loops.append((on_continue, on_break))
        yield self.block(body)
        self._loops.pop()

    def _parallel(self, loop: core.Loop) -> None:
        f, value = self.f, self.names.value
        inputs, _ = self._crossing([loop])
        start, stop = value(loop.start), value(loop.stop)
        task = Value(f, "ptr", f"@{self.host.task(self, loop, inputs)}")
        with f.when(start.compare("slt", stop)):
            frame = self._fill([value(name) for name in inputs])
            operands = task, frame, start, stop, self._fuel.watch, self._locator(loop)
            self._pass_on(f.call("ptr", "parallel_for", *operands))
            # The tasks counted their work apart, so it is not known here.
            self._spend(f.constant("i64", WORK_BETWEEN_POLLS + 1), loop)

    def _postponed(self, block: Block) -> None:
        """Call the block as a function of its own, which is compiled when it is first reached."""
        f, names = self.f, self.names
        inputs, outputs = self._crossing(block)
        cell, fill = (
            f.constant("ptr", n) for n in self.host.postpone(self, block, inputs, outputs)
        )
        frame = self._fill([names.value(name) for name in inputs])
        read_cell = f"load atomic ptr, {cell} acquire, align 8"
        with f.when(f.let("ptr", read_cell).compare("eq", 0)):
            problem = self._call_python(fill, frame)
            with f.when(problem.compare("ne", 0)):  # Ctrl-C may come while Python compiles.
                operands = self._fuel.watch, self._locator(block[0]), problem
                self._pass_on(f.call("ptr", "stop_call", *operands, traits="cold"))
        self._pass_on(self._fuel.call(f.let("ptr", read_cell), frame))
        for slot, name in enumerate(outputs):
            names.set(name, frame.at(slot).load(element_of_name(name)))

    def _crossing(self, block: Block) -> tuple[list[Name], list[Name]]:
        """The names whose values `block` may take from here, and those that it may give back."""
        used: dict[Name, None] = {}
        changed: dict[Name, None] = {}
        for statement in core.statements(block):
            used.update(dict.fromkeys(names_read(statement)))
            changed.update(dict.fromkeys(names_set(statement)))
        variables, values = self.names.variables, self.names.values
        inputs = [name for name in used | changed if name in variables or name in values]
        return inputs, [name for name in changed if name in variables]

    def _break(self, statement: core.Break) -> None:
        self.f.jump(self._loops[-1][1])

    def _continue(self, statement: core.Continue) -> None:
        self.f.jump(self._loops[-1][0])

    def _return(self, statement: core.Return) -> None:
        self.give(statement.values)
        self.f.jump(self._exit)

    def give(self, results: Sequence[Expr | Memory]) -> None:
        evaluate = self.names.word if self._for_python else self.names.value
        for slot, value in enumerate([evaluate(result) for result in results]):
            self._results.at(slot).store(value)

    def _call(self, call: core.Call) -> None:
        args = [self.names.value(arg) for arg in call.args]
        results = self._frame(len(call.targets), "returned")
        self._pass_on(self._fuel.call(self.host.symbol(call.function), results, *args))
        for slot, target in enumerate(call.targets):
            self.names.set(target, results.at(slot).load(element_of_name(target)))

    def _extern(self, call: core.CallPython) -> None:
        frame = self._fill([self.names.word(operand) for operand in flattened(call.args)], room=1)
        callback = self.f.constant("ptr", self.host.keep(callbacks.caller(call)))
        self._pass_on(self._call_python(callback, frame))
        if call.target is not None:
            self.names.set(call.target, operators.from_word(frame, call.target.ty))


_RULES: dict[type, Callable[[Writer, Any], Task[None] | None]] = {
    core.Assign: Writer._assign,
    core.Store: Writer._store,
    core.Guard: Writer._guard,
    core.View: Writer._view,
    core.Poll: Writer._poll,
    core.If: Writer._if,
    core.Versioned: Writer._if,
    core.While: Writer._while,
    core.Loop: Writer._loop,
    core.Break: Writer._break,
    core.Continue: Writer._continue,
    core.Return: Writer._return,
    core.Call: Writer._call,
    core.CallPython: Writer._extern,
    core.CallC: Writer._call_c,
    core.Pool: Writer._pool,
    core.LastPoll: Writer._last_poll,
}
