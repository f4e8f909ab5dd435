"""What the evaluator knows of each name and expression, in the words that an editor shows."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...ir.expr import Expr, Var
from ...ir.relax.types import type_text
from ...ir.site import span_of
from ...ir.span import Span
from ...ir.tirx.nodes import Buffer, SBlockRealize, TensorRegion
from ...ir.traversal import walk
from ...ir.types import PrimType
from ...parser import Binding
from ...parser.driver import COMPREHENSIONS, Evaluator, ModuleReference, walk_syntax
from ...script.relax.dialect import RelaxDialect
from ..static.recovery import Check
from ..static.stand_ins import UNKNOWN_NAME


class Fact(NamedTuple):
    """About the text at `span`. It is defined at `target`, or is the module's `member`."""

    span: Span
    text: str | None = None
    target: Span | None = None
    member: str | None = None
    hint: str | None = None


class _Sighting(NamedTuple):
    span: Span
    entry: object
    name: str | None
    is_exact: bool
    wants_hint: bool = False


def _parts(syntax: ast.AST) -> Iterator[ast.AST]:
    return walk_syntax([syntax], without=(ast.stmt, ast.Lambda, *COMPREHENSIONS))


def _is_target(node: ast.AST) -> bool:
    return isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store)


class Recorder:
    """Observes a check. Values are described at the end, as a scalar's type grows until then."""

    def __init__(self) -> None:
        self._facts: list[Fact] = []
        self._sightings: list[_Sighting] = []
        self._named_at: dict[int, Span] = {}
        self._headers: dict[Evaluator, list[ast.AST]] = {}
        """The names of a signature, a loop or a `with`, which get values when its body begins."""
        self._check: Check | None = None

    def at_statement(self, check: Check, evaluator: Evaluator, statement: ast.stmt) -> None:
        self._check = check
        if evaluator.builder is None:
            return
        if evaluator not in self._headers:
            self._headers[evaluator] = list(_parts(evaluator.definition))
        self._see_names(check, evaluator, self._headers[evaluator])
        parts = [] if hasattr(statement, "decorator_list") else list(_parts(statement))
        has_body = isinstance(statement, ast.For | ast.With)
        self._headers[evaluator] = list(filter(_is_target, parts)) if has_body else []
        self._see_names(check, evaluator, (part for part in parts if not _is_target(part)))

    def after_statement(self, check: Check, evaluator: Evaluator, statement: ast.stmt) -> None:
        if evaluator.builder is None:
            return
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
            hint = type(statement) is ast.Assign and isinstance(evaluator.dialect, RelaxDialect)
            self._see_names(check, evaluator, filter(_is_target, _parts(statement)), hint)
        elif isinstance(statement, ast.With) and check.first is None:
            for made in getattr(evaluator.dialect, "statements", ())[-1:]:
                if isinstance(made, SBlockRealize) and span_of(made).line == statement.lineno:
                    span = evaluator.origin.span(statement.items[0].context_expr)
                    self._facts.append(Fact(span, _block_text(made)))

    def at_value(self, check: Check, evaluator: Evaluator, syntax: ast.expr, value: object) -> None:
        if isinstance(value, Expr):
            name = syntax.id if isinstance(syntax, ast.Name) else None
            span = evaluator.origin.span(syntax)
            self._sightings.append(_Sighting(span, value, name, not check.is_doubtful))

    def _see_names(
        self, check: Check, evaluator: Evaluator, nodes: Iterable[ast.AST], hint: bool = False
    ) -> None:
        for node in nodes:
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                if type(evaluator.scope.find(node.value.id)) is ModuleReference:
                    self._facts.append(Fact(evaluator.origin.span(node), member=node.attr))
            elif isinstance(node, ast.Name | ast.arg):
                name = node.id if isinstance(node, ast.Name) else node.arg
                entry, at = evaluator.scope.find(name), evaluator.origin.span(node)
                span = Span(at.source_name, at.line, at.column, at.line, at.column + len(name))
                variable = _variable(entry) if _is_target(node) else None
                if variable is not None and span_of(variable).line >= at.line:
                    self._named_at.setdefault(id(variable), span)
                self._sightings.append(_Sighting(span, entry, name, name not in check.names, hint))

    def facts(self) -> list[Fact]:
        found = list(self._facts)
        for span, entry, name, is_exact, wants_hint in self._sightings:
            variable = _variable(entry)
            value = entry if variable is None else variable
            if isinstance(value, Expr):
                text = self._described(value, is_exact, is_scalar=value is not entry)
                target = None if variable is None else self._named_at.get(id(value), value.span)
                hint = text if wants_hint and type(value.ty) is not PrimType else None
                shown = f"{name}: {text}" if name and text else text
                found.append(Fact(span, shown, target, hint=hint))
        return found

    def _described(self, value: Expr, is_exact: bool, is_scalar: bool) -> str | None:
        guesses = self._check.guards.buffers.guesses(value) if self._check else None
        if isinstance(value, Buffer) and not is_scalar and (is_exact or guesses is not None):
            return _buffer_text(value, guesses or set())
        if not is_exact or isinstance(value, TensorRegion):
            return None
        ty = value.ty.dtype if is_scalar and isinstance(value, Buffer) else value.ty
        return str(ty) if type(ty) is PrimType else type_text(ty)


def _variable(entry: object) -> Var | None:
    """The variable that a name stands for, if it is one."""
    held = entry.target if type(entry) is Binding else entry
    return held if isinstance(held, Var) else None


def _buffer_text(buffer: Buffer, guesses: set[str]) -> str:
    def extent(size: Expr) -> str:
        is_guess = any(getattr(part, "name", None) == UNKNOWN_NAME for part in walk(size))
        return UNKNOWN_NAME if is_guess else str(size)

    ty = buffer.ty
    shape = ", ".join(map(extent, ty.shape)) + "," * (len(ty.shape) == 1)
    dtype = UNKNOWN_NAME if "dtype" in guesses else f'"{ty.dtype}"'
    scope = UNKNOWN_NAME if "scope" in guesses else f'"{ty.storage_scope}"'
    return f"T.Buffer(({shape}), {dtype}, scope={scope})"


def _block_text(made: SBlockRealize) -> str:
    regions = {"reads": made.block.reads, "writes": made.block.writes}
    return "\n".join(f"T.{name}({', '.join(map(str, each))})" for name, each in regions.items())
