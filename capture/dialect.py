"""Plain Python as a dialect of the parser. Each function that is inlined gets an instance."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from inspect import CO_VARKEYWORDS
from types import CodeType
from typing import Any, NoReturn

import numpy as np

from ..ir.display.diagnostics import DiagnosticError
from ..ir.site import here, span_of
from ..ir.types import BOOL, INT64
from ..parser import NOTHING, Body, Dialect, SourceUnavailableError
from ..parser.capturing import Written, bound_names, global_names, parser_for, written
from ..runtime.core import nodes as core
from ..runtime.core.nodes import Local
from . import comparisons, complexes, guards, iterators, operators, rereading
from .arrays import functions, selection
from .builder import Block, Edge, Unreachable, content
from .calling import binder
from .conversions import truth
from .expressions import constant, op
from .flow import Flow
from .frames import Capture, Frame
from .inputs import OuterNames
from .joins import Clash
from .library import FOLDED, RULES
from .policy import CONSTANTS
from .resuming import Subject
from .source import SEES_THE_FRAME, SUSPENDS, is_library, local_names, mentioned, parameters
from .values import (
    Array,
    Callee,
    Items,
    Method,
    Number,
    Shaped,
    Source,
    Unset,
    described,
    is_complex,
    is_constant,
    is_holdable,
    is_numeric,
    refusal,
)

_DEEPEST_CALL = 16
_MOST_CALLS = 2000


def subject_of(
    owner: Source,
    code: CodeType,
    text: Written,
    statements: Sequence[ast.stmt],
    outputs: Sequence[str] | None = None,
) -> Subject:
    flow = Flow(statements, outputs or ())
    names = [*local_names(code, text.body), *flow.temporaries]
    return Subject(owner, code, text, flow, names, outputs)


class PlainPython(Dialect):
    """`callers` holds the code and the call of each function that encloses `subject`."""

    language = "compiled code"
    scopes_blocks = False
    reads_annotations = False

    def __init__(self, capture: Capture, subject: Subject, callers: tuple[Any, ...] = ()) -> None:
        self.shared, self.b, self.inputs = capture, capture.builder, capture.inputs
        self.subject, text = subject, subject.text
        outer, caller = OuterNames(self.inputs, subject.owner), span_of(here()) if callers else None
        evaluator = self.evaluator = parser_for(text, outer, CONSTANTS, caller)
        evaluator.use(self)
        evaluator.builder = self
        super().__init__(evaluator, subject.code.co_name, {})
        self._frame = Frame(subject, evaluator)
        self._callers = callers
        self._returns: list[tuple[Edge, bool]] = []
        self._returned = Local("returned", BOOL)
        self._updated: Any = None
        """The array that the current `x[...] += y` has changed in place."""

    def run(self, given: Callable[[], Mapping[str, Any]], spare: Sequence[str] = ()) -> None:
        """Capture the subject, with the names that `given` binds."""
        b, evaluator, outer = self.b, self.evaluator, self.b.names
        statements = self.subject.flow.body

        def capture() -> None:
            values = given()
            for name in self.subject.locals:
                b.set(name, values.get(name, Unset))
            evaluator.run(statements)
            if not evaluator.failures:
                evaluator.syntax = statements[-1]
                self._end(spare)

        b.names = evaluator.names
        self.shared.frames.append(self._frame)
        try:
            evaluator.attempt(capture)
        except Unreachable:
            pass
        finally:
            b.abandon()
            b.names = outer
            self.shared.has_failed()
            self.shared.frames.pop()
        evaluator.finish()

    def _end(self, spare: Sequence[str]) -> None:
        """A part of a function gives its outputs. A `spare` one is given only if it is a number."""
        if self.subject.outputs is None:
            self.return_(None)
        values = {name: content(self.b.names[name]) for name in self.subject.outputs}
        for name, value in values.items():
            if name in spare and not (is_numeric(value) or is_complex(value)):
                values[name] = Unset
            elif value is Clash:
                self.b.names[name].read()
        self.b.emit(self.shared.exits.returning(tuple(values.values())))

    def unsupported(self, what: str) -> DiagnosticError:
        return refusal(what)

    def capture(self, name: str, value: object) -> Any:
        return value

    def _settled(self, value: object, action: str = "") -> Any:
        value = self.b.solid(value)
        if not is_holdable(value):
            raise refusal(action + described(value))
        self.b.settle()
        return value

    def bind(self, name: str, value: object, previous: object) -> Any:
        if name not in self.subject.locals:
            raise refusal(f"assignment to `{name}`, which is not a local variable,")
        value = self._settled(value)
        if isinstance(self.evaluator.syntax, ast.NamedExpr):
            self._frame.note_binding(name)
        if isinstance(value, Array):
            value.memory.name = value.memory.name or name
        return self.b.held(value, name)

    def store(self, target: object, index: object, value: object) -> None:
        updated, self._updated = self._updated, None
        if not isinstance(target := self.b.solid(target), Array):
            raise refusal(f"assignment to an item of {described(target)}")
        if value is not updated or updated is None:
            selection.store(self.b, target, index, value)

    def discard(self, value: object) -> None:
        self._settled(value)

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> None:
        def arm(body: Body) -> None:
            body()

        def condition(test: object) -> Any:
            return None if test is None else truth(self._settled(test))

        self.b.fork((condition(test), partial(arm, body)) for test, body in branches)

    def range(self, *args: object, **kwargs: object) -> Any:
        return iterators.range_(self.b, *args, **kwargs)

    def for_(self, iterable: object, body: Body) -> None:
        items = iterators.items(self.b, self.b.solid(iterable))
        syntax: Any = self.evaluator.loops[-1].syntax
        counter = Local(getattr(syntax.target, "id", "turn"), INT64)
        for name in bound_names(syntax.target):
            self.bind(name, None, None)
        self._loop(items, counter, lambda: body(items.item(counter)))

    def while_(self, condition: Callable[[], Any], body: Body) -> None:
        def turn() -> None:
            ends = op("not", truth(self._settled(condition())))
            self.b.fork([(ends, partial(self.b.jump, "break"))])
            body()

        self._loop(None, None, turn)

    def _loop(self, items: Items | None, counter: Any, body: Callable[[], Any]) -> None:
        b, evaluator, frame = self.b, self.evaluator, self._frame
        syntax = evaluator.loops[-1].syntax
        failures, returns = evaluator.failures, len(self._returns)
        key = (*self._callers, syntax)
        if key not in self.shared.outlines:
            live = self.subject.flow.live_at_turn[syntax]
            assigned = [name for name in bound_names(syntax) if name in self.subject.locals]
            self.shared.outlines[key] = {n: None if n in live else Clash for n in assigned}

        def turn() -> None:
            del self._returns[returns:]
            evaluator.syntax = syntax
            frame.restart()
            with rereading.watching(self.shared, syntax):
                body()

        b.effect()  # Python could repeat a loop with no effects, but only slowly.
        header = items and (counter, items.start, items.stop)
        frame.loops |= {syntax: (items, counter)} if items else {}
        try:
            b.loop(header, turn, self.shared.outlines[key], lambda: evaluator.failures > failures)
        finally:
            frame.loops.pop(syntax, None)
            if len(self._returns) > returns:
                b.emit(core.If(here(), self._returned, [core.Break(here())], []))

    def jump(self, keyword: str) -> None:
        self.b.jump(keyword)

    def assert_(self, condition: object, message: object) -> None:
        """This is the flow's `MARK`. Python runs the statement after it, and so makes the error."""
        subject = self.subject
        _, block, index = subject.flow.positions[self.evaluator.syntax]
        names = mentioned(block[index + 1 : index + 2]) - set(subject.locals)
        stored = {name for part in block[index + 1 : index + 2] for name in _all_stored(part)}
        strange = names - stored - global_names(subject.code) - set(subject.code.co_freevars)
        for name in sorted(strange | (names & {*SEES_THE_FRAME, "super"})):
            raise refusal(f"`{name}` in the making of an error")
        self.b.hand_over("no error is raised")

    def return_(self, value: object) -> NoReturn:
        value = self._settled(value, "returning ")
        if self._callers:
            edge = self.b.edge(value)._replace(names={})
            self._returns.append((edge, bool(self.evaluator.loops)))
        else:
            wrapper = "{}" if self.subject.outputs is None else "[{}]"
            self.b.emit(self.shared.exits.returning(value, wrapper))
        raise Unreachable

    def attribute(self, owner: object, name: str) -> Any:
        if isinstance(getattr(self.evaluator.syntax, "ctx", None), ast.Store):
            raise refusal("assignment to an attribute")
        if isinstance(owner, Shaped):
            return functions.attribute(self.b, owner, name)
        if is_complex(owner):
            return complexes.attribute(self.b, owner, name)
        return self.inputs.attribute(owner, name)

    def operator(self, symbol: str, left: object, right: object = NOTHING) -> Any:
        syntax = self.evaluator.syntax
        if isinstance(syntax, ast.AugAssign) and isinstance(left, Array):
            is_item = isinstance(syntax.target, ast.Subscript)
            is_copy = is_item and left.base is None
            result = operators.in_place(self.b, symbol, left, right, is_copy)
            self._updated = result if is_item and not is_copy else None
            return result
        result = operators.apply(self.b, symbol, left, right)
        has_array = isinstance(left, Shaped) or isinstance(right, Shaped)
        if has_array and isinstance(syntax, ast.Subscript | ast.BinOp | ast.UnaryOp | ast.Compare):
            self._frame.record(syntax, result)
        return result

    def identical(self, left: object, right: object) -> Any:
        return comparisons.identical(self.inputs, self.b.solid(left), self.b.solid(right))

    def _skippable(self, operand: Callable[[], Any]) -> Any:
        with self._frame.conditionally():
            return self._settled(operand())

    def logical(self, keyword: str, left: object, right: Callable[[], Any]) -> Any:
        left, right = self.b.held(self._settled(left), largest=8), partial(self._skippable, right)
        if keyword == "and":
            return self.b.either(truth(left), right, lambda: _known_truth(left, False))
        return self.b.either(truth(left), lambda: _known_truth(left, True), right)

    def choose(
        self, condition: object, then: Callable[[], Any], otherwise: Callable[[], Any]
    ) -> Any:
        arms = (partial(self._skippable, arm) for arm in (then, otherwise))
        result = self.b.either(truth(self._settled(condition)), *arms)
        if isinstance(result, Array):
            self._frame.record(self.evaluator.syntax, result)
        return result

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        b, syntax, effects = self.b, self.evaluator.syntax, self.shared.effects
        if id(callee) in FOLDED and is_constant((*args, *kwargs.values())) and "key" not in kwargs:
            return self.fold(partial(callee, *args, **kwargs))
        if getattr(callee, "__self__", None) is self:  # The parser's `range` of a loop.
            return callee(*args, **kwargs)
        if isinstance(callee, Callee):
            args, kwargs = b.solid((*callee.bound, *args)), {k: b.solid(kwargs[k]) for k in kwargs}
            result = self._inline(callee, args, kwargs)
        else:
            rule = callee.call if isinstance(callee, Method) else functions.rule(b, callee, args)
            if rule is None and id(callee) not in RULES:
                raise refusal(f"the call of `{self._called()}`")
            try:
                if rule is None:
                    return RULES[id(callee)](b, *b.solid(args), **kwargs)
                result = rule(*args, **kwargs)
            except TypeError:
                raise refusal(f"`{self._called()}` with these arguments") from None
        self._frame.record(syntax, result := b.held(result))
        if self.shared.effects > effects:
            self._frame.note_effect()
        return result

    def fold(self, compute: Callable[[], Any]) -> Any:
        """Work on constants now. An error or a warning is left to a call that gets this far."""
        flagged: list[str] = []
        try:
            with np.errstate(all="call", call=lambda problem, _: flagged.append(problem)):
                result = compute()
        except (ArithmeticError, IndexError, ValueError):
            self.b.hand_over("the constants have a result")
        if flagged and any(name in text for name in self.shared.watched() for text in flagged):
            self.b.hand_over("no float error")
        return result

    def _called(self) -> str:
        syntax = self.evaluator.syntax
        return self.evaluator.origin.span(getattr(syntax, "func", syntax)).text

    def _inline(self, callee: Callee, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        shared, function, name = self.shared, callee.function, self._called()
        code = self.inputs.fixed(guards.field(f"{name}.__code__", callee.owner, "__code__"))
        shared.calls += 1
        if is_library(function):
            raise refusal(f"the call of `{name}`")
        if code is self.subject.code or any(code is caller for caller in self._callers):
            raise refusal(f"the recursive call of `{name}`")
        if code.co_flags & (SUSPENDS | CO_VARKEYWORDS):
            raise refusal(f"the call of `{name}`, which is a generator or takes `**`,")
        if len(self._callers) >= 2 * _DEEPEST_CALL or shared.calls > _MOST_CALLS:
            raise refusal(f"the call of `{name}`, after inlining so many,")
        if not is_holdable((*args, *kwargs.values())):
            raise refusal(f"the call of `{name}` with these arguments")
        try:
            text = written(function)
        except SourceUnavailableError:
            raise refusal(f"the call of `{name}`, whose source is not available,") from None
        self.b.settle()
        values = self._arguments(callee, name, args, kwargs)
        if (key := callee.owner.key) not in shared.subjects:
            shared.subjects[key] = subject_of(callee.owner, code, text, text.body)
        callers = (*self._callers, self.subject.code, self.evaluator.syntax)
        inner, made = PlainPython(shared, shared.subjects[key], callers), len(self.b.made)
        shared.inlined[f"`{code.co_qualname}` at line {span_of(here()).line}"] = None
        with self.b.inside(block := Block()):
            inner.run(lambda: values)
        return inner._conclude(block, self.b.made[made:])

    def _arguments(
        self, callee: Callee, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Any]:
        function, owner = callee.function, callee.owner
        trailing = guards.field(f"{name}.__defaults__", owner, "__defaults__")
        named = guards.field(f"{name}.__kwdefaults__", owner, "__kwdefaults__")
        bind = binder(function.__code__)
        bind.__defaults__ = (trailing,) * len(function.__defaults__ or ())
        bind.__kwdefaults__ = dict.fromkeys(function.__kwdefaults__ or (), named)
        values = {}
        names = parameters(function.__code__)
        for position, (key, value) in enumerate(zip(names, bind(*args, **kwargs), strict=True)):
            if value is trailing:
                defaults = self.inputs.take(trailing)
                value = defaults[position - function.__code__.co_argcount]
            elif value is named:
                value = self.inputs.take(guards.derived(f"{name}'s {key}", named, guards.item, key))
            values[key] = self.b.held(value, key)
        return values

    def _conclude(self, block: Block, made: Sequence[Array]) -> Any:
        """Put an inlined body in its caller, in a loop of one turn if it returns early."""
        b, edges, at = self.b, [edge for edge, _ in self._returns], here()
        if not edges or (len(edges) == 1 and block[-1] is edges[0].block):
            b.emit(block)
            return b.join(edges)
        for array in made:
            array.is_repeated = True
        b.assign(self._returned, constant(False, BOOL))
        b.emit(core.While(at, [block, core.Break(at)]))  # type: ignore[list-item]
        result = b.join(edges)
        for edge, in_loop in self._returns:
            edge.block.extend([core.Assign(at, self._returned, constant(True, BOOL))] * in_loop)
            edge.block.append(core.Break(at))
        return result


def _all_stored(statement: ast.stmt) -> Iterable[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _known_truth(value: object, holds: bool) -> Any:
    """A bool whose truth is known is a constant, which lets the guard pass see through `and`."""
    if not isinstance(value, Number):
        return value
    fixed = constant(holds, BOOL)
    parts = {k: fixed if p is not None and p.ty is BOOL else p for k, p in value.parts.items()}
    return Number(parts, value.tag)
