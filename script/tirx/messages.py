"""`print` and f-strings of values that are known only at run time."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Call, Expr, FloatImm, IntImm, StringImm, describe
from ...ir.numbers.arith import logical_not
from ...ir.tirx import messages, nodes, ops
from ...ir.types import INT32, PrimType
from ...parser import Syntax
from ..meta import as_text
from .builder import active
from .external import call_packed
from .statements import as_condition


class Message:
    """Text with run-time values in it: a template, and a value for each of its fields."""

    __slots__ = ("template", "values")

    def __init__(self, template: str, values: tuple[Expr, ...] = ()) -> None:
        self.template, self.values = template, values

    def __add__(self, other: object) -> Message:
        return _joined([self, other]) if isinstance(other, str | Message) else NotImplemented

    def __radd__(self, other: object) -> Message:
        return _joined([other, self]) if isinstance(other, str) else NotImplemented

    def __str__(self) -> str:
        message = "this f-string holds values that are known only at run time"
        advice = "only `print` and the message of an `assert` can take it"
        raise error("run-time-value", message).help(advice)


def _joined(parts: Iterable[str | Message]) -> Message:
    whole = [
        Message(part.replace("{", "{{").replace("}", "}}")) if isinstance(part, str) else part
        for part in parts
    ]
    values = tuple(value for part in whole for value in part.values)
    return Message("".join(part.template for part in whole), values)


def _is_run_time(value: object) -> bool:
    if type(value) in (tuple, list):
        return any(map(_is_run_time, value))  # type: ignore[call-overload]
    return isinstance(value, Expr | Message) and not isinstance(
        value, IntImm | FloatImm | StringImm
    )


def _shown(value: Any, field: str = "", show: Callable[[Any], str] = str) -> str | Message:
    if not _is_run_time(value):
        return show(value.value if isinstance(value, IntImm | FloatImm | StringImm) else value)
    if isinstance(value, Expr):
        if not (isinstance(value, nodes.Buffer) or isinstance(value.ty, PrimType)):
            problem = error("bad-operand", f"{describe(value)} cannot be shown at run time")
            raise problem.about(value).help("show a number, or a whole buffer")
        return Message(f"{{{field}}}", (value,))
    if field:
        raise error("bad-argument", "only a number can take a format here").about(value)
    if isinstance(value, Message):
        return value
    items = [part for item in value for part in (", ", _shown(item, show=repr))][1:]
    brackets = "[]" if type(value) is list else ("(", "," * (len(value) == 1) + ")")
    return _joined([brackets[0], *items, brackets[1]])


def f_string(written: Syntax) -> str | Message:
    """Each part is evaluated once. The parser formats those that are known now."""
    parts: list[Any] = []
    for part in written.tree.values:
        if isinstance(part, ast.Constant):
            parts.append(part.value)
        elif _is_run_time(value := written.evaluate(part.value)):
            spec = str(written.evaluate(part.format_spec)) if part.format_spec else ""
            if "{" in spec or "}" in spec:
                raise error("bad-argument", "the format of a run-time value cannot hold a brace")
            parts.append(_shown(value, f":{spec}" if spec else ""))
        else:
            known = ast.FormattedValue(_constant(value, part), part.conversion, part.format_spec)
            parts.append(written.default(ast.copy_location(known, part)))
    if any(isinstance(part, Message) for part in parts):
        return _joined(parts)
    whole = ast.JoinedStr([_constant(part, written.tree) for part in parts])
    text: str = written.default(ast.copy_location(whole, written.tree))
    return text


def _constant(value: Any, at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Constant(value), at)


def print_values(builtin: Callable[..., None], *args: object, **options: object) -> None:
    """`print`: while parsing if all the values are known by then, and otherwise at run time."""
    if not _is_run_time(args):
        return builtin(*args, **options)
    separator, end = options.pop("sep", None), options.pop("end", None)
    options.pop("flush", None)
    if options:
        raise error("bad-call", f"`print` of run-time values takes no `{next(iter(options))}`")
    separator = " " if separator is None else as_text(separator, "`sep`")
    parts = [part for arg in args for part in (separator, _shown(arg))][1:]
    message = _joined([*parts, "\n" if end is None else as_text(end, "`end`")])
    call = call_packed(messages.PRINT, message.template, *message.values)
    return active("`print`").emit(nodes.Evaluate(call))


def assert_with_values(condition: object, parts: Iterable[object], kind: object) -> None:
    message = _joined(map(_shown, parts))
    for value in message.values:
        if isinstance(value, nodes.Buffer):
            raise error("bad-operand", "an assertion cannot show a whole buffer")
    texts = map(StringImm, (messages.FAIL, as_text(kind, "an error's name"), message.template))
    # `call_packed` would make the call here, whatever the condition is.
    call = Call(ops.CALL_PACKED, (*texts, *message.values), INT32)
    fails = as_condition(logical_not(condition))
    active("`assert`").emit(nodes.IfThenElse(fails, nodes.Evaluate(call)))
