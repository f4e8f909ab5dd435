"""Places in source text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol


class Source:
    """A named text, with `\\n` line ends, exactly as it was parsed."""

    __slots__ = ("__weakref__", "_lines", "name", "text")

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self._lines: list[str] | None = None

    def line(self, number: int) -> str:
        """The 1-based line, without its end; empty if there is no such line."""
        if self._lines is None:
            self._lines = self.text.split("\n")  # `splitlines` would also split at form feeds.
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def column(self, line: int, byte_offset: int) -> int:
        """The 1-based character column for one of CPython's UTF-8 offsets."""
        if self.text.isascii():
            return byte_offset + 1
        text = self.line(line)
        if text.isascii():
            return byte_offset + 1
        return len(text.encode(errors="replace")[:byte_offset].decode(errors="ignore")) + 1

    def span(self, syntax: Syntax, caller: Span | None = None) -> Span:
        """The span of a node of this text's syntax tree."""
        line, end_line = syntax.lineno, syntax.end_lineno or syntax.lineno
        column = self.column(line, syntax.col_offset)
        end_column = self.column(end_line, syntax.end_col_offset or 0)
        return Span(self, line, column, end_line, end_column, caller)

    def excerpt(self, ranges: Iterable[tuple[int, int]]) -> Source:
        """This text with all but the lines of each `(first, last)` left empty.

        It is what may leave the process: the rest of a user's file can hold anything.
        """
        kept, done = {}, 0
        for first, last in sorted(ranges):
            for number in range(max(first, done + 1), last + 1):
                if text := self.line(number):
                    kept[number] = text
            done = max(done, last)
        return _Excerpt(self.name, kept)

    def excerpt_of(self, definition: Syntax) -> Source:
        """The `excerpt` with a definition's lines, from its first decorator."""
        first = min(
            part.lineno for part in (definition, *getattr(definition, "decorator_list", ()))
        )
        return self.excerpt([(first, definition.end_lineno or definition.lineno)])

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the name is pickled. Whatever needs some of the text pickles an `excerpt`."""
        return Source, (self.name, "")

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


class _Excerpt(Source):
    """Some lines of a text, by number. Its size does not depend on how far down they are."""

    __slots__ = ("_kept",)

    def __init__(self, name: str, kept: dict[int, str]) -> None:
        self.name = name
        self._kept = kept

    def __getattr__(self, name: str) -> str:
        """Makes `text` when it is first read."""
        if name != "text":
            raise AttributeError(name)
        self.text = "\n".join(map(self.line, range(1, max(self._kept, default=0) + 2)))
        return self.text

    def line(self, number: int) -> str:
        return self._kept.get(number, "")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Excerpt, (self.name, self._kept)


class Syntax(Protocol):
    """The position of a node in Python's `ast`."""

    lineno: int
    col_offset: int
    end_lineno: int | None
    end_col_offset: int | None


class Span:
    """A range of text. Lines and columns are 1-based, and the end is one past the last character.

    `caller` is the call that expanded the inline function holding this text, if there is one.
    """

    __slots__ = ("caller", "column", "end_column", "end_line", "line", "source_name")

    def __init__(
        self,
        source_name: Source,
        line: int,
        column: int,
        end_line: int,
        end_column: int,
        caller: Span | None = None,
    ) -> None:
        self.source_name = source_name
        self.line = line
        self.column = column
        self.end_line = end_line
        self.end_column = end_column
        self.caller = caller

    @property
    def text(self) -> str:
        """The text as it was parsed, whatever has happened to the file since."""
        lines = [self.source_name.line(number) for number in range(self.line, self.end_line + 1)]
        if not lines:
            return ""
        lines[-1] = lines[-1][: self.end_column - 1]
        lines[0] = lines[0][self.column - 1 :]
        return "\n".join(lines)

    @property
    def callers(self) -> tuple[Span, ...]:
        """The chain of calls that expanded this text, innermost first."""
        chain = []
        caller = self.caller
        while caller is not None:
            chain.append(caller)
            caller = caller.caller
        return tuple(chain)

    def _range(self) -> tuple[int, int, int, int]:
        return self.line, self.column, self.end_line, self.end_column

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Span)
            and self._range() == other._range()
            and self.source_name.name == other.source_name.name
            and self.caller == other.caller
        )

    def __hash__(self) -> int:
        return hash((self.source_name.name, self._range()))

    def __reduce__(self) -> tuple[Any, ...]:
        lines = self.source_name.excerpt([(self.line, self.end_line)])
        return Span, (lines, *self._range(), self.caller)

    def __str__(self) -> str:
        return f"{self.source_name.name}:{self.line}:{self.column}"

    def __repr__(self) -> str:
        return f"<Span {self}-{self.end_line}:{self.end_column}>"


def on_line(span: Span, line: int, column: int, width: int) -> Span:
    """Some characters of one line, in the same text and expansion as `span`."""
    return Span(span.source_name, line, column, line, column + width, span.caller)
