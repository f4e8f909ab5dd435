"""Assignment: unpacking, augmented forms, and updates that a block would lose."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from itertools import islice
from typing import Any, NoReturn

from ..ir.display.diagnostics import NOTHING, DiagnosticError, error, plural
from ..ir.expr import Var, christen, describe
from ..ir.foreign import adopt
from ..ir.node import Node
from ..ir.site import Mark
from .evaluator import Evaluator, rule
from .expressions import BINARY_SYMBOLS, attribute_of, operate
from .loops import OpenLoop
from .mutation import Watched
from .reporting import narrow
from .scope import POISON, UNBOUND, Binding, Poisoned, Scope

_SEQUENCES = ast.Tuple, ast.List


def unpacked(evaluator: Evaluator, target: ast.Tuple | ast.List, value: Any) -> Any:
    """Pair each part of `target` with its value."""
    parts = target.elts
    is_paired = type(value) in (list, tuple) and len(value) == len(parts)
    if is_paired and ast.Starred not in map(type, parts):
        return zip(parts, value)  # noqa: B905
    evaluator.syntax = target
    stars = [k for k, part in enumerate(parts) if isinstance(part, ast.Starred)]
    if len(stars) > 1:
        raise error("bad-unpacking", "only one target can be starred")
    if not hasattr(value, "__iter__") or (isinstance(value, Var) and not _has_members(value)):
        message = f"cannot unpack {describe(value)} into {plural(len(parts), 'name')}"
        raise error("bad-unpacking", message)
    items = list(islice(evaluator.policy.iterate(value), None if stars else len(parts) + 1))
    if len(items) < len(parts) - len(stars) or (len(items) > len(parts) and not stars):
        count = len(value) if isinstance(value, tuple | list) else len(items)
        message = f"cannot unpack {plural(count, 'value')} into {plural(len(parts), 'name')}"
        raise error("bad-unpacking", message)
    for star in stars:
        end = len(items) - (len(parts) - star - 1)
        items[star:end] = [items[star:end]]
    return zip([p.value if isinstance(p, ast.Starred) else p for p in parts], items, strict=True)


def _has_members(value: Var) -> bool:
    return "unpack" in value.ty.operators


def introduce(evaluator: Evaluator, target: ast.expr, value: object) -> None:
    """Bind the target of a loop, a comprehension or a `with`, without asking the dialect."""
    if type(target) is ast.Name:
        if type(value) is Var and value.name:
            evaluator.scope.bind(target.id, value)
            return
        if evaluator.crossing:
            value = adopt(value)
        if isinstance(value, Var):
            christen(value, target.id)
        evaluator.bind(target.id, value)
    elif isinstance(target, _SEQUENCES):
        for part, item in unpacked(evaluator, target, value):
            introduce(evaluator, part, item)
    else:
        evaluator.syntax = target
        raise evaluator.dialect.unsupported("a target that is not a name")


def assign(evaluator: Evaluator, statement: ast.AST, target: ast.expr, value: object) -> None:
    if isinstance(target, ast.Name):
        assign_name(evaluator, statement, target.id, value)
    elif isinstance(target, ast.Subscript):
        rules, inner, index = evaluator.rules, target.value, target.slice
        owner = rules[type(inner)](evaluator, inner)
        _store(evaluator, statement, target, owner, rules[type(index)](evaluator, index), value)
    elif isinstance(target, _SEQUENCES):
        for part, item in unpacked(evaluator, target, value):
            if type(part) is ast.Name:
                assign_name(evaluator, statement, part.id, item)
            else:
                assign(evaluator, statement, part, item)
    elif isinstance(target, ast.Attribute):
        previous = attribute_of(evaluator, evaluator.evaluate(target.value), target)
        _update_attribute(evaluator, statement, target, previous, value)
    else:
        evaluator.syntax = target
        raise error("syntax-error", "a starred target must be in a tuple or a list")


def assign_name(evaluator: Evaluator, statement: ast.AST, name: str, value: object) -> None:
    scope = evaluator.scope
    previous = scope.find(name)
    evaluator.syntax = statement
    if not isinstance(value, Node):
        value = adopt(value)
    if previous is UNBOUND:
        evaluator.bind(name, evaluator.dialect.bind(name, value, None))
        return
    is_rebound = True
    if type(previous) is Binding and previous.target is None:
        if previous is POISON and scope.depths.get(name, 0) < scope.depth:
            raise Poisoned  # The failed outer name may be a variable to update.
        is_rebound = type(previous.read) is Watched or name in scope.depths
        previous = previous.read.value() if type(previous.read) is Watched else None
    declares = type(value) is Var and not value.name
    bound = evaluator.dialect.bind(name, value, previous)
    if is_rebound and evaluator.dialect.scopes_blocks:
        if bound is previous and (previous is not None or scope.find(name) is None):
            if type(previous) is Binding:
                _note_update(evaluator, statement, name, previous)
            return
        if not declares:
            refuse_lost_update(evaluator, evaluator.loops, statement, name)
    evaluator.bind(name, bound)


def _note_update(evaluator: Evaluator, statement: ast.AST, name: str, variable: Binding) -> None:
    """Note an inline function's update of an outer variable, where Python would bind a local."""
    if type(variable.read) is Overwritten:
        variable.read = variable.read.read
    scope = evaluator.scope
    if evaluator.expanding and name not in scope.depths and name not in scope.shared:
        function = scope.function
        if function is not None and not _is_read_first(function, statement, name):
            evaluator.overwritten[name] = variable, Mark(statement, evaluator.origin)


def _is_read_first(function: ast.AST, statement: Any, name: str) -> bool:
    end = statement.end_lineno, statement.end_col_offset
    uses = (node for node in ast.walk(function) if isinstance(node, ast.Name) and node.id == name)
    reads = (node for node in uses if isinstance(node.ctx, ast.Load))
    return isinstance(statement, ast.AugAssign) or any(
        (n.lineno, n.col_offset) < end for n in reads
    )


class Overwritten:
    """Refuses a read of a variable that TVM lets an inline function update and Python does not."""

    __slots__ = ("name", "place", "read")

    def __init__(self, name: str, read: Callable[[], Any], place: Mark) -> None:
        self.name = name
        self.read = read
        self.place = place

    def __call__(self) -> NoReturn:
        name = self.name
        message = f"an inline function assigns its own `{name}` in Python, but this one in TVM"
        problem = error("ambiguous-assignment", message).note("it is assigned here", at=self.place)
        raise problem.help(f"there, write `nonlocal {name}` to update this one, or rename it")


def refuse_reads_of_overwritten(inner: Evaluator, caller: Evaluator) -> None:
    """After an inline call, refuse reads of the variables that it assigned without `nonlocal`.

    TVM updates such a variable and Python does not, which matters only if the caller reads it.
    """
    for name, (variable, place) in inner.overwritten.items():
        variable.read = Overwritten(name, variable.read, place)
        call = caller.syntax.lineno, caller.syntax.col_offset
        for loop in caller.loops:
            read = loop.first_read(name, caller.scope)
            is_earlier = read and read.id == name and (read.lineno, read.col_offset) < call
            if is_earlier and caller.scope.depths.get(name, 0) <= loop.depth:
                caller.syntax = read
                variable.read()


def refuse_lost_update(
    evaluator: Evaluator, loops: list[OpenLoop], statement: Any, name: str
) -> None:
    """Refuse to rebind a name that the loop's next iteration would read, and find unchanged."""
    depth = evaluator.scope.depths.get(name, -1)
    losing = (loop for loop in loops if not loop.is_unrolled and name not in loop.carried)
    loop = next((loop for loop in losing if depth <= loop.depth), None)
    read = loop and loop.first_read(name, evaluator.scope)
    if read and (read.lineno, read.col_offset) < (statement.end_lineno, statement.end_col_offset):
        problem = error(
            "lost-update", f"this makes a new `{name}`, which ends with the loop's turn"
        )
        problem.note("the next turn would read the old value here", Mark(read, evaluator.origin))
        raise problem.help(f"to update it in a loop, give `{name}` a number before the loop")


def _store(
    evaluator: Evaluator, statement: Any, target: ast.Subscript, owner: Any, index: Any, value: Any
) -> None:
    evaluator.syntax = statement
    try:
        evaluator.dialect.store(owner, index, value)
    except DiagnosticError as problem:
        operands = (target.slice, index), (target.value, owner), (_source(statement), value)
        narrow(problem, evaluator.origin, operands)
        raise


def _source(statement: ast.AST) -> ast.AST:
    return getattr(statement, "value", None) or statement


def _update_attribute(
    evaluator: Evaluator, statement: ast.AST, target: ast.Attribute, previous: object, value: object
) -> None:
    """An attribute can be assigned if it holds a variable, which the dialect then updates."""
    evaluator.syntax = statement
    if not isinstance(previous, Node) or (
        evaluator.dialect.bind(target.attr, value, previous) is not previous
    ):
        raise evaluator.dialect.unsupported("assignment to an attribute that is not a variable")


def _changes_state(scope: Scope, targets: list[ast.expr]) -> bool:
    """Whether assigning to these could change what a value that is yet to be used reads."""
    for target in targets:
        if type(target) is ast.Name:
            entry = scope.find(target.id)
            if entry.target is not None if type(entry) is Binding else isinstance(entry, Node):
                return True
        elif isinstance(target, _SEQUENCES):
            if _changes_state(scope, target.elts):
                return True
        elif type(target) is not ast.Starred:
            return True
    return False


def _held(evaluator: Evaluator, value: Any) -> Any:
    if type(value) in (tuple, list):
        held = [_held(evaluator, item) for item in value]
        return value if all(map(operator.is_, held, value)) else type(value)(held)
    return evaluator.dialect.hold(value) if isinstance(value, Node) else value


@rule(ast.Assign)
def _plain(evaluator: Evaluator, statement: ast.Assign) -> None:
    if evaluator.class_settings is not None:
        evaluator.class_fields.append(statement)
    source = statement.value
    value = evaluator.rules[type(source)](evaluator, source)
    targets = statement.targets
    try:
        is_several = len(targets) > 1 or type(targets[0]) in _SEQUENCES
        if is_several and _changes_state(evaluator.scope, targets):
            evaluator.syntax = statement
            value = _held(evaluator, value)
        for target in targets:
            assign(evaluator, statement, target, value)
    except DiagnosticError as problem:
        narrow(problem, evaluator.origin, [(source, value)])
        raise


@rule(ast.AugAssign)
def _augmented(evaluator: Evaluator, statement: ast.AugAssign) -> None:
    target = statement.target

    def updated(old: object) -> Any:
        change = evaluator.evaluate(statement.value)
        symbol = BINARY_SYMBOLS[type(statement.op)]
        # Python changes the object in place, under all of its names.
        if isinstance(old, list | dict | set):
            evaluator.syntax = statement
            raise evaluator.dialect.unsupported(f"`{symbol}=` on {describe(old)}")
        return operate(evaluator, statement, symbol, old, change, target, statement.value)

    if isinstance(target, ast.Name):
        assign_name(evaluator, statement, target.id, updated(evaluator.evaluate(target)))
    elif isinstance(target, ast.Subscript):
        owner, index = evaluator.evaluate(target.value), evaluator.evaluate(target.slice)
        old = operate(evaluator, target, "[]", owner, index, target.value, target.slice)
        _store(evaluator, statement, target, owner, index, updated(old))
    else:
        old = evaluator.evaluate(target)
        _update_attribute(evaluator, statement, target, old, updated(old))


@rule(ast.AnnAssign)
def _annotated(evaluator: Evaluator, statement: ast.AnnAssign) -> None:
    target, source = statement.target, statement.value
    if not isinstance(target, ast.Name):
        evaluator.syntax = target
        raise evaluator.dialect.unsupported("an annotation on anything but a name")
    if evaluator.class_settings is not None:
        evaluator.class_fields.append(statement)
    name, written = target.id, statement.annotation
    value = NOTHING if source is None else evaluator.rules[type(source)](evaluator, source)
    if not evaluator.dialect.reads_annotations:
        if source is not None:
            assign_name(evaluator, statement, name, value)
        return
    annotation = evaluator.rules[type(written)](evaluator, written)
    evaluator.syntax = statement
    try:
        bound = evaluator.dialect.bind_annotated(name, annotation, value)
    except DiagnosticError as problem:
        operands = [(written, annotation), (source or statement, value)]
        narrow(problem, evaluator.origin, operands)
        raise
    if type(bound) is Binding and name in evaluator.scope.depths:
        refuse_lost_update(evaluator, evaluator.loops, statement, name)
    evaluator.bind(name, bound)


@rule(ast.NamedExpr)
def _named(evaluator: Evaluator, syntax: ast.NamedExpr) -> Any:
    # A run-time variable would change before the loads to its left were made.
    if evaluator.dialect.scopes_blocks:
        evaluator.syntax = syntax
        raise evaluator.dialect.unsupported("`:=`").help("assign in a statement of its own")
    assign_name(evaluator, syntax, syntax.target.id, evaluator.evaluate(syntax.value))
    return evaluator.evaluate(syntax.target)
