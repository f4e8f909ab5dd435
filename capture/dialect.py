"""Plain Python as a dialect of the parser. Each function that is inlined gets an instance."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from inspect import CO_VARKEYWORDS
from typing import Any, NoReturn

from ..ir.display.diagnostics import NOTHING, DiagnosticError
from ..ir.expr import Var, christen
from ..ir.jit.nodes import Assign, If, Jump, Repeat
from ..ir.site import TextOrigin, here, span_of
from ..ir.types import BOOL, INT64
from ..parser import Body, Dialect, SourceUnavailableError
from ..parser.evaluator import bound_names
from ..parser.scope import Scope
from . import arrays, comparisons, complexes, guards, messages
from .arithmetic import binary, unary
from .builder import Block, Builder, Draft, Edge, Unreachable, content
from .calling import binder
from .conversions import index, truth
from .evaluator import PythonEvaluator
from .expressions import constant, op, pick
from .guards import Source
from .inputs import Inputs, OuterNames
from .joins import Clash
from .library import FOLDED, RULES
from .messages import literal
from .policy import CONSTANTS
from .results import Exits
from .source import SUSPENDS, Written, is_library, local_names, parameters, written
from .values import (
    Array,
    Callee,
    Message,
    Method,
    Number,
    Raised,
    Unset,
    described,
    is_constant,
    is_holdable,
    is_numeric,
    number,
    refusal,
)

_DEEPEST_CALL = 16
_MOST_CALLS = 2000
_OF_CONSTANTS = (IndexError, OverflowError, ValueError, ZeroDivisionError)


class Capture:
    """What the functions of one capture share."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.builder = Builder()
        self.exits = Exits(inputs)
        self.inlined: dict[str, None] = {}
        self.outlines: dict[Any, dict[str, Any]] = {}
        """What each loop was found to carry, which spares passes when it is captured again."""
        self.bare_loops: dict[Any, Any] = {}
        """Loops without their `else`, kept because `outlines` goes by identity."""
        self.calls = 0
        self.guards_at_failure: int | None = None


class PlainPython(Dialect):
    """`owner` finds the function. `callers` holds the code and the call of each enclosing one."""

    language = "compiled code"
    scopes_blocks = False
    reads_annotations = False

    def __init__(
        self, capture: Capture, owner: Source, text: Written, callers: tuple[Any, ...] = ()
    ) -> None:
        self.shared, self.b, self.inputs = capture, capture.builder, capture.inputs
        self.code = owner.fetch(self.inputs.args).__code__
        self.locals = local_names(self.code, text.body)
        scope = Scope(Scope(None, OuterNames(self.inputs, owner)))
        origin = TextOrigin(text.source, span_of(here()) if callers else None)
        evaluator = self.evaluator = PythonEvaluator(capture, text.tree, origin, scope, CONSTANTS)
        evaluator.dialect = evaluator.builder = self
        super().__init__(evaluator, self.code.co_name, {})
        self._callers = callers
        self._returns: list[tuple[Edge, bool]] = []
        self._returned = Var("returned", BOOL, at=origin.span(text.tree))
        self.result_wrapper = "{}"

    def run(
        self,
        statements: Sequence[Any],
        given: Callable[[], Mapping[str, Any]],
        end: Callable[[], Any],
    ) -> None:
        """Capture `statements` with the names that `given` binds, and call `end` if they finish."""
        b, evaluator, outer = self.b, self.evaluator, self.b.names

        def capture() -> None:
            values = given()
            for name in self.locals:
                b.set(name, values.get(name, Unset))
            evaluator.run(statements)
            if not evaluator.failures:
                evaluator.syntax = statements[-1]
                end()

        b.names = evaluator.names
        try:
            evaluator.attempt(capture)
        except Unreachable:
            pass
        finally:
            b.names = outer
        evaluator.finish()

    def leave_with(self, names: Sequence[str], spare: Sequence[str]) -> None:
        """End a part of a function, with the values of these locals."""
        values = {name: content(self.b.names[name]) for name in names}
        for name, value in values.items():
            if name in spare and not (is_numeric(value) or complexes.is_complex(value)):
                values[name] = Unset
            elif value is Clash:
                self.b.names[name].read()
        self.b.emit(self.shared.exits.add(tuple(values.values())))

    def unsupported(self, what: str) -> DiagnosticError:
        return refusal(what)

    def capture(self, name: str, value: Any) -> Any:
        return value

    def bind(self, name: str, value: Any, previous: Any) -> Any:
        if name not in self.locals:
            raise refusal(f"assignment to `{name}`, which is not a local variable,")
        if not is_holdable(value):
            raise refusal(described(value))
        if isinstance(value, Array):
            christen(value.memory, name)
        return self.b.held(value, name)

    def store(self, target: Any, index: Any, value: Any) -> None:
        if not isinstance(target, Array):
            raise refusal(f"assignment to an item of {described(target)}")
        for source in (root.source for root in target.roots() if root.source is not None):
            guard = guards.same_access(source, source.fetch(self.inputs.args))
            self.inputs.require(guard)
            if not guard.expected:
                raise refusal(f"assignment to `{source.name}`, which is read-only,")
        arrays.store(self.b, target, index, value, self.inputs.overlap)

    def discard(self, value: Any) -> None:
        if not is_holdable(value):
            raise refusal(described(value))

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> None:
        def arm(body: Body) -> None:
            body()

        self.b.fork(
            (None if test is None else truth(test), partial(arm, body)) for test, body in branches
        )

    def range(self, *args: Any, **kwargs: Any) -> Any:
        return arrays.range_(self.b, *args, **kwargs)

    def for_(self, iterable: Any, body: Body) -> None:
        items = arrays.items(self.b, iterable)
        target = getattr(self.evaluator.loops[-1].syntax, "target", None)
        counter = Var(getattr(target, "id", "turn"), INT64)
        self._loop((items.start, items.stop, counter), lambda: body(items.item(counter)))

    def while_(self, condition: Callable[[], Any], body: Body) -> None:
        def turn() -> None:
            self.b.fork([(op("not", truth(condition())), partial(self.b.jump, "break"))])
            body()

        self._loop(None, turn)

    def _loop(self, header: Any, body: Callable[[], Any]) -> None:
        evaluator, exits = self.evaluator, self.shared.exits.templates
        syntax = evaluator.loops[-1].syntax
        failures, returns, exit_count = evaluator.failures, len(self._returns), len(exits)
        key = (*self._callers, syntax)
        if key not in self.shared.outlines:
            assigned = bound_names(syntax)
            for name in bound_names(getattr(syntax, "target", syntax)):
                self.bind(name, None, None)
            self.shared.outlines[key] = {name: None for name in assigned if name in self.locals}

        def turn() -> None:
            del self._returns[returns:], exits[exit_count:]
            evaluator.syntax = syntax
            body()

        try:
            self.b.loop(
                header, turn, self.shared.outlines[key], lambda: evaluator.failures > failures
            )
        finally:
            if len(self._returns) > returns:
                self.b.emit(If(self._returned, (Jump("break"),), ()))

    def jump(self, keyword: str) -> None:
        flag = self.evaluator.unbroken.get(self.evaluator.loops[-1].syntax)
        if keyword == "break" and flag is not None:
            self.b.emit(Assign(constant(False, BOOL), flag))
        self.b.jump(keyword)

    def assert_(self, condition: Any, message: Any) -> None:
        """`message` is a constant, or a callable that evaluates it."""

        def fail() -> None:
            self.raise_(self.call(AssertionError, (message(),), {}))

        if sys.flags.optimize:
            raise refusal("`assert` under `python -O`")
        if callable(message):
            self.b.fork([(op("not", truth(condition)), fail)])
        else:
            self.b.check(truth(condition), "AssertionError", literal(str(message)).template)

    def raise_(self, exception: Any) -> None:
        raised = self.call(exception, (), {}) if type(exception) is type else exception
        if not isinstance(raised, Raised):
            raise refusal(f"raising {described(exception)}")
        messages.fail(self.b, raised.name, raised.message)

    def return_(self, value: Any) -> NoReturn:
        if not is_holdable(value):
            raise refusal(f"returning {described(value)}")
        if self._callers:
            edge = self.b.edge(value)._replace(names={})
            self._returns.append((edge, bool(self.evaluator.loops)))
        else:
            self.b.emit(self.shared.exits.add(value, self.result_wrapper))
        raise Unreachable

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Array):
            return arrays.attribute(self.b, owner, name)
        if complexes.is_complex(owner):
            return complexes.attribute(owner, name)
        return self.inputs.attribute(owner, name)

    def operator(self, symbol: str, left: Any, right: Any = NOTHING) -> Any:
        b = self.b
        if symbol == "not":
            return number(bool, op("not", truth(left)))
        if symbol == "[]":
            return self._subscript(left, right)
        if isinstance(right, comparisons.Member):
            return comparisons.is_member(b, left, [right])
        if complexes.is_complex(left) or complexes.is_complex(right):
            return complexes.operator(b, symbol, left, right)
        if right is NOTHING:
            return b.across(partial(unary, symbol), left)
        if symbol == "@":
            raise refusal("`@`")
        if symbol in ("==", "!="):
            return comparisons.equality(b, symbol, left, right)
        return b.across(partial(binary, symbol), left, right)

    def _subscript(self, owner: Any, key: Any) -> Any:
        b = self.b
        if isinstance(owner, Array):
            return arrays.load(b, owner, key)
        if type(owner) is not tuple or not owner:
            raise refusal(f"indexing {described(owner)}")
        given = b.let(index(b, key, "a bound"), "index")
        position = b.let(pick(op("lt", given, 0), op("add", given, len(owner)), given), "index")
        inside = op("and", op("le", 0, position), op("lt", position, len(owner)))
        b.check(inside, "IndexError", "tuple index out of range")
        return arrays.member(b, owner, position)

    def identical(self, left: Any, right: Any) -> Any:
        return comparisons.identical(self.inputs, left, right)

    def logical(self, keyword: str, left: Any, right: Callable[[], Any]) -> Any:
        left = self.b.held(left, largest=8)
        if keyword == "and":
            return self.b.either(truth(left), right, lambda: _known_truth(left, False))
        return self.b.either(truth(left), lambda: _known_truth(left, True), right)

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return self.b.either(truth(condition), then, otherwise)

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if id(callee) in FOLDED and is_constant((*args, *kwargs.values())) and "key" not in kwargs:
            return self.fold(partial(callee, *args, **kwargs))
        if isinstance(callee, Callee):
            return self._inline(callee, (*callee.bound, *args), kwargs)
        if isinstance(callee, Method) or id(callee) in RULES:
            rule = callee.call if isinstance(callee, Method) else partial(RULES[id(callee)], self.b)
            try:
                return rule(*args, **kwargs)
            except TypeError:
                raise refusal(f"`{self._called()}` with these arguments") from None
        if getattr(callee, "__self__", None) is self:  # The parser's `range` of a loop.
            return callee(*args, **kwargs)
        name = getattr(callee, "__name__", "") if type(callee) is type else ""
        plain = name and issubclass(callee, Exception) and getattr(builtins, name, None) is callee
        if plain and not kwargs:
            match args:
                case [Message() as message]:
                    return Raised(name, message)
                case [] | [str()] if all(args):
                    return Raised(name, literal("".join(args)))
            raise refusal(f"`{name}` with anything but a string or an f-string")
        raise refusal(f"the call of `{self._called()}`")

    def fold(self, compute: Callable[[], Any]) -> Any:
        """Work on constants now. An error is raised only by a call that gets this far."""
        try:
            return compute()
        except _OF_CONSTANTS as problem:
            kind, message = type(problem), str(problem)
            if kind not in _OF_CONSTANTS:
                raise
        self.b.fail(kind.__name__, literal(message).template)

    def _called(self) -> str:
        syntax = self.evaluator.syntax
        return self.evaluator.origin.span(getattr(syntax, "func", syntax)).text

    def _inline(self, callee: Callee, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        shared, function, name = self.shared, callee.function, self._called()
        code = self.inputs.fixed(guards.field(f"{name}.__code__", callee.owner, "__code__"))
        shared.calls += 1
        if is_library(function):
            raise refusal(f"the call of `{name}`")
        if code is self.code or any(code is caller for caller in self._callers):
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
        values = self._arguments(callee, name, args, kwargs)
        inner = PlainPython(
            shared, callee.owner, text, (*self._callers, self.code, self.evaluator.syntax)
        )
        shared.inlined[f"`{code.co_qualname}` at line {span_of(here()).line}"] = None
        with self.b.inside(block := Block()):
            inner.run(text.body, lambda: values, partial(inner.return_, None))
        return inner._conclude(block)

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

    def _conclude(self, block: Block) -> Any:
        """Put an inlined body in its caller, in a loop of one turn if it returns early."""
        b, edges = self.b, [edge for edge, _ in self._returns]
        if not edges or (len(edges) == 1 and block[-1] is edges[0].block):
            b.emit(block)
            return b.join(edges)
        b.emit(Assign(constant(False, BOOL), self._returned))
        b.emit(Draft(Repeat, (), ([block, Jump("break")],), here()))
        result = b.join(edges)
        for edge, in_loop in self._returns:
            edge.block.extend([Assign(constant(True, BOOL), self._returned)] * in_loop)
            edge.block.append(Jump("break"))
        return result


def _known_truth(value: Any, holds: bool) -> Any:
    """A bool whose truth is known is a constant, which lets the guard pass see through `and`."""
    if not isinstance(value, Number):
        return value
    fixed = constant(holds, BOOL)
    parts = {k: fixed if p is not None and p.ty is BOOL else p for k, p in value.parts.items()}
    return Number(parts, value.tag)
