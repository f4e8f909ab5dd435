"""Evaluating a statement of a file: by an ordinary parse, or else with opaque values."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...ir.display.diagnostics import Diagnostic, DiagnosticError, DiagnosticWarning, Note
from ...ir.site import CURSOR, here, span_of
from ...parser import Binding
from ...parser.driver import (
    ClassBody,
    Closure,
    Evaluator,
    Host,
    Parser,
    Poisoned,
    Restricted,
    distinct,
)
from ...script.environment import PACKAGES, Package
from .doubts import DOUBTS, NeedsOpaqueValues, doubt, give_up
from .opaque import OPAQUE, holds_opaque, parts_of
from .recovery import Check, Observer

_PAST_A_LIMIT = ("limit-exceeded", "too-deep")


def _check() -> Check | None:
    doubts = DOUBTS.get()
    return doubts if isinstance(doubts, Check) else None


def _needs_running() -> str:
    written = span_of(here()).text.partition("\n")[0]
    return f"`{written[:60]}` is known only when the file runs"


def uncertain(value: object) -> Binding:
    """An outer name whose value is opaque, or has opaque parts."""

    def read() -> Any:
        doubt(_needs_running())
        return value

    return Binding(read)


UNKNOWN = uncertain(OPAQUE)


class Careful(Restricted):
    """The policy for a Python file. What text may not do is unknown here, and not a mistake."""

    def __init__(self, is_for_tvm: bool = False) -> None:
        super().__init__(PACKAGES)
        self._is_for_tvm = is_for_tvm

    def attach(self, evaluator: Evaluator) -> None:
        if check := _check():
            check.attach(evaluator)

    def poisoned(self) -> Any:
        return super().poisoned() if _check() is None else UNKNOWN.read()

    def certain(self, parser: Parser, found: list[Diagnostic]) -> list[Diagnostic]:
        kept = [diagnostic for diagnostic in found if self.keeps(parser, diagnostic)]
        if check := _check():
            check.proven.update(kept)  # An enclosing evaluator meets them again.
            check.at_failure(parser, is_mistake=bool(kept))
        return kept

    def keeps(self, parser: Parser, diagnostic: Diagnostic) -> bool:
        if reason := self._why_out_of_reach(parser, diagnostic):
            doubt(reason)
            parser.stopped |= diagnostic.code in _PAST_A_LIMIT
            return False
        check = _check()
        return check is None or check.holds(parser, diagnostic)

    def _why_out_of_reach(self, parser: Parser, diagnostic: Diagnostic) -> str | None:
        code, message = diagnostic.code, diagnostic.message
        if code == "not-allowed" or (code == "unsupported" and message.endswith(Host.language)):
            return _needs_running()
        if code == "limit-exceeded" or (code == "not-implemented" and self._is_for_tvm):
            return message
        if code == "too-deep" and _check():  # Recursion may end on an opaque value.
            return message
        decorators = getattr(parser.statement, "decorator_list", ())
        if code == "python-error" and parser.syntax in decorators:
            return "its decorator needs the function or class that Python makes"
        return None

    def permit(self, action: str) -> None:
        give_up(_needs_running())

    def attribute(self, owner: object, name: str) -> Any:
        if owner is OPAQUE or isinstance(owner, ClassBody | Closure):
            give_up(_needs_running())
        try:
            member = super().attribute(owner, name)
        except AttributeError as missing:
            if isinstance(owner, Package) and getattr(missing, "code", "") != "old-spelling":
                give_up(_needs_running())
            raise
        return give_up(_needs_running()) if member is OPAQUE else member

    def operator(self, symbol: str, *operands: object) -> Any:
        if _check() and holds_opaque(operands):
            keeps_members = symbol in ("[]", "+", "*") and isinstance(operands[0], tuple | list)
            is_lookup = symbol == "[]" and isinstance(operands[0], dict)
            if any(each is OPAQUE for each in operands) or not (keeps_members or is_lookup):
                raise Poisoned
        return super().operator(symbol, *operands)

    def iterate(self, iterable: Any) -> Any:
        return super().iterate(iter(iterable))  # An opaque one fails now, not at its first item.

    def format(self, value: object, conversion: Callable[[Any], str] | None, spec: str) -> str:
        if holds_opaque((value, spec)):
            raise Poisoned
        return super().format(value, conversion, spec)

    def held(self, value: object) -> Any:
        entry, check = super().held(value), _check()
        if not check or not any(isinstance(part, list | dict | set) for part in parts_of(value)):
            return entry

        def read() -> Any:
            if check.has_escaped(value):
                return UNKNOWN.read()
            return entry.read() if type(entry) is Binding else value

        return Binding(read)


class Outcome(NamedTuple):
    """`gap` says what was unknown, if anything was. Then `value` may have stand-ins in it."""

    value: Any
    diagnostics: list[Diagnostic]
    gap: Note | None = None
    has_started: bool = True
    """Whether a dialect was given anything to check."""


def evaluate(action: Callable[[], Any], observer: Observer | None = None) -> Outcome:
    """Do `action`, which parses under `Careful`. It is done again if it needs opaque values.

    An action that needs none therefore gets exactly the result that running the file would give.
    """
    if observer is None:
        try:
            return _outcome(action, None)
        except NeedsOpaqueValues:
            pass
    return _outcome(action, Check(observer))


def _outcome(action: Callable[[], Any], check: Check | None) -> Outcome:
    doubts, cursor = DOUBTS.set(check), CURSOR.set(None)
    value, found = OPAQUE, []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DiagnosticWarning)
            value = action()
    except DiagnosticError as problem:
        found = problem.diagnostics
    except Poisoned:
        pass
    finally:
        CURSOR.reset(cursor)
        DOUBTS.reset(doubts)
    found = distinct([*found, *_warnings_in(caught, check)])
    if check is None or check.first is None:
        return Outcome(value, found)
    return Outcome(value, found, check.first, check.guards.has_started)


def _warnings_in(
    caught: list[warnings.WarningMessage], check: Check | None
) -> Iterable[Diagnostic]:
    issued = (each.message for each in caught if isinstance(each.message, DiagnosticWarning))
    found = (diagnostic for warning in issued for diagnostic in warning.diagnostics)
    is_exact = check is None or check.first is None
    return (each for each in found if is_exact or each.code == "unused-comparison")
