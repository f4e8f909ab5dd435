"""Applying print rules, with explicit stacks, and joining their lines into a text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import accumulate
from typing import Any, NamedTuple

from ..built_in import SCALAR_SPELLING
from .doc import ANY, LAMBDA, Doc, Part, code, commas
from .names import Names, Scopes, identifier
from .rules import (
    EXPRESSIONS,
    IMPORTS,
    STATEMENTS,
    Rule,
    generic_expression,
    generic_statement,
    inherited,
)
from .size import CHARACTERS_PER_STEP, allowed_steps, too_large

_INDENT = "    "
_STEPS_BEFORE_SIZE_CHECK = 200_000
# Python cannot read 200 open brackets, or a chain of some thousand operators. So at 40 brackets or
# 200 operators, the rest of an expression moves to a line of its own.
_DEEPEST, _BRACKET_DEPTH = 200, 5
_NEVER_DEEP = -(1 << 60)


class Printed(NamedTuple):
    """`text[start:end]` shows `node`."""

    node: Any
    start: int
    end: int


class _Line:
    """`text` is None if it only keeps a place for the lines `above` it, which are found later."""

    __slots__ = ("above", "indent", "ranges", "start", "text")

    def __init__(self, indent: int, text: str | None = None) -> None:
        self.indent = indent
        self.text = text
        self.above: list[_Line] = []
        self.ranges: list[Printed] = []
        self.start = 0


class _Block:
    def __init__(self, printer: Printer) -> None:
        self._printer = printer

    def __enter__(self) -> None:
        printer = self._printer
        self._first = len(printer._lines)
        printer._indent += 1
        printer._scopes.__enter__()

    def __exit__(self, *exception: object) -> None:
        printer, lines = self._printer, self._printer._lines
        if not any(lines[index].text for index in range(self._first, len(lines))):
            lines.append(_Line(printer._indent, "pass"))
        printer._indent -= 1
        printer._scopes.__exit__()


class Printer:
    """What a rule writes to. `context` is where rules leave facts for each other, with `note`."""

    def __init__(self, root: Any, track: bool = False) -> None:
        import_module(f"..{SCALAR_SPELLING}", __package__)
        self.root = root
        self.context: dict[Any, Any] = {}
        self._scopes = Scopes()
        self._names = Names(self._scopes)
        self._overrides: dict[type, Rule] = {}
        self._lines: list[_Line] = []
        self._indent = 0
        self._functions = 0
        self._is_program = False
        self._dimensions: dict[str, None] = {}
        self._not_dimensions: set[str] = set()
        self._chain_starts: dict[int, _Line] = {}
        self._track = track
        self._statements: list[tuple[Any, int, int]] = []
        self._shown: list[Any] = []
        self._steps_left = _STEPS_BEFORE_SIZE_CHECK
        self._is_measured = False

    def line(self, template: str = "", *values: Any) -> None:
        """Write `template` with a value in place of each `{}`."""
        if not values:
            self._lines.append(_Line(self._indent, template))
            return
        deep: list[tuple[str, Any]] | None = [] if self._functions else None
        line = self._render(code(template, *values), self._indent, deep)
        self._lines.append(line)
        if not template.startswith("elif "):
            self._chain_starts[self._indent] = line
        if deep:
            parts = [  # Rendering one may add another.
                self._render(code(f"{name} = I.meta_var({{}})", node), self._indent, deep)
                for name, node in deep
            ]
            self._chain_starts[self._indent].above += reversed(parts)

    def block(self, template: str, *values: Any) -> _Block:
        """Write a line and a colon. Within the `with`, lines are indented and names are local."""
        self.line(f"{template}:", *values)
        return _Block(self)

    @contextmanager
    def function(
        self, decorator: Any, name: str, parameters: Iterable[Any], returns: Any = None
    ) -> Iterator[None]:
        """Like `block`, for a decorated `def`. Define its parameters first, inside a `scope`."""
        self.decorator(decorator)
        header = code(f"def {identifier(name)}({{}})", commas(parameters))
        with self.block("{}", header if returns is None else code("{} -> {}", header, returns)):
            self._functions += 1
            yield
            self._functions -= 1
        if not self._functions:
            self._names.forget()

    def decorator(self, value: Any) -> None:
        """Write `@value`. A text with a decorator is a program, and so lists its imports."""
        self._is_program = True
        self.line("@{}", value)

    def also_shows(self, *nodes: Any) -> None:
        """Give the range of the current statement to nodes that get no text of their own.

        Call it before the rule's first `yield`.
        """
        self._shown += nodes

    def scope(self) -> Scopes:
        """Names, notes and overrides last to the end of the `with`, or of the enclosing block."""
        return self._scopes

    def note(self, key: Any, value: Any) -> None:
        """Set `context[key]` for the rest of the scope."""
        self._scopes.set(self.context, key, value)

    def override(self, cls: type, rule: Rule) -> None:
        """Print expressions of exactly this class by `rule` for the rest of the scope."""
        self._scopes.set(self._overrides, cls, rule)

    def define(self, variable: Any, hint: str | None = None) -> Doc:
        """Give `variable` a valid and unique name, by default after its `.name`."""
        name = self._names.scoped(variable.name if hint is None else hint, variable)
        return Doc([name], node=variable)

    def fresh(self, hint: str) -> Doc:
        """A valid and unique name that belongs to no variable."""
        return Doc([self._names.scoped(hint)])

    def alias(self, variable: Any, text: str) -> None:
        """Print `variable` as `text`, a dotted name, for the rest of the scope."""
        self._scopes.set(self._names.of, id(variable), text)

    def is_defined(self, variable: Any) -> bool:
        return id(variable) in self._names.of

    def dimension(self, variable: Any, type_var: bool = True) -> Doc:
        """Define a symbolic size, which the text declares once at its top as a `TypeVar`.

        With `type_var=False` it is not declared, and gets a name that no `TypeVar` has.
        """
        avoid = self._not_dimensions if type_var else self._dimensions
        name = self._names.scoped(variable.name, variable, avoid)
        if type_var:
            self._dimensions[name] = None
        else:
            self._not_dimensions.add(name)
        return Doc([name], node=variable)

    def hide_from_dimensions(self, names: Iterable[str]) -> None:
        """Keep `TypeVar`s from having these names, which a class body is about to bind."""
        self._not_dimensions.update(names)

    def declarations(self, declare: Callable[[Any], Any]) -> None:
        """Keep this place for a line `name = declare(variable)` for each undefined variable."""
        self._lines.append(place := _Line(self._indent))
        self.note(Printer.declarations, (place, declare))

    def name(self, variable: Any) -> str:
        """The name of a variable. One that nothing defines is named and declared now."""
        name = self._names.of.get(id(variable))
        if name is None:
            name = self._names.lasting(variable.name, variable)
            if Printer.declarations in self.context:
                place, declare = self.context[Printer.declarations]
                line = self._render(code("{} = {}", variable, declare(variable)), place.indent)
                place.above.append(line)
        return name

    def text(self, value: Any) -> str:
        """`value` printed now, for the rare rule that needs it inside a string."""
        return self._render(code("{}", value), 0).text or ""

    def _out_of_steps(self, open_nodes: list[Any]) -> None:
        if not self._is_measured:
            self._is_measured = True
            self._steps_left += allowed_steps(self.root)
        if self._steps_left <= 0:
            places = (*self._shown[:1], *open_nodes, self.root)
            raise too_large(next((each for each in places if hasattr(each, "node_fields")), None))

    def _render(self, doc: Doc, indent: int, deep: list[tuple[str, Any]] | None = None) -> _Line:
        pieces: list[str] = []
        marks: list[tuple[Any, int, int]] = []
        overrides, track = self._overrides, self._track
        stack: list[tuple[Iterator[Part], int, bool, Any, int]] = []
        parts, depth = iter(doc.parts), 0
        while True:
            for part in parts:
                if isinstance(part, str):
                    pieces.append(part)
                    if len(part) > CHARACTERS_PER_STEP:
                        self._steps_left -= len(part) // CHARACTERS_PER_STEP
                    continue
                value, lowest = part
                self._steps_left -= 1
                if self._steps_left <= 0:
                    self._out_of_steps([entry[3] for entry in stack])
                result = value
                while (cls := type(result)) is not Doc:
                    rule = overrides.get(cls) or EXPRESSIONS.get(cls) or inherited(EXPRESSIONS, cls)
                    result = (rule or generic_expression)(self, result)
                node = value if hasattr(value, "node_fields") else result.node
                if depth > _DEEPEST and deep is not None and _can_move(value, result):
                    deep.append((self._names.lasting("part"), value))
                    pieces.append(deep[-1][0])
                    continue
                if enclosed := result.precedence < lowest:
                    pieces.append("(")
                stack.append((parts, depth, enclosed, node, len(pieces)))
                parts = iter(result.parts)
                if result.precedence == LAMBDA:
                    depth = _NEVER_DEEP
                elif node is not None:
                    depth += _BRACKET_DEPTH if enclosed or lowest == ANY else 1
                break
            else:
                if not stack:
                    break
                parts, depth, enclosed, node, first = stack.pop()
                if track and node is not None:
                    marks.append((node, first, len(pieces)))
                if enclosed:
                    pieces.append(")")
        line = _Line(indent, "".join(pieces))
        if marks:
            offsets = [0, *accumulate(map(len, pieces))]
            line.ranges = [Printed(node, offsets[a], offsets[b]) for node, a, b in marks]
        return line

    def _write(self) -> None:
        stack: list[tuple[Iterator[Any], list[Any], int]] = [(iter((self.root,)), [], 0)]
        while stack:
            for node in stack[-1][0]:
                rule = STATEMENTS.get(type(node)) or inherited(STATEMENTS, type(node))
                first, self._shown = len(self._lines), [node] * hasattr(node, "node_fields")
                children = (rule or generic_statement)(self, node) or ()
                stack.append((iter(children), self._shown, first))
                break
            else:
                _, shown, first = stack.pop()
                if self._track:
                    self._statements += [(node, first, len(self._lines)) for node in shown[::-1]]

    def _joined(self) -> tuple[str, list[Printed]]:
        self._write()
        lines = list(_in_order(self._lines))
        texts = [_INDENT * line.indent + line.text if line.text else "" for line in lines]
        body = "\n".join(texts)
        header = self._header(body)
        if not self._track:
            return header + body, []
        position = len(header)
        ranges = []
        for line, text in zip(lines, texts, strict=True):
            line.start = start = position + len(text) - len(line.text or "")
            ranges += [Printed(node, start + a, start + b) for node, a, b in line.ranges]
            position += len(text) + 1
        for node, first, end in self._statements:
            while first < end and not self._lines[end - 1].text:
                end -= 1
            while first < end and not self._lines[first].text:
                first += 1
            if first < end:
                top, bottom = self._lines[first], self._lines[end - 1]
                ranges.append(Printed(node, top.start, bottom.start + len(bottom.text or "")))
        distinct = {(id(r.node), r.start, r.end): r for r in reversed(ranges)}
        return header + body, sorted(distinct.values(), key=lambda r: (r.start, -r.end))

    def _header(self, body: str) -> str:
        """Imports are comments, so that the same text can be given to TVM."""
        if not self._is_program:
            return ""
        dimensions = "".join(f'{name} = TypeVar("{name}")\n' for name in self._dimensions)
        imports = "".join(
            f"# {line}\n"
            for name, line in IMPORTS.items()
            if re.search(rf"{name}(?<![\w.]{name})[.()]", dimensions + body)
        )
        return "".join(f"{section}\n" for section in (imports, dimensions) if section)


def _can_move(value: Any, doc: Doc) -> bool:
    return hasattr(value, "node_fields") and hasattr(value, "ty") and len(doc.parts) > 1


def _in_order(lines: list[_Line]) -> Iterator[_Line]:
    for line in lines:
        yield from line.above
        if line.text is not None:
            yield line


def script(root: Any) -> str:
    """The text of a node, a type or other data."""
    return Printer(root)._joined()[0]


def script_with_ranges(root: Any) -> tuple[str, list[Printed]]:
    """The text, and where it shows each use of each node: in order, and outer before inner."""
    return Printer(root, track=True)._joined()


class _Enough(Exception):
    pass


class _Glimpse(Printer):
    def _out_of_steps(self, open_nodes: list[Any]) -> None:
        raise _Enough


def summary(node: Any) -> str:
    """One short line, in a time that does not depend on the size of `node`."""
    words = [type(node).__name__]
    if inherited(STATEMENTS, type(node)) is None:
        printer = _Glimpse(node)
        printer._steps_left = 60
        with suppress(_Enough):
            text = printer.text(node)
            return f"<{words[0]} {text if len(text) <= 80 else text[:77] + '...'}>"
    name = getattr(node, "name", None) or getattr(node, "name_hint", None)
    words += [identifier(name)[:80]] if isinstance(name, str) else []
    words += [] if node.span is None else [f"at {node.span}"]
    return f"<{' '.join(words)}>"
