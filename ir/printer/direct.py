"""Rules that format their own text, which is several times faster than building a `Doc`:

    @expression(Cast)
    @direct
    def _cast(p: Printer, node: Cast, show: Show) -> Text:
        return f"T.Cast({show(p, node.ty)}, {show(p, node.value)})"

For an ordinary line, `show` calls the operand's rule and gives its text. For a line that is deep or
huge, or whose ranges are wanted, `show` is `later`: it gives a placeholder, which the engine's loop
fills in. Only if `show` is not `later` may a rule write a constant or a name by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NoReturn, Protocol, TypeAlias

from .doc import ANY, ATOM, Doc, Part

_DEEPEST = 36
"""The recursion limit. The engine would not split a line that nests less deeply than this."""
SHORT_TEXT = 256
LONG_TEXT_AT_ONCE = 1 << 18
"""Shared nodes can make a text explode, so past this many characters the engine counts steps."""


class Show(Protocol):
    def __call__(self, p: Any, value: object, lowest: int = ANY, /) -> str:
        """The text of `value`, in parentheses if its precedence is below `lowest`."""


Text: TypeAlias = str | tuple[str, int] | Doc
"""An atom's text, another text with its precedence, or a `Doc`."""
Writer: TypeAlias = Callable[[Any, Any, Show], Text]


class TooBigError(Exception):
    """The line is one for the engine's loop."""


def by_name(p: Any, variable: Any, show: Show) -> str:
    name: str = p.name(variable)
    return name


def _too_deep(p: Any, value: object, lowest: int = ANY, /) -> NoReturn:
    raise TooBigError


def _above(deeper: Show) -> Show:
    """There is a `show` for each level, so that no call has to count them."""

    def show(p: Any, value: Any, lowest: int = ANY, /) -> str:
        try:
            write = p.writers[type(value)]
        except KeyError:
            write = p.writer(type(value))
        if write is by_name and (name := p.names.of.get(id(value))):  # Most values end here.
            return name  # type: ignore[no-any-return]
        text: Any = write(p, value, deeper)
        if type(text) is not str:
            if type(text) is tuple:
                text, precedence = text
            else:
                parts, precedence, text = text.parts, text.precedence, ""
                for part in parts:
                    text += deeper(p, part[0], part[1]) if type(part) is tuple else part
            if precedence < lowest:
                text = f"({text})"
        if len(text) > SHORT_TEXT:
            p.long_text_left -= len(text)
            if p.long_text_left < 0:
                raise TooBigError
        return text  # type: ignore[no-any-return]

    return show


at_once: Show = _too_deep
for _ in range(_DEEPEST):
    at_once = _above(at_once)


def later(p: Any, value: Any, lowest: int = ANY, /) -> str:
    """A literal never holds a NUL, since `repr` escapes it."""
    p.operands.append((value, lowest))
    return f"\0{len(p.operands) - 1}\0"


def _with_operands(p: Any, text: str) -> list[Part]:
    parts: list[Any] = text.split("\0")
    parts[1::2] = [p.operands[int(index)] for index in parts[1::2]]
    return parts


def as_doc(write: Writer, p: Any, value: object) -> Doc:
    """What `write` gives for `value`, with its operands still to be printed."""
    first = len(p.operands)
    result = write(p, value, later)
    if not isinstance(result, Doc):
        text, precedence = (result, ATOM) if isinstance(result, str) else result
        result = Doc(_with_operands(p, text) if len(p.operands) > first else [text], precedence)
    del p.operands[first:]
    return result


def standing_for(p: Any, node: object, text: str, show: Show) -> str:
    """`text`, an atom, which the map of ranges attributes to `node`."""
    return later(p, Doc(_with_operands(p, text), ATOM, node)) if show is later else text


def direct(write: Writer) -> Callable[[Any, Any], Doc]:
    """Make a rule of `write(p, value, show)`, whose text must hold all that `show` gave it."""

    @wraps(write)
    def rule(p: Any, value: object) -> Doc:
        return as_doc(write, p, value)

    vars(rule)["write"] = write
    return rule


def writer_of(rule: Callable[[Any, Any], Any]) -> Writer:
    """Any rule, in the form of a direct one."""

    def write(p: Any, value: object, show: Show) -> Text:
        result = rule(p, value)
        return result if type(result) is Doc else p.writer(type(result))(p, result, show)

    return getattr(rule, "write", write)


def listed(p: Any, values: Iterable[Any], show: Show) -> str:
    """`a, b, c`. Most values are variables, whose names are looked up here to save a call."""
    texts, writers, names = [], p.writers, {} if show is later else p.names.of
    for value in values:  # Before Python 3.12, a comprehension costs a call.
        name = writers.get(type(value)) is by_name and names.get(id(value))
        texts.append(name or show(p, value))
    return ", ".join(texts)
