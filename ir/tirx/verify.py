"""Checking that a kernel uses each variable only where it is defined.

This runs in every parse, so the walk finds out only that something is wrong, at the least cost;
`_Verifier.explain` then goes over that one statement again.
"""

from __future__ import annotations

import re
from collections.abc import Generator
from typing import Any

from ..display.diagnostics import Diagnostic, DiagnosticError, error
from ..expr import Call, Expr, FloatImm, GlobalVar, IntImm, Op, Range, StringImm, Var
from ..node import Node
from ..numbers.scalar import Binary, Cast
from ..scopes import Scopes
from ..site import span_of
from ..span import Span, on_line
from ..tasks import run
from ..traversal import pre_order, walk
from .nodes import (
    DEVICE_ENTRY,
    AllocBuffer,
    AttrStmt,
    Bind,
    Buffer,
    BufferStore,
    DeclBuffer,
    Evaluate,
    For,
    IfThenElse,
    IterVar,
    PrimFunc,
    SBlock,
    SBlockRealize,
    SeqStmt,
    Stmt,
    TensorLoad,
    TensorRegion,
    While,
)
from .ops import JUMPS

_LONGEST_QUICK_WALK = 400
"""Past this many nodes, an expression may be sharing its operands and is walked with a memo."""
_LEAVES = frozenset({FloatImm, StringImm, GlobalVar, type(None)})
_BINARY = frozenset(
    cls for base in Binary.__subclasses__() for cls in (base, *base.__subclasses__())
)

_THREAD_KEYS = ("thread_extent", "virtual_thread")


def verify(function: PrimFunc) -> list[Diagnostic]:
    """What is ill-formed in `function`, once for each cause."""
    verifier = _Verifier(function)
    verifier.run()
    return verifier.found


class _Verifier:
    def __init__(self, function: PrimFunc) -> None:
        self.function = function
        self.found: list[Diagnostic] = []
        self.reported: set[Any] = set()
        self.scopes = Scopes()
        self.scope = self.scopes.visible
        self.loop_vars: tuple[int, ...] = ()
        """Those of the loops inside the innermost block that has axes."""
        self.hidden: list[tuple[SBlock, tuple[int, ...]]] = []
        """The enclosing blocks that have axes, each with the loop variables that it hides."""
        self.device_code: set[int] = set()

    def run(self) -> None:
        for param in self.function.params:
            self.define(param, self.function)
        for param in self.function.params:
            self.define_dimensions(param)
        scope, trail, uses, define = self.scope, self.scopes.trail, self.uses, self.define
        in_loop = False
        stack: list[Any] = [self.function.body]
        while stack:
            item = stack.pop()
            kind = type(item)
            if kind is BufferStore:
                uses([item.buffer, item.value, *item.indices], item)
            elif kind is tuple:  # The end of a scope, and the state to go back to.
                size, in_loop, self.loop_vars, depth = item
                if size < len(trail):
                    self.scopes.leave(size)
                if depth < len(self.hidden):
                    scope.update(self.hidden.pop()[1])
            elif kind is SeqStmt:
                stack += item.seq[::-1]
            else:
                end = len(trail), in_loop, self.loop_vars, len(self.hidden)
                if kind is For:
                    while type(item) is For:
                        if not (
                            type(item.extent) is type(item.min) is IntImm and item.step is None
                        ):
                            uses([item.min, item.extent, item.step], item)
                        define(item.loop_var, item)
                        item = item.body
                    self.loop_vars += tuple(trail[end[0] :])
                    in_loop = True
                    stack += end, item
                elif kind is SBlockRealize:
                    uses([item.predicate, *item.iter_values], item)
                    stack.append(end)
                    stack += self.block(item.block, in_loop)
                elif kind is IfThenElse:
                    uses([item.condition], item)
                    stack += (end, item.else_case) if item.else_case is not None else ()
                    stack += end, item.then_case
                elif kind is Evaluate:
                    uses([item.value], item)
                    if not in_loop and type(item.value) is Call:
                        self.jump(item)
                elif kind is Bind:
                    uses([item.value, *_dimensions(item.var)], item)
                    define(item.var, item)
                elif kind is DeclBuffer or kind is AllocBuffer:
                    uses([getattr(item, "data", None), *_dimensions(item.buffer)], item)
                    define(item.buffer, item)
                elif kind is AttrStmt:
                    self.attribute(item)
                    stack += end, item.body
                elif kind is SBlock:
                    stack.append(end)
                    stack += self.block(item, in_loop)
                elif bodies := self.by_roles(item):
                    in_loop = in_loop or kind is While
                    stack.append(end)
                    stack += bodies[::-1]

    def uses(self, work: list[Any], statement: Node) -> None:
        """Check the variables in the expressions `work`."""
        scope, count = self.scope, len(work)
        most = count + _LONGEST_QUICK_WALK
        for item in work:
            if id(item) in scope or (kind := type(item)) is IntImm:
                pass
            elif len(work) > most:
                break
            elif kind in _BINARY:
                work += item.a, item.b
            elif kind is TensorLoad:
                if id(item.source) not in scope:
                    break
                if not scope.issuperset(map(id, item.indices)):
                    work += item.indices
            elif kind is TensorRegion:
                if id(item.source) not in scope:
                    break
                for part in item.region:
                    if type(part.extent) is not IntImm or id(part.min) not in scope:
                        work += part.min, part.extent
            elif kind is Call:
                work += item.args
            elif kind is Cast:
                work.append(item.value)
            elif kind not in _LEAVES:
                if isinstance(item, Var) or not isinstance(item, Node) or _definitions(item):
                    break
                work += [part for part in _children(item) if isinstance(part, Expr | Range)]
        else:
            return
        self.explain(work[:count], statement)

    def explain(self, roots: list[Any], statement: Node) -> None:
        def look(item: object, parent: Node) -> Generator[Any, None, None]:
            if isinstance(item, Var):
                self.scopes.relied_on.add(id(item))
                if id(item) not in self.scope:
                    self.not_in_scope(item, parent)
            elif isinstance(item, Expr | Range) and id(item) not in seen:
                seen.add(id(item))
                if id(item) not in self.scopes.checked:
                    self.scopes.checked.add(id(item))
                    start = len(self.scopes.trail)
                    self.scopes.show(map(id, _definitions(item)))
                    yield from (look(part, item) for part in _children(item))
                    self.scopes.leave(start)

        seen: set[int] = set()
        for root in roots:
            run(look(root, statement))

    def define(self, var: Var, statement: Node) -> None:
        if not self.scopes.define(id(var)):
            message = f"`{var.name}` is defined twice"
            problem = error("redefined-variable", message, at=_narrowed(statement, var))
            self.report(var, problem.note("declared here", at=var).help("use a new variable"))

    def define_dimensions(self, buffer: Var) -> None:
        """Matching a buffer defines the new variables in its type."""
        for part in _dimensions(buffer):
            if type(part) is not IntImm:
                for var in (part,) if type(part) is Var else walk(part):
                    if isinstance(var, Var):
                        self.scopes.define(id(var))

    def block(self, block: SBlock, in_loop: bool) -> tuple[Any, ...]:
        """Enter a block, and give what is to be pushed on the stack."""
        if "s_tir" not in self.function.attrs:
            problem = error("block-needs-s-tir", "a block needs an `s_tir` function", at=block)
            self.report("s_tir", problem.help("decorate it with `@T.prim_func(s_tir=True)`"))
        for axis in block.iter_vars:
            dom = axis.dom
            if dom is not None and not (type(dom.extent) is type(dom.min) is IntImm):
                self.uses([dom.min, dom.extent], axis)
            self.define(axis.var, axis)
        for buffer in block.alloc_buffers:
            self.uses(_dimensions(buffer), buffer)
            self.define(buffer, block)
        for match in block.match_buffers:
            self.define_dimensions(match.buffer)
            self.define(match.buffer, match)
        if block.iter_vars:
            self.hidden.append((block, self.loop_vars))
            self.scopes.hide(self.loop_vars)
            self.loop_vars = ()
        for match in block.match_buffers:
            self.uses([match.source], match)
        self.uses([*block.reads, *block.writes], block)
        if block.init is None:
            return (block.body,)
        return (
            block.body,
            (len(self.scopes.trail), in_loop, self.loop_vars, len(self.hidden)),
            block.init,
        )

    def attribute(self, item: AttrStmt) -> None:
        subject = item.node
        self.uses([item.value, subject if isinstance(subject, Expr) else None], item)
        is_new_entry = item.attr_key == DEVICE_ENTRY and id(item) not in self.device_code
        if is_new_entry and "s_tir" not in self.function.attrs:
            from .device.verify import verify_scopes  # Most kernels never need it.

            self.found += verify_scopes(item, self.device_code)
        launches = type(subject) is IterVar and item.attr_key in _THREAD_KEYS
        if launches and id(subject.var) not in self.scope:
            self.scopes.ever.discard(id(subject.var))  # A thread may be launched many times.
            self.define(subject.var, item)

    def by_roles(self, statement: Node) -> list[Stmt]:
        """Check any statement by its fields, and give the statements in it."""
        bodies = []
        for item in pre_order(statement, _clauses):
            parts = _children(item)
            self.uses([part for part in parts if isinstance(part, Expr | Range)], statement)
            for var in _definitions(item):
                self.uses(_dimensions(var), statement)
                self.define(var, statement)
            bodies += [part for part in parts if isinstance(part, Stmt)]
        return bodies

    def jump(self, item: Any) -> None:
        if isinstance(item.value.op, Op) and (word := JUMPS.get(item.value.op)):
            self.report(id(item), error("misplaced", f"`{word}` is not in a loop", at=item))

    def not_in_scope(self, var: Var, parent: Node) -> None:
        place, name = _narrowed(parent, var), f"`{var.name}`" if var.name else "a variable"
        cause: object = var
        if any(id(var) in loops for _, loops in self.hidden):
            cause = var, place.line  # Each line needs an edit of its own.
            message = f"the loop variable {name} is used inside a block that has axes"
            problem = error("loop-variable-in-block", message, at=place)
            axis = f"v{var.name} = T.axis.spatial(extent, {var.name})"
            problem.help(f"use an axis of the block that is bound to it, as in `{axis}`")
        elif id(var) in self.scopes.ever:
            problem = error("out-of-scope", f"{name} is used outside its scope", at=place)
        elif isinstance(var, Buffer):
            problem = error("undefined-variable", f"the buffer {name} has no storage", at=place)
            problem.help("use `T.alloc_buffer`, or `T.decl_buffer(..., data=...)` for a view")
        else:
            problem = error("undefined-variable", f"{name} has no value here", at=place)
            problem.help("make it a parameter, or a dimension of a parameter's buffer")
        self.report(cause, problem.note("declared here", at=var))

    def report(self, cause: object, problem: DiagnosticError) -> None:
        if cause not in self.reported:
            self.reported.add(cause)
            self.found += problem.diagnostics


def _in_role(item: Node, wanted: str) -> list[Any]:
    found: list[Any] = []
    for name, role, _ in item.node_fields:
        if role == wanted and name != "ty":
            value = getattr(item, name)
            found += value if type(value) is tuple else (value,)
    return [part for part in found if isinstance(part, Node)]


def _children(item: Node) -> list[Any]:
    return _in_role(item, "child")


def _clauses(item: Node) -> list[Any]:
    """The parts of a statement that are neither values nor statements, such as an axis."""
    return [part for part in _children(item) if not isinstance(part, Expr | Range | Stmt)]


def _definitions(item: Node) -> list[Any]:
    return _in_role(item, "definition")


def _dimensions(var: Var) -> list[Expr]:
    if not isinstance(var, Buffer):
        return []
    ty = var.ty
    return [*ty.shape, *ty.strides, ty.elem_offset, *ty.allocated_addr]


def _narrowed(place: Node, var: Var) -> Span:
    """The first mention of `var` in the text of `place` or, failing that, all of it."""
    span = span_of(place)
    text = span.text
    found = var.name and re.search(rf"(?<![\w.\"']){re.escape(var.name)}(?![\w\"'])", text)
    if not found:
        return span
    before = text[: found.start()]
    line = span.line + before.count("\n")
    column = len(before) - before.rfind("\n") + (span.column - 1 if line == span.line else 0)
    return on_line(span, line, column, len(var.name))
