"""Collects the statements of a `prim_func` into nested blocks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr, IntImm, Var
from ...ir.node import Node
from ...ir.site import Mark, current, here, placed_at
from ...ir.tirx.nodes import Buffer, Evaluate, SeqStmt, Stmt
from ...ir.types import INT32
from ...parser import Dialect

Domains = list[tuple[Expr, Expr]]
"""The start and the extent of each loop in a nest."""


class Frame:
    """Something that encloses statements: a loop, a block, an attribute.

    Besides `with`, one that is `open_ended` can be a statement, and then encloses the rest of
    its block.
    """

    __slots__ = ()
    open_ended = False
    runs_once = True
    """False if the body runs on a condition, or repeatedly."""
    may_repeat = True
    """Read if `runs_once` is false: True for a loop, where sums grow, and False for a branch."""
    spelling = ""

    def known_domains(self) -> Domains | None:
        """The loops that it makes; None if the number of turns is not known."""
        return None

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        """Called before the body, for the values of `as`."""
        return ()

    def wrap(self, builder: Builder, body: Stmt) -> Stmt | None:
        """The statement for the finished body, if it makes one."""
        raise NotImplementedError

    def __enter__(self) -> Any:
        """For plain Python helpers. Parsed code goes through the dialect."""
        builder = Builder.active(self.spelling)
        values = self.enter(builder)
        if self.may_repeat and not self.runs_once:
            builder.open_loops.append(self.known_domains())
        builder.begin()
        return values[0] if len(values) == 1 else values

    def __exit__(self, *exception: object) -> None:
        builder = Builder.active()
        if self.may_repeat and not self.runs_once:
            builder.open_loops.pop()
        builder.emit_wrapped(self, builder.end())


class Builder(Dialect):
    """The state that the `T.` functions share while a function is parsed."""

    # CPython is slower to find the methods of an object with over 30 names in its `__dict__`.
    __slots__ = (
        "_enclosing", "_open_ended", "attrs", "block_suffix", "blocks", "branches", "has_blocks",
        "let_values", "loop_domains", "matched_handles", "open_loops", "params", "root_allocations",
        "s_tir", "statements", "substituted", "thread_tags", "unbound", "unstated_regions",
    )  # fmt: skip
    language = "a `prim_func`"
    quoted_dtype = INT32

    def start(self) -> None:
        self.s_tir = bool(self.options.get("s_tir"))
        self.params: list[Var] = []
        self.attrs: dict[str, Any] = {}
        self.statements: list[Stmt] = []
        self._enclosing: list[tuple[list[Stmt], list[tuple[int, Frame, Mark]] | None]] = []
        self._open_ended: list[tuple[int, Frame, Mark]] | None = None
        self.blocks: list[Any] = []
        """The open `T.sblock`s, outermost first."""
        self.branches: dict[int, list[Stmt]] = {}
        """The finished branches of each open `T.If`, by its nesting."""
        self.has_blocks = False
        self.root_allocations: list[Buffer] = []
        self.unstated_regions: dict[int, dict[str, Any]] = {}
        """By block, the inferred fields, which a function's own root block leaves empty."""
        self.open_loops: list[Domains | None] = []
        """The domains of each loop around the text being parsed; None for one like `while`."""
        self.loop_domains: dict[int, tuple[Expr, Expr]] = {}
        self.thread_tags: dict[int, tuple[Var, str]] = {}
        self.matched_handles: dict[int, tuple[Var, Buffer]] = {}
        self.unbound: dict[int, Var] = {}
        """The variables that were made with a name, until they are first assigned to one."""
        self.let_values: dict[int, Expr] = {}
        """The value of each immutable variable."""
        self.substituted: dict[int, Node] = {}
        self.block_suffix = ""

    def substitute(self, values: Iterable[Node]) -> None:
        """Let these be evaluated at each use. A load of a scalar then stands for that scalar."""
        self.substituted.update((id(value), value) for value in values)

    @property
    def nesting(self) -> int:
        return len(self._enclosing)

    def emit(self, statement: Stmt) -> None:
        self.statements.append(statement)

    def emit_wrapped(self, frame: Frame, body: Stmt) -> None:
        statement = frame.wrap(self, body)
        if isinstance(statement, SeqStmt):
            self.statements += statement.seq
        elif statement is not None:
            self.statements.append(statement)

    def begin(self) -> None:
        self._enclosing.append((self.statements, self._open_ended))
        self.statements, self._open_ended = [], None

    def end(self) -> Stmt:
        """Close the innermost block, and give its statements as one."""
        statements = self.statements
        while self._open_ended:
            start, frame, place = self._open_ended.pop()
            with placed_at(place):
                body = sequence(statements[start:])
                del statements[start:]
                self.emit_wrapped(frame, body)
        self.statements, self._open_ended = self._enclosing.pop()
        return statements[0] if len(statements) == 1 else sequence(statements)

    def open(self, frame: Frame) -> Any:
        """Let `frame` enclose the rest of the current block."""
        if not frame.open_ended:
            keyword = "for i in" if hasattr(frame, "variable_types") else "with"
            problem = error("misplaced", f"{frame.spelling} needs a body")
            raise problem.help(f"write `{keyword} {frame.spelling.strip('`')}(...):`")
        values = frame.enter(self)
        self._open_ended = self._open_ended or []
        self._open_ended.append((len(self.statements), frame, here()))
        return values[0] if values else None


def sequence(statements: list[Stmt]) -> Stmt:
    if len(statements) > 1:
        return SeqStmt.unchecked(tuple(statements))
    return statements[0] if statements else Evaluate(IntImm(0, INT32))


def new_variable(name: str, ty: Any) -> Var:
    """A variable that its first assignment declares, even if it has a name of its own."""
    variable, cursor = Var(name, ty), current()
    if name and cursor is not None and isinstance(cursor.builder, Builder):
        cursor.builder.unbound[id(variable)] = variable
    return variable


def active(what: str) -> Builder:
    """The builder of the function being parsed. `what` names the caller, for the error."""
    cursor = current()
    builder = cursor and cursor.builder
    return builder if isinstance(builder, Builder) else Builder.active(what)
