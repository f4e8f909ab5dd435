"""Applying print rules, with explicit stacks, and joining their lines into a text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib import import_module
from itertools import accumulate
from typing import Any

from ..built_in import SCALAR_SPELLING
from ..display.diagnostics import DiagnosticError, error
from .direct import (
    LONG_TEXT_AT_ONCE,
    SHORT_TEXT,
    Show,
    TooBigError,
    Writer,
    as_doc,
    at_once,
    writer_of,
)
from .doc import ANY, LAMBDA, Doc, Part, code, split
from .lines import Line, Lines, header
from .lines import Printed as Printed
from .names import Names, Scopes, identifier
from .rules import STATEMENTS, WRITERS, Rule, inherited, inherited_statement, writer_for
from .size import CHARACTERS_PER_STEP, allowed_steps, too_large

_STEPS_BEFORE_SIZE_CHECK = 200_000
# Python cannot read 200 open brackets, or a chain of some thousand operators. So at 40 brackets or
# 200 operators, the rest of an expression moves to a line of its own.
_DEEPEST, _BRACKET_DEPTH = 200, 5
_NEVER_DEEP = -(1 << 60)
_CHARACTERS_PER_NODE = 8
"""The steps of a line that is written at once are not counted, but estimated from this."""
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What a rule raises for a node that no parser makes, but a pass or an edited archive can."""


@cache
def _load_scalar_rules() -> None:
    import_module(f"..{SCALAR_SPELLING}", __package__)


def _filled(p: Printer, given: tuple[str, tuple[Any, ...]], show: Show) -> str:
    template, values = given
    text, slots = split(template)
    if len(values) == 1 == len(slots):
        return f"{text}{show(p, values[0], slots[0][0])}{slots[0][1]}"
    for value, (lowest, after) in zip(values, slots, strict=True):
        text = f"{text}{show(p, value, lowest)}{after}"
    return text


def _signature(p: Printer, given: tuple[str, list[Any], object], show: Show) -> str:
    name, parameters, returns = given
    texts = []
    for each in parameters:
        if type(each) is tuple:
            texts.append(f"{show(p, each[0])}: {show(p, each[1])}")
        else:
            texts.append(show(p, each))
    ending = ":" if returns is None else f" -> {show(p, returns)}:"
    return f"def {identifier(name)}({', '.join(texts)}){ending}"


class _FunctionBlock:
    def __init__(self, printer: Printer) -> None:
        self._printer = printer

    def __enter__(self) -> None:
        self._printer._lines.__enter__()
        self._printer._functions += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        printer = self._printer
        printer._lines.__exit__(kind, error, traceback)
        printer._functions -= 1
        if not printer._functions:
            printer.names.forget()


class Printer:
    """What a rule writes to. `context` is where rules leave facts for each other, with `note`."""

    def __init__(self, root: Any, track: bool = False) -> None:
        _load_scalar_rules()
        self.root = root
        self.context: dict[Any, Any] = {}
        self.writers = WRITERS
        self.operands: list[Part] = []
        self.long_text_left = LONG_TEXT_AT_ONCE
        """`writers`, `operands` and `long_text_left` are the state of `show`."""
        self._tracks = track
        self._scopes = Scopes()
        self.names = Names(self._scopes, may_inline=not track)
        self._lines = Lines(self._scopes)
        self._functions = 0
        self._is_program = False
        self._dimensions: dict[str, None] = {}
        self._not_dimensions: set[str] = set()
        self._statement = root
        self._shown: list[Any] = []
        self._steps_left = _STEPS_BEFORE_SIZE_CHECK
        self._more_steps: Iterator[int] | None = None

    def line(self, template: str = "", *values: object) -> None:
        """Write `template` with a value in place of each `{}`."""
        if values:
            self.write(_filled, (template, values))
        else:
            self._lines.texts.append(template and self._lines.indent + template)

    def write(self, write: Writer, value: object) -> None:
        """Write the line that `write(p, value, show)` gives, as a direct rule would."""
        lines, scopes = self._lines, self._scopes
        if self._steps_left > 0 and self.names.may_inline:
            name_count, change_count = len(scopes.names), len(scopes.changes)
            try:
                text: str = write(self, value, at_once)  # type: ignore[assignment]
                self._steps_left -= len(text) // _CHARACTERS_PER_NODE + 1
                return lines.texts.append(text and lines.indent + text)
            except (TooBigError, RecursionError):
                scopes.undo(name_count, change_count)
                self.long_text_left = LONG_TEXT_AT_ONCE
        deep: list[tuple[str, Any]] | None = [] if self._functions else None
        text, ranges = self._render(as_doc(write, self, value), lines.indent, deep)
        lines.ranges[len(lines.texts)] = ranges
        lines.texts.append(text)
        if deep:
            parts = [  # Rendering one may add another.
                self._render(code(f"{name} = I.meta_var({{}})", node), lines.indent, deep)
                for name, node in deep
            ]
            lines.add_above_last(reversed(parts))

    def block(self, template: str, *values: object) -> AbstractContextManager[None]:
        """Write a line and a colon. Within the `with`, lines are indented and names are local."""
        lines = self._lines
        if values:
            self.write(_filled, (f"{template}:", values))
        else:
            lines.texts.append(f"{lines.indent}{template}:")
        return lines

    def indented(self) -> AbstractContextManager[None]:
        """Like `block`, below a line that is already written."""
        return self._lines

    def function(
        self, decorator: object, name: str, parameters: Iterable[Any], returns: object = None
    ) -> AbstractContextManager[None]:
        """Like `block`, for a decorated `def`. Define its parameters first, inside a `scope`.

        A parameter may be a pair of a variable and its annotation.
        """
        self.decorator(decorator)
        self.write(_signature, (name, list(parameters), returns))
        return _FunctionBlock(self)

    def decorator(self, value: object) -> None:
        """Write `@value`; a string is code here. That makes the text a program, with imports."""
        self._is_program = True
        if type(value) is str:
            self._lines.texts.append(f"{self._lines.indent}@{value}")
        else:
            self.line("@{}", value)

    def also_shows(self, *nodes: object) -> None:
        """Give the range of the current statement to nodes that get no text of their own.

        Call it before the rule's first `yield`.
        """
        if self._tracks:
            self._shown += nodes

    def scope(self) -> Scopes:
        """Names, notes and overrides last to the end of the `with`, or of the enclosing block."""
        return self._scopes

    def note(self, key: object, value: object) -> None:
        """Set `context[key]` for the rest of the scope."""
        self._scopes.set(self.context, key, value)

    def override(self, cls: type, rule: Rule) -> None:
        """Print expressions of exactly this class by `rule` for the rest of the scope."""
        if self.writers is WRITERS:
            self.writers = WRITERS.copy()
        self._scopes.set(self.writers, cls, writer_of(rule))

    def writer(self, cls: type) -> Writer:
        """How a value of this class is printed now."""
        return self.writers.get(cls) or self.writers.setdefault(cls, writer_for(cls))

    def define(self, variable: Any, hint: str | None = None) -> Doc:
        """Give `variable` a valid and unique name, by default after its `.name`."""
        name = self.names.scoped(variable.name if hint is None else hint, variable)
        return Doc([name], node=variable)

    def fresh(self, hint: str) -> Doc:
        """A valid and unique name that belongs to no variable."""
        return Doc([self.names.scoped(hint)])

    def alias(self, variable: object, text: str) -> None:
        """Print `variable` as `text`, a dotted name, for the rest of the scope."""
        self.names.may_inline &= len(text) < SHORT_TEXT
        self._scopes.set(self.names.of, id(variable), text)

    def is_defined(self, variable: object) -> bool:
        return id(variable) in self.names.of or id(variable) in self.names.of_lasting

    def dimension(self, variable: Any, type_var: bool = True) -> Doc:
        """Define a symbolic size, which the text declares once at its top as a `TypeVar`.

        With `type_var=False` it is not declared, and gets a name that no `TypeVar` has.
        """
        avoid = self._not_dimensions if type_var else self._dimensions
        name = self.names.scoped(variable.name, variable, avoid)
        if type_var:
            self._dimensions[name] = None
        else:
            self._not_dimensions.add(name)
        return Doc([name], node=variable)

    def hide_from_dimensions(self, names: Iterable[str]) -> None:
        """Keep any `TypeVar` from having these names, which a class body is about to bind."""
        self._not_dimensions.update(names)

    def declarations(self, declare: Callable[[Any], Any]) -> None:
        """Keep this place for a line `name = declare(variable)` for each undefined variable."""
        lines = self._lines
        self.note(Printer.declarations, (len(lines.texts), lines.indent, declare))
        lines.texts.append(None)

    def name(self, variable: Any) -> str:
        """The name of a variable. One that nothing defines is named and declared now."""
        name = self.names.of.get(id(variable)) or self.names.of_lasting.get(id(variable))
        if name is None:
            name = self.names.lasting(variable.name, variable)
            if Printer.declarations in self.context:
                place, indent, declare = self.context[Printer.declarations]
                line = self._render(code("{} = {}", variable, declare(variable)), indent)
                self._lines.above.setdefault(place, []).append(line)
        return name

    def text(self, value: object) -> str:
        """`value` printed now, for the rare rule that needs it inside a string."""
        return self._render(code("{}", value), "")[0]

    def _out_of_steps(self, open_nodes: list[Any]) -> None:
        self._more_steps = self._more_steps or allowed_steps(self.root)
        for steps in self._more_steps:
            self._steps_left += steps
            if self._steps_left > _STEPS_BEFORE_SIZE_CHECK:
                return
        if self._steps_left <= 0:
            places = (self._statement, *open_nodes, self.root)
            raise too_large(next((each for each in places if hasattr(each, "node_fields")), None))

    def _render(self, doc: Doc, indent: str, deep: list[tuple[str, Any]] | None = None) -> Line:
        """The text of any line, with an explicit stack."""
        pieces = [indent]
        marks: list[tuple[Any, int, int]] = []
        track = self._tracks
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
                cls = type(value)
                result = value if cls is Doc else as_doc(self.writer(cls), self, value)
                node = value if hasattr(value, "node_fields") else result.node
                if depth > _DEEPEST and deep is not None and _can_move(value, result):
                    deep.append((self.names.lasting("part"), value))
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
        offsets = [0, *accumulate(map(len, pieces))] if marks else []
        return "".join(pieces), [Printed(node, offsets[a], offsets[b]) for node, a, b in marks]

    def _tracked(self, node: object) -> Iterator[Any]:
        """Apply a statement's rule, and record which lines show the statement."""
        first = len(self._lines.texts)
        shown = self._shown = [node]
        yield from inherited_statement(self, node) or ()
        nodes = [each for each in shown[::-1] if hasattr(each, "node_fields")]
        self._lines.statements += [(each, first, len(self._lines.texts)) for each in nodes]

    def _write(self) -> None:
        """Apply the rule of each statement, and of those that it yields."""
        rules, other = ({}, Printer._tracked) if self._tracks else (STATEMENTS, inherited_statement)
        stack: list[Iterator[Any]] = [iter((self.root,))]
        while stack:
            for node in stack[-1]:
                self._statement = node
                if children := rules.get(type(node), other)(self, node):
                    stack.append(iter(children))
                    break
            else:
                stack.pop()

    def _joined(self) -> tuple[str, list[Printed]]:
        try:
            self._write()
        except _MALFORMED as failure:
            cause = f"{type(failure).__name__}: {str(failure)[:200]}"
            at = self._statement if hasattr(self._statement, "node_fields") else None
            problem = error("bad-argument", f"this cannot be printed: {cause}", at=at)
            raise problem.help("a node in it is malformed, or its print rule is wrong") from failure
        body = self._lines.joined()
        top = header(self._dimensions, body) if self._is_program else ""
        return top + body, self._lines.printed(len(top)) if self._tracks else []


def _can_move(value: object, doc: Doc) -> bool:
    return hasattr(value, "node_fields") and hasattr(value, "ty") and len(doc.parts) > 1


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
        with suppress(_Enough, DiagnosticError, *_MALFORMED):
            text = printer.text(node)
            return f"<{words[0]} {text if len(text) <= 80 else text[:77] + '...'}>"
    name = getattr(node, "name", None) or getattr(node, "name_hint", None)
    words += [identifier(name)[:80]] if isinstance(name, str) else []
    words += [] if node.span is None else [f"at {node.span}"]
    return f"<{' '.join(words)}>"
