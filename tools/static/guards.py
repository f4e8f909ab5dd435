"""Stands between the evaluator and a dialect's hooks, so that no dialect meets an opaque value."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ...ir.display.diagnostics import NOTHING, DiagnosticError
from ...ir.expr import GlobalVar
from ...ir.node import Node
from ...ir.site import current, is_own_function, is_own_module
from ...ir.tirx.nodes import Buffer, TensorLoad
from ...ir.types import INT32, Type
from ...parser import Body, Dialect
from ...parser.driver import (
    POISON,
    UNBOUND,
    ClassBody,
    Closure,
    Evaluator,
    Host,
    ModuleReference,
    Poisoned,
    call_error,
    parameters_of,
    split_attributes,
)
from .doubts import ABOUT_NAMES, Doubts, give_up
from .opaque import OPAQUE, holds_opaque, parts_of
from .stand_ins import GuessedBuffers, Rehearsal, lacks_rank, with_integers

Hook = Callable[..., Any]
_NEED_VALUES = ("assert_", "bind_annotated", "discard", "identical", "raise_", "return_", "with_")
_TAKE_CALLABLES = ("choose", "logical", "while_")
_GUARDED = (
    *("attribute", "bind", "call", "declare", "define", "define_class", "for_", "operator"),
    *("parameter", "store", "verify"),
)
_ABOUT_SPELLING = ("unknown-dtype", "unknown-intrinsic")


def _known(value: object) -> Any:
    if holds_opaque(value):
        raise Poisoned
    return value


def _cursor() -> Evaluator:
    cursor = current()
    assert isinstance(cursor, Evaluator)
    return cursor


def _is_decorating() -> bool:
    cursor = _cursor()
    return cursor.syntax in getattr(cursor.statement, "decorator_list", ())


def _with_values(hook: Hook, *values: object) -> Any:
    return hook(*_known(values))


def _with_callables(hook: Hook, *values: object) -> Any:
    later = (value for value in values if type(value) is partial or hasattr(value, "__code__"))
    guarded = {id(each): partial(lambda give: _known(give()), each) for each in later}
    return hook(*(guarded.get(id(value), value) for value in _known(values)))


class Guards:
    """Each method is given the dialect, its hook of the same name, and that hook's arguments."""

    def __init__(self, doubts: Doubts) -> None:
        self.doubts = doubts
        self.buffers = GuessedBuffers()
        self.has_started = False
        """Whether a dialect has been given a body."""
        self.doubtful_calls = 0
        """How many inline functions are being expanded for doubtful statements."""
        self.has_unknown_base = False
        self._expanding: list[Any] = []
        self._with_lost_context: set[Dialect] = set()

    def install(self, dialect: Dialect) -> None:
        if "verify" in vars(dialect):  # An inline function shares its caller's dialect.
            return
        if self.doubts.is_doubtful and type(dialect) is not Host and dialect.enclosing is None:
            self.doubts.has_unknown_setting = True
        guards = {name: partial(getattr(self, name), dialect) for name in _GUARDED}
        guards |= dict.fromkeys(_NEED_VALUES, partial(_with_values))
        guards |= dict.fromkeys(_TAKE_CALLABLES, partial(_with_callables))
        for name, guard in guards.items():
            setattr(dialect, name, partial(guard, getattr(dialect, name)))

    # The function

    def parameter(self, dialect: Dialect, hook: Hook, name: str, annotation: object) -> Any:
        doubts, evaluator = self.doubts, _cursor()
        if doubts.is_doubtful:
            doubts.names.add(name)
        if holds_opaque(annotation):
            for quoted in _quoted_names(evaluator.syntax):  # It may have declared these.
                if evaluator.scope.find(quoted) is UNBOUND:
                    evaluator.scope.bind(quoted, POISON)
            raise Poisoned
        value = hook(name, annotation)
        doubts.is_doubtful = False
        return value

    def declare(self, dialect: Dialect, hook: Hook, parameters: object, returns: object) -> Any:
        self.doubts.is_doubtful = self.doubts.first is not None
        signature = hook(parameters, NOTHING if holds_opaque(returns) else returns)
        self.doubts.is_doubtful = False  # The signature of the module's next function follows.
        return signature

    def define(self, dialect: Dialect, hook: Hook, body: object) -> Any:
        doubts, self.has_started = self.doubts, True
        around = doubts.is_context_lost, doubts.is_in_statement, doubts.being_bound
        doubts.is_context_lost &= dialect.is_nested
        doubts.is_in_statement, doubts.being_bound = False, ()
        try:
            return hook(body)
        except DiagnosticError:
            doubts.is_doubtful = doubts.first is not None
            raise
        finally:
            if doubts.is_context_lost:
                self._with_lost_context.add(dialect)
            doubts.is_context_lost, doubts.is_in_statement, doubts.being_bound = around

    define_class = define

    def verify(self, dialect: Dialect, hook: Hook, function: Any) -> Iterable[Any]:
        if self.doubts.first is None:
            return hook(function)  # type: ignore[no-any-return]
        is_lost = self.doubts.has_unknown_setting or dialect in self._with_lost_context
        if is_lost or not dialect.independent_codes:
            return ()
        found = [d for each in hook(function) for d in getattr(each, "diagnostics", [each])]
        found = [each for each in found if each.code in dialect.independent_codes]
        self.doubts.proven.update(found)
        return found

    # Statements

    def bind(self, dialect: Dialect, hook: Hook, name: str, value: object, previous: object) -> Any:
        if value is OPAQUE:
            raise Poisoned
        return value if holds_opaque(value) else hook(name, value, previous)

    def store(
        self, dialect: Dialect, hook: Hook, target: object, index: object, value: object
    ) -> None:
        guesses = self.buffers.guesses(target) or ()
        if type(target) is Buffer and index is not OPAQUE:
            is_unknown = "dtype" in guesses or holds_opaque((index, value))
            hook(target, with_integers(index, INT32), 0 if is_unknown else value)
        else:
            self.doubts.escape((target, value))
            hook(*_known((target, index, value)))

    def for_(self, dialect: Dialect, hook: Hook, iterable: object, body: Body) -> Any:
        evaluator = _cursor()
        loop, failures = evaluator.loops[-1], evaluator.failures
        if iterable is OPAQUE:  # If it is written out, each turn sees the names of the last.
            evaluator.poison(loop.syntax)
            raise Poisoned
        carried = hook(iterable, body)
        if loop.is_unrolled and evaluator.failures > failures:  # The later turns were left out.
            evaluator.poison(loop.syntax)
        return carried

    # Expressions

    def attribute(self, dialect: Dialect, hook: Hook, owner: object, name: str) -> Any:
        doubts = self.doubts
        if owner is OPAQUE:
            return OPAQUE
        try:
            member = hook(owner, name)
        except DiagnosticError:
            doubts.escape(owner)  # It may be a method that changes a list.
            raise
        except AttributeError:
            if self.has_unknown_base and type(owner) is ModuleReference:
                give_up(f"`{name}` may be inherited")
            raise
        if type(member) is GlobalVar and doubts.first is not None:
            doubts.doubt()  # Its signature may have stand-ins.
        is_method = callable(member) and not isinstance(member, Node)
        if isinstance(owner, Node | Type) and not is_method and self._may_be_guessed():
            return (OPAQUE,) * len(member) if name == "shape" and type(owner) is Buffer else OPAQUE
        return member

    def _may_be_guessed(self) -> bool:
        """Whether a stand-in may have gone into the owner of the attribute being evaluated."""
        root, _ = split_attributes(_cursor().syntax)
        is_plain = isinstance(root, ast.Name) and root.id not in self.doubts.names
        return self.doubts.is_doubtful and (not is_plain or self.doubtful_calls > 0)

    def operator(
        self, dialect: Dialect, hook: Hook, symbol: str, left: object, right: object = NOTHING
    ) -> Any:
        if not holds_opaque((left, right)):
            result = hook(symbol, left, right)
            is_element = symbol == "[]" and type(result) is TensorLoad
            has_guessed_dtype = is_element and "dtype" in (self.buffers.guesses(result) or ())
            is_vague = self.doubts.is_doubtful and lacks_rank(result)
            return OPAQUE if has_guessed_dtype or is_vague else result
        if symbol == "[]" and type(left) is Buffer and right is not OPAQUE:
            hook(symbol, left, with_integers(right, INT32))  # An index may be a slice or a vector.
        return OPAQUE

    def call(
        self,
        dialect: Dialect,
        hook: Hook,
        callee: object,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        doubts = self.doubts
        if callee is OPAQUE or any(each is OPAQUE for each in (*args, *kwargs.values())):
            doubts.doubt()
        if getattr(callee, "is_interpreted", False) is True:
            if callee in self._expanding and holds_opaque((args, kwargs)):
                return OPAQUE  # Where such a recursion ends is unknown.
            self._expanding.append(callee)
            try:
                return self._expand(partial(hook, callee, args, kwargs))
            finally:
                self._expanding.pop()
        if callee is OPAQUE:
            doubts.escape((args, kwargs))
            self._call_lambdas((args, kwargs))
            return OPAQUE
        is_decorator = args and isinstance(args[0], Closure | ClassBody) and _is_decorating()
        if is_decorator or callee is len:
            return hook(callee, args, kwargs)
        if doubts.is_doubtful or any(type(each) is Closure for each in (*args, *kwargs.values())):
            return self._doubtful_call(hook, callee, args, kwargs)
        return hook(callee, args, kwargs)

    def _expand(self, call: Callable[[], Any]) -> Any:
        doubts, is_doubtful = self.doubts, self.doubts.is_doubtful
        self.doubtful_calls += is_doubtful
        try:
            return call()
        finally:
            self.doubtful_calls -= is_doubtful
            if doubts.first is not None:
                doubts.doubt()

    def _call_lambdas(self, arguments: object) -> None:
        for part in parts_of(arguments):
            if type(part) is Closure and isinstance(part.tree, ast.Lambda):
                count = len(part.tree.args.posonlyargs + part.tree.args.args)
                if count == len(parameters_of(part.tree)):
                    with suppress(Poisoned):
                        self._expand(partial(part, *[OPAQUE] * count))

    def _doubtful_call(
        self, hook: Hook, callee: object, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Make the call for its errors. Its result counts only if no stand-in decides its kind."""
        evaluator, operands = _cursor(), (args, kwargs, getattr(callee, "__self__", None))
        is_exact = not holds_opaque(operands) and not self.buffers.are_in(operands)
        is_ours = is_own_function(callee) or is_own_module(type(callee).__module__)
        builder = evaluator.builder
        rehearsal = Rehearsal(callee, args, kwargs, builder.quoted_dtype if builder else INT32)
        given = (rehearsal.args, rehearsal.kwargs) if is_ours else (args, kwargs)
        result = self._attempt(evaluator, partial(hook, callee, *given), callee, args, kwargs)
        if is_exact or (builder is None and type(result) is partial):
            # A lambda may have given an opaque value, and a callee may be only partly parsed.
            is_unsure = self.doubts.is_doubtful and (lacks_rank(result) or holds_opaque(result))
            return OPAQUE if is_unsure and not isinstance(result, partial) else result
        if builder is None:
            return OPAQUE
        if made := rehearsal.buffer():
            self.buffers.add(*made)
            return made[0]
        return result if is_ours and rehearsal.declares(result) else OPAQUE

    def _attempt(
        self, evaluator: Evaluator, call: Hook, callee: object, args: object, kwargs: object
    ) -> Any:
        syntax = evaluator.syntax
        try:
            return call()
        except DiagnosticError as problem:
            if not self.doubts.is_doubtful or self.doubts.proven.issuperset(problem.diagnostics):
                raise
            code, culprit = problem.diagnostics[-1].code, problem.culprit
            is_spelt = type(culprit) is str and any(x is culprit for x in parts_of((args, kwargs)))
            is_miscalled = code == "bad-call" and _mismatch(evaluator, syntax, callee, args, kwargs)
            if is_miscalled or (code in _ABOUT_SPELLING and is_spelt):
                self.doubts.proven.update(problem.diagnostics)
                raise
            has_stand_ins = holds_opaque((args, kwargs))
            if code in ("misplaced", "unknown-keyword") or (
                not has_stand_ins and (code in ABOUT_NAMES or code == "wrong-rank")
            ):
                raise
        except TypeError:
            if wrong := _mismatch(evaluator, syntax, callee, args, kwargs):
                self.doubts.proven.update(wrong.diagnostics)
                raise wrong from None
            if not self.doubts.is_doubtful:
                raise
        except Exception:  # A stand-in may cause anything.
            if not self.doubts.is_doubtful:
                raise
        evaluator.syntax = syntax
        return OPAQUE


def _mismatch(
    evaluator: Evaluator, syntax: ast.AST, callee: object, args: object, kwargs: object
) -> Any:
    """The error for arguments that do not fit the callee's signature, if they do not."""
    evaluator.syntax = syntax
    if isinstance(syntax, ast.Call) and not isinstance(callee, Node):
        return call_error(callee, args, kwargs, syntax, evaluator.origin)
    return None


def _quoted_names(syntax: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(syntax) if isinstance(node, ast.Constant))
    return [name for text in constants if type(text) is str for name in re.findall(r"\w+", text)]
