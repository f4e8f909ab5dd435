"""The message of a `raise` or an `assert`, which may show numbers that only a call knows."""

from __future__ import annotations

import ast
from typing import Any, NoReturn

from ..ir.types import BOOL
from ..parser.evaluator import Evaluator
from ..parser.expressions import CONVERSIONS
from .builder import Builder, Unreachable
from .expressions import constant
from .values import Message, Number, Scalar, described, is_constant, refusal


def literal(text: str) -> Message:
    return Message(text.replace("{", "{{").replace("}", "}}"))


def formatted(evaluator: Evaluator, syntax: ast.JoinedStr) -> Message:
    parts = []
    for part in syntax.values:
        if not isinstance(part, ast.FormattedValue):
            parts.append(literal(evaluator.evaluate(part)))
            continue
        value = evaluator.evaluate(part.value)
        spec = evaluator.evaluate(part.format_spec) if part.format_spec else ""
        evaluator.syntax = part
        convert = CONVERSIONS.get(part.conversion)
        if is_constant(value):
            parts.append(literal(evaluator.policy.format(value, convert, spec)))
        elif not spec:
            parts.append(_shown(value))
        elif isinstance(value, Number) and not convert and not {"{", "}"} & set(spec):
            parts.append(Message(f"{{:{spec}}}", (value,)))
        else:
            raise refusal(f"formatting {described(value)} in this way")
    return _joined(parts, "")


def _shown(value: Any) -> Message:
    if isinstance(value, Number):
        return Message("{}", (value,))
    if is_constant(value):
        return literal(repr(value))
    if type(value) is not tuple:
        raise refusal(f"formatting {described(value)}")
    items = _joined([*map(_shown, value)], ", ")
    return Message(f"({items.template}{',' * (len(value) == 1)})", items.values)


def _joined(parts: list[Message], separator: str) -> Message:
    values = tuple(value for part in parts for value in part.values)
    return Message(separator.join(part.template for part in parts), values)


def fail(b: Builder, error: str, message: Message) -> NoReturn:
    def rule(b: Builder, *values: Scalar) -> None:
        b.check(constant(False, BOOL), error, message.template, *(value.expr for value in values))

    b.across(rule, *message.values)
    raise Unreachable
